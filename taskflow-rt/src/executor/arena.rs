//! What the workers of one run share, and how they wake each other.
//!
//! # Why a run always ends
//!
//! - A worker empties its own queue, and the ranked steps, before it rests. So a wake-up that is
//!   missed after a push costs parallelism, never progress.
//! - Three events have no owner: the end of the run, outside work that needs polling, and an item
//!   that is posted from outside. All fall to the leader, which [`Sleeper`] keeps from missing them.
//!
//! # How a wake-up is kept from being missed
//!
//! A worker that pushes calls for another, unless one is searching. So the last to stop searching
//! looks at the queues once more. One that rests or leaves pauses first, which in practice lets a push
//! that raced with it become visible. One that gets busy does not wait. It finds an older item of a deep
//! queue, and a push to a shallow one has a fence, so that the pusher sees that nobody is searching.

use super::job::Item;
use super::queue::Queue;
use super::ranked::Ranked;
use super::sleep::{BUSY, PARKED, Sleeper};
use super::threads::{self, Threads};
use super::wait::{Poll, Wait};
use super::watcher::Watchers;
use crate::sync::lock;
use crossbeam_deque::{Injector, Stealer};
use crossbeam_utils::CachePadded;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

static WATCHERS: Watchers<(Arc<Arena>, Wait)> = Watchers::new(|(arena, mut wait)| {
    wait.sleep();
    arena.add_wait(wait);
});

pub(super) struct Arena {
    threads: usize,
    /// The leader's comes last.
    stealers: Vec<Stealer<Item>>,
    pool: Option<Arc<rayon::ThreadPool>>,
    /// The queues of the helpers that are away.
    spare_queues: Mutex<Vec<Queue>>,
    pub(super) presence: CachePadded<Presence>,
    pub(super) posted: Injector<Item>,
    pub(super) ranked: CachePadded<Ranked>,
    pub(super) over: CachePadded<AtomicBool>,
    waits: Mutex<VecDeque<Wait>>,
    wait_count: AtomicUsize,
}

/// What a worker reads after each push.
pub(super) struct Presence {
    pub(super) leader: Sleeper,
    /// Helpers that look for work, or have been summoned to.
    pub(super) searching: AtomicUsize,
    away: AtomicUsize,
}

impl Arena {
    /// Also returns the leader's queue.
    pub(super) fn new(threads: usize, pool: Option<Arc<rayon::ThreadPool>>) -> (Arc<Self>, Queue) {
        let (mut queues, stealers) = Queue::all(threads);
        let own = queues.pop().expect("an executor has a thread");
        let presence =
            Presence { leader: Sleeper::default(), searching: 0.into(), away: queues.len().into() };
        let arena = Self {
            threads,
            stealers,
            pool,
            spare_queues: queues.into(),
            presence: presence.into(),
            posted: Injector::new(),
            ranked: CachePadded::default(),
            over: CachePadded::default(),
            waits: Mutex::default(),
            wait_count: 0.into(),
        };
        (arena.into(), own)
    }

    pub(super) fn lend(&self) -> Threads<'_> {
        Threads { count: self.threads, pool: self.pool.as_ref() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    /// The queues that may hold work. Looking into one costs a fence, and a flow that is a single
    /// GPU graph never has a helper.
    pub(super) fn queues(&self) -> &[Stealer<Item>] {
        let helpers = self.threads() - 1;
        &self.stealers[if self.presence.away.load(Relaxed) == helpers { helpers } else { 0 }..]
    }

    pub(super) fn has_surplus(&self) -> bool {
        !self.posted.is_empty()
            || !self.ranked.is_empty()
            || self.queues().iter().any(|queue| !queue.is_empty())
    }

    pub(super) fn has_waits(&self) -> bool {
        self.wait_count.load(SeqCst) > 0
    }

    #[inline]
    pub(super) fn has_absent_helpers(&self) -> bool {
        self.presence.away.load(Relaxed) > 0
    }

    /// Whether a worker could be had, and none is looking for work already.
    #[inline]
    pub(super) fn wants_worker(&self) -> bool {
        match self.presence.leader.state() {
            BUSY => self.has_absent_helpers() && self.presence.searching.load(Relaxed) == 0,
            state => state == PARKED,
        }
    }

    /// Wakes the leader, or else starts `help` on the pool with a queue. It counts as searching.
    #[cold]
    pub(super) fn summon(self: &Arc<Self>, help: fn(&Arc<Self>, Queue)) {
        if self.presence.leader.wake() {
            return;
        }
        // Others rely on a searcher, so none is counted that might turn out to have no queue.
        let is_first =
            |_: &mut Queue| self.presence.searching.compare_exchange(0, 1, SeqCst, Relaxed).is_ok();
        let Some(queue) = lock(&self.spare_queues).pop_if(is_first) else { return };
        self.presence.away.fetch_sub(1, SeqCst);
        let arena = self.clone();
        threads::spawn(self.pool.as_ref(), move || help(&arena, queue));
    }

    /// A helper that was searching goes back to the pool.
    pub(super) fn dismiss(&self, queue: Queue) {
        self.presence.away.fetch_add(1, SeqCst);
        lock(&self.spare_queues).push(queue);
        self.presence.searching.fetch_sub(1, SeqCst);
    }

    pub(super) fn end_run(&self) {
        self.over.store(true, SeqCst);
        self.presence.leader.wake();
    }

    /// The oldest item that was posted from outside.
    #[inline]
    pub(super) fn take_posted(&self) -> Option<Item> {
        if self.posted.is_empty() { None } else { self.posted.steal().success() }
    }

    pub(super) fn add_wait(&self, wait: Wait) {
        let mut waits = lock(&self.waits);
        waits.push_back(wait);
        self.wait_count.store(waits.len(), SeqCst);
        drop(waits);
        self.presence.leader.wake();
    }

    /// Polls one piece of outside work, unless another thread is doing so. What has lasted long
    /// goes to a thread that is no worker, which puts it back when it is over, or nearly so.
    pub(super) fn poll(self: &Arc<Self>) -> Option<Item> {
        if !self.has_waits() {
            return None;
        }
        let mut waits = self.waits.try_lock().ok()?;
        let wait = waits.pop_front()?;
        let mut item = None;
        match wait.poll() {
            Poll::Over(then) => item = Some(then),
            Poll::Again => waits.push_back(wait),
            Poll::Sleep => {
                waits.extend(WATCHERS.submit((self.clone(), wait)).err().map(|(_, wait)| wait))
            }
        }
        self.wait_count.store(waits.len(), SeqCst);
        item
    }
}
