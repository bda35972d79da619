//! When to poll work outside the executor, and when to sleep.
//!
//! Being woken by the driver took 20 to 100 µs after a short sleep, and 400 to 800 µs after one of
//! 16 ms, on H100 and H200 machines. So work is polled at its start, and again around the time at
//! which it ended last.

use super::job::{Item, Pending};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long each spell of polling lasts.
const POLLING: Duration = Duration::from_millis(4);
/// Work that lasts longer than this loses under 1% by being slept through.
const LONGEST_FORESEEN: Duration = Duration::from_millis(100);
/// Work that ends earlier than it did last time is noticed within this.
const NAP: Duration = Duration::from_millis(1);

/// A step that waits for work outside the executor.
pub(super) struct Wait {
    work: *const (dyn Pending + 'static),
    then: Item,
    since: Instant,
    /// How long after `since` polling ends.
    patience: Duration,
}

// SAFETY: the work is `Sync`.
unsafe impl Send for Wait {}

pub(super) enum Poll {
    Over(Item),
    Again,
    Sleep,
}

impl Wait {
    /// # Safety
    ///
    /// `work` lives until `then` has been done.
    pub(super) unsafe fn new(work: &dyn Pending, then: Item) -> Self {
        // SAFETY: only the lifetime bound changes.
        let work = unsafe {
            std::mem::transmute::<*const (dyn Pending + '_), *const (dyn Pending + 'static)>(work)
        };
        Self { work, then, since: Instant::now(), patience: POLLING }
    }

    fn work(&self) -> &dyn Pending {
        // SAFETY: a wait is dropped when it hands out `then`.
        unsafe { &*self.work }
    }

    pub(super) fn poll(&self) -> Poll {
        // The clock is read first, to keep it out of the time from the work's end to our answer.
        let elapsed = self.since.elapsed();
        if self.work().is_over() {
            self.work().last_micros().store(elapsed.as_micros() as u64, Relaxed);
            return Poll::Over(self.then);
        }
        if elapsed < self.patience { Poll::Again } else { Poll::Sleep }
    }

    /// Returns when the work is over, or when it is time to poll again.
    pub(super) fn sleep(&mut self) {
        let last = Duration::from_micros(self.work().last_micros().load(Relaxed));
        if last > LONGEST_FORESEEN || self.since.elapsed() > last + POLLING / 4 {
            return self.work().wait();
        }
        while self.since.elapsed() + POLLING / 2 < last && !self.work().is_over() {
            std::thread::sleep(NAP);
        }
        self.patience = self.since.elapsed() + POLLING;
    }
}
