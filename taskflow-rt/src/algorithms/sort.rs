//! Stable sorts, in place. On a GPU they need scratch memory as large as their data.

use super::merge::{self, by_key, less};
use super::{Algorithm, Portable, SortKey, alike, cpu};
use crate::data::Data;
use crate::describe::Launches;
use crate::error::Result;
use crate::executor::Threads;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::histogram::Histogram;
use gpu_kernels::algorithms::key::Records;
use gpu_kernels::algorithms::merge::{Cuts, Job, Merge, SortTiles};
use gpu_kernels::algorithms::movement::{Clear, Move, SPAN};
use gpu_kernels::algorithms::radix::{ByDigits, DIGITS, Pass, Progress};
use gpu_kernels::algorithms::source::Store;
use gpu_kernels::algorithms::tuning::Tiling;
use gpu_kernels::kernel::sequence::{Misfit, Sequence, Updates};
use std::cmp::Ordering;
use std::ops::Range;

/// Sorts numbers. Floats take the order of `total_cmp`: -0.0 before 0.0, and NaN at either end by
/// its sign. On a GPU this is a radix sort, which is faster than [`sort_by`].
pub fn sort<K: SortKey>(keys: &mut impl Data<Element = K>) -> Algorithm<Updates<K>> {
    routine("sort", ["keys"], keys, |Updates(keys)| ByBits(keys))
}

/// A [`sort`] of keys, each of which takes its value along. Equal keys keep their order.
///
/// As in Thrust, `_by_key` means that keys and values are separate data. To sort by a function of
/// each element, as std's method of this name does, use [`sort_by`].
pub fn sort_by_key<K: SortKey, V: DeviceCopy>(
    keys: &mut impl Data<Element = K>,
    values: &mut impl Data<Element = V>,
) -> Algorithm<(Updates<K>, Updates<V>)> {
    let make = |(Updates(keys), Updates(values))| alike(ByBits((keys, values)), 2);
    routine("sort_by_key", ["keys", "values"], (keys, values), make)
}

