//! Nearly twice the precision, as the sum of two floats (Dekker's arithmetic).

use super::real::Real;

/// The number `hi + lo`, in which `lo` is about as small as the rounding error of `hi`.
#[derive(Clone, Copy)]
pub(super) struct Pair<T> {
    pub(super) hi: T,
    pub(super) lo: T,
}

impl<T: Real> Pair<T> {
    #[inline(always)]
    pub(super) fn exact(hi: T) -> Self {
        // Adding a negative zero changes nothing, so the optimiser drops it.
        Self { hi, lo: -T::ZERO }
    }

    #[inline(always)]
    pub(super) fn constant([hi, lo]: [f64; 2]) -> Self {
        Self { hi: T::of(hi), lo: T::of(hi - T::of(hi).widen() + lo) }
    }

    /// `a + b`, exactly.
    #[inline(always)]
    pub(super) fn sum(a: T, b: T) -> Self {
        let hi = a + b;
        let from_b = hi - a;
        Self { hi, lo: (a - (hi - from_b)) + (b - from_b) }
    }

    /// `large + small`, exactly. `large` is zero, or has an exponent at least that of `small`.
    #[inline(always)]
    pub(super) fn ordered_sum(large: T, small: T) -> Self {
        let hi = large + small;
        Self { hi, lo: (large - hi) + small }
    }

    /// `a · b`, exactly.
    #[inline(always)]
    pub(super) fn product(a: T, b: T) -> Self {
        let hi = a * b;
        Self { hi, lo: a.mul_add(b, -hi) }
    }

    #[inline(always)]
    pub(super) fn round(self) -> T {
        self.hi + self.lo
    }

    /// Moves into `hi` what a cancellation has left in `lo`.
    #[inline(always)]
    pub(super) fn normalise(self) -> Self {
        Self::ordered_sum(self.hi, self.lo)
    }

    #[inline(always)]
    pub(super) fn plus_small(self, small: T) -> Self {
        Self { hi: self.hi, lo: self.lo + small }
    }

    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        Self::sum(self.hi, other.hi).plus_small(self.lo + other.lo)
    }

    #[inline(always)]
    pub(super) fn minus(self, other: Self) -> Self {
        self.plus(other.negate_if(true))
    }

    #[inline(always)]
    pub(super) fn negate_if(self, negate: bool) -> Self {
        Self { hi: self.hi.negate_if(negate), lo: self.lo.negate_if(negate) }
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        let Self { hi, lo } = self.times_float(other.hi);
        Self { hi, lo: self.hi.mul_add(other.lo, lo) }
    }

    #[inline(always)]
    pub(super) fn times_float(self, factor: T) -> Self {
        let Self { hi, lo } = Self::product(self.hi, factor);
        Self { hi, lo: self.lo.mul_add(factor, lo) }
    }

    /// The rounded quotient. `divisor` and its reciprocal are normal numbers.
    #[inline(always)]
    pub(super) fn over(self, divisor: Self) -> T {
        let recip = divisor.hi.rough_recip();
        let guess = self.hi * recip;
        let rest = guess.mul_add(-divisor.lo, guess.mul_add(-divisor.hi, self.hi) + self.lo);
        rest.mul_add(recip, guess)
    }
}
