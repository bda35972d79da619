//! Well-known kernels in the safe forms. The tests check them, and the benchmark times them against
//! their twins in `benches/peers/kernels.cu`.

use std::sync::atomic::Ordering::Relaxed;
use taskflow_rt::prelude::*;

/// `c = a × b`. Each thread keeps four by four sums in registers.
#[kernel(fma)]
pub fn matmul(
    block: &Block<16, 16>,
    a: &Matrix<f32>,
    b: &Matrix<f32>,
    c: &mut Tile<f32, 64, 64>,
    a_part: &mut SharedTile<f32, 64, 16>,
    b_part: &mut SharedTile<f32, 16, 64>,
) {
    let [top, left] = c.origin();
    let mut sums = block.local(|_| [[0.0; 4]; 4]);
    for first in (0..a.shape()[1]).step_by(16) {
        let (a, b) = block.share_both(
            a_part,
            |_, at| a.get(top + at.row, first + at.col).unwrap_or(0.0),
            b_part,
            |_, at| b.get(first + at.row, left + at.col).unwrap_or(0.0),
        );
        block.each(&mut sums, |t, sums| {
            for k in 0..16 {
                for (i, sums) in sums.iter_mut().enumerate() {
                    for (j, sum) in sums.iter_mut().enumerate() {
                        *sum += a[16 * i + t.y()][k] * b[k][16 * j + t.x()];
                    }
                }
            }
        });
    }
    block.write(c, |t, at, c| *c = sums[t][at.i][at.j]);
}

/// Reads and writes along rows, by way of a padded tile.
#[kernel]
pub fn transpose(
    block: &Block<32, 8>,
    source: &Matrix<f32>,
    out: &mut Tile<f32, 32, 32>,
    tile: &mut SharedTile<f32, 32, 32, 1>,
) {
    let [top, left] = out.origin();
    let tile = block.share(tile, |_, at| source.get(left + at.row, top + at.col).unwrap_or(0.0));
    block.write(out, |_, at, out| *out = tile[at.col][at.row]);
}

/// The five-point stencil, with zeros beyond the edges.
#[kernel(fma)]
pub fn stencil(
    block: &Block<32, 8>,
    source: &Matrix<f32>,
    out: &mut Tile<f32, 32, 32>,
    halo: &mut SharedTile<f32, 34, 34>,
) {
    let [top, left] = out.origin().map(|at| at.wrapping_sub(1));
    let halo = block.share(halo, |_, at| {
        source.get(top.wrapping_add(at.row), left.wrapping_add(at.col)).unwrap_or(0.0)
    });
    block.write(out, |_, at, out| {
        let (row, col) = (at.row + 1, at.col + 1);
        let around =
            halo[row - 1][col] + halo[row + 1][col] + halo[row][col - 1] + halo[row][col + 1];
        *out = 0.5 * halo[row][col] + 0.125 * around;
    });
}

/// Adds to `bins` how often each byte occurs, counting in shared memory first.
#[kernel]
pub fn histogram(
    block: &Block<256>,
    bytes: &Tile<Aligned<[u32; 4]>, 1, 1024>,
    bins: &Atomics<u32>,
    counts: &mut SharedArray<u32, 256>,
) {
    let counts = block.atomics(counts, 0);
    block.read(bytes, |t, _, Aligned(words)| {
        for word in words {
            for shift in [0, 8, 16, 24] {
                counts.get(t)[(word >> shift & 255) as usize].fetch_add(1, Relaxed);
            }
        }
    });
    let counts = block.settle(counts);
    block.local(|t| _ = bins.get(t)[t.rank()].fetch_add(counts[t.rank()], Relaxed));
}

/// The softmax of each row.
#[kernel(fma)]
pub fn softmax(block: &Block<256>, x: &Tile<f32, 1, ALL>, y: &mut Tile<f32, 1, ALL>) {
    let max = block.reduce(&block.fold(x, f32::NEG_INFINITY, |_, _, max, x| max.max(x)), f32::max);
    let sum = block.reduce(&block.fold(x, 0.0, |_, _, sum, x| sum + (x - max).exp()), |a, b| a + b);
    let scale = 1.0 / sum;
    block.map(x, y, |_, _, x| (x - max).exp() * scale);
}

