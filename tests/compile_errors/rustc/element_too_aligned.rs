use taskflow_rt::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(align(512))]
struct Sector([u8; 512]);

fn main() {
    let _ = Host::from(vec![Sector([0; 512])]);
}
