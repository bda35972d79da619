//! A value that arrives once, for threads that wait and futures that poll.

use crate::activity;
use crate::sync::lock;
use std::sync::{Mutex, OnceLock};
use std::task::{Poll, Waker};

pub(super) struct Latch<T> {
    value: OnceLock<T>,
    wakers: Mutex<Vec<Waker>>,
}

impl<T> Latch<T> {
    pub(super) fn new() -> Self {
        Self { value: OnceLock::new(), wakers: Mutex::default() }
    }

    pub(super) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Only the first value counts.
    pub(super) fn set(&self, value: T) {
        let _ = self.value.set(value);
        let wakers = std::mem::take(&mut *lock(&self.wakers));
        wakers.into_iter().for_each(Waker::wake);
    }

    /// If it is pending, `waker` is woken once the value is there.
    pub(super) fn poll(&self, waker: &Waker) -> Poll<&T> {
        // `set` takes the lock after it has stored the value, so one of the two sees the other.
        let mut wakers = lock(&self.wakers);
        let value = self.get();
        if value.is_none() && !wakers.last().is_some_and(|last| last.will_wake(waker)) {
            wakers.push(waker.clone());
        }
        value.map_or(Poll::Pending, Poll::Ready)
    }

    #[track_caller]
    pub(super) fn wait(&self) -> &T {
        assert!(
            !activity::inside_task(),
            "a task cannot wait for other work, which may need its thread; use `run`, a `subflow`, or a dependency"
        );
        assert!(
            rayon::current_thread_index().is_none() || self.get().is_some(),
            "a rayon thread cannot wait for other work, which may need it; use `run`, or wait on another thread"
        );
        self.value.wait()
    }
}
