//! What the executor runs.

use crate::dag::Dag;
use crate::error::{Error, Result};
use crate::sync::lock;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Steps with edges between them. No method may unwind.
pub(crate) trait Job: Sync {
    fn schedule(&self) -> &Schedule;

    /// Starts a step. `threads` could work on a child job.
    ///
    /// # Safety
    ///
    /// It is called at most once a run for each step, after the step's predecessors have ended.
    unsafe fn start(&self, step: u32, threads: usize) -> Result<Started<'_>>;

    /// Ends a step that `start` left running.
    ///
    /// # Safety
    ///
    /// It is called once for such a step, when the child or the outside work is over.
    unsafe fn finish(&self, _step: u32) -> Result<()> {
        Ok(())
    }
}

/// How far a step got. No worker waits for one that is still running.
pub(crate) enum Started<'a> {
    Done,
    /// It lasts until this job is over.
    Child(&'a dyn Job),
    /// It lasts until this work outside the executor is over.
    Outside(&'a dyn Pending),
}

/// Work on a GPU.
pub(crate) trait Pending: Sync {
    fn is_over(&self) -> bool;
    /// Sleeps until `is_over`.
    fn wait(&self);
    /// A place for the executor to note how long the work took last time.
    fn last_micros(&self) -> &AtomicU64;
}

/// A job whose lifetime is vouched for by its count: a job is not over, and so is not moved or
/// dropped, while an item names it or a worker has steps of it to subtract.
#[derive(Clone, Copy)]
pub(super) struct JobRef(*const (dyn Job + 'static));

// SAFETY: a job is `Sync`.
unsafe impl Send for JobRef {}

impl JobRef {
    pub(super) fn new(job: &dyn Job) -> Self {
        // SAFETY: only the lifetime bound changes.
        Self(unsafe {
            std::mem::transmute::<*const (dyn Job + '_), *const (dyn Job + 'static)>(job)
        })
    }

    /// # Safety
    ///
    /// The job is not over for as long as the reference is used.
    pub(super) unsafe fn get<'a>(self) -> &'a dyn Job {
        // SAFETY: the caller's promise.
        unsafe { &*self.0 }
    }
}

/// Something that a worker can do now.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) job: JobRef,
    pub(super) action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Start(u32),
    Finish(u32),
    /// Start these entries of the job's list of sources. The range is halved down to single steps.
    StartSources {
        first: u32,
        count: u32,
    },
}

/// A job's edges and its progress. It is allocated once, and ready again after each run.
pub(crate) struct Schedule {
    /// `None` if the steps are independent.
    dag: Option<Arc<Dag>>,
    steps: AtomicU32,
    /// For each step, the predecessors that have not ended.
    waiting: Box<[AtomicU32]>,
    /// Steps that no worker has reported as ended.
    pub(super) remaining: CachePadded<AtomicUsize>,
    failed: AtomicBool,
    error: Mutex<Option<Error>>,
    /// What to do once the job is over; `None` for the job that the arena's caller waits for.
    pub(super) then: Mutex<Option<Item>>,
}

impl Schedule {
    /// With no graph, the steps are independent, and [`set_steps`](Self::set_steps) counts them.
    pub(crate) fn new(dag: Option<Arc<Dag>>) -> Self {
        Self {
            steps: dag.as_ref().map_or(0, |dag| dag.len() as u32).into(),
            waiting: dag
                .iter()
                .flat_map(|dag| &dag.in_degrees)
                .map(|&count| count.into())
                .collect(),
            dag,
            remaining: CachePadded::default(),
            failed: false.into(),
            error: Mutex::default(),
            then: Mutex::default(),
        }
    }

    /// For independent steps, between runs.
    pub(crate) fn set_steps(&self, steps: u32) {
        self.steps.store(steps, Ordering::Relaxed);
    }

    /// The first error of the run that has just ended.
    pub(crate) fn take_outcome(&self) -> Result<()> {
        if !self.has_failed() {
            return Ok(());
        }
        self.failed.store(false, Ordering::Relaxed);
        lock(&self.error).take().map_or(Ok(()), Err)
    }

    /// The action that starts a run; `None` if there are no steps. Queues publish these stores.
    pub(super) fn begin(&self, then: Option<Item>) -> Option<Action> {
        let steps = self.steps.load(Ordering::Relaxed);
        self.remaining.store(steps as usize, Ordering::Relaxed);
        *lock(&self.then) = then;
        let count = self.dag.as_ref().map_or(steps, |dag| dag.sources.len() as u32);
        (count > 0).then_some(Action::StartSources { first: 0, count })
    }

    pub(super) fn source(&self, entry: u32) -> u32 {
        self.dag.as_ref().map_or(entry, |dag| dag.sources[entry as usize])
    }

    /// A step's successors see this set, since it ends only afterwards.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    pub(super) fn fail(&self, error: Error) {
        let mut first = lock(&self.error);
        self.failed.store(true, Ordering::Relaxed);
        first.get_or_insert(error);
    }

    /// Notes that `step` has ended, and calls `ready` for each successor that can now start.
    #[inline]
    pub(super) fn release_successors(&self, step: u32, mut ready: impl FnMut(u32)) {
        let Some(dag) = &self.dag else { return };
        for &next in dag.successors(step) {
            let waiting = &self.waiting[next as usize];
            // Each predecessor releases its writes here, and the last one acquires them all. A
            // count of one is ours alone, and needs no locked instruction.
            if waiting.load(Ordering::Acquire) == 1 || waiting.fetch_sub(1, Ordering::AcqRel) == 1 {
                waiting.store(dag.in_degrees[next as usize], Ordering::Relaxed);
                ready(next);
            }
        }
    }
}
