//! Runs graphs of steps on many threads, by work stealing. It knows nothing of flows or devices.
//!
//! Each call of `run` gets an [`Arena`]: ready queues of its own, worked by the caller and by
//! helpers that are borrowed from a rayon pool while there is surplus work. So a caller never
//! picks up another run's task, and returns as soon as its own run is over.

mod arena;
mod job;
mod wait;
mod watcher;
mod worker;

pub(crate) use job::{Job, Pending, Schedule, Started};

use crate::activity;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use arena::{Arena, Queue};
use std::fmt;
use std::sync::{Arc, Mutex};

/// Runs flows. Several threads may share one. While it is idle it uses no CPU.
pub struct Executor {
    threads: usize,
    /// `None` is rayon's global pool.
    pool: Option<Arc<rayon::ThreadPool>>,
    /// Arenas that no run is using, each with its caller's queue. The last may still have helpers.
    idle: Mutex<Vec<(Arc<Arena>, Queue)>>,
}

impl Executor {
    /// An executor that shares the threads of rayon's global pool: one for each core, unless
    /// `RAYON_NUM_THREADS` says otherwise.
    pub fn new() -> Self {
        Self::on(rayon::current_num_threads(), None)
    }

    /// An executor with a pool of its own, which gives each run `threads` threads. The caller of
    /// [`run`](Self::run) is one of them, so with zero or one, everything runs there.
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
        Self { threads, pool, idle: Mutex::default() }
    }

    /// The most threads that work on one run.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs every step of `job`, and returns when none is in progress.
    ///
    /// # Safety
    ///
    /// The job is ready to be started, and is not running already.
    pub(crate) unsafe fn execute(&self, job: &dyn Job) -> Result<()> {
        let spare = lock(&self.idle).pop();
        let (arena, queue) = spare.unwrap_or_else(|| Arena::new(self.threads, self.pool.clone()));
        // SAFETY: the caller's promise.
        unsafe { worker::lead(&arena, &queue, job) };
        lock(&self.idle).push((arena, queue));
        job.schedule().take_outcome()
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
