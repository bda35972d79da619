use taskflow_rt::prelude::*;

#[kernel]
fn offender(block: &Block<32>, _x: &Tile<u32, 1, 32>) {
    let ones = block.local(|_| 1);
    block.local(|t| if t.rank() == 0 { block.reduce(&ones, |a, b| a + b) } else { 0 });
}

fn main() {}
