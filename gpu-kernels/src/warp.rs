//! Exchanges among the 32 threads of a warp, in raw kernels.

use crate::intrinsics;

/// The thread's number within its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    // SAFETY: it only reads the thread's position.
    unsafe { intrinsics::raw_lane_id() }
}

/// A bit for each lane in `mask` whose `predicate` is true.
///
/// # Safety
///
/// `mask` includes this lane, and every lane in it that has not ended makes this call with it.
#[inline(always)]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { intrinsics::raw_ballot(mask, predicate.into()) }
}

/// The `value` of the lane `lane ^ lane_mask`, and whether that lane may be read. The warp is cut
/// into groups of `width` lanes; a lane that asks for one in a later group keeps its own value.
///
/// # Safety
///
/// As for [`warp_vote_ballot`]. The lane that is read must be in `mask` and must not have ended.
#[inline(always)]
pub unsafe fn warp_shuffle_xor(mask: u32, value: u32, lane_mask: u32, width: u32) -> (u32, bool) {
    let lane = lane_id();
    let readable = lane ^ lane_mask <= lane | (width - 1);
    let from = if readable { lane ^ lane_mask } else { lane };
    // SAFETY: the caller's promise.
    (unsafe { intrinsics::raw_shuffle(mask, value, from) }, readable)
}
