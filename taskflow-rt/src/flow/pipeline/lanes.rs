//! Runs a pipeline. Each lane is one step, which goes round the stages until the source is dry.
//!
//! Items go to the lanes in turn. So at a serial stage a lane waits for the lane before it, and then
//! lets the next one through. After a failure the lanes still go round, doing nothing, so that
//! none is left waiting.

use crate::activity;
use crate::describe::{Binding, Outline};
use crate::error::{Error, Result};
use crate::executor::{Context, Job, Rendezvous, Schedule, Started};
use crate::flow::subflow::lending;
use crate::profile::{Scope, SpanKind};
use crate::run::{Action, Around, Drawing, Runner};
use crossbeam_utils::CachePadded;
use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// So often the first lane lets other work have its thread, and the rest soon queue behind it.
const TIME_SLICE: Duration = Duration::from_micros(500);
/// Reading the clock in every round would slow a pipeline of tiny stages.
const ROUNDS_PER_LOOK: u32 = 8;

/// A lane's stay at a stage.
pub(super) struct Visit<'l, L> {
    pub(super) number: usize,
    pub(super) lane: &'l mut L,
    pub(super) is_stopped: bool,
}

pub(super) enum Passage {
    Through,
    /// It lasts until this flow has run, which is borrowed from the lane's value.
    Flow(NonNull<Runner>),
    /// The source has no more.
    End,
}

type Pass<'a, L> = dyn Fn(Visit<'_, L>) -> Result<Passage> + Send + Sync + 'a;

pub(super) struct Stage<'a, L> {
    pub(super) is_serial: bool,
    pub(super) pass: Box<Pass<'a, L>>,
}

struct Lane<L> {
    /// The user's value.
    value: UnsafeCell<L>,
    state: UnsafeCell<State>,
    /// Where it waits for its turn at each stage.
    turns: Vec<CachePadded<Rendezvous>>,
}

#[derive(Default)]
struct State {
    stage: usize,
    /// Counts its returns to the source.
    rounds: u32,
    last_yield: Option<Instant>,
    has_yielded: bool,
    /// The flow that it is waiting for.
    flow: Option<NonNull<Runner>>,
    /// When that began, if the run has observers.
    since: Option<Instant>,
}

// SAFETY: only the worker that has a lane's step touches its cells.
unsafe impl<L: Send> Sync for Lane<L> {}
// SAFETY: a runner is `Send`.
unsafe impl<L: Send> Send for Lane<L> {}

pub(super) struct Lanes<'a, L> {
    lanes: Vec<CachePadded<Lane<L>>>,
    stages: Vec<Stage<'a, L>>,
    names: Outline,
    schedule: Schedule,
    /// What the lanes' flows may read without a hold, during a run.
    shared: Vec<Option<Binding>>,
    /// Only touched in the source's turn.
    is_dry: AtomicBool,
    /// Only during a run that has observers.
    scope: Option<Scope>,
}

impl<'a, L: Send> Lanes<'a, L> {
    pub(super) fn new(values: Vec<L>, stages: Vec<Stage<'a, L>>, names: Outline) -> Self {
        let lane = |value: L| {
            let turns = stages.iter().map(|_| CachePadded::default()).collect();
            Lane { value: value.into(), state: UnsafeCell::default(), turns }.into()
        };
        let schedule = Schedule::independent(values.len());
        let lanes = values.into_iter().map(lane).collect();
        Self {
            lanes,
            stages,
            names,
            schedule,
            shared: Vec::new(),
            is_dry: false.into(),
            scope: None,
        }
    }

    /// Only the user's closures are reported: the last stage drops the item, as all do after a stop.
    #[cold]
    fn pass_observed(&self, scope: &Scope, at: usize, visit: Visit<'_, L>) -> Result<Passage> {
        let pass = &self.stages[at].pass;
        if at == self.names.dag.len() || visit.is_stopped {
            return pass(visit);
        }
        scope.during(&scope.span(SpanKind::Cpu, &self.names, &[at as u32]), || pass(visit))
    }

