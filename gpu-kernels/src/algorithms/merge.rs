//! Stable merges, and the sort that is made of them.
//!
//! The first `n` elements of a merge are the first `split(n)` of one input and the rest from the
//! other, so each tile and each thread finds its own work by a search. Every search ends within its
//! bounds whatever the comparator says, so one that is no order only gives a wrong permutation, or
//! some elements twice.

use super::Portable;
use super::collective::{self, WARP, ballot, block, lane, rank, shared, sync_block, warp};
use super::copies::{copy_in, copy_out, stage};
use super::source::Store;
use super::tuning::{Tiling, merge_items};
use crate::kernel::stage::{Run, Stage, THREADS};
use std::mem::MaybeUninit;

/// The least `at` in `low..high` that fails `is_taken`, or else `high`.
macro_rules! search {
    ($low:expr, $high:expr, $is_taken:expr) => {{
        let (mut low, mut high) = ($low, $high);
        while low < high {
            let middle = low.wrapping_add(high) / 2;
            (low, high) =
                if $is_taken(middle) { (middle.wrapping_add(1), high) } else { (low, middle) };
        }
        low
    }};
}

/// Writes this thread's `items` places of `to`, in the merge of the runs `start..middle` and
/// `middle..end` of `from`.
#[inline(always)]
unsafe fn merge_own<T: Copy>(
    (from, to): (*const T, *mut T),
    [start, middle, end]: [u32; 3],
    items: u32,
    less: &impl Fn(&T, &T) -> bool,
) {
    let own = rank() * items;
    if own >= end {
        return;
    }
    // SAFETY: the caller's promise. The runs have as many elements left as are taken.
    unsafe {
        let get = |at: u32| *from.add(at.min(end.wrapping_sub(1)) as usize);
        let mirror = own.wrapping_add(middle);
        let is_taken =
            |at: u32| !less(&*from.add((mirror - 1 - at) as usize), &*from.add(at as usize));
        let mut a = search!(mirror.saturating_sub(end).max(start), own.min(middle), is_taken);
        let mut b = mirror.wrapping_sub(a);
        let (mut x, mut y) = (get(a), get(b));
        for at in own..end.min(own + items) {
            let takes_b = b < end && (a >= middle || less(&y, &x));
            *to.add(at as usize) = if takes_b { y } else { x };
            (a, b) = (a.wrapping_add((!takes_b).into()), b.wrapping_add(takes_b.into()));
            let next = get(if takes_b { b } else { a });
            (x, y) = if takes_b { (x, next) } else { (next, y) };
        }
    }
}

/// A merge of two stores, or one pass of a sort.
#[derive(Clone, Copy)]
pub struct Merge<S, F> {
    pub a: S,
    pub b: S,
    pub sink: S,
    pub less: F,
}

/// How a merge is cut up, with a block for each tile.
#[derive(Clone, Copy)]
pub struct Cuts {
    pub tiling: Tiling,
    /// With one, `a` and `b` are the same, and each two runs of `1 << pass` tiles are merged.
    pub pass: Option<u32>,
    /// Null, or each tile's split, which [`Splits`] finds.
    pub splits: *mut u64,
    /// Otherwise the splits have 32 bits.
    pub is_wide: bool,
}

impl Cuts {
    #[inline(always)]
    unsafe fn split(self, tile: usize) -> usize {
        // SAFETY: the caller's promise that the tile has one.
        unsafe {
            match self.is_wide {
                true => *self.splits.add(tile) as usize,
                false => *self.splits.cast::<u32>().add(tile) as usize,
            }
        }
    }

    #[inline(always)]
    unsafe fn set_split(self, tile: usize, split: usize) {
        // SAFETY: as above.
        unsafe {
            match self.is_wide {
                true => *self.splits.add(tile) = split as u64,
                false => *self.splits.cast::<u32>().add(tile) = split as u32,
            }
        }
    }
}

/// Two runs, as their first indices and their lengths, and where their merge starts in the sink.
#[derive(Clone, Copy)]
pub struct Job {
    pub starts: [usize; 2],
    pub lens: [usize; 2],
    pub first: usize,
}

impl Job {
    /// The merge of this number, in a pass of a sort over `len` elements that has runs of `run`.
    #[inline(always)]
    pub fn of_pass(len: usize, run: usize, number: usize) -> Self {
        let first = (number * 2 * run).min(len);
        let (middle, end) = ((first + run).min(len), (first + 2 * run).min(len));
        Self { starts: [first, middle], lens: [middle - first, end - middle], first }
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.lens[0].wrapping_add(self.lens[1])
    }

    /// The least and the most that the first run can give to the first `count` of the merge.
    #[inline(always)]
    fn bounds(self, count: usize) -> [usize; 2] {
        [count.saturating_sub(self.lens[1]), count.min(self.lens[0])]
    }

