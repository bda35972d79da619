//! Conjugate gradients for Poisson's equation on a square, with the matrix in compressed rows. The
//! tolerance is never met, so both sides make the same number of passes.

use super::trial::{Outcome, Setting, Trial, squared_length};
use crate::measure::{Result, inputs};
use taskflow_rt::algorithms::dot;
use taskflow_rt::prelude::*;

const MOST_PASSES: u32 = 100;
/// For the residual's squared length.
const TOLERANCE: f64 = 1e-16;

/// Where each row starts, and the column and the value of each entry.
fn laplacian(side: u32) -> (Vec<u32>, Vec<u32>, Vec<f64>) {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for cell in 0..side * side {
        let (row, col) = (cell / side, cell % side);
        let (above, left) = (row.wrapping_sub(1), col.wrapping_sub(1));
        for (r, c) in [(above, col), (row, left), (row, col), (row, col + 1), (row + 1, col)] {
            if r < side && c < side {
                columns.push(r * side + c);
                values.push(if (r, c) == (row, col) { 4.0 } else { -1.0 });
            }
        }
        starts.push(columns.len() as u32);
    }
    (starts, columns, values)
}

#[kernel(fma)]
fn multiply(row: Index, starts: &[u32], columns: &[u32], values: &[f64], p: &[f64], ap: &mut f64) {
    let entries = starts[row] as usize..starts[row.get() + 1] as usize;
    let entries = columns[entries.clone()].iter().zip(&values[entries]);
    *ap = entries.fold(0.0, |sum, (&column, value)| sum + value * p[column as usize]);
}

#[kernel(fma)]
fn descend(error: f64, curvature: f64, p: &f64, ap: &f64, x: &mut f64, r: &mut f64) {
    let step = error / curvature;
    *x += step * p;
    *r -= step * ap;
}

#[kernel(fma)]
fn turn(error: f64, new_error: f64, r: &f64, p: &mut f64) {
    *p = r + new_error / error * *p;
}

pub(super) fn trial(&Setting { device, size, .. }: &Setting<'_>) -> Result<Trial> {
    let (starts, columns, values) = laplacian(size.isqrt() as u32);
    let a = (device.upload(&starts)?, device.upload(&columns)?, device.upload(&values)?);
    let (b, mut x) = (device.upload(&inputs::<f64>(size, 1))?, device.zeros::<f64>(size)?);
    let vector = || device.temporary::<f64>(size);
    let (mut r, mut p, mut ap) = (vector()?, vector()?, vector()?);
    let number = || device.scalar(0.0f64);
    let (mut error, mut new_error, mut curvature) = (number()?, number()?, number()?);
    let (mut passes, mut unsolved) = (device.scalar(0u32)?, device.scalar(false)?);
    let flow = flow! {
        guess = fill(&mut x, 0.0);
        residual = copy(&b, &mut r);
        direction = copy(&b, &mut p);
        measure = dot(&b, &b, &mut error);
        start = single((&mut passes, &mut unsolved), |passes, go| (*passes, *go) = (0, true));
        solve = while &unsolved {
            multiply = multiply(&a.0, &a.1, &a.2, &p, &mut ap);
            curve = dot(&p, &ap, &mut curvature);
            descend = descend(&error, &curvature, &p, &ap, &mut x, &mut r);
            remeasure = dot(&r, &r, &mut new_error);
            turn = turn(&error, &new_error, &r, &mut p);
            test = single(
                (&new_error, &mut error, &mut passes, &mut unsolved),
                |new_error, error, passes, go| {
                    (*error, *passes) = (new_error, *passes + 1);
                    *go = new_error > TOLERANCE && *passes < MOST_PASSES;
                },
            );
            multiply -> curve -> descend -> remeasure -> turn -> test;
        };
        guess, residual, direction, measure, start -> solve;
    }?;
    Ok(Trial::new(flow, move || {
        let estimate = squared_length(&x.to_vec()?);
        Ok(Outcome { digest: passes.get()?.into(), estimate, tolerance: 1e-9 })
    }))
}
