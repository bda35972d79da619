//! What the macros generate passes the strictest lints.
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unused)]

use taskflow_rt::prelude::*;

/// A point.
#[derive(Clone, Copy, DeviceCopy)]
pub struct Point<T>(pub T, pub Option<char>);

/// Moves a point.
#[kernel]
pub fn shift(by: f32, point: &mut Point<f32>) {
    point.0 += by;
}

#[kernel]
fn parameters_may_have_any_names(arg1: f32, _: &f32, y: &mut f32) {
    *y = arg1;
}

fn main() -> taskflow_rt::Result<()> {
    let mut points = Device::cpu().filled(1, Point(1.0, None))?;
    Executor::new().run(&mut flow! { shift = shift(2.0, &mut points); }?)?;
    assert_eq!(points.to_vec()?[0].0, 3.0);
    Ok(())
}
