//! A storage, or a part of one, with the element type erased.

use super::memory::Memory;
use super::storage::Contents;
use super::{Layout, Storage};
use crate::cuda::{End, Gpu};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, fail};
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// What every data handle wraps.
#[derive(Clone)]
pub struct Region {
    pub(crate) storage: Arc<Storage>,
    /// `None` is the whole, at whatever length it has.
    window: Option<Arc<Window>>,
}

struct Window {
    layout: Layout,
    /// A scalar that says how many of the elements count, when a task starts.
    count: Option<Region>,
}

impl Region {
    #[track_caller]
    pub(super) fn new<T>(contents: Contents, device: Option<&Device>, len: usize) -> Self {
        Self { storage: Arc::new(Storage::new::<T>(contents, device.cloned(), len)), window: None }
    }

    /// What tasks claim in order to run the closures of a nested flow.
    #[track_caller]
    pub(crate) fn for_closures() -> Self {
        Self::new::<()>(Contents::Closures, None, 1)
    }

    /// All bytes are zero, which the caller must overwrite unless `T` allows it.
    #[track_caller]
    pub(super) fn zeroed<T>(device: Option<&Device>, len: usize) -> Result<Self> {
        Ok(Self::new::<T>(Contents::Elements(Memory::zeroed::<T>(device, len)?), device, len))
    }

    /// A part of the same storage.
    pub(super) fn part(&self, layout: Layout, count: Option<&Self>) -> Self {
        let window = Window { layout, count: count.cloned() };
        Self { storage: self.storage.clone(), window: Some(window.into()) }
    }

    /// The same part of other storages, which have the same element types.
    pub(crate) fn with_storages(&self, other: &impl Fn(&Arc<Storage>) -> Arc<Storage>) -> Self {
        let moved = Self { storage: other(&self.storage), window: self.window.clone() };
        match self.count() {
            Some(count) => moved.part(self.layout(), Some(&count.with_storages(other))),
            None => moved,
        }
    }

    /// `None` is the whole.
    pub(crate) fn view(&self) -> Option<Layout> {
        self.window.as_ref().map(|window| window.layout)
    }

    /// The scalar that has the length of a prefix.
    pub(crate) fn count(&self) -> Option<&Self> {
        self.window.as_ref()?.count.as_ref()
    }

    /// The elements that count now, if `read` gives a scalar's value.
    pub(crate) fn counted(
        &self,
        read: impl FnOnce(&Self) -> Result<usize>,
    ) -> Result<Cow<'_, Self>> {
        let Some(count) = self.count() else { return Ok(Cow::Borrowed(self)) };
        let (len, layout) = (read(count)?, self.layout());
        let prefix = layout.slice(..len).map_err(|_| count.exceeds(layout.len()))?;
        Ok(Cow::Owned(self.part(prefix, None)))
    }

    /// The error for a scalar that gives a prefix more than its `most` elements.
    pub(crate) fn exceeds(&self, most: usize) -> Error {
        let message = format!(
            "the count in {} exceeds the {most} elements that its prefix was taken from; make the data longer",
            self.storage
        );
        Error::new(ErrorKind::Shape, message)
    }

    /// The first element, wherever it is.
    ///
    /// # Safety
    ///
    /// There is one, `T` is its type, and nothing writes it meanwhile.
    pub(crate) unsafe fn first<T: Copy>(&self) -> Result<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the caller's promise, and every element of a storage is initialised.
        unsafe {
            self.storage.memory().read(
                self.byte_offset(),
                value.as_mut_ptr().cast(),
                size_of::<T>(),
            )?;
            Ok(value.assume_init())
        }
    }

    /// For a prefix, the most elements that it can have.
    pub(crate) fn layout(&self) -> Layout {
        self.view().unwrap_or_else(|| Layout::dense(self.storage.len()))
    }

    /// The layout, unless the storage has become too short for it.
    pub(crate) fn checked_layout(&self) -> Result<Layout> {
        let (layout, len) = (self.layout(), self.storage.len());
        if self.window.is_some() && layout.end() > len {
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
        self.view().unwrap_or_else(|| Layout::dense(self.storage.capacity))
    }

    /// Bytes from one row to the next.
    pub(crate) fn pitch(&self) -> usize {
        let layout = self.layout();
        if layout.shape[1] > 1 { layout.strides[1] * self.storage.element_size } else { 0 }
    }

    /// Whether it has every element that can be reached, at the present length.
    pub(crate) fn is_whole(&self) -> bool {
        self.count().is_none() && self.layout().len() + self.storage.hidden == self.storage.len()
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.footprint().overlaps(&other.footprint())
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage) && self.footprint().contains(&other.footprint())
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let count = |region: &Self| region.count().map(|count| Arc::as_ptr(&count.storage));
        Arc::ptr_eq(&self.storage, &other.storage)
            && (self.view(), count(self)) == (other.view(), count(other))
    }

    pub(super) fn byte_offset(&self) -> usize {
        self.view().map_or(0, |layout| layout.offset * self.storage.element_size)
    }

    /// The first element, as the device that has it sees it.
    pub(super) fn start(&self) -> *mut u8 {
        self.storage.memory().start().wrapping_add(self.byte_offset())
    }

    /// The greatest power of two, up to `most`, that divides the first element's address.
    pub(crate) fn alignment(&self, most: usize) -> usize {
        1 << (self.start().addr() | most).trailing_zeros()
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
}
