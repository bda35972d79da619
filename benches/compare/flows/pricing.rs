//! The price of a European call, as the mean payoff of random paths.

use super::trial::{Outcome, Setting, Trial};
use crate::measure::{Result, scramble};
use std::f32::consts::TAU;
use taskflow_rt::algorithms::reduce;
use taskflow_rt::prelude::*;

/// Of one year in all.
const STEPS: usize = 64;
const SPOT: f32 = 100.0;
const STRIKE: f32 = 105.0;
const RATE: f32 = 0.05;
const VOLATILITY: f32 = 0.2;

/// A normal variate for each counter from `first` on, by Box and Muller's method.
#[kernel(fast_math)]
fn draw(first: usize, path: Index, normal: &mut f32) {
    let counter = first + path.get();
    let uniform = |half| ((scramble(2 * counter + half) >> 8) + 1) as f32 * (1.0 / 16_777_216.0);
    *normal = (-2.0 * uniform(0).ln()).max(0.0).sqrt() * (TAU * (uniform(1) - 0.5)).cos();
}

#[kernel(fast_math)]
fn advance(drift: f32, spread: f32, normal: &f32, price: &mut f32) {
    *price *= (drift + spread * normal).exp();
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let paths = || device.temporary::<f32>(size);
    let (mut normals, mut prices, mut payoffs) = (paths()?, paths()?, paths()?);
    let mut value = device.scalar(0.0f32)?;
    let drift = (RATE - 0.5 * VOLATILITY * VOLATILITY) / STEPS as f32;
    let (spread, weight) = (VOLATILITY / (STEPS as f32).sqrt(), (-RATE).exp() / size as f32);

    let mut builder = FlowBuilder::new();
    builder.infer_edges();
    builder.add("start", fill(&mut prices, SPOT));
    for step in 0..STEPS {
        builder.add(format!("draw {step}"), draw(step * size, &mut normals));
        builder.add(format!("advance {step}"), advance(drift, spread, &normals, &mut prices));
    }
    builder.add("payoff", transform(&prices, &mut payoffs, |price| (price - STRIKE).max(0.0)));
    builder.add("sum", reduce(&payoffs, &mut value, 0.0, |a, b| a + b));
    builder.add("mean", single(&mut value, move |value| *value *= weight));
    Ok(Trial::new(builder.build()?, move || {
        Ok(Outcome { digest: 0, estimate: value.get()?.into(), tolerance: 1e-5 })
    }))
}
