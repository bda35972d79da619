//! A storage, or a part of one, with the element type erased.

use super::hold::Hold;
use super::memory::Memory;
use super::storage::Contents;
use super::{Layout, Owner, Storage};
use crate::cuda::{End, Gpu};
use crate::device::Device;
use crate::error::{Result, fail};
use gpu_kernels::DeviceCopy;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// What every data handle wraps.
#[derive(Clone)]
pub struct Region {
    pub(crate) storage: Arc<Storage>,
    /// `None` is the whole, at whatever length it has.
    pub(crate) view: Option<Layout>,
}

impl Region {
    #[track_caller]
    pub(super) fn new<T>(contents: Contents, device: Option<&Device>, len: usize) -> Self {
        Self { storage: Arc::new(Storage::new::<T>(contents, device.cloned(), len)), view: None }
    }

    /// All bytes are zero, which the caller must overwrite unless `T` allows it.
    #[track_caller]
    pub(super) fn zeroed<T>(device: Option<&Device>, len: usize) -> Result<Self> {
        Ok(Self::new::<T>(Contents::Elements(Memory::zeroed::<T>(device, len)?), device, len))
    }

    /// `len` elements that repeat `pattern`, which is empty only if they are.
    #[track_caller]
    pub(super) fn repeating<T: DeviceCopy>(
        device: Option<&Device>,
        len: usize,
        pattern: &[T],
    ) -> Result<Self> {
        let region = Self::zeroed::<T>(device, len)?;
        // SAFETY: it was just made for `T`.
        unsafe { region.overwrite(pattern, |_| Ok(())) }.map(|()| region)
    }

    pub(crate) fn layout(&self) -> Layout {
        self.view.unwrap_or_else(|| Layout::dense(self.storage.len()))
    }

    /// The layout, unless the storage has become too short for it.
    pub(crate) fn checked_layout(&self) -> Result<Layout> {
        let (layout, len) = (self.layout(), self.storage.len());
        if self.view.is_some() && layout.end() > len {
            fail!(
                Shape,
                "a view needs {} elements of {}, whose length is now {len}",
                layout.end(),
                self.storage
            );
        }
        Ok(layout)
    }

    /// The elements that it may come to cover, at any length.
    pub(crate) fn footprint(&self) -> Layout {
        self.view.unwrap_or_else(|| Layout::dense(self.storage.capacity))
    }

    /// Whether it has every element at the present length.
    /// Bytes from one row to the next.
    pub(crate) fn pitch(&self) -> usize {
        let layout = self.layout();
        if layout.shape[1] > 1 { layout.strides[1] * self.storage.element_size } else { 0 }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.view.is_none_or(|layout| layout.len() == self.storage.len())
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.footprint().overlaps(&other.footprint())
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.footprint().contains(&other.footprint())
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.view == other.view
    }

    fn byte_offset(&self) -> usize {
        self.view.map_or(0, |layout| layout.offset * self.storage.element_size)
    }

    /// The first element, as a kernel on `gpu` sees it. `None` is the CPU.
    pub(crate) fn for_kernel(&self, gpu: Option<&'static Gpu>) -> Result<*mut u8> {
        Ok(self.storage.memory().for_kernel(gpu)?.wrapping_add(self.byte_offset()))
    }

    /// The first element, for a copy that `gpu` makes. `None` is the CPU.
    pub(crate) fn for_copy(&self, gpu: Option<&'static Gpu>) -> Result<End> {
        Ok(match self.storage.memory().for_copy(gpu)? {
            End::Host(start) => End::Host(start.wrapping_add(self.byte_offset())),
            End::Device(start) => End::Device(start + self.byte_offset()),
        })
    }

    /// The elements of a dense region in host memory.
    pub(crate) fn host_slice<T>(&self) -> *mut [T] {
        let start = self.storage.memory().on_host().expect("it was checked to be on the host");
        std::ptr::slice_from_raw_parts_mut(
            start.wrapping_add(self.byte_offset()).cast(),
            self.layout().len(),
        )
    }

    pub(super) fn set_len(&self, len: usize) -> Result<()> {
        let storage = &self.storage;
        if len > storage.capacity {
            fail!(
                Shape,
                "cannot set the length of {storage} to {len}: its capacity is {}",
                storage.capacity
            );
        }
        let _hold = Hold::new(storage, true, Owner::Finite)?;
        storage.len.store(len, Ordering::Relaxed);
        Ok(())
    }

    /// # Safety
    ///
    /// `T` is the element type.
    pub(super) unsafe fn to_vec<T: DeviceCopy>(&self) -> Result<Vec<T>> {
        let _hold = Hold::for_copy(self, false)?.unpoisoned()?;
        let layout = self.checked_layout()?;
        let span = layout.end() - layout.offset;
        let mut elements = Vec::<T>::new();
        if elements.try_reserve_exact(span).is_err() {
            fail!(
                OutOfMemory,
                "out of memory: the host has no room for a copy of {}",
                self.storage
            );
        }
        // SAFETY: the span is in bounds and held, and every element of a storage is initialised.
        unsafe {
            self.storage.memory().read(
                self.byte_offset(),
                elements.as_mut_ptr().cast(),
                span * size_of::<T>(),
            )?;
            elements.set_len(span);
        }
        if layout.is_dense() {
            return Ok(elements);
        }
        Ok((0..layout.len())
            .map(|linear| elements[layout.offset_of(linear) - layout.offset])
            .collect())
    }

    /// Sets the elements to `pattern`, repeated, if `accept` agrees with their number.
    ///
    /// # Safety
    ///
    /// `T` is the element type, and `accept` refuses an empty pattern unless the region is empty.
    pub(super) unsafe fn overwrite<T: DeviceCopy>(
        &self,
        pattern: &[T],
        accept: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        let _hold = Hold::for_copy(self, true)?;
        let layout = self.checked_layout()?;
        if !layout.is_dense() {
            fail!(
                Shape,
                "the host can only write to contiguous data; use a `copy` or `fill` task for this view"
            );
        }
        accept(layout.len())?;
        let bytes = layout.len() * size_of::<T>();
        // SAFETY: the region is in bounds and held, so `pattern` cannot be borrowed from it.
        unsafe {
            self.storage.memory().write(
                self.byte_offset(),
                bytes,
                pattern.as_ptr().cast(),
                size_of_val(pattern),
            )
        }?;
        if self.is_whole() {
            self.storage.heal();
        }
        Ok(())
    }
}
