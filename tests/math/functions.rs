//! The functions under test, their bounds, and a way to apply any of them on the device.

use crate::common::{device, run_task};
use taskflow_rt::__private::math;
use taskflow_rt::prelude::*;

/// Which code stands for a method of std.
#[derive(Clone, Copy, DeviceCopy)]
pub(crate) enum Route {
    /// The method itself, which on the CPU calls the host's library.
    Method,
    /// The body that a GPU runs for it.
    Body,
}

/// A function and what is asked of it.
pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) function: Function,
    /// The largest errors allowed, for `f32` and `f64`.
    pub(crate) bounds: [f64; 2],
    /// Where most of the `f32` sweep lies.
    pub(crate) range: (f64, f64),
    pub(crate) in_std: bool,
}

/// `f32` or `f64`.
pub(crate) trait Float: DeviceCopy + Default + Into<f64> {
    const EPSILON: f64;
    fn round_from(value: f64) -> Self;
    /// Its place in the order of all floats. The two zeros share one.
    fn rank(self) -> i128;
    fn apply(function: Function, route: Route, x: Self, y: Self) -> Self;
}

macro_rules! functions {
    (
        std { $($method:ident($($y:ident)?) = $body:ident, $bounds:expr, $range:expr;)* }
        ext { $($ext:ident($($order:ident)?), $ext_bounds:expr, $ext_range:expr;)* }
    ) => {
        #[allow(non_camel_case_types, reason = "the methods' names")]
        #[derive(Clone, Copy, PartialEq, DeviceCopy)]
        pub(crate) enum Function { $($method,)* $($ext,)* }

        pub(crate) const CASES: &[Case] = &[
            $(functions!(@case $method, $bounds, $range, true),)*
            $(functions!(@case $ext, $ext_bounds, $ext_range, false),)*
        ];
        functions!(@float f32, { $($method($($y)?) = $body;)* } { $($ext($($order)?);)* });
        functions!(@float f64, { $($method($($y)?) = $body;)* } { $($ext($($order)?);)* });
    };
    (@case $name:ident, $bounds:expr, $range:expr, $in_std:expr) => {
        Case {
            name: stringify!($name),
            function: Function::$name,
            bounds: [$bounds[0] as f64, $bounds[1] as f64],
            range: ($range.start as f64, $range.end as f64),
            in_std: $in_std,
        }
    };
    (@float $float:ident,
        { $($method:ident($($y:ident)?) = $body:ident;)* } { $($ext:ident($($order:ident)?);)* }
    ) => {
        impl Float for $float {
            const EPSILON: f64 = $float::EPSILON as f64;

            fn round_from(value: f64) -> Self {
                value as Self
            }

            fn rank(self) -> i128 {
                i128::from(self.abs().to_bits()) * if self < 0.0 { -1 } else { 1 }
            }

            // One copy for the whole kernel keeps its build short.
            #[inline(never)]
            fn apply(function: Function, route: Route, x: Self, y: Self) -> Self {
                match (function, route) {
                    $(
                        (Function::$method, Route::Method) => x.$method($({ let $y = y; $y })?),
                        (Function::$method, Route::Body) => math::$float::$body(x $(, { let $y = y; $y })?),
                    )*
                    $((Function::$ext, _) => x.$ext($({ let $order = y as i32; $order })?),)*
                }
            }
        }
    };
}

functions! {
    std {
        sin() = sin, [2, 2], -100..100;
        cos() = cos, [2, 2], -100..100;
        tan() = tan, [4, 2], -100..100;
        asin() = asin, [2, 2], -1..1;
        acos() = acos, [2, 2], -1..1;
        atan() = atan, [2, 2], -4..4;
        atan2(y) = atan2, [2, 2], -4..4;
        sinh() = sinh, [2, 2], -90..90;
        cosh() = cosh, [2, 1], -90..90;
        tanh() = tanh, [2, 1], -10..10;
        asinh() = asinh, [3, 3], -4..4;
        acosh() = acosh, [3, 3], 1..4;
        atanh() = atanh, [3, 2], -1..1;
        exp() = exp, [2, 1], -105..90;
        exp2() = exp2, [2, 1], -152..130;
        exp_m1() = expm1, [1, 1], -20..90;
        ln() = log, [1, 1], 0..4;
        log2() = log2, [1, 1], 0..4;
        log10() = log10, [1, 1], 0..4;
        ln_1p() = log1p, [1, 1], -1..4;
        powf(y) = pow, [2, 2], -4..4;
        cbrt() = cbrt, [1, 1], -8..8;
        hypot(y) = hypot, [1, 1], -4..4;
    }
    ext {
        rsqrt(), [2, 1], 0..4;
        rcbrt(), [1, 1], -8..8;
        sinpi(), [1, 1], -4..4;
        cospi(), [1, 1], -4..4;
        error_function(), [2, 2], -5..5;
        complementary_error_function(), [4, 4], -4..11;
        scaled_complementary_error_function(), [4, 4], -10..20;
        inv_complementary_error_function(), [4, 4], 0..2;
        norm_pdf(), [4, 3], -15..15;
        norm_cdf(), [5, 5], -15..6;
        inv_norm_cdf(), [5, 5], 0..1;
        gamma_function(), [1, 2], -42..36;
        log_gamma(), [1, 2], -2..12;
        j0(), [1, 4], -40..40;
        j1(), [1, 4], -40..40;
        jn(order), [1, 8], -60..60;
        y0(), [1, 4], 0..40;
        y1(), [1, 4], 0..40;
        yn(order), [1, 32], 0..60;
    }
}

#[kernel]
fn evaluate<T: Float>(function: Function, route: Route, x: &T, y: &T, result: &mut T) {
    *result = T::apply(function, route, *x, *y);
}

/// Applies `function` to each pair on the device under test.
pub(crate) fn on_device<T: Float>(function: Function, route: Route, inputs: &[(T, T)]) -> Vec<T> {
    let (x, y): (Vec<_>, Vec<_>) = inputs.iter().copied().unzip();
    let [x, y] = [x, y].map(|values| device().upload(&values).unwrap());
    let mut results = device().filled(inputs.len(), T::default()).unwrap();
    run_task(evaluate(function, route, &x, &y, &mut results)).unwrap();
    results.to_vec().unwrap()
}
