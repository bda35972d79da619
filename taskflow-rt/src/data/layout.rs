//! Which elements of a buffer a view selects.

use crate::error::{Result, fail};
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

/// Up to three axes, counted in elements. Missing leading axes have extent one.
///
/// The axes nest: one step along an axis passes all that the later axes select. So no element is
/// selected twice, and elements come in the order of their addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub(crate) offset: usize,
    pub(crate) shape: [usize; 3],
    pub(crate) strides: [usize; 3],
    rank: usize,
}

/// Equal parts at equal distances.
struct Rows {
    count: usize,
    stride: usize,
    first: Layout,
}

impl Rows {
    fn get(&self, row: usize) -> Layout {
        Layout { offset: self.first.offset + row * self.stride, ..self.first }
    }

    /// The last row that starts at or before `offset`, as if they went on for ever.
    fn row_at(&self, offset: usize) -> usize {
        offset.saturating_sub(self.first.offset) / self.stride
    }
}

impl Layout {
    pub(crate) fn dense(len: usize) -> Self {
        Self { offset: 0, shape: [1, 1, len], strides: [0, 0, 1], rank: 1 }
    }

    /// One to three axes with these strides, if it has elements and they nest.
    #[cfg(feature = "ndarray")]
    pub(super) fn strided(offset: usize, extents: &[usize], strides: &[isize]) -> Option<Self> {
        let mut layout = Self { offset, shape: [1; 3], strides: [0; 3], rank: extents.len() };
        let mut axes = extents.iter().zip(strides).rev();
        // What the later axes pass, and what they would if they went on at the same pace.
        let (mut span, mut next) = (1, 1);
        for axis in (0..3).rev() {
            let (extent, stride) = match axes.next() {
                Some((0, _)) => return None,
                Some((1, _)) | None => (1, next),
                Some((&extent, &stride)) => (extent, usize::try_from(stride).ok()?),
            };
            if stride < span {
                return None;
            }
            (layout.shape[axis], layout.strides[axis]) = (extent, stride);
            (span, next) = (span + (extent - 1) * stride, extent * stride);
        }
        Some(layout)
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn extents(&self) -> &[usize] {
        &self.shape[3 - self.rank..]
    }

    /// One past the last element.
    pub(crate) fn end(&self) -> usize {
        match self.len() {
            0 => self.offset,
            len => self.offset_of(len - 1) + 1,
        }
    }

    /// Where the element is that comes `linear` places after the first.
    pub(crate) fn offset_of(&self, linear: usize) -> usize {
        let ([_, rows, cols], [plane, row, col]) = (self.shape, self.strides);
        self.offset
            + linear / cols / rows * plane
            + linear / cols % rows * row
            + linear % cols * col
    }

    /// The distance from each element to the next, if that is always the same.
    pub(crate) fn flat_stride(&self) -> Option<usize> {
        let mut axes = (0..3).rev().filter(|&axis| self.shape[axis] > 1);
        let Some(last) = axes.next().filter(|_| self.len() > 0) else { return Some(1) };
        let mut passed = self.shape[last];
        for axis in axes {
            if self.strides[axis] != passed * self.strides[last] {
                return None;
            }
            passed *= self.shape[axis];
        }
        Some(self.strides[last])
    }

    pub(crate) fn is_dense(&self) -> bool {
        self.flat_stride() == Some(1)
    }

    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.narrow(3 - self.rank, range)
    }

    pub(crate) fn submatrix(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        if self.rank < 2 {
            fail!(Shape, "data of {self} has no rows and columns; call `reshape` first");
        }
        self.narrow(1, rows)?.narrow(2, cols)
    }

    fn narrow(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let bound = |bound: Bound<&usize>, inclusive: usize, open| match bound {
            Bound::Included(&at) => at.saturating_add(inclusive),
            Bound::Excluded(&at) => at.saturating_add(1 - inclusive),
            Bound::Unbounded => open,
        };
        let Range { start, end } =
            bound(range.start_bound(), 0, 0)..bound(range.end_bound(), 1, self.shape[axis]);
        if start > end || end > self.shape[axis] {
            fail!(Shape, "the range {start}..{end} does not fit data of {self}");
        }
        self.shape[axis] = end - start;
        self.offset = if self.len() == 0 { 0 } else { self.offset + start * self.strides[axis] };
        Ok(self)
    }

