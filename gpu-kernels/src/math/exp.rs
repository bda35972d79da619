//! Exponentials and hyperbolic functions.

use super::coefficients::{EXP, LN_2, LOG2_E, TANH};
use super::hardware;
use super::pair::Pair;
use super::real::Real;

/// Beyond this, `exp(-x)` is lost in the rounding of 1.
const ONE_SIDED: f64 = 40.0;

/// Brings `x` to where [`Real::scale`] works. The result still overflows or vanishes there.
#[inline(always)]
fn confine<T: Real>(x: Pair<T>) -> Pair<T> {
    let limit = T::pick(160.0, 1100.0);
    if x.hi.abs() > limit { Pair::exact(limit.copysign(x.hi)) } else { x }
}

/// The nearest integer to `x · factor`, in both types.
#[inline(always)]
fn nearest<T: Real>(x: T, factor: T) -> (T, i32) {
    let shifted = x.mul_add(factor, T::ROUNDER);
    (shifted - T::ROUNDER, shifted.bottom().wrapping_sub(T::ROUNDER.bottom()))
}

/// `exp(r)` for `|r| ≤ ln(2) / 2`.
#[inline(always)]
fn near_zero<T: Real>(r: T) -> T {
    (r * r).mul_add(EXP.at(r), r) + T::ONE
}

/// `exp(x)` as `m · 2ᵏ`, with `m` within an ulp.
#[inline(always)]
fn parts<T: Real>(x: Pair<T>) -> (T, i32) {
    let (x, ln_2) = (confine(x), Pair::<T>::constant(LN_2));
    let (whole, k) = nearest(x.hi, T::of(LOG2_E[0]));
    (near_zero(whole.mul_add(-ln_2.hi, x.hi) + whole.mul_add(-ln_2.lo, x.lo)), k)
}

/// `exp(x) · 2^extra`, within an ulp in both widths.
#[inline(always)]
pub(super) fn exp_of_pair<T: Real>(x: Pair<T>, extra: i32) -> T {
    let (m, k) = parts(x);
    m.scale(k.wrapping_add(extra))
}

/// `exp(x)` as a product whose second factor is a normal power of two. What that factor cannot hold
/// stays in the hardware's argument, so that extreme results need no case of their own.
#[inline(always)]
fn by_hardware(x: f32, small: Option<f32>) -> (f32, f32) {
    const BIASED: f32 = f32::ROUNDER + 127.0;
    let log2_e = Pair::<f32>::constant(LOG2_E);
    #[allow(clippy::manual_clamp, reason = "`clamp` keeps a NaN, which costs instructions")]
    let shifted = x.mul_add(log2_e.hi, BIASED).max(BIASED - 126.0).min(BIASED + 127.0);
    let mut rest = x.mul_add(log2_e.lo, x.mul_add(log2_e.hi, BIASED - shifted));
    if let Some(small) = small {
        rest = small.mul_add(log2_e.hi, rest);
    }
    (hardware::exp2(rest), f32::from_bits(shifted.to_bits() << 23))
}

/// `factor · exp(x)`, for a finite `x` and a factor near 1. It underflows only at the end.
#[inline(always)]
pub(super) fn times_exp<T: Real>(factor: T, x: Pair<T>) -> T {
    if T::DOUBLE {
        let (m, k) = parts(x);
        return (m * factor).scale(k);
    }
    let (m, power) = by_hardware(x.hi.single(), Some(x.lo.single()));
    T::of_single(m) * factor * T::of_single(power)
}

#[inline(always)]
pub(super) fn exp<T: Real>(x: T) -> T {
    if T::DOUBLE {
        return exp_of_pair(Pair::exact(x), 0);
    }
    let (m, power) = by_hardware(x.single(), None);
    T::of_single(m * power)
}

#[inline(always)]
pub(super) fn exp2<T: Real>(x: T) -> T {
    if T::DOUBLE {
        let x = confine(Pair::exact(x)).hi;
        let (whole, k) = nearest(x, T::ONE);
        let (rest, ln_2) = (x - whole, Pair::<T>::constant(LN_2));
        return near_zero(rest.mul_add(ln_2.hi, rest * ln_2.lo)).scale(k);
    }
    // The hardware would flush a subnormal result.
    let (x, factor) = if x < T::of(-126.0) { (x + T::of(32.0), -32) } else { (x, 0) };
    T::of_single(hardware::exp2(x.single())) * T::power_of_two(factor)
}

/// `exp(x) - 1`, for `|x|` up to [`ONE_SIDED`].
#[inline(always)]
fn exp_m1_pair<T: Real>(x: T) -> Pair<T> {
    let ln_2 = Pair::<T>::constant(LN_2);
    let (whole, k) = nearest(x, T::of(LOG2_E[0]));
    let Pair { hi: r, lo } = Pair::ordered_sum(whole.mul_add(-ln_2.hi, x), whole * -ln_2.lo);
    let reduced = Pair::ordered_sum(r, (r * r).mul_add(EXP.at(r), lo.mul_add(r, lo)));
    let power = T::power_of_two(k);
    let whole = Pair::sum(power, -T::ONE);
    Pair::ordered_sum(whole.hi, reduced.hi * power).plus_small(reduced.lo.mul_add(power, whole.lo))
}

#[inline(always)]
pub(super) fn exp_m1<T: Real>(x: T) -> T {
    if x.abs() > T::of(ONE_SIDED) {
        return exp_of_pair(Pair::exact(x), 0) - T::ONE;
    }
    exp_m1_pair(x).round().copysign(x)
}

#[inline(always)]
pub(super) fn sinh<T: Real>(x: T) -> T {
    let a = x.abs();
    if a > T::of(ONE_SIDED) {
        return exp_of_pair(Pair::exact(a), -1).copysign(x);
    }
    let grown = exp_m1_pair(a);
    let shrunk = grown.over(grown.plus(Pair::exact(T::ONE)));
    ((grown.hi + (grown.lo + shrunk)) * T::HALF).copysign(x)
}

#[inline(always)]
pub(super) fn cosh<T: Real>(x: T) -> T {
    let half = exp_of_pair(Pair::exact(x.abs()), -1);
    half.min(T::of(1e20)).rough_recip().mul_add(T::of(0.25), half)
}

#[inline(always)]
pub(super) fn tanh<T: Real>(x: T) -> T {
    let a = x.abs();
    let size = if T::DOUBLE {
        let grown = exp_m1_pair((a + a).at_most(T::of(ONE_SIDED)));
        grown.over(grown.plus(Pair::exact(T::TWO)))
    } else if a < T::ONE {
        (a * a * TANH.at(a * a)).mul_add(a, a)
    } else {
        let grown = hardware::exp2(a.single() * (2.0 * LOG2_E[0]) as f32);
        T::of_single(hardware::recip(grown + 1.0).mul_add(-2.0, 1.0))
    };
    size.copysign(x)
}
