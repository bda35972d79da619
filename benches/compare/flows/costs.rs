//! What the optimiser costs, and what it gains on the CPU device. These cases have no peer.

use super::chain;
use super::trial::{Setting, Workload};
use crate::measure::{Bench, Result, time, timed};
use std::time::Instant;
use taskflow_rt::Optimiser;
use taskflow_rt::prelude::*;

const SAMPLES: usize = 9;

pub(crate) fn cases(bench: &Bench, device: &Device) -> Result {
    let (executor, cpu) = (&Executor::new(), &Device::cpu());
    if !bench.wants("cost-optimiser") {
        return Ok(());
    }
    let add =
        |size, figure: &str, value| bench.report.add_figure("cost-optimiser", size, figure, value);

    // `TASKFLOW_OPTIMISER=off` gives the figure to compare with.
    let mut x = device.zeros::<u32>(4096)?;
    let once = time(10 * SAMPLES, || executor.run(&mut chain::mixing(&mut x, 100)?))?;
    add(100, "µs to build a chain, run it once and drop it", once);

    let (mut flow, mut runs) = (chain::mixing(&mut x, 101)?, Vec::new());
    flow.set_optimiser(Optimiser::Deferred);
    executor.run(&mut flow)?;
    let start = Instant::now();
    while !flow.dump().contains("label=fused") {
        runs.push(timed(|| executor.run(&mut flow))?.1);
    }
    add(101, "ms from the second run until the flow is fused", start.elapsed().as_secs_f64() * 1e3);
    add(101, "µs for the slowest of those runs", runs.into_iter().fold(0.0, f64::max));

    for tasks in [1_000, 10_000, 100_000] {
        let mut flow = chain::mixing(&mut cpu.zeros(4096)?, tasks as u32)?;
        flow.set_optimiser(Optimiser::Deferred);
        add(
            tasks,
            "ns a task to plan and explain",
            1e3 * time(3, || flow.explain())? / tasks as f64,
        );
    }

    let chains: [(usize, &str, Workload); 2] =
        [(1 << 24, "8", chain::large), (4096, "128", chain::small)];
    for (size, steps, workload) in chains {
        let (mut trial, mut digests) =
            (workload(&Setting { device: cpu, executor, size })?, Vec::new());
        for (name, optimiser) in [("off", Optimiser::Off), ("on", Optimiser::Eager)] {
            trial.flow.set_optimiser(optimiser);
            digests.push(trial.outcome(executor)?.digest);
            let us = time(SAMPLES, || executor.run(&mut trial.flow))?;
            add(size, &format!("µs for {steps} steps on the CPU device, optimiser {name}"), us);
        }
        if digests[0] != digests[1] {
            return Err("the optimiser changed a result".into());
        }
    }
    Ok(())
}
