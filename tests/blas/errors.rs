//! Bad input is an error of the task, before anything runs.

use crate::common::{device, expect_error, is_alone, run_alone, run_task};
use taskflow_rt::blas::Diagonal::Unit;
use taskflow_rt::blas::Side::{Left, Right};
use taskflow_rt::blas::Triangle::Lower;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, Task, blas};

fn vector(len: usize) -> Buffer<f32> {
    device().zeros(len).unwrap()
}

fn matrix<const RANK: usize>(shape: [usize; RANK]) -> View<f32> {
    vector(shape.iter().product()).reshape(shape).unwrap()
}

/// Also asserts that a task before it has not run.
#[track_caller]
fn refused<H: TaskHandle>(task: Task<'_, H>, kind: ErrorKind, parts: &[&str]) {
    let mut builder = FlowBuilder::new();
    let before = builder.add("before", cpu((), || -> () { panic!("it ran") }));
    let task = builder.add("routine", task);
    builder.precede(&before, &task);
    let outcome = builder.build().and_then(|mut flow| Executor::new().run(&mut flow));
    assert_eq!(expect_error(outcome, kind, parts).task(), Some("routine"));
}

#[track_caller]
fn misshapen<H: TaskHandle>(task: Task<'_, H>, message: &str) {
    refused(task, ErrorKind::Shape, &[message]);
}

#[test]
fn vectors_must_agree() {
    let (x, y, result) = (&mut vector(3), &mut vector(4), &mut vector(1));
    let message = "`x` has length 3 but `y` has length 4";
    misshapen(blas::axpy(1.0, x, y), message);
    misshapen(blas::copy(x, y), message);
    misshapen(blas::swap(x, y), message);
    misshapen(blas::dot(x, y, result), message);
    misshapen(blas::nrm2(x, y), "`result` has length 4, but must have one element");
    misshapen(blas::asum(x, &mut vector(0)), "`result` has length 0");
    misshapen(blas::amin(x, &mut device().zeros(0).unwrap()), "`index` has length 0");
}

#[test]
fn vectors_must_fit_their_matrix() {
    let (a, square) = (&mut matrix([3, 4]), &mut matrix([3, 3]));
    let (three, four) = (&mut vector(3), &mut vector(4));
    misshapen(blas::gemv(1.0, a, three, 0.0, &mut vector(3)), "[3, 4] but `x` has length 3");
    misshapen(blas::gemv(1.0, a, four, 0.0, &mut vector(2)), "[3, 4] but `y` has length 2");
    misshapen(blas::gemv(1.0, &a.t(), four, 0.0, three), "[4, 3] but `x` has length 4");
    misshapen(blas::ger(1.0, four, four, a), "[3, 4] but `x` has length 4");
    misshapen(blas::ger(1.0, three, three, a), "[3, 4] but `y` has length 3");
    misshapen(blas::symv(Lower, 1.0, a, four, 0.0, three), "[3, 4], but must be square");
    misshapen(blas::symv(Lower, 1.0, square, three, 0.0, four), "[3, 3] but `y` has length 4");
    misshapen(blas::syr(Lower, 1.0, four, square), "[3, 3] but `x` has length 4");
    misshapen(blas::syr2(Lower, 1.0, three, four, square), "[3, 3] but `y` has length 4");
    misshapen(blas::trmv(Lower, Unit, square, four), "[3, 3] but `x` has length 4");
    misshapen(blas::trsv(Lower, Unit, a, three), "must be square");
}

#[test]
fn matrices_must_fit_each_other() {
    let (a, b, square) = (&matrix([3, 4]), &matrix([4, 5]), &matrix([3, 3]));
    let c = |rows, cols| matrix([rows, cols]);
    misshapen(
        blas::gemm(1.0, a, a, 0.0, &mut c(3, 4)),
        "`a` has shape [3, 4] but `b` has shape [3, 4]",
    );
    misshapen(
        blas::gemm(1.0, a, b, 0.0, &mut c(2, 5)),
        "`a` has shape [3, 4] but `c` has shape [2, 5]",
    );
    misshapen(
        blas::gemm(1.0, a, b, 0.0, &mut c(3, 0)),
        "`b` has shape [4, 5] but `c` has shape [3, 0]",
    );
    misshapen(blas::geam(1.0, a, 1.0, &a.t(), &mut c(3, 4)), "`b` has shape [4, 3] but `c`");
    misshapen(blas::geam(1.0, b, 1.0, a, &mut c(3, 4)), "`a` has shape [4, 5] but `c`");
    misshapen(
        blas::symm(Right, Lower, 1.0, square, a, 0.0, &mut c(3, 4)),
        "[3, 4] but `a` has shape [3, 3]",
    );
    misshapen(
        blas::symm(Left, Lower, 1.0, square, a, 0.0, &mut c(3, 5)),
        "`b` has shape [3, 4] but `c`",
    );
    misshapen(blas::syrk(Lower, 1.0, a, 0.0, &mut c(4, 4)), "[3, 4] but `c` has shape [4, 4]");
    misshapen(
        blas::syr2k(Lower, 1.0, a, square, 0.0, &mut c(3, 3)),
        "[3, 4] but `b` has shape [3, 3]",
    );
    misshapen(
        blas::syrkx(Lower, 1.0, a, a, 0.0, &mut c(3, 4)),
        "`c` has shape [3, 4], but must be square",
    );
    misshapen(
        blas::trmm(Left, Lower, Unit, 1.0, square, a, &mut c(3, 3)),
        "`b` has shape [3, 4] but `c`",
    );
    misshapen(
        blas::trsm(Left, Lower, Unit, 1.0, square, &mut c(4, 3)),
        "[3, 3] but `b` has shape [4, 3]",
    );
    misshapen(blas::trsm(Left, Lower, Unit, 1.0, a, &mut c(4, 3)), "must be square");
}

