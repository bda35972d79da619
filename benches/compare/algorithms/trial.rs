//! Our side of a case: its data, and a flow that chains calls of one algorithm.

use super::elements::{Element, Pattern};
use super::outcome::{Answer, Counted, Outcome};
use crate::measure::Result;
use taskflow_rt::prelude::*;
use taskflow_rt::{Optimiser, Task, TaskId};

pub(super) type Workload = fn(&Setting<'_>) -> Result<Trial>;

pub(super) struct Setting<'a> {
    pub(super) device: &'a Device,
    pub(super) executor: &'a Executor,
    pub(super) size: usize,
    /// They all use the same data, so that of a small case stays in the cache.
    pub(super) calls: usize,
}

impl Setting<'_> {
    pub(super) fn input<T: Element>(&self, pattern: Pattern, seed: usize) -> Result<Buffer<T>> {
        self.input_of(self.size, pattern, seed)
    }

    /// Two inputs whose lengths add up to the size.
    pub(super) fn halves<T: Element>(
        &self,
        pattern: Pattern,
        seed: usize,
    ) -> Result<[Buffer<T>; 2]> {
        let (first, second) = (self.size / 2, self.size.div_ceil(2));
        Ok([self.input_of(first, pattern, seed)?, self.input_of(second, pattern, seed + 1)?])
    }

    fn input_of<T: Element>(&self, len: usize, pattern: Pattern, seed: usize) -> Result<Buffer<T>> {
        let mut data = self.device.zeros::<T>(len)?;
        self.executor.run(&mut flow! {
            draw = for_each((Indices, &mut data), move |i, x| *x = pattern.draw(i.get(), len, seed));
        }?)?;
        Ok(data)
    }

    pub(super) fn output<T: Element>(&self) -> Result<Buffer<T>> {
        Ok(self.device.zeros(self.size)?)
    }

    pub(super) fn answer<T: Answer>(&self) -> Result<Scalar<T>> {
        Ok(self.device.scalar(T::blank())?)
    }

    pub(super) fn counted<O>(&self, data: O) -> Result<Counted<O>> {
        Ok(Counted { data, count: self.answer()? })
    }

    /// Where a call is one task.
    pub(super) fn repeat<O: Outcome + 'static, H: TaskHandle>(
        &self,
        outcome: O,
        call: impl Fn(&mut O) -> Task<'static, H>,
    ) -> Result<Trial> {
        self.chain(outcome, |chain, outcome| chain.then(call(outcome)))
    }

    pub(super) fn chain<O: Outcome + 'static>(
        &self,
        mut outcome: O,
        call: impl Fn(Chain, &mut O) -> Chain,
    ) -> Result<Trial> {
        let chain = (0..self.calls).fold(Chain::default(), |chain, _| call(chain, &mut outcome));
        let mut flow = chain.builder.build()?;
        // It would fuse the calls or overlap their launches, while the peer's run one after another.
        flow.set_optimiser(Optimiser::Off);
        self.executor.run(&mut flow)?;
        Ok(Trial { flow, outcome: Box::new(outcome) })
    }
}

/// Tasks that run one after another, as on a stream.
#[derive(Default)]
pub(super) struct Chain {
    builder: FlowBuilder<'static>,
    last: Option<TaskId>,
}

impl Chain {
    pub(super) fn then(mut self, task: Task<'static, impl TaskHandle>) -> Self {
        let next = self.builder.add("", task).id();
        if let Some(last) = self.last.replace(next) {
            self.builder.precede(&last, &next);
        }
        self
    }
}

/// Its flow has run once.
pub(super) struct Trial {
    pub(super) flow: Flow<'static>,
    outcome: Box<dyn Outcome>,
}

impl Trial {
    /// It clears the outputs and runs again, so it also fails if only a flow's first run works.
    pub(super) fn check(mut self, executor: &Executor, expected: u64) -> Result {
        self.outcome.clear()?;
        executor.run(&mut self.flow)?;
        let digest = self.outcome.digest(executor, usize::MAX)?;
        if digest != expected {
            return Err(format!("void row: digest {digest}, but the peer has {expected}").into());
        }
        Ok(())
    }
}
