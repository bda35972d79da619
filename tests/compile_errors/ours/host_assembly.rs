use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    unsafe { std::arch::asm!("nop") };
    x
}

fn main() {}
