use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

fn main() {
    let operation: fn(u32) -> u32 = u32::reverse_bits;
    let _ = for_each(&mut Host::from(vec![1u32]), move |x| *x = operation(*x));
}
