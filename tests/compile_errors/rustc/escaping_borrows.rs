use taskflow_rt::prelude::*;

#[kernel]
fn keep(x: &'static mut u32) {}

fn main() {
    let mut host = Host::from(vec![1u32]);
    let _ = cpu(&host, |values| Ok(values));
    let step = 1;
    let _ = for_each(&mut host, |x| *x += step);
}
