//! Routines among other tasks: rebinding, loops, branches that run at once, and host memory.

use crate::common::{device, run_task};
use taskflow_rt::blas::{self, Triangle};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

fn matrix(values: &[f64], shape: [usize; 2]) -> Result<View<f64>> {
    device().upload(values)?.reshape(shape)
}

#[test]
fn a_handle_changes_factors_data_order_and_shape() -> Result<()> {
    let a = matrix(&[1.0, 2.0, 3.0, 4.0], [2, 2])?;
    let (x, mut y) = (device().upload(&[1.0, 10.0])?, device().zeros(2)?);
    let (mut alpha, executor) = (device().scalar(3.0)?, Executor::new());
    let mut flow = flow! { gemv = blas::gemv(1.0, &a, &x, 0.0, &mut y); }?;
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [21.0, 43.0]);

    flow.gemv.set_args((2.0, &a, &x, 0.0, &mut y));
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [42.0, 86.0]);

    flow.gemv.set_args((2.0, &a.t(), &x, 0.0, &mut y));
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [62.0, 84.0]);

    flow.gemv.set_args((&alpha, &a, &x, -1.0, &mut y));
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [1.0, 45.0]);

    alpha.set(1.0)?;
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [20.0, -2.0]);

    let (tall, mut z) = (matrix(&[1.0; 600], [300, 2])?, device().zeros(300)?);
    flow.gemv.set_args((1.0, &tall, &x, 0.0, &mut z));
    executor.run(&mut flow)?;
    assert_eq!((y.to_vec()?, z.to_vec()?), (vec![20.0, -2.0], vec![11.0; 300]));

    flow.gemv.set_args((1.0, &tall, &x, 0.0, &mut y));
    assert_eq!(executor.run(&mut flow).unwrap_err().kind(), ErrorKind::Shape);
    flow.gemv.set_args((1.0, &a, &x, 0.0, &mut y));
    executor.run(&mut flow)?;
    assert_eq!(y.to_vec()?, [21.0, 43.0]);
    Ok(())
}

/// cuBLAS chooses other kernels, and other numbers of them, as the shape changes.
#[test]
fn a_product_follows_its_shapes() -> Result<()> {
    let operands = |[m, n, k]: [usize; 3]| -> Result<_> {
        let filled = |rows, cols, value| device().filled(rows * cols, value)?.reshape([rows, cols]);
        Ok((filled(m, k, 1.0)?, filled(k, n, 2.0)?, filled(m, n, f64::NAN)?))
    };
    let (a, b, mut c) = operands([2; 3])?;
    let (mut flow, executor) =
        (flow! { gemm = blas::gemm(1.0, &a, &b, 0.0, &mut c); }?, Executor::new());
    for sizes in
        [[3, 5, 7], [256; 3], [512, 128, 256], [4, 4, 20_000], [0, 4, 4], [4, 4, 0], [64; 3]]
    {
        let (a, b, mut c) = operands(sizes)?;
        flow.gemm.set_args((1.0, &a, &b, 0.0, &mut c));
        executor.run(&mut flow)?;
        assert!(c.to_vec()?.iter().all(|&sum| sum == 2.0 * sizes[2] as f64), "{sizes:?}");
    }
    Ok(())
}

#[test]
fn a_routine_follows_a_buffers_length() -> Result<()> {
    let (mut x, mut sum) = (device().filled(100_000, -1.0f32)?, device().scalar(0.0)?);
    let (mut flow, executor) = (flow! { asum = blas::asum(&x, &mut sum); }?, Executor::new());
    for len in [100_000, 5, 0, 6, 100_000] {
        x.set_len(len)?;
        executor.run(&mut flow)?;
        assert_eq!(sum.get()?, len as f32);
    }
    Ok(())
}

#[test]
fn a_batch_is_rebound_to_as_many_matrices() -> Result<()> {
    let list = |values: [f64; 3]| -> Result<Vec<_>> {
        values.iter().map(|&value| matrix(&[value; 4], [2, 2])).collect()
    };
    let firsts =
        |c: &[View<f64>]| -> Result<Vec<_>> { c.iter().map(|c| Ok(c.to_vec()?[0])).collect() };
    let (a, b, mut c) = (list([1.0, 2.0, 3.0])?, list([1.0; 3])?, list([0.0; 3])?);
    let mut flow = flow! { batch = blas::gemm_batched(1.0, &a, &b, 0.0, &mut c); }?;
    let executor = Executor::new();
    executor.run(&mut flow)?;
    assert_eq!(firsts(&c)?, [2.0, 4.0, 6.0]);

    flow.batch.set_args(2.0, &a, &list([3.0, 2.0, 1.0])?, 1.0, &mut c)?;
    let refused = flow.batch.set_args(9.0, &a[..2], &b[..2], 9.0, &mut c[..2]);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Shape);
    executor.run(&mut flow)?;
    assert_eq!(firsts(&c)?, [14.0, 20.0, 18.0]);
    Ok(())
}

