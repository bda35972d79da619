//! k-means clustering. Coordinates are whole numbers below 256 and are summed as integers, so the
//! order of the additions does not matter.

use super::trial::{Outcome, Setting, Trial, digest};
use crate::measure::{Result, scramble};
use std::array::from_fn;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use taskflow_rt::prelude::*;

const MOST_PASSES: u32 = 20;
const THREADS: usize = 256;
/// Each cluster has a total for each coordinate, and then its number of points.
const MOST_TOTALS: usize = 32 * (16 + 1);

/// `D` coordinates, aligned for the widest accesses that they fill.
trait Point<const D: usize>: DeviceCopy + Sync {
    fn new(coordinates: [f32; D]) -> Self;
    fn coordinates(self) -> [f32; D];
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(align(8))]
struct Pair([f32; 2]);

impl Point<2> for Pair {
    fn new(coordinates: [f32; 2]) -> Self {
        Self(coordinates)
    }

    fn coordinates(self) -> [f32; 2] {
        self.0
    }
}

impl<const D: usize> Point<D> for Aligned<[f32; D]> {
    fn new(coordinates: [f32; D]) -> Self {
        Self(coordinates)
    }

    fn coordinates(self) -> [f32; D] {
        self.0
    }
}

/// Keeps the `K` centres in shared memory.
#[kernel]
fn assign<P: Point<D>, const D: usize, const K: usize>(
    block: &Block<THREADS>,
    points: &Tile<P, 1, THREADS>,
    centres: &[P],
    clusters: &mut Tile<u32, 1, THREADS>,
    shared: &mut SharedArray<P, K>,
) {
    let centres = block.share(shared, |_, at| centres[at.col]);
    block.map(points, clusters, |_, _, point| {
        let (point, mut nearest) = (point.coordinates(), (0, f32::INFINITY));
        for (number, centre) in centres.iter().enumerate() {
            let centre = centre.coordinates();
            let gaps = (0..D).map(|axis| point[axis] - centre[axis]);
            let distance = gaps.fold(0.0, |sum, gap| gap.mul_add(gap, sum));
            if distance < nearest.1 {
                nearest = (number as u32, distance);
            }
        }
        nearest.0
    });
}

/// Sums in shared memory first.
#[kernel]
fn accumulate<P: Point<D>, const D: usize, const TILE: usize>(
    block: &Block<THREADS>,
    points: &Tile<P, 1, TILE>,
    clusters: &[u32],
    totals: &Atomics<u32>,
    own: &mut SharedArray<u32, MOST_TOTALS>,
) {
    let (first, own) = (points.origin()[1], block.atomics(own, 0));
    block.read(points, |t, at, point| {
        let own = &own.get(t)[clusters[first + at.col] as usize * (D + 1)..][..D + 1];
        for (total, part) in own.iter().zip(point.coordinates()) {
            total.fetch_add(part as u32, Relaxed);
        }
        own[D].fetch_add(1, Relaxed);
    });
    let own = block.settle(own);
    block.local(|t| {
        let totals = totals.get(t);
        for at in (t.rank()..totals.len()).step_by(THREADS) {
            totals[at].fetch_add(own[at], Relaxed);
        }
    });
}

/// An empty cluster's centre stays where it is.
#[kernel]
fn update<P: Point<D>, const D: usize>(
    cluster: Index,
    totals: &[u32],
    centre: &mut P,
    moved: &[AtomicU32],
) {
    let totals = &totals[cluster.get() * (D + 1)..][..D + 1];
    let mean = from_fn(|axis| totals[axis] as f32 / totals[D] as f32);
    if totals[D] > 0 && mean != centre.coordinates() {
        *centre = P::new(mean);
        moved[0].store(1, Relaxed);
    }
}

pub(super) fn in_2d(setting: &Setting<'_>) -> Result<Trial> {
    trial::<Pair, 2, 16, 1024>(setting)
}

pub(super) fn in_16d(setting: &Setting<'_>) -> Result<Trial> {
    trial::<Aligned<[f32; 16]>, 16, 32, 4096>(setting)
}

/// A block sums `TILE` points.
fn trial<P: Point<D>, const D: usize, const K: usize, const TILE: usize>(
    &Setting { device, size, .. }: &Setting<'_>,
) -> Result<Trial> {
    let point = |i| P::new(from_fn(|axis| (scramble(i * D + axis) >> 24) as f32));
    let samples = Vec::from_iter((0..size).map(point));
    let (points, mut centres) = (device.upload(&samples)?, device.upload(&samples[..K])?);
    let (mut clusters, mut totals) = (device.zeros(size)?, device.temporary::<u32>(K * (D + 1))?);
    let (mut moved, mut passes) = (device.scalar(0u32)?, device.scalar(0u32)?);
    let mut unsettled = device.scalar(false)?;
    let flow = flow! {
        #![infer_edges]
        seed = copy(&points.slice(..K)?, &mut centres);
        start = single((&mut passes, &mut unsettled), |passes, go| (*passes, *go) = (0, true));
        cluster = while &unsettled {
            clear = fill(&mut totals, 0);
            assign = assign::<P, D, K>(&points, &centres, &mut clusters);
            accumulate = accumulate::<P, D, TILE>(&points, &clusters, &mut totals);
            update = update::<P, D>(&totals, &mut centres, &mut moved);
            test = single((&mut moved, &mut passes, &mut unsettled), |moved, passes, go| {
                *passes += 1;
                *go = std::mem::take(moved) != 0 && *passes < MOST_PASSES;
            });
        };
    }?;
    Ok(Trial::new(flow, move || {
        let centres = centres.to_vec()?.into_iter().flat_map(P::coordinates).map(f32::to_bits);
        Ok(Outcome::exact(digest(passes.get()?.into(), centres.chain(clusters.to_vec()?))))
    }))
}
