use std::sync::atomic::AtomicU32;
use taskflow_rt::prelude::*;

#[kernel]
fn offender(_block: &Block<32>, _x: &Tile<f32, 1, 32>, _counts: &[AtomicU32]) {}

fn main() {}
