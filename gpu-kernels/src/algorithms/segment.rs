//! A warp's share of a tile, in shared memory.
//!
//! It is loaded and stored with neighbouring lanes on neighbouring addresses. In between, each lane
//! can go through a run of its own, which keeps operands in order with few exchanges.

use super::collective::{self, WARP, ballot, lane, lanes_below, rank, sync_warp, warp};
use super::source::{Source, Store, Vector};
use super::tuning::{Tiling, lanes};
use crate::kernel::{VECTOR_BYTES, param};
use crate::{Aligned, intrinsics, shared};
use std::mem::MaybeUninit;

/// Calls `visit` for this thread's share of `from..to`, in a group of `WIDTH` threads.
#[inline(always)]
pub(super) fn share<const WIDTH: u32>(from: u32, to: u32, mut visit: impl FnMut(usize)) {
    let mut at = from.wrapping_add(rank() % WIDTH);
    while at < to {
        visit(at as usize);
        at = at.wrapping_add(WIDTH);
    }
}

/// The vectors that lie wholly within `len` elements and end where one does, and those elements.
#[inline(always)]
fn whole_vectors<T>(len: u32) -> [u32; 2] {
    let elements = len - len % const { param::lanes(size_of::<T>()) as u32 };
    [elements.wrapping_mul(size_of::<T>() as u32) / VECTOR_BYTES as u32, elements]
}

/// Starts to copy `len` elements from `first` on to shared memory, an element at a time.
#[inline(always)]
pub(super) unsafe fn stage<const WIDTH: u32, S: Source>(
    source: &S,
    (first, done, len): (usize, u32, u32),
    to: *mut S::Item,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let each = |source: S| {
            share::<WIDTH>(done, len, |at| source.stage(first.wrapping_add(at), to.add(at)))
        };
        if source.is_dense() { each(source.densely()) } else { each(*source) }
    }
}

/// Copies `len` elements from `first` on to shared memory that is aligned for vectors. Other threads
/// see them after a barrier.
#[inline(always)]
pub(super) unsafe fn copy_in<const WIDTH: u32, S: Source>(
    source: &S,
    (first, len): (usize, u32),
    to: *mut S::Item,
) {
    let mut done = 0;
    // SAFETY: the caller's promise. Each path stays below `len`, and is aligned as it has tested.
    unsafe {
        if let Some(from) = source.vectors(first) {
            let [vectors, elements] = whole_vectors::<S::Item>(len);
            share::<WIDTH>(0, vectors, |at| {
                shared::start_copy(to.cast::<Vector>().add(at), from.add(at));
            });
            done = elements;
        } else if const { S::IS_COMPUTED && size_of::<S::Item>() % 4 == 0 }
            && source.has_quads(first)
        {
            let (mut at, quads) = (rank() % WIDTH, len / 4);
            let slots = to.cast::<Aligned<[S::Item; 4]>>();
            // Two at a time, so that more loads are in flight.
            while at.wrapping_add(WIDTH) < quads {
                let pair = [at as usize, at.wrapping_add(WIDTH) as usize];
                let [a, b] = [source.quad(first + 4 * pair[0]), source.quad(first + 4 * pair[1])];
                slots.add(pair[0]).write(Aligned(a));
                slots.add(pair[1]).write(Aligned(b));
                at = at.wrapping_add(2 * WIDTH);
            }
            if at < quads {
                slots.add(at as usize).write(Aligned(source.quad(first + 4 * at as usize)));
            }
            done = 4 * quads;
        }
        stage::<WIDTH, S>(source, (first, done, len), to);
    }
    shared::finish_copies();
}

/// The reverse of [`copy_in`], after a barrier.
#[inline(always)]
pub(super) unsafe fn copy_out<const WIDTH: u32, S: Store>(
    sink: &S,
    (first, len): (usize, u32),
    from: *const S::Item,
) {
    let mut done = 0;
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(to) = sink.vectors(first) {
            let [vectors, elements] = whole_vectors::<S::Item>(len);
            share::<WIDTH>(0, vectors, |at| *to.add(at) = *from.cast::<Vector>().add(at));
            done = elements;
        }
        let each = |sink: S| {
            share::<WIDTH>(done, len, |at| sink.set(first.wrapping_add(at), *from.add(at)))
        };
        if sink.is_dense() { each(sink.densely()) } else { each(*sink) }
    }
}

/// Asks the cache for the tile of this block's number, while its ticket is on the way. Some block that
/// starts about now will load it. On an H100 this makes a long scan a tenth faster.
#[inline(always)]
pub(super) fn prefetch<S: Source>(source: &S, tiling: Tiling) {
    let first = collective::block() * tiling.tile();
    if intrinsics::architecture() >= 90
        && rank() == WARP
        && first + tiling.tile() <= source.len()
        && let Some(address) = source.vectors(first)
    {
        let bytes = tiling.tile() * size_of::<S::Item>();
        // SAFETY: the tile exists, and is made of whole vectors.
        unsafe { intrinsics::prefetch(address.cast(), bytes as u32) };
    }
}

