use taskflow_rt::prelude::*;

unsafe extern "C" {
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
}

#[kernel]
fn offender(x: &mut f64, exponent: &mut i32) {
    *x = frexp(*x, exponent);
}

fn main() {}
