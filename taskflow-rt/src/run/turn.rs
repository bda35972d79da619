//! Has a GPU's graphs with conditional nodes run one at a time.
//!
//! With driver 580 on an H100, several such graphs in flight at once can end the context with
//! `CUDA_ERROR_LAUNCH_FAILED`, in plain CUDA too. It does not help to launch or to upload them in turn.

use crate::sync::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A loop may never end by itself, so others wait no longer than this for any one graph.
const PATIENCE: Duration = Duration::from_secs(1);
/// Nor longer than this for one to take its turn: whoever polls it may be busy.
const OFFER: Duration = Duration::from_millis(2);

/// By the number of the GPU.
static LINES: Mutex<BTreeMap<usize, Line>> = Mutex::new(BTreeMap::new());

struct Line {
    /// The first has its turn.
    tickets: VecDeque<u64>,
    /// When that ends, at the latest.
    deadline: Instant,
}

impl Line {
    fn move_up(&mut self) {
        self.tickets.pop_front();
        self.deadline = Instant::now() + OFFER;
    }
}

/// One launch's place in its GPU's line, until it is dropped.
pub(super) struct Turn {
    gpu: usize,
    ticket: u64,
}

impl Turn {
    pub(super) fn new(gpu: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { gpu, ticket: NEXT.fetch_add(1, Relaxed) }
    }

    /// Whether the graph may be launched now, which it then must be. Asking joins the line, and
    /// joins it again if the turn went by unused.
    pub(super) fn has_come(&self) -> bool {
        let (mut lines, now) = (lock(&LINES), Instant::now());
        let line =
            lines.entry(self.gpu).or_insert(Line { tickets: VecDeque::new(), deadline: now });
        if line.tickets.front().is_none_or(|&first| first != self.ticket && now > line.deadline) {
            line.move_up();
        }
        if !line.tickets.contains(&self.ticket) {
            line.tickets.push_back(self.ticket);
        }
        let has_come = line.tickets[0] == self.ticket;
        if has_come {
            line.deadline = now + PATIENCE;
        }
        has_come
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        match lock(&LINES).get_mut(&self.gpu) {
            Some(line) if line.tickets.front() == Some(&self.ticket) => line.move_up(),
            Some(line) => line.tickets.retain(|&ticket| ticket != self.ticket),
            None => {}
        }
    }
}

/// Only a GPU takes turns, so no program can test this without one.
#[cfg(test)]
mod tests {
    use super::{OFFER, PATIENCE, Turn};
    use std::thread::sleep;

    #[test]
    fn one_has_its_turn_until_it_ends_or_has_lasted() {
        let [first, second, idle, last] = [0; 4].map(Turn::new);
        assert_eq!(
            [&first, &second, &idle, &last].map(Turn::has_come),
            [true, false, false, false]
        );
        assert!(Turn::new(1).has_come());
        drop((second, first));
        sleep(2 * OFFER);
        assert_eq!([&last, &idle].map(Turn::has_come), [true, false]);
        sleep(2 * OFFER);
        assert!(!idle.has_come());
        sleep(PATIENCE);
        assert!(idle.has_come());
    }
}
