//! Bessel functions of whole order, from recurrences. `f32` uses these too.

use super::log::ln;
use super::real::Real;
use super::{reduce, trig};
use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI};

/// Euler's constant, less `ln(2)`.
const EULER_LESS_LN_2: f64 = -0.115_931_515_658_412_45;

/// The values of the orders 0 and 1, for each kind.
struct Lowest {
    j: [f64; 2],
    y: [f64; 2],
}

/// `x` is positive and finite.
#[inline(always)]
fn lowest(x: f64) -> Lowest {
    if x < 25.0 { by_recurrence(x) } else { by_asymptote(x) }
}

/// Miller's backward recurrence for `J`, and Neumann's series in `J` for `Y`.
#[inline(always)]
fn by_recurrence(x: f64) -> Lowest {
    let (mut j, mut even_sum, mut odd_sum) = ([1.0, x * 0.5], 0.0, 0.0);
    if x > 1e-9 {
        // `even` and `odd` are in proportion to J of the orders 2k and 2k + 1.
        let (mut k, mut even, mut odd, mut total) = (x.floor() + 11.0, 1e-100_f64, 0.0_f64, 0.0);
        let mut sign = if k as i32 & 1 == 0 { 1.0 } else { -1.0 };
        while k > 0.0 {
            let (weight, below) = (sign * k.rough_recip(), (4.0 * k / x).mul_add(even, -odd));
            total += 2.0 * even;
            even_sum = weight.mul_add(even, even_sum);
            odd_sum = weight.mul_add(below - odd, odd_sum);
            (even, odd) = (((4.0 * k - 2.0) / x).mul_add(below, -even), below);
            (k, sign) = (k - 1.0, -sign);
        }
        let scale = 1.0 / (total + even);
        (j, even_sum, odd_sum) = ([even * scale, odd * scale], even_sum * scale, odd_sum * scale);
    }
    let logarithm = ln(x) + EULER_LESS_LN_2;
    let y0 = FRAC_2_PI * logarithm.mul_add(j[0], -2.0 * even_sum);
    let y1 = FRAC_2_PI.mul_add(logarithm.mul_add(j[1], odd_sum), -FRAC_2_PI * j[0] / x);
    Lowest { j, y: [y0, y1] }
}

/// Hankel's expansion.
#[inline(always)]
fn by_asymptote(x: f64) -> Lowest {
    let step = 0.125 / x;
    // P and Q, for `mu` four times the square of the order.
    let amplitudes = |mu: f64| {
        let (mut p, mut q, mut term, mut k) = (0.0, 0.0, 1.0, 1.0);
        let ratio = |k: f64| (mu - (2.0 * k - 1.0) * (2.0 * k - 1.0)) / k * step;
        while k < 20.0 {
            term *= ratio(k);
            q += term;
            term *= -ratio(k + 1.0);
            p += term;
            k += 2.0;
        }
        (1.0 + p, q)
    };
    let ((p0, q0), (p1, q1)) = (amplitudes(0.0), amplitudes(4.0));
    let (sine, cosine) = trig::sin_cos_pairs(reduce::radians(x, true));
    // The cosine and sine of x - π / 4, each times √(2 / πx).
    let scale = FRAC_2_SQRT_PI * 0.5 / x.sqrt();
    let (c, s) = (sine.plus(cosine).round() * scale, sine.minus(cosine).round() * scale);
    Lowest {
        j: [p0.mul_add(c, -q0 * s), p1.mul_add(s, q1 * c)],
        y: [p0.mul_add(s, q0 * c), q1.mul_add(s, -p1 * c)],
    }
}

/// Steps from the orders 0 and 1 up to `order`, or until the value overflows.
#[inline(always)]
fn climb([mut below, mut value]: [f64; 2], order: f64, x: f64) -> f64 {
    let mut k = 1.0;
    while k < order && value.is_finite() {
        (below, value) = (value, (2.0 * k / x).mul_add(value, -below));
        k += 1.0;
    }
    if order == 0.0 { below } else { value }
}

pub(super) fn first_kind(x: f64, order: i32) -> f64 {
    let (a, n) = (x.abs(), f64::from(order));
    let size = if order < 0 || x.is_nan() {
        f64::NAN
    } else if !a.is_positive_and_finite() {
        if a == 0.0 && order == 0 { 1.0 } else { 0.0 }
    } else {
        // Climbing is stable up to the order `a`. Beyond it, a continued fraction gives the ratio
        // of each order to the one below.
        let stable = n.min(a.floor().max(1.0));
        let mut value = climb(lowest(a).j, stable, a);
        if stable < n {
            let (mut k, mut ratio) = (n + (3.0 * n.sqrt()).floor() + 20.0, 0.0);
            while k > stable && value != 0.0 {
                ratio = a / a.mul_add(-ratio, 2.0 * k);
                value *= if k <= n { ratio } else { 1.0 };
                k -= 1.0;
            }
        }
        value
    };
    size.negate_if(x.is_sign_negative() && order & 1 != 0)
}

pub(super) fn second_kind(x: f64, order: i32) -> f64 {
    if order < 0 || x.is_nan() || x < 0.0 {
        f64::NAN
    } else if x == 0.0 {
        f64::NEG_INFINITY
    } else if x == f64::INFINITY {
        0.0
    } else {
        climb(lowest(x).y, order.into(), x)
    }
}
