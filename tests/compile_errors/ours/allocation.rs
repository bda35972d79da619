use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    std::hint::black_box(vec![x; x as usize]).len() as u32
}

fn main() {}
