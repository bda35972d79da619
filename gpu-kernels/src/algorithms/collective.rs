//! What the threads of a warp, or of a block, do together.
//!
//! # Safety
//!
//! All the threads of that warp or block make the call. If one of them has panicked, the others end
//! there, before they could use what it never gave.

use crate::intrinsics::{self, Shuffle, here};
use crate::kernel::stage::THREADS;
use crate::type_key::key_of;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

pub(super) const WARP: u32 = 32;
pub(super) const WARPS: u32 = THREADS / WARP;

/// The thread's number in its block.
#[inline(always)]
pub(super) fn rank() -> u32 {
    // SAFETY: it only reads the thread's position, in a block of a stage.
    unsafe {
        let rank = intrinsics::thread_x();
        std::hint::assert_unchecked(rank < THREADS);
        rank
    }
}

#[inline(always)]
pub(super) fn lane() -> u32 {
    rank() % WARP
}

#[inline(always)]
pub(super) fn warp() -> u32 {
    rank() / WARP
}

/// The block's number in the grid.
#[inline(always)]
pub(super) fn block() -> usize {
    // SAFETY: it only reads the block's position.
    unsafe { intrinsics::grid_x() as usize }
}

#[inline(always)]
pub(super) fn blocks() -> usize {
    // SAFETY: it only reads the launch's shape.
    unsafe { intrinsics::grid_width() as usize }
}

/// How many of these lanes come before this one.
#[inline(always)]
pub(super) fn lanes_below(lanes: u32) -> u32 {
    (lanes & !(u32::MAX << lane())).count_ones()
}

/// Calls `visit` for numbers of a range that are `stride` apart, in a loop that is never unrolled.
#[inline(always)]
pub(super) fn rolled(
    Range { mut start, end }: Range<usize>,
    stride: usize,
    mut visit: impl FnMut(usize),
) {
    while start < end {
        // SAFETY: it does nothing.
        start = unsafe { intrinsics::keep_rolled(start) };
        visit(start);
        start = start.wrapping_add(stride);
    }
}

/// Calls `visit` for this thread's share of `from..to`, in a group of `WIDTH` threads.
#[inline(always)]
pub(super) fn share<const WIDTH: u32>(from: u32, to: u32, mut visit: impl FnMut(usize)) {
    let mut at = from.wrapping_add(rank() % WIDTH);
    while at < to {
        visit(at as usize);
        at = at.wrapping_add(WIDTH);
    }
}

/// `len` uninitialised elements that the block shares. Each `Site` has its own.
#[inline(always)]
pub(super) fn shared<T, Site>(len: usize) -> *mut T {
    intrinsics::shared(key_of::<(T, Site)>(), len * size_of::<T>(), align_of::<T>(), here()).cast()
}

/// The bytes of dynamic shared memory in which [`dynamic`] finds room for `len` elements.
pub(super) fn dynamic_bytes<T>(len: usize) -> usize {
    len * size_of::<T>() + align_of::<T>().saturating_sub(16)
}

/// It is aligned to 16 bytes at least.
#[inline(always)]
pub(super) fn dynamic<T>() -> *mut T {
    // SAFETY: it only returns an address.
    let start = unsafe { intrinsics::dynamic_shared(here()) };
    let gap = if align_of::<T>() > 16 { start.addr().wrapping_neg() % align_of::<T>() } else { 0 };
    start.wrapping_add(gap).cast()
}

#[inline(always)]
pub(super) unsafe fn sync_block() {
    // SAFETY: the caller's promise.
    unsafe { intrinsics::sync_block(THREADS) }
}

#[inline(always)]
pub(super) unsafe fn sync_warp() {
    // SAFETY: the caller's promise.
    unsafe {
        intrinsics::sync_warp(u32::MAX);
        intrinsics::require_whole_warp();
    }
}

