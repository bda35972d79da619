//! Electromagnetics: finite differences in time on a square with a lossy medium, an antenna and a
//! probe. The fields are zero beyond the edges.

use super::trial::{Outcome, Setting, Trial, digest_of_floats};
use crate::measure::{Result, input};
use taskflow_rt::prelude::*;

const STEPS: usize = 200;
const COURANT: f32 = 0.7;
/// The cells from the antenna to the probe.
const RANGE: usize = 40;

#[kernel]
fn turn_hx(side: usize, at: Index, ez: &[f32], hx: &mut f32) {
    let below = ez.get(at.get() + side).copied().unwrap_or(0.0);
    *hx = COURANT.mul_add(ez[at] - below, *hx);
}

#[kernel]
fn turn_hy(side: usize, at: Index, ez: &[f32], hy: &mut f32) {
    let right = if (at.get() + 1).is_multiple_of(side) { 0.0 } else { ez[at.get() + 1] };
    *hy = COURANT.mul_add(right - ez[at], *hy);
}

#[kernel]
fn turn_ez(side: usize, at: Index, hx: &[f32], hy: &[f32], ez: &mut f32) {
    let left = if at.get().is_multiple_of(side) { 0.0 } else { hy[at.get() - 1] };
    let above = at.get().checked_sub(side).map_or(0.0, |above| hx[above]);
    *ez = COURANT.mul_add((hy[at] - left) - (hx[at] - above), *ez);
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let side = size.isqrt();
    let antenna = size / 2 + side / 2;
    let kept =
        device.upload(&Vec::from_iter((0..size).map(|i| 1.0 - input::<f32>(i, 1) / 65536.0)))?;
    let (mut hx, mut hy) = (device.temporary::<f32>(size)?, device.temporary::<f32>(size)?);
    let (mut ez, mut trace) = (device.zeros::<f32>(size)?, device.zeros::<f32>(STEPS)?);
    let mut time = device.scalar(0usize)?;
    let flow = flow! {
        #![infer_edges]
        clear_hx = fill(&mut hx, 0.0);
        clear_hy = fill(&mut hy, 0.0);
        clear_ez = fill(&mut ez, 0.0);
        start = fill(&mut time, 0);
        simulate = repeat STEPS {
            turn_hx = turn_hx(side, &ez, &mut hx);
            turn_hy = turn_hy(side, &ez, &mut hy);
            turn_ez = turn_ez(side, &hx, &hy, &mut ez);
            absorb = for_each((&kept, &mut ez), |kept, ez| *ez *= kept);
            send = single((&time, &mut ez), move |time, ez| {
                ez[antenna] += (time % 32) as f32 - 15.5;
            });
            record = single((&ez, &mut trace, &mut time), move |ez, trace, time| {
                trace[*time] = ez[antenna + RANGE];
                *time += 1;
            });
        };
    }?;
    Ok(Trial::new(flow, move || {
        [&trace, &ez].into_iter().try_fold(0, digest_of_floats).map(Outcome::exact)
    }))
}
