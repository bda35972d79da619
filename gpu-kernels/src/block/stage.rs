//! Registers for all of a thread's elements, so that it can start every load before it waits for one.

use super::Spot;
use crate::intrinsics::on_gpu;
use std::mem::MaybeUninit;

const MOST_ELEMENTS: usize = 16;
const MOST_BYTES: usize = 64;

pub(super) struct Stage<T> {
    slots: [MaybeUninit<T>; MOST_ELEMENTS],
    columns: usize,
}

impl<T> Stage<T> {
    /// For a `block` laid over a tile of `shape`; `None` where it would not pay.
    #[inline(always)]
    pub(super) fn new(shape: [usize; 2], block: [usize; 2]) -> Option<Self> {
        let columns = shape[1].div_ceil(block[1]);
        let count = shape[0].div_ceil(block[0]).saturating_mul(columns);
        let fits = count <= MOST_ELEMENTS && count * size_of::<T>() <= MOST_BYTES;
        (fits && on_gpu())
            .then_some(Self { slots: [const { MaybeUninit::uninit() }; MOST_ELEMENTS], columns })
    }

    #[inline(always)]
    pub(super) fn slot(&mut self, spot: Spot) -> &mut MaybeUninit<T> {
        &mut self.slots[spot.i.wrapping_mul(self.columns).wrapping_add(spot.j) % MOST_ELEMENTS]
    }
}
