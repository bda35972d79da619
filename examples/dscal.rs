//! Queries the device, then scales a vector with a raw kernel, for any length and block count.
//!
//! ```text
//! upload ── dscal ── download
//! ```
//!
//! Usage: `dscal [LENGTH [BLOCKS]]`

use taskflow_rt::BoxError;
use taskflow_rt::prelude::*;

const THREADS_PER_BLOCK: u32 = 256;

/// x := a·x. Each thread steps by the size of the grid, so any grid covers any length.
///
/// # Safety
///
/// `x` has at least `len` elements, and the launch is one-dimensional.
#[kernel]
unsafe fn dscal(a: f64, x: *mut f64, len: usize) {
    let threads = thread::block_dim_x() as usize;
    let first = thread::block_idx_x() as usize * threads + thread::thread_idx_x() as usize;
    for i in (first..len).step_by(thread::grid_dim_x() as usize * threads) {
        // SAFETY: `i` is below `len`, and no other thread has it.
        unsafe { *x.add(i) *= a };
    }
}

fn argument<T: std::str::FromStr>(position: usize, default: T) -> Result<T, String> {
    let parse = |text: String| text.parse().map_err(|_| format!("`{text}` is not a valid count"));
    std::env::args().nth(position).map_or(Ok(default), parse)
}

fn main() -> Result<(), BoxError> {
    let len = argument(1, 1000)?;
    let blocks = argument(2, std::num::NonZeroU32::new(3).expect("not zero"))?.get();

    let device = Device::auto()?;
    let info = device.info();
    println!("GPUs: {}", Device::gpu_count()?);
    println!("{device}: at most {} threads a block", info.max_threads_per_block);

    let a = 2.0;
    let mut x = device.zeros::<f64>(len)?;
    let input: Host<f64> = (0..len).map(|i| i as f64).collect();
    let mut output = Host::zeros(len)?;
    let mut flow = flow! {
        upload = copy(&input, &mut x);
        // SAFETY: `x` has `len` elements, and both extents are single numbers.
        dscal = unsafe { dscal(Launch::new(blocks, THREADS_PER_BLOCK), a, &mut x, len) };
        download = copy(&x, &mut output);

        upload -> dscal -> download;
    }?;
    Executor::new().run(&mut flow)?;

    let correct =
        output.read().iter().zip(input.read().iter()).filter(|&(&y, &x)| y == a * x).count();
    println!("{correct} of {len} elements are correct, with {blocks} blocks");
    assert_eq!(correct, len);
    Ok(())
}
