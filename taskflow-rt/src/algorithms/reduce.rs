//! Algorithms whose result is one value.

use super::inputs::{Inputs, Mapping};
use super::{Algorithm, Portable, alike, cpu};
use crate::data::{Data, Scalar};
use crate::describe::Launches;
use crate::error::Result;
use crate::executor::Threads;
use crate::task::Arg;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::board::Board;
use gpu_kernels::algorithms::fed::Feedable;
use gpu_kernels::algorithms::reduce::{Reduce, Shares};
use gpu_kernels::algorithms::source::Mapped;
use gpu_kernels::kernel::param::Uniform;
use gpu_kernels::kernel::sequence::{Misfit, Reads, Sets};
use gpu_kernels::kernel::stage::Staged;
use gpu_kernels::kernel::{Kernel, KernelInfo};
use std::cmp::Ordering;
use std::ops::{Add, Mul};

/// The parameters of an algorithm that makes an `R` of elements of the type `T`.
type Summary<T, R> = (Reads<T>, Sets<R>);

/// Sets `result` to `init` and all the elements, combined.
pub fn reduce<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    result: &mut Scalar<T>,
    init: impl Arg<Uniform<T>>,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(Reads<T>, Sets<T>, Uniform<T>)> {
    let make = move |(Reads(input), result, init)| total(input, result, init, op);
    routine("reduce", ["input", "result", "init"], (input, result, init), make)
}

/// A [`reduce`] of `map` of the elements of `inputs`, which is `&data` or a tuple of those.
pub fn transform_reduce<A: Inputs<M, T>, M: Portable, T: DeviceCopy>(
    inputs: A,
    result: &mut Scalar<T>,
    init: impl Arg<Uniform<T>>,
    map: M,
    op: impl Fn(T, T) -> T + Portable,
) -> Algorithm<(A::Operands, Sets<T>, Uniform<T>)> {
    let names = A::Operands::NAMES;
    let make = move |(inputs, result, init): (A::Operands, _, _)| {
        alike(total(inputs.source(map), result, init, op), names.len())
    };
    routine("reduce", [names, &["result", "init"]].concat(), (inputs, result, init), make)
}

fn total<T: DeviceCopy>(
    source: impl Feedable<Item = T>,
    Sets(result): Sets<T>,
    init: Uniform<T>,
    op: impl Fn(T, T) -> T + Portable,
) -> impl Work {
    let finish = move |init, sum: Option<T>| sum.map_or(init, |sum| op(init, sum));
    Reduce { source, init, result: result.address, lift: |_, item| item, op, finish }
}

/// Sets `result` to the sum of the products of the elements of `x` and `y`.
pub fn dot<T: DeviceCopy + Default + Add<Output = T> + Mul<Output = T>>(
    x: &impl Data<Element = T>,
    y: &impl Data<Element = T>,
    result: &mut Scalar<T>,
) -> Algorithm<(Reads<T>, Reads<T>, Sets<T>)> {
    fn make<T: DeviceCopy + Default + Add<Output = T> + Mul<Output = T>>(
        (Reads(x), Reads(y), result): (Reads<T>, Reads<T>, Sets<T>),
    ) -> impl Work {
        alike(total(Mapped((x, y), |(x, y)| x * y), result, Uniform::new(T::default()), T::add), 2)
    }
    routine("dot", ["x", "y", "result"], (x, y, result), make)
}

/// Work that has no `init`.
fn summary<T: DeviceCopy, A: Copy + Send, R: DeviceCopy>(
    (Reads(source), Sets(result)): Summary<T, R>,
    lift: impl Fn(usize, T) -> A + Portable,
    op: impl Fn(A, A) -> A + Portable,
    finish: impl Fn(Option<A>) -> R + Portable,
) -> impl Work {
    let (init, finish) = (Uniform::new(()), move |(), sum| finish(sum));
    Reduce { source, init, result: result.address, lift, op, finish }
}

