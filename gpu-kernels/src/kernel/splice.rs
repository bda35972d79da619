//! The forms of a kernel that the runtime can splice together with others. Only the PTX step uses
//! these functions.

use super::param::{At, Param, Place};
use super::{Args, Form, Kernel};
use crate::intrinsics;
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
