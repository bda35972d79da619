//! How the blocks of one kernel pass values to each other.
//!
//! A board is words that each have four bytes of a value and the tag of the launch that wrote them.
//! So a value of any size needs no fence, and nothing is cleared between launches.
//!
//! Blocks may start in any order. Each draws a ticket, and waits only for blocks with earlier ones,
//! which are therefore running or done. The first word of the board counts tickets in its lower half,
//! and launches in its upper.
//!
//! A scan's tiles are the leaves of a tree with 32 children to a node, and the last tile below a node
//! posts its sum. A tile gathers the nearest leaves themselves, since their nodes come later, and the
//! fewest nodes for the rest. No tile waits for a chain of others, and which sums are combined does not
//! depend on timing.

use super::collective::{self, WARP, WARPS, blocks, join, lane, rank, sync_block, warp};
use crate::intrinsics;
use crate::kernel::stage::{Run, THREADS};
use crate::words::{Word, Words};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{self, Relaxed};

/// The tickets have a cache line to themselves.
const HEAD: usize = 16;
/// Tags repeat, so old words are cleared whenever a tag is a multiple of this.
const CLEARING: u32 = 1 << 30;

/// Words that were zero at first, and that only kernels which ran to their end have used since.
#[derive(Clone, Copy)]
pub struct Board(pub *mut [u64]);

/// A block's place in the order of starting.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) number: u32,
    /// Never zero.
    tag: u32,
}

impl Ticket {
    /// From what [`Board::draw`] gave the first thread.
    #[inline(always)]
    pub(super) fn new(drawn: u64) -> Self {
        Self { number: drawn as u32, tag: (drawn >> 32) as u32 + 1 }
    }
}

impl Board {
    /// The words for so many values. A kernel of one block uses none.
    pub fn words<T>(blocks: usize, values: usize) -> usize {
        if blocks > 1 { HEAD + values * Words::<T>::COUNT } else { 0 }
    }

    /// The words for a scan whose tiles have sums of the type `L`, and its other nodes of `T`.
    pub fn tree_words<L, T>(blocks: usize) -> usize {
        Self::words::<T>(blocks, level_start::<L, T>(blocks, WARPS))
    }

    #[inline(always)]
    unsafe fn word(&self, at: usize) -> &AtomicU64 {
        // SAFETY: the caller's promise that it exists. All accesses are atomic.
        unsafe { AtomicU64::from_ptr(self.0.cast::<u64>().add(at)) }
    }

    /// The whole block calls it once, and then [`announce`](Self::announce).
    #[inline(always)]
    pub(super) unsafe fn draw(self) -> u64 {
        if rank() == 0 && blocks() > 1 {
            // SAFETY: a board for several blocks has its head.
            unsafe { intrinsics::take_ticket(self.0.cast()) }
        } else {
            0
        }
    }

    /// Tells the block its ticket, through a barrier.
    #[inline(always)]
    pub(super) unsafe fn announce(self, drawn: u64) -> Ticket {
        let slot = collective::shared::<Ticket, ()>(1);
        // SAFETY: the caller's promise. No ticket of this launch is drawn after the last.
        unsafe {
            if rank() == 0 {
                let ticket = Ticket::new(drawn);
                slot.write(ticket);
                if blocks() > 1 && ticket.number as usize == blocks() - 1 {
                    self.end_launch(ticket.tag);
                }
            }
            sync_block();
            *slot
        }
    }

    #[inline(always)]
    unsafe fn end_launch(self, tag: u32) {
        // SAFETY: the caller's promise. A word that this launch has written is left alone.
        unsafe {
            self.word(0).store(u64::from(tag % u32::MAX) << 32, Relaxed);
            for at in HEAD..if tag.is_multiple_of(CLEARING) { self.0.len() } else { 0 } {
                let old = self.word(at).load(Relaxed);
                if (old >> 32) as u32 != tag {
                    _ = self.word(at).compare_exchange(old, 0, Relaxed, Relaxed);
                }
            }
        }
    }

    /// Each entry is posted once in a launch.
    #[inline(always)]
    pub(super) unsafe fn post<T>(self, ticket: Ticket, entry: usize, value: T) {
        let mut words = Words::new(MaybeUninit::new(value));
        for at in 0..Words::<T>::COUNT {
            // SAFETY: the caller's promise that the entry exists.
            unsafe {
                let word =
                    u64::from(ticket.tag) << 32 | u64::from(intrinsics::freeze(*words.at(at)));
                self.word(HEAD + entry * Words::<T>::COUNT + at).store(word, Relaxed);
            }
        }
    }

    /// Entries that blocks which have started post. All are asked for before any is waited for.
    #[inline(always)]
    pub(super) unsafe fn wait<T, const N: usize>(
        self,
        (ticket, run): (Ticket, Run),
        entries: [usize; N],
        order: Ordering,
    ) -> [T; N] {
        let mut values = [(); N].map(|()| Words::new(MaybeUninit::uninit()));
        // SAFETY: the caller's promise. Words with this launch's tag are those of one `T`, and the
        // flag is the record's first field.
        unsafe {
            loop {
                let mut is_whole = true;
                for (words, entry) in values.iter_mut().zip(entries) {
                    for at in 0..Words::<T>::COUNT {
                        let word = self.word(HEAD + entry * Words::<T>::COUNT + at).load(order);
                        is_whole &= (word >> 32) as u32 == ticket.tag;
                        *words.at(at) = Word::new(word as u32);
                    }
                }
                if is_whole {
                    return values.map(|words| words.0.assume_init());
                }
                intrinsics::leave_if_failed(run.record.cast_mut().cast());
            }
        }
    }

