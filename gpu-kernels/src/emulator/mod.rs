//! Runs one block of a raw kernel on one CPU thread.
//!
//! The block's threads run one after another on a coroutine. A thread that must wait for others
//! keeps that coroutine, and a fresh one goes on with the next thread. A kernel that never waits
//! therefore costs one stack switch a block.

mod shared;

use crate::culprit::{Culprit, Fault, blame};
use crate::grid::Grid;
use crate::words::Word;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use shared::SharedArray;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, Location};
use std::ptr;

/// Twice a GPU thread's limit, and too small for a huge page, so only what is used is committed.
const STACK_BYTES: usize = 1 << 20;
const WARP: usize = 32;

/// Where a thread stands in its launch. Each array is x, y, z.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) grid: Grid,
    pub(crate) block: [u32; 3],
    pub(crate) thread: [u32; 3],
}

impl Position {
    /// The thread's number within its block.
    fn rank(&self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.thread, self.grid.threads);
        (x + width * (y + height * z)) as usize
    }

    pub(crate) fn lane(&self) -> u32 {
        (self.rank() % WARP) as u32
    }

    fn culprit(&self) -> Culprit {
        Culprit::Thread { block: self.block, thread: self.thread }
    }

    fn next_thread(mut self) -> Option<Self> {
        for axis in 0..3 {
            self.thread[axis] += 1;
            if self.thread[axis] < self.grid.threads[axis] {
                return Some(self);
            }
            self.thread[axis] = 0;
        }
        None
    }
}

/// What each lane brought to an exchange; `None` for one that took no part.
type Lanes = [Option<Word>; WARP];

#[derive(Clone, Copy)]
enum Wait {
    Barrier {
        vote: bool,
        place: &'static Location<'static>,
    },
    Exchange {
        mask: u32,
        value: Word,
    },
    /// It only lets the others have a turn.
    Pause,
}

type Fiber = Coroutine<(), Wait, (), DefaultStack>;

struct Waiter {
    fiber: Fiber,
    position: Position,
    wait: Wait,
}

struct Block {
    position: Cell<Position>,
    unstarted: Cell<Option<Position>>,
    yielder: Cell<*const Yielder<(), Wait>>,
    exchanged: Cell<Lanes>,
    votes: Cell<u32>,
    shared: RefCell<Vec<SharedArray>>,
}

