//! Where an algorithm's elements come from and go to: views, tuples of them, and their transforms.

use super::Portable;
use crate::intrinsics;
use crate::kernel::VECTOR_BYTES;
use crate::kernel::sequence::{Misfit, Sequence};
use crate::words::Word;
use crate::{Aligned, DeviceCopy, shared};
use std::mem::{MaybeUninit, offset_of};

/// Sixteen bytes of any values.
pub(super) type Vector = Aligned<[Word; 4]>;

/// Elements by their indices, each of which is below the length.
#[allow(clippy::len_without_is_empty, reason = "nothing asks")]
pub trait Source: Portable {
    type Item: DeviceCopy;
    /// The user's closures in it.
    type Captures;
    /// Whether its elements must pass through registers. Reductions and scans fetch each of those
    /// once, and group them as they would any others.
    const IS_COMPUTED: bool = false;

    fn len(&self) -> usize;

    /// [`Sequence::counted`].
    unsafe fn counted(self) -> Self;

    /// Whether all its views are contiguous.
    fn is_dense(&self) -> bool;

    /// The same, in a form that lets the compiler see that it is dense, which it must be.
    unsafe fn densely(self) -> Self;

    unsafe fn get(&self, index: usize) -> Self::Item;

    /// Starts to copy an element to shared memory, as [`shared::copy_async`] does.
    #[inline(always)]
    unsafe fn stage(&self, index: usize, to: *mut Self::Item) {
        // SAFETY: the caller's promise.
        unsafe { to.write(self.get(index)) }
    }

    /// The element's address, if that starts a vector and the others follow it as they are.
    #[inline(always)]
    fn vectors(&self, _index: usize) -> Option<*mut Vector> {
        None
    }

    /// Asks the cache for elements that exist, and whose number is a multiple of 16.
    #[inline(always)]
    unsafe fn prefetch(&self, first: usize, len: usize) {
        if intrinsics::architecture() >= 90
            && let Some(address) = self.vectors(first)
        {
            // SAFETY: the caller's promise, so they are whole vectors.
            unsafe { intrinsics::prefetch(address.cast(), (len * size_of::<Self::Item>()) as u32) };
        }
    }

    /// Whether [`quad`](Self::quad) may be called for this index, and for every fourth from there.
    fn has_quads(&self, index: usize) -> bool;

    /// Four elements, by loads of whole vectors.
    unsafe fn quad(&self, index: usize) -> [Self::Item; 4];
}

/// A source that is memory.
pub trait Store: Source {
    unsafe fn set(&self, index: usize, item: Self::Item);

    /// Whether it may turn out shorter than its length.
    fn is_prefix(&self) -> bool;

    /// The elements, if they lie in memory as those of a slice do.
    fn as_slice(&self) -> Option<*mut [Self::Item]> {
        None
    }

    /// That it is too short, or too long, for `needed` elements.
    fn misfit(&self, needed: usize) -> Misfit;

    /// One of the same length, in contiguous memory. `allocate` is given numbers of bytes.
    fn elsewhere(self, allocate: &mut impl FnMut(usize) -> *mut u8) -> Self;
}

impl<T: DeviceCopy> Source for Sequence<T> {
    type Item = T;
    type Captures = ();

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Sequence::counted(self) }
    }

    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.step == 1
    }

    #[inline(always)]
    unsafe fn densely(self) -> Self {
        Self { step: 1, ..self }
    }

    #[inline(always)]
    unsafe fn get(&self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.at(index) }
    }

    #[inline(always)]
    unsafe fn stage(&self, index: usize, to: *mut T) {
        #[inline(always)]
        unsafe fn by<Piece: Copy, T>(to: *mut T, from: *const T) {
            for piece in 0..size_of::<T>() / size_of::<Piece>() {
                let (to, from) = (to.cast::<Piece>(), from.cast::<Piece>());
                // SAFETY: the caller's promise; a `T` is aligned for pieces, and is made of them.
                unsafe { shared::start_copy(to.add(piece), from.add(piece)) };
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            match align_of::<T>() {
                ..4 => to.write(self.get(index)),
                4 => by::<Word, T>(to, self.at(index)),
                8 => by::<MaybeUninit<u64>, T>(to, self.at(index)),
                _ => by::<Vector, T>(to, self.at(index)),
            }
        }
    }

    #[inline(always)]
    fn vectors(&self, index: usize) -> Option<*mut Vector> {
        let address = self.address.wrapping_add(index);
        (self.is_dense() && address.addr().is_multiple_of(VECTOR_BYTES)).then_some(address.cast())
    }

    #[inline(always)]
    fn has_quads(&self, index: usize) -> bool {
        matches!(size_of::<T>(), 4 | 8) && self.vectors(index).is_some()
    }

    #[inline(always)]
    unsafe fn quad(&self, index: usize) -> [T; 4] {
        // SAFETY: the caller's promise. These are one or two vectors, so `Aligned` adds no padding.
        unsafe { self.address.add(index).cast::<Aligned<[T; 4]>>().read().0 }
    }
}