    /// The sum of `count` entries from `first` on, in the first lane of the warp that gathers them.
    #[inline(always)]
    unsafe fn gather<L: Copy, T: Copy>(
        self,
        place: (Ticket, Run),
        (first, count): (usize, u32),
        widen: &impl Fn(L) -> T,
        op: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        // SAFETY: the caller's promise that blocks which have started post them.
        unsafe {
            let wait = || widen(self.wait(place, [first + lane() as usize], Relaxed)[0]);
            collective::warp_total(if lane() < count { Some(wait()) } else { None }, op)
        }
    }

    /// Posts the `own` sum of the tile that has the ticket's number, and returns the sum of all before
    /// it. The whole block calls it once, and so does each block with an earlier ticket.
    #[inline(always)]
    pub(super) unsafe fn look_back<L: Copy, T: Copy>(
        self,
        place @ (ticket, _): (Ticket, Run),
        own: L,
        widen: &impl Fn(L) -> T,
        op: &impl Fn(T, T) -> T,
    ) -> Option<T> {
        if blocks() == 1 {
            return None;
        }
        // A leaf's ancestor on a level, and the earlier siblings of that.
        let ancestor = |leaf: u32, level: u32| leaf.unbounded_shr(level * WARP.ilog2());
        let siblings = |leaf: u32, level: u32| {
            let node = ancestor(leaf, level);
            (level_start::<L, T>(blocks(), level) + (node - node % WARP) as usize, node % WARP)
        };
        let (tile, sums) = (ticket.number, collective::shared::<Option<T>, Self>(WARPS as usize));
        // So many warps gather leaves, and each of the others a level above them.
        let near = match blocks() as u32 {
            ..=THREADS => WARPS,
            blocks => WARPS - blocks.ilog2() / WARP.ilog2(),
        };
        // SAFETY: the caller's promise. A node is posted only if all its leaves exist, so it has an
        // entry, and only earlier tiles are waited for.
        unsafe {
            if rank() == 0 {
                self.post(ticket, tile as usize, own);
            }
            let mut level = (warp() + 1).saturating_sub(near);
            let back = warp().min(near - 1) * WARP;
            let (first, mut count) = siblings(tile.saturating_sub(back), level);
            if level == 0 && back > 0 {
                count = if tile >= back { WARP } else { 0 };
            }
            let mut sum = match level {
                _ if count == 0 => None,
                0 => self.gather(place, (first, count), widen, op),
                _ => self.gather(place, (first, count), &|sum| sum, op),
            };
            if lane() == 0 {
                sums.add(warp() as usize).write(sum);
            }
            let mut total = Some(widen(own));
            // The last child of a node posts its sum.
            while warp() == 0 && count == WARP - 1 {
                (total, level) = (join(sum, total, op), level + 1);
                let (first, earlier) = siblings(tile, level);
                if let (0, Some(total)) = (lane(), total) {
                    self.post(ticket, first + earlier as usize, total);
                }
                count = earlier;
                if count == WARP - 1 {
                    sum = self.gather(place, (first, count), &|sum| sum, op);
                }
            }
            sync_block();
            (0..WARPS as usize).fold(None, |later, warp| join(*sums.add(warp), later, op))
        }
    }
}

/// The first entry of a level, among values of the type that it has.
#[inline(always)]
fn level_start<L, T>(leaves: usize, mut level: u32) -> usize {
    if level == 0 {
        return 0;
    }
    let (mut start, mut nodes) = ((leaves * Words::<L>::COUNT).div_ceil(Words::<T>::COUNT), leaves);
    while level > 1 {
        (nodes, level) = (nodes / WARP as usize, level - 1);
        start += nodes;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algorithms::scan::{Scan, Tiles};
    use crate::algorithms::tuning::Tiling;
    use crate::emulator::{Position, run_block};
    use crate::kernel::Grid;
    use crate::kernel::sequence::Sequence;
    use crate::kernel::stage::Stage;

    /// Billions of launches lie between these states, so no program can test them.
    #[test]
    fn tags_skip_zero_and_old_ones_are_cleared() {
        const LEN: usize = 12_000;
        let tiling = Tiling::for_scan::<u32>(LEN);
        let mut words = vec![0; Board::tree_words::<u32, u32>(tiling.tiles(LEN)) + 1];
        for (before, tag, spare) in [(u32::MAX - 1, u32::MAX, 7 << 32), (CLEARING - 1, CLEARING, 0)]
        {
            (words[0], *words.last_mut().unwrap()) = (u64::from(before) << 32, 7 << 32);
            let mut data = vec![1u32; LEN];
            let source = Sequence::new(data.as_mut_ptr(), LEN);
            let scan = Scan { source, sink: source, init: None, op: u32::wrapping_add };
            let stage = (scan, Tiles { tiling, board: Board(words.as_mut_slice()) });
            let (blocks, shared_bytes) = (tiling.tiles(LEN) as u32, stage.shared_bytes() as u32);
            let grid = Grid { blocks: [blocks, 1, 1], threads: [THREADS, 1, 1], shared_bytes };
            for block in (0..blocks).rev() {
                let run = Run { record: std::ptr::null(), task: 0 };
                // SAFETY: each tile has a block, the board is for them, and none of them fails.
                let thread = || unsafe { stage.thread(run) };
                run_block(Position { grid, block: [block, 0, 0], thread: [0; 3] }, &thread);
            }
            assert!(data.into_iter().eq(1..=LEN as u32));
            assert_eq!(words[0], u64::from(tag % u32::MAX) << 32);
            assert_eq!((words[HEAD] >> 32, words[words.len() - 1]), (tag.into(), spare));
        }
    }
}
