//! By-value parameters, which can also be bound to a scalar.

use super::{Param, Place, SlotKind};
use crate::{DeviceCopy, intrinsics};
use std::mem::MaybeUninit;

/// A value that is the same for every call: given by the host, or read from a scalar on the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Uniform<T: DeviceCopy> {
    scalar: *const T,
    value: MaybeUninit<T>,
}

impl<T: DeviceCopy> Uniform<T> {
    /// A value given by the host.
    pub fn new(value: T) -> Self {
        Self { scalar: std::ptr::null(), value: MaybeUninit::new(value) }
    }

    /// The value of the scalar at this address, unless that is null.
    pub fn unless_at(self, scalar: *const T) -> Self {
        Self { scalar, ..self }
    }

    /// The host's value, or else the address of the scalar.
    ///
    /// # Safety
    ///
    /// The host has filled the slot.
    pub unsafe fn value_or_address(self) -> Result<T, *const T> {
        if self.scalar.is_null() {
            // SAFETY: the caller's promise.
            Ok(unsafe { self.value.assume_init() })
        } else {
            Err(self.scalar)
        }
    }

    /// The value, wherever it is.
    ///
    /// # Safety
    ///
    /// The slot holds a value, or the address of a scalar on this device.
    #[inline(always)]
    pub unsafe fn get(self) -> T {
        // SAFETY: the caller's promise; resolving leaves a value either way.
        unsafe { self.resolve().value.assume_init() }
    }
}

// SAFETY: it starts with the address, and only reads through it.
unsafe impl<T: DeviceCopy> Param for Uniform<T> {
    type Item<'a> = T;
    type Captures = ();
    const KIND: SlotKind = SlotKind::Uniform;

    #[inline(always)]
    unsafe fn resolve(mut self) -> Self {
        if !self.scalar.is_null() {
            // SAFETY: the host wrote the address of a scalar that the task may read.
            unsafe {
                self.value = *self.scalar.cast();
                // LLVM would merge the two loads into one through either address, and a value
                // given by the host would no longer be read straight from the parameter.
                intrinsics::pin_accesses();
            }
        }
        self
    }

    #[inline(always)]
    unsafe fn in_registers(mut self, position: u32, body: impl FnOnce(Self)) {
        // SAFETY: the caller's promise. If it is bound, the address is that of a scalar to read.
        unsafe {
            if intrinsics::is_bound(position) != 0 {
                let scalar = intrinsics::in_global(self.scalar.cast_mut().cast());
                self.value = *intrinsics::read_only(scalar).cast();
            }
        }
        body(self);
    }

    #[inline(always)]
    unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
        // SAFETY: a resolved slot holds a value.
        unsafe { self.value.assume_init() }
    }
}
