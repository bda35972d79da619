//! Data on a device.

use super::view::data_handle;
use super::{Data, Region};
use crate::device::Device;
use crate::error::Result;
use gpu_kernels::{DeviceCopy, Zeroable};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// Elements in a device's memory. [`Data`] has most of its methods.
///
/// Tasks keep their buffers alive, so a buffer may be dropped at any time.
pub struct Buffer<T>(Region, PhantomData<T>);

/// One value in a device's memory. A kernel accepts `&scalar` for any by-value parameter, and
/// reads it when it runs.
pub struct Scalar<T>(Region, PhantomData<T>);

data_handle!(Buffer);
data_handle!(Scalar);

/// Each of these fails with [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room.
impl Device {
    /// A buffer of zeros.
    #[track_caller]
    pub fn zeros<T: Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer(Region::zeroed::<T>(Some(self), len)?, PhantomData))
    }

    /// A buffer with `value` in every element.
    #[track_caller]
    pub fn filled<T: DeviceCopy>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        Ok(Buffer(Region::repeating(Some(self), len, &[value])?, PhantomData))
    }

    /// A buffer with a copy of `values`.
    #[track_caller]
    pub fn upload<T: DeviceCopy>(&self, values: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer(Region::repeating(Some(self), values.len(), values)?, PhantomData))
    }

    /// A buffer for a flow's intermediate results, which the optimiser may keep in registers alone.
    ///
    /// Its contents last for one run: a flow writes it before it reads it, and the host cannot read it.
    #[track_caller]
    pub fn temporary<T: Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(len)?;
        Arc::get_mut(&mut buffer.0.storage).expect("it is new").is_temporary = true;
        Ok(buffer)
    }

    /// A scalar that holds `value`.
    #[track_caller]
    pub fn scalar<T: DeviceCopy>(&self, value: T) -> Result<Scalar<T>> {
        Ok(Scalar(Region::repeating(Some(self), 1, &[value])?, PhantomData))
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// The device that it is on.
    pub fn device(&self) -> &Device {
        self.0.storage.device.as_ref().expect("a buffer is on a device")
    }

    /// The length that it was made with.
    pub fn capacity(&self) -> usize {
        self.0.storage.capacity
    }

    /// Sets the length, for every flow that uses the whole buffer. Elements keep their values
    /// while they are beyond it.
    ///
    /// # Errors
    ///
    /// If `len` exceeds the capacity, or the buffer is busy.
    pub fn set_len(&mut self, len: usize) -> Result<()> {
        self.0.set_len(len)
    }
}

impl<T: DeviceCopy> Scalar<T> {
    /// The value, once conflicting runs have ended.
    ///
    /// # Errors
    ///
    /// If the scalar is poisoned or busy.
    pub fn get(&self) -> Result<T> {
        self.to_vec().map(|values| values[0])
    }

    /// Sets the value, once conflicting runs have ended.
    ///
    /// # Errors
    ///
    /// If the scalar is busy.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.fill(value)
    }
}