/// Sorts by `compare`. Equal elements keep their order.
///
/// If `compare` is no total order, the task may fail, or leave any of the elements in any place.
pub fn sort_by<T: DeviceCopy>(
    data: &mut impl Data<Element = T>,
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> Algorithm<Updates<T>> {
    routine("sort_by", ["data"], data, move |Updates(data)| ByComparing { data, compare })
}

/// A [`sort_by`] of keys, each of which takes its value along.
pub fn sort_by_key_with<K: DeviceCopy, V: DeviceCopy>(
    keys: &mut impl Data<Element = K>,
    values: &mut impl Data<Element = V>,
    compare: impl Fn(&K, &K) -> Ordering + Portable,
) -> Algorithm<(Updates<K>, Updates<V>)> {
    let make = move |(Updates(keys), Updates(values))| {
        alike(ByComparing { data: (keys, values), compare: by_key(compare) }, 2)
    };
    routine("sort_by_key_with", ["keys", "values"], (keys, values), make)
}

/// The rounds of merges that make one run of so many.
fn pass_count(runs: usize) -> u32 {
    runs.next_power_of_two().ilog2()
}

fn spare<S: Store>(launches: &mut Launches<'_>, data: S) -> S {
    data.elsewhere(&mut |bytes| launches.scratch(bytes))
}

/// Sorts the elements themselves, or else a copy that is then written back. `sort` is std's.
///
/// # Safety
///
/// That of [`Work::run_on_cpu`].
unsafe fn sort_on_cpu<S: Store>(
    data: S,
    threads: Threads<'_>,
    sort: impl Fn(&mut [S::Item]) + Sync,
    less: impl Fn(&S::Item, &S::Item) -> bool + Portable,
) {
    // SAFETY: the caller's promise, and each chunk is written by one thread.
    unsafe {
        let data = data.counted();
        if let Some(slice) = data.as_slice() {
            return sort_slice(&mut *slice, threads, sort, less);
        }
        let mut copy = Vec::from_iter((0..data.len()).map(|index| data.get(index)));
        sort_slice(&mut copy, threads, sort, less);
        let write = |chunk: Range<_>| chunk.for_each(|index| data.set(index, copy[index]));
        cpu::map_chunks(threads, (copy.len(), cpu::CHUNK), write);
    }
}

/// Each thread sorts a run, and then all merge. rayon's own sorts do more work than std's.
fn sort_slice<T: DeviceCopy>(
    items: &mut [T],
    threads: Threads<'_>,
    sort: impl Fn(&mut [T]) + Sync,
    less: impl Fn(&T, &T) -> bool + Portable,
) {
    let len = items.len();
    if !cpu::is_shared(threads, len) {
        return sort(items);
    }
    let run = len.div_ceil(threads.count()).next_multiple_of(cpu::CHUNK);
    let (passes, mut spare) = (pass_count(len.div_ceil(run)), Vec::with_capacity(len));
    let stores = [items.as_mut_ptr(), spare.as_mut_ptr()].map(|start| Sequence::new(start, len));
    let after = |pass: u32, first: usize| stores[(passes - pass) as usize % 2].at(first);
    // SAFETY: each chunk is one thread's own, and lies within one merge. The spare is written whole
    // before it is read.
    unsafe {
        cpu::map_chunks(threads, (len, run), |chunk| {
            after(0, chunk.start)
                .copy_from(after(passes, chunk.start), chunk.len() * (passes as usize % 2));
            sort(std::slice::from_raw_parts_mut(after(0, chunk.start), chunk.len()));
        });
        for pass in 0..passes {
            cpu::map_chunks(threads, (len, cpu::CHUNK), |chunk| {
                let Job { starts, lens, first } =
                    Job::of_pass(len, run << pass, (chunk.start / run) >> pass >> 1);
                let [a, b] =
                    [0, 1].map(|side| Sequence::new(after(pass, starts[side]), lens[side]));
                let sink = Sequence::new(after(pass + 1, first), a.len + b.len);
                merge::merge_chunk(
                    Merge { a, b, sink, less },
                    chunk.start - first..chunk.end - first,
                );
            });
        }
    }
}

struct ByComparing<S, F> {
    data: S,
    compare: F,
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> Ordering + Portable> Work for ByComparing<S, F> {
    /// Tiles are sorted to wherever lets the last pass end in the data.
    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        let (data, less, len) = (self.data, less(self.compare), self.data.len());
        let tiling = Tiling::for_sort::<S::Item>(len);
        let passes = pass_count(tiling.tiles(len));
        let stores = [data, if passes > 0 { spare(launches, data) } else { data }];
        let after = |pass: u32| stores[(passes - pass) as usize % 2];
        let cuts = merge::cuts(launches, tiling, len);
        // SAFETY: the caller's promise. Each pass reads one store and writes the other.
        unsafe {
            launches
                .kernel(tiling.tiles(len), SortTiles { from: data, to: after(0), less, tiling })?;
            (0..passes).try_for_each(|pass| {
                let merge = Merge { a: after(pass), b: after(pass), sink: after(pass + 1), less };
                merge::launch(launches, merge, Cuts { pass: Some(pass), ..cuts })
            })
        }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        let Self { data, compare } = self;
        // SAFETY: the caller's promise.
        unsafe { sort_on_cpu(data, threads, |items| items.sort_by(compare), less(compare)) };
        Ok(())
    }
}

struct ByBits<S>(S);

#[inline(always)]
fn bits<S: Records>(record: &S::Item) -> <S::Key as SortKey>::Bits {
    S::key(record).bits()
}

#[inline(always)]
fn precedes<S: Records>(a: &S::Item, b: &S::Item) -> bool {
    bits::<S>(a) < bits::<S>(b)
}

impl<S: Records> Work for ByBits<S> {
    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        let (data, len, passes) = (self.0, self.0.len(), size_of::<S::Key>());
        let (tiling, less) = (Tiling::for_sort::<S::Item>(len), precedes::<S>);
        if tiling.tiles(len) == 1 {
            // SAFETY: the caller's promise.
            return unsafe { launches.kernel(1, SortTiles { from: data, to: data, less, tiling }) };
        }
        let tiles = len.div_ceil(Pass::<S>::TILE);
        let (is_wide, words) = Progress::size(len, tiles);
        let cleared = passes * DIGITS + words + passes;
        let counts = launches.scratch::<usize>(cleared);
        let progress = Progress { words: counts.wrapping_add(passes * DIGITS).cast(), is_wide };
        let (bins, tickets) =
            (Sequence::new(counts, passes * DIGITS), counts.wrapping_add(cleared - passes));
        let stores =
            [if data.is_dense() { data } else { spare(launches, data) }, spare(launches, data)];
        let histogram = Histogram { source: data.keys(), bins, binning: ByDigits };
        let (blocks, tally) = histogram.tally();
        let moves = |is_needed| if is_needed { len.div_ceil(SPAN) } else { 0 };
        // SAFETY: the caller's promise. The passes are given dense stores, and what they need of the
        // scratch memory has been cleared and counted.
        unsafe {
            launches.kernel(cleared.div_ceil(SPAN), Clear(Sequence::new(counts, cleared)))?;
            launches.kernel(blocks, (histogram, tally))?;
            launches.kernel(moves(!data.is_dense()), Move(data, stores[0]))?;
            for pass in 0..passes {
                let (from, to) = (stores[pass % 2], stores[(pass + 1) % 2]);
                let (counts, tickets) =
                    (counts.wrapping_add(pass * DIGITS), tickets.wrapping_add(pass));
                launches.kernel(
                    tiles,
                    Pass { from, to, pass: pass as u32, counts, tickets, progress },
                )?;
            }
            launches
                .kernel(moves(!data.is_dense() || passes % 2 == 1), Move(stores[passes % 2], data))
        }
    }

    /// Equal keys without values cannot be told apart, so they need no stable sort.
    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        let sort = |items: &mut [S::Item]| match size_of::<S::Item>() > size_of::<S::Key>() {
            true => items.sort_by_key(bits::<S>),
            false => items.sort_unstable_by_key(bits::<S>),
        };
        // SAFETY: the caller's promise.
        unsafe { sort_on_cpu(self.0, threads, sort, precedes::<S>) };
        Ok(())
    }
}
