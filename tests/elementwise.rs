//! Element-wise kernels and closures, against plain loops.

mod common;

use common::{LENGTHS, device, expect_error, ptx_of, run_alone, run_task};
use std::fmt::Debug;
use std::ops::{Add, Mul};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;
use taskflow_rt_suite::kernels;

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

fn random<T>(len: usize, seed: u64, make: impl Fn(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| make(&mut rng)).collect()
}

#[test]
fn saxpy_matches_the_host_at_every_length() -> Result<()> {
    for len in LENGTHS {
        let [x, y] = [1, 2].map(|seed| random(len, seed, |rng| rng.f32() * 100.0));
        let mut dy = device().upload(&y)?;
        run_task(saxpy(0.3, &device().upload(&x)?, &mut dy))?;
        let expected: Vec<_> = x.iter().zip(&y).map(|(x, y)| y + 0.3 * x).collect();
        assert!(dy.to_vec()? == expected, "length {len}");
    }
    Ok(())
}

#[test]
fn the_baseline_ptx_gives_the_same_answers() {
    run_alone("saxpy_matches_the_host_at_every_length", &[("TASKFLOW_BASELINE_PTX", "1")]);
}

#[test]
fn aligned_elements_move_as_16_byte_vectors() {
    let [ptx] = &ptx_of("saxpy", "a_scalar_serves_for_a_value")[..] else { panic!("one instance") };
    assert!(ptx.contains(".entry saxpy_") && ptx.contains(".version 8.1"), "{ptx}");
    let is_wide = |line: &&str| {
        line.contains(".v4.") && line.contains("32") || line.contains(".v2.") && line.contains("64")
    };
    assert_eq!(
        ptx.lines().filter(|line| line.contains("ld.global")).filter(is_wide).count(),
        2,
        "{ptx}"
    );
    assert_eq!(
        ptx.lines().filter(|line| line.contains("st.global")).filter(is_wide).count(),
        1,
        "{ptx}"
    );
    assert!(!ptx.contains("fma."), "nothing is fused unasked: {ptx}");
}

#[test]
fn views_at_any_offset_touch_only_their_own_elements() -> Result<()> {
    let (len, x) = (70_000, random(70_010, 3, fastrand::Rng::f32));
    let dx = device().upload(&x)?;
    for (from_x, from_y) in [(0, 0), (1, 1), (4, 8), (0, 3), (2, 4)] {
        let dy = device().filled(x.len(), 1.0)?;
        run_task(saxpy(
            2.0,
            &dx.slice(from_x..from_x + len)?,
            &mut dy.slice(from_y..from_y + len)?,
        ))?;
        let mut expected = vec![1.0; x.len()];
        (0..len).for_each(|i| expected[from_y + i] += 2.0 * x[from_x + i]);
        assert!(dy.to_vec()? == expected, "offsets {from_x} and {from_y}");
    }

    let thirds = device().filled(3 * x.len(), 1.0)?;
    run_task(saxpy(2.0, &dx, &mut thirds.step_by(3)?))?;
    assert!(thirds.to_vec()?.into_iter().eq(x.iter().flat_map(|x| [1.0 + 2.0 * x, 1.0, 1.0])));
    Ok(())
}

#[kernel]
fn axpy<T: Add<Output = T> + Mul<Output = T> + Copy>(a: T, x: &T, y: &mut T) {
    *y = a * *x + *y;
}

#[kernel]
fn horner<const DEGREE: usize>(coefficients: [i64; DEGREE], x: &mut i64) {
    *x = coefficients.iter().fold(0, |sum, c| sum * *x + c);
}

#[kernel]
fn apply<F: Fn(u32) -> u32>(function: F, x: &mut u32) {
    *x = function(*x);
}

