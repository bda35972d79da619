//! Reductions, searches and histograms, against plain loops.

#[path = "common/cases.rs"]
mod cases;
mod common;
#[path = "common/elements.rs"]
mod elements;
#[path = "common/reruns.rs"]
mod reruns;

#[path = "reduce/histograms.rs"]
mod histograms;

use cases::{Case, Form, LONG, MEDIUM, sample, sweep, with};
use common::{device, expect_error, run_task};
use elements::*;
use reruns::{Operands, follows_its_data, recovers_from_a_panic};
use taskflow_rt::algorithms::*;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

fn check_reduce<T: Element>(
    case: &mut Case,
    op: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
) -> Result<()> {
    let (values, init) = (case.random(), T::random(&mut case.rng));
    let (x, mut result) = (case.input(&values)?, case.result()?);
    case.run(reduce(&x, &mut result, init, op))?;
    case.expect(&result, &[values.into_iter().fold(init, op)])
}

#[test]
fn operands_keep_their_order() {
    sweep(|case| check_reduce(case, compose::<2>));
}

#[test]
fn operands_keep_their_order_in_a_long_reduction() {
    with(LONG, Form::Whole, |case| check_reduce(case, compose::<2>));
}

#[test]
fn bytes_are_reduced() {
    sweep(|case| check_reduce(case, compose_nibbles));
}

#[test]
fn elements_of_12_bytes_are_reduced() {
    sample(|case| check_reduce(case, compose::<3>));
}

#[test]
fn elements_of_128_bytes_are_reduced() {
    sample(|case| check_reduce(case, compose::<32>));
}

#[test]
fn operands_keep_their_order_where_a_warp_takes_several_steps() {
    // Elements of over 32 bytes have the shortest steps.
    with(530_001, Form::Whole, |case| check_reduce(case, compose::<11>));
}

