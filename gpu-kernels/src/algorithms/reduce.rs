//! A reduction in one kernel: the block that starts last gathers the others' sums.

use super::Portable;
use super::board::Board;
use super::collective::{WARPS, across_warps, block, blocks, join, lane, rank, sync_block};
use super::collective::{sync_warp, warp, warp_total};
use super::fed::{Fed, Feedable};
use super::segment::Segment;
use super::source::Source;
use super::tuning::{MOST_BLOCKS, Tiling};
use crate::DeviceCopy;
use crate::kernel::param::Uniform;
use crate::kernel::stage::{Run, Stage, THREADS};

/// The most sums that a thread of that block gathers.
const GATHERED: usize = MOST_BLOCKS / THREADS as usize;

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

/// What a kernel needs in which each warp goes through `rounds` segments that follow each other.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub tiling: Tiling,
    pub rounds: usize,
}

impl Sweep {
    /// The source has been counted.
    #[inline(always)]
    pub(super) unsafe fn each<S: Source>(
        self,
        source: &S,
        mut visit: impl FnMut(Segment<S::Item>),
    ) {
        let first = (block() * WARPS as usize + warp() as usize) * self.rounds;
        let size = self.tiling.tile() / WARPS as usize;
        for number in first..first + self.rounds {
            if number * size >= source.len() {
                break;
            }
            // SAFETY: the caller's promise. The lanes are done with a segment before the next comes.
            unsafe {
                visit(Segment::load(source, self.tiling, number));
                sync_warp();
            }
        }
    }
}

/// The board has a value for each block.
impl<S, I, R, A, L, F, E> Stage for (Reduce<S, I, R, L, F, E>, Sweep, Board)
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
    type Captures = (S::Captures, L, F, E);
    const FED_INPUTS: usize = S::FED_INPUTS;

    #[inline(always)]
    unsafe fn fed_thread(self, run: Run) {
        let Reduce { source, init, result, lift, op, finish } = self.0;
        let fed = Reduce { source: Fed(source), init, result, lift, op, finish };
        // SAFETY: the caller's promise.
        unsafe { (fed, self.1, self.2).thread(run) }
    }

    fn shared_bytes(&self) -> usize {
        Segment::<S::Item>::shared_bytes(self.1.tiling)
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (Reduce { source, init, result, lift, op, finish }, sweep, board) = self;
        // SAFETY: the caller's promise. Every block that has elements posts their sum, and has
        // started by the time that the last ticket is drawn.
        unsafe {
            let (drawn, source, mut sum) = (board.draw(), source.counted(), None);
            sweep.each(&source, |segment| {
                sum = join(sum, warp_total(segment.fold_own(lift, &op), &op), &op);
            });
            let [_, mut total] = across_warps::<A, Sweep>((sum, lane() == 0), &op);
            if blocks() > 1 {
                let ticket = board.announce(drawn);
                if let (0, Some(total)) = (rank(), total) {
                    board.post(ticket, block(), total);
                }
                if ticket.number as usize != blocks() - 1 {
                    return;
                }
                sync_block();
                let mut posted = blocks();
                if source.len() < self.0.source.len() {
                    posted = source.len().div_ceil((sweep.rounds * sweep.tiling.tile()).max(1));
                }
                let each = posted.div_ceil(THREADS as usize);
                let own =
                    |at| Some(rank() as usize * each + at).filter(|&own| at < each && own < posted);
                // All the loads are started before any is waited for.
                let (mut early, mut sum) = ([None; GATHERED], None);
                for (at, early) in early.iter_mut().enumerate() {
                    *early = own(at).and_then(|entry| board.peek::<A>(ticket, entry));
                }
                for (at, early) in early.into_iter().enumerate() {
                    let value =
                        early.or_else(|| own(at).map(|entry| board.wait(ticket, entry, run)));
                    sum = join(sum, value, &op);
                }
                [_, total] = across_warps::<A, Board>((warp_total(sum, &op), lane() == 0), &op);
            }
            if rank() == 0 {
                *result = finish(init.get(), total);
            }
        }
    }
}
