//! The convergence loop of `../loops.rs`, with the stencil, the difference and its maximum as three
//! steps.

use super::trial::{Outcome, Setting, Trial};
use crate::loops::{ITERATIONS, TOLERANCE, digest, smoothed};
use crate::measure::{Result, inputs};
use taskflow_rt::algorithms::reduce;
use taskflow_rt::prelude::*;

#[kernel(fma)]
fn relax(at: Index, old: &[f32], new: &mut f32) {
    *new = smoothed(old, at.get());
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let initial = device.upload(&inputs::<f32>(size, 1))?;
    let (mut old, mut new) = (device.zeros::<f32>(size)?, device.temporary::<f32>(size)?);
    let (mut change, mut residual) = (device.temporary::<f32>(size)?, device.scalar(0.0f32)?);
    let (mut passes, mut unsettled) = (device.scalar(0u32)?, device.scalar(false)?);
    let flow = flow! {
        load = copy(&initial, &mut old);
        start = single((&mut passes, &mut unsettled), |passes, go| (*passes, *go) = (0, true));
        solve = while &unsettled {
            relax = relax(&old, &mut new);
            subtract = transform((&old, &new), &mut change, |old, new| (new - old).abs());
            measure = reduce(&change, &mut residual, 0.0, f32::max);
            test = single((&residual, &mut passes, &mut unsettled), |residual, passes, go| {
                *passes += 1;
                *go = residual > TOLERANCE && *passes < ITERATIONS;
            });
            flip = swap(&mut old, &mut new);
            relax -> subtract -> measure -> test -> flip;
        };
        load, start -> solve;
    }?;
    Ok(Trial::new(flow, move || {
        Ok(Outcome::exact(digest(&old.to_vec()?, residual.get()?, passes.get()?)))
    }))
}
