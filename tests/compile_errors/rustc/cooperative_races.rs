use std::sync::atomic::Ordering::Relaxed;
use taskflow_rt::prelude::*;

#[kernel]
fn refill_while_reading(block: &Block<32>, _x: &Tile<u32, 1, 32>, shared: &mut SharedArray<u32, 32>) {
    let old = block.share(shared, |_, _| 0);
    block.share(shared, |_, at| old[31 - at.col]);
}

#[kernel]
fn write_shared_directly(block: &Block<32>, _x: &Tile<u32, 1, 32>, shared: &mut SharedArray<u32, 32>) {
    let values = block.share(shared, |_, _| 0);
    values[0] = 1;
}

#[kernel]
fn update_after_settling(block: &Block<32>, _x: &Tile<u32, 1, 32>, shared: &mut SharedArray<u32, 32>) {
    let counts = block.atomics(shared, 0);
    let _settled = block.settle(counts);
    block.local(|t| counts.get(t)[0].fetch_add(1, Relaxed));
}

#[kernel]
fn read_anothers_element(block: &Block<32>, x: &Tile<u32, 1, 32>, y: &mut Tile<u32, 1, 32>) {
    block.write(y, |_, _, y| *y = x[0][0]);
}

fn main() {}
