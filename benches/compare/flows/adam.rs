//! Machine learning: a step of AdamW, with the gradient clipped by its length.

use super::trial::{Outcome, Setting, Trial, squared_length};
use crate::measure::{Result, input};
use taskflow_rt::algorithms::dot;
use taskflow_rt::prelude::*;

const RATE: f32 = 1e-3;
const DECAY: f32 = 0.1;
const BETAS: [f32; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;
const LONGEST_GRADIENT: f32 = 1.0;

#[kernel(fma)]
fn descend(rate: f32, mean: &f32, variance: &f32, weight: &mut f32) {
    *weight -= rate * mean / (variance.sqrt() + EPSILON);
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let centred = |seed, scale: f32| {
        Vec::from_iter((0..size).map(|i| (input::<f32>(i, seed) - 127.5) * scale))
    };
    let (gradient, initial) = (device.upload(&centred(1, 1e-3))?, centred(2, 1e-6));
    let state = || device.zeros::<f32>(size);
    let (mut weights, mut means, mut variances) = (state()?, state()?, state()?);
    let mut clipped = device.temporary::<f32>(size)?;
    let (mut squares, mut scale) = (device.scalar(0.0f32)?, device.scalar(0.0f32)?);
    let (mut steps, mut rate) = (device.scalar(0.0f32)?, device.scalar(0.0f32)?);
    let flow = flow! {
        #![infer_edges]
        measure = dot(&gradient, &gradient, &mut squares);
        limit = single((&squares, &mut scale), |squares, scale| {
            *scale = (LONGEST_GRADIENT / squares.sqrt()).min(1.0);
        });
        schedule = single((&mut steps, &mut rate), |steps, rate| {
            *steps += 1.0;
            *rate = RATE * (1.0 - BETAS[1].powf(*steps)).sqrt() / (1.0 - BETAS[0].powf(*steps));
        });
        clip = for_each((&scale, &gradient, &mut clipped), |scale, g, out| *out = scale * g);
        average = for_each((&clipped, &mut means), |g, m| *m += (1.0 - BETAS[0]) * (g - *m));
        spread = for_each((&clipped, &mut variances), |g, v| {
            *v += (1.0 - BETAS[1]) * (g * g - *v);
        });
        decay = for_each(&mut weights, |w| *w *= 1.0 - RATE * DECAY);
        descend = descend(&rate, &means, &variances, &mut weights);
    }?;

    let result = weights.slice(..)?;
    let outcome = move || {
        Ok(Outcome { digest: 0, estimate: squared_length(&result.to_vec()?), tolerance: 1e-5 })
    };
    // As if training were under way.
    Ok(Trial::new(flow, outcome).with_reset(move || {
        weights.copy_from(&initial)?;
        means.fill(1e-5)?;
        variances.fill(1e-9)?;
        steps.set(1000.0)
    }))
}
