//! Ordinary Rust gives the host's answers inside a kernel.

mod common;

use common::{agrees, device, ptx_of, run_task, words};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

taskflow_rt::kernels!();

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
                (bits![a + b, a - b, a * b, a / b, a * b + a, a.mul_add(b, a), a.sqrt()], rounded, a as i32, a as u32, a as u64)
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

#[test]
fn bit_tricks_and_checked_arithmetic() -> Result<()> {
    agrees(&words(), |word| {
        let (low, high) = (word as i32, (word >> 32) as i32);
        let counts = [
            word.leading_zeros(),
            word.trailing_ones(),
            word.count_ones(),
            word.checked_ilog10().unwrap_or(99),
        ];
        let checked = (
            low.checked_div(high),
            low.checked_pow(3),
            low.overflowing_mul(high),
            (word as i8).checked_neg(),
        );
        let clamped = (
            low.saturating_mul(high),
            low.abs_diff(high),
            low.rem_euclid(7),
            (word as u16).saturating_sub(999),
        );
        (
            counts,
            checked,
            clamped,
            word.isqrt(),
            word.swap_bytes().rotate_left(low as u32),
            i64::from(low).midpoint(high.into()),
        )
    })
}

#[test]
fn parsing_formatting_and_control_flow() -> Result<()> {
    use std::fmt::Write;
    struct Sink([u8; 48], usize);
    impl Write for Sink {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0
                .get_mut(self.1..self.1 + text.len())
                .ok_or(std::fmt::Error)?
                .copy_from_slice(text.as_bytes());
            self.1 += text.len();
            Ok(())
        }
    }
    fn round_trip(word: u64) -> Option<(u64, [u8; 48])> {
        let mut sink = Sink([b' '; 48], 0);
        write!(sink, "{word:x},{}", char::from_digit(word as u32 % 40, 36)?).ok()?;
        let (digits, _) = str::from_utf8(&sink.0).ok()?.split_once(',')?;
        Some((u64::from_str_radix(digits, 16).ok()?, sink.0))
    }
    agrees(&words(), round_trip)?;
    agrees(&words(), |mut word| {
        let mut steps = 0u32;
        'outer: loop {
            for divisor in (2..9).rev().step_by(2) {
                match (word % divisor, steps) {
                    (_, 200..) => break 'outer None,
                    (0, _) if word > divisor => word /= divisor,
                    (1 | 3, 50..=60) => break 'outer Some(word),
                    _ => word = word.wrapping_mul(3) ^ 1,
                }
                steps += 1;
            }
        }
    })
}

#[test]
fn long_and_variable_copies_move_whole_words() -> Result<()> {
    agrees(&words(), |word| {
        let mut table: [u64; 64] = std::array::from_fn(|i| word.rotate_left(i as u32));
        let (from, to, len) =
            (word as usize % 30, (word >> 8) as usize % 30, (word >> 16) as usize % 30);
        let saved = *black_box(&table);
        table.copy_within(from..from + len, to);
        table[to + len..to + len + from % 4].fill(0);
        let mut bytes = Aligned([7u8; 64]);
        bytes.0[..len].fill(from as u8);
        bytes.0.copy_within(..len, 16);
        (table, black_box(saved)[to], bytes)
    })?;

    #[kernel]
    fn copy_rows(len: usize, from: &[f32; 64], to: &mut [f32; 64], part: &mut [f32; 64]) {
        *to = *from;
        part[..len].copy_from_slice(&from[..len]);
    }
    let (mut to, mut part) = (device().zeros(3)?, device().zeros(3)?);
    run_task(copy_rows(63, &device().filled(3, [1.0; 64])?, &mut to, &mut part))?;
    assert_eq!((to.to_vec()?[2], &part.to_vec()?[2][62..]), ([1.0; 64], &[1.0, 0.0][..]));
    let ptx = ptx_of("copy_rows", "wide_integers_and_their_casts").concat();
    assert!(ptx.lines().any(|line| line.contains("st.global") && line.contains("32")), "{ptx}");
    Ok(())
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_gpu_has_none_of_the_hosts_features() -> Result<()> {
    let mut found = device().scalar(true)?;
    run_task(single(&mut found, |found| *found = is_x86_feature_detected!("popcnt")))?;
    assert_eq!(found.get()?, !device().is_gpu());
    Ok(())
}

#[test]
fn fast_math_is_close_and_only_where_it_was_asked_for() -> Result<()> {
    fn wave(x: f32) -> f32 {
        x.sin() * x.exp() / x.sqrt() + x
    }
    #[kernel(fast_math)]
    fn rough(x: &mut f32) {
        *x = wave(*x);
    }
    #[kernel]
    fn exact(x: &mut f32) {
        *x = wave(*x);
    }
    let values: Vec<_> = (1..300).map(|i| i as f32 / 100.0).collect();
    let (mut a, mut b) = (device().upload(&values)?, device().upload(&values)?);
    Executor::new().run(&mut flow! { rough = rough(&mut a); exact = exact(&mut b); }?)?;
    for ((x, a), b) in values.into_iter().zip(a.to_vec()?).zip(b.to_vec()?) {
        assert!((a / wave(x) - 1.0).abs() < 1e-4 && (b / wave(x) - 1.0).abs() < 1e-6, "at {x}");
    }
    let [rough, exact] =
        ["rough", "exact"].map(|kernel| ptx_of(kernel, "wide_integers_and_their_casts").concat());
    assert!(
        rough.contains("sin.approx")
            && !exact.contains("sin.approx")
            && exact.contains("div.rn.f32")
    );
    Ok(())
}
