//! A built flow: what it checks and prepares before a run, and what it does at each step.

use super::device_graph::DeviceGraph;
use super::tasks::Bound;
use super::usage::Usage;
use super::{Body, Drawing, Tasks};
use crate::describe::{Arguments, Binding, Outline};
use crate::error::{Error, Result};
use crate::executor::{Job, Schedule, Started};
use crate::plan::{Plan, Step};
use crate::{activity, check, ptx};
use gpu_kernels::kernel::param::Access;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// How much must be done again before the next run. It is lowered only once that has succeeded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    /// At most the tasks in `edited` have new values.
    Values,
    /// Lengths or addresses have changed.
    Calls,
    /// Tasks are bound to other data.
    Bindings,
    /// Tasks have moved to other devices.
    Plan,
}

pub(crate) struct Runner<'a> {
    outline: Arc<Outline>,
    plan: Arc<Plan>,
    schedule: Schedule,
    /// One for each group of the plan. They go before the data that they point to.
    graphs: Vec<DeviceGraph>,
    tasks: Tasks<'a>,
    usage: Usage,
    stale: Stale,
    edited: Vec<u32>,
    /// Former arguments, whose data the graphs may still point to.
    retired: Vec<Arguments>,
    /// Runs begun so far.
    run: u64,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(outline: Outline, tasks: Tasks<'a>) -> Result<Self> {
        ptx::dump_if_asked()?;
        let mut runner = Self {
            plan: Plan::empty().into(),
            outline: outline.into(),
            schedule: Schedule::new(None),
            graphs: Vec::new(),
            tasks,
            usage: Usage::default(),
            stale: Stale::Plan,
            edited: Vec::new(),
            retired: Vec::new(),
            run: 0,
        };
        runner.rebind()?;
        runner.prepare()?;
        Ok(runner)
    }

    /// Takes the flow's data and makes it ready to be executed. If this succeeds,
    /// [`end`](Self::end) must follow.
    pub(crate) fn begin(&mut self) -> Result<()> {
        self.take_edits();
        self.rebind()?;
        self.usage.acquire()?;
        // Only now can the lengths no longer change.
        if self.usage.note_lengths() {
            self.stale = self.stale.max(Stale::Calls);
        }
        self.run += 1;
        self.prepare()
            .and_then(|()| self.usage.check_poison(&self.outline))
            .inspect_err(|_| self.usage.release())
    }

    /// Gives the data back, poisoned if the run failed after it began to write it.
    pub(crate) fn end(&mut self, outcome: Result<()>) -> Result<()> {
        match &outcome {
            Ok(()) => self.usage.heal(),
            Err(error) => self.poison(error),
        }
        self.usage.release();
        outcome
    }

    /// The output of a skipped task is poisoned too, or that of an earlier run would pass for it.
    fn poison(&self, error: &Error) {
        for bound in &self.tasks.bound {
            let last_run =
                bound.seat.map_or(&bound.last_run, |(group, _)| &self.graphs[group].last_run);
            let started = last_run.load(Relaxed) == self.run;
            for (_, Binding { region, access }) in bound.arguments.data() {
                let is_own_output = *access == Access::Overwrite && region.storage.is_output();
                if (started && *access != Access::Read) || is_own_output {
                    region.storage.poison(error);
                }
            }
        }
    }

    fn take_edits(&mut self) {
        self.tasks.edits.take(&mut self.edited);
        for &number in &self.edited {
            let bound = &mut self.tasks.bound[number as usize];
            if let Some(former) = bound.shared.apply_to(&mut bound.arguments) {
                self.retired.push(former);
                self.stale = self.stale.max(Stale::Bindings);
            }
        }
    }

    /// The checks and the plan, which depend on what is bound but not on lengths.
    fn rebind(&mut self) -> Result<()> {
        if self.stale < Stale::Bindings {
            return Ok(());
        }
        for bound in &mut self.tasks.bound {
            let blame = self.outline.blame(bound.task);
            let device = check::placement(&bound.arguments).map_err(&blame)?;
            if device != bound.device {
                (bound.device, self.stale) = (device, Stale::Plan);
            }
        }
        if !self.tasks.bound.is_empty() {
            check::races(&self.outline, |task| self.tasks.arguments(task))?;
            self.usage = Usage::of(&self.outline, &self.tasks);
        }
        if self.stale == Stale::Plan {
            self.replan()?;
        }
        self.stale = Stale::Calls;
        Ok(())
    }

    fn replan(&mut self) -> Result<()> {
        let plan = Plan::new(&self.outline, |task| self.tasks.bound(task)?.device.as_ref());
        self.graphs = plan
            .groups
            .iter()
            .map(|group| DeviceGraph::new(&self.outline, group))
            .collect::<Result<_>>()?;
        for (number, group) in plan.groups.iter().enumerate() {
            for (place, &task) in group.tasks.iter().enumerate() {
                let bound =
                    self.tasks.nodes[task as usize].bound.expect("a device task has arguments");
                self.tasks.bound[bound as usize].seat = Some((number, place));
            }
        }
        self.schedule = Schedule::new(Some(plan.dag.clone()));
        self.plan = plan.into();
        Ok(())
    }

    /// Checks shapes, and hands lengths, addresses and values to the graphs.
    fn prepare(&mut self) -> Result<()> {
        if self.stale == Stale::Values && self.edited.is_empty() {
            return Ok(());
        }
        let all = std::mem::replace(&mut self.stale, Stale::Calls) == Stale::Calls;
        let prepare = |bound: &Bound| {
            match bound.seat {
                Some((group, place)) => self.graphs[group].prepare(place, &bound.arguments),
                None => check::shape(&bound.arguments).map(drop),
            }
            .map_err(self.outline.blame(bound.task))
        };
        match all {
            true => self
                .outline
                .order
                .iter()
                .filter_map(|&task| self.tasks.bound(task))
                .try_for_each(prepare),
            false => self
                .edited
                .iter()
                .map(|&number| &self.tasks.bound[number as usize])
                .try_for_each(prepare),
        }?;
        self.graphs.iter_mut().try_for_each(DeviceGraph::commit)?;
        self.edited.clear();
        self.retired.clear();
        self.stale = Stale::Values;
        Ok(())
    }

    /// The flow as it is planned, with so many levels of the nested flows of its last run.
    pub(crate) fn drawing(&self, levels: usize) -> Drawing {
        let nested = self.tasks.nodes.iter().enumerate().filter_map(|(task, node)| {
            // SAFETY: bodies change only during a run, which has the flow by `&mut`.
            match unsafe { &*node.body.get() } {
                Body::Nested(nested) => {
                    Some((task as u32, nested.drawing()?.cut_to(levels.checked_sub(1)?)))
                }
                _ => None,
            }
        });
        Drawing { outline: self.outline.clone(), plan: self.plan.clone(), nested: nested.collect() }
    }

    /// # Safety
    ///
    /// The caller has the task's step, and lets go of the result before the step's next action.
    #[allow(clippy::mut_from_ref, reason = "the executor hands each step to one worker")]
    unsafe fn body(&self, task: u32) -> &mut Body<'a> {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.tasks.nodes[task as usize].body.get() }
    }
}

