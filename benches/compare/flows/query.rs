//! Analytics: a query over the columns of a table of sales. It finds one year's revenue, the number
//! of its sales in each band of size, and a list of the large ones.

use super::trial::{Outcome, Setting, Trial, digest};
use crate::measure::{Result, scramble};
use std::ops::Range;
use taskflow_rt::algorithms::{filter, histogram, transform_reduce};
use taskflow_rt::prelude::*;

/// In days.
const YEAR: Range<u32> = 365..730;
/// In cents.
const LARGE: u32 = 300_000;
const BAND: u32 = 8192;
const BANDS: usize = 64;

/// A sale of another year is zero, and in no band.
fn band(sale: u32) -> Option<usize> {
    Some((sale.checked_sub(1)? / BAND) as usize)
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let column = |number: usize, limit: u32| {
        device.upload(&Vec::from_iter((0..size).map(|row| scramble(4 * row + number) % limit)))
    };
    let (prices, quantities) = (column(0, 10_000)?, column(1, 50)?);
    let (discounts, days) = (column(2, 30)?, column(3, 4 * 365)?);
    let amounts = || device.temporary::<u32>(size);
    let (mut gross, mut net, mut sales) = (amounts()?, amounts()?, amounts()?);
    let (mut revenue, mut bands) = (device.scalar(0u64)?, device.zeros::<u32>(BANDS)?);
    let (mut large, mut count) = (device.zeros::<u32>(size)?, device.scalar(0)?);
    let flow = flow! {
        extend = transform((&prices, &quantities), &mut gross, |price, quantity| price * quantity);
        discount = transform((&gross, &discounts), &mut net, |sum, off| sum * (100 - off) / 100);
        select = transform((&net, &days), &mut sales, |net, day| {
            if YEAR.contains(&day) { net } else { 0 }
        });
        total = transform_reduce(&sales, &mut revenue, 0, u64::from, |a, b| a + b);
        bin = histogram(&sales, &mut bands, band);
        list = filter(&sales, &mut large, &mut count, |sale| sale >= LARGE);
        extend -> discount -> select -> total, bin, list;
    }?;
    Ok(Trial::new(flow, move || {
        let words = bands.to_vec()?.into_iter().chain(large.prefix(&count)?.to_vec()?);
        Ok(Outcome::exact(digest(revenue.get()?, words)))
    }))
}
