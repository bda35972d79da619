//! Our side of a case: a flow, and how its result is checked against the peer's.

use crate::measure::{Result, absorb, timed};
use taskflow_rt::Optimiser;
use taskflow_rt::prelude::*;

pub(super) struct Setting<'a> {
    pub(super) device: &'a Device,
    pub(super) executor: &'a Executor,
    pub(super) size: usize,
}

pub(super) type Workload = fn(&Setting<'_>) -> Result<Trial>;

/// Every flow passes through here before it is timed. It gets the plan that it would reach by itself
/// once its kernels were compiled.
pub(super) fn warm_up(executor: &Executor, flow: &mut Flow<'_>) -> Result {
    flow.set_optimiser(Optimiser::Eager);
    executor.run(flow)?;
    Ok(())
}

/// As `Outcome` in `../../peers/flows/request.cuh`.
pub(super) struct Outcome {
    /// Of the results that are the same on both sides.
    pub(super) digest: u64,
    /// A sum of those that depend on rounding.
    pub(super) estimate: f64,
    /// How far the peer's estimate may be from that, as a fraction of it.
    pub(super) tolerance: f64,
}

impl Outcome {
    pub(super) fn exact(digest: u64) -> Self {
        Self { digest, estimate: 0.0, tolerance: 0.0 }
    }
}

pub(super) fn digest(start: u64, words: impl IntoIterator<Item = u32>) -> u64 {
    words.into_iter().map(u64::from).fold(start, absorb)
}

pub(super) fn digest_of_floats(start: u64, data: &impl Data<Element = f32>) -> Result<u64> {
    Ok(digest(start, data.to_vec()?.into_iter().map(f32::to_bits)))
}

pub(super) fn squared_length<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    values.iter().map(|&value| value.into() * value.into()).sum()
}

pub(super) struct Trial {
    pub(super) flow: Flow<'static>,
    outcome: Box<dyn Fn() -> Result<Outcome>>,
    reset: Box<dyn FnMut() -> taskflow_rt::Result<()>>,
    resets_each_run: bool,
}

impl Trial {
    /// For a flow whose runs all have the same result.
    pub(super) fn new<H>(
        flow: Flow<'static, H>,
        outcome: impl Fn() -> Result<Outcome> + 'static,
    ) -> Self {
        Self {
            flow: flow.with_handles(()),
            outcome: Box::new(outcome),
            reset: Box::new(|| Ok(())),
            resets_each_run: false,
        }
    }

    /// For a flow that changes its inputs. `reset` puts them back before a run that is checked.
    pub(super) fn with_reset(
        self,
        reset: impl FnMut() -> taskflow_rt::Result<()> + 'static,
    ) -> Self {
        Self { reset: Box::new(reset), ..self }
    }

    /// Also resets before each run that is timed, outside its time.
    pub(super) fn before_each_run(self) -> Self {
        Self { resets_each_run: true, ..self }
    }

    pub(super) fn start(setting: &Setting<'_>, workload: Workload) -> Result<Self> {
        let mut trial = workload(setting)?;
        (trial.reset)()?;
        warm_up(setting.executor, &mut trial.flow)?;
        Ok(trial)
    }

    /// The microseconds of one run.
    pub(super) fn time(&mut self, executor: &Executor) -> Result<f64> {
        if self.resets_each_run {
            (self.reset)()?;
        }
        Ok(timed(|| executor.run(&mut self.flow))?.1)
    }

    /// That of one more run, from the first inputs.
    pub(super) fn outcome(&mut self, executor: &Executor) -> Result<Outcome> {
        (self.reset)()?;
        executor.run(&mut self.flow)?;
        (self.outcome)()
    }

    /// Compares one more run with the peer's digest and the bits of its estimate.
    pub(super) fn check(&mut self, executor: &Executor, [digest, bits]: [u64; 2]) -> Result {
        let (ours, estimate) = (self.outcome(executor)?, f64::from_bits(bits));
        let is_close = (ours.estimate - estimate).abs() <= ours.tolerance * ours.estimate.abs();
        if ours.digest == digest && is_close {
            return Ok(());
        }
        let (ours, theirs) = ((ours.digest, ours.estimate), (digest, estimate));
        Err(format!("our result is {ours:?}, and the peer's is {theirs:?}").into())
    }
}
