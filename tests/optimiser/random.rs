//! Seeded random flows, each run with the optimiser off and on.

use super::{axpy, gpu_like, rotate};
use crate::common::device;
use fastrand::Rng;
use taskflow_rt::algorithms::{dot, filter, inclusive_scan, reduce};
use taskflow_rt::prelude::*;
use taskflow_rt::{Optimiser, Result};

/// The buffers of words: those on the device, those on the host, and the temporaries.
const ON_DEVICE: usize = 4;
const READABLE: usize = ON_DEVICE + 2;
const ALL: usize = READABLE + 2;
/// Views start so far into their buffers, at most.
const SLACK: usize = 4;

/// Elements of every awkward size.
struct Odd {
    bytes: Buffer<u8>,
    triples: Buffer<[u8; 3]>,
    halves: Buffer<[u16; 3]>,
    floats: Buffer<f64>,
}

struct World {
    rng: Rng,
    len: usize,
    device: Device,
    words: Vec<View<u32>>,
    /// Those on the device as a whole, which a loop swaps by renaming them.
    wholes: Vec<Buffer<u32>>,
    /// Whether each can be read at this point of a run.
    has_contents: [bool; ALL],
    odd: Odd,
    scalars: [Scalar<u32>; 2],
    count: Scalar<usize>,
    total: Scalar<f64>,
    /// Tasks, and the buffers that they write.
    handles: Vec<(super::AxpyHandle, usize)>,
}

impl World {
    fn new(device: &Device, len: usize, seed: u64) -> Result<Self> {
        let (mut rng, mut wholes) = (Rng::with_seed(seed), Vec::new());
        let make = |number| {
            let values = Vec::from_iter((0..len + SLACK).map(|_| rng.u32(..)));
            match number {
                ..ON_DEVICE => {
                    wholes.push(device.upload(&values)?);
                    wholes[number].slice(..)
                }
                ON_DEVICE..READABLE => Host::from(values).slice(..),
                _ => device.temporary(len)?.slice(..),
            }
        };
        let long = len + SLACK;
        Ok(Self {
            words: (0..ALL).map(make).collect::<Result<_>>()?,
            wholes,
            has_contents: std::array::from_fn(|number| number < READABLE),
            odd: Odd {
                bytes: device.zeros(long)?,
                triples: device.zeros(long)?,
                halves: device.zeros(long)?,
                floats: device.zeros(long)?,
            },
            scalars: [device.scalar(3)?, device.scalar(5)?],
            count: device.scalar(0)?,
            total: device.scalar(0.0)?,
            device: device.clone(),
            handles: Vec::new(),
            rng,
            len,
        })
    }

    /// Mostly from the start, so that most neighbours can be fused.
    fn range(&mut self) -> std::ops::Range<usize> {
        let start = self.rng.usize(..8 * SLACK).saturating_sub(7 * SLACK - 1);
        start..start + self.len
    }

    fn view(&mut self, number: usize) -> Result<View<u32>> {
        let range = if number < READABLE { self.range() } else { 0..self.len };
        self.words[number].slice(range)
    }

    fn pick(&mut self, test: impl Fn(usize) -> bool) -> usize {
        self.rng.choice(Vec::from_iter((0..ALL).filter(|&number| test(number)))).unwrap()
    }

