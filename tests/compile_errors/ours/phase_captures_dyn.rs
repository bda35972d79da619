use taskflow_rt::prelude::*;

#[kernel]
fn offender(block: &Block<32>, x: &mut Tile<usize, 1, 32>) {
    let hidden: &(dyn Fn(usize) -> usize + Sync) = &|rank| rank;
    block.write(x, |t, _, x| *x = hidden(t.rank()));
}

fn main() {}
