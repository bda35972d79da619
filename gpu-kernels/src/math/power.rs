//! Powers and roots.

use super::exp::exp_of_pair;
use super::hardware;
use super::log::ln_pair;
use super::pair::Pair;
use super::real::Real;

#[inline(always)]
pub(super) fn pow<T: Real>(x: T, y: T) -> T {
    // At this limit the result is already 0, 1 or infinite, and the product below is still finite.
    let limit = T::of(1e30);
    let exponent = y.max(-limit).min(limit);
    let size = exp_of_pair(ln_pair(x.abs(), true).times_float(exponent), 0);
    if x.is_positive_and_finite() & !y.is_nan() { size } else { pow_edge(x, y, size) }
}

/// IEEE 754's cases of `pow`. `size` is `|x|ʸ`, if `x` is finite and not zero.
#[inline(always)]
fn pow_edge<T: Real>(x: T, y: T, size: T) -> T {
    let is_whole = |value: T| value.round_ties_even() == value;
    let negative = (x.top() < 0) & is_whole(y) & !is_whole(y * T::HALF);
    if (y == T::ZERO) | (x == T::ONE) {
        T::ONE
    } else if x.is_nan() | y.is_nan() {
        x + y
    } else if !x.abs().is_positive_and_finite() {
        let vanishes = (x == T::ZERO) == (y > T::ZERO);
        if vanishes { T::ZERO } else { T::INFINITY }.negate_if(negative)
    } else if is_whole(y) {
        size.negate_if(negative)
    } else {
        T::NAN
    }
}

#[inline(always)]
pub(super) fn exp10<T: Real>(x: T) -> T {
    pow(T::of(10.0), x)
}

/// Splits a positive, finite number into `m · 8ᵏ`. Returns `m`, `1 / ∛m` to most of `T`'s digits,
/// and `k`.
#[inline(always)]
fn split_cube<T: Real>(a: T) -> (T, T, i32) {
    let (m, e) = a.split(1.0);
    let k = e.div_euclid(3);
    let m = m * T::power_of_two(e.wrapping_sub(k.wrapping_mul(3)));
    let r = T::of_single(hardware::exp2(hardware::log2(m.single()) * (-1.0 / 3.0)));
    let refined = (r * T::of(1.0 / 3.0)).mul_add((r * r).mul_add(-m * r, T::ONE), r);
    (m, if T::DOUBLE { refined } else { r }, k)
}

#[inline(always)]
pub(super) fn cbrt<T: Real>(x: T) -> T {
    let (m, r, k) = split_cube(x.abs());
    let guess = m * (r * r);
    let cube = Pair::product(guess, guess).times_float(guess);
    let root = (m - cube.hi - cube.lo).mul_add(r * r * T::of(1.0 / 3.0), guess);
    if x.abs().is_positive_and_finite() { (root * T::power_of_two(k)).copysign(x) } else { x }
}

#[inline(always)]
pub(super) fn rcbrt<T: Real>(x: T) -> T {
    let (m, r, k) = split_cube(x.abs());
    let one = Pair::product(r, r).times(Pair::product(r, m));
    let root = (T::ONE - one.hi - one.lo).mul_add(r * T::of(1.0 / 3.0), r);
    let root = (root * T::power_of_two(k.wrapping_neg())).copysign(x);
    if x.abs().is_positive_and_finite() { root } else { T::ONE / x }
}

#[inline(always)]
pub(super) fn rsqrt<T: Real>(x: T) -> T {
    if !T::DOUBLE {
        return T::of_single(hardware::rsqrt(x.single()));
    }
    let boost = if x.abs() < T::MIN_POSITIVE { f64::power_of_two(32) } else { 1.0 };
    let x = x.widen() * boost * boost;
    let seed = hardware::rsqrt_seed(x);
    let error = (x * seed).mul_add(-seed, 1.0);
    let root = (seed * error).mul_add(error.mul_add(0.375, 0.5), seed) * boost;
    T::of(if x.is_positive_and_finite() { root } else { seed })
}

#[inline(always)]
pub(super) fn hypot<T: Real>(x: T, y: T) -> T {
    let (x, y) = (x.abs(), y.abs());
    let (large, small) = if x > y { (x, y) } else { (y, x) };
    // Scaling keeps the larger square normal.
    let (bound, step) = if T::DOUBLE { (450, 600) } else { (45, 100) };
    let k: i32 = if large > T::power_of_two(bound) {
        -step
    } else if large < T::power_of_two(-bound) {
        step
    } else {
        0
    };
    let (large, small) = (large * T::power_of_two(k), small * T::power_of_two(k));
    let length = large.mul_add(large, small * small).sqrt() * T::power_of_two(k.wrapping_neg());
    if (x == T::INFINITY) | (y == T::INFINITY) { T::INFINITY } else { length }
}
