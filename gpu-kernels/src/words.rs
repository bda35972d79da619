//! Values of any type as 32-bit words, which is what registers, shuffles and boards hold.

use std::mem::MaybeUninit;

/// Four bytes of any value, padding included.
pub(crate) type Word = MaybeUninit<u32>;

/// A value that can be moved a word at a time: there is room for a whole last one.
#[repr(C)]
pub(crate) struct Words<T>(pub(crate) MaybeUninit<T>, [Word; 0]);

impl<T> Words<T> {
    pub(crate) const COUNT: usize = size_of::<T>().div_ceil(size_of::<Word>());

    #[inline(always)]
    pub(crate) fn new(value: MaybeUninit<T>) -> Self {
        Self(value, [])
    }

    #[inline(always)]
    pub(crate) fn at(&mut self, word: usize) -> *mut Word {
        (&raw mut *self).cast::<Word>().wrapping_add(word)
    }
}

/// Puts a value together from its words.
///
/// # Safety
///
/// They are those of a `T`, or else nothing uses the result.
#[inline(always)]
pub(crate) unsafe fn assemble<T>(word: impl Fn(u32) -> Word) -> MaybeUninit<T> {
    let (mut words, mut at) = (Words::<T>::new(MaybeUninit::uninit()), 0);
    while at < Words::<T>::COUNT {
        // SAFETY: it has so many words.
        unsafe { words.at(at).write(word(at as u32)) };
        at = at.wrapping_add(1);
    }
    words.0
}