    pub(crate) fn step_by(mut self, step: usize) -> Result<Self> {
        if step == 0 {
            fail!(Shape, "a view's step must be at least 1");
        }
        let axis = 3 - self.rank;
        self.shape[axis] = self.shape[axis].div_ceil(step);
        if self.len() > 0 && self.shape[axis] > 1 {
            self.strides[axis] *= step;
        }
        Ok(self)
    }

    pub(crate) fn reshape(self, extents: &[usize]) -> Result<Self> {
        let mut shape = [1; 3];
        shape[3 - extents.len()..].copy_from_slice(extents);
        // Empty shapes too must be small enough to multiply in any order, and to be signed for BLAS.
        let bound = extents
            .iter()
            .try_fold(1isize, |count, &extent| count.checked_mul(extent.max(1).try_into().ok()?));
        if bound.is_none() || shape.iter().product::<usize>() != self.len() {
            fail!(Shape, "data of {self} cannot take the shape {extents:?}");
        }
        let Some(stride) = self.flat_stride() else {
            fail!(Shape, "this view of {self} has gaps between its rows, so it cannot be reshaped");
        };
        // Only an axis of one entry can overflow, with elements of no size. Its stride means nothing.
        let row = stride.saturating_mul(shape[2]);
        let strides = [row.saturating_mul(shape[1]), row, stride];
        Ok(Self { offset: self.offset, shape, strides, rank: extents.len() })
    }

    /// Splits the first axis that has several entries. `None` if the layout is dense.
    fn rows(&self) -> Option<Rows> {
        let axis = (0..3).find(|&axis| self.shape[axis] > 1).filter(|_| !self.is_dense())?;
        let mut first = *self;
        first.shape[axis] = 1;
        Some(Rows { count: self.shape[axis], stride: self.strides[axis], first })
    }

    /// The distance between the rows of a view that has gaps.
    pub(crate) fn row_stride(&self) -> Option<usize> {
        self.rows().map(|rows| rows.stride)
    }

    /// The columns that it touches, if the storage is seen as a matrix of this width.
    pub(crate) fn columns(&self, width: usize) -> Range<usize> {
        let row =
            self.rows().filter(|rows| rows.stride % width == 0).map_or(*self, |rows| rows.first);
        let columns = row.offset % width..row.offset % width + (row.end() - row.offset);
        if columns.end <= width { columns } else { 0..width }
    }

    /// Whether the two share an element. Exact.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        if self.len() == 0
            || other.len() == 0
            || self.end() <= other.offset
            || other.end() <= self.offset
        {
            return false;
        }
        let stride = |rows: &Option<Rows>| rows.as_ref().map_or(0, |rows| rows.stride);
        let (ours, theirs) = (self.rows(), other.rows());
        if (stride(&ours), other.offset) < (stride(&theirs), self.offset) {
            return other.overlaps(self);
        }
        let Some(rows) = ours else { return true };
        // Where our rows meet theirs, the pattern repeats: after one row if the strides are equal,
        // and at the latest after as many rows as their stride. Two more cover the ragged ends.
        let period = if rows.stride == stride(&theirs) { 1 } else { stride(&theirs).max(1) };
        (rows.row_at(other.offset)..rows.count)
            .take(period + 2)
            .any(|row| rows.get(row).overlaps(other))
    }

    /// Whether `inner` is a part of this one. True for every view that was made from it.
    pub(crate) fn contains(&self, inner: &Self) -> bool {
        if inner.len() == 0 || inner == self {
            return true;
        }
        if inner.offset < self.offset || inner.end() > self.end() {
            return false;
        }
        let Some(rows) = self.rows() else { return true };
        let row = rows.get(rows.row_at(inner.offset));
        if inner.end() <= row.end() {
            return row.contains(inner);
        }
        inner
            .rows()
            .is_some_and(|parts| (0..parts.count).all(|part| self.contains(&parts.get(part))))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.extents() {
            [len] => write!(f, "length {len}"),
            extents => write!(f, "shape {extents:?}"),
        }
    }
}
