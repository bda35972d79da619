//! Spreads one step's work over an executor's threads.
//!
//! The step's own thread works too, and waits only for parts that another has begun. So it ends even
//! if every thread of the pool is busy, or is waiting for this very run. rayon's iterators would not.

use crate::activity::{self, Activity, Unwind};
use crate::sync::lock;
use crossbeam_utils::{Backoff, CachePadded};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

/// The helpers that each thread calls in, so that none spends long on waking others.
const FAN_OUT: usize = 3;
/// How long a step waits awake for its last parts. Being woken can take a third of this.
const SPINNING: Duration = Duration::from_micros(100);

/// The threads that one step may spread over.
#[derive(Clone, Copy)]
pub(crate) struct Threads<'a> {
    pub(super) count: usize,
    /// `None` is rayon's global pool.
    pub(super) pool: Option<&'a Arc<rayon::ThreadPool>>,
}

pub(super) fn spawn(pool: Option<&Arc<rayon::ThreadPool>>, help: impl FnOnce() + Send + 'static) {
    match pool {
        Some(pool) => pool.spawn(help),
        None => rayon::spawn(help),
    }
}

struct Parts {
    /// It is valid until every part has ended.
    work: *const (dyn Fn(usize) + Sync),
    count: usize,
    /// Each thread starts in a section of its own, so that it goes through memory in order. These
    /// are the next part of each, and its end.
    sections: Vec<(CachePadded<AtomicUsize>, usize)>,
    joined: AtomicUsize,
    ended: AtomicUsize,
    /// None is dropped before the end, since that could panic too. The lock also guards the wait.
    panics: Mutex<Vec<Unwind>>,
    all_ended: Condvar,
}

// SAFETY: `work` is `Sync`, and is only called for a part that has not ended.
unsafe impl Send for Parts {}
// SAFETY: as above.
unsafe impl Sync for Parts {}

impl Parts {
    /// Calls in so many helpers, and takes parts until none is left.
    fn join(self: &Arc<Self>, pool: Option<&Arc<rayon::ThreadPool>>, mut helpers: usize) {
        for branches in (1..=FAN_OUT).rev() {
            let share = helpers.div_ceil(branches);
            if share > 0 && self.ended.load(Relaxed) == 0 {
                let (parts, theirs) = (self.clone(), pool.cloned());
                spawn(pool, move || parts.join(theirs.as_ref(), share - 1));
            }
            helpers -= share;
        }
        let (passed, own) = self.sections.split_at(self.joined.fetch_add(1, Relaxed));
        let claims = own.iter().chain(passed).flat_map(|(next, end)| {
            std::iter::from_fn(move || Some(next.fetch_add(1, Relaxed)).filter(|part| part < end))
        });
        let mut taken = 0;
        for part in claims {
            // SAFETY: this part has not ended.
            let work = || Unwind::catch(|| unsafe { (*self.work)(part) });
            if let Err(panic) = activity::during(Activity::Kernel, work) {
                lock(&self.panics).push(panic);
            }
            taken += 1;
        }
        // Release: the owner acquires all that the parts wrote, in `wait`.
        if taken > 0 && self.ended.fetch_add(taken, Release) + taken == self.count {
            let _waiting = lock(&self.panics);
            self.all_ended.notify_one();
        }
    }

    fn wait(&self) -> Option<Unwind> {
        let (backoff, is_over) = (Backoff::new(), || self.ended.load(Acquire) == self.count);
        let start = Instant::now();
        while !is_over() && start.elapsed() < SPINNING {
            backoff.snooze();
        }
        let panics = self.all_ended.wait_while(lock(&self.panics), |_| !is_over());
        std::mem::take(&mut *panics.unwrap_or_else(|poisoned| poisoned.into_inner()))
            .into_iter()
            .next()
    }
}

impl Threads<'_> {
    pub(crate) fn count(self) -> usize {
        self.count
    }

    /// The calling thread alone, unless the work is worth sharing.
    pub(crate) fn shared_if(self, is_worthwhile: bool) -> Self {
        Self { count: if is_worthwhile { self.count } else { 1 }, ..self }
    }

    /// What `work` makes of each item, in their order. One thread takes them in that order too. A
    /// panic on any thread goes on in this one.
    pub(crate) fn map<I: Send, R: Send>(
        self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> R + Sync,
    ) -> Vec<R> {
        if self.count == 1 {
            return items.into_iter().map(work).collect();
        }
        let slots = Vec::from_iter(items.into_iter().map(|item| Mutex::new((Some(item), None))));
        self.each(slots.len(), &|part| {
            let (item, result) = &mut *lock(&slots[part]);
            *result = item.take().map(&work);
        });
        // Locking would wait for each slot in turn to come from another core.
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }

    fn each(self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        // SAFETY: only the lifetime bound changes, and nothing unwinds before the wait is over.
        let work = unsafe { std::mem::transmute::<&_, &'static (dyn Fn(usize) + Sync)>(work) };
        let threads = self.count.min(count).max(1);
        let start = |section: usize| section * count / threads;
        let sections =
            (0..threads).map(|at| (CachePadded::new(start(at).into()), start(at + 1))).collect();
        let (joined, ended, panics, all_ended) = Default::default();
        let parts = Arc::new(Parts { work, count, sections, joined, ended, panics, all_ended });
        parts.join(self.pool, threads - 1);
        if let Some(panic) = parts.wait() {
            panic.resume();
        }
    }
}
