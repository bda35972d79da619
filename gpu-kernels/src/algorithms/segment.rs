//! A warp's share of a tile, in shared memory.
//!
//! It is loaded and stored with neighbouring lanes on neighbouring addresses. In between, each lane
//! can go through a run of its own, which keeps operands in order with few exchanges.

use super::collective::{self, WARP, ballot, broadcast, lane, lanes_below, rank};
use super::collective::{share, sync_warp, warp, warp_scan};
use super::copies::{copy_in, copy_out};
use super::source::{Source, Store, Vector};
use super::tuning::{FIRST_WAVE, Tiling, lanes};
use crate::kernel::VECTOR_BYTES;
use std::mem::MaybeUninit;

/// Asks the cache for the tile of this block's number, while its ticket is on the way. Some block that
/// starts about now will load it. On an H100 this makes a long scan a tenth faster.
#[inline(always)]
pub(super) fn prefetch<S: Source>(source: &S, tiling: Tiling) {
    let first = collective::block() * tiling.tile();
    if collective::block() >= FIRST_WAVE && rank() == WARP && first + tiling.tile() <= source.len()
    {
        // SAFETY: the tile exists, and has as many elements for each thread.
        unsafe { source.prefetch(first, tiling.tile()) };
    }
}

/// The whole warp calls each method. It lies in the block's dynamic shared memory.
pub(super) struct Segment<T> {
    slots: *mut T,
    /// The index of its first element.
    pub(super) first: usize,
    pub(super) len: u32,
    items: u32,
    /// The element before its first. A computed source is not asked for that.
    before: Option<T>,
}

/// The most rows of a warp's width that a segment reads at once.
const MOST_ROWS: usize = 4;

impl<T: Copy> Segment<T> {
    /// So many rows are read before any is written, so that their loads overlap.
    const ROWS: usize = if size_of::<T>() <= 16 { MOST_ROWS } else { 1 };

    pub(super) fn shared_bytes(tiling: Tiling) -> usize {
        collective::dynamic_bytes::<T>(tiling.tile())
    }

    /// The segment of this number, of which a tile has one for each warp. It may be short or empty.
    #[inline(always)]
    pub(super) unsafe fn load<S: Source<Item = T>>(
        source: &S,
        tiling: Tiling,
        number: usize,
    ) -> Self {
        let (items, size) = (tiling.items, tiling.items * WARP);
        let (slots, first) = (collective::dynamic::<T>(), number * size as usize);
        let len = source.len().saturating_sub(first).min(size as usize) as u32;
        // SAFETY: the caller's promise. A warp's slots start at a multiple of 32 elements.
        unsafe {
            let slots = slots.add((warp() * size) as usize);
            let has_before = !S::IS_COMPUTED && first > 0 && len > 0;
            let before = if has_before { Some(source.get(first - 1)) } else { None };
            copy_in::<WARP, S>(source, (first, len), slots);
            sync_warp();
            Self { slots, first, len, items, before }
        }
    }

    /// Writes its elements from the index `first` on, as far as the sink goes.
    #[inline(always)]
    pub(super) unsafe fn store<S: Store<Item = T>>(&self, sink: &S, first: usize) {
        let len = sink.len().saturating_sub(first).min(self.len as usize) as u32;
        // SAFETY: the caller's promise.
        unsafe {
            sync_warp();
            copy_out::<WARP, S>(sink, (first, len), self.slots);
        }
    }

    /// The element in a slot that has one, and that before it.
    #[inline(always)]
    unsafe fn pair(&self, slot: u32) -> (Option<T>, T) {
        // SAFETY: the caller's promise.
        let [before, item] =
            [slot.saturating_sub(1), slot].map(|at| unsafe { *self.slots.add(at as usize) });
        (if slot == 0 { self.before } else { Some(before) }, item)
    }

    /// Keeps the elements that pass `test`, which is also shown the one before, and counts them. An
    /// element only moves back, so a row's last slot keeps its value for the next row's test.
    #[inline(always)]
    pub(super) unsafe fn retain(&mut self, test: impl Fn(Option<T>, T) -> bool) -> u32 {
        let (rows, mut start, mut kept) = (Self::ROWS as u32, 0u32, 0u32);
        while start < self.len {
            let mut passed = [None; MOST_ROWS];
            // SAFETY: the caller's promise, and the test of the length. Reads and writes take turns.
            unsafe {
                for (row, passed) in (0..rows).zip(&mut passed) {
                    let slot = start.wrapping_add(row * WARP + lane());
                    let (before, item) = self.pair(slot.min(self.len - 1));
                    *passed = Some(item).filter(|_| test(before, item) & (slot < self.len));
                }
                sync_warp();
                for (_, passed) in (0..rows).zip(passed) {
                    let lanes = ballot(passed.is_some());
                    if let Some(item) = passed {
                        *self.slots.add(kept.wrapping_add(lanes_below(lanes)) as usize) = item;
                    }
                    kept = kept.wrapping_add(lanes.count_ones());
                }
                sync_warp();
            }
            start = start.wrapping_add(rows * WARP);
        }
        self.len = kept;
        kept
    }

