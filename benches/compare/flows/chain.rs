//! Chains of element-wise steps in place.

use super::trial::{Outcome, Setting, Trial, digest, digest_of_floats};
use crate::measure::{Result, inputs};
use taskflow_rt::prelude::*;

const SMALL_STEPS: u32 = 128;

/// No sum follows a product, so the peer's compiler has nothing to contract.
pub(super) fn large(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let (initial, mut x) = (inputs(size, 1), device.zeros::<f32>(size)?);
    let flow = flow! {
        centre = for_each(&mut x, |x| *x -= 100.0);
        rectify = for_each(&mut x, |x| *x = x.abs());
        compress = for_each(&mut x, |x| *x = x.sqrt());
        amplify = for_each(&mut x, |x| *x = x.mul_add(1.7, 0.3));
        square = for_each(&mut x, |x| *x *= *x);
        limit = for_each(&mut x, |x| *x = x.min(400.0));
        scale = for_each(&mut x, |x| *x *= 0.6);
        quantise = for_each(&mut x, |x| *x = x.floor());
        centre -> rectify -> compress -> amplify -> square -> limit -> scale -> quantise;
    }?;
    let result = x.slice(..)?;
    let trial = Trial::new(flow, move || Ok(Outcome::exact(digest_of_floats(0, &result)?)));
    Ok(trial.with_reset(move || x.copy_from(&initial)))
}

#[kernel]
fn mix(key: u32, x: &mut u32) {
    *x = (*x ^ *x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(key);
}

pub(super) fn mixing(x: &mut Buffer<u32>, steps: u32) -> taskflow_rt::Result<Flow<'static>> {
    let mut builder = FlowBuilder::new();
    builder.infer_edges();
    for step in 0..steps {
        builder.add(format!("mix {step}"), mix(step, &mut *x));
    }
    builder.build()
}

pub(super) fn small(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let (initial, mut x) = (inputs(size, 1), device.zeros::<u32>(size)?);
    let (flow, result) = (mixing(&mut x, SMALL_STEPS)?, x.slice(..)?);
    let trial = Trial::new(flow, move || Ok(Outcome::exact(digest(0, result.to_vec()?))));
    Ok(trial.with_reset(move || x.copy_from(&initial)))
}
