//! Bytes on the heap or on a GPU, behind one interface.

use crate::cuda::{Allocation, End, Gpu, Pinned};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use once_cell::sync::OnceCell;
use std::alloc::{self, Layout};
use std::mem::{self, ManuallyDrop};
use std::ptr;

/// That of our own GPU allocations.
pub(super) const MAX_ALIGN: usize = 256;

/// Heap memory of our own starts at a multiple of this, so that no vector straddles two lines.
const CACHE_LINE: usize = 64;

pub(super) enum Memory {
    Heap(Heap),
    Gpu { gpu: &'static Gpu, address: usize, _keeper: Keeper },
}

/// Whatever frees the memory when it is dropped.
pub(super) struct Keeper {
    _owner: Box<dyn Send>,
}

// SAFETY: a shared reference to it gives access to nothing.
unsafe impl Sync for Keeper {}

impl Keeper {
    pub(super) fn new(owner: impl Send + 'static) -> Self {
        Self { _owner: Box::new(owner) }
    }
}

pub(super) struct Heap {
    start: *mut u8,
    /// The bytes in use. A `Vec`'s spare capacity is not worth pinning.
    used: usize,
    /// Made the first time that a GPU needs the memory. It comes before `source`, so that it is
    /// dropped first.
    pinned: OnceCell<Pinned>,
    source: Source,
}

// SAFETY: it owns plain data and a `Keeper`, and holds decide who may touch the data.
unsafe impl Send for Heap {}
// SAFETY: as above.
unsafe impl Sync for Heap {}

enum Source {
    /// The elements start at the first cache line within the block.
    Padded {
        _block: Block,
    },
    /// The block was that of a `Vec` with this capacity.
    Vector {
        block: Block,
        capacity: usize,
    },
    Imported {
        _keeper: Keeper,
    },
}

/// Memory from the global allocator, or none if the layout is empty.
struct Block(*mut u8, Layout);

impl Drop for Block {
    fn drop(&mut self) {
        if self.1.size() > 0 {
            // SAFETY: the global allocator gave this address for this layout.
            unsafe { alloc::dealloc(self.0, self.1) }
        }
    }
}

impl Memory {
    fn heap(start: *mut u8, used: usize, source: Source) -> Self {
        Self::Heap(Heap { start, used, pinned: OnceCell::new(), source })
    }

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
            return Ok(Self::Gpu {
                gpu,
                address: allocation.address,
                _keeper: Keeper::new(allocation),
            });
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
        Ok(Self::heap(start, layout.size(), Source::Padded { _block: Block(address, padded) }))
    }

    /// Takes over a vector's allocation. Its elements are never dropped.
    pub(super) fn adopt<T>(vector: Vec<T>) -> Self {
        let mut vector = ManuallyDrop::new(vector);
        let (capacity, used) = (vector.capacity(), size_of_val(vector.as_slice()));
        let layout = Layout::array::<T>(capacity).expect("the layout of a live allocation");
        let start = vector.as_mut_ptr().cast();
        Self::heap(start, used, Source::Vector { block: Block(start, layout), capacity })
    }

    /// Gives back the vector that it adopted, if it did, and is then empty.
    ///
    /// # Safety
    ///
    /// `T` is the element type, and there are at least `len` elements.
    pub(super) unsafe fn take_vector<T>(&mut self, len: usize) -> Option<Vec<T>> {
        let Self::Heap(Heap { used, pinned, source: Source::Vector { block, capacity }, .. }) =
            self
        else {
            return None;
        };
        drop(pinned.take());
        (*used, block.1) = (0, Layout::new::<()>());
        // SAFETY: the caller's promise, and these were a vector's, which the block no longer frees.
        Some(unsafe { Vec::from_raw_parts(block.0.cast(), len, mem::take(capacity)) })
    }

    /// Memory of `device` that someone else allocated.
    ///
    /// # Safety
    ///
    /// The bytes can be read and written for as long as the keeper lives.
    pub(super) unsafe fn import(
        device: &Device,
        start: *mut u8,
        bytes: usize,
        _keeper: Keeper,
    ) -> Result<Self> {
        let Some(gpu) = device.as_gpu() else {
            return Ok(Self::heap(start, bytes, Source::Imported { _keeper }));
        };
        gpu.check_foreign_memory(start.addr(), bytes)?;
        Ok(Self::Gpu { gpu, address: start.addr(), _keeper })
    }

    /// The first byte, as the device that has the memory sees it.
    pub(super) fn start(&self) -> *mut u8 {
        match self {
            Self::Heap(heap) => heap.start,
            Self::Gpu { address, .. } => ptr::without_provenance_mut(*address),
        }
    }

    pub(super) fn on_host(&self) -> Option<*mut u8> {
        matches!(self, Self::Heap(_)).then(|| self.start())
    }

    /// The first byte, for a copy that `gpu` makes. `None` is the CPU.
    pub(super) fn for_copy(&self, gpu: Option<&'static Gpu>) -> Result<End> {
        self.for_kernel(gpu)
            .map(|address| self.on_host().map_or(End::Device(address.addr()), End::Host))
    }

    /// The first byte, as a kernel on `gpu` sees it. `None` is the CPU.
    pub(super) fn for_kernel(&self, gpu: Option<&'static Gpu>) -> Result<*mut u8> {
        match (self, gpu) {
            (Self::Heap(heap), Some(gpu)) if heap.used > 0 => {
                // SAFETY: it is not empty, and `Heap` unpins before it frees.
                let pinned = heap
                    .pinned
                    .get_or_try_init(|| unsafe { Pinned::new(gpu, heap.start, heap.used) })?;
                pinned.address_on(gpu).map(ptr::without_provenance_mut)
            }
            _ => Ok(self.start()),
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
                Self::Gpu { gpu, address, .. } => gpu.download(address + offset, to, bytes)?,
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
                Self::Gpu { gpu, address, .. } => gpu.upload(pattern, address + offset, done)?,
            }
            while done < bytes {
                let more = done.min(bytes - done);
                match self {
                    Self::Heap(heap) => heap
                        .start
                        .add(offset)
                        .copy_to_nonoverlapping(heap.start.add(offset + done), more),
                    Self::Gpu { gpu, address, .. } => {
                        gpu.copy(address + offset, address + offset + done, more)?
                    }
                }
                done += more;
            }
        }
        Ok(())
    }
}