#[test]
fn a_prefix_may_end_raggedly_where_its_capacity_does_not() {
    for capacity in [1 << 10, 1 << 17, 1 << 18] {
        with(capacity, Form::Whole, |case| {
            let values = case.random::<[u32; 2]>();
            let (x, mut result) = (case.device.upload(&values)?, case.result()?);
            for len in [capacity - 1, capacity / 2 + 1, 1] {
                let count = case.device.scalar(len)?;
                case.run(reduce(&x.prefix(&count)?, &mut result, [3, 4], compose::<2>))?;
                case.expect(&result, &[values[..len].iter().copied().fold([3, 4], compose)])?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_float_sum_has_the_same_bits_in_any_view_and_through_a_transform() {
    for len in [999, 70_001, 300_007] {
        for form in [Form::Aligned, Form::Unaligned, Form::Strided] {
            with(len, form, |case| {
                let (values, add) = (case.values(|rng| rng.f32() - 0.5), |a: f32, b: f32| a + b);
                let (whole, x) = (case.device.upload(&values)?, case.input(&values)?);
                let (mut expected, mut sum) = (case.device.scalar(0.0)?, case.device.scalar(0.0)?);
                case.run(reduce(&whole, &mut expected, 0.0, add))?;
                case.run(reduce(&x, &mut sum, 0.0, add))?;
                assert_eq!(sum.get()?, expected.get()?, "{case}");
                case.run(transform_reduce(&x, &mut sum, 0.0, |x: f32| -x, add))?;
                assert_eq!(-sum.get()?, expected.get()?, "{case}");
                Ok(())
            });
        }
    }
}

#[test]
fn enums_are_reduced() {
    sample(|case| check_reduce(case, last_token));
}

#[test]
fn a_sum_starts_from_a_scalar() {
    sweep(|case| {
        let (values, init) = (case.values(small), case.device.scalar(1000)?);
        let (x, mut sum) = (case.input(&values)?, case.result()?);
        case.run(reduce(&x, &mut sum, &init, add_valid))?;
        case.expect(&sum, &[1000 + values.iter().sum::<i32>()])
    });
}

#[test]
fn a_transform_widens_each_element_but_not_the_initial_value() {
    sample(|case| {
        let (values, shift) = (case.random::<u8>(), case.rng.u32(20..30));
        let (x, mut sum) = (case.input(&values)?, case.result::<u64>()?);
        let map = move |byte: u8| u64::from(byte) << shift;
        case.run(transform_reduce(&x, &mut sum, 5, map, |a, b| a + b))?;
        case.expect(&sum, &[5 + values.into_iter().map(map).sum::<u64>()])
    });
}

#[test]
fn a_transform_joins_two_inputs() {
    sample(|case| {
        let (factors, offsets) = (case.random::<u16>(), case.random::<u32>());
        let (a, b, mut result) = (case.input(&factors)?, case.input(&offsets)?, case.result()?);
        let map = |factor: u16, offset: u32| [factor.into(), offset];
        case.run(transform_reduce((&a, &b), &mut result, [3, 4], map, compose::<2>))?;
        let maps = factors.into_iter().zip(offsets).map(|(a, b)| map(a, b));
        case.expect(&result, &[maps.fold([3, 4], compose)])
    });
}

#[test]
fn a_dot_product_of_small_integers_is_exact() {
    sweep(|case| {
        let [a, b] = [(); 2].map(|()| case.values(|rng| f32::from(rng.i8(-3..=3))));
        let (x, y, mut product) = (case.input(&a)?, case.input(&b)?, case.result::<f32>()?);
        case.run(dot(&x, &y, &mut product))?;
        assert_eq!(product.get()?, a.iter().zip(b).map(|(a, b)| a * b).sum(), "{case}");
        case.run(dot(&x, &x, &mut product))?;
        assert_eq!(product.get()?, a.iter().map(|a| a * a).sum(), "{case}");
        Ok(())
    });
}

/// The first element that no other `beats`.
fn first_best<T: Copy>(values: &[T], beats: impl Fn(&T, &T) -> bool) -> Option<(usize, T)> {
    let indexed = values.iter().copied().enumerate();
    indexed.reduce(|best, next| if beats(&next.1, &best.1) { next } else { best })
}

#[test]
fn the_first_of_the_least_is_found() {
    sweep(|case| {
        let values = case.random::<Record>();
        let (x, mut least) = (case.input(&values)?, case.result()?);
        case.run(min_element(&x, &mut least, by_key))?;
        case.expect(&least, &[first_best(&values, |a, b| a.key < b.key)])
    });
}

#[test]
fn the_first_of_the_greatest_is_found() {
    sample(|case| {
        let values = case.random::<u8>();
        let (x, mut greatest) = (case.input(&values)?, case.result()?);
        case.run(max_element(&x, &mut greatest, u8::cmp))?;
        case.expect(&greatest, &[first_best(&values, |a, b| a > b)])
    });
}

#[test]
fn the_first_match_is_found_wherever_it_is() {
    sample(|case| {
        let len = case.len;
        for first in [0, case.rng.usize(..=len), len.saturating_sub(1), len] {
            let mut values = case.values(|rng| rng.u8(..2));
            values[..first].fill(0);
            values.iter_mut().skip(first).take(1).for_each(|value| *value = 1);
            let (x, mut found) = (case.input(&values)?, case.result()?);
            case.run(find_if(&x, &mut found, is_set))?;
            case.expect(&found, &[(first < len).then_some(first)])?;
        }
        Ok(())
    });
}

#[test]
fn a_search_forgets_what_it_found_in_the_last_run() {
    with(MEDIUM, Form::Whole, |case| {
        let (mut x, mut found) = (case.device.zeros::<u8>(MEDIUM)?, case.result()?);
        let (mut flow, _) = case.flow(find_if(&x, &mut found, is_set))?;
        for first in [Some(5), Some(MEDIUM - 1), None, Some(9000)] {
            x.fill(0)?;
            x.slice(first.unwrap_or(MEDIUM)..)?.fill(1)?;
            Executor::new().run(&mut flow)?;
            case.expect(&found, &[first])?;
        }
        Ok(())
    });
}

#[test]
fn matches_are_counted() {
    sweep(|case| {
        let values = case.values(|rng| rng.u8(..3));
        let (x, mut count) = (case.input(&values)?, case.result()?);
        case.run(count_if(&x, &mut count, is_set))?;
        case.expect(&count, &[values.into_iter().filter(|&byte| is_set(byte)).count()])
    });
}

fn has_the_sum(case: &Case, data: &Operands, input: &[i32]) -> Result<()> {
    case.expect(&data.total, &[input.iter().sum()])
}

#[test]
fn a_reduction_follows_its_data() {
    follows_its_data(
        |data| reduce(&data.x, &mut data.total, 0, add_valid),
        |sum, data| sum.set_args((&data.x, &mut data.total, 0)),
        has_the_sum,
    );
}

#[test]
fn a_reduction_recovers_from_a_panic() {
    recovers_from_a_panic(|data| reduce(&data.x, &mut data.total, 0, add_valid), has_the_sum);
}

#[test]
fn a_reduction_refuses_data_that_does_not_fit() {
    with(0, Form::Whole, |case| {
        let (x, y) = (case.device.zeros::<f32>(12)?, case.device.zeros::<f32>(13)?);
        let (mut product, count) = (case.device.scalar(0.0)?, case.device.scalar(13)?);
        let unequal = case.flow(dot(&x, &y, &mut product));
        expect_error(unequal, ErrorKind::Shape, &["`task`", "12", "13"]);
        let half_counted = case.flow(dot(&x.prefix(&count)?, &x, &mut product));
        expect_error(half_counted, ErrorKind::Shape, &["`task`", "the same count"]);
        let own_result = case.flow(dot(&product.slice(..)?, &x.slice(..1)?, &mut product));
        expect_error(own_result, ErrorKind::Race, &["`task`", "overlap"]);
        let too_many = case.run(dot(&y.prefix(&count)?, &x.prefix(&count)?, &mut product));
        expect_error(too_many, ErrorKind::Shape, &["`task`", "exceeds the 12 elements"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs 5 GB"]
fn reductions_go_beyond_32_bits() -> Result<()> {
    let (mut x, mut count) = (huge_bytes()?, device().scalar(0)?);
    run_task(count_if(&x, &mut count, is_set))?;
    assert_eq!(count.get()?, HUGE / 256 * 255);

    // All but the two ends are the map that changes nothing.
    let (head, tail) = ([0x35, 0x72, 0x9b], [0x5c, 0xf1, 0x37]);
    let (mut result, mut greatest) = (device().scalar(0)?, device().scalar(None)?);
    x.fill(0x10)?;
    x.slice(..3)?.copy_from(&head)?;
    x.slice(HUGE - 3..)?.copy_from(&tail)?;
    run_task(reduce(&x, &mut result, 0xd4, compose_nibbles))?;
    assert_eq!(result.get()?, head.into_iter().chain(tail).fold(0xd4, compose_nibbles));
    run_task(max_element(&x, &mut greatest, u8::cmp))?;
    assert_eq!(greatest.get()?, Some((HUGE - 2, 0xf1)));

    let mut found = device().scalar(None)?;
    x.slice(..HUGE - 5)?.fill(0)?;
    run_task(find_if(&x, &mut found, is_set))?;
    assert_eq!(found.get()?, Some(HUGE - 5));
    Ok(())
}

#[test]
fn a_reduction_ends_while_every_pool_thread_waits_for_it() -> Result<()> {
    use rayon::prelude::*;
    let (x, mut sum) = (Device::cpu().filled(1 << 17, 1u32)?, Device::cpu().scalar(1 << 17)?);
    let seen = sum.slice(..)?;
    let mut flow = flow! { all = repeat 20 { sum = reduce(&x, &mut sum, 0, u32::wrapping_add); } }?;
    std::thread::scope(|scope| {
        let runs = scope.spawn(|| (0..3).try_for_each(|_| Executor::new().run(&mut flow)));
        while !runs.is_finished() {
            assert!((0..64).into_par_iter().all(|_| seen.to_vec().unwrap() == [1 << 17]));
        }
        runs.join().unwrap()
    })
}
