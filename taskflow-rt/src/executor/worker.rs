//! The loop of one thread: run what is ready, steal, poll, rest.

use super::arena::Arena;
use super::count::{Rendezvous, Wakeup};
use super::job::{Action, Context, Item, JobRef, Schedule, Started, Then};
use super::queue::Queue;
use super::semaphore::Permits;
use super::sleep::BUSY;
use super::stop::Stop;
use super::threads::Threads;
use super::wait::Wait;
use crate::activity::{self, Activity};
use crate::error::Result;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

/// How long an idle worker searches before it rests.
const SEARCH: Duration = Duration::from_micros(50);
/// Between two rounds of stealing, so that thieves do not slow the queues' owners. It is also long
/// enough for a push that raced with a worker's leaving to become visible.
const PAUSE: Duration = Duration::from_micros(1);

/// A helper whose spell of work was shorter than this, and than `TINY_STEP` for each step, cost the
/// queue's owner more than it saved. It waits ever longer before it steals again, up to `COY`.
const CRUMB: Duration = Duration::from_micros(10);
const TINY_STEP: Duration = Duration::from_nanos(300);
const COY: Duration = Duration::from_micros(32);

/// The leader's part: does `first`, and whatever else comes up, until the arena's run is over.
pub(super) fn lead(arena: &Arc<Arena>, queue: &Queue, first: Option<Item>) {
    /// Other threads use the job until it is over, so unwinding past it would free it under them.
    struct AbortOnUnwind;

    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let guard = AbortOnUnwind;
    let mut worker = Worker::new(arena, queue);
    let mut next = first.or_else(|| worker.search_as_leader());
    while let Some(item) = next {
        arena.presence.leader.set_busy(true);
        // Else this and the last helper to get busy could each take the other to be searching.
        fence(SeqCst);
        worker.seat.share_out();
        worker.work(item);
        next = worker.search_as_leader();
    }
    std::mem::forget(guard);
}

/// Hands an item to the arena from any thread.
pub(super) fn post(arena: &Arc<Arena>, item: Item) {
    arena.posted.push(item);
    if !arena.presence.leader.wake() && arena.wants_worker() {
        arena.summon(help);
    }
}

/// A helper's visit. rayon aborts if this unwinds.
fn help(arena: &Arc<Arena>, queue: Queue) {
    let (mut worker, mut delay) = (Worker::new(arena, &queue), Duration::ZERO);
    while let Some(item) = worker.search_as_helper() {
        arena.presence.searching.fetch_sub(1, SeqCst);
        worker.seat.share_out();
        let start = Instant::now();
        worker.work(item);
        let worthwhile = CRUMB.min(PAUSE + TINY_STEP * std::mem::take(&mut worker.reported));
        let was_crumb = start.elapsed() < worthwhile;
        let others = arena.presence.searching.fetch_add(1, SeqCst);
        // With one left searching while another works, no new helper is woken.
        if was_crumb && others >= 2 {
            break;
        }
        delay = if was_crumb { COY.min(2 * delay + PAUSE) } else { Duration::ZERO };
        pause(delay, || !was_crumb);
    }
    arena.dismiss(queue);
    if last_look(arena) && arena.wants_worker() {
        arena.summon(help);
    }
}

fn last_look(arena: &Arena) -> bool {
    pause(PAUSE, || false);
    arena.has_surplus()
}

fn pause(length: Duration, cut_short: impl Fn() -> bool) {
    let start = Instant::now();
    while !cut_short() && start.elapsed() < length {
        std::hint::spin_loop();
    }
}

/// A worker's place in its arena.
#[derive(Clone, Copy)]
struct Seat<'a> {
    arena: &'a Arc<Arena>,
    queue: &'a Queue,
}

impl Seat<'_> {
    #[inline(always)]
    fn push(self, item: Item) {
        self.queue.push(item);
        if self.arena.has_absent_helpers() && self.queue.is_shallow() {
            // Its partners are the fence in `lead`, and the subtraction from `searching` in `help`.
            fence(SeqCst);
        }
        if self.arena.wants_worker() {
            self.arena.summon(help);
        }
    }

    /// About to get busy: fetches another worker if that leaves anything unattended.
    fn share_out(self) {
        if self.arena.wants_worker() && (self.arena.has_waits() || self.arena.has_surplus()) {
            self.arena.summon(help);
        }
    }
}

/// A worker while it is on one job.
struct OnJob<'a> {
    seat: Seat<'a>,
    job: JobRef,
    /// Null, or the semaphore that the present step or those around it wanted last.
    within: Cell<*mut Permits>,
}

