//! Cooperative kernels, against plain loops.

mod common;

use common::{device, expect_error, ptx_of, run_task};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, ThreadId};
use taskflow_rt_suite::kernels;

/// Small whole numbers, whose sums and products are exact.
fn matrix([rows, cols]: [usize; 2], seed: u64) -> Result<(Vec<f32>, View<f32>)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let values: Vec<_> = (0..rows * cols).map(|_| f32::from(rng.i8(-8..8))).collect();
    let view = device().upload(&values)?.reshape([rows, cols])?;
    Ok((values, view))
}

fn zeros([rows, cols]: [usize; 2]) -> Result<View<f32>> {
    device().zeros(rows * cols)?.reshape([rows, cols])
}

const SHAPES: [[usize; 2]; 7] = [[0, 5], [3, 0], [1, 1], [31, 33], [32, 64], [65, 257], [130, 7]];

#[test]
fn matmul_at_sizes_that_are_not_whole_tiles() -> Result<()> {
    for ([rows, cols], depth) in SHAPES.into_iter().zip([3, 3, 0, 17, 16, 1, 50]) {
        let ((a, on_a), (b, on_b)) = (matrix([rows, depth], 1)?, matrix([depth, cols], 2)?);
        let mut c = zeros([rows, cols])?;
        run_task(kernels::matmul(&on_a, &on_b, &mut c))?;
        let expected = (0..rows * cols).map(|at| {
            (0..depth).fold(0.0, |sum, k| sum + a[at / cols * depth + k] * b[k * cols + at % cols])
        });
        assert!(c.to_vec()?.into_iter().eq(expected), "{rows} by {cols}");
    }
    Ok(())
}

#[test]
fn transpose_and_stencil_keep_to_their_submatrices() -> Result<()> {
    for [rows, cols] in SHAPES {
        let (values, whole) = matrix([rows + 2, cols + 3], 3)?;
        let source = whole.submatrix(1..=rows, 2..cols + 2)?;
        let get = |row: usize, col: usize| {
            if row < rows && col < cols { values[(row + 1) * (cols + 3) + col + 2] } else { 0.0 }
        };

        let around = zeros([cols + 1, rows + 1])?;
        run_task(kernels::transpose(&source, &mut around.submatrix(..cols, ..rows)?))?;
        assert!(
            around
                .to_vec()?
                .into_iter()
                .eq((0..=cols).flat_map(|col| (0..=rows).map(move |row| get(row, col))))
        );

        let mut out = zeros([rows, cols])?;
        run_task(kernels::stencil(&source, &mut out))?;
        let smooth = |r: usize, c: usize| {
            0.5 * get(r, c)
                + 0.125
                    * (get(r.wrapping_sub(1), c)
                        + get(r + 1, c)
                        + get(r, c.wrapping_sub(1))
                        + get(r, c + 1))
        };
        assert!(
            out.to_vec()?.into_iter().eq((0..rows * cols).map(|at| smooth(at / cols, at % cols)))
        );
    }
    Ok(())
}

#[test]
fn histogram_counts_every_byte() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(4);
    let words: Vec<_> =
        (0..3001).map(|_| Aligned([(); 4].map(|()| rng.u32(..) & rng.u32(..)))).collect();
    let (mut bins, mut expected) = (device().filled(256, 1)?, vec![1; 256]);
    run_task(kernels::histogram(&device().upload(&words)?, &mut bins))?;
    words
        .iter()
        .flat_map(|words| words.0)
        .flat_map(u32::to_le_bytes)
        .for_each(|byte| expected[usize::from(byte)] += 1);
    assert_eq!(bins.to_vec()?, expected);
    Ok(())
}

fn assert_close(got: &[f32], expected: impl IntoIterator<Item = f64>) {
    let expected = Vec::from_iter(expected);
    assert_eq!(got.len(), expected.len());
    for (&got, expected) in got.iter().zip(expected) {
        assert!(
            (f64::from(got) - expected).abs() <= 1e-4 * expected.abs() + 1e-9,
            "{got} is not {expected}"
        );
    }
}

#[test]
fn softmax_of_rows_of_any_width() -> Result<()> {
    for [rows, cols] in [[2, 1], [3, 31], [3, 257], [2, 1000]] {
        let ((x, on_device), mut y) = (matrix([rows, cols], 5)?, zeros([rows, cols])?);
        run_task(kernels::softmax(&on_device, &mut y))?;
        let exp = |x: &f32| f64::from(*x).exp();
        assert_close(
            &y.to_vec()?,
            x.chunks(cols)
                .flat_map(|row| row.iter().map(|x| exp(x) / row.iter().map(exp).sum::<f64>())),
        );
    }
    let outcome = run_task(kernels::softmax(&zeros([2, 4])?, &mut zeros([2, 5])?));
    expect_error(outcome, ErrorKind::Panic, &["src/kernels.rs", "differ in shape"]);
    Ok(())
}

