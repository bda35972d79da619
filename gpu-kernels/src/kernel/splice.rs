//! The forms of a kernel that the runtime can splice together with others. Only the PTX step uses
//! these functions.

use super::param::{At, Param, Place};
use super::{Args, Form, Kernel};
use crate::intrinsics::{self, Word};
use crate::warp::Words;
use std::mem::MaybeUninit;

/// The most bytes of arguments that such a kernel has.
const MOST_ARGUMENT_BYTES: usize = 1024;
/// The most bytes of all the elements of one call of a kernel that can be spliced.
pub const MOST_ELEMENT_BYTES: usize = 256;

/// It takes the address of the entry's parameter, if it has one.
pub(super) type Entry = unsafe extern "C-unwind" fn(*const u8);

/// `None` if the kernel has no such form.
pub(super) const fn entry<K: Kernel>() -> Option<Entry> {
    match K::FORM {
        _ if size_of::<Args<K::Params>>() > MOST_ARGUMENT_BYTES => None,
        Form::Elementwise
            if K::MIN_BLOCKS == 0 && K::Params::ELEMENT_BYTES <= MOST_ELEMENT_BYTES =>
        {
            Some(body::<K>)
        }
        Form::Stage if K::FED_INPUTS > 0 => Some(fed::<K>),
        _ => None,
    }
}

/// One call of an element-wise kernel, whose arguments and elements are all in registers.
#[inline]
unsafe extern "C-unwind" fn body<K: Kernel>(_: *const u8) {
    if const { !matches!(K::FORM, Form::Elementwise) } {
        return;
    }
    let (mut args, mut word) = (MaybeUninit::<Args<K::Params>>::uninit(), 0);
    // SAFETY: the runtime fills the holes with arguments that were prepared for this kernel, whose
    // size is a multiple of eight, and with elements that are this call's own.
    unsafe {
        while word < size_of::<Args<K::Params>>() / size_of::<u64>() {
            args.as_mut_ptr().cast::<u64>().add(word).write(intrinsics::argument(word as u32));
            word = word.wrapping_add(1);
        }
        let Args { header, params } = args.assume_init_ref();
        let place = Place { index: header.index(intrinsics::linear_index()), at: At::Offset(0) };
        params.in_registers(
            0,
            #[inline(always)]
            |params| K::call(params.item(place)),
        );
    }
}

/// One thread of a stage that gets its input from the bodies of other kernels.
#[inline]
unsafe extern "C-unwind" fn fed<K: Kernel>(args: *const u8) {
    // SAFETY: as for the stage's own entry.
    unsafe {
        let Args { header, params } = &*args.cast::<Args<K::Params>>();
        if !header.block_leaves(header.cancelled()) {
            K::call_fed(*params);
        }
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

/// Lends the element of the parameter at `position`, and hands it on if it `STORES`.
///
/// # Safety
///
/// That of [`Param::in_registers`].
#[inline(always)]
pub(super) unsafe fn lend_element<T, const STORES: bool>(position: u32, body: impl FnOnce(*mut T)) {
    // SAFETY: the caller's promise, and `Words` has room for whole words.
    unsafe {
        let mut element = assemble::<T>(
            #[inline(always)]
            |word| intrinsics::element_word(position, word),
        );
        body(element.as_mut_ptr());
        let (mut words, mut at) = (Words::new(element), 0);
        while STORES && at < Words::<T>::COUNT {
            intrinsics::set_element_word(position, at as u32, *words.at(at));
            at = at.wrapping_add(1);
        }
    }
}
