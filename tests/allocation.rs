//! A re-run allocates nothing, and long use leaves nothing behind.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use taskflow_rt::algorithms::reduce;
use taskflow_rt::prelude::*;
use taskflow_rt::{Optimiser, Result};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: it hands every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

#[test]
fn a_rerun_allocates_nothing_even_with_a_new_scalar() -> Result<()> {
    const N: usize = 100_000;
    let device = common::device();
    let (hx, mut hy) = (Host::from(vec![1.0; N]), Host::from(vec![0.0; N]));
    let (mut dx, mut dy) = (device.zeros(N)?, device.zeros(N)?);
    let mut flow = flow! {
        h2d_x = copy(&hx, &mut dx);
        h2d_y = copy(&hy, &mut dy);
        saxpy = saxpy(0.0, &dx, &mut dy);
        d2h_y = copy(&dy, &mut hy);
        check = cpu(&hy, |y| assert_eq!(y[0], y[N - 1]));
        h2d_x, h2d_y -> saxpy -> d2h_y -> check;
    }?;
    // Borrowing a thread from rayon allocates, and only the CPU device needs one here.
    let executor = if device.is_gpu() { Executor::new() } else { Executor::with_threads(1)? };
    // Each of the driver's functions is looked up when it is first called.
    for optimiser in [Optimiser::Off, Optimiser::Off, Optimiser::Eager, Optimiser::Eager] {
        flow.set_optimiser(optimiser);
        flow.saxpy.set_a(0.0);
        executor.run(&mut flow)?;
    }
    let mut run = |a| {
        flow.saxpy.set_a(a);
        executor.run(&mut flow)
    };

    let before = ALLOCATIONS.get();
    (1..=20).try_for_each(|a| run(a as f32))?;
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(hy.read()[0], 210.0);
    Ok(())
}

/// The bytes of the GPU that no process has; zero on the CPU device.
fn free_device_memory() -> usize {
    let (mut free, mut total) = (0, 0);
    if common::device().is_gpu() {
        // Allocating makes the context current on this thread.
        drop(common::device().zeros::<u8>(1));
        // SAFETY: it is NVIDIA's library, and the function has this signature.
        unsafe {
            let driver = libloading::Library::new("libcuda.so.1").unwrap();
            let ask = driver
                .get::<unsafe extern "C" fn(&mut usize, &mut usize) -> i32>("cuMemGetInfo_v2");
            assert_eq!(ask.unwrap()(&mut free, &mut total), 0);
        }
    }
    free
}

/// Unlike the heap that we count, these include the driver's. Zero except on Linux.
fn resident_bytes() -> isize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    line.map_or(0, |kilobytes| kilobytes.trim().parse::<isize>().unwrap() << 10)
}

/// Rebinds and runs one flow, and builds and drops others. Returns what that has added to the heap,
/// to the process and to the device's memory, after a warm-up.
fn soak(runs: usize, flows: usize) -> Result<[isize; 3]> {
    let (device, executor) = (common::device(), Executor::with_threads(1)?);
    let (ones, twos) = (device.filled(64, 1.0)?, device.filled(64, 2.0)?);
    let (mut y, mut sum) = (device.zeros::<f32>(64)?, device.scalar(0.0)?);
    let mut kept =
        flow! { clear = fill(&mut y, 0.0); saxpy = saxpy(1.0, &ones, &mut y); clear -> saxpy; }?;
    kept.set_optimiser(Optimiser::Eager);
    let mut round = |runs, flows| {
        for run in 0..runs {
            kept.saxpy.set_x(if run % 2 == 0 { &ones } else { &twos });
            executor.run(&mut kept)?;
        }
        for _ in 0..flows {
            let (host, mut x) = (Host::from(vec![1.0; 5000]), device.zeros::<f32>(5000)?);
            let mut flow = flow! {
                up = copy(&host, &mut x);
                twice = repeat 2 { sum = reduce(&x, &mut sum, 0.0, |a, b| a + b); };
                up -> twice;
            }?;
            executor.run(&mut flow)?;
        }
        Result::<_>::Ok([
            LIVE_BYTES.load(Relaxed),
            resident_bytes(),
            -(free_device_memory() as isize),
        ])
    };
    let (before, after) = (round(10, 10)?, round(runs, flows)?);
    assert_eq!((y.to_vec()?, sum.get()?), (vec![2.0; 64], 5000.0));
    Ok(std::array::from_fn(|kind| after[kind] - before[kind]))
}

#[test]
fn rebinding_and_rebuilding_leave_nothing_on_the_heap() -> Result<()> {
    if !common::is_alone() {
        common::run_alone("rebinding_and_rebuilding_leave_nothing_on_the_heap", &[]);
        return Ok(());
    }
    let [heap, ..] = soak(5000, 200)?;
    assert!(heap < 1000, "{heap} bytes more");
    Ok(())
}

#[test]
#[ignore = "it takes half a minute, and needs the GPU to itself"]
fn a_million_runs_and_ten_thousand_flows_leave_nothing_behind() -> Result<()> {
    let growth @ [heap, resident, device] = soak(1_000_000, 10_000)?;
    println!("{growth:?} bytes more");
    // The other tests of this program may be running.
    assert!(heap < 1 << 20 && resident < 4 << 20 && device < 4 << 20);
    Ok(())
}
