//! A built flow: what it checks and prepares before a run, and what it leaves after one.

use super::calm::Calm;
use super::drawing::Drawing;
use super::level::Level;
use super::optimiser::Optimiser;
use super::optimising::Optimising;
use super::script::Script;
use super::usage::Usage;
use crate::activity;
use crate::cuda::Mark;
use crate::data::Owner;
use crate::data::hold::Claim;
use crate::describe::{Arguments, Renaming};
use crate::error::{Error, Result};
use crate::executor::{Executor, Job};
use crate::profile::{self, Scope, Times};
use crate::ptx;
use gpu_kernels::kernel::param::Access;
use std::sync::Arc;

/// How much must be done again before the next run. It is lowered only once that has succeeded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    Nothing,
    /// Some tasks have new values.
    Values,
    /// The optimiser may have a better plan.
    Arrangement,
    /// Lengths or addresses have changed.
    Calls,
    /// Tasks are bound to other data.
    Bindings,
    /// Tasks have moved to other devices.
    Plan,
}

pub(crate) struct Runner {
    root: Level,
    usage: Usage,
    stale: Stale,
    optimising: Optimising,
    /// Whether `usage` knows that other flows share the script's closures.
    is_shared: bool,
    /// Former arguments, whose data the graphs may still point to.
    retired: Vec<Arc<Arguments>>,
    /// Those that no graph points to. Dropping them may run the user's code, so it waits for the run's end.
    spent: Vec<Arc<Arguments>>,
    /// Those of the last run, if the flow is timed.
    pub(crate) times: Option<Arc<Times>>,
    /// Whether any of its graphs may have stamps.
    is_stamped: bool,
}

impl Runner {
    pub(crate) fn new(script: Arc<Script>) -> Result<Box<Self>> {
        ptx::dump_if_asked()?;
        let mut runner = Box::new(Self {
            root: Level::new(script, &Renaming::default()),
            usage: Usage::default(),
            stale: Stale::Plan,
            optimising: Optimising::new(Optimiser::by_default()?),
            is_shared: false,
            retired: Vec::new(),
            spent: Vec::new(),
            times: None,
            is_stamped: false,
        });
        if runner.root.script.tasks.entries.is_empty() {
            runner.root.replan(Optimiser::Off)?;
            runner.stale = Stale::Nothing;
        }
        runner.rebind()?;
        runner.prepare(None)?;
        Ok(runner)
    }

    pub(crate) fn script(&self) -> &Arc<Script> {
        &self.root.script
    }

    /// Only to be executed between [`begin`](Self::begin) and [`end`](Self::end).
    pub(crate) fn job(&self) -> &dyn Job {
        &self.root
    }

    pub(crate) fn depth(&self) -> usize {
        self.root.depth
    }

    /// For a flow that runs within `depth` subflows.
    pub(crate) fn set_depth(&mut self, depth: usize) {
        self.root.set_depth(depth);
    }

    /// That of the next run, if the flow lies within no other and anything observes it.
    #[inline]
    pub(crate) fn scope(&mut self, executor: &Executor) -> Result<Option<Scope>> {
        let times = self.times.as_mut().map(|times| {
            *times = Arc::default();
            times.clone()
        });
        profile::begin(&executor.observers, times)
    }

    /// Takes the flow's data and makes it ready to be executed. If this succeeds,
    /// [`end`](Self::end) must follow.
    pub(crate) fn begin(&mut self, scope: Option<Scope>) -> Result<()> {
        self.take_edits()?;
        self.usage.acquire()?;
        // SAFETY: the data has just been taken.
        unsafe { self.begin_holding(scope) }
    }

    /// The first half of [`begin`](Self::begin), for a run that waits for its data with no thread.
    pub(crate) fn claims(&mut self) -> Result<(Vec<Claim>, Owner)> {
        self.take_edits().map(|()| self.usage.claims())
    }

    /// The second half. If it fails, the data has been given back.
    ///
    /// # Safety
    ///
    /// The flow's claims have been granted.
    pub(crate) unsafe fn begin_holding(&mut self, scope: Option<Scope>) -> Result<()> {
        // Only now can the lengths no longer change.
        if self.usage.note_lengths() {
            self.stale = self.stale.max(Stale::Calls);
        }
        self.root.run += 1;
        let has_arguments = !self.root.script.tasks.entries.is_empty();
        let calm = has_arguments.then(|| self.optimising.when_due(self.root.run)).flatten();
        if calm.is_some() | self.usage.note_inheritance() {
            self.stale = self.stale.max(Stale::Arrangement);
        }
        self.observe(scope)
            .and_then(|()| self.prepare(calm))
            .and_then(|()| self.usage.check_contents(&self.root.script.outline))
            // SAFETY: the caller's promise, and no task has started.
            .and_then(|()| unsafe { self.usage.clear_unsure_outputs() })
            .map(|()| self.usage.lift_poison())
            .inspect_err(|_| self.release())
    }

    /// Puts the run that has begun after `mark`. If this fails, the data has been given back.
    pub(crate) fn follow(&mut self, mark: &Mark) -> Result<()> {
        match self.root.sole_graph() {
            Some(graph) => mark.precede(graph.stream()),
            None => mark.wait(),
        }
        .inspect_err(|_| self.release())
    }

