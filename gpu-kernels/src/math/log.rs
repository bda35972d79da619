//! Logarithms, and the inverse hyperbolic functions.

use super::coefficients::{LN, LN_2, LN_ODD, LOG2_E, LOG10_E, TWELFTH};
use super::hardware;
use super::pair::Pair;
use super::real::Real;
use std::f64::consts::FRAC_1_SQRT_2;

/// Beyond this, `x² ± 1` rounds to `x²`.
const LARGE: f64 = 1e9;

/// `ln(1 + f)` for `√½ ≤ 1 + f ≤ √2`, as `2 atanh(s / 2)` with `s = 2f / (2 + f)`.
///
/// The result has 5 bits more than `T`, or 11 more if it is to be `fine`.
#[inline(always)]
fn near_one<T: Real>(f: T, fine: bool) -> Pair<T> {
    let recip = (f + T::TWO).rough_recip();
    let s = (f + f) * recip;
    let s_lo = s.mul_add(-f, (f - s) * T::TWO) * recip;
    let (square, twelfth) = (Pair::product(s, s), Pair::<T>::constant(TWELFTH));
    let z = square.hi;
    let higher = z.mul_add(LN_ODD.at(z), twelfth.lo);
    if fine {
        let tail = square.times_float(s).times(Pair::ordered_sum(twelfth.hi, higher));
        let slope = z.mul_add(T::of(1.0 / 16.0), T::of(0.25)).mul_add(z, T::ONE);
        Pair::ordered_sum(s, tail.hi).plus_small(s_lo.mul_add(slope, tail.lo))
    } else {
        Pair::ordered_sum(s, (z * s).mul_add(twelfth.hi + higher, s_lo))
    }
}

/// `ln(x)` for a positive, finite `x`. See [`near_one`] for `fine`.
#[inline(always)]
pub(super) fn ln_pair<T: Real>(x: T, fine: bool) -> Pair<T> {
    let (m, e) = x.split(FRAC_1_SQRT_2);
    let (whole, part) =
        (Pair::constant(LN_2).times_float(T::of_int(e)), near_one(m - T::ONE, fine));
    Pair::ordered_sum(whole.hi, part.hi).plus_small(whole.lo + part.lo)
}

/// `logarithm` if `x` is positive and finite, and what any logarithm of `x` is otherwise.
#[inline(always)]
fn or_edge<T: Real>(x: T, logarithm: T) -> T {
    if !T::DOUBLE {
        // Scaling keeps a negative subnormal from counting as zero.
        let edge = hardware::log2(x.single() * f32::power_of_two(T::DIGITS));
        return if x.is_positive_and_finite() { logarithm } else { T::of_single(edge) };
    }
    // The product is infinite for an infinity, and NaN for a NaN.
    let edge = if x < T::ZERO { T::NAN } else { x * T::INFINITY };
    let result = if x.is_positive_and_finite() { logarithm } else { edge };
    if x == T::ZERO { -T::INFINITY } else { result }
}

#[inline(always)]
pub(super) fn ln<T: Real>(x: T) -> T {
    if T::DOUBLE {
        return or_edge(x, ln_pair(x, false).round());
    }
    let (m, e) = x.split(FRAC_1_SQRT_2);
    let f = m - T::ONE;
    or_edge(x, T::of_int(e).mul_add(T::of(LN_2[0]), (f * LN.at(f)).mul_add(f, f)))
}

#[inline(always)]
pub(super) fn log2<T: Real>(x: T) -> T {
    let (m, e) = x.split(FRAC_1_SQRT_2);
    let (f, log2_e) = (m - T::ONE, Pair::<T>::constant(LOG2_E));
    if !T::DOUBLE {
        let small = (f * LN.at(f)).mul_add(log2_e.hi, log2_e.lo) * f;
        return or_edge(x, T::of_int(e) + f.mul_add(log2_e.hi, small));
    }
    let part = near_one(f, false).times(log2_e);
    or_edge(x, Pair::ordered_sum(T::of_int(e), part.hi).plus_small(part.lo).round())
}

#[inline(always)]
pub(super) fn log10<T: Real>(x: T) -> T {
    or_edge(x, ln_pair(x, false).times(Pair::constant(LOG10_E)).round())
}

#[inline(always)]
pub(super) fn ln_1p<T: Real>(x: T) -> T {
    if x.abs() < T::of(0.25) {
        let tiny = x.abs() < T::of(1e-17);
        return if tiny { x } else { near_one(x, false).round() };
    }
    let Pair { hi, lo } = Pair::sum(T::ONE, x);
    or_edge(hi, ln_pair(hi, false).plus_small(lo * hi.rough_recip()).round())
}

#[inline(always)]
pub(super) fn asinh<T: Real>(x: T) -> T {
    let a = x.abs();
    let (argument, extra) = if a > T::of(LARGE) {
        (a - T::ONE, T::of(LN_2[0]))
    } else {
        (a.mul_add(a / (a.mul_add(a, T::ONE).sqrt() + T::ONE), a), T::ZERO)
    };
    (ln_1p(argument) + extra).copysign(x)
}

#[inline(always)]
pub(super) fn acosh<T: Real>(x: T) -> T {
    let t = x - T::ONE;
    let (argument, extra) = if x > T::of(LARGE) {
        (t, T::of(LN_2[0]))
    } else {
        (t + t.mul_add(t, t + t).sqrt(), T::ZERO)
    };
    if t < T::ZERO { T::NAN } else { ln_1p(argument) + extra }
}

#[inline(always)]
pub(super) fn atanh<T: Real>(x: T) -> T {
    let (a, twice) = (x.abs(), x.abs() * T::TWO);
    let size = ln_1p(twice.mul_add(a / (T::ONE - a), twice)) * T::HALF;
    if a > T::ONE { T::NAN } else { size.copysign(x) }
}
