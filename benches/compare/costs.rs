//! What each way of running costs. These cases have no peer.

use crate::graph::{Graph, Shape};
use crate::measure::{Bench, Result, inputs, time, verify};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use taskflow_rt::prelude::*;
use taskflow_rt::{Observer, Optimiser, Span, SpanKind};
use taskflow_rt_suite::turn::Holder;

const SAMPLES: usize = 21;

pub(crate) fn cases(bench: &Bench, device: &Device) -> Result {
    let executor = &Executor::new();
    if bench.wants("cost-frames") {
        [1, 4].into_iter().try_for_each(|lanes| frames(bench, executor, device, lanes))?;
    }
    if bench.wants("cost-pass") {
        passes(bench, executor, device)?;
    }
    if bench.wants("cost-spawn") {
        spawning(bench, executor, device)?;
    }
    if bench.wants("cost-observed") {
        observed_cpu_tasks(bench)?;
        timed_kernels(bench, executor, device)?;
    }
    Ok(())
}

#[kernel]
fn increment(x: &mut u32) {
    *x += 1;
}

/// With one lane nothing overlaps.
fn frames(bench: &Bench, executor: &Executor, device: &Device, lanes: usize) -> Result {
    const FRAMES: usize = 64;
    const PIXELS: usize = 3840 * 2160;
    let (input, mut outputs, mut flows) =
        (Host::from(inputs::<u32>(PIXELS, 1)), Vec::new(), Vec::new());
    for _ in 0..lanes {
        let (mut frame, mut output) = (device.zeros(PIXELS)?, Host::zeros(PIXELS)?);
        flows.push([
            flow! { up = copy(&input, &mut frame); }?.with_handles(()),
            flow! { step = increment(&mut frame); }?.with_handles(()),
            flow! { down = copy(&frame, &mut output); }?.with_handles(()),
        ]);
        outputs.push(output);
    }
    let mut numbers = (0..=FRAMES).cycle();
    let stream =
        Pipeline::new(flows, "next", |_| Ok(numbers.next().filter(|&number| number < FRAMES)))
            .serial_flow("upload", |lane, _| Ok(&mut lane[0]))
            .parallel_flow("compute", |lane, _| Ok(&mut lane[1]))
            .serial_flow("download", |lane, _| Ok(&mut lane[2]));
    let mut flow = flow! { stream = stream.into_task(); }?;
    let us = time(3, || executor.run(&mut flow))?;
    let input = input.read();
    outputs.iter().try_for_each(|output| verify(&output.read(), |i| input[i] + 1))?;
    let figure = format!("µs a 4K frame through a pipeline, lanes: {lanes}");
    bench.report.add_figure("cost-frames", FRAMES, &figure, us / FRAMES as f64);
    Ok(())
}

/// Each pass of each loop has one small kernel.
fn passes(bench: &Bench, executor: &Executor, device: &Device) -> Result {
    const PASSES: usize = 1000;
    let (mut x, count, yes) = (device.zeros(256)?, device.scalar(256)?, device.scalar(true)?);
    let mut loops = [
        ("`repeat`", flow! { all = repeat PASSES { step = increment(&mut x); } }?.with_handles(())),
        (
            "`repeat`, on a prefix",
            flow! { all = repeat PASSES { step = increment(&mut x.prefix(&count)?); } }?.with_handles(()),
        ),
        (
            "`repeat` around `if`",
            flow! { all = repeat PASSES { test = if &yes { step = increment(&mut x); } } }?.with_handles(()),
        ),
        (
            "`repeat` with a CPU task",
            flow! { all = repeat PASSES { step = increment(&mut x); host = cpu((), || ()); step -> host; } }?.with_handles(()),
        ),
    ];
    let mut measure = |(name, flow): &mut (&str, Flow<'_>), how| {
        x.fill(0)?;
        let us = time(SAMPLES, || executor.run(flow))?;
        verify(&x.to_vec()?, |_| (SAMPLES * PASSES) as u32)?;
        let figure = format!("µs a pass of {name}{how}");
        bench.report.add_figure("cost-pass", PASSES, &figure, us / PASSES as f64);
        Result::Ok(())
    };
    loops.iter_mut().try_for_each(|flow| measure(flow, ""))?;
    let holder = Holder::new(device)?;
    loops[..3].iter_mut().try_for_each(|flow| measure(flow, ", steered by the host"))?;
    Ok(holder.end()?)
}

fn spawning(bench: &Bench, executor: &Executor, device: &Device) -> Result {
    const COUNT: usize = 1001;
    let mut x = device.zeros(256)?;
    let mut idle = Some(flow! { step = increment(&mut x); }?);
    let us = time(COUNT, || {
        let (flow, outcome) = executor.spawn(idle.take().expect("it was given back")).wait();
        idle = Some(flow);
        outcome
    })?;
    verify(&x.to_vec()?, |_| COUNT as u32)?;
    bench.report.add_figure("cost-spawn", 1, "µs to `spawn` a small kernel and `wait`", us);

    let us = time(SAMPLES, || {
        let first = executor.submit("", (), || Ok(0));
        let last =
            (1..COUNT).fold(first, |last, _| executor.submit("", &last, |count| Ok(count + 1)));
        verify(&[*last.wait()?], |_| COUNT - 1)
    })?;
    bench.report.add_figure(
        "cost-spawn",
        COUNT,
        "ns a task in a chain of `submit`s",
        1e3 * us / COUNT as f64,
    );
    Ok(())
}

#[derive(Default)]
struct Counter(AtomicUsize);

impl Observer for Counter {
    fn ended(&self, span: &Span, _: Range<Instant>) {
        self.0.fetch_add((span.kind() == SpanKind::Cpu).into(), Relaxed);
    }
}

fn observed_cpu_tasks(bench: &Bench) -> Result {
    const TASKS: usize = 10_000;
    let (mut executor, counter) = (Executor::with_threads(1)?, Arc::<Counter>::default());
    let mut flow = Graph::new(Shape::Chain, TASKS).build_empty()?;
    for figure in ["ns an empty CPU task", "ns an empty CPU task, with an observer"] {
        let us = time(SAMPLES, || executor.run(&mut flow))?;
        bench.report.add_figure("cost-observed", TASKS, figure, 1e3 * us / TASKS as f64);
        executor.add_observer(counter.clone());
    }
    verify(&[counter.0.load(Relaxed)], |_| SAMPLES * TASKS)
}

/// Chains of small kernels that are not fused.
fn timed_kernels(bench: &Bench, executor: &Executor, device: &Device) -> Result {
    for kernels in [1, 100] {
        let (mut x, mut builder) = (device.zeros(256)?, FlowBuilder::new());
        builder.infer_edges();
        (0..kernels).for_each(|_| _ = builder.add("", increment(&mut x)));
        let mut flow = builder.build()?;
        flow.set_optimiser(Optimiser::Off);
        for (timed, figure) in
            [(false, "µs a chain of small kernels"), (true, "µs a chain of small kernels, timed")]
        {
            flow.set_timed(timed);
            let us = time(SAMPLES, || executor.run(&mut flow))?;
            bench.report.add_figure("cost-observed", kernels, figure, us);
        }
        verify(&x.to_vec()?, |_| (2 * SAMPLES * kernels) as u32)?;
    }
    Ok(())
}