#[test]
fn nbody_pulls_bodies_on_a_line() -> Result<()> {
    let bodies: Vec<_> =
        (0..300).map(|i| Aligned([(i * i) as f32, 0.0, 0.0, 1.0 + (i % 2) as f32])).collect();
    let mut pulls = device().zeros(300)?;
    run_task(kernels::nbody(&device().upload(&bodies)?, &mut pulls))?;
    let pull = |own: &kernels::Body| {
        let each =
            bodies.iter().map(|other| (f64::from(other.0[0] - own.0[0]), f64::from(other.0[3])));
        each.map(|(x, mass)| mass * x / (x * x + 0.01).powf(1.5)).sum()
    };
    assert_close(
        &pulls.to_vec()?.iter().map(|pull| pull.0[0]).collect::<Vec<_>>(),
        bodies.iter().map(pull),
    );
    Ok(())
}

#[kernel]
fn sum_sigmoids(block: &Block<32, 2>, x: &Tile<f32, 1, ALL>, sums: &mut Tile<f32, 1, 1>) {
    let parts = block.fold(x, 0.0, |_, _, sum, x| sum + 1.0 / (1.0 + (-x).exp()));
    let sum = block.reduce(&parts, |a, b| a + b);
    block.write(sums, |_, _, out| *out = sum);
}

#[test]
fn sigmoids_are_summed_through_a_divergent_tail() -> Result<()> {
    for cols in [31, 33, 257] {
        let ((x, on_device), mut sums) = (matrix([5, cols], 6)?, zeros([5, 1])?);
        run_task(sum_sigmoids(&on_device, &mut sums))?;
        assert_close(
            &sums.to_vec()?,
            x.chunks(cols).map(|row| row.iter().map(|&x| 1.0 / (1.0 + f64::from(-x).exp())).sum()),
        );
    }
    Ok(())
}

/// `x ↦ a x + b`. Composing these does not commute, and the type has padding.
type Affine = (u64, u16);

fn compose((a, b): Affine, (c, d): Affine) -> Affine {
    (a.wrapping_mul(c), b.wrapping_mul(c as u16).wrapping_add(d))
}

#[kernel]
fn collectives<const THREADS: usize>(
    block: &Block<THREADS>,
    values: &[Affine],
    out: &mut Tile<[Affine; 5], 1, THREADS>,
) {
    let first = out.origin()[1];
    let own = block.local(|t| values[first + t.rank()]);
    let (total, inclusive) = (block.reduce(&own, compose), block.inclusive_scan(&own, compose));
    let exclusive = block.exclusive_scan(&own, (3, 4), compose);
    let (in_warp, up_to_lane) = (block.warp_reduce(&own, compose), block.warp_scan(&own, compose));
    block.write(out, |t, _, out| {
        *out = [total, inclusive[t], exclusive[t], in_warp[t], up_to_lane[t]]
    });
}

#[test]
fn reductions_and_scans_keep_their_operands_in_order() -> Result<()> {
    fn check<const THREADS: usize>() -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(7);
        let values: Vec<Affine> =
            (0..2 * THREADS).map(|_| (rng.u64(..) | 1, rng.u16(..))).collect();
        let mut out = device().zeros(values.len())?;
        run_task(collectives::<THREADS>(&device().upload(&values)?, &mut out))?;
        let all =
            |range: std::ops::Range<usize>| values[range].iter().copied().fold((1, 0), compose);
        for (at, got) in out.to_vec()?.into_iter().enumerate() {
            let (block, warp) = (at - at % THREADS, at - at % 32);
            let exclusive = compose((3, 4), all(block..at));
            assert_eq!(
                got,
                [
                    all(block..block + THREADS),
                    all(block..at + 1),
                    exclusive,
                    all(warp..warp + 32),
                    all(warp..at + 1)
                ]
            );
        }
        Ok(())
    }
    check::<32>()?;
    check::<96>()?;
    check::<1024>()
}

#[kernel]
fn number_rows(block: &Block<32>, out: &mut Tile<u32, 1, 2>) {
    let number = (block.index()[0] + block.grid()[1]) as u32;
    block.write(out, |_, _, out| *out += number);
}

#[test]
fn there_may_be_more_rows_of_tiles_than_a_grid_is_high() -> Result<()> {
    let mut out = device().zeros(66_000)?.reshape([66_000, 1])?;
    run_task(number_rows(&mut out))?;
    assert!(out.to_vec()?.into_iter().eq(1..=66_000));
    Ok(())
}

#[derive(Clone, Copy, DeviceCopy)]
enum Fate {
    Lives = 1,
}

