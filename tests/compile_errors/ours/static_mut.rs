use taskflow_rt::prelude::*;

static mut BIAS: u32 = 1;

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    x + unsafe { BIAS }
}

fn main() {}