impl OnJob<'_> {
    fn item(&self, action: Action) -> Item {
        Item { job: self.job, action }
    }

    /// Sees to it that a step is resumed. Returns what the worker should do next, if anything.
    ///
    /// # Safety
    ///
    /// The step has just returned `running`, and `stop` is that of its run.
    #[inline(never)]
    unsafe fn leave_running(&self, step: u32, running: Started<'_>, stop: &Stop) -> Option<Item> {
        let (seat, resume) = (self.seat, self.item(Action::Resume(step)));
        match running {
            Started::Done => unreachable!("it is not running"),
            Started::Child(child) => {
                // SAFETY: a step has its child to itself, and the child ends before the run.
                let begun = unsafe { child.schedule().begin(stop, Then::Resume(resume)) };
                child.schedule().within.store(self.within.get(), Relaxed);
                Some(begun.map_or(resume, |action| Item { job: JobRef::new(child), action }))
            }
            Started::Paused(place) => place.arrive().then_some(resume),
            Started::Outside(work) => {
                // SAFETY: the work is borrowed from the job, which the unfinished step keeps alive.
                seat.arena.add_wait(unsafe { Wait::new(work, resume) });
                if !seat.queue.is_empty() {
                    seat.share_out();
                }
                None
            }
            Started::Yielded => {
                post(seat.arena, resume);
                // Workers look at what is posted first, so the ranked steps need a turn of their own.
                seat.arena.ranked.pop()
            }
        }
    }

    /// Offers ready steps of a job that has priorities.
    #[cold]
    fn rank(&self, schedule: &Schedule, steps: impl IntoIterator<Item = u32>) {
        let ranked = |step| (schedule.priorities[step as usize], self.item(Action::Start(step)));
        self.seat.arena.ranked.extend(steps.into_iter().map(ranked));
    }
}

impl Context for OnJob<'_> {
    fn threads(&self) -> Threads<'_> {
        self.seat.arena.lend()
    }

    fn has_other_work(&self) -> bool {
        let Seat { arena, queue } = self.seat;
        !queue.is_empty()
            || !arena.posted.is_empty()
            || !arena.ranked.is_empty()
            || arena.has_waits()
    }

    unsafe fn want(&self, permits: &Arc<Permits>) -> Result<()> {
        // SAFETY: it was wanted by this step or by one around it, and none of those has ended.
        let outer = unsafe { self.within.replace(Arc::as_ptr(permits).cast_mut()).as_ref() };
        outer.map_or(Ok(()), |outer| outer.encloses(permits))
    }

    unsafe fn meet(&self, step: u32, place: &Rendezvous) {
        if place.arrive() {
            self.seat.push(self.item(Action::Resume(step)));
        }
    }

    unsafe fn wakeup(&self, step: u32, place: &Rendezvous) -> Wakeup {
        let (arena, item) = (self.seat.arena.clone(), self.item(Action::Resume(step)));
        // SAFETY: the step cannot end before this has arrived, and keeps its job alive.
        let place: &'static Rendezvous = unsafe { &*std::ptr::from_ref(place) };
        Box::new(move || {
            if place.arrive() {
                post(&arena, item);
            }
        })
    }
}

struct Worker<'a> {
    seat: Seat<'a>,
    random: u32,
    /// Steps that have ended here and are not yet subtracted from their job's count. Doing that
    /// late keeps the count's cache line still.
    unreported: u32,
    /// Those that are, since a helper last looked.
    reported: u32,
    /// The job of the unreported steps. Null or stale while there are none.
    schedule: *const Schedule,
    /// The last poll found outside work over.
    has_resumed: bool,
}

impl<'a> Worker<'a> {
    fn new(arena: &'a Arc<Arena>, queue: &'a Queue) -> Self {
        let random = (std::ptr::from_ref(queue).addr() >> 12) as u32;
        Self {
            seat: Seat { arena, queue },
            random,
            unreported: 0,
            reported: 0,
            schedule: std::ptr::null(),
            has_resumed: false,
        }
    }

    /// Does `item`, and goes on until no work is at hand.
    fn work(&mut self, item: Item) {
        activity::during(Activity::Task, || {
            let mut next = Some(item);
            while let Some(item) = next {
                next = self
                    .process(item)
                    .or_else(|| self.seat.queue.pop())
                    .or_else(|| self.look_around());
            }
        });
    }

    /// The next item once the own queue is empty.
    fn look_around(&mut self) -> Option<Item> {
        // SAFETY: unreported steps keep their job alive.
        let all_done =
            self.unreported > 0 && unsafe { &*self.schedule }.remaining.is(self.unreported);
        // A step that has yielded is posted, and would keep outside work from ever being polled.
        let found = match all_done {
            true => None,
            false if self.seat.arena.posted.is_empty() => self.steal(),
            false => self.poll_or_steal(),
        };
        found.inspect(|_| self.seat.share_out()).or_else(|| self.report())
    }

