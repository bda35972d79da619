//! Runs graphs of steps on many threads, by work stealing. It knows nothing of flows or devices.
//!
//! Each call of `run` gets an [`Arena`]: ready queues of its own, worked by the caller as its leader,
//! and by helpers that are borrowed from a rayon pool while there is surplus work. So a caller never
//! picks up another run's task, and returns as soon as its own run is over.

mod arena;
mod background;
mod count;
mod job;
mod queue;
mod ranked;
mod semaphore;
mod sleep;
mod stop;
mod threads;
mod wait;
mod watcher;
mod worker;

pub(crate) use background::{Background, Errand};
pub(crate) use count::Rendezvous;
pub(crate) use job::{Context, Job, Pending, Schedule, Started};
pub(crate) use semaphore::Permits;
pub use semaphore::Semaphore;
pub(crate) use stop::{Interrupt, Stop};
pub(crate) use threads::Threads;

use crate::activity;
use crate::error::{Error, ErrorKind, Result};
use crate::profile::Observer;
use crate::sync::lock;
use arena::Arena;
use job::{Item, JobRef, Then};
use once_cell::sync::OnceCell;
use queue::Queue;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// Runs flows. Several threads may share one. While it is idle it uses no CPU.
pub struct Executor {
    threads: usize,
    /// `None` is rayon's global pool.
    pool: Option<Arc<rayon::ThreadPool>>,
    /// Arenas that no run is using, each with its leader's queue. The last may still have helpers.
    idle: Mutex<Vec<(Arc<Arena>, Queue, Stop)>>,
    background: OnceCell<Arc<Background>>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
}

impl Executor {
    /// An executor that shares the threads of rayon's global pool: one for each core, unless
    /// `RAYON_NUM_THREADS` says otherwise.
    pub fn new() -> Self {
        Self::on(rayon::current_num_threads(), None)
    }

    /// An executor with a pool of its own, which gives each run `threads` threads. The caller of
    /// [`run`](Self::run) is one of them, so with zero or one, everything runs there.
    /// All that is spawned or submitted counts as one run, and has a thread in the caller's place.
    ///
    /// # Errors
    ///
    /// If the threads cannot be started.
    pub fn with_threads(threads: usize) -> Result<Self> {
        if threads <= 1 {
            return Ok(Self::on(1, None));
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads - 1)
            .thread_name(|i| format!("taskflow-{i}"))
            .build();
        let pool = pool.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot start {threads} threads: {error}"))
        })?;
        Ok(Self::on(threads, Some(pool.into())))
    }

    fn on(threads: usize, pool: Option<Arc<rayon::ThreadPool>>) -> Self {
        activity::watch_panics();
        Self {
            threads,
            pool,
            idle: Mutex::default(),
            background: OnceCell::new(),
            observers: Vec::new(),
        }
    }

    /// The most threads that work on one run.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Has `observer` told of all that is run, spawned or submitted from now on.
    pub fn add_observer(&mut self, observer: Arc<dyn Observer>) {
        self.observers.push(observer);
    }

    /// Runs every step of `job`, and returns when none is in progress.
    ///
    /// # Safety
    ///
    /// The job is ready to be started, and is not running already.
    pub(crate) unsafe fn execute(&self, job: &dyn Job) -> Result<()> {
        let spare = lock(&self.idle).pop();
        let (arena, queue, mut stop) = spare.unwrap_or_else(|| {
            let (arena, queue) = self.arena();
            (arena, queue, Stop::default())
        });
        // SAFETY: the caller's promise, and leading lasts until the job is over.
        if let Some(action) = unsafe { job.schedule().begin(&stop, Then::Return) } {
            arena.over.store(false, Relaxed);
            worker::lead(&arena, &queue, Some(Item { job: JobRef::new(job), action }));
        }
        stop.clear();
        lock(&self.idle).push((arena, queue, stop));
        job.schedule().take_outcome()
    }

    /// Its thread is started the first time that this is called.
    pub(crate) fn background(&self) -> Result<Arc<Background>> {
        self.background.get_or_try_init(|| Background::new(self.arena()).map(Arc::new)).cloned()
    }

    fn arena(&self) -> (Arc<Arena>, Queue) {
        Arena::new(self.threads, self.pool.clone())
    }
}

impl Default for Executor {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("threads", &self.threads).finish_non_exhaustive()
    }
}