#[test]
fn each_generic_instance_is_its_own_kernel() -> Result<()> {
    fn check<T: DeviceCopy + Add<Output = T> + Mul<Output = T> + From<u8> + PartialEq + Debug>()
    -> Result<()> {
        let x: Vec<T> = random(66_001, 4, |rng| rng.u8(..50).into());
        let mut y = device().filled(x.len(), T::from(7))?;
        run_task(axpy(T::from(3), &device().upload(&x)?, &mut y))?;
        assert!(y.to_vec()?.into_iter().eq(x.iter().map(|&x| T::from(3) * x + T::from(7))));
        Ok(())
    }
    check::<u8>()?;
    check::<i16>()?;
    check::<f64>()?;
    check::<u128>()?;

    let mut x = device().upload(&[2, -3])?;
    run_task(horner([1, 0, 5], &mut x))?;
    run_task(horner([2, 1], &mut x))?;
    assert_eq!(x.to_vec()?, [19, 29]);

    fn double(x: u32) -> u32 {
        x * 2
    }
    let (mut x, shift) = (device().upload(&[1, 2, 3])?, 10);
    run_task(apply(move |x| x + shift, &mut x))?;
    run_task(apply(double, &mut x))?;
    assert_eq!(x.to_vec()?, [22, 24, 26]);
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Debug, DeviceCopy)]
struct Particle {
    position: [f32; 3],
    alive: bool,
    age: u16,
}

#[derive(Clone, Copy, PartialEq, Debug, DeviceCopy)]
enum Fate<T> {
    Gone,
    Moved(T),
}

#[kernel]
fn advance(step: (f32, u16), colour: &[u8; 3], particle: &mut Particle, fate: &mut Fate<f64>) {
    advance_one(step, colour, particle, fate);
}

fn advance_one(
    (distance, years): (f32, u16),
    colour: &[u8; 3],
    particle: &mut Particle,
    fate: &mut Fate<f64>,
) {
    if particle.alive {
        particle.position[usize::from(colour[2] % 3)] += distance;
        particle.age += years;
        *fate = Fate::Moved(particle.position[0].into());
    }
}

