//! What the executor does at each step of a level: take permits, run a task, drive a loop.

use super::{Around, Bound, Level, Nest};
use crate::activity;
use crate::describe::{Binding, Form, Key, Role};
use crate::error::Result;
use crate::executor::{Context, Job, Rendezvous, Schedule, Started};
use crate::plan::Step;
use crate::run::script::{Control, Entry};
use crate::sync::lock;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// How far a task with extras has got.
#[derive(Default)]
pub(super) struct Progress {
    /// Where it waits for a permit.
    rendezvous: Rendezvous,
    /// The permits that it has, or is waiting for.
    permits: Cell<usize>,
    /// It has them all, and has started.
    admitted: Cell<bool>,
    /// The body that is running.
    body: Cell<usize>,
    /// The passes that a `repeat` has yet to start, or the runs of the body that restores.
    left: Cell<u64>,
    has_yielded: Cell<bool>,
}

// SAFETY: only the worker that has the task's step touches the cells.
unsafe impl Sync for Progress {}

/// Only to be executed while its runner holds the data.
impl Job for Level {
    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    unsafe fn start(&self, step: u32, context: &dyn Context) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.bound.is_empty() && self.observed.is_none() {
                self.call(step, &[])
            } else {
                self.advance(step, true, context)
            }
        }
    }

    unsafe fn resume(&self, step: u32, context: &dyn Context) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        unsafe { self.advance(step, false, context) }
    }
}

/// For each of these, the caller has the step, and `first` tells whether that is starting.
impl Level {
    pub(super) fn entry(&self, task: u32) -> Option<(&Entry, &Bound)> {
        let number = self.script.tasks.number(task)?;
        Some((&self.script.tasks.entries[number], &self.bound[number]))
    }

