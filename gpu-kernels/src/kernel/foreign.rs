//! The parameters of kernels that other compilers made, by Rust-CUDA's ABI.

use super::param::{Closure, ConstPointer, MutPointer, Param, Slice, Span};
use crate::DeviceCopy;
use std::mem::offset_of;

/// A type in a foreign kernel's signature: a value, `&[T]`, `*const T` or `*mut T`.
///
/// # Safety
///
/// The pieces lie within the slot.
#[diagnostic::on_unimplemented(
    message = "a foreign kernel cannot take `{Self}`",
    note = "it takes plain values, `&[T]`, `*const T` and `*mut T`"
)]
pub unsafe trait ForeignParam {
    /// The kind of parameter.
    type Param: Param;
    /// The offset within the slot, and the size, of each PTX parameter that it becomes.
    const PIECES: &'static [(usize, usize)] = &[(offset_of!(Span, address), 8)];
}

// SAFETY: the slot is the value.
unsafe impl<T: DeviceCopy> ForeignParam for T {
    type Param = Closure<T>;
    const PIECES: &'static [(usize, usize)] =
        if size_of::<T>() == 0 { &[] } else { &[(0, size_of::<T>())] };
}

// SAFETY: the slot is a `Span`.
unsafe impl<T: DeviceCopy> ForeignParam for &[T] {
    type Param = Slice<T>;
    const PIECES: &'static [(usize, usize)] =
        &[(offset_of!(Span, address), 8), (offset_of!(Span, len), 8)];
}

// SAFETY: the slot is a `Span`.
unsafe impl<T: DeviceCopy> ForeignParam for *const T {
    type Param = ConstPointer<T>;
}

// SAFETY: the slot is a `Span`.
unsafe impl<T: DeviceCopy> ForeignParam for *mut T {
    type Param = MutPointer<T>;
}
