//! y += a·x as one device graph, run twice with different values of a.
//!
//! ```text
//! h2d_x ─┐         ┌─ d2h_x
//!        ├─ saxpy ─┤
//! h2d_y ─┘         └─ d2h_y
//! ```

use taskflow_rt::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

fn main() -> taskflow_rt::Result<()> {
    const N: usize = 1 << 20;
    let device = Device::auto()?;
    let (mut hx, mut hy) = (Host::from(vec![1.0f32; N]), Host::from(vec![2.0f32; N]));
    let (mut dx, mut dy) = (device.zeros::<f32>(N)?, device.zeros::<f32>(N)?);

    let mut flow = flow! {
        h2d_x = copy(&hx, &mut dx);
        h2d_y = copy(&hy, &mut dy);
        saxpy = saxpy(2.0, &dx, &mut dy);
        d2h_x = copy(&dx, &mut hx);
        d2h_y = copy(&dy, &mut hy);

        h2d_x, h2d_y -> saxpy -> d2h_x, d2h_y;
    }?;

    let executor = Executor::new();
    executor.run(&mut flow)?;
    assert!(hy.read().iter().all(|&y| y == 4.0));

    flow.saxpy.set_a(3.0); // a typed handle; the instantiated CUDA graph is updated in place
    executor.run(&mut flow)?;
    assert!(hy.read().iter().all(|&y| y == 7.0));
    Ok(())
}