    /// Shows each element of this lane's run. Changes are kept if it `WRITES`.
    #[inline(always)]
    pub(super) unsafe fn each_own<const WRITES: bool>(&self, mut visit: impl FnMut(&mut T)) {
        let (lanes, mut at) = (const { lanes::<T>() }, lane() * self.items);
        let (end, vectors) = (self.len.min(at + self.items), lanes * size_of::<T>() / VECTOR_BYTES);
        // SAFETY: the caller's promise. A run starts at a whole vector if `lanes` is more than one,
        // and `copy` has room for that many elements.
        unsafe {
            while lanes > 1 && at.wrapping_add(lanes as u32) <= end {
                let place = self.slots.add(at as usize).cast::<Vector>();
                let mut copy = MaybeUninit::<[Vector; 4]>::uninit();
                let copy = copy.as_mut_ptr().cast::<Vector>();
                for vector in 0..vectors {
                    *copy.add(vector) = *place.add(vector);
                }
                for lane in 0..lanes {
                    visit(&mut *copy.cast::<T>().add(lane));
                }
                for vector in 0..if WRITES { vectors } else { 0 } {
                    *place.add(vector) = *copy.add(vector);
                }
                at = at.wrapping_add(lanes as u32);
            }
            while at < end {
                let mut copy = *self.slots.add(at as usize);
                visit(&mut copy);
                if WRITES {
                    *self.slots.add(at as usize) = copy;
                }
                at = at.wrapping_add(1);
            }
        }
    }

    /// The sum of this lane's run.
    #[inline(always)]
    pub(super) unsafe fn fold_own(&self, op: &impl Fn(T, T) -> T) -> Option<T> {
        let mut sum = None;
        // SAFETY: the caller's promise.
        unsafe {
            self.each_own::<false>(
                #[inline(always)]
                |item| sum = collective::join(sum, Some(*item), op),
            );
        }
        sum
    }

    /// Tests each element, with the one before it. A lane's bit `r` is for its slot in row `r`.
    #[inline(always)]
    pub(super) unsafe fn mark(&self, test: impl Fn(Option<T>, T) -> bool) -> u64 {
        let (mut marks, mut bit) = (0, 1u64);
        share::<WARP>(0, self.len, |slot| {
            // SAFETY: the caller's promise, and the slot is below the length.
            let (before, item) = unsafe { self.pair(slot as u32) };
            if test(before, item) {
                marks |= bit;
            }
            bit <<= 1;
        });
        marks
    }

    /// Shows each slot: its number, its value, whether it is marked, and how many before it are.
    #[inline(always)]
    pub(super) unsafe fn each_marked(&self, mut marks: u64, visit: impl Fn(u32, T, bool, u32)) {
        let (mut start, mut before) = (0u32, 0u32);
        while start < self.len {
            let slot = |row: usize| start.wrapping_add(row as u32 * WARP + lane());
            let mut items = [None; MOST_ROWS];
            // SAFETY: the caller's promise, and the test of the length.
            unsafe {
                for (row, item) in items.iter_mut().enumerate().take(Self::ROWS) {
                    *item = Some(*self.slots.add(slot(row).min(self.len - 1) as usize));
                }
                for (row, item) in items.into_iter().enumerate().take(Self::ROWS) {
                    let is_marked = marks as u32 >> row & 1 == 1;
                    let lanes = ballot(is_marked);
                    if let Some(item) = item.filter(|_| slot(row) < self.len) {
                        visit(slot(row), item, is_marked, before.wrapping_add(lanes_below(lanes)));
                    }
                    before = before.wrapping_add(lanes.count_ones());
                }
            }
            (start, marks) = (start.wrapping_add(Self::ROWS as u32 * WARP), marks >> Self::ROWS);
        }
    }

    /// The first element of this lane's run, if it has any, after the one before it.
    #[inline(always)]
    pub(super) unsafe fn own_start(&self) -> Option<(Option<T>, T)> {
        let slot = lane() * self.items;
        // SAFETY: the caller's promise, and the test.
        if slot < self.len { Some(unsafe { self.pair(slot) }) } else { None }
    }

    /// The slots of this lane's run. It may list results in those that it has been shown.
    #[inline(always)]
    pub(super) fn own_list(&self) -> *mut T {
        self.slots.wrapping_add((lane() * self.items) as usize)
    }

    /// Shows what the lanes have listed, of which this one has `count`, each after its number among all.
    /// Neighbouring lanes get neighbouring numbers.
    #[inline(always)]
    pub(super) unsafe fn each_listed(&self, count: u32, visit: impl Fn(u32, T)) {
        // SAFETY: the caller's promise. The search ends at the lane whose list has that number.
        unsafe {
            let end = warp_scan::<WARP, u32>(Some(count), &u32::wrapping_add);
            let (all, mut number) = (broadcast(end, WARP - 1), lane());
            sync_warp();
            while number - lane() < all {
                let (mut owner, mut start) = (0, 0);
                for step in (0..WARP.ilog2()).rev() {
                    let next = broadcast(end, owner + (1 << step) - 1);
                    if next <= number {
                        (owner, start) = (owner + (1 << step), next);
                    }
                }
                if number < all {
                    visit(number, *self.slots.add((owner * self.items + number - start) as usize));
                }
                number += WARP;
            }
        }
    }
}
