//! The loop of one thread: run what is ready, steal, poll, rest.

use super::arena::{Arena, BUSY, Queue, SEARCHING};
use super::job::{Action, Item, Job, JobRef, Schedule, Started};
use super::wait::Wait;
use crate::activity::{self, Activity};
use crate::sync::lock;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

/// How long an idle worker searches before it rests.
const SEARCH: Duration = Duration::from_micros(50);
/// Between two rounds of stealing, so that thieves do not slow the queues' owners. It is also long
/// enough for a push that raced with a worker's leaving to become visible.
const PAUSE: Duration = Duration::from_micros(1);

/// The caller's part of a run.
///
/// # Safety
///
/// The job is ready to be started and is not running, and the arena is in no other run.
pub(super) unsafe fn lead(arena: &Arc<Arena>, queue: &Queue, job: &dyn Job) {
    /// Other threads use the job until it is over, so unwinding past it would free it under them.
    struct AbortOnUnwind;

    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let Some(action) = job.schedule().begin(None) else { return };
    let guard = AbortOnUnwind;
    arena.over.store(false, Relaxed);
    let mut worker = Worker::new(arena, queue);
    let mut next = Some(Item { job: JobRef::new(job), action });
    while let Some(item) = next {
        arena.presence.caller.store(BUSY, Relaxed);
        worker.work(item);
        next = worker.search_as_caller();
    }
    std::mem::forget(guard);
}

/// A helper's visit. rayon aborts if this unwinds.
fn help(arena: &Arc<Arena>, queue: Queue) {
    let mut worker = Worker::new(arena, &queue);
    while let Some(item) = worker.search_as_helper() {
        arena.presence.searching.fetch_sub(1, SeqCst);
        worker.work(item);
        arena.presence.searching.fetch_add(1, SeqCst);
    }
    arena.dismiss(queue);
    if last_look(arena) && arena.wants_worker() {
        arena.summon(help);
    }
}

fn last_look(arena: &Arena) -> bool {
    pause(|| false);
    arena.has_surplus()
}

fn pause(cut_short: impl Fn() -> bool) {
    let start = Instant::now();
    while !cut_short() && start.elapsed() < PAUSE {
        std::hint::spin_loop();
    }
}

struct Worker<'a> {
    arena: &'a Arc<Arena>,
    queue: &'a Queue,
    random: u32,
    /// Steps that have ended here and are not yet subtracted from their job's count. Doing that
    /// late keeps the count's cache line still.
    unreported: usize,
    /// The job of those steps. Null or stale while there are none.
    schedule: *const Schedule,
}

impl<'a> Worker<'a> {
    fn new(arena: &'a Arc<Arena>, queue: &'a Queue) -> Self {
        let random = (std::ptr::from_ref(queue).addr() >> 12) as u32;
        Self { arena, queue, random, unreported: 0, schedule: std::ptr::null() }
    }

    /// Does `item`, and goes on until no work is at hand.
    fn work(&mut self, item: Item) {
        self.share_out();
        activity::during(Activity::Task, || {
            let mut next = Some(item);
            while let Some(item) = next {
                next =
                    self.process(item).or_else(|| self.queue.pop()).or_else(|| self.look_around());
            }
        });
    }

    /// The next item once the own queue is empty.
    fn look_around(&mut self) -> Option<Item> {
        // SAFETY: unreported steps keep their job alive.
        let all_done = self.unreported > 0
            && unsafe { &*self.schedule }.remaining.load(Relaxed) == self.unreported;
        if !all_done && let Some(item) = self.steal() {
            self.share_out();
            return Some(item);
        }
        self.report()
    }

    /// About to get busy: fetches another worker if that leaves anything unattended.
    fn share_out(&self) {
        if self.arena.wants_worker() && (self.arena.has_waits() || self.arena.has_surplus()) {
            self.arena.summon(help);
        }
    }

    #[inline]
    fn push(&self, item: Item) {
        self.queue.push(item);
        if self.arena.wants_worker() {
            self.arena.summon(help);
        }
    }

