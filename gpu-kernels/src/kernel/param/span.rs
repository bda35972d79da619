//! Parameters that are given a whole buffer.

use super::{Param, Place, SlotKind, Uniform};
use crate::{DeviceCopy, SliceElement, intrinsics};
use std::marker::PhantomData;
use std::slice;

/// The slot of a parameter that is given a whole buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    /// The first element.
    pub address: *mut u8,
    /// The number of elements, which are contiguous.
    pub len: usize,
    /// Null, or the address of a smaller number that an earlier kernel has set.
    pub count: *const usize,
}

impl Span {
    /// # Safety
    ///
    /// That of [`Param::resolve`].
    #[inline(always)]
    pub(crate) unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        Self { len: unsafe { Uniform::new(self.len).unless_at(self.count).get() }, ..self }
    }
}

macro_rules! span_params {
    ($($(#[$doc:meta])* $name:ident<T: $bound:path>: $item:ty, $read_only:expr, |$pointer:ident, $len:pat_param| $borrow:expr;)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name<T>(Span, PhantomData<fn() -> T>);

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        // SAFETY: it is a `Span`. `Kernel` confines the mutable borrows to single calls.
        unsafe impl<T: $bound> Param for $name<T> {
            type Item<'a> = $item;
            type Captures = ();
            const KIND: SlotKind = SlotKind::Span;

            #[inline(always)]
            unsafe fn resolve(mut self) -> Self {
                if $read_only {
                    self.0.address = intrinsics::read_only(self.0.address);
                }
                // SAFETY: the caller's promise.
                Self(unsafe { self.0.counted() }, PhantomData)
            }

            #[inline(always)]
            unsafe fn in_registers(self, _: u32, body: impl FnOnce(Self)) {
                // SAFETY: the caller's promise; the address is that of data.
                body(unsafe {
                    let (address, count) = (intrinsics::in_global(self.0.address), std::ptr::null());
                    Self(Span { address, count, ..self.0 }, PhantomData).resolve()
                });
            }

            #[inline(always)]
            #[allow(unused_unsafe, reason = "the raw pointers need none")]
            unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
                let ($pointer, $len) = (self.0.address.cast::<T>(), self.0.len);
                // SAFETY: the host wrote the bounds of data that the task has this access to.
                unsafe { $borrow }
            }
        }
    )*};
}

span_params! {
    /// `&[T]`: a whole buffer, which every call shares.
    Slice<T: SliceElement>: &'a [T], !T::IS_ATOMIC, |first, len| slice::from_raw_parts(first, len);
    /// `&mut [T]`: a whole buffer, for a kernel that is called once.
    Exclusive<T: DeviceCopy>: &'a mut [T], false, |first, len| slice::from_raw_parts_mut(first, len);
    /// `&mut T`: a scalar, for a kernel that is called once.
    Only<T: DeviceCopy>: &'a mut T, false, |first, _| &mut *first;
    /// `*const T`, for a raw kernel.
    ConstPointer<T: DeviceCopy>: *const T, false, |first, _| first.cast_const();
    /// `*mut T`, for a raw kernel.
    MutPointer<T: DeviceCopy>: *mut T, false, |first, _| first;
}
