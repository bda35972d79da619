//! Seeded random flows with loops, branches, swaps and prefixes, against a sequential interpreter.

mod common;

use common::{WITHOUT_TURN, device, is_alone, run_alone};
use fastrand::Rng;
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

const LEN: usize = 40;
/// Arrays are numbered: first the buffers, then two on the host.
const BUFFERS: usize = 4;
const ARRAYS: usize = BUFFERS + 2;
/// Each number stays below its limit. The first two steer, and the others are lengths.
const LIMITS: [usize; 4] = [4, 4, LEN + 1, LEN + 1];
/// The most passes of a `while`.
const FUEL: u32 = 3;

#[kernel]
fn mix(salt: u32, x: &u32, y: &mut u32) {
    *y = mixed(salt, *x, *y);
}

fn mixed(salt: u32, x: u32, y: u32) -> u32 {
    (x ^ y.rotate_left(5)).wrapping_mul(0x9e37_79b1).wrapping_add(salt).rotate_left(16)
}

/// What branches and `while` loops ask of an array.
fn holds(array: &[u32]) -> bool {
    array[0] % 3 != 1
}

#[derive(Clone, Copy, Debug)]
enum Part {
    All,
    Tail(usize),
    EveryOther,
    /// Its length is in this number.
    Prefix(usize),
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Kernel(u32),
    Cpu(u32),
    Subflow(u32),
    Copy,
    Swap,
}

#[derive(Debug)]
enum Step {
    Pair {
        work: Work,
        from: usize,
        to: usize,
        part: Part,
    },
    Measure {
        array: usize,
        number: usize,
    },
    /// Swaps this number and the next.
    SwapNumbers(usize),
    Times(i8, Vec<Step>),
    Repeat {
        number: usize,
        body: Vec<Step>,
    },
    While {
        array: usize,
        body: Vec<Step>,
    },
    Branch {
        array: usize,
        by_closure: bool,
        arms: [Vec<Step>; 2],
    },
    /// The arms are for 0, and for 2 and above.
    Switch {
        number: usize,
        arms: [Vec<Step>; 2],
    },
    Nest(Vec<Step>),
    /// A flow of its own, nested twice.
    Twice(Vec<Step>),
}

struct Generator {
    rng: Rng,
    has_cpu_tasks: bool,
}

impl Generator {
    fn block(&mut self, depth: usize, least: usize) -> Vec<Step> {
        (0..self.rng.usize(least..least + 5)).map(|_| self.step(depth)).collect()
    }

    fn two_of(&mut self, count: usize) -> (usize, usize) {
        let first = self.rng.usize(..count);
        (first, (first + self.rng.usize(1..count)) % count)
    }

    fn step(&mut self, depth: usize) -> Step {
        let (array, number) = (self.rng.usize(..ARRAYS), self.rng.usize(..2));
        let by_closure = self.has_cpu_tasks && array >= BUFFERS;
        let (times, choice) = (self.rng.i8(-1..5), self.rng.u8(..if depth == 0 { 13 } else { 21 }));
        let mut body = |least| self.block(depth - 1, least);
        match choice {
            0..8 => self.pair(),
            8..10 => {
                let (from, to) = self.two_of(BUFFERS);
                Step::Pair { work: Work::Swap, from, to, part: Part::All }
            }
            10..12 => Step::Measure { array, number: self.rng.usize(..LIMITS.len()) },
            12 => Step::SwapNumbers(2 * number),
            13 => Step::Times(times, body(1)),
            14 => Step::Repeat { number, body: body(1) },
            15 | 16 => Step::While { array, body: body(0) },
            17 => Step::Branch { array, by_closure, arms: [body(0), body(0)] },
            18 => Step::Switch { number, arms: [body(0), body(0)] },
            19 => Step::Nest(body(0)),
            _ => Step::Twice(body(1)),
        }
    }

    fn pair(&mut self) -> Step {
        let ((from, to), salt) = (self.two_of(ARRAYS), self.rng.u32(..));
        let work = match self.rng.u8(..if self.has_cpu_tasks { 9 } else { 6 }) {
            0..4 => Work::Kernel(salt),
            4 => Work::Copy,
            5 => Work::Swap,
            6 => Work::Subflow(salt),
            _ => Work::Cpu(salt),
        };
        let part = match self.rng.u8(..6) {
            0 => Part::Tail(self.rng.usize(..=LEN)),
            1 if !matches!(work, Work::Cpu(_)) => Part::EveryOther,
            2 | 3 => Part::Prefix(self.rng.usize(2..4)),
            _ => Part::All,
        };
        let (from, to) = match work {
            Work::Cpu(_) => (BUFFERS + from % 2, BUFFERS + (from + 1) % 2),
            _ => (from, to),
        };
        Step::Pair { work, from, to, part }
    }
}

#[derive(PartialEq, Debug)]
struct Model {
    arrays: Vec<Vec<u32>>,
    numbers: Vec<usize>,
}

