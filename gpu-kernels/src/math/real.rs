//! What `f32` and `f64` have in common, so that most algorithms are written once.

use super::hardware;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A polynomial for each width, from the constant term up.
pub(super) struct Polynomial {
    pub(super) single: &'static [f32],
    pub(super) double: &'static [f64],
}

impl Polynomial {
    /// Horner's rule. It unrolls, and the coefficients become immediate operands.
    #[inline(always)]
    pub(super) fn at<T: Real>(&self, x: T) -> T {
        let mut terms = T::terms(self);
        let mut sum = None::<T>;
        while let [lower @ .., highest] = terms {
            sum = Some(match sum {
                Some(sum) => sum.mul_add(x, *highest),
                None => *highest,
            });
            terms = lower;
        }
        sum.unwrap_or(T::ZERO)
    }
}

/// `f32` or `f64`. Its *top* is the 32 bits that hold its sign and exponent.
pub(super) trait Real:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const DOUBLE: bool;
    const DIGITS: i32;
    const BIAS: i32;
    /// Where the exponent starts within the top.
    const SHIFT: u32;
    const ZERO: Self;
    const HALF: Self;
    const ONE: Self;
    const TWO: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MIN_POSITIVE: Self;
    /// Adding this rounds a small number to an integer, which is then the sum's `bottom`.
    const ROUNDER: Self;

    fn of(value: f64) -> Self;
    fn of_int(value: i32) -> Self;
    fn widen(self) -> f64;
    fn terms(polynomial: &Polynomial) -> &'static [Self];
    fn top(self) -> i32;
    fn with_top(self, top: i32) -> Self;
    /// The lowest 32 bits.
    fn bottom(self) -> i32;
    /// `1 / self` within an ulp, if both are normal numbers. Much cheaper than a division.
    fn rough_recip(self) -> Self;

    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_positive_and_finite(self) -> bool;

    /// The constant for this width.
    #[inline(always)]
    fn pick(single: f32, double: f64) -> Self {
        if Self::DOUBLE { Self::of(double) } else { Self::of_single(single) }
    }

    #[inline(always)]
    fn of_single(value: f32) -> Self {
        Self::of(value.into())
    }

    #[inline(always)]
    fn single(self) -> f32 {
        self.widen() as f32
    }

    /// `2ᵏ`, which must be a normal number.
    #[inline(always)]
    fn power_of_two(k: i32) -> Self {
        Self::ZERO.with_top(k.wrapping_add(Self::BIAS).wrapping_shl(Self::SHIFT))
    }

    /// `self · 2ᵏ`, rounded once, for `self` near 1 and `|k|` below twice the bias.
    #[inline(always)]
    fn scale(self, k: i32) -> Self {
        self * Self::power_of_two(k >> 1) * Self::power_of_two(k.wrapping_sub(k >> 1))
    }

    /// Splits a positive, finite number into `m · 2ᵉ`, with `m` from `least` up to twice that.
    #[inline(always)]
    fn split(self, least: f64) -> (Self, i32) {
        let (x, boost) = if self < Self::MIN_POSITIVE {
            (self * Self::power_of_two(Self::DIGITS), Self::DIGITS)
        } else {
            (self, 0)
        };
        let e = x.top().wrapping_sub(Self::of(least).top()).wrapping_shr(Self::SHIFT);
        (x.with_top(x.top().wrapping_sub(e.wrapping_shl(Self::SHIFT))), e.wrapping_sub(boost))
    }

    #[inline(always)]
    fn negate_if(self, negate: bool) -> Self {
        if negate { -self } else { self }
    }

    /// Unlike `min`, this keeps a NaN.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if self > limit { limit } else { self }
    }
}

macro_rules! common {
    ($float:ident, $terms:ident) => {
        const DIGITS: i32 = $float::MANTISSA_DIGITS as i32;
        const BIAS: i32 = $float::MAX_EXP - 1;
        const ZERO: Self = 0.0;
        const HALF: Self = 0.5;
        const ONE: Self = 1.0;
        const TWO: Self = 2.0;
        const INFINITY: Self = $float::INFINITY;
        const NAN: Self = $float::NAN;
        const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
        const ROUNDER: Self = 1.5 / $float::EPSILON;

        #[inline(always)]
        fn of(value: f64) -> Self {
            value as Self
        }
        #[inline(always)]
        fn of_int(value: i32) -> Self {
            value as Self
        }
        #[inline(always)]
        fn widen(self) -> f64 {
            self as f64
        }
        #[inline(always)]
        fn terms(polynomial: &Polynomial) -> &'static [Self] {
            polynomial.$terms
        }
        #[inline(always)]
        fn bottom(self) -> i32 {
            self.to_bits() as i32
        }
        #[inline(always)]
        fn is_positive_and_finite(self) -> bool {
            // LLVM makes seven instructions of the two comparisons of floats.
            self.to_bits().wrapping_sub(1) < $float::MAX.to_bits()
        }
        common!(@forward $float:
            mul_add(factor, term) -> Self, copysign(sign) -> Self, min(other) -> Self,
            max(other) -> Self, abs() -> Self, sqrt() -> Self, round_ties_even() -> Self,
            is_nan() -> bool
        );
    };
    (@forward $float:ident: $($name:ident($($arg:ident),*) -> $result:ty),*) => {$(
        #[inline(always)]
        fn $name(self $(, $arg: Self)*) -> $result {
            $float::$name(self $(, $arg)*)
        }
    )*};
}

impl Real for f32 {
    const DOUBLE: bool = false;
    const SHIFT: u32 = 23;
    common!(f32, single);

    #[inline(always)]
    fn top(self) -> i32 {
        self.to_bits() as i32
    }
    #[inline(always)]
    fn with_top(self, top: i32) -> Self {
        Self::from_bits(top as u32)
    }
    #[inline(always)]
    fn rough_recip(self) -> Self {
        hardware::recip(self)
    }
}

impl Real for f64 {
    const DOUBLE: bool = true;
    const SHIFT: u32 = 20;
    common!(f64, double);

    #[inline(always)]
    fn top(self) -> i32 {
        (self.to_bits() >> 32) as i32
    }
    #[inline(always)]
    fn with_top(self, top: i32) -> Self {
        Self::from_bits(u64::from(top as u32) << 32 | u64::from(self.to_bits() as u32))
    }
    #[inline(always)]
    fn rough_recip(self) -> Self {
        // One step of third order turns 20 bits into 60.
        let seed = hardware::recip_seed(self);
        let error = seed.mul_add(-self, 1.0);
        seed.mul_add(error.mul_add(error, error), seed)
    }
}
