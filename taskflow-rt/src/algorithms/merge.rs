//! Merging sorted data.

use super::{Algorithm, Alike, Portable, cpu};
use crate::data::Data;
use crate::describe::{Arguments, Launches};
use crate::error::{Result, fail};
use crate::executor::Threads;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::merge::{Cuts, Merge, Splits};
use gpu_kernels::algorithms::source::Store;
use gpu_kernels::algorithms::tuning::{MOST_SEARCHING_TILES, SPLITTING_BLOCKS, Tiling};
use gpu_kernels::kernel::sequence::{Misfit, Overwrites, Reads};
use gpu_kernels::kernel::stage::THREADS;
use std::cmp::Ordering;
use std::ops::Range;

type PairMerge<K, V> = (Reads<K>, Reads<V>, Reads<K>, Reads<V>, Overwrites<K>, Overwrites<V>);

/// Merges `a` and `b`, which are sorted by `compare`. Among equal elements, those of `a` come first.
///
/// The length of `output` must be the sum of theirs. With prefixes, the run checks that.
pub fn merge<T: DeviceCopy>(
    a: &impl Data<Element = T>,
    b: &impl Data<Element = T>,
    output: &mut impl Data<Element = T>,
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> Algorithm<(Reads<T>, Reads<T>, Overwrites<T>)> {
    let make =
        move |(Reads(a), Reads(b), Overwrites(sink))| Merge { a, b, sink, less: less(compare) };
    routine("merge", ["a", "b", "output"], (a, b, output), make)
}

/// A [`merge`] of keys, each of which takes its value along.
pub fn merge_by_key<K: DeviceCopy, V: DeviceCopy>(
    a_keys: &impl Data<Element = K>,
    a_values: &impl Data<Element = V>,
    b_keys: &impl Data<Element = K>,
    b_values: &impl Data<Element = V>,
    keys: &mut impl Data<Element = K>,
    values: &mut impl Data<Element = V>,
    compare: impl Fn(&K, &K) -> Ordering + Portable,
) -> Algorithm<PairMerge<K, V>> {
    let make = move |(a_keys, a_values, b_keys, b_values, keys, values): PairMerge<K, V>| {
        let (a, b, sink) = ((a_keys.0, a_values.0), (b_keys.0, b_values.0), (keys.0, values.0));
        Alike(Merge { a, b, sink, less: less(by_key(compare)) }, [0..2, 2..4, 4..6])
    };
    let parameters = ["a_keys", "a_values", "b_keys", "b_values", "keys", "values"];
    routine("merge_by_key", parameters, (a_keys, a_values, b_keys, b_values, keys, values), make)
}

pub(super) fn less<T: DeviceCopy>(
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> impl Fn(&T, &T) -> bool + Portable {
    move |a, b| compare(a, b).is_lt()
}

pub(super) fn by_key<K: DeviceCopy, V: DeviceCopy>(
    compare: impl Fn(&K, &K) -> Ordering + Portable,
) -> impl Fn(&(K, V), &(K, V)) -> Ordering + Portable {
    move |a, b| compare(&a.0, &b.0)
}

/// How to cut merges of `len` elements, with memory for their splits if those are found apart.
pub(super) fn cuts(launches: &mut Launches<'_>, tiling: Tiling, len: usize) -> Cuts {
    let (tiles, is_wide) = (tiling.tiles(len), len > u32::MAX as usize);
    let splits = match tiles > MOST_SEARCHING_TILES {
        true => launches.scratch(tiles.div_ceil(if is_wide { 1 } else { 2 })),
        false => std::ptr::null_mut(),
    };
    Cuts { tiling, pass: None, splits, is_wide }
}

/// # Safety
///
/// That of [`Work::plan`], and the cuts are for the sink's length.
pub(super) unsafe fn launch<S: Store, F: Fn(&S::Item, &S::Item) -> bool + Portable>(
    launches: &mut Launches<'_>,
    merge: Merge<S, F>,
    cuts: Cuts,
) -> Result<()> {
    let tiles = cuts.tiling.tiles(merge.sink.len());
    let each = tiles.div_ceil(SPLITTING_BLOCKS).min(THREADS as usize);
    let searches = if tiles > MOST_SEARCHING_TILES { tiles.div_ceil(each) } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        launches.kernel(searches, Splits { merge, cuts, tiles, each })?;
        launches.kernel(tiles, (merge, cuts))
    }
}

impl<S: Store, F: Fn(&S::Item, &S::Item) -> bool + Portable> Work for Merge<S, F> {
    fn check(&self, arguments: &Arguments) -> Result<()> {
        let [a, b, sink] = [self.a, self.b, self.sink].map(|store| store.misfit(0));
        if a.len + b.len != sink.len && arguments.bounds().next().is_none() {
            let [first, second, output] = [a, b, sink].map(|Misfit { position, len, .. }| {
                format!("{} has length {len}", arguments.parameter(position))
            });
            fail!(Shape, "{first} and {second}, but {output}; give it {} elements", a.len + b.len);
        }
        Ok(())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        let len = self.sink.len();
        let cuts = cuts(launches, Tiling::for_merge::<S::Item>(len), len);
        // SAFETY: the caller's promise.
        unsafe { launch(launches, self, cuts) }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise, and the sink is seen to fit.
        unsafe {
            let merge = self.counted();
            let Merge { a, b, sink, .. } = merge;
            if a.len() + b.len() != sink.len() {
                return Err(sink.misfit(a.len() + b.len()));
            }
            cpu::map_chunks(threads, (sink.len(), cpu::CHUNK), |chunk| merge_chunk(merge, chunk));
        }
        Ok(())
    }
}

/// # Safety
///
/// The chunk is within the sink, and is this thread's own.
pub(super) unsafe fn merge_chunk<S: Store, F: Fn(&S::Item, &S::Item) -> bool>(
    merge: Merge<S, F>,
    chunk: Range<usize>,
) {
    let (job, Merge { a, b, sink, .. }) = (merge.whole(), &merge);
    // SAFETY: the caller's promise, and `taken` keeps both parts within their inputs.
    unsafe {
        let ends = [merge.split(job, chunk.start), merge.split(job, chunk.end)];
        let a_end = ends[0] + job.taken((chunk.start, chunk.len()), ends);
        let parts = [ends[0]..a_end, chunk.start - ends[0]..chunk.end - a_end];
        match a.is_dense() && b.is_dense() && sink.is_dense() {
            true => merge_parts([a.densely(), b.densely(), sink.densely()], parts, &merge.less),
            false => merge_parts([*a, *b, *sink], parts, &merge.less),
        }
    }
}

/// # Safety
///
/// The parts lie within `a` and `b`, and their places in the sink are this thread's own.
#[inline(always)]
unsafe fn merge_parts<S: Store>(
    [a, b, sink]: [S; 3],
    [mut first, mut second]: [Range<usize>; 2],
    less: &impl Fn(&S::Item, &S::Item) -> bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        while !first.is_empty() && !second.is_empty() {
            let (x, y) = (a.get(first.start), b.get(second.start));
            let takes_b = less(&y, &x);
            sink.set(first.start + second.start, std::hint::select_unpredictable(takes_b, y, x));
            first.start += usize::from(!takes_b);
            second.start += usize::from(takes_b);
        }
        for at in first.clone() {
            sink.set(at + second.start, a.get(at));
        }
        for at in second {
            sink.set(first.end + at, b.get(at));
        }
    }
}
