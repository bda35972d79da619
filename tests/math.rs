//! Float functions inside kernels.

#[path = "math/accuracy.rs"]
mod accuracy;
mod common;
#[path = "math/functions.rs"]
mod functions;

use accuracy::ulps;
use common::{device, ptx_of, run_task};
use functions::{Float, Function, Route, on_device};
use taskflow_rt::__private::math;
use taskflow_rt::prelude::*;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn map<T, U, F>(inputs: &[T], function: F) -> Vec<U>
where
    T: DeviceCopy,
    U: DeviceCopy + Default,
    F: Fn(T) -> U + Copy + Send + Sync + 'static,
{
    let mut outputs = device().filled(inputs.len(), U::default()).unwrap();
    run_task(transform(&device().upload(inputs).unwrap(), &mut outputs, function)).unwrap();
    outputs.to_vec().unwrap()
}

/// Asserts that `function(x, y)` is exactly the third number of each row, in both widths.
#[track_caller]
fn exactly(function: Function, rows: &[(f64, f64, f64)]) {
    #[track_caller]
    fn check<T: Float>(function: Function, rows: &[(f64, f64, f64)]) {
        let inputs: Vec<_> =
            rows.iter().map(|&(x, y, _)| (T::round_from(x), T::round_from(y))).collect();
        for (got, row) in on_device(function, Route::Body, &inputs).into_iter().zip(rows) {
            assert_eq!(ulps(got, T::round_from(row.2)), 0.0, "{} for {row:?}", got.into());
        }
    }
    check::<f32>(function, rows);
    check::<f64>(function, rows);
}

#[test]
fn limits_poles_and_signed_zeros_are_exact() {
    use Function::*;
    macro_rules! exactly {
        ($($function:ident: $($x:expr => $want:expr),*;)*) => {$(
            exactly($function, &[(NAN, 0.0, NAN), $(($x, 0.0, $want)),*]);
        )*};
    }
    exactly! {
        exp: 0.0 => 1.0, -INF => 0.0, INF => INF, 1e30 => INF, -1e30 => 0.0;
        exp2: 0.0 => 1.0, 10.0 => 1024.0, -149.0 => 2_f64.powi(-149);
        log2: 1024.0 => 10.0, 0.125 => -3.0, 1.0 => 0.0;
        log10: 10.0 => 1.0, 1000.0 => 3.0, 1e10 => 10.0;
        cbrt: 27.0 => 3.0, -0.125 => -0.5, 1e9 => 1e3;
        asinh: -0.0 => -0.0, INF => INF, -INF => -INF;
        acosh: 1.0 => 0.0, 0.5 => NAN, -INF => NAN, INF => INF;
        atanh: -0.0 => -0.0, 1.0 => INF, -1.0 => -INF, 2.0 => NAN;
        rsqrt: 0.0 => INF, -0.0 => -INF, INF => 0.0, -1.0 => NAN;
        rcbrt: 0.0 => INF, -0.0 => -INF, -INF => -0.0, 8.0 => 0.5;
        sinpi: -0.0 => -0.0, 1.0 => 0.0, -3.0 => -0.0, 1.5 => -1.0, 1e30 => 0.0, INF => NAN;
        cospi: 0.5 => 0.0, -1.5 => 0.0, 3.0 => -1.0, 1e30 => 1.0, INF => NAN;
        error_function: -0.0 => -0.0, 7.0 => 1.0, INF => 1.0, -INF => -1.0;
        complementary_error_function: INF => 0.0, -INF => 2.0, 1e30 => 0.0;
        scaled_complementary_error_function: INF => 0.0, -INF => INF, -30.0 => INF;
        inv_complementary_error_function: 0.0 => INF, 1.0 => 0.0, 2.0 => -INF, -1.0 => NAN, 3.0 => NAN;
        norm_pdf: INF => 0.0, -INF => 0.0;
        norm_cdf: INF => 1.0, -INF => 0.0;
        inv_norm_cdf: 0.0 => -INF, 0.5 => 0.0, 1.0 => INF, -0.5 => NAN, 1.5 => NAN;
        gamma_function: 0.0 => INF, -0.0 => -INF, -2.0 => NAN, -INF => NAN, INF => INF, 200.0 => INF,
            -200.5 => -0.0, 1.0 => 1.0, 2.0 => 1.0, 5.0 => 24.0, 11.0 => 3_628_800.0;
        log_gamma: 0.0 => INF, -2.0 => INF, -INF => INF, INF => INF, 1.0 => 0.0, 2.0 => 0.0;
        j0: 0.0 => 1.0, INF => 0.0, -INF => 0.0;
        j1: 0.0 => 0.0, -0.0 => -0.0, INF => 0.0;
        y0: 0.0 => -INF, -1.0 => NAN, INF => 0.0;
        y1: 0.0 => -INF, -1.0 => NAN, INF => 0.0;
    }
    exactly(jn, &[(1.0, -1.0, NAN), (0.0, 3.0, 0.0), (1.0, 500.0, 0.0)]);
    exactly(yn, &[(1.0, -1.0, NAN), (0.0, 3.0, -INF), (1.0, 500.0, -INF)]);
}

