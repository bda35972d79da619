//! The `f32` functions that the hardware approximates in one to four instructions.

use super::hardware;
pub(super) use super::hardware::{cos, exp2, log2, sin};
use std::f32::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

#[inline(always)]
pub(super) fn exp10(x: f32) -> f32 {
    exp2(x * LOG2_10)
}

#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

#[inline(always)]
pub(super) fn log10(x: f32) -> f32 {
    log2(x) * LOG10_2
}

#[inline(always)]
pub(super) fn pow(x: f32, y: f32) -> f32 {
    exp2(y * log2(x))
}

#[inline(always)]
pub(super) fn tan(x: f32) -> f32 {
    sin(x) * hardware::recip(cos(x))
}
