//! Ordinary Rust gives the host's answers inside a kernel.

mod common;

use common::{device, ptx_of, run_task};
use num_complex::Complex;
use std::fmt::Debug;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

/// Applies `function` on the device and on the host.
#[track_caller]
fn agrees<T, U, F>(inputs: &[T], function: F) -> Result<()>
where
    T: DeviceCopy + Debug,
    U: DeviceCopy + PartialEq + Debug,
    F: Fn(T) -> U + Copy + Send + Sync + 'static,
{
    let mut outputs = device().filled(inputs.len(), None)?;
    run_task(transform(&device().upload(inputs)?, &mut outputs, move |input| {
        Some(function(input))
    }))?;
    for (&input, output) in inputs.iter().zip(outputs.to_vec()?) {
        assert_eq!(output, Some(function(input)), "for {input:?}");
    }
    Ok(())
}

fn words() -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..500).map(|i| rng.u64(..) >> (i % 64)).chain([0, 1, u64::MAX]).collect()
}

/// Pairs of edge values, and of random bits.
fn float_pairs() -> Vec<(f64, f64)> {
    let edges = [
        0.0,
        -0.0,
        0.1,
        1.0,
        -2.5,
        3.0,
        0.499_999_999_999_999_94,
        1e10,
        1e-40,
        5e-324,
        1e38,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    let random = (0..500).map(move |_| (f64::from_bits(rng.u64(..)), (rng.f64() - 0.5) * 1e3));
    edges
        .into_iter()
        .flat_map(|a| edges.map(|b| (a, b)))
        .chain(random.clone())
        .chain(random.map(|(_, b)| (b * 1e7, b.fract())))
        .collect()
}

/// Rust leaves the bits of a NaN open.
macro_rules! bits {
    ($($value:expr),*) => { [$(Some($value).filter(|value| !value.is_nan()).map(|value| value.to_bits())),*] };
}

#[test]
fn arithmetic_has_the_hosts_bits() -> Result<()> {
    macro_rules! both_widths {
        ($($float:ty),*) => {$(
            agrees(&float_pairs(), |(a, b)| {
                let (a, b) = (a as $float, b as $float);
                let rounded = bits![a.round(), a.floor(), a.ceil(), a.trunc(), a.abs(), a.round_ties_even()];
                (bits![a + b, a - b, a * b, a / b, a * b + a, a.mul_add(b, a), a.sqrt()], rounded, a as i32, a as u64)
            })?;
        )*};
    }
    both_widths!(f32, f64);
    Ok(())
}

#[test]
fn float_remainders_are_exact() -> Result<()> {
    agrees(&float_pairs(), |(a, b)| {
        (bits![a % b, a.rem_euclid(b)], bits![a as f32 % b as f32, (a as f32).rem_euclid(b as f32)])
    })
}

#[test]
fn a_sequential_sum_of_products_is_not_fused() -> Result<()> {
    agrees(&words(), |word| {
        (1..100).fold(0.0f32, |sum, i| sum + word as f32 * (1.0 / i as f32)).to_bits()
    })
}

#[test]
fn wide_integers_and_their_casts() -> Result<()> {
    agrees(&words(), |word| {
        let wide = u128::from(word) * 0xffff_ffff_ffff_fff1;
        (
            wide / (u128::from(word >> 7) + 1),
            wide.checked_mul(77),
            (wide as f64).to_bits(),
            (-(wide as i128 >> 1) as f32).to_bits(),
        )
    })?;
    agrees(&float_pairs(), |(a, b)| {
        (a as u128, a as i128, b as f32 as i128, bits![b.powi(a as i32 % 9)])
    })
}

trait Shape {
    fn area(&self) -> u64;
}

struct Square(u64);

enum Other {
    Rectangle { width: u64, height: u64 },
    Point,
}

impl Shape for Square {
    fn area(&self) -> u64 {
        self.0 * self.0
    }
}

impl Shape for Other {
    fn area(&self) -> u64 {
        match *self {
            Self::Rectangle { width, height } => width * height,
            Self::Point => 0,
        }
    }
}

#[test]
fn enums_traits_and_pointers_made_on_the_device() -> Result<()> {
    agrees(&words(), |word| {
        let (square, rectangle) =
            (Square(word % 100), Other::Rectangle { width: word % 7, height: 3 });
        let shapes: [&dyn Shape; 3] = [&square, &rectangle, &Other::Point];
        let operations: [fn(u64) -> u64; 2] = [u64::reverse_bits, |x| x / 3];
        black_box(operations)[word as usize % 2](black_box(shapes)[word as usize % 3].area())
    })
}

static SQUARES: [u16; 6] = [0, 1, 4, 9, 16, 25];

#[test]
fn iterators_slices_strings_and_tables() -> Result<()> {
    agrees(&words(), |word| {
        let mut digits = word.to_le_bytes();
        digits.sort_unstable();
        let odd: u32 =
            digits.windows(2).filter(|pair| pair[0] % 2 == 1).map(|pair| u32::from(pair[1])).sum();
        let same = digits[..word as usize % 8] == word.to_le_bytes()[..word as usize % 8];
        let name = ["zero", "öne", "two"][word as usize % 3];
        (
            digits,
            odd,
            same,
            name.chars().rev().nth(2),
            name < "three",
            SQUARES[word as usize % 6],
            u64::from_ne_bytes(digits),
        )
    })
}

#[test]
fn another_crates_generic_code() -> Result<()> {
    agrees(&words(), |word| {
        let c = Complex::new((word % 512) as f64 / 256.0 - 1.5, 0.25);
        std::iter::successors(Some(c), |z| Some(z * z + c))
            .take(50)
            .take_while(|z| z.norm_sqr() < 4.0)
            .count()
    })
}

#[test]
fn a_by_value_argument_is_the_callees_own() -> Result<()> {
    #[inline(never)]
    fn bump(mut values: [u64; 9], at: usize) -> [u64; 9] {
        values[at] += 1;
        values
    }
    agrees(&words(), |word| {
        let (original, mut total) = ([word / 2; 9], 0);
        for at in 0..word as usize % 9 {
            let original = bump(original, at);
            total ^= original[at];
        }
        (original, total)
    })
}

#[test]
fn atomics_work_on_the_stack() -> Result<()> {
    #[inline(never)]
    fn bump(counter: &AtomicU32, by: u32) -> bool {
        counter.fetch_add(by, Ordering::SeqCst);
        counter.store(counter.load(Ordering::Acquire) * 2, Ordering::Release);
        counter.compare_exchange(16, 1, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }
    agrees(&words(), |word| {
        let counter = AtomicU32::new(5);
        std::hint::spin_loop();
        (bump(black_box(&counter), word as u32 % 4), counter.into_inner())
    })
}

#[test]
fn the_profiles_settings_hold_on_the_device() -> Result<()> {
    agrees(&[0], |_| cfg!(debug_assertions))?;
    let add_one = |x: u8| x + 1;
    let host_checks = std::panic::catch_unwind(|| add_one(black_box(255))).is_err();
    let outcome = run_task(transform(&device().upload(&[255])?, &mut device().zeros(1)?, add_one));
    assert_eq!(outcome.is_err(), host_checks);
    Ok(())
}

#[test]
fn closures_that_look_alike_keep_their_own_kernels() -> Result<()> {
    let mut x = device().upload(&[1u32])?;
    let mut flow = flow! {
        a = for_each(&mut x, |x| *x += 1);
        b = for_each(&mut x, |x| *x *= 10);
        c = for_each(&mut x, |x| *x -= 3);
        a -> b -> c;
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [17]);
    let modules = ptx_of("for_each", "wide_integers_and_their_casts");
    assert_eq!(modules.len(), 3);
    Ok(())
}
