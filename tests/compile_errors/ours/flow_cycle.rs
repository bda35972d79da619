use taskflow_rt::prelude::*;

fn main() {
    let _ = flow! {
        a = cpu((), || ());
        b = cpu((), || ());
        c = cpu((), || ());
        a -> b -> c;
        c -> a;
        b -> b;
    };
}
