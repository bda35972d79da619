//! Kernels whose results have a length of their own: selections, and sums of runs.

use super::Portable;
use super::collective::{across_warps, block, broadcast, join, lane, rank, sync_warp, warp_total};
use super::fed::{Fed, Feedable};
use super::scan::Tiles;
use super::segment::Segment;
use super::source::{Source, Store};
use crate::DeviceCopy;
use crate::kernel::sequence::{Misfit, Sequence};
use crate::kernel::stage::{Run, Stage};
use std::num::Wrapping;
use std::ops::Add;

/// Where a result goes, and its length. What has no room is not written.
#[derive(Clone, Copy)]
pub struct Counted<S> {
    pub sink: S,
    pub count: *mut usize,
}

// SAFETY: it is only addresses and numbers. Every access through it is `unsafe`.
unsafe impl<S: Send> Send for Counted<S> {}
// SAFETY: as above.
unsafe impl<S: Sync> Sync for Counted<S> {}

impl<S: Store> Counted<S> {
    #[inline(always)]
    pub unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        Self { sink: unsafe { self.sink.counted() }, ..self }
    }

    #[inline(always)]
    pub unsafe fn put(&self, index: usize, item: S::Item) {
        if index < self.sink.len() {
            // SAFETY: the caller's promise, and the test.
            unsafe { self.sink.set(index, item) };
        }
    }

    fn may_lack_room(&self, most: usize) -> bool {
        self.sink.is_prefix() || self.sink.len() < most
    }

    /// Sets the count, unless that many had no room.
    #[inline(always)]
    pub unsafe fn close(&self, count: usize) -> Result<(), Misfit> {
        if count > self.sink.len() {
            return Err(self.sink.misfit(count));
        }
        // SAFETY: the caller's promise.
        unsafe { *self.count = count };
        Ok(())
    }
}

impl<T: DeviceCopy> Counted<Sequence<T>> {
    /// The address of the element `first`, if `len` from there on exist and have no gaps.
    #[inline(always)]
    fn room(&self, first: usize, len: u32) -> Option<*mut T> {
        (self.sink.is_dense() && first + len as usize <= self.sink.len)
            .then_some(self.sink.address.wrapping_add(first))
    }
}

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

/// Keys and their values.
pub type Pairs<K, V> = (Sequence<K>, Sequence<V>);

/// Gives each run of equal keys its first key, and its values combined.
#[derive(Clone, Copy)]
pub struct SumRuns<K, V, F> {
    pub source: Pairs<K, V>,
    pub sink: Counted<Pairs<K, V>>,
    pub op: F,
}

/// How many runs have ended, and the sum of the one that is still open.
pub type Runs<N, V> = (N, V);

impl<K: DeviceCopy + PartialEq, V: DeviceCopy, F: Fn(V, V) -> V> SumRuns<K, V, F> {
    #[inline(always)]
    pub unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self { source: self.source.counted(), sink: self.sink.counted(), ..self } }
    }

    /// Whether an element ends the run of the one before it.
    #[inline(always)]
    pub fn ends_run(before: Option<(K, V)>, (key, _): (K, V)) -> bool {
        before.is_some_and(|(before, _)| before != key)
    }

    #[inline(always)]
    pub fn join<N: Default + PartialEq + Copy>(
        &self,
        (ended, open): Runs<N, V>,
        (more, last): Runs<N, V>,
    ) -> Runs<N, V>
    where
        Wrapping<N>: Add<Output = Wrapping<N>>,
    {
        (
            (Wrapping(ended) + Wrapping(more)).0,
            if more == N::default() { (self.op)(open, last) } else { last },
        )
    }

    /// Ends the run of this number with its sum, and starts the next with its key.
    #[inline(always)]
    pub unsafe fn put(&self, run: usize, (key, sum): (K, V)) {
        let (keys, sums) = self.sink.sink;
        if run.wrapping_add(1) < self.sink.sink.len() {
            // SAFETY: the caller's promise, and the test.
            unsafe { (keys.set(run.wrapping_add(1), key), sums.set(run, sum)) };
        }
    }

    /// Starts the first run, and ends the last.
    #[inline(always)]
    pub unsafe fn close(&self, all: Option<Runs<usize, V>>) -> Result<(), Misfit> {
        let (keys, sums) = self.sink.sink;
        // SAFETY: the caller's promise. If there is a run, it has an element, and all have room.
        unsafe {
            let Some((ended, open)) = all else { return self.sink.close(0) };
            self.sink.close(ended + 1)?;
            keys.set(0, self.source.0.get(0));
            sums.set(ended, open);
        }
        Ok(())
    }
}

/// Each lane lists the runs that its elements end. A scan then gives the first of those its beginning.
impl<K, V, F> Stage for (SumRuns<K, V, F>, Tiles)
where
    K: DeviceCopy + PartialEq,
    V: DeviceCopy,
    F: Fn(V, V) -> V + Portable,
{
    const NAME: &'static str = "reduce_by_key";
    type Captures = F;

    fn shared_bytes(&self) -> usize {
        Segment::<(K, V)>::shared_bytes(self.1.tiling)
    }

    fn may_refuse(&self) -> bool {
        self.0.sink.may_lack_room(self.0.source.len())
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let (ends_run, tiles) = (SumRuns::<K, V, F>::ends_run, self.1);
        // SAFETY: the caller's promise. Lanes read each other's slots before any is written, and again
        // only once all are. A list is never longer than the elements that its lane has been shown.
        unsafe {
            let runs @ SumRuns { source, op, .. } = self.0.counted();
            let mut total = (source.len() == 0 && block() == 0).then_some(None);
            if let Some((ticket, segment)) = tiles.next(&source) {
                let (start, list) = (segment.own_start(), segment.own_list());
                sync_warp();
                let (mut last, mut open, mut ended) = (start.and_then(|start| start.0), None, 0u32);
                segment.each_own::<false>(
                    #[inline(always)]
                    |&mut (key, value)| {
                        if ends_run(last.replace((key, value)), (key, value)) {
                            *list.add(ended as usize) = (key, open.take().unwrap_or(value));
                            ended = ended.wrapping_add(1);
                        }
                        open = join(open, Some(value), &op);
                    },
                );
                let (near, far) = (|a, b| runs.join::<u32>(a, b), |a, b| runs.join::<usize>(a, b));
                let (own, widen) =
                    (open.map(|open| (ended, open)), |(ended, open)| (ended as usize, open));
                let [before, all] = tiles.scan((ticket, run), (own, &near), (&widen, &far));
                if let (1.., Some((_, begun)), Some((last, first))) = (ended, before, start) {
                    (*list).1 = if ends_run(last, first) { begun } else { op(begun, (*list).1) };
                }
                let first = broadcast(Some(before.map_or(0, |(ended, _)| ended)), 0);
                segment.each_listed(ended, |number, pair| runs.put(first + number as usize, pair));
                total = (tiles.end(ticket, source.len()) == source.len()).then_some(all);
            }
            if let (0, Some(total)) = (rank(), total)
                && let Err(misfit) = runs.close(total)
            {
                run.refuse(misfit);
            }
        }
    }
}