/// Only to be executed between [`Runner::begin`] and [`Runner::end`].
impl Job for Runner<'_> {
    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    unsafe fn start(&self, step: u32, _: usize) -> Result<Started<'_>> {
        let task = match self.plan.steps[step as usize] {
            Step::Task(task) => task,
            Step::Group(group) => {
                let graph = &self.graphs[group as usize];
                graph.last_run.store(self.run, Relaxed);
                // SAFETY: the caller's promise, and `begin` has succeeded.
                return unsafe { graph.start() };
            }
        };
        let bindings = self.tasks.bound(task).map_or(&[][..], |bound| {
            bound.last_run.store(self.run, Relaxed);
            &bound.arguments.bindings
        });
        // SAFETY: this worker has the step.
        let body = unsafe { self.body(task) };
        let started = activity::catch(move || match body {
            Body::Cpu(closure) => closure(bindings).map(|()| Started::Done),
            Body::Nested(nested) => nested.start(bindings).map(Started::Child),
            Body::Device => unreachable!("a device task is in a group"),
        });
        started.map_err(self.outline.blame(task))
    }

    unsafe fn finish(&self, step: u32) -> Result<()> {
        // SAFETY: the caller's promise; this worker has the step.
        unsafe {
            match self.plan.steps[step as usize] {
                Step::Group(group) => self.graphs[group as usize].finish(),
                Step::Task(task) => match self.body(task) {
                    Body::Nested(nested) => {
                        activity::catch(|| nested.finish()).map_err(self.outline.blame(task))
                    }
                    _ => unreachable!("no other task outlasts its start"),
                },
            }
        }
    }
}
