use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

fn main() {
    let table: &'static [u32] = Vec::leak(vec![1]);
    let _ = for_each(&mut Host::from(vec![1u32]), move |x| *x = table[0]);
}
