//! What the PTX step calls in place of the host's math library.
//!
//! Each function has its C name, and a symbol that ends in its module and that name, such as
//! `f32_sin`. The step's `lower::math` lists the same names.

use super::{exp, fast, gamma, log, normal, parts, power, trig};

macro_rules! export {
    ($family:ident, $float:ty: $($name:ident($($arg:ident: $ty:ty),*) = $body:expr;)*) => {$(
        #[doc = concat!("C's `", stringify!($name), "`.")]
        #[unsafe(export_name = math_symbol!($family, $name))]
        pub extern "C-unwind" fn $name(x: $float $(, $arg: $ty)*) -> $float {
            $body(x $(, $arg)*)
        }
    )*};
}

macro_rules! accurate {
    ($float:ident) => {
        #[doc = concat!("The accurate functions of `", stringify!($float), "`.")]
        pub mod $float {
            use super::{exp, gamma, log, normal, parts, power, trig};
            use crate::math::real::Real;

            export! { $float, $float:
                sin() = trig::sin;
                cos() = trig::cos;
                tan() = trig::tan;
                asin() = trig::asin;
                acos() = trig::acos;
                atan() = trig::atan;
                atan2(y: $float) = trig::atan2;
                sinh() = exp::sinh;
                cosh() = exp::cosh;
                tanh() = exp::tanh;
                asinh() = log::asinh;
                acosh() = log::acosh;
                atanh() = log::atanh;
                exp() = exp::exp;
                exp2() = exp::exp2;
                exp10() = power::exp10;
                expm1() = exp::exp_m1;
                log() = log::ln;
                log2() = log::log2;
                log10() = log::log10;
                log1p() = log::ln_1p;
                pow(y: $float) = power::pow;
                cbrt() = power::cbrt;
                hypot(y: $float) = power::hypot;
                fdim(y: $float) = parts::fdim;
                ldexp(exponent: i32) = parts::ldexp;
                erf() = normal::erf;
                erfc() = normal::erfc;
                tgamma() = |x: $float| Real::of(gamma::gamma(x.widen()));
            }
        }
    };
}

accurate!(f32);
accurate!(f64);

/// The approximate functions of `f32`.
pub mod approximate {
    use super::fast;

    export! { approximate, f32:
        sin() = fast::sin;
        cos() = fast::cos;
        tan() = fast::tan;
        exp() = fast::exp;
        exp2() = fast::exp2;
        exp10() = fast::exp10;
        log() = fast::ln;
        log2() = fast::log2;
        log10() = fast::log10;
        pow(y: f32) = fast::pow;
    }
}
