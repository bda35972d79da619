//! Algorithms whose results have a length of their own, which they give as a count.

use super::scan::in_tiles;
use super::{Algorithm, Alike, Portable, cpu};
use crate::data::{Data, Scalar};
use crate::describe::Launches;
use crate::error::Result;
use crate::executor::Threads;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::join;
use gpu_kernels::algorithms::scan::Tiles;
use gpu_kernels::algorithms::select::{Counted, Runs, Select, SumRuns};
use gpu_kernels::algorithms::source::Source;
use gpu_kernels::kernel::sequence::{Misfit, Reads, Sequence, Sets, Updates};
use gpu_kernels::kernel::stage::Staged;
use gpu_kernels::kernel::{Kernel, KernelInfo};
use std::ops::Range;

type Count = Sets<usize>;
type Selection<T> = (Reads<T>, Updates<T>, Count);
type Partition<T> = (Reads<T>, Updates<T>, Count, Updates<T>, Count);
type RunSums<K, V> = (Reads<K>, Reads<V>, Updates<K>, Updates<V>, Count);

/// Copies the elements that pass `test`, in their order, to the start of `output`, and sets `count`
/// to their number. Later tasks can take `output.prefix(&count)`.
///
/// The output may have any length. The run fails if they do not fit.
pub fn filter<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    output: &mut impl Data<Element = T>,
    count: &mut Scalar<usize>,
    test: impl Fn(T) -> bool + Portable,
) -> Algorithm<Selection<T>> {
    let make = move |(Reads(input), Updates(output), count)| {
        keep::<_, _, false>(input, output, count, alone(test))
    };
    routine("filter", ["input", "output", "count"], (input, output, count), make)
}

/// A [`filter`] whose input is its output. The elements beyond the count stay as they were.
pub fn filter_in_place<T: DeviceCopy>(
    data: &mut impl Data<Element = T>,
    count: &mut Scalar<usize>,
    test: impl Fn(T) -> bool + Portable,
) -> Algorithm<(Updates<T>, Count)> {
    let make = move |(Updates(data), count)| keep::<_, _, false>(data, data, count, alone(test));
    routine("filter", ["data", "count"], (data, count), make)
}

/// A [`filter`] that also copies the other elements, in their order, to `rest`.
pub fn partition<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    kept: &mut impl Data<Element = T>,
    kept_count: &mut Scalar<usize>,
    rest: &mut impl Data<Element = T>,
    rest_count: &mut Scalar<usize>,
    test: impl Fn(T) -> bool + Portable,
) -> Algorithm<Partition<T>> {
    let make = move |(Reads(source), Updates(kept), kept_count, Updates(rest), rest_count)| {
        let (kept, rest) = (counted(kept, kept_count), counted(rest, rest_count));
        Select::<T, _, true, false> { source, kept, rest, test: alone(test) }
    };
    let parameters = ["input", "kept", "kept_count", "rest", "rest_count"];
    routine("partition", parameters, (input, kept, kept_count, rest, rest_count), make)
}

/// A [`filter`] that keeps each element unless it equals the one before it.
pub fn unique<T: DeviceCopy + PartialEq>(
    input: &impl Data<Element = T>,
    output: &mut impl Data<Element = T>,
    count: &mut Scalar<usize>,
) -> Algorithm<Selection<T>> {
    let make = |(Reads(input), Updates(output), count)| {
        keep::<_, _, true>(input, output, count, differs::<T>)
    };
    routine("unique", ["input", "output", "count"], (input, output, count), make)
}

/// A [`unique`] whose input is its output.
pub fn unique_in_place<T: DeviceCopy + PartialEq>(
    data: &mut impl Data<Element = T>,
    count: &mut Scalar<usize>,
) -> Algorithm<(Updates<T>, Count)> {
    let make = |(Updates(data), count)| keep::<_, _, true>(data, data, count, differs::<T>);
    routine("unique", ["data", "count"], (data, count), make)
}

/// For each run of equal `keys`, writes its first key and its `values` combined, and sets `count` to
/// the number of runs. The outputs are as that of a [`filter`].
pub fn reduce_by_key<K: DeviceCopy + PartialEq, V: DeviceCopy>(
    keys: &impl Data<Element = K>,
    values: &impl Data<Element = V>,
    output_keys: &mut impl Data<Element = K>,
    output_values: &mut impl Data<Element = V>,
    count: &mut Scalar<usize>,
    op: impl Fn(V, V) -> V + Portable,
) -> Algorithm<RunSums<K, V>> {
    let make = move |(keys, values, output_keys, output_values, count): RunSums<K, V>| {
        let sink = counted((output_keys.0, output_values.0), count);
        Alike(SumRuns { source: (keys.0, values.0), sink, op }, [0..2, 2..4])
    };
    let parameters = ["keys", "values", "output_keys", "output_values", "count"];
    routine("reduce_by_key", parameters, (keys, values, output_keys, output_values, count), make)
}

fn counted<S>(sink: S, Sets(count): Count) -> Counted<S> {
    Counted { sink, count: count.address }
}