thread_local! {
    static CURRENT: Cell<*const Block> = const { Cell::new(ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

fn with_block<R>(act: impl FnOnce(&Block) -> R) -> R {
    // SAFETY: `run_block` clears the pointer before its block goes away.
    let block = unsafe { CURRENT.get().as_ref() };
    act(block.expect("thread, warp and shared-memory functions only work inside a raw kernel"))
}

pub(crate) fn position() -> Position {
    with_block(|block| block.position.get())
}

/// Returns when every thread of the block has arrived or ended, with the number of votes.
pub(crate) fn barrier(vote: bool, place: &'static Location<'static>) -> u32 {
    with_block(|block| {
        block.wait(Wait::Barrier { vote, place });
        block.votes.get()
    })
}

/// Lets the block's other threads run.
pub(crate) fn pause() {
    with_block(|block| block.wait(Wait::Pause));
}

/// Returns when every lane in `mask` has arrived or ended.
pub(crate) fn exchange(mask: u32, value: Word) -> Lanes {
    with_block(|block| {
        block.wait(Wait::Exchange { mask, value });
        block.exchanged.get()
    })
}

pub(crate) fn shared(
    key: u64,
    size: usize,
    align: usize,
    place: &'static Location<'static>,
) -> *mut u8 {
    with_block(|block| {
        let mut arrays = block.shared.borrow_mut();
        let known = arrays.iter().position(|array| array.key == key).unwrap_or_else(|| {
            arrays.push(SharedArray::new(key, size, align, place));
            arrays.len() - 1
        });
        arrays[known].address()
    })
}

fn fault(position: Position, place: &'static Location<'static>, message: String) -> ! {
    blame(|| position.culprit(), || panic::resume_unwind(Box::new(Fault { message, place })))
}

/// Calls `kernel` once for each thread of the block that starts at `first`.
pub(crate) fn run_block(first: Position, kernel: &dyn Fn()) {
    let block = Block {
        position: Cell::new(first),
        unstarted: Cell::new(Some(first)),
        yielder: Cell::new(ptr::null()),
        exchanged: Cell::new([None; WARP]),
        votes: Cell::new(0),
        shared: RefCell::default(),
    };
    let mut waiters = Vec::new();
    let outer = CURRENT.replace(&block);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| block.run(kernel, &mut waiters)));
    // After a panic this unwinds the threads that still wait, which must not overlap that panic.
    drop(waiters);
    CURRENT.set(outer);
    if let Err(payload) = outcome {
        panic::resume_unwind(payload);
    }
}

impl Block {
    fn wait(&self, wait: Wait) {
        self.check_overruns();
        let yielder = self.yielder.get();
        // SAFETY: the running fiber stored its own yielder, which lives as long as it does.
        unsafe { &*yielder }.suspend(wait);
        self.yielder.set(yielder);
    }

    /// Blames the running thread, since no other has run since the last check.
    fn check_overruns(&self) {
        if cfg!(debug_assertions)
            && let Some(array) = self.shared.borrow().iter().find(|array| array.is_overrun())
        {
            let message =
                format!("a write went outside the {} bytes of this shared memory", array.size);
            fault(self.position.get(), array.place, message);
        }
    }

    /// `waiters` is indexed by rank. An empty place is a thread that has ended.
    fn run(&self, kernel: &dyn Fn(), waiters: &mut Vec<Option<Waiter>>) {
        while self.unstarted.get().is_some() {
            self.resume(self.start_fiber(kernel), waiters);
        }
        while waiters.iter().any(Option::is_some) {
            let mut moved = false;
            for rank in 0..waiters.len() {
                let paused =
                    waiters[rank].as_ref().is_some_and(|waiter| matches!(waiter.wait, Wait::Pause));
                if paused {
                    self.release(rank, waiters);
                }
                moved |= paused || self.complete_exchange(rank, waiters);
            }
            if !moved {
                self.complete_barrier(waiters);
            }
        }
    }

    /// Nothing else can move, so every thread has to be at a barrier.
    fn complete_barrier(&self, waiters: &mut Vec<Option<Waiter>>) {
        let barrier = |waiter: &Waiter| match waiter.wait {
            Wait::Barrier { vote, place } => Some((vote, place, waiter.position)),
            _ => None,
        };
        let arrived = || waiters.iter().flatten().filter_map(barrier);
        let (_, place, position) =
            arrived().next().expect("deadlock: warp operations wait for each other's lanes");
        let (threads, alive) = (
            position.grid.threads.iter().product::<u32>() as usize,
            waiters.iter().flatten().count(),
        );
        let here = arrived().filter(|&(_, other, _)| other == place).count();
        if arrived().count() < alive {
            fault(
                position,
                place,
                "deadlock: a warp operation waits for a lane that is at this barrier".to_owned(),
            );
        }
        if cfg!(debug_assertions) && here < threads {
            let elsewhere = arrived().find(|&(_, other, _)| other != place);
            let others = elsewhere.map_or("have ended".to_owned(), |(_, other, _)| {
                format!("are at the one at {other}")
            });
            let message = format!(
                "barrier divergence: {here} of {threads} threads are at this barrier, and others {others}"
            );
            fault(position, place, message);
        }
        self.votes.set(arrived().map(|(vote, ..)| u32::from(vote)).sum());
        for rank in 0..waiters.len() {
            self.release(rank, waiters);
        }
    }

    fn start_fiber(&self, kernel: &dyn Fn()) -> Fiber {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
            DefaultStack::new(STACK_BYTES).expect("no memory for a kernel thread's stack")
        });
        let threads = move |yielder: &Yielder<(), Wait>, ()| {
            self.yielder.set(yielder);
            while let Some(position) = self.unstarted.get() {
                self.unstarted.set(position.next_thread());
                self.position.set(position);
                blame(|| position.culprit(), kernel);
                self.check_overruns();
            }
        };
        // SAFETY: `run_block` drops every fiber before the block and the kernel that it borrows.
        unsafe { Coroutine::with_stack_unchecked(stack, threads) }
    }

    fn resume(&self, mut fiber: Fiber, waiters: &mut Vec<Option<Waiter>>) {
        match fiber.resume(()) {
            CoroutineResult::Yield(wait) => {
                let position = self.position.get();
                let rank = position.rank();
                if waiters.len() <= rank {
                    waiters.resize_with(rank + 1, || None);
                }
                waiters[rank] = Some(Waiter { fiber, position, wait });
            }
            CoroutineResult::Return(()) => {
                SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(fiber.into_stack()));
            }
        }
    }

    fn release(&self, rank: usize, waiters: &mut Vec<Option<Waiter>>) {
        if let Some(waiter) = waiters[rank].take() {
            self.position.set(waiter.position);
            self.resume(waiter.fiber, waiters);
        }
    }

    /// Completes the exchange at which `rank` waits, if all its lanes are there.
    fn complete_exchange(&self, rank: usize, waiters: &mut Vec<Option<Waiter>>) -> bool {
        let wait_of = |rank: usize| Some(waiters.get(rank)?.as_ref()?.wait);
        let Some(Wait::Exchange { mask, .. }) = wait_of(rank) else { return false };
        let first = rank - rank % WARP;
        let mut lanes = [None; WARP];
        for lane in (0..WARP).filter(|lane| mask >> lane & 1 == 1) {
            lanes[lane] = match wait_of(first + lane) {
                None => None,
                Some(Wait::Exchange { mask: theirs, value }) if theirs == mask => Some(value),
                Some(_) => return false,
            };
        }
        self.exchanged.set(lanes);
        for lane in (0..WARP).filter(|&lane| lanes[lane].is_some()) {
            self.release(first + lane, waiters);
        }
        true
    }
}
