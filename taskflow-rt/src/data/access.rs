//! What the host does to a region outside any task's arguments, each under a hold of its own.

use super::hold::{Claim, Hold};
use super::{Owner, Region, grant};
use crate::device::Device;
use crate::error::{Result, fail};
use gpu_kernels::DeviceCopy;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering;

impl Region {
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

    /// The first element, for code that we cannot see into, once conflicting runs have ended.
    pub(super) fn export(&self, writes: bool) -> Result<*mut u8> {
        if self.storage.is_temporary {
            fail!(Graph, "{} has no contents to share; make it with `zeros` instead", self.storage);
        }
        let (_hold, region) = self.hold_for_copy(writes)?;
        self.storage.check_poison()?;
        region.checked_layout()?;
        self.storage.expose();
        Ok(self.start())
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
        let count_claim = self.count().and_then(|count| claim(count, false));
        let claims = match (claim(self, writes), count_claim) {
            // A prefix of its own count.
            (Some(data), Some(count)) if Arc::ptr_eq(&data.storage, &count.storage) => {
                [Some(Claim { writes, ..count }), None]
            }
            claims => claims.into(),
        };
        let hold = Hold::take(claims, Owner::Finite)?;
        self.count().map_or(Ok(()), |count| count.storage.check_poison())?;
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
        let (_hold, region) = self.hold_for_copy(false)?;
        self.storage.check_poison()?;
        let layout = region.checked_layout()?;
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
