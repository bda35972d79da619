//! The gamma function and its logarithm. `f32` uses these too.

use super::coefficients::{LN_GAMMA_ONE, LN_GAMMA_TWO, LN_PI, LN_SQRT_TAU, STIRLING};
use super::exp::exp_of_pair;
use super::log::{ln, ln_pair};
use super::pair::Pair;
use super::real::Real;
use super::{reduce, trig};

/// Below this, `Γ(x)` rounds as `1 / x` does.
const TINY: f64 = 1e-20;
/// Above this, `ln Γ(x)` rounds as `x (ln(x) - 1)` does.
const HUGE: f64 = 1e20;

#[inline(always)]
fn ln_of_pair(x: Pair<f64>) -> Pair<f64> {
    ln_pair(x.hi, true).plus_small(x.lo * x.hi.rough_recip())
}

/// `ln |Γ(x)|`, and whether `Γ(x)` is negative. `x` is no pole, and neither tiny nor huge.
#[inline(always)]
fn logarithm(x: f64) -> (Pair<f64>, bool) {
    // Γ(|x|) = Γ(z) / divisor, with z large enough for Stirling's series.
    let (mut z, mut divisor) = (Pair::exact(x.abs()), Pair::exact(1.0));
    while z.hi < 12.0 {
        divisor = divisor.times(z);
        z = z.plus(Pair::exact(1.0));
    }
    let recip = z.hi.rough_recip();
    let series = Pair::constant(LN_SQRT_TAU).plus(Pair::product(recip, STIRLING.at(recip * recip)));
    let stirling = ln_of_pair(z).times(z.plus(Pair::exact(-0.5))).minus(z).plus(series);
    let positive = stirling.minus(ln_of_pair(divisor));
    if x > 0.0 {
        return (positive.normalise(), false);
    }
    // Γ(x) Γ(-x) = π / (-x sin(πx)).
    let (sine, _) = trig::sin_cos_pairs(reduce::half_turns(x));
    let negative = sine.hi < 0.0;
    let reflection = ln_of_pair(sine.negate_if(negative).times_float(-x));
    (Pair::constant(LN_PI).minus(reflection).minus(positive).normalise(), negative)
}

#[inline(always)]
fn is_pole(x: f64) -> bool {
    x <= 0.0 && x.round_ties_even() == x
}

pub(super) fn gamma(x: f64) -> f64 {
    if x.abs() < TINY {
        1.0 / x
    } else if is_pole(x) {
        f64::NAN
    } else {
        let (logarithm, negative) = logarithm(x.at_most(HUGE));
        exp_of_pair(logarithm, 0).negate_if(negative)
    }
}

pub(super) fn ln_gamma(x: f64) -> f64 {
    if is_pole(x) {
        f64::INFINITY
    } else if x.abs() < TINY || x > HUGE {
        let logarithm = ln(x.abs());
        if x > HUGE { x * (logarithm - 1.0) } else { -logarithm }
    } else if (x - 1.0).abs() < 0.125 {
        (x - 1.0).mul_add(LN_GAMMA_ONE.at(x - 1.0), 0.0)
    } else if (x - 2.0).abs() < 0.125 {
        (x - 2.0) * LN_GAMMA_TWO.at(x - 2.0)
    } else {
        logarithm(x).0.hi
    }
}
