//! Counts elements into bins: first in each block's shared memory, if they fit there.

use super::Portable;
use super::board::{Board, Ticket};
use super::collective::{WARP, WARPS, block, blocks, broadcast, dynamic, lane, rank};
use super::collective::{rolled, share, sync_block, sync_warp, warp};
use super::movement::SPAN;
use super::rows::{fold_row, fold_step, row_len, step_len};
use super::source::{Source, Store};
use super::tuning::{SHARED_BINS, counting_blocks, group, has_bins_for_lanes};
use crate::kernel::VECTOR_BYTES;
use crate::kernel::sequence::Sequence;
use crate::kernel::stage::{Run, Stage, THREADS};
use crate::{DeviceCopy, Zeroable, intrinsics};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// What a histogram's bins are: `u32`, `u64` or `usize`.
///
/// # Safety
///
/// Only this crate implements it.
pub unsafe trait Counter: Zeroable + Default {
    #[doc(hidden)]
    const MOST: usize;
    /// The count is at most that.
    #[doc(hidden)]
    fn of(count: usize) -> Self;
    /// Adds atomically to a counter that nothing accesses in any other way meanwhile.
    #[doc(hidden)]
    unsafe fn add(counter: *mut Self, count: usize);
}

macro_rules! counters {
    ($($ty:ident $atomic:ident),*) => {$(
        // SAFETY: this is that crate.
        unsafe impl Counter for $ty {
            const MOST: usize = $ty::MAX as usize;

            #[inline(always)]
            fn of(count: usize) -> Self {
                count as $ty
            }

            #[inline(always)]
            unsafe fn add(counter: *mut Self, count: usize) {
                // SAFETY: the caller's promise.
                unsafe { $atomic::from_ptr(counter) }.fetch_add(Self::of(count), Relaxed);
            }
        }
    )*};
}

counters!(u32 AtomicU32, u64 AtomicU64, usize AtomicUsize);

/// Says which bins an element counts in.
///
/// # Safety
///
/// If it `IS_BOUNDED`, they all exist.
pub unsafe trait Binning<T>: Portable {
    const IS_BOUNDED: bool;

    fn each_bin(&self, item: T, count: impl FnMut(usize));

    #[inline(always)]
    fn require(exists: bool) {
        assert!(
            Self::IS_BOUNDED || exists,
            "an element's bin is beyond `bins`; give `None` to leave it out"
        );
    }
}

/// A user's closure, which gives an element's bin, if it has one.
#[derive(Clone, Copy)]
pub struct ByClosure<F>(pub F);

// SAFETY: it promises nothing.
unsafe impl<T, B: Into<Option<usize>>, F: Fn(T) -> B + Portable> Binning<T> for ByClosure<F> {
    const IS_BOUNDED: bool = false;

    #[inline(always)]
    fn each_bin(&self, item: T, count: impl FnMut(usize)) {
        self.0(item).into().into_iter().for_each(count);
    }
}

/// No block has 2³² elements.
#[derive(Clone, Copy)]
pub struct Histogram<T, C, B> {
    pub source: Sequence<T>,
    pub bins: Sequence<C>,
    pub binning: B,
}

/// How the blocks of a histogram count.
#[derive(Clone, Copy)]
pub struct Tally {
    /// Of a block's own bins: none if they do not fit, one, or one for each lane, which then has a bank
    /// of shared memory to itself.
    copies: u32,
    /// With a board for one `bool`, the kernel clears the bins first. They must then fit.
    pub board: Option<Board>,
}

impl<T: DeviceCopy, C: Counter, B: Binning<T>> Histogram<T, C, B> {
    /// The blocks of the kernel, and how they add to the bins.
    pub fn tally(&self) -> (usize, Tally) {
        let (len, bins) = (self.source.len, self.bins.len);
        if bins > SHARED_BINS {
            return (len.div_ceil(SPAN), Tally { copies: 0, board: None });
        }
        let blocks = counting_blocks(len);
        let copies = if has_bins_for_lanes::<T>(len / blocks, bins) { WARP } else { 1 };
        (blocks, Tally { copies, board: None })
    }

    /// The source's whole vectors, if its elements are so small that a lane would take long over part
    /// of one, and else all of it. Also returns this thread's one of the elements that are left out.
    #[inline(always)]
    unsafe fn trimmed(&self) -> (Sequence<T>, Option<T>) {
        let Sequence { address, len, .. } = self.source;
        if size_of::<T>() > 2 || !self.source.is_dense() {
            return (self.source, None);
        }
        let head = len.min(address.addr().wrapping_neg() % VECTOR_BYTES / size_of::<T>());
        let (own, whole) = (rank() as usize, (len - head) / group::<T>() * group::<T>());
        let index = if own < head { own } else { own + whole };
        // SAFETY: the caller's promise, and the test.
        let loose = (block() == 0 && index < len).then(|| unsafe { *address.add(index) });
        (Sequence { address: address.wrapping_add(head), len: whole, ..self.source }, loose)
    }

