use taskflow_rt::prelude::*;

#[kernel]
fn double(x: &mut f32) {
    *x *= 2.0;
}

fn main() -> taskflow_rt::Result<()> {
    let (mut hx, mut dx) = (Host::from(vec![1.0f32]), Device::cpu().zeros(1)?);
    let _ = flow! {
        upload = copy(&hx, &mut dx);
        double = double(&mut dx);
        download = copy(&dx, &mut hx);
        upload -> double, download;
    }?;
    Ok(())
}
