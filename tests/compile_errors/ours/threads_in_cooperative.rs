use taskflow_rt::prelude::*;

#[kernel]
fn offender(block: &Block<32>, _x: &Tile<u32, 1, 32>, shared: &mut SharedArray<u32, 32>) {
    if thread::thread_idx_x() == 0 {
        block.share(shared, |_, _| 0);
    }
}

fn main() {}
