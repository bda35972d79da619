//! Values that differ from thread to thread.

use super::heap::Heap;
use super::{Block, Thread, isolate};
use crate::DeviceCopy;
use crate::intrinsics::on_gpu;
use std::mem::MaybeUninit;
use std::ops::Index;
use std::ptr;

/// One `T` for each thread of the block. In a phase, `local[t]` is that thread's own.
pub struct Local<T> {
    /// On a GPU, the running thread's.
    own: MaybeUninit<T>,
    /// On the CPU, every thread's, by rank.
    all: Heap<T>,
}

// SAFETY: a shared reference only reads the `T`s.
unsafe impl<T: Sync> Sync for Local<T> {}

impl<T> Local<T> {
    #[inline(always)]
    fn slot(&mut self, thread: Thread) -> *mut T {
        if self.all.is_absent() {
            self.own.as_mut_ptr()
        } else {
            self.all.start().wrapping_add(thread.rank)
        }
    }

    /// On the CPU, the value of any thread.
    #[inline(always)]
    pub(super) fn of_rank(&self, rank: usize) -> &T {
        // Code that formats a panic's message can come by a larger block's `Thread`. `on_gpu` is
        // last because it is a call on the CPU, and on a GPU it removes the whole test.
        assert!(rank < self.all.len() || on_gpu(), "this thread is of another block");
        // SAFETY: the slot exists, and making a `Local` fills every one.
        unsafe {
            &*if self.all.is_absent() { self.own.as_ptr() } else { self.all.start().add(rank) }
        }
    }
}

impl<T> Index<Thread> for Local<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, thread: Thread) -> &T {
        self.of_rank(thread.rank)
    }
}

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// [`local`](Self::local), for closures of our own.
    #[inline(always)]
    pub(super) fn make<T: DeviceCopy>(&self, mut value: impl FnMut(Thread) -> T) -> Local<T> {
        let mut local = Local { own: MaybeUninit::uninit(), all: Heap::new(Self::THREADS) };
        // SAFETY: there is a slot for each thread.
        self.threads(|thread| unsafe { ptr::write(local.slot(thread), value(thread)) });
        local
    }

    /// A phase in which each thread computes a value of its own.
    #[inline(always)]
    pub fn local<T: DeviceCopy>(&self, value: impl Fn(Thread) -> T + Sync) -> Local<T> {
        isolate(&value);
        self.make(value)
    }

    /// A phase in which each thread changes its own value.
    #[inline(always)]
    pub fn each<T>(&self, local: &mut Local<T>, change: impl Fn(Thread, &mut T) + Sync) {
        isolate(&change);
        // SAFETY: every slot is filled, and each is borrowed once.
        self.threads(|thread| change(thread, unsafe { &mut *local.slot(thread) }));
    }
}