/// If the others went on after a panic, they would read a slot or a lane that holds no `Fate`, and
/// never end.
#[kernel]
fn fragile(
    block: &Block<32, 4>,
    culprit: usize,
    out: &mut Tile<u32, 4, 32>,
    fates: &mut SharedArray<Option<Fate>, 128>,
) {
    let first = block.index()[1] * 1000;
    let fates = block.share(fates, |t, _| {
        assert!(first + t.rank() != culprit, "thread {} is unlucky", t.rank());
        Some(Fate::Lives)
    });
    while std::hint::black_box(fates).iter().any(Option::is_none) {}
    let ranks = block.local(|t| first + t.rank() + 500);
    let most = block
        .reduce(&ranks, |a, b| if a == culprit { panic!("an operator failed") } else { a.max(b) });
    block.write(out, |_, _, out| *out = most as u32);
}

#[test]
fn a_panic_takes_its_whole_block_along_and_names_its_thread() -> Result<()> {
    let mut out = device().zeros(4 * 64)?.reshape([4, 64])?;
    let mut flow = flow! {
        clear = fill(&mut out, 0);
        fragile = fragile(1000 + 77, &mut out);
        after = fragile(usize::MAX, &mut out);
        clear -> fragile -> after;
    }?;
    let error = expect_error(
        Executor::new().run(&mut flow),
        ErrorKind::Panic,
        &["`fragile`", "tests/cooperative.rs", "is unlucky"],
    );
    assert_eq!(error.thread(), Some(ThreadId { block: [1, 0, 0], thread: [13, 2, 0] }));

    flow.fragile.set_culprit(500 + 39);
    expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &["an operator failed"]);
    flow.fragile.set_culprit(usize::MAX);
    Executor::new().run(&mut flow)?;
    assert_eq!(out.to_vec()?[31..33], [627, 1627]);
    Ok(())
}

#[test]
fn data_that_does_not_fit_the_tiles_is_an_error() -> Result<()> {
    let outcome = run_task(sum_sigmoids(&zeros([5, 9])?, &mut zeros([4, 1])?));
    expect_error(
        outcome,
        ErrorKind::Shape,
        &["`x` has tiles in shape [5, 1]", "`sums` has tiles in shape [4, 1]"],
    );
    let spaced = device().zeros::<f32>(8)?.step_by(2)?;
    expect_error(
        run_task(kernels::transpose(&spaced, &mut zeros([4, 1])?)),
        ErrorKind::Shape,
        &["`source`", "contiguous"],
    );
    Ok(())
}

#[test]
#[cfg(not(debug_assertions))]
fn bounds_checks_fold_and_arrays_stay_in_registers() {
    for kernel in ["matmul", "transpose", "stencil", "nbody"] {
        let ptx = ptx_of(kernel, "histogram_counts_every_byte").concat();
        assert!(ptx.contains("ld.shared") && ptx.contains(".maxntid 256"), "{ptx}");
        assert!(
            !ptx.contains("panic") && !ptx.contains(".local") && !ptx.contains("barrier.sync 0, "),
            "{ptx}"
        );
    }
}

#[test]
fn only_kernels_that_ask_get_fused_multiply_adds() {
    let ptx = |kernel| ptx_of(kernel, "histogram_counts_every_byte").concat();
    assert!(ptx("stencil").contains("fma.rn.f32"));
    assert!(!ptx("collectives").contains("fma."));
}

#[kernel]
fn places(block: &Block<32, 2>, x: &Tile<f32, 3, ALL>, y: &mut Tile<(f32, [usize; 4]), 3, ALL>) {
    block.map(x, y, |_, at, x| (x, [at.row, at.col, at.i, at.j]));
}

#[test]
fn whole_rows_of_any_length_tell_each_element_its_place() -> Result<()> {
    for [rows, cols] in [[1, 5], [4, 256], [7, 601]] {
        let (values, x) = matrix([rows, cols], 9)?;
        let mut y = device().zeros(rows * cols)?.reshape([rows, cols])?;
        run_task(places(&x, &mut y))?;
        let place = |row: usize, col: usize| [row, col, row / 2, col / 32];
        let expected = (0..rows * cols).map(|at| (values[at], place(at / cols % 3, at % cols)));
        assert!(y.to_vec()?.into_iter().eq(expected), "{rows} by {cols}");
    }
    Ok(())
}

#[kernel]
fn whole_row(_block: &Block<32>, _row: &Tile<u8, 1, ALL>) {}

#[test]
fn a_matrix_beyond_the_limit_is_refused() -> Result<()> {
    // The check is the same for each device, and the CPU's zeros cost nothing until they are read.
    let row = Device::cpu().zeros(1 << 31)?;
    expect_error(flow! { row = whole_row(&row); }, ErrorKind::Shape, &["`_row`", "2147483647"]);
    Executor::new().run(&mut flow! { row = whole_row(&row.slice(1..)?); }?)
}
