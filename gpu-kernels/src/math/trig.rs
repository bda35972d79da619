//! The circular functions and their inverses.

use super::coefficients::{ASIN, ATAN, COS, PI, SIN};
use super::pair::Pair;
use super::real::Real;
use super::reduce::{self, Angle};

/// The quarter turns in `x`, and the sine and the cosine of the rest.
#[inline(always)]
fn reduced_sin_cos<T: Real>(x: T) -> (i32, T, T) {
    let Angle { quarters, rest: Pair { hi: r, .. } } = reduce::radians(x, false);
    let z = r * r;
    // Adding zero to the cube lets a negative zero come through the sum.
    (quarters, z.mul_add(r, T::ZERO).mul_add(SIN.at(z), r), z.mul_add(COS.at(z), T::ONE))
}

/// The sine of `x` plus some quarter turns.
#[inline(always)]
fn shifted_sin<T: Real>(x: T, ahead: i32) -> T {
    let (quarters, sine, cosine) = reduced_sin_cos(x);
    let quarters = quarters.wrapping_add(ahead);
    if quarters & 1 == 0 { sine } else { cosine }.negate_if(quarters & 2 != 0)
}

#[inline(always)]
pub(super) fn sin<T: Real>(x: T) -> T {
    shifted_sin(x, 0)
}

#[inline(always)]
pub(super) fn cos<T: Real>(x: T) -> T {
    shifted_sin(x, 1)
}

/// The sine and the cosine, with a bit or two more than `T` has.
#[inline(always)]
pub(super) fn sin_cos_pairs<T: Real>(Angle { quarters, rest }: Angle<T>) -> (Pair<T>, Pair<T>) {
    let (r, square) = (rest.hi, Pair::product(rest.hi, rest.hi));
    let z = square.hi;
    let sine =
        Pair::ordered_sum(r, (z * r).mul_add(SIN.at(z), (z * -T::HALF).mul_add(rest.lo, rest.lo)));
    let fall = square.times_float(COS.at(z));
    let cosine = Pair::ordered_sum(T::ONE, fall.hi).plus_small(rest.lo.mul_add(-r, fall.lo));
    let (sine, cosine) =
        if quarters & 1 == 0 { (sine, cosine) } else { (cosine, sine.negate_if(true)) };
    (sine.negate_if(quarters & 2 != 0), cosine.negate_if(quarters & 2 != 0))
}

#[inline(always)]
pub(super) fn tan<T: Real>(x: T) -> T {
    let (sine, cosine) = if T::DOUBLE {
        sin_cos_pairs(reduce::radians(x, true))
    } else {
        let (quarters, sine, cosine) = reduced_sin_cos(x);
        let (above, below) = if quarters & 1 == 0 { (sine, cosine) } else { (-cosine, sine) };
        (Pair::exact(above), Pair::exact(below))
    };
    if x == T::ZERO { x } else { sine.over(cosine) }
}

#[inline(always)]
pub(super) fn sin_cos_pi<T: Real>(x: T) -> (T, T) {
    let (sine, cosine) = sin_cos_pairs(reduce::half_turns(x));
    // IEEE 754 gives a zero sine the sign of `x`, and a zero cosine none.
    let sine = if sine.hi == T::ZERO { T::ZERO.copysign(x) } else { sine.round() };
    (sine, cosine.round() + T::ZERO)
}

/// `quarters · π / 2 + large + small`.
#[inline(always)]
fn from_axis<T: Real>(quarters: T, large: T, small: T) -> T {
    let (pi, halves) = (Pair::<T>::constant(PI), quarters * T::HALF);
    halves.mul_add(pi.hi, large) + halves.mul_add(pi.lo, small)
}

/// `asin(|x|)` if that is below `π / 6`, or else `acos(|x|)`, as a large and a small term.
#[inline(always)]
fn arc<T: Real>(x: T) -> (T, T) {
    let a = x.abs();
    let (large, z) = if a < T::HALF {
        (a, a * a)
    } else {
        let z = a.mul_add(-T::HALF, T::HALF);
        (z.sqrt() * T::TWO, z)
    };
    (large, large * z * ASIN.at(z))
}

#[inline(always)]
pub(super) fn asin<T: Real>(x: T) -> T {
    let (large, small) = arc(x);
    if x.abs() < T::HALF { large + small } else { from_axis(T::ONE, -large, -small) }.copysign(x)
}

#[inline(always)]
pub(super) fn acos<T: Real>(x: T) -> T {
    let (large, small) = arc(x);
    let (quarters, back) = if x.abs() < T::HALF {
        (T::ONE, x > T::ZERO)
    } else if x > T::ZERO {
        (T::ZERO, false)
    } else {
        (T::TWO, true)
    };
    from_axis(quarters, large.negate_if(back), small.negate_if(back))
}

/// `quarters · π / 2 + atan(t)`, for `|t| ≤ 1`.
#[inline(always)]
fn atan_from_axis<T: Real>(quarters: T, t: T) -> T {
    let (pi, halves, z) = (Pair::<T>::constant(PI), quarters * T::HALF, t * t);
    halves.mul_add(pi.hi, halves.mul_add(pi.lo, (z * ATAN.at(z)).mul_add(t, t)))
}

#[inline(always)]
pub(super) fn atan<T: Real>(x: T) -> T {
    let a = x.abs();
    let (quarters, t) =
        if a > T::ONE { (T::ONE, -a.min(T::of(1e30)).rough_recip()) } else { (T::ZERO, a) };
    atan_from_axis(quarters, t).copysign(x)
}

#[inline(always)]
pub(super) fn atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run, leftwards) = (y.abs(), x.abs(), x.top() < 0);
    let steep = rise > run;
    let (small, large) = if steep { (run, rise) } else { (rise, run) };
    // Two zeros lie on the axis, and two infinities on the diagonal.
    let tie = if large == T::ZERO { T::ZERO } else { T::ONE };
    let t = if small == large { tie } else { small / large };
    let level = if leftwards { T::TWO } else { T::ZERO };
    atan_from_axis(if steep { T::ONE } else { level }, t.negate_if(steep != leftwards)).copysign(y)
}