    /// What it gives to `count` of them from `skip` on, if it gives `from` to those before and
    /// claims `to` at the end.
    #[inline(always)]
    pub fn taken(self, (skip, count): (usize, usize), [from, to]: [usize; 2]) -> usize {
        let lens = [self.lens[0] - from, self.lens[1] - (skip - from)];
        let [least, most] = Self { lens, ..self }.bounds(count);
        to.saturating_sub(from).max(least).min(most)
    }
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> bool> Merge<S, F> {
    #[inline(always)]
    pub unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self { a: self.a.counted(), b: self.b.counted(), sink: self.sink.counted(), ..self }
        }
    }

    /// All of both stores.
    #[inline(always)]
    pub fn whole(&self) -> Job {
        Job { starts: [0; 2], lens: [self.a.len(), self.b.len()], first: 0 }
    }

    /// The job that a tile is part of.
    #[inline(always)]
    fn job(&self, cuts: Cuts, tile: usize) -> Job {
        let Some(pass) = cuts.pass else { return self.whole() };
        Job::of_pass(self.a.len(), cuts.tiling.tile() << pass, tile >> pass >> 1)
    }

    #[inline(always)]
    unsafe fn is_taken(&self, job: Job, count: usize, at: usize) -> bool {
        // SAFETY: the caller's promise that `at` is within the bounds for `count`.
        let (a, b) =
            unsafe { (self.a.get(job.starts[0] + at), self.b.get(job.starts[1] + count - 1 - at)) };
        !(self.less)(&b, &a)
    }

    /// How many of the first `count` of the job's merge come from its first run.
    #[inline(always)]
    pub unsafe fn split(&self, job: Job, count: usize) -> usize {
        let [low, high] = job.bounds(count);
        // SAFETY: the caller's promise, and the search stays within the bounds.
        search!(low, high, |at| unsafe { self.is_taken(job, count, at) })
    }

    /// The same for the end of a tile of this `size`. It looks among the ends of tiles first, as the
    /// other tiles' searches do, so that those loads find the cache.
    #[inline(always)]
    unsafe fn split_at_tile(&self, job: Job, count: usize, size: usize) -> usize {
        let ([low, high], size) = (job.bounds(count), size.max(1));
        // SAFETY: the caller's promise, and both searches stay within the bounds.
        let is_taken = |at| unsafe { self.is_taken(job, count, at) };
        let tile = search!(low.div_ceil(size), high.div_ceil(size), |tile| is_taken(tile * size));
        search!(low.max((tile * size + 1).saturating_sub(size)), high.min(tile * size), is_taken)
    }

    /// The same by a whole warp, in a fifth of the steps.
    #[inline(always)]
    unsafe fn split_by_warp(&self, job: Job, count: usize) -> usize {
        let [mut low, mut high] = job.bounds(count);
        while low < high {
            let step = (high - low).div_ceil(WARP as usize);
            let at = low + lane() as usize * step + step - 1;
            // SAFETY: the caller's promise, and the test of the bound.
            low += step
                * unsafe { ballot(at < high && self.is_taken(job, count, at)) }.trailing_ones()
                    as usize;
            high = high.min(low + step - 1);
        }
        low
    }
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> bool + Portable> Stage for (Merge<S, F>, Cuts) {
    const NAME: &'static str = "merge";
    type Captures = F;

    fn shared_bytes(&self) -> usize {
        collective::dynamic_bytes::<S::Item>(2 * self.1.tiling.tile())
    }

    fn may_refuse(&self) -> bool {
        self.1.pass.is_none() && [self.0.a, self.0.b, self.0.sink].iter().any(S::is_prefix)
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (cuts, size) = (self.1, self.1.tiling.tile());
        let (loaded, found) = (collective::dynamic::<S::Item>(), shared::<usize, Cuts>(2));
        // SAFETY: the caller's promise. The sink has been seen to fit, and `taken` keeps both parts
        // of the tile within their runs.
        unsafe {
            let merge = self.0.counted();
            let job = merge.job(cuts, block());
            if cuts.pass.is_none() && job.len() != merge.sink.len() {
                if block() == 0 && rank() == 0 {
                    run.refuse(merge.sink.misfit(job.len()));
                }
                return;
            }
            let skip = block() * size - job.first;
            if skip >= job.len() {
                return;
            }
            let count = (job.len() - skip).min(size);
            let ends = if cuts.splits.is_null() {
                if warp() < 2 {
                    let split = merge.split_by_warp(job, skip + warp() as usize * count);
                    if lane() == 0 {
                        *found.add(warp() as usize) = split;
                    }
                }
                sync_block();
                [*found, *found.add(1)]
            } else {
                let is_last = skip + count == job.len();
                [cuts.split(block()), if is_last { job.lens[0] } else { cuts.split(block() + 1) }]
            };
            let (middle, end) = (job.taken((skip, count), ends) as u32, count as u32);
            let firsts = [job.starts[0] + ends[0], job.starts[1] + skip - ends[0]];
            stage::<THREADS, S>(&merge.a, (firsts[0], 0, middle), loaded);
            stage::<THREADS, S>(
                &merge.b,
                (firsts[1], 0, end - middle),
                loaded.add(middle as usize),
            );
            crate::shared::finish_copies();
            sync_block();
            merge_own((loaded, loaded.add(size)), [0, middle, end], cuts.tiling.items, &merge.less);
            sync_block();
            copy_out::<THREADS, S>(&merge.sink, (block() * size, end), loaded.add(size));
        }
    }
}

