//! The README's flow, with inputs that the host writes anew before each run.

use super::trial::{Outcome, Setting, Trial, digest_of_floats};
use crate::gpu::saxpy;
use crate::measure::{Result, inputs};
use taskflow_rt::prelude::*;

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let [x, y] = [1, 2].map(|seed| inputs::<f32>(size, seed));
    let (mut hx, mut hy) = (Host::from(x.clone()), Host::from(y.clone()));
    let (mut dx, mut dy) = (device.temporary(size)?, device.temporary(size)?);
    let flow = flow! {
        h2d_x = copy(&hx, &mut dx);
        h2d_y = copy(&hy, &mut dy);
        saxpy = saxpy(2.0, &dx, &mut dy);
        d2h_x = copy(&dx, &mut hx);
        d2h_y = copy(&dy, &mut hy);
        h2d_x, h2d_y -> saxpy -> d2h_x, d2h_y;
    }?;

    let results = [hx.slice(..)?, hy.slice(..)?];
    let outcome = move || results.iter().try_fold(0, digest_of_floats).map(Outcome::exact);
    let rewrite = move || {
        hx.try_write()?.copy_from_slice(&x);
        hy.try_write()?.copy_from_slice(&y);
        Ok(())
    };
    Ok(Trial::new(flow, outcome).with_reset(rewrite).before_each_run())
}
