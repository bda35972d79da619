use std::cell::Cell;
use taskflow_rt::prelude::*;

#[kernel]
fn through_a_variable(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    let mut rank = 0;
    block.local(|t| rank = t.rank());
}

#[kernel]
fn through_a_cell(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    let rank = Cell::new(0);
    block.local(|t| rank.set(t.rank()));
}

#[kernel]
fn by_reading_a_local(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    let ranks = block.local(|t| t.rank());
    let _ = ranks[0];
}

#[kernel]
fn by_keeping_the_thread(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    block.local(|t| t);
}

fn main() {}
