//! Reductions and scans, built upward from one exchange within a warp.
//!
//! Operators need only be associative: operands keep the order of their threads' ranks. Both
//! devices combine them in the same tree, so floats give the same bits on each.

use super::{Block, Local, Shared, Thread, isolate};
use crate::DeviceCopy;
use crate::intrinsics::{self, Shuffle, on_gpu};
use std::mem::MaybeUninit;

const WARP: usize = 32;

#[inline(always)]
fn lane(thread: Thread) -> usize {
    thread.rank % WARP
}

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// Each thread gets the value of another lane, or its own where there is none.
    #[inline(always)]
    fn shuffle<T: DeviceCopy>(&self, local: &Local<T>, mode: Shuffle, by: usize) -> Local<T> {
        self.make(|thread| {
            if !on_gpu() {
                let from = mode
                    .source(lane(thread) as u32, by as u32, WARP as u32)
                    .map_or(lane(thread), |from| from as usize);
                return *local.of_rank(thread.rank - lane(thread) + from);
            }
            // SAFETY: the body runs alike in the whole warp, whose lanes are all still there.
            unsafe {
                let value = mode.apply(u32::MAX, local[thread], by as u32, WARP as u32);
                intrinsics::require_whole_warp();
                value.assume_init()
            }
        })
    }

    /// Each thread gets its warp's values, combined.
    #[inline(always)]
    pub fn warp_reduce<T: DeviceCopy>(
        &self,
        local: &Local<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Local<T> {
        isolate(&op);
        let mut total = self.make(|thread| local[thread]);
        for distance in [1, 2, 4, 8, 16] {
            let other = self.shuffle(&total, Shuffle::Xor, distance);
            total = self.make(|t| {
                let (first, second) = if lane(t) & distance == 0 {
                    (total[t], other[t])
                } else {
                    (other[t], total[t])
                };
                op(first, second)
            });
        }
        total
    }

    /// Each thread gets the values of its warp's lanes up to its own, combined.
    #[inline(always)]
    pub fn warp_scan<T: DeviceCopy>(
        &self,
        local: &Local<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Local<T> {
        isolate(&op);
        let mut sum = self.make(|thread| local[thread]);
        for distance in [1, 2, 4, 8, 16] {
            let before = self.shuffle(&sum, Shuffle::Up, distance);
            sum = self.make(|t| if lane(t) >= distance { op(before[t], sum[t]) } else { sum[t] });
        }
        sum
    }

    /// Shows `finish` the value of each warp's last lane.
    #[inline(always)]
    fn across_warps<T: DeviceCopy, R>(
        &self,
        local: &Local<T>,
        finish: impl FnOnce(&[T]) -> R,
    ) -> R {
        // All collectives of one type share this memory. None is in use when the next begins.
        let totals = Shared::<[MaybeUninit<T>; WARP]>::new::<Self>();
        let start = totals.address.cast::<T>();
        self.barrier();
        // SAFETY: the barriers keep readers away while each warp's last lane writes its slot.
        unsafe {
            self.threads(|thread| {
                if lane(thread) == WARP - 1 {
                    start.add(thread.rank / WARP).write(local[thread]);
                }
            });
            self.barrier();
            finish(std::slice::from_raw_parts(start, Self::THREADS / WARP))
        }
    }

    /// All the threads' values, combined.
    #[inline(always)]
    pub fn reduce<T: DeviceCopy>(&self, local: &Local<T>, op: impl Fn(T, T) -> T + Sync) -> T {
        self.across_warps(&self.warp_reduce(local, &op), |totals| {
            totals[1..].iter().fold(totals[0], |sum, &total| op(sum, total))
        })
    }

    /// Each thread gets the values of the threads up to and including itself, combined.
    #[inline(always)]
    pub fn inclusive_scan<T: DeviceCopy>(
        &self,
        local: &Local<T>,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Local<T> {
        let within = self.warp_scan(local, &op);
        self.across_warps(&within, |totals| {
            self.make(|t| match totals[..t.rank / WARP].iter().copied().reduce(&op) {
                Some(before) => op(before, within[t]),
                None => within[t],
            })
        })
    }

    /// Each thread gets `start` and the values of the threads before it, combined.
    #[inline(always)]
    pub fn exclusive_scan<T: DeviceCopy>(
        &self,
        local: &Local<T>,
        start: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> Local<T> {
        let within = self.warp_scan(local, &op);
        let previous = self.shuffle(&within, Shuffle::Up, 1);
        self.across_warps(&within, |totals| {
            self.make(|t| {
                let before = totals[..t.rank / WARP].iter().copied().fold(start, &op);
                if lane(t) > 0 { op(before, previous[t]) } else { before }
            })
        })
    }
}
