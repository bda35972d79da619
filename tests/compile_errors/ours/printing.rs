use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    eprintln!("{x}");
    x
}

fn main() {}