/// A bit for each lane that votes yes.
#[inline(always)]
pub(super) unsafe fn ballot(vote: bool) -> u32 {
    // SAFETY: the caller's promise.
    unsafe {
        let lanes = intrinsics::ballot(u32::MAX, vote.into());
        intrinsics::require_whole_warp();
        lanes
    }
}

/// What another lane has.
#[inline(always)]
unsafe fn exchange<T: Copy>(own: MaybeUninit<T>, mode: Shuffle, by: u32) -> MaybeUninit<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let other = mode.apply(u32::MAX, own, by, WARP);
        intrinsics::require_whole_warp();
        other.assume_init()
    }
}

/// The value of another lane, which has one if `is_there`.
#[inline(always)]
unsafe fn fetch<T: Copy>(own: Option<T>, mode: Shuffle, by: u32, is_there: bool) -> Option<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let other = exchange(own.map_or(MaybeUninit::uninit(), MaybeUninit::new), mode, by);
        if is_there { Some(other.assume_init()) } else { None }
    }
}

/// The value of the lane `from`, which has one.
#[inline(always)]
pub(super) unsafe fn broadcast<T: Copy>(own: Option<T>, from: u32) -> T {
    // SAFETY: the caller's promise.
    unsafe { fetch(own, Shuffle::Idx, from, true).unwrap_unchecked() }
}

/// Combines two sums, of which either may be of nothing.
#[inline(always)]
pub fn join<T>(first: Option<T>, second: Option<T>, op: &impl Fn(T, T) -> T) -> Option<T> {
    match (first, second) {
        (Some(first), Some(second)) => Some(op(first, second)),
        (first, None) => first,
        (None, second) => second,
    }
}

/// Each lane that has a value gets those up to its own, combined. Those lanes come first, and are at
/// most `LANES`.
#[inline(always)]
pub(super) unsafe fn warp_scan<const LANES: u32, T: Copy>(
    own: Option<T>,
    op: &impl Fn(T, T) -> T,
) -> Option<T> {
    let (has_one, mut sum) = (own.is_some(), own.map_or(MaybeUninit::uninit(), MaybeUninit::new));
    // SAFETY: the caller's promise; a lane before one that has a value has one too.
    unsafe {
        for step in 0..LANES.ilog2() {
            let is_there = has_one & (lane() >= 1 << step);
            let before = exchange(sum, Shuffle::Up, 1 << step);
            if is_there {
                sum.write(op(before.assume_init(), sum.assume_init()));
            }
        }
        if has_one { Some(sum.assume_init()) } else { None }
    }
}

/// The lanes' values, combined, in the first lane. The lanes that have one come first.
#[inline(always)]
pub(super) unsafe fn warp_total<T: Copy>(own: Option<T>, op: &impl Fn(T, T) -> T) -> Option<T> {
    let mut sum = own.map_or(MaybeUninit::uninit(), MaybeUninit::new);
    // SAFETY: the caller's promise; a lane before one that has a value has one too.
    unsafe {
        let later = ballot(own.is_some()) >> lane();
        for step in 0..WARP.ilog2() {
            let next = exchange(sum, Shuffle::Down, 1 << step);
            if later >> (1 << step) & 1 == 1 {
                sum.write(op(sum.assume_init(), next.assume_init()));
            }
        }
        if (lane() == 0) & (later != 0) { Some(sum.assume_init()) } else { None }
    }
}

