//! Takes whole quarter turns from an angle.

use super::coefficients::{PI, QUARTER_TURN, TWO_OVER_PI};
use super::pair::Pair;
use super::real::Real;
use std::f64::consts::FRAC_2_PI;

/// The angle `quarters · π / 2 + rest`, with `|rest|` at most a little over `π / 4`.
#[derive(Clone, Copy)]
pub(super) struct Angle<T> {
    /// Only the lowest two bits count.
    pub(super) quarters: i32,
    pub(super) rest: Pair<T>,
}

/// Cody and Waite's reduction of radians. `rest.lo` is only computed if it is to be `fine`.
#[inline(always)]
pub(super) fn radians<T: Real>(x: T, fine: bool) -> Angle<T> {
    if x.abs() > T::pick(1e5, 1e9) {
        let (hi, lo) = huge(x.widen());
        return Angle { quarters: lo.bottom(), rest: Pair::constant([hi, lo]) };
    }
    let part = |at: usize| -T::pick(QUARTER_TURN.0[at], QUARTER_TURN.1[at]);
    let shifted = x.mul_add(T::of(FRAC_2_PI), T::ROUNDER);
    let whole = shifted - T::ROUNDER;
    let exact = whole.mul_add(part(0), x);
    let rest = if fine {
        let second = Pair::product(whole, part(1));
        Pair::sum(exact, second.hi).plus_small(whole.mul_add(part(2), second.lo)).normalise()
    } else {
        Pair::exact(whole.mul_add(part(2), whole.mul_add(part(1), exact)))
    };
    Angle { quarters: shifted.bottom(), rest }
}

/// The angle `x · π`.
#[inline(always)]
pub(super) fn half_turns<T: Real>(x: T) -> Angle<T> {
    let within_turn = (x * T::HALF).round_ties_even().mul_add(-T::TWO, x);
    let shifted = within_turn.mul_add(T::TWO, T::ROUNDER);
    let rest = (shifted - T::ROUNDER).mul_add(-T::HALF, within_turn);
    Angle { quarters: shifted.bottom(), rest: Pair::constant(PI).times_float(rest) }
}

/// Payne and Hanek's reduction, for `|x| ≥ 2¹⁶`. Returns the two parts of the rest.
///
/// The lowest two bits of the second are the quarter turns. A third result would be passed through
/// memory, and give every kernel with a sine a stack frame.
#[cold]
#[inline(never)]
fn huge(x: f64) -> (f64, f64) {
    if x.is_infinite() {
        return (f64::NAN, f64::NAN);
    }
    let bits = x.abs().to_bits();
    let mantissa = u128::from(bits & ((1 << 52) - 1) | 1 << 52);
    // Earlier bits of 2 / π only add whole turns.
    let start = ((bits >> 52) as u32).wrapping_sub(1075 + 2 - 64);
    let (first, shift) = ((start / 64).min(16) as usize, start % 64);
    let times_word = |at: usize| {
        let [left, right] = [TWO_OVER_PI[at], TWO_OVER_PI[at.wrapping_add(1)]];
        let word = left.wrapping_shl(shift) | (right >> 1).wrapping_shr(63 ^ shift);
        mantissa.wrapping_mul(word.into())
    };
    // Quarter turns, with 126 bits after the point. No `f64` cancels more than 62 of them.
    let turns = (times_word(first) << 64)
        .wrapping_add(times_word(first.wrapping_add(1)))
        .wrapping_add(times_word(first.wrapping_add(2)) >> 64);
    let turns = if x < 0.0 { turns.wrapping_neg() } else { turns };
    let quarters = (turns.wrapping_add(1 << 125) >> 126) as u64;

    let fraction = (turns << 2) as i128;
    let high = (fraction >> 75) as i64 as f64 * f64::power_of_two(-54);
    let middle = ((fraction >> 22) as i64 & ((1 << 53) - 1)) as f64 * f64::power_of_two(-107);
    let low = f64::from(fraction as i32 & ((1 << 22) - 1)) * f64::power_of_two(-129);
    let rest = Pair::sum(high, middle).plus_small(low).times(Pair::constant(PI)).normalise();
    (rest.hi, f64::from_bits(rest.lo.to_bits() & !3 | quarters))
}