    /// Does `item`, and goes on with its job for as long as that has work at hand. Returns what
    /// should come next, if it knows.
    fn process(&mut self, Item { job: job_ref, mut action }: Item) -> Option<Item> {
        // SAFETY: the item stands for a step that is not reported, and so does each that follows.
        // So the job is running throughout.
        let (job, stop) = unsafe { (job_ref.get(), job_ref.get().schedule().stop()) };
        let (schedule, seat) = (job.schedule(), self.seat);
        if !std::ptr::eq(schedule, self.schedule) {
            self.report().into_iter().for_each(|parent| seat.push(parent));
        }
        self.schedule = schedule;

        let (edges, within) = (schedule.edges(), schedule.within.load(Relaxed));
        let on_job = &OnJob { seat, job: job_ref, within: within.into() };
        let is_ranked = !schedule.priorities.is_empty();
        loop {
            let (mut step, mut resumes) = match action {
                Action::Start(step) => (step, false),
                Action::Resume(step) => (step, true),
                Action::StartSources { count, .. } if is_ranked => {
                    on_job.rank(schedule, (0..count).map(|entry| edges.source(entry)));
                    return None;
                }
                Action::StartSources { first, mut count } => {
                    while count > 1 {
                        let half = count / 2;
                        let upper =
                            Action::StartSources { first: first + half, count: count - half };
                        seat.push(on_job.item(upper));
                        count = half;
                    }
                    (edges.source(first), false)
                }
            };
            loop {
                // SAFETY: a step becomes ready once, when its last predecessor ends, and is resumed
                // once each time that it has waited. The job is running, as above.
                unsafe {
                    let progress = if resumes {
                        job.resume(step, on_job)
                    } else if !stop.is_set() || job.starts_when_stopped() {
                        job.start(step, on_job)
                    } else {
                        schedule.skip();
                        Ok(Started::Done)
                    };
                    match progress {
                        Ok(Started::Done) => {}
                        Ok(running) => return on_job.leave_running(step, running, stop),
                        Err(error) => schedule.fail(error),
                    }
                }
                self.unreported += 1;
                on_job.within.set(within);
                if is_ranked {
                    let mut ready = Vec::new();
                    edges.release_successors(step, |next| ready.push(next));
                    on_job.rank(schedule, ready);
                    return None;
                }
                // The first ready successor goes on here, as it tends to lie nearest in memory.
                let mut next = None;
                edges.release_successors(step, |ready| match next {
                    None => next = Some(ready),
                    Some(other) => {
                        next = Some(ready.min(other));
                        seat.push(on_job.item(Action::Start(ready.max(other))));
                    }
                });
                let Some(next) = next else { break };
                (step, resumes) = (next, false);
            }
            match seat.queue.pop()? {
                item if item.job.is(job_ref) => action = item.action,
                item => return Some(item),
            }
        }
    }

    /// Subtracts the unreported steps. If that ends a child job, returns its parent's next action.
    fn report(&mut self) -> Option<Item> {
        let ended = Some(std::mem::take(&mut self.unreported)).filter(|&ended| ended > 0)?;
        self.reported = self.reported.saturating_add(ended);
        // SAFETY: these steps kept the job alive. Past the subtraction only the last reporter
        // touches it, and the job lives until that one says that it is over.
        let then = unsafe {
            (*self.schedule).remaining.finish(ended).then(|| (*self.schedule).take_then())?
        };
        match then {
            Then::Resume(parent) => return Some(parent),
            Then::Return => self.seat.arena.end_run(),
            Then::Call(end) => end(),
        }
        None
    }

    /// Outside work and posted items take turns, since either may keep coming.
    fn poll_or_steal(&mut self) -> Option<Item> {
        let arena = self.seat.arena;
        let is_owed = self.has_resumed && !arena.posted.is_empty();
        let resumed = if is_owed { None } else { arena.poll() };
        self.has_resumed = resumed.is_some();
        resumed.or_else(|| self.steal())
    }

    /// What all workers share, or else one round over the queues, from a random one.
    fn steal(&mut self) -> Option<Item> {
        let arena = self.seat.arena;
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let all = arena.queues();
        let (before, from) =
            all.split_at(((u64::from(self.random) * all.len() as u64) >> 32) as usize);
        arena.take_posted().or_else(|| arena.ranked.pop()).or_else(|| {
            from.iter()
                .chain(before)
                .filter(|victim| !victim.is_empty())
                .find_map(|victim| victim.steal().success())
        })
    }

    /// Looks for work for a while, and beyond that while `stay` says so. Gives up at once on `stop`.
    fn search(&mut self, stop: impl Fn() -> bool, stay: impl Fn() -> bool) -> Option<Item> {
        let mut since = None;
        while !stop() {
            if let Some(item) = self.poll_or_steal() {
                return Some(item);
            }
            if !stay() {
                if since.get_or_insert_with(Instant::now).elapsed() > SEARCH {
                    break;
                }
                pause(PAUSE, &stop);
            }
        }
        None
    }

    /// `None` when the run is over.
    fn search_as_leader(&mut self) -> Option<Item> {
        let arena = self.seat.arena;
        let (leader, over) = (&arena.presence.leader, || arena.over.load(Acquire));
        while !over() {
            leader.set_busy(false);
            match self.search(over, || arena.has_waits()) {
                None if !over() => {
                    leader.sleep_unless(|| last_look(arena) || over() || arena.has_waits());
                }
                found => return found,
            }
        }
        None
    }

    /// `None` when the helper should leave. It polls on while the leader is too busy to.
    fn search_as_helper(&mut self) -> Option<Item> {
        let arena = self.seat.arena;
        self.search(|| false, || arena.has_waits() && arena.presence.leader.state() == BUSY)
    }
}