#[test]
fn batches_must_agree() {
    let (two, three) = (&matrix([2, 4, 4]), &mut matrix([3, 4, 4]));
    let task = blas::gemm_strided_batched(1.0, two, two, 0.0, three);
    misshapen(task, "`a` has shape [2, 4, 4] but `c` has shape [3, 4, 4]");
    misshapen(blas::gemm(1.0, two, two, 0.0, three), "[2, 4, 4], but must be one matrix");

    let list = |sides: &[usize]| Vec::from_iter(sides.iter().map(|&side| matrix([side; 2])));
    let task = blas::gemm_batched(1.0, &list(&[2, 2]), &list(&[2]), 0.0, &mut list(&[2, 2]));
    misshapen(task, "`a` has 2 matrices, `b` 1 and `c` 2");
    let task = blas::gemm_batched(1.0, &list(&[2, 2]), &list(&[2, 3]), 0.0, &mut list(&[2, 2]));
    misshapen(task, "in product 1, `a` has shape [2, 2] but `b` has shape [3, 3]");
}

#[test]
fn empty_matrices_may_have_long_sides() -> Result<()> {
    let (a, mut c) = (matrix([0, 1 << 50, 0]), matrix([0, 1 << 50, 1]));
    run_task(blas::gemm_strided_batched(1.0, &a, &matrix([0, 0, 1]), 0.0, &mut c))?;
    let task = blas::gemm_strided_batched(1.0, &a, &matrix([0, 0, 2]), 0.0, &mut c);
    misshapen(task, "the same number of columns");

    let longest = isize::MAX as usize;
    run_task(blas::trsm(Left, Lower, Unit, 1.0, &matrix([0, 0]), &mut matrix([0, longest])))?;
    expect_error(vector(0).reshape([0, longest + 1]), ErrorKind::Shape, &["cannot take the shape"]);
    device().zeros::<()>(usize::MAX)?.step_by(usize::MAX - 1)?.reshape([1, 2]).map(drop)
}

#[test]
fn views_that_blas_cannot_describe_are_refused() -> Result<()> {
    misshapen(blas::scal(2.0, &mut matrix([4, 4]).submatrix(.., ..2)?), "`x` must be a vector");
    let spread = vector(8).step_by(2)?.reshape([2, 2])?;
    let task = blas::gemv(1.0, &spread, &vector(2), 0.0, &mut vector(2));
    misshapen(task, "`a` must be a matrix whose rows or columns are contiguous");
    misshapen(blas::scal(2.0, &mut vector(4).prefix(&device().scalar(2)?)?), "`x` is a prefix");
    Ok(())
}

#[test]
fn an_output_may_overlap_nothing() -> Result<()> {
    let (x, a, race) = (vector(8), matrix([4, 4]), ErrorKind::Race);
    refused(blas::axpy(1.0, &x.slice(..4)?, &mut x.slice(3..7)?), race, &["`x` and `y` overlap"]);
    refused(blas::gemm(1.0, &matrix([4, 4]), &a, 0.0, &mut a.t()), race, &["`b` and `c` overlap"]);
    let alpha = device().scalar(2.0f32)?;
    refused(blas::scal(&alpha, &mut alpha.slice(..)?), race, &["`alpha` and `x` overlap"]);
    let inputs = [matrix([4, 4]), matrix([4, 4])];
    let task = blas::gemm_batched(1.0, &inputs, &inputs, 0.0, &mut [a.t(), a.t()]);
    refused(task, race, &["`c[0]` and `c[1]` overlap"]);
    let list = || Vec::from_iter((0..40).map(|_| matrix([2, 2]).t()));
    let mut many = list();
    many[31] = many[7].t();
    let task = blas::gemm_batched(1.0, &list(), &list(), 0.0, &mut many);
    refused(task, race, &["`c[7]` and `c[31]` overlap"]);

    let unordered = flow! {
        write = blas::geam(1.0, &inputs[0], 1.0, &inputs[1], &mut a.t());
        read = blas::asum(&a, &mut vector(1));
    };
    expect_error(unordered, race, &["write", "read"]);
    Ok(())
}

#[test]
fn operands_must_be_on_one_device() -> Result<()> {
    let task = blas::copy(&Device::new_cpu().zeros(3)?, &mut vector(3));
    refused(task, ErrorKind::WrongDevice, &["`x` is on CPU device"]);
    Ok(())
}

#[test]
fn only_a_gpu_needs_cublas() -> Result<()> {
    if !is_alone() {
        // One that is absent, and one that has none of the functions.
        for file in ["libcublas-absent.so", "libm.so.6"] {
            run_alone("errors::only_a_gpu_needs_cublas", &[("TASKFLOW_CUBLAS", file)]);
        }
        return Ok(());
    }
    let mut x = device().upload(&[1.0f32])?;
    if device().is_gpu() {
        let file = std::env::var("TASKFLOW_CUBLAS").unwrap();
        refused(blas::scal(2.0, &mut x), ErrorKind::Library, &["cuBLAS", &file]);
        run_task(copy(&Host::from(vec![2.0]), &mut x))?;
    } else {
        run_task(blas::scal(2.0, &mut x))?;
    }
    assert_eq!(x.to_vec()?, [2.0]);
    Ok(())
}
