use taskflow_rt::prelude::*;

fn main() {
    let _ = flow! {
        a = cpu((), || ());
        cpu((), || ());
    };
}
