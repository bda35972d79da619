//! The error functions and the normal distribution.

use super::coefficients::{
    ERF, ERF_TAIL, ERFC_INV, ERFC_INV_FAR, ERFC_INV_NEAR, ERFCX_DOUBLE, ERFCX_SINGLE,
};
use super::exp::{exp_of_pair, times_exp};
use super::hardware;
use super::log::ln;
use super::pair::Pair;
use super::real::Real;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

/// Beyond this, `exp(-x² / 2)` is zero in both widths.
const VANISHES: f64 = 40.0;

/// `exp(a²) erfc(a)` for `0 ≤ a ≤ 10⁹`, in the form of Shepherd and Laframboise.
#[inline(always)]
fn scaled_tail<T: Real>(a: T) -> T {
    let pivot = T::pick(2.0, 4.0);
    let recip = (a + pivot).rough_recip();
    let q = (a - pivot) * recip;
    let q = q.mul_add(-a, (q + T::ONE).mul_add(-pivot, a)).mul_add(recip, q);
    let p = if T::DOUBLE { ERFCX_DOUBLE.at(q) } else { ERFCX_SINGLE.at(q) };

    // (1 + p) / (1 + 2a), with a remainder in which neither sum is rounded.
    let recip = a.mul_add(T::TWO, T::ONE).rough_recip();
    let guess = p.mul_add(recip, recip);
    (guess.mul_add(-(a + a), T::ONE) - guess + p).mul_add(recip, guess)
}

#[inline(always)]
pub(super) fn erfc<T: Real>(x: T) -> T {
    let a = x.abs().at_most(T::of(VANISHES));
    let tail = times_exp(scaled_tail(a), Pair::product(a, -a));
    if x < T::ZERO { T::TWO - tail } else { tail }
}

#[inline(always)]
pub(super) fn erf<T: Real>(x: T) -> T {
    let a = x.abs();
    if a >= T::ONE {
        let tail = if T::DOUBLE {
            erfc(a)
        } else {
            T::of_single(hardware::exp2(ERF_TAIL.at(a.single().min(4.0) - 1.0)))
        };
        return (T::ONE - tail).copysign(x);
    }
    ERF.at(x * x).mul_add(x, x)
}

#[inline(always)]
pub(super) fn erfcx<T: Real>(x: T) -> T {
    if x > T::of(1e9) {
        return T::of(FRAC_2_SQRT_PI / 2.0) / x;
    }
    let tail = scaled_tail(x.abs().at_most(T::of(1e9)));
    if x < T::ZERO { exp_of_pair(Pair::product(x, x), 1) - tail } else { tail }
}

#[inline(always)]
pub(super) fn norm_cdf<T: Real>(x: T) -> T {
    let a = x.abs().at_most(T::of(VANISHES));
    // The exponential would magnify the rounding of `a / √2`, so it gets `a` itself.
    let factor = scaled_tail(a * T::of(FRAC_1_SQRT_2)) * T::HALF;
    let tail = times_exp(factor, Pair::product(a, a * -T::HALF));
    if x > T::ZERO { T::ONE - tail } else { tail }
}

#[inline(always)]
pub(super) fn norm_pdf<T: Real>(x: T) -> T {
    let a = x.abs().at_most(T::of(VANISHES));
    times_exp(T::of(0.398_942_280_401_432_7), Pair::product(a, a * -T::HALF))
}

/// Giles's change of variable, with two more pieces that reach the least subnormal.
#[inline(always)]
pub(super) fn erfcinv<T: Real>(y: T) -> T {
    let w = -ln(y.mul_add(-y, y + y));
    if w < T::of(5.0) {
        let p = ERFC_INV.at(w - T::TWO);
        return y.mul_add(-p, p);
    }
    let (root, u) = (w.sqrt(), ln(w));
    let p = if w < T::of(32.0) {
        ERFC_INV_NEAR.at(u - T::of(2.5))
    } else {
        ERFC_INV_FAR.at(u - T::of(5.0))
    };
    if w == T::INFINITY { w } else { root.mul_add(p, root) }.negate_if(y > T::ONE)
}

#[inline(always)]
pub(super) fn inv_norm_cdf<T: Real>(p: T) -> T {
    erfcinv(p + p).mul_add(-T::of(SQRT_2), T::ZERO)
}
