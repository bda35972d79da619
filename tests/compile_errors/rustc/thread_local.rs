use taskflow_rt::prelude::*;

thread_local!(static BIAS: std::cell::Cell<u32> = const { std::cell::Cell::new(1) });

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    x + BIAS.get()
}

fn main() {}
