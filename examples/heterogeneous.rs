//! CPU tasks allocate the buffers, and hand them to a device flow that is built after they ran.
//! The flow's graph is printed last, for GraphViz.
//!
//! ```text
//! allocate_x ─┐                    ┌─ free_x
//!             ├─ saxpy ── verify ──┤
//! allocate_y ─┘ (subflow)          └─ free_y
//! ```

use taskflow_rt::prelude::*;

const N: usize = 1 << 20;

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

/// One vector, with room for it on the device.
struct Vector {
    host: Host<f32>,
    device: Buffer<f32>,
}

impl Vector {
    fn new(device: &Device, value: f32) -> taskflow_rt::Result<Self> {
        Ok(Self { host: Host::from(vec![value; N]), device: device.zeros(N)? })
    }

    fn largest_error(&self, expected: f32) -> f32 {
        self.host.read().iter().map(|value| (value - expected).abs()).fold(0.0, f32::max)
    }
}

fn main() -> taskflow_rt::Result<()> {
    let device = Device::auto()?;
    let mut flow = flow! {
        allocate_x = cpu((), || Ok(Vector::new(&device, 1.0)?));
        allocate_y = cpu((), || Ok(Vector::new(&device, 2.0)?));
        saxpy = subflow((&mut allocate_x.output(), &mut allocate_y.output()), |x, y| flow! {
            h2d_x = copy(&x.host, &mut x.device);
            h2d_y = copy(&y.host, &mut y.device);
            saxpy = saxpy(2.0, &x.device, &mut y.device);
            d2h_x = copy(&x.device, &mut x.host);
            d2h_y = copy(&y.device, &mut y.host);

            h2d_x, h2d_y -> saxpy -> d2h_x, d2h_y;
        });
        verify = cpu((&allocate_x.output(), &allocate_y.output()), |x, y| {
            Ok(x.largest_error(1.0).max(y.largest_error(4.0)))
        });
        free_x = cpu(allocate_x.output(), drop);
        free_y = cpu(allocate_y.output(), drop);

        allocate_x, allocate_y -> saxpy -> verify -> free_x, free_y;
    }?;

    Executor::new().run(&mut flow)?;
    let error = flow.verify.output().take()?;
    eprintln!("saxpy on {device}: the largest error is {error}");
    assert_eq!(error, 0.0);
    print!("{}", flow.dump());
    Ok(())
}
