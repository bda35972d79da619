//! A tiled matrix product through shared memory, with no `unsafe`.
//!
//! ```text
//! block (row, col):  c's tile = Σ over k of  a's tile (row, k) × b's tile (k, col)
//! ```

use taskflow_rt::prelude::*;

const SIDE: usize = 16;

#[kernel(fma)]
fn matmul(
    block: &Block<SIDE, SIDE>,
    a: &Matrix<f32>,
    b: &Matrix<f32>,
    c: &mut Tile<f32, SIDE, SIDE>,
    a_tile: &mut SharedTile<f32, SIDE, SIDE>,
    b_tile: &mut SharedTile<f32, SIDE, SIDE>,
) {
    let [top, left] = c.origin();
    let mut sums = block.local(|_| 0.0);
    for first in (0..a.shape()[1]).step_by(SIDE) {
        let a = block.share(a_tile, |_, at| a.get(top + at.row, first + at.col).unwrap_or(0.0));
        let b = block.share(b_tile, |_, at| b.get(first + at.row, left + at.col).unwrap_or(0.0));
        block.each(&mut sums, |t, sum| (0..SIDE).for_each(|k| *sum += a[t.y()][k] * b[k][t.x()]));
    }
    block.write(c, |t, _, c| *c = sums[t]);
}

fn main() -> taskflow_rt::Result<()> {
    let (rows, depth, cols) = (100, 70, 130);
    let a: Vec<f32> = (0..rows * depth).map(|i| (i % 13) as f32).collect();
    let b: Vec<f32> = (0..depth * cols).map(|i| (i % 7) as f32 - 3.0).collect();

    let device = Device::auto()?;
    let on_a = device.upload(&a)?.reshape([rows, depth])?;
    let on_b = device.upload(&b)?.reshape([depth, cols])?;
    let mut on_c = device.zeros(rows * cols)?.reshape([rows, cols])?;
    Executor::new().run(&mut flow! { matmul = matmul(&on_a, &on_b, &mut on_c); }?)?;

    for (at, c) in on_c.to_vec()?.into_iter().enumerate() {
        assert_eq!(
            c,
            (0..depth).map(|k| a[at / cols * depth + k] * b[k * cols + at % cols]).sum::<f32>()
        );
    }
    println!("{rows}x{depth} times {depth}x{cols} on {device}: correct");
    Ok(())
}
