//! Bytes on the heap or on a GPU, behind one interface.

use crate::cuda::{Allocation, End, Gpu, Pinned};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use once_cell::sync::OnceCell;
use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ptr;

/// That of GPU allocations.
pub(super) const MAX_ALIGN: usize = 256;

/// Heap memory of our own starts at a multiple of this, so that no vector straddles two lines.
const CACHE_LINE: usize = 64;

pub(super) enum Memory {
    Heap(Heap),
    Gpu(Allocation),
}

pub(super) struct Heap {
    allocation: (*mut u8, Layout),
    start: *mut u8,
    /// The bytes in use. A `Vec`'s spare capacity is not worth pinning.
    used: usize,
    /// Made the first time that a GPU needs the memory.
    pinned: OnceCell<Pinned>,
}

// SAFETY: it owns plain data, and holds decide who may touch that.
unsafe impl Send for Heap {}
// SAFETY: as above.
unsafe impl Sync for Heap {}

impl Drop for Heap {
    fn drop(&mut self) {
        drop(self.pinned.take());
        let (address, layout) = self.allocation;
        if layout.size() > 0 {
            // SAFETY: the global allocator gave this address for this layout.
            unsafe { alloc::dealloc(address, layout) }
        }
    }
}

impl Memory {
    /// Room for `len` elements, all bytes zero. `None` is the host.
    pub(super) fn zeroed<T>(device: Option<&Device>, len: usize) -> Result<Self> {
        let too_large = || {
            let place = device.map_or("the host".to_owned(), Device::to_string);
            let bytes = len as u128 * size_of::<T>() as u128;
            let message =
                format!("out of memory: {place} has no room for {len} elements ({bytes} bytes)");
            Error::new(ErrorKind::OutOfMemory, message)
        };
        let layout = Layout::array::<T>(len).map_err(|_| too_large())?;
        if let Some(gpu) = device.and_then(Device::as_gpu) {
            let refused = |error: Error| {
                if layout.size() > gpu.memory || error.kind() == ErrorKind::OutOfMemory {
                    too_large()
                } else {
                    error
                }
            };
            let allocation = Allocation::new(gpu, layout.size()).map_err(refused)?;
            // SAFETY: the memory was just allocated.
            unsafe { gpu.zero(allocation.address, layout.size()) }?;
            return Ok(Self::Gpu(allocation));
        }
        // Asking the allocator for the alignment would make it clear every page itself.
        let padded = Layout::from_size_align(layout.size() + CACHE_LINE, layout.align())
            .map_err(|_| too_large())?;
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc_zeroed(padded) };
        if address.is_null() {
            return Err(too_large());
        }
        let start = address.map_addr(|address| address.next_multiple_of(CACHE_LINE));
        Ok(Self::Heap(Heap {
            allocation: (address, padded),
            start,
            used: layout.size(),
            pinned: OnceCell::new(),
        }))
    }

    /// Takes over a vector's allocation. Its elements are never dropped.
    pub(super) fn adopt<T>(vector: Vec<T>) -> Self {
        let mut vector = ManuallyDrop::new(vector);
        let layout =
            Layout::array::<T>(vector.capacity()).expect("the layout of a live allocation");
        let used = size_of_val(vector.as_slice());
        let start = vector.as_mut_ptr().cast();
        Self::Heap(Heap { allocation: (start, layout), start, used, pinned: OnceCell::new() })
    }

    pub(super) fn on_host(&self) -> Option<*mut u8> {
        match self {
            Self::Heap(heap) => Some(heap.start),
            Self::Gpu(_) => None,
        }
    }

    /// The first byte, for a copy that `gpu` makes. `None` is the CPU.
    pub(super) fn for_copy(&self, gpu: Option<&'static Gpu>) -> Result<End> {
        self.for_kernel(gpu)
            .map(|address| self.on_host().map_or(End::Device(address.addr()), End::Host))
    }

    /// The first byte, as a kernel on `gpu` sees it. `None` is the CPU.
    pub(super) fn for_kernel(&self, gpu: Option<&'static Gpu>) -> Result<*mut u8> {
        match (self, gpu) {
            (Self::Gpu(allocation), _) => Ok(ptr::without_provenance_mut(allocation.address)),
            (Self::Heap(heap), Some(gpu)) if heap.used > 0 => {
                // SAFETY: it is not empty, and `Heap` unpins before it frees.
                let pinned = heap
                    .pinned
                    .get_or_try_init(|| unsafe { Pinned::new(gpu, heap.start, heap.used) })?;
                pinned.address_on(gpu).map(ptr::without_provenance_mut)
            }
            (Self::Heap(heap), _) => Ok(heap.start),
        }
    }

    /// # Safety
    ///
    /// The bytes from `offset` on exist, nothing writes them meanwhile, and `to` has room.
    pub(super) unsafe fn read(&self, offset: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Heap(heap) => heap.start.add(offset).copy_to_nonoverlapping(to, bytes),
                Self::Gpu(memory) => memory.gpu.download(memory.address + offset, to, bytes)?,
            }
        }
        Ok(())
    }

    /// Fills `bytes` bytes with the `pattern_bytes` at `pattern`, repeated.
    ///
    /// # Safety
    ///
    /// The bytes from `offset` on exist and nothing else uses them meanwhile. The pattern lies
    /// elsewhere, and is empty only if they are.
    pub(super) unsafe fn write(
        &self,
        offset: usize,
        bytes: usize,
        pattern: *const u8,
        pattern_bytes: usize,
    ) -> Result<()> {
        let mut done = pattern_bytes.min(bytes);
        // SAFETY: the caller's promise. Each step copies from the part that is done to the rest.
        unsafe {
            match self {
                Self::Heap(heap) => heap.start.add(offset).copy_from_nonoverlapping(pattern, done),
                Self::Gpu(memory) => memory.gpu.upload(pattern, memory.address + offset, done)?,
            }
            while done < bytes {
                let more = done.min(bytes - done);
                match self {
                    Self::Heap(heap) => heap
                        .start
                        .add(offset)
                        .copy_to_nonoverlapping(heap.start.add(offset + done), more),
                    Self::Gpu(memory) => memory.gpu.copy(
                        memory.address + offset,
                        memory.address + offset + done,
                        more,
                    )?,
                }
                done += more;
            }
        }
        Ok(())
    }
}
