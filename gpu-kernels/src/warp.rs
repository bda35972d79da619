//! Exchanges among the 32 threads of a warp, in raw kernels. The names are those of Rust-CUDA's
//! `cuda_std`.
//!
//! # Safety
//!
//! Every `unsafe` function here takes a `mask` with a bit for each lane that takes part. It must
//! include the calling lane, and every lane in it that has not ended must make the same call with
//! the same mask. A shuffle must read a lane that takes part.

#![allow(clippy::missing_safety_doc, reason = "the module's header has it")]

use crate::DeviceCopy;
use crate::intrinsics::{self, Shuffle};

/// The thread's number within its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    // SAFETY: it only reads the thread's position.
    unsafe { intrinsics::raw_lane_id() }
}

/// The lanes that happen to run together with this one. That can change at any instruction, so it
/// is no basis for another function's mask. On the CPU device it is this lane alone.
#[inline(always)]
pub fn activemask() -> u32 {
    // SAFETY: it only reads the warp's state.
    unsafe { intrinsics::raw_active_lanes() }
}

/// On the CPU, reports a mask that lacks the calling lane.
#[inline(always)]
#[track_caller]
fn checked(mask: u32) -> u32 {
    // SAFETY: it does nothing.
    unsafe { intrinsics::raw_only() };
    if !intrinsics::on_gpu() {
        let lane = lane_id();
        assert!(mask >> lane & 1 == 1, "lane {lane} is not in the warp mask {mask:#010x}");
    }
    mask
}

/// Waits for the lanes in `mask`. Their writes are then visible.
#[inline(always)]
#[track_caller]
pub unsafe fn sync_warp(mask: u32) {
    // SAFETY: the caller's promise.
    unsafe { intrinsics::sync_warp(checked(mask)) }
}

/// A bit for each lane whose `predicate` is true.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_vote_ballot(mask: u32, predicate: bool) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { intrinsics::ballot(checked(mask), predicate.into()) }
}

/// Whether every lane's `predicate` is true.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_vote_all(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { warp_vote_ballot(mask, !predicate) == 0 }
}

/// Whether any lane's `predicate` is true.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_vote_any(mask: u32, predicate: bool) -> bool {
    // SAFETY: the caller's promise.
    unsafe { warp_vote_ballot(mask, predicate) != 0 }
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($by:ident) = $mode:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The warp is cut into groups of `width` lanes, a power of two. The flag tells whether
        /// the lane could be read; if not, this lane keeps its own value.
        #[inline(always)]
        #[track_caller]
        pub unsafe fn $name<T: DeviceCopy>(mask: u32, value: T, $by: u32, width: u32) -> (T, bool) {
            assert!(width.is_power_of_two() && width <= 32, "a shuffle's width must be a power of two, up to 32");
            let in_range = Shuffle::$mode.source(lane_id(), $by, width).is_some();
            // SAFETY: the caller's promise.
            (unsafe { Shuffle::$mode.apply(checked(mask), value, $by, width).assume_init() }, in_range)
        }
    )*};
}

shuffles! {
    /// The `value` of the lane `idx` of this lane's group.
    warp_shuffle_idx(idx) = Idx;
    /// The `value` of the lane `delta` below this one.
    warp_shuffle_up(delta) = Up;
    /// The `value` of the lane `delta` above this one.
    warp_shuffle_down(delta) = Down;
    /// The `value` of the lane `lane ^ lane_mask`, unless that is in a later group.
    warp_shuffle_xor(lane_mask) = Xor;
}

/// A number whose bits lanes can compare.
pub trait WarpMatchValue: Copy {
    #[doc(hidden)]
    fn bits(self) -> u64;
}

macro_rules! match_values {
    ($($ty:ty: $bits:expr),*) => {$(
        impl WarpMatchValue for $ty {
            #[inline(always)]
            fn bits(self) -> u64 {
                $bits(self) as u64
            }
        }
    )*};
}

match_values!(u32: u32::to_le, u64: u64::to_le, i32: i32::cast_unsigned, i64: i64::cast_unsigned);
match_values!(f32: f32::to_bits, f64: f64::to_bits);

/// A bit for each lane that has this lane's `value`.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_match_any<T: WarpMatchValue>(mask: u32, value: T) -> u32 {
    let mask = checked(mask);
    // SAFETY: the caller's promise.
    let word = |shift: u32| unsafe { intrinsics::raw_match(mask, (value.bits() >> shift) as u32) };
    if size_of::<T>() > 4 { word(0) & word(32) } else { word(0) }
}

/// `mask`, if every lane has the same `value`.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_match_all<T: WarpMatchValue>(mask: u32, value: T) -> Option<u32> {
    // SAFETY: the caller's promise.
    unsafe { warp_match_any(mask, value) == warp_vote_ballot(mask, true) }.then_some(mask)
}

/// How [`warp_reduce`] combines values. Sums wrap.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum WarpReductionOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// `u32` or `i32`.
pub trait WarpReduceValue: WarpMatchValue {
    /// Flipping these bits makes values compare as unsigned numbers do.
    #[doc(hidden)]
    const SIGN: u32;
    #[doc(hidden)]
    fn from_bits(bits: u32) -> Self;
}

impl WarpReduceValue for u32 {
    const SIGN: u32 = 0;

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        bits
    }
}

impl WarpReduceValue for i32 {
    const SIGN: u32 = 1 << 31;

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        bits.cast_signed()
    }
}

/// The `value`s of all the lanes, combined.
#[inline(always)]
#[track_caller]
pub unsafe fn warp_reduce<T: WarpReduceValue>(mask: u32, value: T, op: WarpReductionOp) -> T {
    type Instruction = unsafe extern "C-unwind" fn(u32, u32) -> u32;
    let (instruction, combine, flip): (Instruction, fn(u32, u32) -> u32, _) = match op {
        WarpReductionOp::Add => (intrinsics::raw_reduce_add, u32::wrapping_add, 0),
        WarpReductionOp::Min => (intrinsics::raw_reduce_min, u32::min, T::SIGN),
        WarpReductionOp::Max => (intrinsics::raw_reduce_max, u32::max, T::SIGN),
        WarpReductionOp::And => (intrinsics::raw_reduce_and, |a, b| a & b, 0),
        WarpReductionOp::Or => (intrinsics::raw_reduce_or, |a, b| a | b, 0),
        WarpReductionOp::Xor => (intrinsics::raw_reduce_xor, |a, b| a ^ b, 0),
    };
    let (mask, own) = (checked(mask), value.bits() as u32 ^ flip);
    // SAFETY: the caller's promise. The loop reads only lanes that take part, the same in each.
    let combined = unsafe {
        if intrinsics::architecture() >= 80 {
            instruction(mask, own)
        } else {
            let present = warp_vote_ballot(mask, true);
            let lanes = (0..32).filter(|lane| present >> lane & 1 == 1);
            lanes.map(|lane| warp_shuffle_idx(mask, own, lane, 32).0).reduce(combine).unwrap_or(own)
        }
    };
    T::from_bits(combined ^ flip)
}
