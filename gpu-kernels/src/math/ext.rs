//! The float functions that std lacks.

use super::real::Real;
use super::{bessel, gamma, log, normal, parts, power, trig};

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// Declares the trait, and implements it in the same way for both widths.
macro_rules! float_ext {
    ($(#[$doc:meta])* pub trait FloatExt $methods:tt) => {
        float_ext!(@declare $(#[$doc])* $methods);
        float_ext!(@implement f32 $methods);
        float_ext!(@implement f64 $methods);
    };
    (@declare $(#[$doc:meta])* {
        $($(#[$about:meta])* fn $name:ident $parameters:tt -> $result:ty $body:block)*
    }) => {
        $(#[$doc])*
        pub trait FloatExt: Copy + sealed::Sealed {
            $($(#[$about])* #[must_use] fn $name $parameters -> $result;)*
        }
    };
    (@implement $float:ident {
        $($(#[$about:meta])* fn $name:ident $parameters:tt -> $result:ty $body:block)*
    }) => {
        impl FloatExt for $float {
            $(fn $name $parameters -> $result $body)*
        }
    };
}

float_ext! {
    /// More functions of `f32` and `f64`, for kernels and for the host, under `cuda_std`'s names.
    ///
    /// An argument outside a function's domain gives NaN. Last bits may differ between devices.
    pub trait FloatExt {
        /// The error function, `erf(x)`.
        #[doc(alias = "erf")]
        fn error_function(self) -> Self { normal::erf(self) }
        /// `erfc(x) = 1 - erf(x)`, which stays accurate where it is tiny.
        #[doc(alias = "erfc")]
        fn complementary_error_function(self) -> Self { normal::erfc(self) }
        /// The inverse of `erfc`, from 0 to 2.
        #[doc(alias = "erfcinv")]
        fn inv_complementary_error_function(self) -> Self { normal::erfcinv(self) }
        /// `exp(x²) erfc(x)`, which does not underflow for a large `x`.
        #[doc(alias = "erfcx")]
        fn scaled_complementary_error_function(self) -> Self { normal::erfcx(self) }

        /// The density of the standard normal distribution.
        fn norm_pdf(self) -> Self { normal::norm_pdf(self) }
        /// The probability that a standard normal variable is at most `x`.
        fn norm_cdf(self) -> Self { normal::norm_cdf(self) }
        /// The inverse of [`norm_cdf`](Self::norm_cdf), from 0 to 1.
        fn inv_norm_cdf(self) -> Self { normal::inv_norm_cdf(self) }

        /// `Γ(x)`. It is infinite at zero, and NaN at the negative integers.
        #[doc(alias = "tgamma")]
        fn gamma_function(self) -> Self { Real::of(gamma::gamma(self.widen())) }
        /// [`gamma_function`](Self::gamma_function) under `cuda_std`'s name. rustc warns about
        /// `x.gamma()`, because std has an unstable method of that name.
        fn gamma(self) -> Self { self.gamma_function() }
        /// `ln |Γ(x)|`.
        #[doc(alias = "lgamma")]
        fn log_gamma(self) -> Self { Real::of(gamma::ln_gamma(self.widen())) }

        /// `sin(πx)`, which is exact at the multiples of ½.
        fn sinpi(self) -> Self { trig::sin_cos_pi(self).0 }
        /// `cos(πx)`, which is exact at the multiples of ½.
        fn cospi(self) -> Self { trig::sin_cos_pi(self).1 }
        /// `sin(πx)` and `cos(πx)`.
        fn sincospi(self) -> (Self, Self) { trig::sin_cos_pi(self) }

        /// `1 / √x`.
        fn rsqrt(self) -> Self { power::rsqrt(self) }
        /// `1 / ∛x`.
        fn rcbrt(self) -> Self { power::rcbrt(self) }
        /// `ln(1 + x)`, which std calls `ln_1p`.
        fn log1p(self) -> Self { log::ln_1p(self) }

        /// The `m` and `e` of `x = m · 2ᵉ`, with `½ ≤ |m| < 1`. Zeros, infinities and NaN give
        /// `(x, 0)`.
        fn frexp(self) -> (Self, i32) { parts::frexp(self) }
        /// `⌊log2 |x|⌋`. It is `i32::MIN` for zeros and NaN, and `i32::MAX` for infinities.
        #[doc(alias = "ilogb")]
        fn unbiased_exp(self) -> i32 { parts::ilogb(self) }
        /// `x · 2^exponent`, rounded once.
        fn ldexp(self, exponent: i32) -> Self { parts::ldexp(self, exponent) }
        /// The same as [`ldexp`](Self::ldexp).
        #[doc(alias = "scalbn")]
        fn scale_by_n(self, exponent: i32) -> Self { parts::ldexp(self, exponent) }
        /// Clamps to the range from 0 to 1. NaN gives 0.
        fn saturate(self) -> Self { parts::saturate(self) }

        /// The Bessel function of the first kind and order 0.
        fn j0(self) -> Self { self.jn(0) }
        /// The Bessel function of the first kind and order 1.
        fn j1(self) -> Self { self.jn(1) }
        /// The Bessel function of the first kind. Its time grows with `order`; a negative one
        /// gives NaN.
        fn jn(self, order: i32) -> Self { Real::of(bessel::first_kind(self.widen(), order)) }
        /// The Bessel function of the second kind and order 0.
        fn y0(self) -> Self { self.yn(0) }
        /// The Bessel function of the second kind and order 1.
        fn y1(self) -> Self { self.yn(1) }
        /// The Bessel function of the second kind. Its time grows with `order`; a negative one
        /// gives NaN.
        fn yn(self, order: i32) -> Self { Real::of(bessel::second_kind(self.widen(), order)) }
    }
}
