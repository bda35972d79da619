//! An output whose length the kernel finds.

use crate::DeviceCopy;
use crate::algorithms::source::{Source, Store};
use crate::kernel::sequence::{Misfit, Sequence};

/// Where a result goes, and its length. What has no room is not written.
#[derive(Clone, Copy)]
pub struct Counted<S> {
    pub sink: S,
    pub count: *mut usize,
}

// SAFETY: it is only addresses and numbers. Every access through it is `unsafe`.
unsafe impl<S: Send> Send for Counted<S> {}
// SAFETY: as above.
unsafe impl<S: Sync> Sync for Counted<S> {}

impl<S: Store> Counted<S> {
    #[inline(always)]
    pub unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        Self { sink: unsafe { self.sink.counted() }, ..self }
    }

    #[inline(always)]
    pub unsafe fn put(&self, index: usize, item: S::Item) {
        if index < self.sink.len() {
            // SAFETY: the caller's promise, and the test.
            unsafe { self.sink.set(index, item) };
        }
    }

    pub(super) fn may_lack_room(&self, most: usize) -> bool {
        self.sink.is_prefix() || self.sink.len() < most
    }

    /// Sets the count, unless that many had no room.
    #[inline(always)]
    pub unsafe fn close(&self, count: usize) -> Result<(), Misfit> {
        if count > self.sink.len() {
            return Err(self.sink.misfit(count));
        }
        // SAFETY: the caller's promise.
        unsafe { *self.count = count };
        Ok(())
    }
}

impl<T: DeviceCopy> Counted<Sequence<T>> {
    /// The address of the element `first`, if `len` from there on exist and have no gaps.
    #[inline(always)]
    pub(super) fn room(&self, first: usize, len: u32) -> Option<*mut T> {
        (self.sink.is_dense() && first + len as usize <= self.sink.len)
            .then_some(self.sink.address.wrapping_add(first))
    }
}
