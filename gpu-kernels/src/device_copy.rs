//! The types that may cross between host and device.

use std::marker::PhantomData;
use std::num::{NonZero, Saturating, Wrapping};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicIsize, AtomicU32, AtomicU64, AtomicUsize};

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
pub unsafe trait SliceElement: 'static {}

// SAFETY: the first of the two cases.
unsafe impl<T: DeviceCopy> SliceElement for T {}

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
    [T] Wrapping<T>, [T] Saturating<T>,
    [A] (A,), [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
    [A, B, C, D, E] (A, B, C, D, E), [A, B, C, D, E, F] (A, B, C, D, E, F),
    [A, B, C, D, E, F, G] (A, B, C, D, E, F, G), [A, B, C, D, E, F, G, H] (A, B, C, D, E, F, G, H),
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
        // SAFETY: std documents that each atomic has its integer's size and valid values.
        unsafe impl HasAtomic for $plain {
            type Atomic = $atomic;
        }
        // SAFETY: see just above.
        unsafe impl SliceElement for $atomic {}
    )*};
}

// A GPU has no narrower atomics: it would update the whole word around them.
atomics!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);
atomics!(AtomicUsize: usize, AtomicIsize: isize);
