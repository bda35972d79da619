//! The sums of runs of equal keys.

use super::Counted;
use crate::DeviceCopy;
use crate::algorithms::Portable;
use crate::algorithms::collective::{block, broadcast, join, rank, sync_warp};
use crate::algorithms::scan::Tiles;
use crate::algorithms::segment::Segment;
use crate::algorithms::source::{Source, Store};
use crate::kernel::sequence::{Misfit, Sequence};
use crate::kernel::stage::{Run, Stage};
use std::num::Wrapping;
use std::ops::Add;

/// Keys and their values.
type Pairs<K, V> = (Sequence<K>, Sequence<V>);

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
