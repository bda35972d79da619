//! A reduction in one kernel: the block that starts last gathers the others' sums.

use super::Portable;
use super::board::{Board, Ticket};
use super::collective::{WARP, WARPS, WarpSums, block, blocks, join, rank};
use super::collective::{rolled, rows_total, sync_block, warp, warp_total};
use super::fed::{Fed, Feedable};
use super::rows::{fold_row, fold_step, row_len, step_len};
use super::source::Source;
use super::tuning::REDUCING_BLOCKS;
use crate::DeviceCopy;
use crate::kernel::param::Uniform;
use crate::kernel::stage::{Run, Stage, THREADS};
use std::sync::atomic::Ordering::Relaxed;

/// The most sums that a thread of that block gathers.
const GATHERED: usize = REDUCING_BLOCKS.div_ceil(THREADS as usize);

/// `lift` makes a sum of an element and its index, `op` combines sums, and `finish` makes the result
/// of `init` and the total.
#[derive(Clone, Copy)]
pub struct Reduce<S, I: DeviceCopy, R, L, F, E> {
    pub source: S,
    pub init: Uniform<I>,
    pub result: *mut R,
    pub lift: L,
    pub op: F,
    pub finish: E,
}

/// How the warps of a reduction share its input. The first ones take whole steps that follow each
/// other, and each of the rest takes one row. A short input is all rows, as is a ragged end.
#[derive(Clone, Copy)]
pub struct Shares {
    /// Those of all the warps.
    steps: usize,
    /// The most steps of a warp.
    rounds: usize,
    /// The warps that have steps.
    stepping: u32,
    /// The warps that have elements.
    busy: u32,
}

impl Shares {
    pub fn new<T>(len: usize) -> Self {
        Self::among::<T>(len, REDUCING_BLOCKS)
    }

    /// With no more than so many blocks.
    #[inline(always)]
    fn among<T>(len: usize, blocks: usize) -> Self {
        let warps = blocks * WARPS as usize;
        let is_short = len <= warps * row_len::<T>();
        let steps = if is_short { 0 } else { len / step_len::<T>() };
        let rows = (len - steps * step_len::<T>()).div_ceil(row_len::<T>());
        let rounds = steps.div_ceil((warps - rows).max(1));
        let stepping = steps.div_ceil(rounds.max(1));
        Self { steps, rounds, stepping: stepping as u32, busy: (stepping + rows) as u32 }
    }

    /// Those that have elements.
    #[inline(always)]
    pub fn blocks(self) -> u32 {
        self.busy.div_ceil(WARPS)
    }

    /// The sum of this warp's share, in its first lane.
    #[inline(always)]
    unsafe fn sum<S: Source, A: Copy>(
        self,
        source: &S,
        lift: &impl Fn(usize, S::Item) -> A,
        op: &impl Fn(A, A) -> A,
    ) -> Option<A> {
        let add = |sum, index, item| match (sum, lift(index, item)) {
            (Some(sum), own) => op(sum, own),
            (None, own) => own,
        };
        let (number, mut sum) = (block() as u32 * WARPS + warp(), None);
        // SAFETY: the caller's promise. The whole warp takes one path, and those steps are whole.
        unsafe {
            if let Some(row) = number.checked_sub(self.stepping) {
                let first =
                    self.steps * step_len::<S::Item>() + row as usize * row_len::<S::Item>();
                return warp_total(fold_row(source, first, &add), op);
            }
            let first = number as usize * self.rounds;
            rolled(first..self.steps.min(first + self.rounds), 1, |step| {
                sum = join(sum, rows_total(fold_step(source, step, &add), op), op);
            });
        }
        sum
    }
}

/// The sums of the first `posted` entries, and how many warps have one. The whole block calls it.
#[inline(always)]
unsafe fn gather<A: Copy>(
    (board, ticket, run): (Board, Ticket, Run),
    posted: u32,
    op: &impl Fn(A, A) -> A,
) -> (WarpSums<A>, u32) {
    let (first, mut sum) = (rank() * GATHERED as u32, None);
    let count = posted.saturating_sub(first) as usize;
    // SAFETY: the caller's promise that blocks which have started post those entries.
    unsafe {
        if count > 0 {
            let entries = std::array::from_fn(|at| first as usize + at.min(count - 1));
            let values = board.wait::<A, GATHERED>((ticket, run), entries, Relaxed);
            let add = |sum, at| if at < count { op(sum, values[at]) } else { sum };
            sum = Some((1..GATHERED).fold(values[0], add));
        }
        let sums = WarpSums::tell::<Board>(warp_total(sum, op));
        sync_block();
        (sums, posted.div_ceil(GATHERED as u32 * WARP))
    }
}

/// The board has a value for each block.
impl<S, I, R, A, L, F, E> Stage for (Reduce<S, I, R, L, F, E>, Shares, Board)
where
    S: Feedable,
    I: DeviceCopy,
    R: DeviceCopy,
    A: Copy,
    L: Fn(usize, S::Item) -> A + Portable,
    F: Fn(A, A) -> A + Portable,
    E: Fn(I, Option<A>) -> R + Portable,
{
    const NAME: &'static str = "reduce";
    // Given no bound, the driver saves registers by making a step's loads one after another.
    const MIN_BLOCKS: usize = if size_of::<(S::Item, A)>() <= 24 { 4 } else { 1 };
    type Captures = (S::Captures, L, F, E);
    const FED_INPUTS: usize = S::FED_INPUTS;

    #[inline(always)]
    unsafe fn fed_thread(self, run: Run) {
        let Reduce { source, init, result, lift, op, finish } = self.0;
        let fed = Reduce { source: Fed(source), init, result, lift, op, finish };
        // SAFETY: the caller's promise.
        unsafe { (fed, self.1, self.2).thread(run) }
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (Reduce { source, init, result, lift, op, finish }, mut shares, board) = self;
        // SAFETY: the caller's promise. Every block that has elements posts their sum, and has
        // started by the time that the last ticket is drawn.
        unsafe {
            let (drawn, source) = (board.draw(), source.counted());
            if source.len() < self.0.source.len() {
                shares = Shares::among::<S::Item>(source.len(), blocks());
            }
            let mut sums = WarpSums::tell::<Shares>(shares.sum(&source, &lift, &op));
            let mut count = shares.busy.saturating_sub(block() as u32 * WARPS);
            let ticket = board.announce(drawn);
            if blocks() > 1 {
                if rank() == 0
                    && let Some(total) = sums.total(count, &op)
                {
                    board.post(ticket, block(), total);
                }
                if ticket.number as usize != blocks() - 1 {
                    return;
                }
                // On the CPU, this block's own sum must have been posted before any thread waits.
                sync_block();
                (sums, count) = gather((board, ticket, run), shares.blocks(), &op);
            }
            if rank() == 0 {
                *result = finish(init.get(), sums.total(count, &op));
            }
        }
    }
}
