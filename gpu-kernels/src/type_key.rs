//! The numbers by which kernels and shared arrays are told apart.

use std::any::TypeId;

/// A number for the type that LLVM folds to a constant, and that both compilations agree on.
#[inline(always)]
pub(crate) fn key_of<T>() -> u64 {
    // `TypeId`'s `Hash` would be the official way, but its debug checks keep LLVM from folding it.
    // SAFETY: a `TypeId` is a 128-bit hash with no padding; if its size changes, this stops compiling.
    let [low, high] = unsafe { std::mem::transmute::<TypeId, [u64; 2]>(typeid::of::<T>()) };
    low ^ high
}
