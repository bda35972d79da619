use taskflow_rt::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

fn main() -> taskflow_rt::Result<()> {
    let device = Device::cpu();
    let (x, mut y, integers) = (device.zeros::<f32>(1)?, device.zeros::<f32>(1)?, device.zeros::<u32>(1)?);
    let mut flow = flow! {
        wrong_scalar = saxpy(2u8, &x, &mut y);
        wrong_element = saxpy(2.0, &integers, &mut y);
        not_mutable = saxpy(2.0, &x, &y);
        on_the_device = cpu(&x, |_| ());
        wrong_scalar -> wrong_element -> not_mutable;
    }?;
    flow.wrong_scalar.set_a("three");
    Ok(())
}
