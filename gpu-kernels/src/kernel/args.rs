//! The parameter of a kernel's entry.

use super::param::Uniform;
use super::{Index, PanicRecord};
use crate::intrinsics;

/// Everything that one launch is given.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Args<P> {
    /// The part that every kernel has.
    pub header: Header,
    /// The kernel's own parameters.
    pub params: P,
}

/// The part of [`Args`] that every kernel has. The PTX step reads the first two words when it
/// lowers a panic.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// Where a panic on a GPU is recorded.
    pub record: *const PanicRecord,
    /// The task's number, for that record.
    pub task: usize,
    /// Elements in an element-wise launch.
    pub len: Uniform<usize>,
    /// The extent of their last axis but one; in a cooperative launch, the rows of tiles.
    pub rows: usize,
    /// The extent of their last axis; in a cooperative launch, the columns of tiles.
    pub cols: usize,
    /// How they lie in memory.
    pub walk: Walk,
    /// An earlier kernel shares the record, and may have panicked.
    pub follows_kernel: bool,
}

/// The least regular layout among the element parameters of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Walk {
    /// Contiguous and aligned: a GPU takes them in tiles, 16 bytes at a time.
    Vector,
    /// Evenly spaced: a GPU takes them in tiles, several to a thread.
    Spread,
    /// Contiguous.
    Dense,
    /// Evenly spaced: only the last stride counts.
    Flat,
    /// A stride for each axis.
    Strided,
}

impl Header {
    /// Whether an earlier kernel of this run panicked, so that this one must do nothing.
    ///
    /// # Safety
    ///
    /// `record` is valid if `follows_kernel` is set.
    #[inline(always)]
    pub(super) unsafe fn cancelled(&self) -> bool {
        // SAFETY: the caller's promise; the flag is the record's first field.
        self.follows_kernel && unsafe { intrinsics::read_flag(self.record.cast_mut().cast()) != 0 }
    }

    /// The same for a whole block. The flag can change while its threads read it, so they vote.
    ///
    /// # Safety
    ///
    /// Every thread of a block on a GPU calls it.
    #[inline(always)]
    pub(super) unsafe fn block_leaves(&self, cancelled: bool) -> bool {
        // SAFETY: the caller's promise.
        self.follows_kernel
            && unsafe { intrinsics::sync_count(cancelled.into(), std::ptr::null_mut()) > 0 }
    }

    #[inline(always)]
    pub(super) fn index(&self, linear: usize) -> Index {
        Index { linear, rows: self.rows, cols: self.cols }
    }
}