    /// Brackets the step's work with its permits.
    #[inline(never)]
    unsafe fn advance(
        &self,
        number: u32,
        first: bool,
        context: &dyn Context,
    ) -> Result<Started<'_>> {
        let step =
            self.plan.as_ref().map_or(Step::Task(number), |plan| plan.steps[number as usize]);
        // A device task that has semaphores is alone in its group.
        let task = match (step, &self.plan) {
            (Step::Group(group), Some(plan)) => plan.groups[group as usize].tasks[0],
            (Step::Task(task) | Step::Group(task), _) => task,
        };
        let guarded = self
            .entry(task)
            .and_then(|(entry, bound)| Some((entry.semaphores(), bound.nest.as_ref()?)));
        // SAFETY: the caller's promise. The job is running, so its stop is alive.
        unsafe {
            let work = |first| match &self.observed {
                None => self.work(step, first, context),
                Some(observed) => self.work_observed(observed, (step, first), context),
            };
            let Some((semaphores @ [_, ..], nest)) = guarded else {
                return work(first);
            };
            let (Progress { rendezvous, permits, admitted, .. }, stop) =
                (&nest.progress, self.schedule.stop());
            // What passes this once always does, so it cannot fail while the step has permits.
            semaphores
                .iter()
                .try_for_each(|semaphore| context.want(semaphore))
                .map_err(self.script.outline.blame(task))?;
            while let Some(semaphore) = semaphores.get(permits.get()) {
                permits.set(permits.get() + 1);
                if !semaphore.take(stop, || context.wakeup(number, rendezvous)) {
                    return Ok(Started::Paused(rendezvous));
                }
            }
            let outcome = match admitted.replace(true) {
                true => work(false),
                false => stop.check().and_then(|()| work(true)),
            };
            if let Ok(Started::Done) | Err(_) = outcome {
                permits.set(0);
                admitted.set(false);
                semaphores.iter().for_each(|semaphore| semaphore.give_back());
            }
            outcome
        }
    }

    pub(super) unsafe fn work(
        &self,
        step: Step,
        first: bool,
        context: &dyn Context,
    ) -> Result<Started<'_>> {
        // SAFETY: the caller's promise, and the runner has prepared the graphs.
        unsafe {
            let task = match step {
                Step::Task(task) => task,
                Step::Group(group) if first => {
                    let graph = &self.graphs[group as usize];
                    graph.last_run.store(self.run, Relaxed);
                    return graph.start(self.schedule.stop());
                }
                Step::Group(group) => return self.graphs[group as usize].resume(),
            };
            let Some((entry, bound)) = self.entry(task) else {
                return if first { self.call(task, &[]) } else { self.finish(task) };
            };
            bound.last_run.store(self.run, Relaxed);
            match (entry.control(), &bound.nest) {
                (Some(control), Some(nest)) => {
                    self.drive(task, bound, (control, nest), first, context)
                }
                _ if first => self.call_with(task, bound),
                _ => self.finish(task),
            }
        }
    }

    #[inline(always)]
    unsafe fn call(&self, task: u32, bindings: &[Option<Binding>]) -> Result<Started<'_>> {
        let (around, mut rest) = (Around { level: self, task }, None);
        // SAFETY: the caller's promise, and the bindings are the task's.
        match activity::catch(|| unsafe {
            self.script.action(task).start(bindings, around, &mut rest)
        }) {
            Ok(()) => Ok(rest.map_or(Started::Done, Started::Child)),
            Err(error) => Err(self.script.outline.blame(task)(error)),
        }
    }

    unsafe fn call_with(&self, task: u32, Bound { arguments, .. }: &Bound) -> Result<Started<'_>> {
        // SAFETY: the caller's promise. A subflow's tasks read the counts themselves.
        unsafe {
            let counted = if arguments.role == Role::Cpu { arguments.counted() } else { Ok(None) };
            let counted = counted.map_err(self.script.outline.blame(task))?;
            self.call(task, &counted.as_ref().unwrap_or(arguments).bindings)
        }
    }

    unsafe fn finish(&self, task: u32) -> Result<Started<'_>> {
        let mut drawing = None;
        // SAFETY: the caller's promise.
        let outcome = activity::catch(|| unsafe { self.script.action(task) }.finish(&mut drawing));
        if let Some(drawing) = drawing {
            lock(&self.built).insert(task, drawing.into());
        }
        outcome.map(|()| Started::Done).map_err(self.script.outline.blame(task))
    }

    /// Starts the next body of a loop, a branch or a nested flow, if there is one.
    unsafe fn drive<'a>(
        &'a self,
        task: u32,
        bound: &Bound,
        (control, nest): (&Control, &'a Nest),
        first: bool,
        context: &dyn Context,
    ) -> Result<Started<'a>> {
        let (Progress { body, left, has_yielded, .. }, blame) =
            (&nest.progress, self.script.outline.blame(task));
        if !first && !has_yielded.take() {
            nest.bodies[body.get()].schedule.take_outcome().map_err(&blame)?;
            if control.form.is_loop() && context.has_other_work() {
                has_yielded.set(true);
                return Ok(Started::Yielded);
            }
        }
        // SAFETY: the caller's promise. The last binding of a condition has its value.
        let decide = || unsafe {
            if bound.arguments.role == Role::Cpu {
                self.call_with(task, bound)?;
            }
            let read = control
                .key
                .zip(bound.arguments.data().last())
                .map(|(key, (_, data))| (key.read)(&data.region));
            read.unwrap_or(Ok(bound.arguments.constant)).map_err(&blame)
        };
        let count_down = || left.get().checked_sub(1).map(|fewer| left.set(fewer)).is_some();
        let passes = control.passes();
        let next = match &control.form {
            Form::Nest => first.then_some(0),
            Form::Switch(cases) => {
                let key: Option<Key> = first.then(decide).transpose()?;
                key.and_then(|key| cases.iter().find(|case| case.keys.contains(&key)))
                    .map(|case| case.body)
            }
            _ if !first && body.get() == passes => count_down().then_some(passes),
            form => {
                // SAFETY: the job is running.
                unsafe { self.schedule.stop() }.check()?;
                let pass = if first { 0 } else { (body.get() + 1) % passes };
                if let (Form::Repeat, true, Some(key)) = (form, first, control.key) {
                    left.set(decide()?.saturating_sub(key.zero));
                }
                if if let Form::Repeat = form { count_down() } else { decide()? != 0 } {
                    Some(pass)
                } else {
                    left.set(pass as u64);
                    count_down().then_some(passes)
                }
            }
        };
        Ok(next
            .inspect(|&next| body.set(next))
            .map_or(Started::Done, |next| Started::Child(&nest.bodies[next])))
    }
}
