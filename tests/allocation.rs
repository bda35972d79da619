//! A re-run allocates nothing.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it hands every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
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
    flow.set_optimiser(taskflow_rt::Optimiser::Eager);
    // Borrowing a thread from rayon allocates, and only the CPU device needs one here.
    let executor = if device.is_gpu() { Executor::new() } else { Executor::with_threads(1)? };
    let mut run = |a| {
        flow.saxpy.set_a(a);
        executor.run(&mut flow)
    };
    run(0.0)?;

    let before = ALLOCATIONS.get();
    (1..=20).try_for_each(|a| run(a as f32))?;
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(hy.read()[0], 210.0);
    Ok(())
}
