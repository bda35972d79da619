//! The types that may cross between host and device.

use crate::atomic::AtomicF32;
use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::sync::atomic::{self, AtomicI32, AtomicIsize, AtomicU32, AtomicUsize};

/// Plain data, which means the same on every device: a buffer element or a kernel argument.
///
/// Primitives, arrays, tuples and `Option` have it. Derive it for your own structs and enums.
///
/// # Safety
///
/// The type must hold no reference, pointer or function pointer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a device",
    label = "not plain data",
    note = "add `#[derive(Clone, Copy, DeviceCopy)]` to your own type; references and pointers cannot cross"
)]
pub unsafe trait DeviceCopy: Copy + Send + Sync + 'static {}

/// A [`DeviceCopy`] type for which all-zero bytes are a valid value.
///
/// `#[derive(DeviceCopy)]` implements it for a struct whose fields all have it.
///
/// # Safety
///
/// All-zero bytes must be a valid value of the type.
#[diagnostic::on_unimplemented(
    message = "all-zero bytes may not be a valid `{Self}`",
    note = "allocate with `filled(len, value)` instead of `zeros(len)`"
)]
pub unsafe trait Zeroable: DeviceCopy {}

/// What a kernel's `&[T]` parameter may hold: plain data to read, or atomics to update.
///
/// # Safety
///
/// The type is [`DeviceCopy`], or the [`Atomic`](HasAtomic::Atomic) of a type that is.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a slice of `{Self}`",
    note = "a slice holds `DeviceCopy` elements, or 32-bit or 64-bit atomics"
)]
pub unsafe trait SliceElement: 'static {
    /// Which of the two it is.
    #[doc(hidden)]
    const IS_ATOMIC: bool = true;
}

// SAFETY: the first of the two cases.
unsafe impl<T: DeviceCopy> SliceElement for T {
    const IS_ATOMIC: bool = false;
}

/// A buffer element that kernels can update atomically.
///
/// # Safety
///
/// `Atomic` must have the size, alignment and valid values of `Self`, and only atomic ways to
/// change through a shared reference.
#[diagnostic::on_unimplemented(message = "`{Self}` has no 32-bit or 64-bit atomic form")]
pub unsafe trait HasAtomic: DeviceCopy {
    /// What the kernel sees.
    type Atomic: SliceElement;
}

/// A value at a multiple of 16 bytes, which a GPU therefore loads and stores 16 bytes at a time.
///
/// Use `Aligned<[f32; 4]>` as a buffer's element, or cast a raw kernel's pointer to it.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
#[repr(C, align(16))]
pub struct Aligned<T>(pub T);

macro_rules! zeroable {
    ($([$($param:ident),*] $ty:ty),* $(,)?) => {$(
        // SAFETY: the type holds nothing but numbers and the values of its parameters.
        unsafe impl<$($param: DeviceCopy),*> DeviceCopy for $ty {}
        // SAFETY: zero is a value of every number, and the parameters vouch for themselves.
        unsafe impl<$($param: Zeroable),*> Zeroable for $ty {}
    )*};
}

zeroable! {
    [] f32, [] f64, [] bool, [] char, [] (),
    [] half::f16, [] half::bf16,
    [T] Aligned<T>, [T] Wrapping<T>, [T] Saturating<T>,
    [A] (A,), [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
    [A, B, C, D, E] (A, B, C, D, E), [A, B, C, D, E, F] (A, B, C, D, E, F),
    [A, B, C, D, E, F, G] (A, B, C, D, E, F, G), [A, B, C, D, E, F, G, H] (A, B, C, D, E, F, G, H),
}

#[cfg(feature = "num-complex")]
zeroable!([T] num_complex::Complex<T>);

#[cfg(feature = "glam")]
mod for_glam {
    use super::{DeviceCopy, Zeroable};
    use glam::*;

    zeroable! {
        [] Vec2, [] Vec3, [] Vec3A, [] Vec4, [] Quat, [] Mat2, [] Mat3, [] Mat3A, [] Mat4, [] Affine2, [] Affine3A,
        [] DVec2, [] DVec3, [] DVec4, [] DQuat, [] DMat2, [] DMat3, [] DMat4, [] DAffine2, [] DAffine3,
        [] IVec2, [] IVec3, [] IVec4, [] UVec2, [] UVec3, [] UVec4,
    }
}

#[cfg(feature = "nalgebra")]
mod for_nalgebra {
    use super::{DeviceCopy, Zeroable};
    use nalgebra::{Point, Quaternion, SMatrix, Scalar, Unit};

    // SAFETY: it holds only an array of `T`.
    unsafe impl<T: DeviceCopy, const R: usize, const C: usize> DeviceCopy for SMatrix<T, R, C> {}
    // SAFETY: as above.
    unsafe impl<T: Zeroable, const R: usize, const C: usize> Zeroable for SMatrix<T, R, C> {}
    // SAFETY: as above.
    unsafe impl<T: DeviceCopy + Scalar, const D: usize> DeviceCopy for Point<T, D> {}
    // SAFETY: as above.
    unsafe impl<T: Zeroable + Scalar, const D: usize> Zeroable for Point<T, D> {}
    // SAFETY: it holds only a `T`.
    unsafe impl<T: DeviceCopy> DeviceCopy for Unit<T> {}

    zeroable!([T] Quaternion<T>);
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        zeroable!([] $ty);
        // SAFETY: it is a number.
        unsafe impl DeviceCopy for NonZero<$ty> {}
    )*};
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

// SAFETY: an array holds only its elements.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {}
// SAFETY: as above.
unsafe impl<T: Zeroable, const N: usize> Zeroable for [T; N] {}
// SAFETY: it holds nothing.
unsafe impl<T: ?Sized + Send + Sync + 'static> DeviceCopy for PhantomData<T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync + 'static> Zeroable for PhantomData<T> {}
// SAFETY: it holds a tag and a `T`.
unsafe impl<T: DeviceCopy> DeviceCopy for Option<T> {}
// SAFETY: it holds a tag and a `T` or an `E`.
unsafe impl<T: DeviceCopy, E: DeviceCopy> DeviceCopy for Result<T, E> {}

macro_rules! atomics {
    ($($atomic:ty: $plain:ty),*) => {$(
        const _: () = assert!(align_of::<$atomic>() == align_of::<$plain>());
        // SAFETY: each atomic documents that it has its number's size and valid values.
        unsafe impl HasAtomic for $plain {
            type Atomic = $atomic;
        }
        // SAFETY: see just above.
        unsafe impl SliceElement for $atomic {}
    )*};
}

// A GPU has no narrower atomics: it would update the whole word around them.
atomics!(AtomicU32: u32, AtomicI32: i32, AtomicUsize: usize, AtomicIsize: isize, AtomicF32: f32);
// Elsewhere an atomic may need more alignment than its number has.
#[cfg(target_pointer_width = "64")]
atomics!(atomic::AtomicU64: u64, atomic::AtomicI64: i64, crate::atomic::AtomicF64: f64);
