use taskflow_rt::prelude::*;

struct Ring(u32, &'static Ring);
static A: Ring = Ring(1, &B);
static B: Ring = Ring(2, &A);

#[kernel]
fn offender(x: &mut u32) {
    *x = (0..*x).fold(&A, |ring, _| ring.1).0;
}

fn main() {}
