//! Memory that a block's threads fill together, and then all read.

use super::heap::Heap;
use super::stage::Stage;
use super::{Block, Spot, Thread, isolate};
use crate::intrinsics::{self, on_gpu};
use crate::type_key::key_of;
use crate::{Aligned, DeviceCopy};
use std::mem::MaybeUninit;
use std::ops::Deref;

/// `N` shared elements. As a kernel's parameter it takes no argument.
pub type SharedArray<T, const N: usize> = Shared<[T; N]>;

/// Shared elements in rows. As a kernel's parameter it takes no argument.
///
/// `PAD` unused elements follow each row. One keeps a column of 32 words out of a single bank.
pub type SharedTile<T, const ROWS: usize, const COLS: usize, const PAD: usize = 0> =
    Shared<[Row<T, COLS, PAD>; ROWS]>;

/// A row of a [`SharedTile`]. It dereferences to an array.
#[repr(C)]
pub struct Row<T, const COLS: usize, const PAD: usize>([T; COLS], [MaybeUninit<T>; PAD]);

impl<T, const COLS: usize, const PAD: usize> Deref for Row<T, COLS, PAD> {
    type Target = [T; COLS];

    #[inline(always)]
    fn deref(&self) -> &[T; COLS] {
        &self.0
    }
}

/// The contents of a [`SharedArray`] or a [`SharedTile`].
///
/// # Safety
///
/// A value is `SHAPE` elements, in rows that are `STRIDE` elements apart.
pub unsafe trait SharedLayout: 'static {
    /// The type of an element.
    type Element: DeviceCopy;
    #[doc(hidden)]
    const SHAPE: [usize; 2];
    #[doc(hidden)]
    const STRIDE: usize;
}

// SAFETY: it is one row.
unsafe impl<T: DeviceCopy, const N: usize> SharedLayout for [T; N] {
    type Element = T;
    const SHAPE: [usize; 2] = [1, N];
    const STRIDE: usize = N;
}

// SAFETY: a `Row` is its elements and then its padding.
unsafe impl<T: DeviceCopy, const ROWS: usize, const COLS: usize, const PAD: usize> SharedLayout
    for [Row<T, COLS, PAD>; ROWS]
{
    type Element = T;
    const SHAPE: [usize; 2] = [ROWS, COLS];
    const STRIDE: usize = COLS + PAD;
}

/// Shared memory, which is read through what [`Block::share`] returns.
pub struct Shared<A> {
    pub(super) address: *mut A,
    /// Whether threads may still be reading it.
    used: bool,
    _heap: Heap<A>,
}

impl<A> Shared<A> {
    /// On a GPU there is one allocation for each `Key`, so only one such value may be in use.
    #[inline(always)]
    pub(super) fn new<Key>() -> Self {
        let heap = Heap::new(1);
        let on_chip = || {
            intrinsics::shared(
                key_of::<(A, Key)>(),
                size_of::<A>(),
                align_of::<Aligned<A>>(),
                std::ptr::null_mut(),
            )
        };
        Self {
            address: if on_gpu() { on_chip().cast() } else { heap.start() },
            used: false,
            _heap: heap,
        }
    }
}

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// Waits for the readers of what is about to be filled, if there can be any.
    #[inline(always)]
    pub(super) fn reclaim<const N: usize>(&self, used: [&mut bool; N]) {
        if used.into_iter().fold(false, |any, used| any | std::mem::replace(used, true)) {
            self.barrier();
        }
    }

    /// Visits a thread's elements of shared memory.
    #[inline(always)]
    fn shared_spots<A: SharedLayout>(thread: Thread, visit: impl FnMut(Spot)) {
        match A::SHAPE {
            // A single row is dealt out to all the threads, whatever the block's shape.
            [1, len] => (0..len.div_ceil(Self::THREADS))
                .map(|j| Spot {
                    row: 0,
                    col: j.wrapping_mul(Self::THREADS).wrapping_add(thread.rank),
                    i: 0,
                    j,
                })
                .filter(|spot| spot.col < len)
                .for_each(visit),
            shape => Self::spots(thread, shape, shape, visit),
        }
    }

    /// Calls `make_room` once, before it writes anything.
    ///
    /// # Safety
    ///
    /// From then until the next barrier, no thread reads `shared`.
    #[inline(always)]
    unsafe fn fill<A: SharedLayout>(
        &self,
        shared: *mut A,
        value: impl Fn(Thread, Spot) -> A::Element + Sync,
        make_room: impl FnOnce(),
    ) {
        const { assert!(A::SHAPE[1] > 0, "shared memory has at least one column") };
        isolate(&value);
        let block = if A::SHAPE[0] == 1 { [1, Self::THREADS] } else { [Y, X] };
        let mut stage = Stage::new(A::SHAPE, block);
        if let Some(stage) = &mut stage {
            self.threads(|thread| {
                Self::shared_spots::<A>(thread, |spot| {
                    _ = stage.slot(spot).write(value(thread, spot))
                })
            });
        }
        make_room();
        self.threads(|thread| {
            // SAFETY: the element exists and is this thread's, and the caller keeps readers away.
            // A stage is one thread's, and has been filled at the same spots.
            Self::shared_spots::<A>(thread, |spot| unsafe {
                let at = spot.row.wrapping_mul(A::STRIDE).wrapping_add(spot.col);
                shared.cast::<A::Element>().add(at).write(match &mut stage {
                    Some(stage) => stage.slot(spot).assume_init_read(),
                    None => value(thread, spot),
                });
            });
        });
    }

    /// A phase in which the threads compute the elements of `shared`, and then a barrier. Returns
    /// the contents, which the body and any phase may read.
    #[inline(always)]
    pub fn share<'s, A: SharedLayout>(
        &self,
        shared: &'s mut Shared<A>,
        value: impl Fn(Thread, Spot) -> A::Element + Sync,
    ) -> &'s A {
        // SAFETY: earlier readers have passed a barrier, and later ones get the result after one,
        // by when every element is written.
        unsafe {
            self.fill(shared.address, value, || self.reclaim([&mut shared.used]));
            self.barrier();
            &*shared.address
        }
    }

    /// [`share`](Self::share) for two at once, with half the barriers.
    #[inline(always)]
    pub fn share_both<'a, 'b, A: SharedLayout, B: SharedLayout>(
        &self,
        a: &'a mut Shared<A>,
        a_value: impl Fn(Thread, Spot) -> A::Element + Sync,
        b: &'b mut Shared<B>,
        b_value: impl Fn(Thread, Spot) -> B::Element + Sync,
    ) -> (&'a A, &'b B) {
        let (a_address, b_address) = (a.address, b.address);
        let reclaim = || self.reclaim([&mut a.used, &mut b.used]);
        // SAFETY: as in `share`.
        unsafe {
            self.fill(a_address, a_value, || self.fill(b_address, b_value, reclaim));
            self.barrier();
            (&*a_address, &*b_address)
        }
    }
}
