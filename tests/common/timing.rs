//! Ways to steer and to watch tasks that run at the same time.

#![allow(dead_code, reason = "each test program uses a part")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Waits until `condition` holds. What would be a hang is a panic.
#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came about");
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// Gives what must not happen some time to happen.
pub(crate) fn linger() {
    std::thread::sleep(Duration::from_millis(20));
}

/// This process's user and system time, in hundredths of a second.
#[cfg(target_os = "linux")]
pub(crate) fn cpu_ticks() -> u64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    fields.skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
}

/// Holds a task up until the test lets it go. Once open, it stays so.
#[derive(Clone, Default)]
pub(crate) struct Gate {
    is_reached: Arc<AtomicBool>,
    is_open: Arc<AtomicBool>,
}

impl Gate {
    pub(crate) fn pass(&self) {
        self.is_reached.store(true, SeqCst);
        eventually(|| self.is_open.load(SeqCst));
    }

    /// A closure that passes the gate.
    pub(crate) fn passer(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    #[track_caller]
    pub(crate) fn wait_until_reached(&self) {
        eventually(|| self.is_reached.load(SeqCst));
    }

    pub(crate) fn open(&self) {
        self.is_open.store(true, SeqCst);
    }
}

/// Counts those who are in some place.
#[derive(Default)]
pub(crate) struct Crowd {
    now: AtomicUsize,
    most: AtomicUsize,
    visits: AtomicUsize,
}

impl Crowd {
    pub(crate) fn enter(&self) {
        self.most.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    pub(crate) fn leave(&self) {
        self.now.fetch_sub(1, SeqCst);
        self.visits.fetch_add(1, SeqCst);
    }

    /// Enters, lets other threads run, and leaves.
    pub(crate) fn visit(&self) {
        self.enter();
        std::thread::sleep(Duration::from_micros(20));
        self.leave();
    }

    pub(crate) fn now(&self) -> usize {
        self.now.load(SeqCst)
    }

    pub(crate) fn most(&self) -> usize {
        self.most.load(SeqCst)
    }

    /// How many have left.
    pub(crate) fn visits(&self) -> usize {
        self.visits.load(SeqCst)
    }
}
