//! Data on a device.

use super::memory::{Keeper, Memory};
use super::storage::Contents;
use super::view::data_handle;
use super::{Data, Region};
use crate::device::Device;
use crate::error::{Result, fail};
use gpu_kernels::{DeviceCopy, Zeroable};
use std::alloc::Layout;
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

impl Device {
    /// A buffer over `len` elements that another library has allocated on this device, without a
    /// copy. On a CPU device they are in host memory.
    ///
    /// `owner` is whatever keeps the memory allocated, such as a clone of a tensor or of an `Arc`.
    /// It is dropped, on any thread, with the last handle, view or flow that uses the buffer, or at
    /// once if this fails or there are no bytes to share.
    ///
    /// # Errors
    ///
    /// If `start` is null or not aligned for `T`, though any address will do for no elements. On a
    /// GPU, also if the driver does not know the range as one allocation of that GPU's primary context.
    ///
    /// # Safety
    ///
    /// - The memory can be read and written for as long as `owner` lives, and holds valid values
    ///   whenever a run or a method uses the buffer.
    /// - While a run or a method reads it, nothing else writes it, and while one writes it, nothing
    ///   else uses it. That includes work that is still queued on a stream (see
    ///   [`run_after_stream`](crate::Executor::run_after_stream)), and other buffers over the same
    ///   memory, which the checks for races take to be apart.
    #[track_caller]
    pub unsafe fn import<T: DeviceCopy>(
        &self,
        start: *mut T,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        let Ok(bytes) = Layout::array::<T>(len).map(|layout| layout.size()) else {
            fail!(Shape, "cannot import {len} elements: no allocation is that large");
        };
        let memory = if bytes == 0 {
            Memory::zeroed::<T>(Some(self), len)?
        } else if start.is_null() || !start.is_aligned() {
            fail!(
                Shape,
                "cannot import the address {start:p}: it must be a multiple of {}, the alignment \
                 of `{}`, and not null",
                align_of::<T>(),
                std::any::type_name::<T>()
            );
        } else {
            // SAFETY: the caller's promise.
            unsafe { Memory::import(self, start.cast(), bytes, Keeper::new(owner)) }?
        };
        let region = Region::new::<T>(Contents::Elements(memory), Some(self), len);
        region.storage.expose();
        Ok(Buffer(region, PhantomData))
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
