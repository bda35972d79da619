//! A stream of 4K frames, each uploaded, balanced, sharpened, toned and downloaded. The host writes
//! the first row of each frame and reads that of its result, so no transfer can be left out.

use super::trial::{Outcome, Setting, Trial, digest, warm_up};
use crate::measure::{Result, scramble};
use std::array::from_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use taskflow_rt::prelude::*;

const WIDTH: usize = 3840;
const PIXELS: usize = WIDTH * 2160;
const LANES: usize = 4;
/// For each channel, in 256ths.
const GAINS: [i32; 4] = [280, 256, 230, 256];

/// Four channels of a byte each.
type Pixel = u32;

fn channel(pixel: Pixel, number: usize) -> i32 {
    pixel.to_le_bytes()[number].into()
}

fn pixel_of(channel: impl Fn(usize) -> i32) -> Pixel {
    Pixel::from_le_bytes(from_fn(|number| channel(number).clamp(0, 255) as u8))
}

#[kernel]
fn balance(raw: &Pixel, balanced: &mut Pixel) {
    *balanced = pixel_of(|c| (channel(*raw, c) * GAINS[c]) >> 8);
}

/// A pixel at an edge stands in for its missing neighbour.
#[kernel]
fn sharpen(at: Index, image: &[Pixel], sharp: &mut Pixel) {
    let (at, col) = (at.get(), at.get() % WIDTH);
    let around = [
        image[if col > 0 { at - 1 } else { at }],
        image[if col + 1 < WIDTH { at + 1 } else { at }],
        image[if at >= WIDTH { at - WIDTH } else { at }],
        image[if at + WIDTH < PIXELS { at + WIDTH } else { at }],
    ];
    let own = image[at];
    *sharp = pixel_of(|c| around.iter().fold(5 * channel(own, c), |sum, &p| sum - channel(p, c)));
}

/// An S-shaped curve.
#[kernel]
fn tone(sharp: &Pixel, toned: &mut Pixel) {
    *toned = pixel_of(|c| {
        let level = channel(*sharp, c);
        (level * level * (768 - 2 * level)) >> 16
    });
}

struct Lane {
    input: Host<Pixel>,
    output: Host<Pixel>,
    upload: Flow<'static>,
    compute: Flow<'static>,
    download: Flow<'static>,
}

impl Lane {
    fn new(&Setting { device, executor, .. }: &Setting<'_>) -> Result<Self> {
        let (input, mut output) =
            (Host::from_iter((0..PIXELS).map(scramble)), Host::zeros(PIXELS)?);
        let (mut raw, mut toned) = (device.zeros(PIXELS)?, device.zeros(PIXELS)?);
        let (mut balanced, mut sharp) = (device.temporary(PIXELS)?, device.temporary(PIXELS)?);
        let compute = flow! {
            balance = balance(&raw, &mut balanced);
            sharpen = sharpen(&balanced, &mut sharp);
            tone = tone(&sharp, &mut toned);
            balance -> sharpen -> tone;
        }?;
        let mut lane = Self {
            upload: flow! { upload = copy(&input, &mut raw); }?.with_handles(()),
            compute: compute.with_handles(()),
            download: flow! { download = copy(&toned, &mut output); }?.with_handles(()),
            input,
            output,
        };
        for flow in [&mut lane.upload, &mut lane.compute, &mut lane.download] {
            warm_up(executor, flow)?;
        }
        Ok(lane)
    }
}

pub(super) fn trial(setting @ &Setting { size, .. }: &Setting<'_>) -> Result<Trial> {
    let lanes = (0..LANES).map(|_| Lane::new(setting)).collect::<Result<Vec<_>>>()?;
    // These rows are the same in every frame.
    let lower_rows = lanes[0].output.slice(2 * WIDTH..)?;
    let first_rows = Arc::new(AtomicU64::new(0));

    let (mut numbers, seen) = ((0..size).map(Some).chain([None]).cycle(), first_rows.clone());
    let frames = Pipeline::new(lanes, "capture", move |lane| {
        let Some(number) = numbers.next().flatten() else { return Ok(None) };
        lane.input.write()[..WIDTH].fill(scramble(number));
        Ok(Some(()))
    })
    .serial_flow("upload", |lane, _| Ok(&mut lane.upload))
    .parallel_flow("compute", |lane, _| Ok(&mut lane.compute))
    .serial_flow("download", |lane, _| Ok(&mut lane.download))
    .serial("show", move |lane, ()| {
        let row = &lane.output.read()[..WIDTH];
        seen.store(digest(seen.load(Relaxed), row.iter().copied()), Relaxed);
        Ok(())
    });

    let seen = first_rows.clone();
    let outcome = move || Ok(Outcome::exact(digest(seen.load(Relaxed), lower_rows.to_vec()?)));
    Ok(Trial::new(flow! { frames = frames.into_task(); }?, outcome).with_reset(move || {
        first_rows.store(0, Relaxed);
        Ok(())
    }))
}