fn keep<T, F, const COMPARES: bool>(
    source: Sequence<T>,
    sink: Sequence<T>,
    count: Count,
    test: F,
) -> Select<T, F, false, COMPARES> {
    Select { source, kept: counted(sink, count), rest: counted(sink, count), test }
}

fn alone<T>(test: impl Fn(T) -> bool + Portable) -> impl Fn(Option<T>, T) -> bool + Portable
where
    T: DeviceCopy,
{
    move |_, item| test(item)
}

#[inline(always)]
fn differs<T: PartialEq>(before: Option<T>, item: T) -> bool {
    before.is_none_or(|before| before != item)
}

/// The indices that share each word of a chunk's marks.
fn words(chunk: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    chunk.clone().step_by(64).map(move |first| first..chunk.end.min(first + 64))
}

/// For each chunk, a bit for each element that passes `test`, which is also shown the one before it.
/// A test need not give the same answer twice, so all that is written must follow from these.
///
/// # Safety
///
/// The source may be read.
unsafe fn mark<S: Source>(
    threads: Threads<'_>,
    source: S,
    test: impl Fn(Option<S::Item>, S::Item) -> bool + Sync,
) -> Vec<Vec<u64>> {
    let step = |(marks, before), index: usize, item| {
        (marks | u64::from(test(before, item)) << (index % 64), Some(item))
    };
    // SAFETY: the caller's promise, and the indices are below the length.
    let word = |word: Range<usize>| unsafe {
        let before = word.start.checked_sub(1).map(|index| source.get(index));
        cpu::fold(source, word, (0, before), step).0
    };
    cpu::map_chunks(threads, (source.len(), cpu::CHUNK), |chunk| words(chunk).map(word).collect())
}

/// Calls `visit` with the number of each bit that is set.
#[inline(always)]
fn each_bit(mut bits: u64, mut visit: impl FnMut(usize)) {
    while bits != 0 {
        visit(bits.trailing_zeros() as usize);
        bits &= bits - 1;
    }
}

impl<T, F, const SPLITS: bool, const COMPARES: bool> Work for Select<T, F, SPLITS, COMPARES>
where
    T: DeviceCopy,
    F: Fn(Option<T>, T) -> bool + Portable,
{
    fn sole_kernel() -> Option<&'static KernelInfo> {
        Some(Staged::<(Self, Tiles)>::info())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { in_tiles::<T, u32, usize, _>(launches, self.source.len, self) }
    }

    /// All elements are tested before any is moved. In place, one thread then moves them, in order.
    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise. Each chunk has its own places in the outputs.
        unsafe {
            let select = self.counted();
            let (source, len) = (select.source, select.source.len);
            let marks = mark(threads, source, select.test);
            let mut starts = vec![0];
            for marks in &marks {
                let kept: usize = marks.iter().map(|word| word.count_ones() as usize).sum();
                starts.push(starts[starts.len() - 1] + kept);
            }
            let threads = threads.shared_if(!select.is_in_place());
            cpu::map_chunks(threads, (len, cpu::CHUNK), |chunk| {
                let number = chunk.start / cpu::CHUNK;
                let (select, mut kept) = (select, starts[number]);
                for (word, &marks) in words(chunk.clone()).zip(&marks[number]) {
                    let get = |bit| select.source.get(word.start + bit);
                    if SPLITS {
                        each_bit(!marks & u64::MAX >> (64 - word.len()), |bit| {
                            let before = (marks & !(u64::MAX << bit)).count_ones() as usize;
                            select.put(word.start + bit, get(bit), false, kept + before);
                        });
                    }
                    each_bit(marks, |bit| {
                        select.put(word.start + bit, get(bit), true, kept);
                        kept += 1;
                    });
                }
            });
            select.close(starts[marks.len()])
        }
    }
}

impl<K, V, F> Work for SumRuns<K, V, F>
where
    K: DeviceCopy + PartialEq,
    V: DeviceCopy,
    F: Fn(V, V) -> V + Portable,
{
    fn sole_kernel() -> Option<&'static KernelInfo> {
        Some(Staged::<(Self, Tiles)>::info())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            in_tiles::<(K, V), Runs<u32, V>, Runs<usize, V>, _>(launches, self.source.len(), self)
        }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise. Each run is written by the chunk that has the element after it.
        unsafe {
            let runs = self.counted();
            let (source, op) = (runs.source, |a, b| runs.join(a, b));
            let marks = mark(threads, source, Self::ends_run);
            let lift = |index: usize, (_, value)| {
                let word = marks[index / cpu::CHUNK][index % cpu::CHUNK / 64];
                ((word >> (index % 64) & 1) as usize, value)
            };
            let finish = |chunk, before| {
                let step = |sum, index, pair: (K, V)| {
                    let own: Runs<usize, V> = lift(index, pair);
                    if own.0 > 0
                        && let Some((ended, open)) = join(before, sum, &op)
                    {
                        runs.put(ended, (pair.0, open));
                    }
                    join(sum, Some(own), &op)
                };
                cpu::fold(source, chunk, None, step).expect("a chunk is not empty")
            };
            let total = |chunk| cpu::sum(source, chunk, lift, op);
            runs.close(cpu::scan((threads, source.len()), op, total, finish))
        }
    }
}
