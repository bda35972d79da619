//! A block's shared arrays. In debug builds each lies between two zones that nothing may write.

use std::alloc::{self, Layout};
use std::panic::Location;

const ZONE: usize = if cfg!(debug_assertions) { 4096 } else { 0 };
const PATTERN: [u8; ZONE] = [0xa5; ZONE];

pub(super) struct SharedArray {
    pub(super) key: u64,
    pub(super) size: usize,
    pub(super) place: &'static Location<'static>,
    allocation: *mut u8,
    layout: Layout,
}

impl SharedArray {
    pub(super) fn new(
        key: u64,
        size: usize,
        align: usize,
        place: &'static Location<'static>,
    ) -> Self {
        let layout =
            Layout::from_size_align(size.max(1) + ZONE.next_multiple_of(align) + ZONE, align);
        let layout = layout.expect("the layout of a type");
        // SAFETY: the size is not zero.
        let allocation = unsafe { alloc::alloc(layout) };
        if allocation.is_null() {
            alloc::handle_alloc_error(layout);
        }
        let array = Self { key, size, place, allocation, layout };
        // SAFETY: both zones are within the allocation.
        array.zones().into_iter().for_each(|zone| unsafe { zone.write(PATTERN) });
        array
    }

    pub(super) fn address(&self) -> *mut u8 {
        self.allocation.wrapping_add(ZONE.next_multiple_of(self.layout.align()))
    }

    fn zones(&self) -> [*mut [u8; ZONE]; 2] {
        [self.address().wrapping_sub(ZONE).cast(), self.address().wrapping_add(self.size).cast()]
    }

    pub(super) fn is_overrun(&self) -> bool {
        // SAFETY: both zones are within the allocation, and were initialised.
        self.zones().into_iter().any(|zone| unsafe { *zone != PATTERN })
    }
}

impl Drop for SharedArray {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this address with this layout.
        unsafe { alloc::dealloc(self.allocation, self.layout) }
    }
}
