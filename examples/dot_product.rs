//! A dot product by two raw kernels, timed: one adds each product atomically, and one first sums
//! each block's products in shared memory.
//!
//! ```text
//! clear ── dot
//! ```

use clap::Parser;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use taskflow_rt::atomic::AtomicF64;
use taskflow_rt::prelude::*;
use taskflow_rt::{Result, Task, shared};

#[derive(Parser)]
#[command(about = "Computes a dot product in two ways")]
struct Options {
    /// Elements in each vector
    #[arg(short = 'n', long, default_value_t = 100_000)]
    count: usize,
    /// Threads in a block, from 1 to 1024
    #[arg(short, long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..=1024))]
    threads_per_block: u32,
}

/// This thread's product; zero past the end. Sums are in `f64`, where they stay exact for longer.
fn product(a: &[f32], b: &[f32]) -> f64 {
    let at = thread::block_idx_x() as usize * thread::block_dim_x() as usize
        + thread::thread_idx_x() as usize;
    a.get(at).zip(b.get(at)).map_or(0.0, |(a, b)| f64::from(a * b))
}

/// # Safety
///
/// None is needed.
#[kernel]
unsafe fn dot_atomic(a: &[f32], b: &[f32], sum: &[AtomicF64]) {
    sum[0].fetch_add(product(a, b), Relaxed);
}

/// # Safety
///
/// The launch is one-dimensional, with an `f64` of dynamic shared memory for each thread.
#[kernel]
unsafe fn dot_shared(a: &[f32], b: &[f32], sum: &[AtomicF64]) {
    let (me, parts) = (thread::thread_idx_x() as usize, shared::dynamic_shared_mem::<f64>());
    let mut left = thread::block_dim_x() as usize;
    // SAFETY: in each round the lower half reads the upper, which nobody writes.
    unsafe {
        *parts.add(me) = product(a, b);
        while left > 1 {
            let half = left.div_ceil(2);
            thread::sync_threads();
            if me + half < left {
                *parts.add(me) += *parts.add(me + half);
            }
            left = half;
        }
        if me == 0 {
            sum[0].fetch_add(*parts, Relaxed);
        }
    }
}

fn time<H: TaskHandle>(
    name: &str,
    sum: &mut Scalar<f64>,
    dot: impl FnOnce(&mut Scalar<f64>) -> Task<'static, H>,
) -> Result<f64> {
    let mut flow = flow! {
        clear = fill(&mut *sum, 0.0);
        dot = dot(&mut *sum);
        clear -> dot;
    }?;
    let executor = Executor::new();
    executor.run(&mut flow)?;
    let start = Instant::now();
    executor.run(&mut flow)?;
    let (micros, sum) = (start.elapsed().as_micros(), sum.get()?);
    println!("The {name} kernel took {micros} µs.\nDot product: {sum}");
    Ok(sum)
}

fn main() -> Result<()> {
    let Options { count, threads_per_block } = Options::parse();
    let device = Device::auto()?;
    let (a, b, mut sum) =
        (device.filled(count, 1.0)?, device.filled(count, 2.0)?, device.scalar(0.0)?);
    let launch = Launch::covering(count, threads_per_block);
    let with_room = launch.shared_bytes(threads_per_block as usize * size_of::<f64>());

    // SAFETY: the kernel demands nothing.
    let atomic = time("atomic", &mut sum, |sum| unsafe { dot_atomic(launch, &a, &b, sum) })?;
    // SAFETY: the launch is one-dimensional, and has the room.
    let shared =
        time("shared-memory", &mut sum, |sum| unsafe { dot_shared(with_room, &a, &b, sum) })?;
    assert_eq!([atomic, shared], [2.0 * count as f64; 2]);
    Ok(())
}
