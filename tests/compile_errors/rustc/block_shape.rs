use taskflow_rt::prelude::*;

#[kernel]
fn too_many(_block: &Block<64, 32>, _x: &Tile<u32, 1, 32>) {}

fn main() {}
