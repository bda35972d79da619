//! A scan in one pass: each element is read once and written once.

use super::Portable;
use super::board::{Board, Ticket};
use super::collective::{WARPS, block_scan, join, warp};
use super::fed::{Fed, Feedable};
use super::segment::{self, Segment};
use super::source::Source;
use super::tuning::Tiling;
use crate::kernel::param::Uniform;
use crate::kernel::sequence::Sequence;
use crate::kernel::stage::{Run, Stage};

/// What a kernel needs to go through its input tile by tile, with a block for each.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub tiling: Tiling,
    /// It has the [`tree_words`](Board::tree_words) for the kernel's sums.
    pub board: Board,
}

impl Tiles {
    /// Loads the next tile; `None` if the source, which has been counted, ends before it.
    #[inline(always)]
    pub(super) unsafe fn next<S: Source>(self, source: &S) -> Option<(Ticket, Segment<S::Item>)> {
        // SAFETY: the caller's promise. The whole block has the same ticket.
        unsafe {
            let drawn = self.board.draw();
            segment::prefetch(source, self.tiling);
            let ticket = self.board.announce(drawn);
            let tile = ticket.number as usize;
            if tile * self.tiling.tile() >= source.len() {
                return None;
            }
            let segment =
                Segment::load(source, self.tiling, tile * WARPS as usize + warp() as usize);
            Some((ticket, segment))
        }
    }

    /// Where a tile ends, among `len` elements.
    #[inline(always)]
    pub(super) fn end(self, ticket: Ticket, len: usize) -> usize {
        len.min((ticket.number as usize + 1) * self.tiling.tile())
    }

    /// The sum of all that comes before this thread's `own`, and of all up to the tile's end.
    /// `near` combines sums within the tile, and `far` those that have been widened.
    #[inline(always)]
    pub(super) unsafe fn scan<L: Copy, T: Copy>(
        self,
        place: (Ticket, Run),
        (own, near): (Option<L>, &impl Fn(L, L) -> L),
        (widen, far): (&impl Fn(L) -> T, &impl Fn(T, T) -> T),
    ) -> [Option<T>; 2] {
        // SAFETY: the caller's promise, and a tile is never empty.
        unsafe {
            let [within, total] = block_scan(own, near);
            let before = self.board.look_back(place, total.unwrap_unchecked(), widen, far);
            [join(before, within.map(widen), far), join(before, total.map(widen), far)]
        }
    }
}

/// The sink may be the source's own memory.
#[derive(Clone, Copy)]
pub struct Scan<S: Source, F> {
    pub source: S,
    pub sink: Sequence<S::Item>,
    /// An exclusive scan starts from it. With none, the scan is inclusive.
    pub init: Option<Uniform<S::Item>>,
    pub op: F,
}

impl<S: Feedable, F: Fn(S::Item, S::Item) -> S::Item + Portable> Stage for (Scan<S, F>, Tiles) {
    const NAME: &'static str = "scan";
    type Captures = (S::Captures, F);
    const FED_INPUTS: usize = S::FED_INPUTS;

    #[inline(always)]
    unsafe fn fed_thread(self, run: Run) {
        let Scan { source, sink, init, op } = self.0;
        // SAFETY: the caller's promise.
        unsafe { (Scan { source: Fed(source), sink, init, op }, self.1).thread(run) }
    }

    fn shared_bytes(&self) -> usize {
        Segment::<S::Item>::shared_bytes(self.1.tiling)
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (Scan { source, sink, init, op }, tiles) = self;
        // SAFETY: the caller's promise. A warp writes only the elements that it has loaded.
        unsafe {
            let Some((ticket, segment)) = tiles.next(&source.counted()) else { return };
            let [before, _] =
                tiles.scan((ticket, run), (segment.fold_own(&op), &op), (&|sum| sum, &op));
            match init {
                Some(init) => {
                    let (mut sum, mut pending) = (init.get(), before);
                    segment.each_own::<true>(|item| {
                        sum = pending.map_or(sum, |pending| op(sum, pending));
                        pending = Some(std::mem::replace(item, sum));
                    });
                }
                None => {
                    let mut sum = before;
                    segment.each_own::<true>(|item| {
                        *item = sum.map_or(*item, |sum| op(sum, *item));
                        sum = Some(*item);
                    });
                }
            }
            segment.store(&sink, segment.first);
        }
    }
}
