use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    x + thread::index_1d()
}

fn main() {}
