//! Measures each function's error. `--nocapture` prints the table.

use crate::functions::{CASES, Case, Float, Function, Route, on_device};
use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

/// Arguments in each random sweep, unless `TASKFLOW_TEST_SWEEP` asks for more.
const SWEEP: usize = 12_000;

/// Two arguments, and the result that they should give.
type Row<T> = ((T, T), T);

/// The arguments and correctly rounded results that `scripts/math-reference` wrote.
fn reference() -> HashMap<&'static str, Vec<Row<f64>>> {
    fn number(bytes: &mut &[u8]) -> f64 {
        f64::from_le_bytes(bytes.split_off(..8).unwrap().try_into().unwrap())
    }
    let bytes = &mut include_bytes!("reference.bin").as_slice();
    let mut tables = HashMap::new();
    while let Some(end) = bytes.iter().position(|&byte| byte == b'\n') {
        let name = str::from_utf8(bytes.split_off(..=end).unwrap()).unwrap();
        let rows = (0..number(bytes) as usize).map(|_| {
            let x = number(bytes);
            ((x, if name.contains(',') { number(bytes) } else { 0.0 }), number(bytes))
        });
        tables.insert(name.trim_end_matches([',', '\n']), rows.collect());
    }
    tables
}

/// Edge values, random bits, and numbers in and around the function's range.
fn sweep<T: Float>(case: &Case) -> Vec<(T, T)> {
    let single = T::EPSILON > f64::EPSILON;
    let (least, normal, most) = match single {
        true => (1e-45, f32::MIN_POSITIVE.into(), f32::MAX.into()),
        false => (5e-324, f64::MIN_POSITIVE, f64::MAX),
    };
    let edges = [0.0, least, normal, 0.5, 1.0, 2.0, 3.0, 1e7, 1e22, most, f64::INFINITY, f64::NAN];
    let edges = edges.map(|edge| [edge, -edge]).concat();
    let mut pairs: Vec<_> =
        edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))).collect();

    let mut rng = fastrand::Rng::with_seed(1);
    let (low, high) = case.range;
    let mut pick = |kind: usize| match kind % 8 {
        0 if single => f32::from_bits(rng.u32(..)).into(),
        // C treats a signalling NaN apart, which Rust does not promise.
        0 => Some(f64::from_bits(rng.u64(..))).filter(|x| !x.is_nan()).unwrap_or(f64::NAN),
        1 => (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-30..40)),
        2 => (rng.f64() - 0.5).mul_add(2_f64.powi(rng.i32(-24..0)), rng.i32(-1..3).into()),
        3 => f64::from(rng.u32(..) >> rng.u32(8..32)) * FRAC_PI_2,
        4 => rng.f64().mul_add(4.0, -2.0),
        _ => rng.f64().mul_add(high - low, low),
    };
    let count = std::env::var("TASKFLOW_TEST_SWEEP").map_or(SWEEP, |count| count.parse().unwrap());
    pairs.extend((0..count).map(|i| (pick(i), pick(i / 8))));

    let shape = |(i, (x, y)): (usize, (f64, f64))| match case.function {
        Function::jn | Function::yn => (x, (i % 37) as f64),
        // The largest powers are the hardest.
        Function::powf if i % 3 == 2 && i > edges.len().pow(2) => {
            (x.abs(), y * 25.0 / x.abs().ln())
        }
        _ => (x, y),
    };
    pairs
        .into_iter()
        .enumerate()
        .map(shape)
        .map(|(x, y)| (T::round_from(x), T::round_from(y)))
        .collect()
}

/// How many floats lie from one to the other. NaN is only near NaN, and a sign must match.
pub(crate) fn ulps<T: Float>(got: T, want: T) -> f64 {
    let (wide, wanted): (f64, f64) = (got.into(), want.into());
    if wide.is_nan() && wanted.is_nan() {
        0.0
    } else if wide.is_nan() || wanted.is_nan() || wide.signum() != wanted.signum() {
        f64::INFINITY
    } else {
        got.rank().abs_diff(want.rank()) as f64
    }
}

/// A function that oscillates has its error near a zero counted in the ulps of 1.
fn error<T: Float>(function: Function, got: T, want: T) -> f64 {
    use Function::{j0, j1, jn, y0, y1, yn};
    if [j0, j1, jn, y0, y1, yn].contains(&function) && want.into().abs() < 1.0 {
        let error = ((got.into() - want.into()).abs() / T::EPSILON).ceil();
        return if error.is_nan() { f64::INFINITY } else { error };
    }
    ulps(got, want)
}

/// The largest error, and a description of where it is.
fn worst<T: Float>(case: &Case, route: Route, rows: &[Row<T>]) -> (f64, String) {
    let inputs: Vec<_> = rows.iter().map(|row| row.0).collect();
    let results = on_device(case.function, route, &inputs).into_iter().zip(rows);
    let errors = results.map(|(got, &(at, want))| (error(case.function, got, want), at, got, want));
    let (error, (x, y), got, want) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let [x, y, got, want]: [f64; 4] = [x, y, got, want].map(Into::into);
    let (width, name) = (std::any::type_name::<T>(), case.name);
    (error, format!("{width}::{name}({x:e}, {y:e}) is {got:e}, not {want:e}: {error} ulps"))
}

/// `f64` is compared with mpmath. `f32` is compared with the host's `f64`, which for `FloatExt` is
/// the code that mpmath has just checked.
#[test]
fn errors_are_within_their_bounds() {
    let reference = reference();
    let mut table = "| Function | `f32` | `f64` |\n|---|---|---|".to_owned();
    let mut failures = Vec::new();
    for case in CASES {
        let exact =
            |(x, y): (f32, f32)| f64::apply(case.function, Route::Method, x.into(), y.into());
        let single: Vec<_> = sweep(case).into_iter().map(|at| (at, exact(at) as f32)).collect();
        let worst =
            [worst(case, Route::Body, &single), worst(case, Route::Body, &reference[case.name])];
        table += &format!("\n| `{}` | {} | {} |", case.name, worst[0].0, worst[1].0);
        let over = worst.into_iter().zip(case.bounds).filter(|(worst, bound)| worst.0 > *bound);
        failures.extend(over.map(|(worst, _)| worst.1));
    }
    println!("{table}");
    assert!(failures.is_empty(), "{failures:#?}");
}

/// This also shows that each method reaches the right body, and that the bodies treat zeros,
/// infinities and NaN as the host's library does.
#[test]
fn std_methods_agree_with_the_host() {
    fn disagreement<T: Float>(case: &Case, route: Route) -> Option<String> {
        let on_host = |(x, y)| ((x, y), T::apply(case.function, Route::Method, x, y));
        let rows: Vec<_> = sweep::<T>(case).into_iter().map(on_host).collect();
        // Both sides may be off, and glibc's `cbrt` by as much as 4 ulps.
        Some(worst(case, route, &rows)).filter(|worst| worst.0 > 6.0).map(|worst| worst.1)
    }
    let mut failures = Vec::new();
    for case in CASES.iter().filter(|case| case.in_std) {
        failures.extend(disagreement::<f32>(case, Route::Method));
        failures.extend(disagreement::<f64>(case, Route::Method));
        // For these std has formulas of its own, which are less accurate than the bodies.
        if ![Function::asinh, Function::acosh, Function::atanh].contains(&case.function) {
            failures.extend(disagreement::<f64>(case, Route::Body));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