impl Model {
    fn run(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.step(step));
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Pair { work, from, to, part } => {
                let places = match part {
                    Part::All => (0..LEN).step_by(1),
                    Part::Tail(start) => (start..LEN).step_by(1),
                    Part::EveryOther => (0..LEN).step_by(2),
                    Part::Prefix(number) => (0..self.numbers[number]).step_by(1),
                };
                let [x, y] = self.arrays.get_disjoint_mut([from, to]).unwrap();
                places.for_each(|i| match work {
                    Work::Kernel(salt) | Work::Cpu(salt) | Work::Subflow(salt) => {
                        y[i] = mixed(salt, x[i], y[i])
                    }
                    Work::Copy => y[i] = x[i],
                    Work::Swap => std::mem::swap(&mut x[i], &mut y[i]),
                });
            }
            Step::Measure { array, number } => {
                self.numbers[number] = self.arrays[array][0] as usize % LIMITS[number]
            }
            Step::SwapNumbers(number) => self.numbers.swap(number, number + 1),
            Step::Times(times, ref body) => (0..times).for_each(|_| self.run(body)),
            Step::Repeat { number, ref body } => {
                (0..self.numbers[number]).for_each(|_| self.run(body))
            }
            Step::While { array, ref body } => {
                let mut fuel = FUEL;
                while fuel > 0 && holds(&self.arrays[array]) {
                    self.run(body);
                    fuel -= 1;
                }
            }
            Step::Branch { array, ref arms, .. } => {
                self.run(&arms[usize::from(!holds(&self.arrays[array]))])
            }
            Step::Switch { number, ref arms } => match self.numbers[number] {
                0 => self.run(&arms[0]),
                1 => {}
                _ => self.run(&arms[1]),
            },
            Step::Nest(ref body) => self.run(body),
            Step::Twice(ref body) => (0..2).for_each(|_| self.run(body)),
        }
    }
}

/// The data of a [`Model`], for tasks.
struct Memory {
    buffers: Vec<Buffer<u32>>,
    hosts: Vec<Host<u32>>,
    numbers: Vec<Scalar<usize>>,
}

impl Memory {
    fn new(Model { arrays, numbers }: &Model) -> Result<Self> {
        let (buffers, hosts) = arrays.split_at(BUFFERS);
        Ok(Self {
            buffers: buffers.iter().map(|array| device().upload(array)).collect::<Result<_>>()?,
            hosts: hosts.iter().cloned().map(Host::from).collect(),
            numbers: numbers.iter().map(|&value| device().scalar(value)).collect::<Result<_>>()?,
        })
    }

    fn read(&self) -> Result<Model> {
        let arrays = (0..ARRAYS).map(|array| self.view(array, Part::All)?.to_vec());
        let numbers = self.numbers.iter().map(Scalar::get);
        Ok(Model {
            arrays: arrays.collect::<Result<_>>()?,
            numbers: numbers.collect::<Result<_>>()?,
        })
    }

    fn view(&self, array: usize, part: Part) -> Result<View<u32>> {
        let all = match array.checked_sub(BUFFERS) {
            Some(host) => self.hosts[host].slice(..)?,
            None => self.buffers[array].slice(..)?,
        };
        match part {
            Part::All => Ok(all),
            Part::Tail(start) => all.slice(start..),
            Part::EveryOther => all.step_by(2),
            Part::Prefix(number) => all.prefix(&self.numbers[number]),
        }
    }

