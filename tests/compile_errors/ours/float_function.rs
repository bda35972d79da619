use taskflow_rt::prelude::*;

#[kernel]
fn offender(x: &mut f32) {
    *x = helper(*x);
}

fn helper(x: f32) -> f32 {
    x.exp2()
}

fn main() {}