/// A position and a mass, or an acceleration and zero.
pub type Body = Aligned<[f32; 4]>;

/// The pull of all bodies on each. Two blocks leave the registers to overlap several pulls.
#[kernel(fma, min_blocks = 2)]
pub fn nbody(
    block: &Block<256>,
    bodies: &[Body],
    pulls: &mut Tile<Body, 1, 256>,
    part: &mut SharedArray<Body, 256>,
) {
    let body = |at: usize| bodies.get(at).copied().unwrap_or_default();
    let first = pulls.origin()[1];
    let own = block.local(|t| body(first + t.rank()).0);
    let mut sums = block.local(|_| [0.0; 3]);
    for first in (0..bodies.len()).step_by(256) {
        let part = block.share(part, |_, at| body(first + at.col));
        block.each(&mut sums, |t, sum| {
            for Aligned(other) in part {
                let [x, y, z] = [0, 1, 2].map(|axis| other[axis] - own[t][axis]);
                let inverse = (0.01 + x * x + y * y + z * z).rsqrt();
                let strength = other[3] * inverse * inverse * inverse;
                *sum = [sum[0] + x * strength, sum[1] + y * strength, sum[2] + z * strength];
            }
        });
    }
    block.write(pulls, |t, _, pull| *pull = Aligned([sums[t][0], sums[t][1], sums[t][2], 0.0]));
}

/// The prices of European options.
#[kernel(fma)]
pub fn black_scholes(
    rate: f32,
    volatility: f32,
    spot: &f32,
    strike: &f32,
    years: &f32,
    call: &mut f32,
    put: &mut f32,
) {
    let spread = volatility * years.sqrt();
    let d1 = ((spot / strike).ln() + (rate + 0.5 * volatility * volatility) * years) / spread;
    let discounted = strike * (-rate * years).exp();
    *call = spot * d1.norm_cdf() - discounted * (d1 - spread).norm_cdf();
    *put = *call - spot + discounted;
}

/// The steps, up to 256, in which each point of a square image leaves the Mandelbrot set's disc.
#[kernel(fma)]
pub fn mandelbrot(pixel_size: f32, at: Index, steps: &mut u32) {
    let (re, im) = (at.col() as f32 * pixel_size - 2.0, at.row() as f32 * pixel_size - 1.25);
    let (mut x, mut y) = (0.0, 0.0);
    *steps = 0;
    while *steps < 256 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        *steps += 1;
    }
}

/// A row's entries, in a matrix of compressed rows.
#[inline]
fn entries(
    row: Index,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
) -> impl Iterator<Item = (usize, f32)> {
    let range = starts[row] as usize..starts[row.get() + 1] as usize;
    columns[range.clone()]
        .iter()
        .zip(&values[range])
        .map(|(&column, &value)| (column as usize, value))
}

/// `y = A x`, a row to a thread. A column beyond `x` gives NaN.
#[kernel(fma)]
pub fn spmv(row: Index, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut f32) {
    let x = |column: usize| x.get(column).copied().unwrap_or(f32::NAN);
    *y = entries(row, starts, columns, values)
        .fold(0.0, |sum, (column, value)| sum + value * x(column));
}

/// [`spmv`], where a column beyond `x` is a panic. No load can then start before the last has ended.
#[kernel(fma)]
pub fn spmv_indexed(
    row: Index,
    starts: &[u32],
    columns: &[u32],
    values: &[f32],
    x: &[f32],
    y: &mut f32,
) {
    *y = entries(row, starts, columns, values)
        .fold(0.0, |sum, (column, value)| sum + value * x[column]);
}

/// Eight rounds of shifts and multiplications.
#[kernel]
pub fn hash(key: &u32, hash: &mut u32) {
    *hash =
        (0..8).fold(*key, |x, round| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(round));
}
