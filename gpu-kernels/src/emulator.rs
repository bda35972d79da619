//! Runs one block of a raw kernel on one CPU thread.
//!
//! The block's threads run one after another on a coroutine. A thread that must wait for others
//! keeps that coroutine, and a fresh one goes on with the next thread. A kernel that never waits
//! therefore costs one stack switch a block.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

const STACK_BYTES: usize = 256 << 10;
const WARP: usize = 32;

/// Where a thread stands in its launch. Each array is x, y, z.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) grid_dim: [u32; 3],
    pub(crate) block_dim: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) thread: [u32; 3],
}

impl Position {
    /// The thread's number within its block.
    fn rank(&self) -> usize {
        let ([x, y, z], [width, height, _]) = (self.thread, self.block_dim);
        (x + width * (y + height * z)) as usize
    }

    pub(crate) fn lane(&self) -> u32 {
        (self.rank() % WARP) as u32
    }

    fn next_thread(mut self) -> Option<Self> {
        for axis in 0..3 {
            self.thread[axis] += 1;
            if self.thread[axis] < self.block_dim[axis] {
                return Some(self);
            }
            self.thread[axis] = 0;
        }
        None
    }
}

/// What each lane brought to an exchange; `None` for one that took no part.
type Lanes = [Option<u32>; WARP];

#[derive(Clone, Copy)]
enum Wait {
    Barrier,
    Exchange { mask: u32, value: u32 },
}

type Fiber = Coroutine<(), Wait, (), DefaultStack>;

struct Waiter {
    fiber: Fiber,
    position: Position,
    wait: Wait,
}

struct SharedArray {
    key: u64,
    address: *mut u8,
    layout: Layout,
}

impl Drop for SharedArray {
    fn drop(&mut self) {
        // SAFETY: `shared` allocated this address with this layout.
        unsafe { alloc::dealloc(self.address, self.layout) }
    }
}

struct Block {
    position: Cell<Position>,
    unstarted: Cell<Option<Position>>,
    yielder: Cell<*const Yielder<(), Wait>>,
    exchanged: Cell<Lanes>,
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

/// Returns when every thread of the block has arrived or ended.
pub(crate) fn barrier() {
    with_block(|block| block.wait(Wait::Barrier));
}

/// Returns when every lane in `mask` has arrived or ended.
pub(crate) fn exchange(mask: u32, value: u32) -> Lanes {
    with_block(|block| {
        let lane = block.position.get().lane();
        assert!(mask >> lane & 1 == 1, "lane {lane} is not in the warp mask {mask:#010x}");
        block.wait(Wait::Exchange { mask, value });
        block.exchanged.get()
    })
}

pub(crate) fn shared(key: u64, size: usize, align: usize) -> *mut u8 {
    with_block(|block| {
        let mut arrays = block.shared.borrow_mut();
        if let Some(array) = arrays.iter().find(|array| array.key == key) {
            return array.address;
        }
        let layout = Layout::from_size_align(size.max(1), align).expect("the layout of a type");
        // SAFETY: the size is not zero.
        let address = unsafe { alloc::alloc(layout) };
        if address.is_null() {
            alloc::handle_alloc_error(layout);
        }
        arrays.push(SharedArray { key, address, layout });
        address
    })
}

/// Calls `kernel` once for each thread of the block that starts at `first`.
pub(crate) fn run_block(first: Position, kernel: &dyn Fn()) {
    let block = Block {
        position: Cell::new(first),
        unstarted: Cell::new(Some(first)),
        yielder: Cell::new(ptr::null()),
        exchanged: Cell::new([None; WARP]),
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
        let yielder = self.yielder.get();
        // SAFETY: the running fiber stored its own yielder, which lives as long as it does.
        unsafe { &*yielder }.suspend(wait);
        self.yielder.set(yielder);
    }

    /// `waiters` is indexed by rank. An empty place is a thread that has ended.
    fn run(&self, kernel: &dyn Fn(), waiters: &mut Vec<Option<Waiter>>) {
        while self.unstarted.get().is_some() {
            self.resume(self.start_fiber(kernel), waiters);
        }
        while waiters.iter().any(Option::is_some) {
            let mut moved = false;
            for rank in 0..waiters.len() {
                moved |= self.complete_exchange(rank, waiters);
            }
            if moved {
                continue;
            }
            let at_barrier = |waiter: &Waiter| matches!(waiter.wait, Wait::Barrier);
            assert!(
                waiters.iter().flatten().all(at_barrier),
                "deadlock: a warp operation waits for a lane that is at another barrier"
            );
            for rank in 0..waiters.len() {
                self.release(rank, waiters);
            }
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
                kernel();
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
