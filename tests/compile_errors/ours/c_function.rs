use taskflow_rt::prelude::*;

unsafe extern "C" {
    safe fn rand() -> u32;
}

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    x + rand()
}

fn main() {}
