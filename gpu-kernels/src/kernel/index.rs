//! The position of an element.

use std::ops;

/// The position of the element that this call of an element-wise kernel works on.
///
/// As a parameter it takes no argument. Slices can be indexed with it.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub(super) linear: usize,
    pub(super) rows: usize,
    pub(super) cols: usize,
}

impl Index {
    /// The position counted from the start of the buffer or view, row by row.
    #[inline(always)]
    pub fn get(self) -> usize {
        self.linear
    }

    /// The position along the last axis. In one dimension it equals [`get`](Self::get).
    #[inline(always)]
    pub fn col(self) -> usize {
        self.linear % self.cols.max(1)
    }

    /// The position along the last axis but one; zero in one dimension.
    #[inline(always)]
    pub fn row(self) -> usize {
        self.line() % self.rows.max(1)
    }

    /// The position along the first of three axes; zero in fewer dimensions.
    #[inline(always)]
    pub fn plane(self) -> usize {
        self.line() / self.rows.max(1)
    }

    /// Rows before this one, over all planes. No extent is ever zero; each `max` only keeps a
    /// panic path out of kernels.
    #[inline(always)]
    fn line(self) -> usize {
        self.linear / self.cols.max(1)
    }
}

impl<T> ops::Index<Index> for [T] {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: Index) -> &T {
        &self[index.linear]
    }
}