/// Sets `result` to the index and the value of the first of the least elements, if there are any.
pub fn min_element<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    result: &mut Scalar<Option<(usize, T)>>,
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> Algorithm<Summary<T, Option<(usize, T)>>> {
    let make = move |operands| best::<T, false>(operands, compare);
    routine("min_element", ["input", "result"], (input, result), make)
}

/// Sets `result` to the index and the value of the first of the greatest elements, if there are any.
pub fn max_element<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    result: &mut Scalar<Option<(usize, T)>>,
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> Algorithm<Summary<T, Option<(usize, T)>>> {
    let make = move |operands| best::<T, true>(operands, compare);
    routine("max_element", ["input", "result"], (input, result), make)
}

fn best<T: DeviceCopy, const GREATEST: bool>(
    operands: Summary<T, Option<(usize, T)>>,
    compare: impl Fn(&T, &T) -> Ordering + Portable,
) -> impl Work {
    let op = move |first: (usize, T), second: (usize, T)| {
        let order = compare(&second.1, &first.1);
        if if GREATEST { order.is_gt() } else { order.is_lt() } { second } else { first }
    };
    summary(operands, |index, item| (index, item), op, |best| best)
}

/// Sets `result` to the index of the first element that passes `test`. Every element is tested.
pub fn find_if<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    result: &mut Scalar<Option<usize>>,
    test: impl Fn(T) -> bool + Portable,
) -> Algorithm<Summary<T, Option<usize>>> {
    fn work<T: DeviceCopy>(
        operands: Summary<T, Option<usize>>,
        test: impl Fn(T) -> bool + Portable,
    ) -> impl Work {
        let lift = move |index, item| if test(item) { index } else { usize::MAX };
        summary(operands, lift, usize::min, |first| first.filter(|&first| first < usize::MAX))
    }
    routine("find_if", ["input", "result"], (input, result), move |operands| work(operands, test))
}

/// Sets `result` to the number of elements that pass `test`.
pub fn count_if<T: DeviceCopy>(
    input: &impl Data<Element = T>,
    result: &mut Scalar<usize>,
    test: impl Fn(T) -> bool + Portable,
) -> Algorithm<Summary<T, usize>> {
    fn work<T: DeviceCopy>(
        operands: Summary<T, usize>,
        test: impl Fn(T) -> bool + Portable,
    ) -> impl Work {
        let lift = move |_, item| usize::from(test(item));
        summary(operands, lift, usize::wrapping_add, Option::unwrap_or_default)
    }
    routine("count_if", ["input", "result"], (input, result), move |operands| work(operands, test))
}

impl<S, I, R, A, L, F, E> Work for Reduce<S, I, R, L, F, E>
where
    S: Feedable,
    I: DeviceCopy,
    R: DeviceCopy,
    A: Copy + Send,
    L: Fn(usize, S::Item) -> A + Portable,
    F: Fn(A, A) -> A + Portable,
    E: Fn(I, Option<A>) -> R + Portable,
{
    fn sole_kernel() -> Option<&'static KernelInfo> {
        Some(Staged::<(Self, Shares, Board)>::info())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        let shares = Shares::new::<S::Item>(self.source.len());
        let blocks = shares.blocks().max(1) as usize;
        let board = Board(launches.board(Board::words::<A>(blocks, blocks)));
        // SAFETY: the caller's promise, and the board has a value for each block.
        unsafe { launches.kernel(blocks, (self, shares, board)) }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        let Self { source, init, result, lift, op, finish } = self;
        // SAFETY: the caller's promise.
        unsafe {
            let source = source.counted();
            let sum = |chunk| cpu::sum(source, chunk, lift, op);
            let sums = cpu::map_chunks(threads, (source.len(), cpu::CHUNK), sum);
            *result = finish(init.get(), sums.into_iter().reduce(op));
        }
        Ok(())
    }
}
