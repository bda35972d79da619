use taskflow_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct Borrowing {
    name: &'static str,
}

#[derive(Clone, Copy, DeviceCopy)]
enum Level {
    Low = 1,
}

fn main() {
    let _ = Device::cpu().zeros::<Level>(1);
    let _ = Host::from(vec![main as fn()]);
}
