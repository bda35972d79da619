use taskflow_rt::prelude::*;

#[kernel]
fn no_tile(block: &Block<32>, all: &Matrix<f32>) {}

#[kernel]
fn two_blocks(a: &Block<32>, b: &Block<64>, x: &Tile<f32, 1, 32>) {}

#[kernel]
fn not_uniform(block: &Block<32>, x: &Tile<f32, 1, 32>, i: Index, one: &mut f32) {}

#[kernel]
fn writes_everything(block: &Block<32>, x: &Tile<f32, 1, 32>, all: &mut Matrix<f32>, slice: &mut [f32]) {}

#[kernel(max_threads = 64)]
fn bounded(block: &Block<32>, x: &Tile<f32, 1, 32>) {}

fn main() {}
