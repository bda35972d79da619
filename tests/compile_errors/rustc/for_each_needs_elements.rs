use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

fn main() {
    let _ = for_each(Value(1), |_| ());
}
