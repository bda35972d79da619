//! Counters that many threads update.

use super::{Block, SharedArray, Thread};
use crate::atomic::{BlockScope, Scoped};
use crate::kernel::param::Span;
use crate::{DeviceCopy, HasAtomic};
use std::marker::PhantomData;
use std::slice;

/// A whole buffer, for every block to update atomically. The argument is `&mut data`.
pub struct Atomics<T>(pub(super) Span, pub(super) PhantomData<T>);

// SAFETY: it gives out only atomics.
unsafe impl<T: Sync> Sync for Atomics<T> {}

impl<T: HasAtomic> Atomics<T> {
    /// The elements. Only a phase can have them, since what they hold differs from one look to the
    /// next.
    #[inline(always)]
    pub fn get(&self, _: Thread) -> &[T::Atomic] {
        // SAFETY: the task may write these elements, and does so only through atomics.
        unsafe { slice::from_raw_parts(self.0.address.cast(), self.0.len) }
    }
}

/// Shared memory while the block's threads update it atomically.
pub struct SharedAtomics<'s, T, const N: usize>(*mut T, PhantomData<&'s mut [T; N]>);

// SAFETY: it gives out only atomics.
unsafe impl<T: Sync, const N: usize> Sync for SharedAtomics<'_, T, N> {}

impl<T, const N: usize> SharedAtomics<'_, T, N> {
    /// The elements, as for [`Atomics::get`].
    #[inline(always)]
    pub fn get(&self, _: Thread) -> &[Scoped<T, BlockScope>; N] {
        // SAFETY: they are initialised, and only this block touches them, only through atomics.
        unsafe { &*self.0.cast() }
    }
}

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// Sets every element of `shared` to `start`, and lets phases update them atomically.
    #[inline(always)]
    pub fn atomics<'s, T: DeviceCopy, const N: usize>(
        &self,
        shared: &'s mut SharedArray<T, N>,
        start: T,
    ) -> SharedAtomics<'s, T, N> {
        self.share(shared, move |_, _| start);
        SharedAtomics(shared.address.cast(), PhantomData)
    }

    /// Waits for every thread's updates, and returns the result.
    #[inline(always)]
    pub fn settle<'s, T, const N: usize>(&self, atomics: SharedAtomics<'s, T, N>) -> &'s [T; N] {
        self.barrier();
        // SAFETY: no thread updates them past the barrier, since the handle is gone.
        unsafe { &*atomics.0.cast() }
    }
}
