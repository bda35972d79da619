//! Exact operations on a float's exponent and range.

use super::real::Real;

#[inline(always)]
pub(super) fn frexp<T: Real>(x: T) -> (T, i32) {
    let (m, e) = x.abs().split(0.5);
    if x.abs().is_positive_and_finite() { (m.copysign(x), e) } else { (x, 0) }
}

#[inline(always)]
pub(super) fn ldexp<T: Real>(x: T, exponent: i32) -> T {
    let (m, e) = frexp(x);
    let limit = T::BIAS.wrapping_add(64);
    m.scale(e.saturating_add(exponent).max(limit.wrapping_neg()).min(limit))
}

#[inline(always)]
pub(super) fn ilogb<T: Real>(x: T) -> i32 {
    if x.abs().is_positive_and_finite() {
        x.abs().split(1.0).1
    } else if x.abs() == T::INFINITY {
        i32::MAX
    } else {
        i32::MIN
    }
}

#[inline(always)]
pub(super) fn fdim<T: Real>(x: T, y: T) -> T {
    if x <= y { T::ZERO } else { x - y }
}

#[inline(always)]
pub(super) fn saturate<T: Real>(x: T) -> T {
    if x > T::ZERO { x.min(T::ONE) } else { T::ZERO }
}