    fn block(&mut self, steps: &[Step]) -> Result<FlowBuilder<'static>> {
        let mut builder = FlowBuilder::new();
        builder.infer_edges();
        steps.iter().try_for_each(|step| self.add(&mut builder, step))?;
        Ok(builder)
    }

    fn add(&mut self, builder: &mut FlowBuilder<'static>, step: &Step) -> Result<()> {
        match *step {
            // Only a swap of whole buffers is done by renaming.
            Step::Pair { work, from, to, part: Part::All }
                if from.max(to) < BUFFERS && !matches!(work, Work::Subflow(_)) =>
            {
                let [x, y] = self.buffers.get_disjoint_mut([from, to]).unwrap();
                add_device_work(builder, work, x, y);
            }
            Step::Pair { work, from, to, part } => {
                let (mut x, mut y) = (self.view(from, part)?, self.view(to, part)?);
                match work {
                    Work::Cpu(salt) => {
                        let task = cpu((&x, &mut y), move |x, y| {
                            y.iter_mut().zip(x).for_each(|(y, &x)| *y = mixed(salt, x, *y))
                        });
                        builder.add("cpu", task);
                    }
                    Work::Subflow(salt) => {
                        let task = subflow((&x, &mut y), move |x, y| {
                            flow! { mix = mix(salt, x, y).on(&device()); }
                        });
                        builder.add("subflow", task);
                    }
                    _ => add_device_work(builder, work, &mut x, &mut y),
                }
            }
            Step::Measure { array, number } => {
                let array = self.view(array, Part::All)?;
                let arguments = (&array, Value(LIMITS[number]), &mut self.numbers[number]);
                let task = single(arguments, |x, limit, number| *number = x[0] as usize % limit);
                builder.add("measure", task);
            }
            Step::SwapNumbers(number) => {
                let [a, b] = self.numbers.get_disjoint_mut([number, number + 1]).unwrap();
                builder.add("swap numbers", swap(a, b));
            }
            Step::Times(times, ref body) => {
                builder.add("times", repeat(times, self.block(body)?));
            }
            Step::Repeat { number, ref body } => {
                let body = self.block(body)?;
                builder.add("repeat", repeat(&self.numbers[number], body));
            }
            Step::While { array, ref body } => {
                let (array, mut body) = (self.view(array, Part::All)?, self.block(body)?);
                let (mut fuel, mut go) = (device().scalar(0)?, device().scalar(false)?);
                builder.add("refuel", fill(&mut fuel, FUEL + 1));
                for builder in [&mut *builder, &mut body] {
                    let test = single((&array, &mut fuel, &mut go), |x, fuel, go| {
                        *fuel -= 1;
                        *go = *fuel > 0 && holds(x);
                    });
                    builder.add("test", test);
                }
                builder.add("while", repeat_while(&go, body));
            }
            Step::Branch { array, by_closure, ref arms } => {
                let (yes, no) = (self.block(&arms[0])?, self.block(&arms[1])?);
                let (array, mut go) = (self.view(array, Part::All)?, device().scalar(false)?);
                if by_closure {
                    builder.add("branch", branch(cpu(&array, |x| Ok(holds(x))), yes, no));
                } else {
                    builder.add("test", single((&array, &mut go), |x, go| *go = holds(x)));
                    builder.add("branch", branch(&go, yes, no));
                }
            }
            Step::Switch { number, ref arms } => {
                let arms =
                    [Arm::new(..1, self.block(&arms[0])?), Arm::new(2.., self.block(&arms[1])?)];
                builder.add("switch", switch(&self.numbers[number], arms));
            }
            Step::Nest(ref body) => {
                builder.add("nest", nest(self.block(body)?));
            }
            Step::Twice(ref body) => {
                let flow = self.block(body)?.build()?;
                builder.add("first", nest(&flow));
                builder.add("second", nest(&flow));
            }
        }
        Ok(())
    }
}

fn add_device_work<D>(builder: &mut FlowBuilder<'_>, work: Work, x: &mut D, y: &mut D)
where
    D: Data<Element = u32>,
{
    match work {
        Work::Kernel(salt) => _ = builder.add("mix", mix(salt, &*x, y).on(&device())),
        Work::Copy => _ = builder.add("copy", copy(x, y).on(&device())),
        Work::Swap => _ = builder.add("swap", swap(x, y).on(&device())),
        Work::Cpu(_) | Work::Subflow(_) => unreachable!("it runs on the host"),
    }
}

fn agree(seeds: std::ops::Range<u64>, has_cpu_tasks: bool) -> Result<()> {
    let executors = [Executor::with_threads(1)?, Executor::with_threads(4)?];
    for seed in seeds {
        let mut generator = Generator { rng: Rng::with_seed(seed), has_cpu_tasks };
        let (steps, mut rng) = (generator.block(3, 3), generator.rng);
        let mut model = Model {
            arrays: (0..ARRAYS).map(|_| (0..LEN).map(|_| rng.u32(..)).collect()).collect(),
            numbers: LIMITS.map(|limit| rng.usize(..limit)).into(),
        };
        let mut memory = Memory::new(&model)?;
        let blame = |error: &_| eprintln!("seed {seed}: {error}\n{steps:#?}");
        let mut flow = memory.block(&steps).and_then(FlowBuilder::build).inspect_err(blame)?;
        for run in 0..4 {
            executors[run % 2].run(&mut flow).inspect_err(blame)?;
            model.run(&steps);
            assert_eq!(memory.read()?, model, "seed {seed}, run {run}: {steps:#?}");

            let number = rng.usize(..LIMITS.len());
            model.numbers[number] = rng.usize(..LIMITS[number]);
            memory.numbers[number].set(model.numbers[number])?;
        }
    }
    Ok(())
}

#[test]
fn flows_wholly_on_the_device_agree_with_the_interpreter() -> Result<()> {
    agree(0..150, false)
}

#[test]
fn flows_with_cpu_tasks_agree_with_the_interpreter() -> Result<()> {
    agree(1000..1150, true)
}

#[test]
fn flows_that_the_host_steers_agree_with_the_interpreter() -> Result<()> {
    if !is_alone() {
        run_alone("flows_that_the_host_steers_agree_with_the_interpreter", &[WITHOUT_TURN]);
        return Ok(());
    }
    agree(2000..2050, false)
}
