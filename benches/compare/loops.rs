//! A convergence loop on the GPU: a three-point stencil, the largest change that it made, and a
//! test. The tolerance is never met, so every run has the same number of iterations.

use crate::measure::{Bench, Result, absorb, inputs, verify};
use rayon::prelude::*;
use std::sync::atomic::Ordering::Relaxed;
use taskflow_rt::Task;
use taskflow_rt::prelude::*;

pub(crate) const ITERATIONS: u32 = 1000;
pub(crate) const TOLERANCE: f32 = 1e-6;

/// A peer's name, and its variant of `../peers/loops.cu`.
type Variant = (&'static str, &'static str);
const TASKFLOW: Variant = ("Taskflow, condition task", "taskflow");
const WHILE_NODE: Variant = ("CUDA WHILE node", "while");

type Build = fn(&mut Problem) -> Result<Flow<'static>>;

const SMALL: &[(&str, Build, Variant)] = &[
    ("loop", Problem::by_macro, TASKFLOW),
    ("loop-builder", Problem::by_builder, TASKFLOW),
    ("extra-loop-while", Problem::by_macro, WHILE_NODE),
];
const LARGE: &[(&str, Build, Variant)] = &[
    ("extra-loop-large", Problem::by_macro, TASKFLOW),
    ("extra-loop-large", Problem::by_macro, WHILE_NODE),
];

pub(crate) fn cases(bench: &Bench, device: &Device) -> Result {
    let executor = Executor::new();
    for (size, rows) in [(1 << 16, SMALL), (1 << 22, LARGE)] {
        let mut expected = None;
        for &(case, build, (name, variant)) in rows.iter().filter(|(case, ..)| bench.wants(case)) {
            let expected = *expected.get_or_insert_with(|| digest_on_cpu(size));
            let mut problem = Problem::new(device, size)?;
            let mut flow = build(&mut problem)?;
            executor.run(&mut flow)?;
            verify(&[problem.digest()?], |_| expected)?;

            let peer = &mut bench.program(name, "loops", variant, size)?;
            peer.agrees(expected)?;
            bench.compare((case, size, executor.threads()), peer, || executor.run(&mut flow))?;
            verify(&[problem.digest()?], |_| expected)?;
        }
    }
    Ok(())
}

/// With zeros beyond the ends. The weights are powers of two, so fusing a multiply and an add
/// changes no bit.
pub(crate) fn smoothed(from: &[f32], i: usize) -> f32 {
    let at = |i: usize| from.get(i).copied().unwrap_or(0.0);
    0.25 * (at(i.wrapping_sub(1)) + at(i + 1)) + 0.5 * at(i)
}

#[kernel(fma)]
fn smooth(block: &Block<1024>, from: &[f32], to: &mut Tile<f32, 1, 1024>) {
    let first = to.origin()[1];
    block.write(to, |_, at, to| *to = smoothed(from, first + at.col));
}

/// Raises `largest` to the bits of the largest difference, which order as the floats do.
#[kernel]
fn difference(block: &Block<1024>, a: &Tile<f32, 1, 1024>, b: &[f32], largest: &Atomics<u32>) {
    let first = a.origin()[1];
    let own = block.fold(a, 0.0f32, |_, at, max, a| max.max((a - b[first + at.col]).abs()));
    let bits = block.reduce(&own, f32::max).to_bits();
    block.local(|t| {
        if t.rank() == 0 {
            largest.get(t)[0].fetch_max(bits, Relaxed);
        }
    });
}

/// As in `../peers/loops.cu`.
pub(crate) fn digest(values: &[f32], residual: f32, count: u32) -> u64 {
    [residual].iter().chain(values).map(|value| value.to_bits().into()).fold(count.into(), absorb)
}

fn digest_on_cpu(size: usize) -> u64 {
    let (mut a, mut b) = (inputs(size, 1), vec![0.0; size]);
    for _ in 0..ITERATIONS {
        b.par_iter_mut().enumerate().with_min_len(1 << 14).for_each(|(i, b)| *b = smoothed(&a, i));
        std::mem::swap(&mut a, &mut b);
    }
    digest(&a, a.iter().zip(&b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max), ITERATIONS)
}

struct Problem {
    initial: Buffer<f32>,
    a: Buffer<f32>,
    b: Buffer<f32>,
    largest: Scalar<u32>,
    residual: Scalar<f32>,
    count: Scalar<u32>,
    go: Scalar<bool>,
}

impl Problem {
    fn new(device: &Device, size: usize) -> Result<Self> {
        Ok(Self {
            initial: device.upload(&inputs(size, 1))?,
            a: device.zeros(size)?,
            b: device.zeros(size)?,
            largest: device.scalar(0)?,
            residual: device.scalar(0.0)?,
            count: device.scalar(0)?,
            go: device.scalar(false)?,
        })
    }

    fn digest(&self) -> Result<u64> {
        Ok(digest(&self.a.to_vec()?, self.residual.get()?, self.count.get()?))
    }

    fn start(&mut self) -> Task<'static, impl TaskHandle + use<>> {
        single((&mut self.count, &mut self.go), |count, go| (*count, *go) = (0, true))
    }

    /// Also clears `largest` for the next iteration.
    fn test(&mut self) -> Task<'static, impl TaskHandle + use<>> {
        let state = (&mut self.largest, &mut self.residual, &mut self.count, &mut self.go);
        single(state, |largest, residual, count, go| {
            *residual = f32::from_bits(std::mem::take(largest));
            *count += 1;
            *go = *residual > TOLERANCE && *count < ITERATIONS;
        })
    }

    fn by_macro(&mut self) -> Result<Flow<'static>> {
        let flow = flow! {
            load = copy(&self.initial, &mut self.a);
            start = self.start();
            solve = while &self.go {
                step = smooth(&self.a, &mut self.b);
                measure = difference(&self.a, &self.b, &mut self.largest);
                test = self.test();
                flip = swap(&mut self.a, &mut self.b);
                step -> measure -> test -> flip;
            };
            load, start -> solve;
        }?;
        Ok(flow.into_parts().0)
    }

    fn by_builder(&mut self) -> Result<Flow<'static>> {
        let mut body = FlowBuilder::new();
        let steps = [
            body.add("step", smooth(&self.a, &mut self.b)).id(),
            body.add("measure", difference(&self.a, &self.b, &mut self.largest)).id(),
            body.add("test", self.test()).id(),
            body.add("flip", swap(&mut self.a, &mut self.b)).id(),
        ];
        steps.windows(2).for_each(|pair| body.precede(&pair[0], &pair[1]));

        let mut builder = FlowBuilder::new();
        let load = builder.add("load", copy(&self.initial, &mut self.a));
        let start = builder.add("start", self.start());
        let solve = builder.add("solve", repeat_while(&self.go, body));
        builder.precede(&load, &solve);
        builder.precede(&start, &solve);
        Ok(builder.build()?)
    }
}