#[test]
fn elements_of_odd_and_mixed_sizes() -> Result<()> {
    let len = 66_003;
    let colours = random(len, 5, |rng| [rng.u8(..), rng.u8(..), rng.u8(..)]);
    let mut particles = random(len, 6, |rng| Particle {
        position: [rng.f32(); 3],
        alive: rng.bool(),
        age: rng.u16(..99),
    });
    let mut fates = vec![Fate::Gone; len];
    let (mut on_device, mut device_fates) =
        (device().upload(&particles)?, device().filled(len, Fate::Gone)?);
    run_task(advance((0.5, 2), &device().upload(&colours)?, &mut on_device, &mut device_fates))?;
    (0..len).for_each(|i| advance_one((0.5, 2), &colours[i], &mut particles[i], &mut fates[i]));
    assert!(on_device.to_vec()? == particles && device_fates.to_vec()? == fates);

    let (pixels, mut grey) = (device().upload(&colours)?, device().zeros::<u16>(len)?);
    run_task(transform(&pixels, &mut grey, |rgb| rgb.iter().map(|&c| u16::from(c)).sum()))?;
    assert!(
        grey.to_vec()?
            .into_iter()
            .eq(colours.iter().map(|rgb| rgb.iter().map(|&c| u16::from(c)).sum()))
    );

    let zero = Particle { position: [0.0; 3], alive: false, age: 0 };
    assert_eq!(device().zeros::<Particle>(2)?.to_vec()?, [zero; 2]);
    let (nothing, mut numbers) = (device().zeros::<()>(3)?, device().zeros::<usize>(3)?);
    run_task(for_each((Indices, &nothing, &mut numbers), |i, (), n| *n = i.get()))?;
    assert_eq!(numbers.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[kernel]
fn smooth(i: Index, source: &[i32], out: &mut i32) {
    *out = source[i.get().saturating_sub(1)] + source[i] + source.get(i.get() + 1).unwrap_or(&0);
}

#[test]
fn a_slice_and_an_index_make_a_stencil() -> Result<()> {
    let source = random(70_001, 7, |rng| rng.i32(-99..99));
    let mut out = device().zeros(source.len())?;
    run_task(smooth(&device().upload(&source)?, &mut out))?;
    let expected = (0..source.len())
        .map(|i| source[i.saturating_sub(1)] + source[i] + source.get(i + 1).unwrap_or(&0));
    assert!(out.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn an_index_has_a_coordinate_for_each_axis() -> Result<()> {
    let whole = device().filled(4 * 150 * 130, [9; 4])?;
    let coordinates = |mut view: View<[usize; 4]>| {
        run_task(for_each((Indices, &mut view), |i, out| {
            *out = [i.get(), i.plane(), i.row(), i.col()]
        }))?;
        let [_, rows, cols] = view.shape()[..] else { panic!("three axes") };
        let expected = (0..view.len()).map(|i| [i, i / cols / rows, i / cols % rows, i % cols]);
        assert!(view.to_vec()?.into_iter().eq(expected), "{view:?}");
        Result::Ok(())
    };
    let cube = whole.reshape([4, 150, 130])?;
    coordinates(cube.step_by(2)?.submatrix(1..8, 3..40)?)?;
    assert_eq!(whole.to_vec()?.iter().filter(|&&element| element != [9; 4]).count(), 2 * 7 * 37);
    coordinates(cube.submatrix(.., 5..6)?)?;
    coordinates(cube)
}

#[kernel]
fn count(key: &u8, bins: &[AtomicU32], total: &[AtomicU64]) {
    bins[usize::from(*key)].fetch_add(1, Relaxed);
    total[0].fetch_add(u64::from(*key), Relaxed);
}

#[test]
fn atomics_update_a_plain_buffer() -> Result<()> {
    let keys = random(100_003, 8, |rng| rng.u8(..16));
    let (on_device, mut bins, mut total) =
        (device().upload(&keys)?, device().zeros::<u32>(16)?, device().scalar(0u64)?);
    run_task(count(&on_device, &mut bins, &mut total))?;
    run_task(for_each((&on_device, Atomic(&mut bins)), |&key, bins| {
        bins[usize::from(key)].fetch_add(1, Relaxed);
    }))?;
    let expected = (0..16).map(|bin| 2 * keys.iter().filter(|&&key| key == bin).count() as u32);
    assert!(bins.to_vec()?.into_iter().eq(expected));
    assert_eq!(total.get()?, keys.iter().map(|&key| u64::from(key)).sum());
    Ok(())
}

#[test]
fn a_scalar_serves_for_a_value() -> Result<()> {
    let (x, mut y, mut a) =
        (device().upload(&[1.0, 2.0, 5.0])?, device().zeros(3)?, device().scalar(0.0f32)?);
    let mut flow = flow! {
        sum = single((&x, &mut a), |x, a| *a += x.iter().sum::<f32>());
        scale = saxpy(&a, &x, &mut y);
        sum -> scale;
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!((a.get()?, y.to_vec()?), (8.0, vec![8.0, 16.0, 40.0]));

    flow.scale.set_a(-8.0);
    Executor::new().run(&mut flow)?;
    assert_eq!((a.get()?, y.to_vec()?), (16.0, vec![0.0; 3]));
    Ok(())
}

#[test]
fn closures_of_every_form() -> Result<()> {
    let device = device();
    let (x, order) = (device.upload(&[1.5f32, 2.5, 3.5])?, device.upload(&[2usize, 0, 1])?);
    let (mut y, mut z, offset) =
        (device.zeros::<f32>(3)?, device.zeros::<i64>(3)?, device.scalar(100i64)?);
    let k = 2.0;
    let mut flow = flow! {
        gather = for_each((&order, Whole(&x), &mut y), |&at, x, y| *y = x[at]);
        combine = transform((&x, &y), &mut z, move |x, y| (k * (x + y)) as i64);
        shift = for_each((&offset, Value(1i64), &mut z), |offset, more, z| *z += offset + more);
        reverse = single(&mut z, |z| z.reverse());
        gather -> combine -> shift -> reverse;
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!(z.to_vec()?, [113, 109, 111]);

    flow.combine.set_inputs((&y, &y));
    flow.shift.set_args((&offset, Value(-100), &mut z));
    Executor::new().run(&mut flow)?;
    assert_eq!(z.to_vec()?, [10, 6, 14]);
    Ok(())
}

#[test]
fn host_memory_can_be_given_straight_to_a_kernel() -> Result<()> {
    let x = device().filled(70_000, 2.0)?;
    let mut y = Host::from(vec![1.0; 70_000]);
    run_task(saxpy(3.0, &x, &mut y))?;
    run_task(for_each(&mut y, |y| *y *= 2.0))?;
    assert!(y.read().iter().all(|&y| y == 14.0));
    Ok(())
}

#[test]
fn lengths_go_beyond_32_bits() -> Result<()> {
    // Elements of no size make the launch long without taking memory. An unoptimised CPU loop
    // would take minutes, so it gets a short one.
    let len =
        if cfg!(feature = "gpu") || !cfg!(debug_assertions) { (1 << 32) + 1027 } else { 1 << 20 };
    let (nothing, mut last) = (device().zeros::<()>(len)?, device().scalar(0u64)?);
    run_task(for_each((Indices, &nothing, Atomic(&mut last)), move |i, (), last| {
        if i.get() + 3 >= len {
            last[0].fetch_add(i.get() as u64, Relaxed);
        }
    }))?;
    assert_eq!(last.get()?, 3 * len as u64 - 6);

    if cfg!(feature = "gpu") {
        let mut bytes = device().zeros::<u8>(len)?;
        run_task(for_each((Indices, &mut bytes), |i, byte| *byte += (i.get() >> 30) as u8 + 1))?;
        assert_eq!(bytes.step_by(1 << 30)?.slice(3..)?.to_vec()?, [4, 5]);
        assert_eq!(bytes.slice(len - 1030..)?.to_vec()?, [&[4; 3][..], &[5; 1027]].concat());
    }
    Ok(())
}

#[test]
fn more_elements_than_a_grid_can_cover_are_refused() -> Result<()> {
    let outcome = run_task(for_each(&device().zeros::<()>(1 << 50)?, |()| ()));
    expect_error(outcome, taskflow_rt::ErrorKind::Launch, &["`task`", "2147483647"]);
    Ok(())
}

macro_rules! negation {
    ($name:ident, $element:ty) => {
        #[kernel]
        fn $name(x: $element) {
            *x = -*x;
        }
    };
}

negation!(größe, &mut i8);

mod r#move {
    #[taskflow_rt::kernel]
    pub(super) fn r#move((from, to): (i8, i8), r#type: &mut i8) {
        *r#type += to - from;
    }
}

#[test]
fn kernels_may_have_any_name_and_come_from_macros() -> Result<()> {
    let mut x = device().upload(&[1, -2])?;
    let mut flow = flow! {
        r#in = größe(&mut x);
        flow = r#move::r#move((0, 0), &mut x);
        r#in -> flow
    }?;
    flow.flow.set_arg0((1, 11));
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [9, 12]);
    Ok(())
}

#[test]
fn the_benchmarks_kernels_have_known_values() -> Result<()> {
    let on = device();
    let [spot, strike, years] = [42.0, 40.0, 0.5].map(|value| on.upload(&[value]));
    let (mut call, mut put) = (on.zeros(1)?, on.zeros(1)?);
    run_task(kernels::black_scholes(0.1, 0.2, &spot?, &strike?, &years?, &mut call, &mut put))?;
    assert!((call.to_vec()?[0] - 4.7594).abs() < 1e-3 && (put.to_vec()?[0] - 0.8086).abs() < 1e-3);

    // The middle row is the real axis from -2 to 0.5, which leaves the set at 0.25.
    let mut steps = on.zeros(9)?.reshape([3, 3])?;
    run_task(kernels::mandelbrot(1.25, &mut steps))?;
    assert_eq!(steps.to_vec()?[3..6], [256, 256, 5]);

    let (starts, columns) = (on.upload(&[0, 2, 2, 3])?, on.upload(&[1, 0, 2])?);
    let (values, x, mut y) = (on.upload(&[2.0, 3.0, 4.0])?, on.upload(&[1.0, 10.0])?, on.zeros(3)?);
    run_task(kernels::spmv(&starts, &columns, &values, &x, &mut y))?;
    assert!(matches!(y.to_vec()?[..], [23.0, 0.0, beyond] if beyond.is_nan()));
    let indexed = run_task(kernels::spmv_indexed(&starts, &columns, &values, &x, &mut y));
    expect_error(indexed, taskflow_rt::ErrorKind::Panic, &["out of bounds", "element 2"]);
    Ok(())
}
