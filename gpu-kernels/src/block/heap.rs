//! What stands in on the CPU for a block's registers and shared memory.

use crate::intrinsics::on_gpu;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// Uninitialised memory on the CPU's heap. On a GPU it is nothing.
pub(super) struct Heap<T>(NonNull<[MaybeUninit<T>]>);

impl<T> Heap<T> {
    #[inline(always)]
    pub(super) fn new(len: usize) -> Self {
        Self(if on_gpu() {
            NonNull::slice_from_raw_parts(NonNull::dangling(), 0)
        } else {
            NonNull::from(Box::leak(Box::new_uninit_slice(len)))
        })
    }

    /// The same as `on_gpu()`, which on the CPU is a call, too dear for the innermost loops.
    #[inline(always)]
    pub(super) fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(super) fn start(&self) -> *mut T {
        self.0.as_ptr().cast()
    }
}

impl<T> Drop for Heap<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !on_gpu() {
            // SAFETY: `new` leaked this box.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}