    /// Takes a lane on until it must wait. It has its turn at its stage, unless it `is_new` or
    /// has yielded.
    ///
    /// # Safety
    ///
    /// The caller has the lane's step.
    unsafe fn travel(&self, number: usize, is_new: bool, context: &dyn Context) -> Started<'_> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.scope {
                None => self.go_round::<false>(number, is_new, context),
                Some(_) => self.go_round::<true>(number, is_new, context),
            }
        }
    }

    /// It is compiled twice, since a test at each stage would slow a pipeline of tiny ones.
    ///
    /// # Safety
    ///
    /// That of [`travel`](Self::travel).
    unsafe fn go_round<const OBSERVED: bool>(
        &self,
        number: usize,
        is_new: bool,
        context: &dyn Context,
    ) -> Started<'_> {
        let (lane, next) =
            (&self.lanes[number], if number + 1 == self.lanes.len() { 0 } else { number + 1 });
        // SAFETY: the caller's promise, so the job is running.
        let (state, stop) = unsafe { (&mut *lane.state.get(), self.schedule.stop()) };
        let mut has_turn = !is_new && !std::mem::take(&mut state.has_yielded);
        loop {
            let (at, stage) = (state.stage, &self.stages[state.stage]);
            if stage.is_serial && !has_turn && !lane.turns[at].pass() {
                return Started::Paused(&lane.turns[at]);
            }
            let is_stopped = stop.is_set();
            // SAFETY: the caller's promise. A flow is used only until the value is lent again.
            let passage = activity::catch(|| unsafe {
                if let Some(mut flow) = state.flow.take() {
                    if let Some((scope, since)) = self.scope.as_ref().zip(state.since.take()) {
                        let tasks = [at as u32];
                        let span = scope.span(SpanKind::Nested, &self.names, &tasks);
                        scope.report(&span, since..Instant::now());
                    }
                    return flow.as_mut().end_child().map(|()| Passage::Through);
                }
                if is_stopped {
                    self.schedule.fail(Error::cancelled());
                }
                if at == 0 && (is_stopped || self.is_dry.load(Relaxed)) {
                    return Ok(Passage::End);
                }
                let visit = Visit { number, lane: &mut *lane.value.get(), is_stopped };
                let passage = match &self.scope {
                    Some(scope) if OBSERVED => self.pass_observed(scope, at, visit),
                    _ => (stage.pass)(visit),
                };
                match passage? {
                    Passage::Flow(mut flow) => {
                        let within = |scope: &Scope| scope.within(&self.names, at as u32, None);
                        let scope = self.scope.as_ref().map(within);
                        state.since = scope.as_ref().map(|_| Instant::now());
                        lending(&self.shared, |_| true, || flow.as_mut().begin(scope))
                            .map(|()| Passage::Flow(flow))
                    }
                    passage => Ok(passage),
                }
            });
            let is_end = match passage {
                Ok(Passage::Flow(flow)) => {
                    // SAFETY: as above.
                    return Started::Child(unsafe { state.flow.insert(flow).as_ref() }.job());
                }
                Ok(passage) => matches!(passage, Passage::End),
                Err(error) => {
                    // The stage that drops the item has no name.
                    let blame = self.names.blame(at.min(self.names.dag.len() - 1) as u32);
                    // SAFETY: the job is running.
                    unsafe { self.schedule.fail(blame(error)) };
                    at == 0
                }
            };
            if is_end {
                self.is_dry.store(true, Relaxed);
            }
            if stage.is_serial {
                // SAFETY: that lane must pass there before this one can come round again.
                unsafe { context.meet(next as u32, &self.lanes[next].turns[at]) };
            }
            if is_end {
                return Started::Done;
            }
            (state.stage, has_turn) = (if at + 1 == self.stages.len() { 0 } else { at + 1 }, false);
            if number == 0 && state.stage == 0 {
                state.rounds = (state.rounds + 1) % ROUNDS_PER_LOOK;
                if state.rounds == 0
                    && state.last_yield.is_none_or(|last| last.elapsed() > TIME_SLICE)
                    && context.has_other_work()
                {
                    state.last_yield = Some(Instant::now());
                    state.has_yielded = true;
                    return Started::Yielded;
                }
            }
        }
    }
}

impl<L: Send> Job for Lanes<'_, L> {
    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// A lane that was skipped would never pass its turns on.
    fn starts_when_stopped(&self) -> bool {
        true
    }

    unsafe fn start(&self, lane: u32, context: &dyn Context) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.travel(lane as usize, true, context) })
    }

    unsafe fn resume(&self, lane: u32, context: &dyn Context) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.travel(lane as usize, false, context) })
    }
}

impl<L: Send> Action for Lanes<'_, L> {
    unsafe fn start<'s>(
        &'s mut self,
        bindings: &[Option<Binding>],
        around: Around<'_>,
        rest: &mut Option<&'s dyn Job>,
    ) -> Result<()> {
        for (number, lane) in self.lanes.iter().enumerate() {
            lane.turns.iter().for_each(|turn| turn.reset(number == 0));
        }
        *self.is_dry.get_mut() = false;
        bindings.clone_into(&mut self.shared);
        self.scope = around.scope();
        *rest = Some(self);
        Ok(())
    }

    fn finish(&mut self, _: &mut Option<Drawing>) -> Result<()> {
        self.scope = None;
        self.schedule.take_outcome()
    }
}
