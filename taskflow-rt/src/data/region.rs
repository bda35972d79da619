//! A storage, or a part of one, with the element type erased.

use super::hold::{Claim, Hold};
use super::memory::Memory;
use super::storage::Contents;
use super::{Layout, Owner, Storage, grant};
use crate::cuda::{End, Gpu};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result, fail};
use gpu_kernels::DeviceCopy;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering;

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

    /// Whether it has every element at the present length.
    pub(crate) fn is_whole(&self) -> bool {
        self.count().is_none() && self.layout().len() == self.storage.len()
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

    fn byte_offset(&self) -> usize {
        self.view().map_or(0, |layout| layout.offset * self.storage.element_size)
    }

    /// The first element, as the device that has it sees it.
    fn start(&self) -> *mut u8 {
        self.storage.memory().start().wrapping_add(self.byte_offset())
    }

    /// The greatest power of two, up to `most`, that divides the first element's address.
    pub(crate) fn alignment(&self, most: usize) -> usize {
        1 << (self.start().addr() | most).trailing_zeros()
    }

    /// The first element, for code that we cannot see into, once conflicting runs have ended.
    pub(super) fn export(&self, writes: bool) -> Result<*mut u8> {
        if self.storage.is_temporary {
            fail!(Graph, "{} has no contents to share; make it with `zeros` instead", self.storage);
        }
        let (hold, region) = self.hold_for_copy(writes)?;
        let _hold = hold.unpoisoned()?;
        region.checked_layout()?;
        self.storage.expose();
        Ok(self.start())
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

    /// A hold for one copy to or from the region, and the elements that count. A prefix and its
    /// count are taken at once, so that no run comes between them.
    fn hold_for_copy(&self, writes: bool) -> Result<(Hold, Cow<'_, Self>)> {
        let claim = |region: &Self, writes| {
            let parts = || region.view().map(|layout| [(layout, writes)].into());
            let claim = || Claim { storage: region.storage.clone(), writes, parts: parts() };
            (!grant::covers(region, writes)).then(claim)
        };
        let count = self.count().and_then(|count| Some((count, claim(count, false)?)));
        let (count, count_claim) = count.unzip();
        let claims = match (claim(self, writes), count_claim) {
            // A prefix of its own count.
            (Some(data), Some(count)) if Arc::ptr_eq(&data.storage, &count.storage) => {
                [Some(Claim { writes, ..count }), None]
            }
            claims => claims.into(),
        };
        let hold = Hold::take(claims, Owner::Finite)?;
        count.map_or(Ok(()), |count| count.storage.check_poison())?;
        // SAFETY: a count is a `Scalar<usize>`, which is held or lent.
        Ok((hold, self.counted(|count| unsafe { count.first() })?))
    }

    /// # Safety
    ///
    /// `T` is the element type.
    pub(super) unsafe fn to_vec<T: DeviceCopy>(&self) -> Result<Vec<T>> {
        if self.storage.is_temporary {
            fail!(Graph, "the host cannot read {}; make it with `zeros` instead", self.storage);
        }
        let (hold, region) = self.hold_for_copy(false)?;
        let (_hold, layout) = (hold.unpoisoned()?, region.checked_layout()?);
        let room = |len| {
            let mut elements = Vec::<MaybeUninit<T>>::new();
            if elements.try_reserve_exact(len).is_err() {
                fail!(
                    OutOfMemory,
                    "out of memory: the host has no room for a copy of {}",
                    self.storage
                );
            }
            Ok(elements)
        };
        let (memory, span) = (self.storage.memory(), layout.end() - layout.offset);
        // Others may be writing the gaps. Those of a GPU come along as mere bytes.
        let (gapped, mut all) = (memory.on_host().filter(|_| !layout.is_dense()), Vec::new());
        // SAFETY: the span is in bounds, and the layout's own elements are held and initialised.
        unsafe {
            if gapped.is_none() {
                all = room(span)?;
                memory.read(self.byte_offset(), all.as_mut_ptr().cast(), span * size_of::<T>())?;
                all.set_len(span);
            }
            if layout.is_dense() {
                return Ok(all.into_iter().map(|element| element.assume_init()).collect());
            }
            let first = gapped.map_or(all.as_ptr(), |start| start.add(self.byte_offset()).cast());
            let element =
                |linear| (*first.add(layout.offset_of(linear) - layout.offset)).assume_init();
            Ok((0..layout.len()).map(element).collect())
        }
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
        let (_hold, region) = self.hold_for_copy(true)?;
        let layout = region.checked_layout()?;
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
        if region.is_whole() {
            self.storage.heal();
        }
        Ok(())
    }
}