    /// Does `item`, then one successor after another. Returns the start of a child job, if any.
    fn process(&mut self, Item { job: job_ref, action }: Item) -> Option<Item> {
        // SAFETY: the item stands for a step that is not reported, and so does each that follows.
        let job = unsafe { job_ref.get() };
        let schedule = job.schedule();
        if !std::ptr::eq(schedule, self.schedule) {
            self.report().into_iter().for_each(|parent| self.push(parent));
        }
        self.schedule = schedule;

        let item = |action| Item { job: job_ref, action };
        let threads = self.arena.threads();
        let start = |step| {
            if schedule.has_failed() {
                Ok(Started::Done)
            } else {
                // SAFETY: a step becomes ready once, when its last predecessor ends.
                unsafe { job.start(step, threads) }
            }
        };
        let (mut step, mut progress) = match action {
            Action::Start(step) => (step, start(step)),
            // SAFETY: this action is handed out once, when the step's work is over.
            Action::Finish(step) => (step, unsafe { job.finish(step) }.map(|()| Started::Done)),
            Action::StartSources { first, mut count } => {
                while count > 1 {
                    let half = count / 2;
                    self.push(item(Action::StartSources {
                        first: first + half,
                        count: count - half,
                    }));
                    count = half;
                }
                (schedule.source(first), start(schedule.source(first)))
            }
        };

        loop {
            match progress {
                Ok(Started::Done) => {}
                Err(error) => schedule.fail(error),
                Ok(Started::Child(child)) => {
                    let finish = item(Action::Finish(step));
                    let begun = child.schedule().begin(Some(finish));
                    return Some(
                        begun.map_or(finish, |action| Item { job: JobRef::new(child), action }),
                    );
                }
                Ok(Started::Outside(work)) => {
                    // SAFETY: the work is borrowed from the job, which the unfinished step keeps alive.
                    self.arena.add_wait(unsafe { Wait::new(work, item(Action::Finish(step))) });
                    if !self.queue.is_empty() {
                        self.share_out();
                    }
                    return None;
                }
            }
            self.unreported += 1;
            // One ready successor goes on here, and the others are offered.
            let mut next = None;
            schedule.release_successors(step, |ready| {
                next.replace(ready)
                    .into_iter()
                    .for_each(|other| self.push(item(Action::Start(other))));
            });
            step = next?;
            progress = start(step);
        }
    }

    /// Subtracts the unreported steps. If that ends a child job, returns its parent's next action.
    fn report(&mut self) -> Option<Item> {
        let ended = Some(std::mem::take(&mut self.unreported)).filter(|&ended| ended > 0)?;
        // SAFETY: these steps kept the job alive. Past the subtraction only the last reporter
        // touches it, and the job lives until that one says that it is over. AcqRel hands every
        // worker's writes to the last.
        let then = unsafe {
            if (*self.schedule).remaining.fetch_sub(ended, AcqRel) != ended {
                return None;
            }
            lock(&(*self.schedule).then).take()
        };
        if then.is_none() {
            self.arena.end_run();
        }
        then
    }

    /// One round over the queues, from a random one.
    fn steal(&mut self) -> Option<Item> {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let all = self.arena.queues();
        let (before, from) =
            all.split_at(((u64::from(self.random) * all.len() as u64) >> 32) as usize);
        from.iter()
            .chain(before)
            .filter(|victim| !victim.is_empty())
            .find_map(|victim| victim.steal().success())
    }

    /// Looks for work for a while, and beyond that while `stay` says so. Gives up at once on `stop`.
    fn search(&mut self, stop: impl Fn() -> bool, stay: impl Fn() -> bool) -> Option<Item> {
        let mut since = None;
        while !stop() {
            if let Some(item) = self.arena.poll().or_else(|| self.steal()) {
                return Some(item);
            }
            if !stay() {
                if since.get_or_insert_with(Instant::now).elapsed() > SEARCH {
                    break;
                }
                pause(&stop);
            }
        }
        None
    }

    /// `None` when the run is over.
    fn search_as_caller(&mut self) -> Option<Item> {
        let arena = self.arena;
        let over = || arena.over.load(Acquire);
        while !over() {
            arena.presence.caller.store(SEARCHING, Relaxed);
            match self.search(over, || arena.has_waits()) {
                None if !over() => arena.park_caller(|| last_look(arena)),
                found => return found,
            }
        }
        None
    }

    /// `None` when the helper should leave. It polls on while the caller is too busy to.
    fn search_as_helper(&mut self) -> Option<Item> {
        let arena = self.arena;
        self.search(|| false, || arena.has_waits() && arena.presence.caller.load(Relaxed) == BUSY)
    }
}