#[test]
fn routines_run_in_a_loop_that_swaps() -> Result<()> {
    let a = matrix(&[1.0, 1.0, 1.0, 0.0], [2, 2])?;
    let (mut x, mut y) = (device().zeros(2)?, device().zeros(2)?);
    let (mut passes, executor) = (device().scalar(0u32)?, Executor::new());
    let mut flow = flow! {
        fibonacci = repeat &passes {
            step = blas::gemv(1.0, &a, &x, 0.0, &mut y);
            turn = swap(&mut x, &mut y);
            step -> turn;
        };
    }?;
    for (count, expected) in
        [(0, [1.0, 0.0]), (1, [1.0, 1.0]), (10, [89.0, 55.0]), (11, [144.0, 89.0])]
    {
        passes.set(count)?;
        x.copy_from(&[1.0, 0.0])?;
        executor.run(&mut flow)?;
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn results_steer_a_loop() -> Result<()> {
    let mut x = device().upload(&[3.0f32, -4.0])?;
    let [mut norm, mut square] = [device().scalar(0.0f32)?, device().scalar(0.0)?];
    let (mut index, mut goes_on) = (device().scalar(9)?, device().scalar(true)?);
    let mut flow = flow! {
        grow = while &goes_on {
            #![infer_edges]
            double = blas::scal(2.0, &mut x);
            norm = blas::nrm2(&x, &mut norm);
            square = blas::dot(&x, &x, &mut square);
            largest = blas::amax(&x, &mut index);
            test = single((&norm, &mut goes_on), |norm, goes_on| *goes_on = norm < 100.0);
        };
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!((x.to_vec()?, square.get()?, index.get()?), (vec![96.0, -128.0], 25_600.0, 1));
    Ok(())
}

/// Long sums need a workspace, and operands in different orders a temporary.
#[test]
fn branches_that_run_at_once_keep_apart() -> Result<()> {
    const LEN: usize = 1 << 16;
    let ones = device().filled(LEN, 1.0)?;
    let (mut builder, mut results) = (FlowBuilder::new(), Vec::new());
    for branch in 1..=6 {
        let x = device().filled(LEN, f64::from(branch))?;
        let (mut sum, mut c) = (device().scalar(0.0)?, matrix(&[0.0; 4], [2, 2])?);
        let (a, b) = (ones.reshape([2, LEN / 2])?, x.reshape([LEN / 2, 2])?.t());
        builder.add("dot", blas::dot(&x, &ones, &mut sum));
        builder.add("syr2k", blas::syr2k(Triangle::Lower, 1.0, &a, &b, 0.0, &mut c));
        results.push((f64::from(branch) * LEN as f64, sum, c));
    }
    let (mut flow, executor) = (builder.build()?, Executor::new());
    for _ in 0..5 {
        executor.run(&mut flow)?;
        for (expected, sum, c) in &results {
            assert_eq!(sum.get()?, *expected);
            assert_eq!(c.to_vec()?, [*expected, 0.0, *expected, *expected]);
        }
    }
    Ok(())
}

#[test]
fn operands_and_results_may_be_in_host_memory() -> Result<()> {
    let (x, y) = (device().upload(&[1.0f32, -7.0, 3.0])?, Host::from(vec![1.0, 1.0, 10.0]));
    let (mut sum, mut index) = (Host::from(vec![0.0]), Host::from(vec![0]));
    run_task(blas::dot(&x, &y, &mut sum))?;
    run_task(blas::amax(&x, &mut index))?;
    assert_eq!((sum.read()[0], index.read()[0]), (24.0, 1));
    Ok(())
}

/// On the CPU each of them spreads over threads that the others are using too.
#[test]
fn large_products_run_at_once_on_any_number_of_threads() -> Result<()> {
    const N: usize = 200;
    let a = matrix(&[1.0; N * N], [N, N])?;
    let mut sums = (0..5).map(|_| matrix(&[0.0; N * N], [N, N])).collect::<Result<Vec<_>>>()?;
    let mut builder = FlowBuilder::new();
    for c in &mut sums {
        builder.add("gemm", blas::gemm(1.0, &a, &a.t(), 1.0, c));
    }
    let mut flow = builder.build()?;
    for executor in [Executor::with_threads(1)?, Executor::with_threads(4)?, Executor::new()] {
        executor.run_n(&mut flow, 10)?;
    }
    for c in sums {
        assert!(c.to_vec()?.iter().all(|&sum| sum == 30.0 * N as f64));
    }
    Ok(())
}

#[test]
fn a_timed_routine_has_its_result_and_its_time() -> Result<()> {
    let (x, mut index) = (device().upload(&[1.0, -9.0, 3.0f32])?, device().scalar(7)?);
    let mut flow = flow! { largest = blas::amax(&x, &mut index); }?;
    flow.set_timed(true);
    Executor::new().run(&mut flow)?;
    assert_eq!(index.get()?, 1);
    assert!(flow.dump().contains(r#"[label="largest\n"#), "{}", flow.dump());
    Ok(())
}
