//! Kernels whose results have a length of their own: selections, and sums of runs.

mod counted;
mod runs;

pub use counted::Counted;
pub use runs::{Runs, SumRuns};

use super::Portable;
use super::collective::{across_warps, block, broadcast, lane, rank, warp_total};
use super::fed::{Fed, Feedable};
use super::scan::Tiles;
use super::segment::Segment;
use super::source::Source;
use crate::DeviceCopy;
use crate::kernel::sequence::{Misfit, Sequence};
use crate::kernel::stage::{Run, Stage};

/// Keeps each element that passes `test`, which uses the one before it only if it `COMPARES`. If it `SPLITS`, the
/// others go to `rest`, which is otherwise unused. `kept` may be the source's own memory: a tile
/// writes only where tiles that have been loaded lay.
#[derive(Clone, Copy)]
pub struct Select<T, F, const SPLITS: bool, const COMPARES: bool> {
    pub source: Sequence<T>,
    pub kept: Counted<Sequence<T>>,
    pub rest: Counted<Sequence<T>>,
    pub test: F,
}

impl<T: DeviceCopy, F, const SPLITS: bool, const COMPARES: bool> Select<T, F, SPLITS, COMPARES> {
    #[inline(always)]
    pub unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        let (source, kept, rest) =
            unsafe { (self.source.counted(), self.kept.counted(), self.rest.counted()) };
        Self { source, kept, rest, ..self }
    }

    #[inline(always)]
    pub fn is_in_place(&self) -> bool {
        self.source.address == self.kept.sink.address
    }

    /// Writes the element at `index`, before which so many were kept.
    #[inline(always)]
    pub unsafe fn put(&self, index: usize, item: T, is_kept: bool, before: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match is_kept {
                true => self.kept.put(before, item),
                false if SPLITS => self.rest.put(index.wrapping_sub(before), item),
                false => {}
            }
        }
    }

    /// Writes both sides of a segment, of which `kept` have been marked, after so many `before` it.
    #[inline(always)]
    unsafe fn split(&self, segment: &Segment<T>, marks: u64, (before, kept): (usize, u32)) {
        let rest = self.rest.room(segment.first.wrapping_sub(before), segment.len - kept);
        // SAFETY: the caller's promise. Each side gets as many as it has been seen to have room for.
        unsafe {
            if let (Some(kept), Some(rest)) = (self.kept.room(before, kept), rest) {
                return segment.each_marked(marks, |slot, item, is_kept, earlier| {
                    let (side, at) =
                        if is_kept { (kept, earlier) } else { (rest, slot.wrapping_sub(earlier)) };
                    *side.add(at as usize) = item;
                });
            }
            segment.each_marked(marks, |slot, item, is_kept, earlier| {
                self.put(segment.first + slot as usize, item, is_kept, before + earlier as usize);
            });
        }
    }

    #[inline(always)]
    pub unsafe fn close(&self, kept: usize) -> Result<(), Misfit> {
        // SAFETY: the caller's promise.
        unsafe {
            self.kept.close(kept)?;
            if SPLITS { self.rest.close(self.source.len - kept) } else { Ok(()) }
        }
    }
}

impl<T, F, const SPLITS: bool, const COMPARES: bool> Stage
    for (Select<T, F, SPLITS, COMPARES>, Tiles)
where
    T: DeviceCopy,
    F: Fn(Option<T>, T) -> bool + Portable,
{
    const NAME: &'static str = "select";
    const FED_INPUTS: usize = if COMPARES { 0 } else { Sequence::<T>::FED_INPUTS };
    type Captures = F;

    fn shared_bytes(&self) -> usize {
        Segment::<T>::shared_bytes(self.1.tiling)
    }

    fn may_refuse(&self) -> bool {
        [self.0.kept, self.0.rest].iter().any(|sink| sink.may_lack_room(self.0.source.len))
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        // SAFETY: the caller's promise.
        unsafe {
            let select = self.0.counted();
            select.tile(&select.source, self.1, run);
        }
    }

    #[inline(always)]
    unsafe fn fed_thread(self, run: Run) {
        // SAFETY: the caller's promise.
        unsafe { self.0.counted().tile(&Fed(self.0.source), self.1, run) }
    }
}

impl<T, F, const SPLITS: bool, const COMPARES: bool> Select<T, F, SPLITS, COMPARES>
where
    T: DeviceCopy,
    F: Fn(Option<T>, T) -> bool + Portable,
{
    /// A block's work. It has been counted, and `source` stands for its own.
    #[inline(always)]
    unsafe fn tile(self, source: &impl Source<Item = T>, tiles: Tiles, run: Run) {
        // SAFETY: the caller's promise. A store stops at the end of its sink.
        unsafe {
            let mut total = (self.source.len == 0 && block() == 0).then_some(0);
            if let Some((ticket, mut segment)) = tiles.next(source) {
                let (mut marks, add) = (0, usize::wrapping_add);
                let kept = if SPLITS {
                    marks = segment.mark(self.test);
                    Some(broadcast(warp_total(Some(marks.count_ones()), &u32::wrapping_add), 0))
                } else {
                    Some(segment.retain(self.test))
                };
                let [within, own] = across_warps::<_, ()>((kept, lane() == 0), &u32::wrapping_add)
                    .map(|count| count.unwrap_or(0));
                let before = tiles.board.look_back((ticket, run), own, &|own| own as usize, &add);
                let [before, within, own] = [before.unwrap_or(0), within as usize, own as usize];
                let end = tiles.end(ticket, self.source.len);
                if SPLITS {
                    self.split(&segment, marks, (before + within, kept.unwrap_or(0)));
                } else if !self.is_in_place() || before + own < end {
                    // In place, a tile's last slot would be written only if nothing has moved, while
                    // the next tile may be reading it.
                    segment.store(&self.kept.sink, before + within);
                }
                total = (end == self.source.len).then_some(before + own);
            }
            if let (0, Some(total)) = (rank(), total)
                && let Err(misfit) = self.close(total)
            {
                run.refuse(misfit);
            }
        }
    }
}
