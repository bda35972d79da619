//! Threads that sleep until long GPU work is over, so that no worker has to.

use crate::sync::lock;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

/// With more long graphs than this in flight, the end of one may be noticed late.
const MOST_THREADS: usize = 64;

/// Threads that are started as needed, and kept.
pub(super) struct Watchers<T> {
    watch: fn(T),
    state: Mutex<State<T>>,
    submitted: Condvar,
}

struct State<T> {
    queue: VecDeque<T>,
    threads: usize,
    idle: usize,
}

impl<T: Send> Watchers<T> {
    pub(super) const fn new(watch: fn(T)) -> Self {
        let state = State { queue: VecDeque::new(), threads: 0, idle: 0 };
        Self { watch, state: Mutex::new(state), submitted: Condvar::new() }
    }

    /// Gives the work back if no thread could be started for it.
    pub(super) fn submit(&'static self, work: T) -> Result<(), T> {
        let mut state = lock(&self.state);
        if state.idle <= state.queue.len() && state.threads < MOST_THREADS {
            if thread::Builder::new()
                .name("taskflow-watcher".to_owned())
                .spawn(|| self.serve())
                .is_err()
            {
                return Err(work);
            }
            state.threads += 1;
            state.idle += 1;
        }
        state.queue.push_back(work);
        self.submitted.notify_one();
        Ok(())
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            let Some(work) = state.queue.pop_front() else {
                state = self.submitted.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            state.idle -= 1;
            drop(state);
            (self.watch)(work);
            state = lock(&self.state);
            state.idle += 1;
        }
    }
}
