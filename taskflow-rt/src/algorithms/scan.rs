//! Running sums.

use super::inputs::{Inputs, Mapping};
use super::{Algorithm, Portable, alike, cpu};
use crate::data::Data;
use crate::describe::Launches;
use crate::error::Result;
use crate::executor::Threads;
use crate::task::Arg;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::board::Board;
use gpu_kernels::algorithms::fed::Feedable;
use gpu_kernels::algorithms::join;
use gpu_kernels::algorithms::scan::{Scan, Tiles};
use gpu_kernels::algorithms::source::{Source, Store};
use gpu_kernels::algorithms::tuning::Tiling;
use gpu_kernels::kernel::param::Uniform;
use gpu_kernels::kernel::sequence::{Misfit, Overwrites, Reads, Sequence, Updates};
use gpu_kernels::kernel::stage::Stage;
use gpu_kernels::kernel::stage::Staged;
use gpu_kernels::kernel::{Kernel, KernelInfo};

/// Sets each element of `output` to those of `input` up to and including its own place, combined.
pub fn inclusive_scan<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    output: &mut impl Data<Element = T>,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(Reads<T>, Overwrites<T>)> {
    let make = move |(input, output): (Reads<T>, Overwrites<T>)| {
        alike(Scan { source: input.0, sink: output.0, init: None, op }, 2)
    };
    routine("inclusive_scan", ["input", "output"], (input, output), make)
}

/// Sets each element of `output` to `init` and those of `input` before its own place, combined.
pub fn exclusive_scan<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    output: &mut impl Data<Element = T>,
    init: impl Arg<Uniform<T>>,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(Reads<T>, Overwrites<T>, Uniform<T>)> {
    let make = move |(input, output, init): (Reads<T>, Overwrites<T>, _)| {
        alike(Scan { source: input.0, sink: output.0, init: Some(init), op }, 2)
    };
    routine("exclusive_scan", ["input", "output", "init"], (input, output, init), make)
}

/// An [`inclusive_scan`] whose input is its output.
pub fn inclusive_scan_in_place<T: DeviceCopy>(
    data: &mut impl Data<Element = T>,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<Updates<T>> {
    let make = move |Updates(data)| Scan { source: data, sink: data, init: None, op };
    routine("inclusive_scan", ["data"], data, make)
}

/// An [`exclusive_scan`] whose input is its output.
pub fn exclusive_scan_in_place<T: DeviceCopy>(
    data: &mut impl Data<Element = T>,
    init: impl Arg<Uniform<T>>,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(Updates<T>, Uniform<T>)> {
    let make = move |(Updates(data), init)| Scan { source: data, sink: data, init: Some(init), op };
    routine("exclusive_scan", ["data", "init"], (data, init), make)
}

/// An [`inclusive_scan`] of `map` of the elements of `inputs`, which is `&data` or a tuple of those.
pub fn transform_inclusive_scan<A: Inputs<M, T>, M: Portable, T: DeviceCopy>(
    inputs: A,
    output: &mut impl Data<Element = T>,
    map: M,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(A::Operands, Overwrites<T>)> {
    let names = A::Operands::NAMES;
    let make = move |(inputs, Overwrites(sink)): (A::Operands, _)| {
        alike(Scan { source: inputs.source(map), sink, init: None, op }, names.len() + 1)
    };
    routine("inclusive_scan", [names, &["output"]].concat(), (inputs, output), make)
}

/// An [`exclusive_scan`] of `map` of the elements of `inputs`, which is `&data` or a tuple of those.
pub fn transform_exclusive_scan<A: Inputs<M, T>, M: Portable, T: DeviceCopy>(
    inputs: A,
    output: &mut impl Data<Element = T>,
    init: impl Arg<Uniform<T>>,
    map: M,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(A::Operands, Overwrites<T>, Uniform<T>)> {
    let names = A::Operands::NAMES;
    let make = move |(inputs, Overwrites(sink), init): (A::Operands, _, _)| {
        alike(Scan { source: inputs.source(map), sink, init: Some(init), op }, names.len() + 1)
    };
    routine("exclusive_scan", [names, &["output", "init"]].concat(), (inputs, output, init), make)
}

/// Launches a kernel that scans `len` elements of the type `T`, with sums of the type `L` within a tile
/// and `A` beyond.
///
/// # Safety
///
/// That of [`Work::plan`].
pub(super) unsafe fn in_tiles<T, L, A, K>(
    launches: &mut Launches<'_>,
    len: usize,
    work: K,
) -> Result<()>
where
    (K, Tiles): Stage,
{
    let tiling = Tiling::for_scan::<T>(len);
    let board = Board(launches.board(Board::tree_words::<L, A>(tiling.tiles(len))));
    // SAFETY: the caller's promise. There is a block for each tile, and the board is for as many.
    unsafe { launches.kernel(tiling.tiles(len), (work, Tiles { tiling, board })) }
}

impl<S: Feedable, F: Fn(S::Item, S::Item) -> S::Item + Portable> Work for Scan<S, F> {
    fn sole_kernel() -> Option<&'static KernelInfo> {
        Some(Staged::<(Self, Tiles)>::info())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { in_tiles::<S::Item, S::Item, S::Item, _>(launches, self.source.len(), self) }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise. A chunk is summed before it is written, and by one thread.
        unsafe {
            let (source, init) = (self.source.counted(), self.init.map(|init| init.get()));
            let (sink, op) = (self.sink, self.op);
            let total = |chunk| cpu::sum(source, chunk, |_, item| item, op);
            cpu::scan(
                (threads, source.len()),
                op,
                total,
                #[inline(always)]
                |chunk, before| match sink.is_dense() {
                    true => scan_chunk((source, sink.densely()), chunk, [init, before], op),
                    false => scan_chunk((source, sink), chunk, [init, before], op),
                },
            );
        }
        Ok(())
    }
}

/// Returns the chunk's own sum.
///
/// # Safety
///
/// The chunk is not empty, lies within both ends, and is this thread's own.
#[inline(always)]
unsafe fn scan_chunk<T: DeviceCopy>(
    (source, sink): (impl Feedable<Item = T>, Sequence<T>),
    chunk: std::ops::Range<usize>,
    [init, before]: [Option<T>; 2],
    op: impl Fn(T, T) -> T,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let (first, rest) = (source.get(chunk.start), chunk.start + 1..chunk.end);
        let start = join(init, before, &op);
        let Some(sum) = start.filter(|_| init.is_some()) else {
            let sum = start.map_or(first, |start| op(start, first));
            sink.set(chunk.start, sum);
            let step = |(sum, own), index, item| {
                let sum = op(sum, item);
                sink.set(index, sum);
                (sum, op(own, item))
            };
            return cpu::fold(source, rest, (sum, first), step).1;
        };
        sink.set(chunk.start, sum);
        let step = |(sum, own, last), index, item| {
            let sum = op(sum, last);
            sink.set(index, sum);
            (sum, op(own, item), item)
        };
        cpu::fold(source, rest, (sum, first, first), step).1
    }
}
