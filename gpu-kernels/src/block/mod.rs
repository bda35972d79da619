//! Cooperative kernels: shared memory, barriers and collectives, in safe code.
//!
//! The body of such a kernel is written for a whole [`Block`]. Threads exist only inside the
//! closures that its methods take, the *phases*.
//!
//! # Why no barrier can diverge
//!
//! On a GPU every thread runs the body, and must compute the same in it. What differs between
//! threads all comes from a [`Thread`], which only a phase is given, and cannot leave that phase:
//!
//! - A phase is `Fn + Sync`, so it can change no variable of the body's and no `Cell`.
//! - The PTX step refuses a phase that can reach an atomic, a lock or a `dyn`.
//! - What it returns goes into a [`Local`], which takes a `Thread` to read; or into shared memory,
//!   which is the same for all after the barrier. [`Atomics`] take a `Thread` too.
//! - A `Block` is not `Sync`, so no phase can start another.
//! - On the CPU a panic can carry a `Thread` out, but it is not `Send`, so no kernel can be given it.
//!
//! # Why nothing can race
//!
//! Each element of a [`Tile`] or of shared memory belongs to one thread, the same in every phase.
//! Shared memory can be read only through the reference that filling it returns, after a barrier.
//! Filling it again needs that borrow to have ended, and starts with a barrier.
//!
//! On the CPU the body runs once, and each phase is a loop over the threads.

mod atomics;
mod collective;
mod debug;
mod heap;
mod local;
mod matrix;
#[doc(hidden)]
pub mod param;
mod phases;
mod shared;
mod stage;

pub use atomics::{Atomics, SharedAtomics};
pub use local::Local;
pub use matrix::{ALL, LONGEST_SIDE, Matrix, Tile, is_unlimited};
pub use shared::{Row, Shared, SharedArray, SharedLayout, SharedTile};

use crate::culprit::{Culprit, blame};
use crate::intrinsics::{self, on_gpu};
use std::marker::PhantomData;

/// A block of `X` by `Y` threads: a multiple of 32, up to 1024. As a kernel's parameter it makes
/// the kernel cooperative, and takes no argument.
pub struct Block<const X: usize, const Y: usize = 1> {
    index: [usize; 2],
    grid: [usize; 2],
    not_sync: PhantomData<*const ()>,
}

/// One thread of a block, within a phase.
#[derive(Clone, Copy)]
pub struct Thread {
    x: usize,
    y: usize,
    rank: usize,
    not_send: PhantomData<*const ()>,
}

impl Thread {
    /// Its column in the block.
    #[inline(always)]
    pub fn x(self) -> usize {
        self.x
    }

    /// Its row in the block.
    #[inline(always)]
    pub fn y(self) -> usize {
        self.y
    }

    /// Its number in the block, row by row. Each 32 of these are a warp.
    #[inline(always)]
    pub fn rank(self) -> usize {
        self.rank
    }
}

/// An element of a tile or of shared memory, as a phase meets it.
///
/// The block is laid over the tile again and again, so `row = i * Y + y` and `col = j * X + x`.
/// Shared memory of one row is the exception: all threads share it, so `col = j * X * Y + rank`.
/// Index a thread's own arrays with `i` and `j`, which keeps them in registers.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// The row within the tile.
    pub row: usize,
    /// The column within the tile; in one dimension, the position.
    pub col: usize,
    /// How many of this thread's rows come before.
    pub i: usize,
    /// How many of this thread's columns come before.
    pub j: usize,
}

/// Has the PTX step check what a phase captures.
#[inline(always)]
fn isolate<F: Sync>(_: &F) {
    #[inline]
    fn witness<Phase>() {
        let _ = PhantomData::<Phase>;
    }
    if on_gpu() {
        intrinsics::isolate(witness::<F> as *const ());
    }
}

impl<const X: usize, const Y: usize> Block<X, Y> {
    const THREADS: usize = {
        assert!(
            X > 0 && Y > 0 && (X * Y).is_multiple_of(32) && X * Y <= 1024,
            "a block has a multiple of 32 threads, up to 1024"
        );
        X * Y
    };

    /// The row and the column of this block's tiles.
    #[inline(always)]
    pub fn index(&self) -> [usize; 2] {
        self.index
    }

    /// The rows and columns of tiles in the launch.
    #[inline(always)]
    pub fn grid(&self) -> [usize; 2] {
        self.grid
    }

    /// Calls `work` for the one thread that this is on a GPU, or for each in turn on the CPU.
    #[inline(always)]
    fn threads(&self, mut work: impl FnMut(Thread)) {
        let thread = |x: usize, y: usize| Thread {
            x,
            y,
            rank: y.wrapping_mul(X).wrapping_add(x),
            not_send: PhantomData,
        };
        if on_gpu() {
            // SAFETY: the host launches blocks of this shape.
            return work(unsafe {
                let (x, y) = (
                    intrinsics::thread_x() as usize,
                    if Y > 1 { intrinsics::thread_y() as usize } else { 0 },
                );
                std::hint::assert_unchecked(x < X && y < Y);
                thread(x, y)
            });
        }
        let block = [self.index[1] as u32, self.index[0] as u32, 0];
        for y in 0..Y {
            for x in 0..X {
                blame(
                    move || Culprit::Thread { block, thread: [x as u32, y as u32, 0] },
                    || work(thread(x, y)),
                );
            }
        }
    }

    #[inline(always)]
    fn barrier(&self) {
        if on_gpu() {
            // SAFETY: only the body calls this, and every thread runs that alike.
            unsafe { intrinsics::sync_block(Self::THREADS as u32) }
        }
    }

    /// Visits a thread's elements of a tile of `shape`, of which only `extent` exists. Both are
    /// below 2^31, so the arithmetic can be a GPU's own 32 bits.
    #[inline(always)]
    fn spots(thread: Thread, shape: [usize; 2], extent: [usize; 2], mut visit: impl FnMut(Spot)) {
        let (rows, cols) = (extent[0] as u32, extent[1] as u32);
        let nth = |n: usize, step: usize, first: usize| {
            (n as u32).wrapping_mul(step as u32).wrapping_add(first as u32)
        };
        for i in 0..shape[0].div_ceil(Y) {
            let row = nth(i, Y, thread.y);
            let spot = |col: u32, j: usize| Spot { row: row as usize, col: col as usize, i, j };
            if shape[1] == ALL {
                let (mut j, mut col) = (0usize, thread.x as u32);
                while row < rows && col < cols {
                    visit(spot(col, j));
                    (j, col) = (j.wrapping_add(1), col.wrapping_add(X as u32));
                }
            }
            for j in 0..shape[1].div_ceil(X) {
                let col = nth(j, X, thread.x);
                if row < rows && col < cols {
                    visit(spot(col, j));
                }
            }
        }
    }
}