    fn add_task(&mut self, builder: &mut FlowBuilder<'static>, depth: usize) -> Result<()> {
        let (known, on) = (self.has_contents, self.device.clone());
        let from = self.pick(|number| known[number]);
        let to = self.pick(|number| number != from);
        let (x, mut y, salt) = (self.view(from)?, self.view(to)?, self.rng.u32(..));
        let (some, other, scalar) = (self.range(), self.range(), self.rng.usize(..2));
        macro_rules! add {
            ($task:expr) => {
                builder.add("", $task.on(&on))
            };
        }
        let Odd { bytes, triples, halves, floats } = &self.odd;
        match self.rng.u8(..24) {
            0..3 if known[to] => self.handles.push((add!(axpy(salt, &x, &mut y)), to)),
            3 if known[to] => _ = add!(axpy(&self.scalars[scalar], &x, &mut y)),
            4 if known[to] => {
                _ = add!(for_each((&x, &mut y), |x, y| if x % 3 == 0 {
                    *y = *x
                }))
            }
            5 if known[to] && from < ON_DEVICE && to < ON_DEVICE => {
                _ = add!(swap(&mut self.view(from)?, &mut y))
            }
            6 => _ = add!(reduce(&x, &mut self.scalars[scalar], 1, u32::wrapping_add)),
            7 => {
                _ =
                    add!(single(&mut self.scalars[scalar], |value| *value =
                        value.rotate_left(3) | 1))
            }
            8 => {
                let parts = (&x, &mut bytes.slice(some)?, &mut triples.slice(other)?);
                add!(for_each(parts, |x, byte, triple| {
                    *triple = [*byte, triple[2] ^ (x >> 8) as u8, triple[0]];
                    *byte = *x as u8;
                }));
            }
            9 => {
                let parts = (
                    &triples.slice(some.clone())?,
                    &mut halves.slice(other)?,
                    &mut floats.slice(some)?,
                );
                add!(for_each(parts, |triple, halves, float| {
                    *float = *float * 0.5 + f64::from(halves[1]) / 7.0;
                    *halves =
                        [halves[2], u16::from_le_bytes([triple[0], triple[1]]), triple[2].into()];
                }));
            }
            10 => _ = add!(dot(&floats.slice(some)?, &floats.slice(other)?, &mut self.total)),
            11 if known[to] && to < READABLE => {
                add!(filter(&x, &mut y, &mut self.count, |x| x % 3 == 0));
            }
            12 | 13 if depth < 2 => {
                self.add_control(builder, depth)?;
                self.has_contents = known;
            }
            14..17 if depth > 0 && from < ON_DEVICE && to < ON_DEVICE => {
                let [a, b] = self.wholes.get_disjoint_mut([from, to]).unwrap();
                builder.add("", swap(a, b));
            }
            kind => {
                self.has_contents[to] = true;
                match kind % 7 {
                    0 => _ = add!(fill(&mut y, salt)),
                    1 => _ = add!(rotate(&x, &mut y)),
                    2 => _ = add!(inclusive_scan(&x, &mut y, u32::wrapping_add)),
                    3 => {
                        let inputs = (&x, &bytes.slice(some)?, &halves.slice(other)?);
                        add!(transform(inputs, &mut y, |x, byte, halves| x
                            ^ u32::from(byte)
                            ^ u32::from(halves[2]) << 9));
                    }
                    _ => {
                        builder.add("", copy(&x, &mut y));
                        if self.rng.u8(..3) == 0 {
                            builder.add("", copy(&y, &mut x.slice(..)?));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn add_control(&mut self, builder: &mut FlowBuilder<'static>, depth: usize) -> Result<()> {
        let (known, passes, mut body) =
            (self.has_contents, self.rng.u32(..7), self.flow(depth + 1)?);
        let mut left = self.device.scalar(0)?;
        builder.add("", fill(&mut left, passes));
        match self.rng.u8(..6) {
            0 => _ = builder.add("", repeat(passes, body)),
            1 => _ = builder.add("", repeat(&left, body)),
            2 => _ = builder.add("", nest(body)),
            3 => {
                self.has_contents = known;
                let mut is_odd = self.device.scalar(false)?;
                builder.add(
                    "",
                    single((&self.scalars[0], &mut is_odd), |value, is_odd| {
                        *is_odd = value & 2 > 0
                    }),
                );
                builder.add("", branch(&is_odd, body, self.flow(depth + 1)?));
            }
            _ => {
                let mut go = self.device.scalar(false)?;
                builder.add("", fill(&mut go, passes > 0));
                let state = (&mut left, &mut go, &mut self.scalars[1]);
                body.add(
                    "",
                    single(state, |left, go, value| {
                        (*left, *value) = (left.wrapping_sub(1), value.wrapping_add(*left));
                        *go = *left > 0;
                    }),
                );
                builder.add("", repeat_while(&go, body));
            }
        }
        Ok(())
    }

    fn flow(&mut self, depth: usize) -> Result<FlowBuilder<'static>> {
        let mut builder = FlowBuilder::new();
        builder.infer_edges();
        (0..self.rng.usize(2..[14, 9, 4][depth]))
            .try_for_each(|_| self.add_task(&mut builder, depth))?;
        Ok(builder)
    }

    /// What a program might do between runs.
    fn disturb(&mut self) -> Result<()> {
        let (number, value) = (self.rng.usize(..READABLE), self.rng.u32(..));
        self.words[number].slice(..self.len / 2)?.fill(value)?;
        if let Some(at) = self.rng.choice(0..self.handles.len()) {
            let to = self.handles[at].1;
            let from = self.pick(|number| number < READABLE && number != to);
            let (x, rebinds) = (self.view(from)?, self.rng.bool());
            self.handles[at].0.set_a(value);
            if rebinds {
                self.handles[at].0.set_x(&x);
            }
        }
        Ok(())
    }

    /// All that can be read, as words.
    fn contents(&self) -> Result<Vec<Vec<u64>>> {
        fn words<T: DeviceCopy>(
            data: &impl Data<Element = T>,
            word: impl Fn(T) -> u64,
        ) -> Result<Vec<u64>> {
            Ok(data.to_vec()?.into_iter().map(word).collect())
        }
        let Odd { bytes, triples, halves, floats } = &self.odd;
        let others = [
            words(bytes, u64::from),
            words(triples, |[a, b, c]| u32::from_le_bytes([a, b, c, 0]).into()),
            words(halves, |parts| parts.iter().fold(0, |all, &part| all << 16 | u64::from(part))),
            words(floats, f64::to_bits),
            words(&self.total, f64::to_bits),
            words(&self.count, |count| count as u64),
        ];
        let scalars = self.scalars.iter().map(|scalar| words(scalar, u64::from));
        self.words[..READABLE]
            .iter()
            .map(|data| words(data, u64::from))
            .chain(scalars)
            .chain(others)
            .collect()
    }
}

/// Returns how many kernels were fused.
fn compare(device: &Device, len: usize, seed: u64) -> Result<usize> {
    let executor = Executor::with_threads(2)?;
    let start = |optimiser| {
        let mut world = World::new(device, len, seed)?;
        let mut flow = world.flow(0)?.build()?;
        flow.set_optimiser(optimiser);
        Result::<_>::Ok((world, flow))
    };
    let mut both = [start(Optimiser::Off)?, start(Optimiser::Eager)?];
    let fused = both[1].1.explain()?.matches("fused on").count();
    for run in 0..3 {
        // A rebinding may make a race, and then both refuse to run.
        let [plain, optimised] = both.each_mut().map(|(world, flow)| {
            let outcome = executor.run(flow).map_err(|error| error.kind());
            let contents = world.contents().unwrap();
            world.disturb().unwrap();
            (outcome, contents)
        });
        assert!(run > 0 || plain.0.is_ok(), "seed {seed}: {:?}", plain.0);
        assert!(
            plain == optimised,
            "seed {seed}, length {len}, run {run}:\n{}",
            both[1].1.explain().unwrap_or_default()
        );
    }
    Ok(fused)
}

#[test]
fn short_flows_give_the_same_bits() -> Result<()> {
    let fused: Result<usize> =
        (0..150).map(|seed| compare(&device(), [1, 5, 300][seed as usize % 3], seed)).sum();
    assert!(fused? > 150);
    Ok(())
}

#[test]
fn long_flows_give_the_same_bits() -> Result<()> {
    let seeds = if device().is_gpu() { 200..260 } else { 200..208 };
    let fused: Result<usize> =
        seeds.map(|seed| compare(&device(), [66_560, 70_001][seed as usize % 2], seed)).sum();
    assert!(fused? > 8);
    Ok(())
}

#[test]
fn flows_that_feed_algorithms_give_the_same_bits() -> Result<()> {
    let fused: Result<usize> = (300..320).map(|seed| compare(&gpu_like(), 1030, seed)).sum();
    assert!(fused? > 20);
    Ok(())
}
