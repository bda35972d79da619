use taskflow_rt::prelude::*;

#[kernel]
unsafe fn poke(x: *mut u32, at: usize) {
    unsafe { *x.add(at) = 1 }
}

fn main() -> taskflow_rt::Result<()> {
    let mut x = Device::cpu().zeros(1)?;
    let mut flow = flow! { poke = poke(Launch::new(1, 1), &mut x, 0); }?;
    flow.poke.set_at(99);
    Ok(())
}