    /// Hands out the run's scope. The graphs are made anew if they must gain or lose their stamps.
    #[inline]
    fn observe(&mut self, scope: Option<Scope>) -> Result<()> {
        if scope.is_none() && !self.is_stamped {
            return Ok(());
        }
        self.root.observe(scope);
        let stale = std::mem::replace(&mut self.stale, Stale::Plan);
        let any = self.root.restamp(self.optimising.mode)?;
        self.stale = if any { stale.max(Stale::Values) } else { stale };
        self.is_stamped = self.root.wants_stamps();
        Ok(())
    }

    /// Gives back data that no task has touched.
    pub(crate) fn release(&mut self) {
        self.usage.settle_poison(false);
        self.let_go();
    }

    fn let_go(&mut self) {
        self.usage.release();
        if self.root.is_observed() {
            self.root.observe(None);
        }
    }

    /// Gives the data back, poisoned if the run failed after it began to write it.
    pub(crate) fn end(&mut self, outcome: Result<()>) -> Result<()> {
        self.conclude(outcome, false)
    }

    /// The same for a run that was a child job.
    pub(crate) fn end_child(&mut self) -> Result<()> {
        self.conclude(self.root.schedule().take_outcome(), true)
    }

    fn conclude(&mut self, outcome: Result<()>, is_child: bool) -> Result<()> {
        self.usage.settle_poison(outcome.is_ok());
        if let Err(error) = &outcome {
            self.poison(error, is_child);
        }
        self.let_go();
        if self.spent.is_empty() {
            return outcome;
        }
        outcome.and(activity::catch(|| {
            self.spent.clear();
            Ok(())
        }))
    }

    /// The output of a skipped task is poisoned too, or that of an earlier run would pass for it.
    ///
    /// A child's failure is that of the run around it, which poisons what it lent. Doing so here could
    /// make another child, which has another part of that data, report the poison before the cause.
    fn poison(&self, error: &Error, is_child: bool) {
        let lent = self.usage.inherited();
        self.root.visit(true, &mut |task, region, access, _| {
            let is_own_output = access == Access::Overwrite && region.storage.is_output();
            let is_written = access != Access::Read && self.root.has_started(task);
            let is_lent = lent.contains(&Arc::as_ptr(&region.storage));
            let is_spared = if is_lent { is_child } else { region.storage.is_temporary };
            if (is_own_output || is_written) && !is_spared {
                region.storage.poison(error);
            }
        });
    }

    fn take_edits(&mut self) -> Result<()> {
        if self.root.take_edits(&mut self.retired) {
            self.stale = self.stale.max(Stale::Values);
        }
        if !self.retired.is_empty() || self.is_shared != self.root.script.closures.get().is_some() {
            self.stale = self.stale.max(Stale::Bindings);
        }
        self.rebind()
    }

    /// The checks and the plan, which depend on what is bound but not on lengths.
    #[inline]
    fn rebind(&mut self) -> Result<()> {
        if self.stale < Stale::Bindings { Ok(()) } else { self.check_and_plan() }
    }

    fn check_and_plan(&mut self) -> Result<()> {
        let mut moved = false;
        let checked = self.root.check(&mut moved);
        if moved {
            self.stale = Stale::Plan;
        }
        checked?;
        self.is_shared = self.root.script.closures.get().is_some();
        self.usage = Usage::of(&self.root);
        if self.stale == Stale::Plan {
            self.root.replan(self.optimising.mode)?;
        }
        self.stale = Stale::Calls;
        Ok(())
    }

    fn prepare(&mut self, calm: Option<Calm>) -> Result<()> {
        if self.stale != Stale::Nothing {
            // Before each step, `stale` says what its failure would leave to be done again.
            let all = self.stale == Stale::Calls;
            if self.stale >= Stale::Arrangement && !self.root.script.tasks.entries.is_empty() {
                self.stale = Stale::Plan;
                self.optimising.arrange(
                    &mut self.root,
                    self.usage.owns_temporaries,
                    calm.as_ref(),
                )?;
            }
            self.stale = Stale::Calls;
            self.root.prepare(all, None)?;
            self.spent.append(&mut self.retired);
            self.stale = Stale::Nothing;
        }
        Ok(())
    }

    pub(crate) fn set_optimiser(&mut self, mode: Optimiser) {
        if mode != self.optimising.mode {
            (self.optimising, self.stale) = (Optimising::new(mode), Stale::Plan);
        }
    }

    pub(crate) fn explain(&mut self) -> Result<String> {
        if self.optimising.mode == Optimiser::Off {
            return Ok("the optimiser is off\n".to_owned());
        }
        self.take_edits()?;
        let mut text = String::new();
        self.root.propose(true).explain(&mut text, "").expect("a string takes any text");
        if let Some(error) = &self.optimising.failure {
            text += &format!("some of this runs as it was written: {error}\n");
        }
        Ok(if text.is_empty() { "there is nothing to optimise\n".to_owned() } else { text })
    }

    /// The flow as it is planned, with the subflows of its last run.
    pub(crate) fn drawing(&self) -> Drawing {
        self.root.drawing()
    }
}