impl<T: DeviceCopy> Store for Sequence<T> {
    #[inline(always)]
    unsafe fn set(&self, index: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe { *self.at(index) = item }
    }

    fn is_prefix(&self) -> bool {
        !self.count.is_null()
    }

    fn as_slice(&self) -> Option<*mut [T]> {
        self.is_dense().then_some(std::ptr::slice_from_raw_parts_mut(self.address, self.len))
    }

    #[inline(always)]
    fn misfit(&self, needed: usize) -> Misfit {
        Misfit { position: self.position, len: self.len, needed }
    }

    fn elsewhere(self, allocate: &mut impl FnMut(usize) -> *mut u8) -> Self {
        Self {
            count: self.count,
            ..Self::new(allocate(self.len * size_of::<T>()).cast(), self.len)
        }
    }
}

macro_rules! tuples {
    (@more $done:tt) => {};
    (@more [$($done:tt)*] $S:ident $field:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $S $field);
        tuples!(@more [$($done)* $S $field] $($rest)*);
    };
    (@one $($S:ident $field:tt)*) => {
        impl<$($S: Source),*> Source for ($($S,)*) {
            type Item = ($($S::Item,)*);
            type Captures = ($($S::Captures,)*);

            #[inline(always)]
            fn len(&self) -> usize {
                usize::MAX$(.min(self.$field.len()))*
            }

            #[inline(always)]
            unsafe fn counted(self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$field.counted(),)*) }
            }

            #[inline(always)]
            fn is_dense(&self) -> bool {
                $(self.$field.is_dense())&&*
            }

            #[inline(always)]
            unsafe fn densely(self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$field.densely(),)*) }
            }

            #[inline(always)]
            unsafe fn get(&self, index: usize) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$field.get(index),)*) }
            }

            #[inline(always)]
            unsafe fn stage(&self, index: usize, to: *mut Self::Item) {
                // SAFETY: the caller's promise, and each field is where its offset says.
                unsafe { $(self.$field.stage(index, to.byte_add(offset_of!(Self::Item, $field)).cast());)* }
            }

            #[inline(always)]
            unsafe fn prefetch(&self, first: usize, len: usize) {
                // SAFETY: the caller's promise.
                unsafe { $(self.$field.prefetch(first, len);)* }
            }

            #[inline(always)]
            fn has_quads(&self, index: usize) -> bool {
                $(self.$field.has_quads(index))&&*
            }

            #[inline(always)]
            unsafe fn quad(&self, index: usize) -> [Self::Item; 4] {
                // SAFETY: the caller's promise.
                let quads = unsafe { ($(self.$field.quad(index),)*) };
                [($(quads.$field[0],)*), ($(quads.$field[1],)*), ($(quads.$field[2],)*), ($(quads.$field[3],)*)]
            }
        }
    };
}

tuples!(@more [] S0 0 S1 1 S2 2 S3 3 S4 4 S5 5 S6 6 S7 7);

impl<K: Store, V: Store> Store for (K, V) {
    #[inline(always)]
    unsafe fn set(&self, index: usize, (key, value): Self::Item) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.set(index, key);
            self.1.set(index, value);
        }
    }

    fn is_prefix(&self) -> bool {
        self.0.is_prefix()
    }

    #[inline(always)]
    fn misfit(&self, needed: usize) -> Misfit {
        self.0.misfit(needed)
    }

    fn elsewhere(self, allocate: &mut impl FnMut(usize) -> *mut u8) -> Self {
        (self.0.elsewhere(allocate), self.1.elsewhere(allocate))
    }
}

/// A function of each element of another source.
#[derive(Clone, Copy)]
pub struct Mapped<S, F>(pub S, pub F);

impl<S: Source, U: DeviceCopy, F: Fn(S::Item) -> U + Portable> Source for Mapped<S, F> {
    type Item = U;
    type Captures = (S::Captures, F);
    const IS_COMPUTED: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { self.0.counted() }, self.1)
    }

    #[inline(always)]
    fn is_dense(&self) -> bool {
        self.0.is_dense()
    }

    #[inline(always)]
    unsafe fn densely(self) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { self.0.densely() }, self.1)
    }

    #[inline(always)]
    unsafe fn get(&self, index: usize) -> U {
        // SAFETY: the caller's promise.
        self.1(unsafe { self.0.get(index) })
    }

    #[inline(always)]
    unsafe fn prefetch(&self, first: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.prefetch(first, len) }
    }

    #[inline(always)]
    fn has_quads(&self, index: usize) -> bool {
        self.0.has_quads(index)
    }

    #[inline(always)]
    unsafe fn quad(&self, index: usize) -> [U; 4] {
        // SAFETY: the caller's promise.
        let [a, b, c, d] = unsafe { self.0.quad(index) };
        [self.1(a), self.1(b), self.1(c), self.1(d)]
    }
}
