//! Histograms with few bins and with many, which are counted in different ways.

use crate::cases::{Case, Form, LONG, sample, sweep, with};
use crate::common::expect_error;
use crate::elements::{small, valid};
use taskflow_rt::algorithms::*;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

fn tally(bins: usize, hits: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut counts = vec![0; bins];
    hits.for_each(|bin| counts[bin] += 1);
    counts
}

fn own_bin(number: i32) -> usize {
    valid(number) as usize
}

fn check(case: &mut Case, bins: usize, values: &[i32]) -> Result<()> {
    let (x, mut counts) = (case.input(values)?, case.output::<u32>(bins)?);
    case.run(histogram(&x, &mut counts, own_bin))?;
    case.expect(&counts, &tally(bins, values.iter().map(|&number| own_bin(number))))
}

fn check_uniform(case: &mut Case, bins: usize) -> Result<()> {
    let values = case.values(|rng| rng.i32(0..bins as i32));
    check(case, bins, &values)
}

#[test]
fn few_bins_are_counted() {
    sweep(|case| check_uniform(case, 200));
}

#[test]
fn many_bins_are_counted() {
    sample(|case| check_uniform(case, 5000));
}

#[test]
fn any_number_of_bins_is_counted() {
    for bins in [1, 2, 255, 256, 257, 4095, 4096, 4097, 70_001] {
        with(9001, Form::Aligned, |case| check_uniform(case, bins));
    }
}

#[test]
fn one_bin_may_get_everything() {
    for bins in [4096, 4097] {
        with(LONG / 4, Form::Whole, |case| check(case, bins, &vec![bins as i32 - 1; case.len]));
    }
}

#[test]
fn many_bytes_are_counted_in_bins_for_each_lane() {
    for (len, bins) in [(50_001, 7), (LONG, if cfg!(feature = "gpu") { 256 } else { 50 })] {
        with(len, Form::Aligned, |case| {
            let values = case.values(|rng| rng.usize(..bins) as u8);
            let (x, mut counts) = (case.input(&values)?, case.output::<u32>(bins)?);
            case.run(histogram(&x, &mut counts, usize::from))?;
            case.expect(&counts, &tally(bins, values.into_iter().map(usize::from)))
        });
    }
}

#[test]
fn wide_bins_leave_out_what_has_none() {
    sample(|case| {
        let (values, spread) = (case.random::<u8>(), [1, 50][case.len % 2]);
        let bin = move |byte: u8| (byte < 100).then_some(usize::from(byte) * spread);
        let (x, mut counts) = (case.input(&values)?, case.output::<u64>(100 * spread)?);
        case.run(histogram(&x, &mut counts, bin))?;
        let expected = tally(100 * spread, values.into_iter().filter_map(bin));
        case.expect(&counts, &Vec::from_iter(expected.into_iter().map(u64::from)))
    });
}

#[test]
fn a_histogram_follows_its_data_and_its_bins() {
    with(0, Form::Whole, |case| {
        let (mut x, mut counts) = (case.device.zeros(20_000)?, case.device.zeros::<u32>(6000)?);
        let (mut flow, _) = case.flow(histogram(&x, &mut counts, own_bin))?;
        for (len, bins) in [(9, 200), (20_000, 200), (20_000, 200), (5000, 6000), (0, 0), (70, 300)]
        {
            case.len = len;
            let values = case.values(small);
            x.set_len(len)?;
            x.copy_from(&values)?;
            counts.set_len(bins)?;
            Executor::new().run(&mut flow)?;
            case.expect(&counts, &tally(bins, values.into_iter().map(own_bin)))?;
        }
        Ok(())
    });
}

#[test]
fn a_bin_beyond_the_last_is_a_panic_as_is_one_in_the_closure() {
    for (bins, stray) in [(0, 0), (200, 200), (200, i32::MAX), (200, -1), (5000, 5000), (5000, -1)]
    {
        with(9001, Form::Whole, |case| {
            let mut values = case.values(small);
            values[7777] = stray;
            let (mut x, mut counts) = (case.device.upload(&values)?, case.device.zeros(bins)?);
            let (mut flow, _) = case.flow(histogram(&x, &mut counts, own_bin))?;
            expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &["`task`"]);

            values.truncate(if bins == 0 { 0 } else { 7777 });
            x.set_len(values.len())?;
            counts.fill(9)?;
            Executor::new().run(&mut flow)?;
            case.expect(&counts, &tally(bins, values.into_iter().map(own_bin)))
        });
    }
}

#[test]
fn a_bin_is_beyond_the_last_whatever_its_low_bits() {
    for (bins, stray) in [(200, 1 << 32), (200, usize::MAX), (5000, 1 << 32)] {
        with(100, Form::Whole, |case| {
            let (x, mut counts) = (case.input(&[stray; 100])?, case.device.zeros::<u32>(bins)?);
            let (mut flow, _) = case.flow(histogram(&x, &mut counts, |bin: usize| bin))?;
            expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &["beyond `bins`"]);
            Ok(())
        });
    }
}