#[test]
fn small_whole_powers_are_exact() {
    let powers =
        (-40_i32..=40).flat_map(|x| (0..5).map(move |y| (x.into(), y.into(), x.pow(y).into())));
    exactly(Function::powf, &powers.collect::<Vec<_>>());
}

#[test]
#[allow(deprecated, reason = "`abs_sub` is still a stable method")]
fn the_other_methods_work() {
    macro_rules! both_widths {
        ($($float:ident),*) => {$(
            let others = |x: $float| {
                let ((sin, cos), (sinpi, cospi)) = (x.sin_cos(), x.sincospi());
                [sin, cos, sinpi, cospi, x.log(3.0), x.abs_sub(0.5), x.log1p(), x.saturate(), FloatExt::gamma(x)]
            };
            let inputs = [-0.75, 0.3, 2.25, 1e6, $float::NAN];
            for (x, got) in inputs.into_iter().zip(map(&inputs, others)) {
                let clamped = if x.is_nan() { 0.0 } else { x.clamp(0.0, 1.0) };
                let want = [
                    x.sin(), x.cos(), x.sinpi(), x.cospi(), x.log(3.0), x.abs_sub(0.5), x.ln_1p(),
                    clamped, x.gamma_function(),
                ];
                assert!((0..want.len()).all(|i| ulps(got[i], want[i]) <= 4.0), "{got:?} for {x}");
                assert_eq!(ulps(math::$float::fdim(x, 0.5), x.abs_sub(0.5)), 0.0);
            }

            let (least, lowest) = ($float::from_bits(1), $float::MIN_EXP - $float::MANTISSA_DIGITS as i32);
            let inputs = [-12.0, least, $float::MAX, 0.0, $float::INFINITY];
            assert_eq!(map(&inputs, |x| (x.frexp(), x.unbiased_exp())), [
                ((-0.75, 4), 3),
                ((0.5, lowest + 1), lowest),
                ((1.0 - $float::EPSILON / 2.0, $float::MAX_EXP), $float::MAX_EXP - 1),
                ((0.0, 0), i32::MIN),
                (($float::INFINITY, 0), i32::MAX),
            ]);
            let rows: [(($float, i32), $float); 7] = [
                ((3.0, 4), 48.0),
                ((least, -lowest), 1.0),
                ((1.25, lowest - 1), least),
                ((1.0, lowest - 1), 0.0),
                ((-least, i32::MAX), $float::NEG_INFINITY),
                (($float::MAX, i32::MIN), 0.0),
                ((0.0, i32::MAX), 0.0),
            ];
            let scaled = map(&rows.map(|row| row.0), |(x, n)| [x.ldexp(n), x.scale_by_n(n)]);
            assert_eq!(scaled, rows.map(|row| [row.1; 2]));
        )*};
    }
    both_widths!(f32, f64);
}

#[test]
fn approximations_are_close() {
    use math::approximate::{cos, exp, exp2, exp10, log, log2, log10, pow, sin, tan};
    let inputs: Vec<f32> = (1..1000).map(|i| i as f32 / 800.0).collect();
    let all = |x| {
        [sin(x), cos(x), tan(x), exp(x), exp2(x), exp10(x), log(x), log2(x), log10(x), pow(x, 1.5)]
    };
    for (x, got) in inputs.iter().map(|&x| f64::from(x)).zip(map(&inputs, all)) {
        let (ten, power) = (10_f64.powf(x), x.powf(1.5));
        let want =
            [x.sin(), x.cos(), x.tan(), x.exp(), x.exp2(), ten, x.ln(), x.log2(), x.log10(), power];
        let is_close =
            |i: usize| (f64::from(got[i]) - want[i]).abs() < 4e-6 * want[i].abs().max(1.0);
        assert!((0..want.len()).all(is_close), "{got:?} for {x}");
    }
}

#[kernel]
fn mixture(x: &mut f32) {
    *x = (x.ln() * 2.0).exp() + x.powf(*x) + (*x * 9.0).norm_cdf();
}

#[test]
fn a_mixture_has_its_value() {
    let mut x = device().upload(&[2.0_f32]).unwrap();
    run_task(mixture(&mut x)).unwrap();
    assert!(ulps(x.to_vec().unwrap()[0], 9.0) <= 4.0);
}

#[test]
fn the_bodies_are_inlined() {
    for ptx in ptx_of("mixture", "a_mixture_has_its_value") {
        let mut functions = ptx.lines().filter(|line| line.contains(".func"));
        assert!(
            ptx.contains("ex2.approx") && functions.all(|line| line.contains("panic")),
            "{ptx}"
        );
    }
}

#[test]
fn the_bodies_neither_panic_nor_use_local_memory() {
    // A panic would bring its file's name, which PTX spells in numbers.
    let folder = b"src/math".map(|byte| byte.to_string()).join(", ");
    for ptx in ptx_of("evaluate", "a_mixture_has_its_value") {
        assert!(!ptx.contains(&folder) && !ptx.contains(".local"));
    }
}