    /// Calls `count` with the bins of this thread's elements. The warps take steps by turns, unless
    /// most would get none, and then the rows that are left, from the last warp on.
    #[inline(always)]
    unsafe fn each_bin(&self, count: impl Fn(usize)) {
        let add = |_, _, item| self.binning.each_bin(item, &count);
        let (warps, own) = (blocks() * WARPS as usize, block() * WARPS as usize + warp() as usize);
        // SAFETY: the caller's promise, and those steps are whole.
        unsafe {
            let (source, loose) = self.trimmed();
            let steps =
                Some(source.len / step_len::<T>()).filter(|steps| 2 * steps > warps).unwrap_or(0);
            let rest = steps * step_len::<T>() + (warps - 1 - own) * row_len::<T>();
            rolled(own..steps, warps, |step| _ = fold_step(&source, step, &add));
            rolled(rest..source.len, warps * row_len::<T>(), |first| {
                _ = fold_row(&source, first, &add)
            });
            loose.into_iter().for_each(|item| self.binning.each_bin(item, &count));
        }
    }

    /// The first warp of each block calls it. That of the block which started first clears the bins.
    #[inline(always)]
    unsafe fn clear(&self, board: Board, ticket: Ticket) {
        if ticket.number > 0 {
            return;
        }
        // SAFETY: the caller's promise. The fence releases the zeros to `await_clearing`.
        unsafe {
            share::<WARP>(0, self.bins.len as u32, |bin| self.bins.set(bin, C::default()));
            sync_warp();
            if rank() == 0 && blocks() > 1 {
                intrinsics::device_fence();
                board.post(ticket, 0, true);
            }
        }
    }
}

/// The whole block calls it, and may then add to the bins.
#[inline(always)]
unsafe fn await_clearing(board: Board, drawn: u64, run: Run) {
    // SAFETY: the caller's promise. The wait acquires the zeros, and a barrier passes them on.
    unsafe {
        if rank() == 0 && Ticket::new(drawn).number > 0 {
            board.wait::<bool, 1>((Ticket::new(drawn), run), [0], Acquire);
        }
        board.announce(drawn);
    }
}

impl Tally {
    /// Whether blocks have bins of their own.
    #[inline(always)]
    pub fn fits(self) -> bool {
        self.copies > 0
    }
}

impl<T: DeviceCopy, C: Counter, B: Binning<T>> Stage for (Histogram<T, C, B>, Tally) {
    const NAME: &'static str = "histogram";
    const MIN_BLOCKS: usize = 4;
    type Captures = B;

    fn shared_bytes(&self) -> usize {
        (self.0.bins.len + 1) * self.1.copies as usize * size_of::<u32>()
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (Histogram { source, bins, binning }, Tally { copies, board }) = self;
        // SAFETY: the caller's promise. Barriers lie between the plain and the atomic accesses to the
        // block's own bins.
        unsafe {
            let (source, bins) = (source.counted(), bins.counted());
            let histogram = Histogram { source, bins, binning };
            if !self.1.fits() {
                let own = block() * THREADS as usize + rank() as usize;
                return rolled(own..source.len, blocks() * THREADS as usize, |index| {
                    binning.each_bin(source.get(index), |bin| {
                        B::require(bin < bins.len);
                        Counter::add(bins.at(bin), 1);
                    });
                });
            }
            let (drawn, own) = (board.map_or(0, |board| board.draw()), dynamic::<u32>());
            let (len, stride) = (bins.len as u32, copies.wrapping_mul(size_of::<u32>() as u32));
            let counter = |bin: u32, copy: u32| {
                own.add((copy & (copies - 1)) as usize).byte_add(bin.wrapping_mul(stride) as usize)
            };
            // One more bin takes all that are beyond the last, which saves a branch for each element.
            let clamped = |bin: usize| match B::IS_BOUNDED {
                true => bin as u32,
                false => len.min(bin.try_into().unwrap_or(u32::MAX)),
            };
            share::<THREADS>(0, (len + 1) * copies, |at| *own.add(at) = 0);
            sync_block();
            if let (0, Some(board)) = (warp(), board) {
                histogram.clear(board, Ticket::new(broadcast(Some(drawn), 0)));
            }
            histogram.each_bin(|bin| Counter::add(counter(clamped(bin), lane()), 1));
            match board {
                Some(board) => await_clearing(board, drawn, run),
                None => sync_block(),
            }
            B::require(*counter(len, lane()) == 0);
            share::<THREADS>(0, len, |bin| {
                let counts =
                    (0..copies).map(|copy| *counter(bin as u32, copy.wrapping_add(lane())));
                let count = counts.fold(0, u32::wrapping_add);
                if count > 0 {
                    Counter::add(bins.at(bin), count as usize);
                }
            });
        }
    }
}
