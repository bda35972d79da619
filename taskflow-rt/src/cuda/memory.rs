//! Device memory, pinned host memory, and copies outside any graph.

use super::Gpu;
use super::driver::call;
use crate::error::{Error, Result, fail};
use cudarc::driver::sys::{
    self, CUcontext, CUmemorytype, CUpointer_attribute as Attribute, CUstream,
};
use std::ffi::c_void;

/// `CU_STREAM_PER_THREAD`: work on it waits only for the legacy default stream, which we never use.
const THREAD_STREAM: CUstream = std::ptr::without_provenance_mut(2);

/// Device memory, aligned to 256 bytes.
pub(crate) struct Allocation {
    pub(crate) gpu: &'static Gpu,
    pub(crate) address: usize,
}

impl Allocation {
    /// The contents are undefined. There is always at least one byte, so the address is never null.
    pub(crate) fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        gpu.enter()?;
        let mut address = 0;
        // SAFETY: it writes the address, and nothing else.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) }?;
        Ok(Self { gpu, address: address as usize })
    }

    #[cfg(feature = "blas")]
    pub(crate) fn of_words(gpu: &'static Gpu, words: &[u64]) -> Result<Self> {
        let allocation = Self::new(gpu, size_of_val(words))?;
        // SAFETY: the memory was just allocated, at this size.
        unsafe { gpu.upload(words.as_ptr().cast(), allocation.address, size_of_val(words)) }?;
        Ok(allocation)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this owns the address, and every run that used it has ended.
        let _ = self.gpu.enter().and_then(|()| unsafe { call!(cuMemFree_v2(self.address as u64)) });
    }
}

/// Keeps host memory page-locked, and mapped into every GPU.
pub(crate) struct Pinned {
    gpu: &'static Gpu,
    address: usize,
}

impl Pinned {
    /// # Safety
    ///
    /// The memory is not empty, and stays allocated until this is dropped.
    pub(crate) unsafe fn new(gpu: &'static Gpu, start: *mut u8, bytes: usize) -> Result<Self> {
        gpu.enter()?;
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemHostRegister_v2(start.cast(), bytes, flags)) }.map_err(|error| {
            let advice = "each `Host` that a GPU has used stays pinned until it is dropped";
            Error::new(
                error.kind(),
                format!("cannot pin {bytes} bytes of the host's memory ({advice}): {error}"),
            )
        })?;
        Ok(Self { gpu, address: start.addr() })
    }

    /// The address at which kernels on `gpu` see the memory.
    pub(crate) fn address_on(&self, gpu: &Gpu) -> Result<usize> {
        gpu.mapped_address(self.address)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: `new` registered this address, and every run that used it has ended.
        let _ = self
            .gpu
            .enter()
            .and_then(|()| unsafe { call!(cuMemHostUnregister(self.address as _)) });
    }
}

impl Gpu {
    pub(super) fn mapped_address(&self, host: usize) -> Result<usize> {
        self.enter()?;
        let mut address = 0;
        // SAFETY: it only looks the host address up.
        unsafe { call!(cuMemHostGetDevicePointer_v2(&mut address, host as _, 0)) }?;
        Ok(address as usize)
    }

    /// Fails unless the bytes at `address` lie in one allocation that this GPU's kernels can use.
    pub(crate) fn check_foreign_memory(&self, address: usize, bytes: usize) -> Result<()> {
        let (mut kind, mut number, mut start, mut size) = (0u32, 0i32, 0usize, 0usize);
        let mut context: CUcontext = std::ptr::null_mut();
        let (mut attributes, mut places): (Vec<_>, Vec<*mut c_void>) = [
            (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut number).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut start).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut size).cast::<c_void>()),
        ]
        .into_iter()
        .unzip();
        self.enter()?;
        // SAFETY: each attribute has a place of its size. An unknown address is no error.
        unsafe {
            call!(cuPointerGetAttributes(
                attributes.len() as u32,
                attributes.as_mut_ptr(),
                places.as_mut_ptr(),
                address as u64
            ))
        }?;
        if kind != CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 {
            fail!(
                WrongDevice,
                "the address {address:#x} is not in a GPU's memory; import host memory on `Device::cpu()`"
            );
        }
        if number as usize != self.number {
            fail!(
                WrongDevice,
                "the address {address:#x} is on GPU {number}, not on GPU {}; import it there",
                self.number
            );
        }
        // Memory from a pool, or that is mapped by hand, belongs to no context.
        if !context.is_null() && context != self.context {
            fail!(
                WrongDevice,
                "the address {address:#x} belongs to another CUDA context; allocate it in the GPU's primary context"
            );
        }
        let left = (start + size).saturating_sub(address);
        if bytes > left {
            fail!(
                Shape,
                "cannot import {bytes} bytes at {address:#x}: its allocation ends after {left}; the length counts elements"
            );
        }
        Ok(())
    }

    /// Enqueues work on this thread's stream, and waits for it.
    fn transfer(&self, bytes: usize, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.enter()?;
        enqueue()?;
        // SAFETY: this stream always exists.
        unsafe { call!(cuStreamSynchronize(THREAD_STREAM)) }
    }

    /// # Safety
    ///
    /// The bytes at `to` are device memory that nothing else is using.
    pub(crate) unsafe fn zero(&self, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, || unsafe {
            call!(cuMemsetD8Async(to as u64, 0, bytes, THREAD_STREAM))
        })
    }

    /// # Safety
    ///
    /// As for [`zero`](Self::zero), and `from` can be read.
    pub(crate) unsafe fn upload(&self, from: *const u8, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, || unsafe {
            call!(cuMemcpyHtoDAsync_v2(to as u64, from.cast(), bytes, THREAD_STREAM))
        })
    }

    /// # Safety
    ///
    /// The bytes at `from` are device memory that nothing is writing, and `to` can be written.
    pub(crate) unsafe fn download(&self, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, || unsafe {
            call!(cuMemcpyDtoHAsync_v2(to.cast(), from as u64, bytes, THREAD_STREAM))
        })
    }

    /// # Safety
    ///
    /// Both ranges are device memory that nothing else is using, and they do not overlap.
    pub(crate) unsafe fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, || unsafe {
            call!(cuMemcpyDtoDAsync_v2(to as u64, from as u64, bytes, THREAD_STREAM))
        })
    }
}