/// The lanes' values of four rows, combined row after row, in the first lane. Lanes first trade rows,
/// so that it takes eight exchanges and not twenty.
#[inline(always)]
pub(super) unsafe fn rows_total<T: Copy>(
    [a, b, c, d]: [T; 4],
    op: &impl Fn(T, T) -> T,
) -> Option<T> {
    /// Of two lanes that are `by` apart, the earlier sums both `x`, and the later both `y`.
    #[inline(always)]
    unsafe fn trade<T: Copy>([x, y]: [T; 2], by: u32, op: &impl Fn(T, T) -> T) -> T {
        let is_later = lane() & by != 0;
        // With branches, the compiler would copy the exchange into both of them.
        let given = Some(select_unpredictable(is_later, x, y));
        // SAFETY: the caller's promise, and every lane gives a value.
        let taken = unsafe { fetch(given, Shuffle::Xor, by, true).unwrap_unchecked() };
        op(select_unpredictable(is_later, taken, x), select_unpredictable(is_later, y, taken))
    }
    // SAFETY: the caller's promise. A lane that has dropped out of the sum is not read again.
    unsafe {
        // The lane's two low bits are now its row, and the others its place in that.
        let (mut sum, mut joined) = (trade([trade([a, b], 1, op), trade([c, d], 1, op)], 2, op), 0);
        for step in 0..WARP.ilog2() {
            let by = 1 << ((step + 2) % WARP.ilog2());
            joined |= by;
            if let Some(next) = fetch(Some(sum), Shuffle::Down, by, lane() & joined == 0) {
                sum = op(sum, next);
            }
        }
        (lane() == 0).then_some(sum)
    }
}

/// A sum for each warp that has one, in shared memory. That of each `Site` serves once.
pub(super) struct WarpSums<T>(*mut T);

impl<T: Copy> WarpSums<T> {
    /// Only the first lane has a sum.
    #[inline(always)]
    pub(super) unsafe fn tell<Site>(sum: Option<T>) -> Self {
        let sums = shared::<T, Site>(WARPS as usize);
        if let Some(sum) = sum {
            // SAFETY: the slot is this warp's own.
            unsafe { sums.add(warp() as usize).write(sum) };
        }
        Self(sums)
    }

    /// Combines those of the first `count` warps, which told one. Any thread may, after a barrier.
    #[inline(always)]
    pub(super) unsafe fn total(&self, count: u32, op: &impl Fn(T, T) -> T) -> Option<T> {
        // SAFETY: the caller's promise. The others are loaded with them, but not used.
        unsafe {
            let sums = *self.0.cast::<[MaybeUninit<T>; WARPS as usize]>();
            let add =
                |sum, at| if at < count { op(sum, sums[at as usize].assume_init()) } else { sum };
            if count > 0 { Some((1..WARPS).fold(sums[0].assume_init(), add)) } else { None }
        }
    }
}

/// The totals of the warps before this one, and of all. The warps that have one come first. It has a
/// barrier, and the memory of each `Site` serves once.
#[inline(always)]
pub(super) unsafe fn across_warps<T: Copy, Site>(
    (total, is_teller): (Option<T>, bool),
    op: &impl Fn(T, T) -> T,
) -> [Option<T>; 2] {
    let totals = shared::<Option<T>, Site>(WARPS as usize);
    // SAFETY: the caller's promise. One lane of each warp writes its slot, before the barrier.
    unsafe {
        if is_teller {
            totals.add(warp() as usize).write(total);
        }
        sync_block();
        let own = if lane() < WARPS { *totals.add(lane() as usize) } else { None };
        let (count, sums) = (ballot(own.is_some()).count_ones(), warp_scan::<WARPS, T>(own, op));
        let first = |warps: u32| fetch(sums, Shuffle::Idx, warps.wrapping_sub(1) % WARP, warps > 0);
        [first(warp().min(count)), first(count)]
    }
}

/// The values of the threads before this one, if it has one itself, and of all. The threads that
/// have one come first. A kernel calls it once.
#[inline(always)]
pub(super) unsafe fn block_scan<T: Copy>(
    own: Option<T>,
    op: &impl Fn(T, T) -> T,
) -> [Option<T>; 2] {
    // SAFETY: the caller's promise.
    unsafe {
        let last = ballot(own.is_some()).count_ones().saturating_sub(1);
        let within = warp_scan::<WARP, T>(own, op);
        let previous = fetch(within, Shuffle::Up, 1, own.is_some() && lane() > 0);
        let [before, all] = across_warps::<T, ()>((within, lane() == last), op);
        [join(before, previous, op), all]
    }
}