/// The whole warp calls each method. It lies in the block's dynamic shared memory.
pub(super) struct Segment<T> {
    slots: *mut T,
    /// The index of its first element.
    pub(super) first: usize,
    len: u32,
    items: u32,
}

impl<T: Copy> Segment<T> {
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
            copy_in::<WARP, S>(source, (first, len), slots);
            sync_warp();
            Self { slots, first, len, items }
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
    unsafe fn pair<S: Source<Item = T>>(&self, source: &S, slot: usize) -> (Option<T>, T) {
        // SAFETY: the caller's promise.
        unsafe {
            let before = match slot {
                0 => self.first.checked_sub(1).map(|index| source.get(index)),
                _ => Some(*self.slots.add(slot - 1)),
            };
            (before, *self.slots.add(slot))
        }
    }

    /// Keeps the elements that pass `test`, which is also shown the one before, and counts them. An
    /// element only moves back, so a row's last slot keeps its value for the next row's test.
    #[inline(always)]
    pub(super) unsafe fn retain<S: Source<Item = T>>(
        &mut self,
        source: &S,
        test: impl Fn(Option<T>, T) -> bool,
    ) -> u32 {
        // Several rows are read before any is written, so that their loads overlap.
        let (rows, mut start, mut kept) = (if size_of::<T>() <= 16 { 4 } else { 1 }, 0u32, 0u32);
        while start < self.len {
            let mut passed = [None; 4];
            // SAFETY: the caller's promise, and the test of the length. Reads and writes take turns.
            unsafe {
                for (row, passed) in (0..rows).zip(&mut passed) {
                    let slot = start.wrapping_add(row * WARP + lane());
                    let (before, item) = self.pair(source, slot.min(self.len - 1) as usize);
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

    /// Shows each element of this lane's run, with its index. Changes are kept if it `WRITES`.
    #[inline(always)]
    pub(super) unsafe fn each_own<const WRITES: bool>(&self, mut visit: impl FnMut(usize, &mut T)) {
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
                    let index = self.first.wrapping_add(at as usize).wrapping_add(lane);
                    visit(index, &mut *copy.cast::<T>().add(lane));
                }
                for vector in 0..if WRITES { vectors } else { 0 } {
                    *place.add(vector) = *copy.add(vector);
                }
                at = at.wrapping_add(lanes as u32);
            }
            while at < end {
                let mut copy = *self.slots.add(at as usize);
                visit(self.first.wrapping_add(at as usize), &mut copy);
                if WRITES {
                    *self.slots.add(at as usize) = copy;
                }
                at = at.wrapping_add(1);
            }
        }
    }

    /// The sum of this lane's run.
    #[inline(always)]
    pub(super) unsafe fn fold_own<A: Copy>(
        &self,
        mut lift: impl FnMut(usize, T) -> A,
        op: &impl Fn(A, A) -> A,
    ) -> Option<A> {
        let mut sum = None;
        // SAFETY: the caller's promise.
        unsafe {
            self.each_own::<false>(
                #[inline(always)]
                |index, item| sum = collective::join(sum, Some(lift(index, *item)), op),
            );
        }
        sum
    }

    /// Tests each element, with the one before it. A lane's bit `r` is for its slot in row `r`.
    #[inline(always)]
    pub(super) unsafe fn mark<S: Source<Item = T>>(
        &self,
        source: &S,
        test: impl Fn(Option<T>, T) -> bool,
    ) -> u64 {
        let (mut marks, mut bit) = (0, 1u64);
        share::<WARP>(0, self.len, |slot| {
            // SAFETY: the caller's promise, and the slot is below the length.
            let (before, item) = unsafe { self.pair(source, slot) };
            if test(before, item) {
                marks |= bit;
            }
            bit <<= 1;
        });
        marks
    }

    /// The same marks for this lane's run, from its first element on. Further bits mean nothing.
    #[inline(always)]
    pub(super) unsafe fn own_marks(&self, marks: u64) -> u64 {
        let (first, mut own) = (lane() * self.items, 0);
        for row in 0..self.items {
            // SAFETY: the caller's promise.
            let (lanes, start) = (u64::from(unsafe { ballot(marks >> row & 1 == 1) }), row * WARP);
            own |= lanes
                .unbounded_shl(start.saturating_sub(first))
                .unbounded_shr(first.saturating_sub(start));
        }
        own
    }

    /// Shows each slot: its index, its value, whether it is marked, and how many before it are.
    #[inline(always)]
    pub(super) unsafe fn each_marked(&self, mut marks: u64, visit: impl Fn(usize, T, bool, u32)) {
        let (mut row, mut before) = (0, 0u32);
        while row < self.len {
            let (slot, is_marked) = (row.wrapping_add(lane()), marks & 1 == 1);
            // SAFETY: the caller's promise, and the test of the length.
            unsafe {
                let lanes = ballot(is_marked);
                if slot < self.len {
                    let (index, item) =
                        (self.first + slot as usize, *self.slots.add(slot as usize));
                    visit(index, item, is_marked, before.wrapping_add(lanes_below(lanes)));
                }
                before = before.wrapping_add(lanes.count_ones());
            }
            (row, marks) = (row.wrapping_add(WARP), marks >> 1);
        }
    }
}
