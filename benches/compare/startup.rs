//! The first launch in a new process, of one or all of a program's 100 kernels. Opening the GPU is
//! not counted, on either side.

use crate::measure::{Bench, Result, median};
use crate::report::Row;
use std::process::Command;
use std::time::Instant;
use taskflow_rt::prelude::*;

const PROCESSES: usize = 3;

/// As in `../peers/startup.cu`.
#[kernel]
fn step<const N: u32>(x: &mut u32) {
    *x = (*x ^ *x >> 7).wrapping_mul(2 * N + 3);
}

/// What the new process does. It prints the microseconds that it took.
pub(crate) fn first_launch(device: &Device, kernels: usize) -> Result {
    let (executor, mut x) = (Executor::new(), device.filled(256, 1)?);
    let (start, mut builder, mut added) = (Instant::now(), FlowBuilder::new(), Vec::new());
    macro_rules! add {
        ($($tens:literal)*) => { $(add!($tens: 0 1 2 3 4 5 6 7 8 9);)* };
        ($tens:literal: $($ones:literal)*) => {$(
            if added.len() < kernels {
                added.push(builder.add("step", step::<{ 10 * $tens + $ones }>(&mut x)).id());
            }
        )*};
    }
    add!(0 1 2 3 4 5 6 7 8 9);
    added.windows(2).for_each(|pair| builder.precede(&pair[0], &pair[1]));
    let mut flow = builder.build()?;
    executor.run(&mut flow)?;
    println!("{}", start.elapsed().as_secs_f64() * 1e6);

    let expected = (0..kernels as u32).fold(1u32, |x, n| (x ^ x >> 7).wrapping_mul(2 * n + 3));
    if x.to_vec()? == [expected; 256] { Ok(()) } else { Err("wrong result".into()) }
}

fn time(command: &mut Command) -> Result<f64> {
    let mut once = || -> Result<f64> {
        let output = command.output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    Ok(median((0..PROCESSES).map(|_| once()).collect::<Result<_>>()?))
}

pub(crate) fn cases(bench: &Bench) -> Result {
    for size in [1, 100].into_iter().filter(|_| bench.wants("extra-first-launch")) {
        let peer_us = time(Command::new(bench.peers.join("startup")).arg(size.to_string()))?;
        // The first warm process fills the driver's cache, and the median leaves it out.
        let cache = tempfile::tempdir()?;
        for (case, disabled) in [("extra-first-launch-cold", "1"), ("extra-first-launch-warm", "0")]
        {
            let mut ours = Command::new(std::env::current_exe()?);
            ours.args(["--first-launch", &size.to_string()]);
            ours.env("CUDA_CACHE_DISABLE", disabled).env("CUDA_CACHE_PATH", cache.path());
            let (ours_us, peer) = (time(&mut ours)?, "nvcc, machine code built in");
            bench.report.add(Row { case, size, threads: 1, ours_us, peer, peer_us });
        }
    }
    Ok(())
}
