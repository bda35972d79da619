use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use taskflow_rt::prelude::*;

#[kernel]
fn offender(block: &Block<32>, _x: &Tile<u32, 1, 32>, shared: &mut SharedArray<u32, 32>) {
    let first = AtomicBool::new(false);
    block.local(|t| first.store(t.rank() == 0, Relaxed));
    if first.load(Relaxed) {
        block.share(shared, |_, _| 0);
    }
}

fn main() {}
