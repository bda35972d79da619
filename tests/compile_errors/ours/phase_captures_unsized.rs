use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use taskflow_rt::prelude::*;

struct Counters<T: ?Sized>(T);

#[kernel]
fn offender(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    let counters: &Counters<[AtomicUsize]> = &Counters([AtomicUsize::new(0)]);
    block.local(|t| counters.0[0].store(t.rank(), Relaxed));
}

fn main() {}
