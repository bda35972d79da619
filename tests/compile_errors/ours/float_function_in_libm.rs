use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut f64) {
    *x = helper(*x);
}

fn helper(x: f64) -> f64 {
    x.asinh() + x.tan()
}

fn main() {}
