//! Reports a level's steps, in a run that has observers.

use super::Level;
use crate::describe::Role;
use crate::error::Result;
use crate::executor::{Context, Started};
use crate::optimise::Arrangement;
use crate::plan::Step;
use crate::profile::{self, Scope, Span, SpanKind};
use crate::run::Optimiser;
use crate::run::drawing::Drawing;
use crate::sync::lock;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::time::Instant;

/// What a level has during such a run.
pub(super) struct Observed {
    pub(super) scope: Scope,
    /// When each task started whose bodies or flows are running.
    nested: Mutex<FxHashMap<u32, Instant>>,
}

/// What a task's own flows take over from the level around it.
#[derive(Clone, Copy)]
pub(crate) struct Around<'a> {
    pub(super) level: &'a Level,
    pub(super) task: u32,
}

impl Around<'_> {
    /// The subflows that lie around the task.
    pub(crate) fn depth(self) -> usize {
        self.level.depth
    }

    /// That of a subflow or of a pipeline's stages.
    #[inline]
    pub(crate) fn scope(self) -> Option<Scope> {
        let (Self { level, task }, part) = (self, (self.depth() < Drawing::LEVELS).then_some(0));
        Some(level.observed.as_ref()?.scope.within(&*level.script.outline, task, part))
    }
}

impl Level {
    pub(in crate::run) fn is_observed(&self) -> bool {
        self.observed.is_some()
    }

    /// Whether the GPUs' graphs that are made now get stamps.
    pub(in crate::run) fn wants_stamps(&self) -> bool {
        let own = self.observed.as_ref().map(|observed| observed.scope.times_gpus());
        own.unwrap_or_else(profile::always_times_gpus)
    }

    /// Makes anew the GPUs' graphs that must gain or lose their stamps, and tells whether there
    /// were any. They wait to be prepared.
    pub(in crate::run) fn restamp(&mut self, mode: Optimiser) -> Result<bool> {
        let (wanted, mut any) = (self.wants_stamps(), false);
        for group in 0..self.graphs.len() {
            if self.graphs[group].as_gpu().is_some_and(|graph| graph.stamps.is_some() != wanted) {
                (self.graphs[group], any) = (self.lower_group(group, mode)?, true);
            }
        }
        self.bodies_mut().try_fold(any, |any, body| Ok(any | body.restamp(mode)?))
    }

    /// Sets or clears the scope of the level, and of all within it.
    pub(in crate::run) fn observe(&mut self, scope: Option<Scope>) {
        for (bound, entry) in self.bound.iter_mut().zip(&self.script.tasks.entries) {
            let Some(control) = entry.control() else { continue };
            for (number, body) in bound.bodies_mut().iter_mut().enumerate() {
                // A loop's passes are drawn as one, and the body that restores is not drawn.
                let part = match control.form.is_loop() {
                    true => (number < control.passes()).then_some(0),
                    false => Some(number as u32),
                };
                let within = |scope: &Scope| scope.within(&*self.script.outline, entry.task, part);
                body.observe(scope.as_ref().map(within));
            }
        }
        self.graphs.iter_mut().for_each(|graph| graph.observe(scope.as_ref()));
        self.observed = scope.map(|scope| Observed { scope, nested: Mutex::default() }.into());
    }

    /// [`work`](Self::work), with the spans that it makes.
    ///
    /// # Safety
    ///
    /// The caller has the step, and `first` tells whether that is starting.
    #[cold]
    pub(super) unsafe fn work_observed(
        &self,
        Observed { scope, nested }: &Observed,
        (step, first): (Step, bool),
        context: &dyn Context,
    ) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        let work = || unsafe { self.work(step, first, context) };
        let task = match step {
            Step::Task(task) => task,
            // SAFETY: the caller's promise.
            Step::Group(group) => return unsafe { self.group_observed(scope, group, first, work) },
        };
        let tasks = [task];
        let span = |kind| scope.span(kind, &*self.script.outline, &tasks);
        let control = self.entry(task).filter(|(entry, _)| entry.control().is_some());
        let calls_closure = control.map_or(first, |(_, bound)| bound.arguments.role == Role::Cpu);
        let now = Instant::now();
        let outcome = if calls_closure { scope.during(&span(SpanKind::Cpu), work) } else { work() };
        let since = match (&outcome, first) {
            (Ok(Started::Done) | Err(_), true) => control.map(|_| now),
            (Ok(Started::Done) | Err(_), false) => lock(nested).remove(&task),
            (Ok(_), _) => {
                lock(nested).entry(task).or_insert(now);
                None
            }
        };
        if let Some(since) = since {
            scope.report(&span(SpanKind::Nested), since..Instant::now());
        }
        outcome
    }

    /// A graph on the CPU device reports its own spans.
    ///
    /// # Safety
    ///
    /// `work` launches the group's graph if this is `first`, and else resumes it.
    unsafe fn group_observed<'a>(
        &self,
        scope: &Scope,
        number: u32,
        first: bool,
        work: impl FnOnce() -> Result<Started<'a>>,
    ) -> Result<Started<'a>> {
        let Some(graph) = self.graphs[number as usize].as_gpu() else { return work() };
        let group = &self.plan.as_ref().expect("it has groups").groups[number as usize];
        let (stamps, device) = (graph.stamps.as_ref(), Some(&group.device));
        if first {
            // SAFETY: the caller's promise.
            stamps.map(|stamps| unsafe { stamps.clear() }).transpose()?;
            let launch = scope.span(SpanKind::Launch, &*self.script.outline, &group.tasks);
            return scope.during(&Span { device, ..launch }, work);
        }
        let progress = work()?;
        if let (Some(stamps), Started::Done) = (stamps, &progress) {
            // SAFETY: the launch is over.
            let (times, mut spans) = (unsafe { stamps.read() }?, FxHashMap::default());
            self.stamped_spans(&self.arrangements[number as usize], &mut spans);
            for (span, time) in times {
                scope.report(&Span { device, ..spans[&span] }, time);
            }
        }
        Ok(progress)
    }

    /// Collects those of a GPU's graph, by their numbers.
    fn stamped_spans<'a>(
        &'a self,
        arrangement: &'a Arrangement,
        spans: &mut FxHashMap<u32, Span<'a>>,
    ) {
        let scope = &self.observed.as_ref().expect("a body is observed with its flow").scope;
        for tasks in arrangement.units.iter().map(|unit| unit.tasks()) {
            let last = tasks.last().and_then(|&task| self.entry(task));
            let (entry, bound) = last.expect("a unit has tasks, and they have entries");
            let kind = entry.control().map_or(SpanKind::Gpu, |_| SpanKind::Nested);
            let span = scope.span(kind, &*self.script.outline, tasks);
            spans.extend(bound.stamped.map(|number| (number, span)));
            bound.bodies().iter().for_each(|body| body.stamped_spans(&body.arrangements[0], spans));
        }
    }
}
