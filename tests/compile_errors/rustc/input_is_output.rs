use taskflow_rt::prelude::*;

fn main() -> taskflow_rt::Result<()> {
    let mut x = Device::cpu().zeros::<u32>(4)?;
    let _ = transform(&x, &mut x, |x| x + 1);
    Ok(())
}