/// Finds the splits of a merge, with a thread for each.
#[derive(Clone, Copy)]
pub struct Splits<S, F> {
    pub merge: Merge<S, F>,
    pub cuts: Cuts,
    pub tiles: usize,
    /// The tiles of a block, which are at most its threads.
    pub each: usize,
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> bool + Portable> Stage for Splits<S, F> {
    const NAME: &'static str = "merge_splits";
    type Captures = F;

    #[inline(always)]
    unsafe fn thread(self, _: Run) {
        let Self { merge, cuts, tiles, each } = self;
        let tile = block() * each + rank() as usize;
        // SAFETY: the caller's promise, and the count is within the job.
        unsafe {
            let merge = merge.counted();
            let job = merge.job(cuts, tile);
            if tile < tiles.min((block() + 1) * each) {
                let count = (tile * cuts.tiling.tile() - job.first).min(job.len());
                cuts.set_split(tile, merge.split_at_tile(job, count, cuts.tiling.tile()));
            }
        }
    }
}

/// Sorts each tile, with a block for each. `to` may be `from`.
#[derive(Clone, Copy)]
pub struct SortTiles<S, F> {
    pub from: S,
    pub to: S,
    pub less: F,
    pub tiling: Tiling,
}

/// Sorts `count` elements in registers, by exchanges of neighbours.
#[inline(always)]
unsafe fn sort_own<T: Copy>(slots: *mut T, count: usize, less: &impl Fn(&T, &T) -> bool) {
    let (most, mut items) = (const { merge_items::<T>() }, [MaybeUninit::<T>::uninit(); 17]);
    // SAFETY: the caller's promise; only the first `count` items are used.
    unsafe {
        for (at, item) in items.iter_mut().enumerate().take(most) {
            if at < count {
                item.write(*slots.add(at));
            }
        }
        for _ in 0..count.div_ceil(2) {
            for step in 0..most - 1 {
                // The pairs that start at even places, and then those at odd ones.
                let at = if step < most / 2 { 2 * step } else { 2 * (step - most / 2) + 1 };
                let [x, y] = [items[at], items[at + 1]];
                let swaps = at + 1 < count && less(y.assume_init_ref(), x.assume_init_ref());
                [items[at], items[at + 1]] = if swaps { [y, x] } else { [x, y] };
            }
        }
        for (at, item) in items.iter().enumerate().take(most) {
            if at < count {
                *slots.add(at) = item.assume_init();
            }
        }
    }
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> bool + Portable> Stage for SortTiles<S, F> {
    const NAME: &'static str = "sort_tiles";
    type Captures = F;

    fn shared_bytes(&self) -> usize {
        collective::dynamic_bytes::<S::Item>(2 * self.tiling.tile())
    }

    #[inline(always)]
    unsafe fn thread(self, _: Run) {
        let (items, size) = (self.tiling.items, self.tiling.tile());
        let (tiles, first) = (collective::dynamic::<S::Item>(), block() * size);
        // SAFETY: the caller's promise. The rounds use two tiles by turns, with barriers between.
        unsafe {
            let len = self.from.counted().len().saturating_sub(first).min(size) as u32;
            copy_in::<THREADS, S>(&self.from, (first, len), tiles);
            sync_block();
            let own = (rank() * items).min(len);
            sort_own(tiles.add(own as usize), (len - own).min(items) as usize, &self.less);
            sync_block();
            let (mut threads, mut at) = (1, 0);
            while threads * items < len {
                let (start, run) = ((rank() & !(2 * threads - 1)) * items, threads * items);
                let bounds = [start, (start + run).min(len), (start + 2 * run).min(len)];
                merge_own((tiles.add(at), tiles.add(size - at)), bounds, items, &self.less);
                sync_block();
                (threads, at) = (2 * threads, size - at);
            }
            copy_out::<THREADS, S>(&self.to, (first, len), tiles.add(at));
        }
    }
}
