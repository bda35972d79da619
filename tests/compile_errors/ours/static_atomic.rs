use taskflow_rt::prelude::*;

static BIAS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);

#[kernel]
fn offender(x: &mut u32) {
    *x = helper(*x);
}

fn helper(x: u32) -> u32 {
    x + BIAS.load(std::sync::atomic::Ordering::Relaxed)
}

fn main() {}
