//! The arrays of `ndarray`.

use crate::common::{device, expect_error, run_task};
use crate::{numbers, triple};
use ndarray::{
    Array, Array1, Array2, Array3, ArrayD, Ix2, IxDyn, ShapeBuilder, Slice, arr0, array, s,
};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, blas};

/// With any steps, some of them backwards if `any_order`, which also shuffles the axes.
fn random_array(rng: &mut fastrand::Rng, any_order: bool) -> Array3<u32> {
    let shape = [(); 3].map(|()| rng.usize(1..9));
    let mut array = Array::from_shape_vec(shape, numbers(shape.iter().product())).unwrap();
    array.slice_each_axis_inplace(|axis| {
        let step = rng.isize(1..4) * if any_order && rng.bool() { -1 } else { 1 };
        Slice::new(rng.isize(0..=axis.len as isize / 2), None, step)
    });
    let mut axes = [0, 1, 2];
    if any_order {
        rng.shuffle(&mut axes);
    }
    array.permuted_axes(axes)
}

#[test]
fn arrays_of_any_strides_go_to_a_device_and_back() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let array = random_array(&mut rng, true);
        let mut data = device().upload_array(&array)?;
        assert_eq!(data.shape(), array.shape());
        run_task(triple(&mut data))?;
        assert_eq!(data.to_array()?, &array * 3);
        data.copy_from_array(&array)?;
        assert_eq!(data.to_array::<IxDyn>()?, array.into_dyn());
    }
    Ok(())
}

#[test]
fn an_owned_array_becomes_a_view_with_its_strides() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(2);
    for any_order in [false, true].repeat(100) {
        let array = random_array(&mut rng, any_order);
        let (expected, start) = (&array * 3, array.as_ptr());
        let strides = array.strides().to_vec();
        let mut view = View::from(array);
        if !any_order {
            assert_eq!(view.as_ptr()?, start);
            for axis in (0..3).filter(|&axis| expected.shape()[axis] > 1) {
                assert_eq!(view.strides()[axis] as isize, strides[axis]);
            }
        }
        let mut copied = device().zeros(view.len())?.reshape(<[usize; 3]>::from(expected.dim()))?;
        Executor::new().run(&mut flow! {
            triple = triple(&mut view).on(&device());
            upload = copy(&view, &mut copied);
            triple -> upload;
        }?)?;
        assert_eq!(view.to_array()?, expected);
        assert_eq!(copied.to_array()?, expected);
    }
    Ok(())
}

#[test]
fn matrices_multiply_as_in_ndarray() -> Result<()> {
    let entry = |(row, col)| (row * 3 + col) as f64;
    let a = Array2::from_shape_fn((9, 7), entry).slice_move(s![1..;2, 2..]);
    let b = Array2::from_shape_fn((5, 3).f(), entry);
    let expected = a.dot(&b);
    let mut c = device().zeros(12)?.reshape([4, 3])?;
    run_task(blas::gemm(1.0, &View::from(a), &device().upload_array(&b)?, 0.0, &mut c))?;
    assert_eq!(c.to_array()?, expected);
    assert_eq!(c.submatrix(1.., ..2)?.to_array()?, expected.slice(s![1.., ..2]));
    Ok(())
}

#[test]
fn broadcasts_empty_arrays_and_prefixes() -> Result<()> {
    let row = array![1u32, 2, 3];
    let rows = row.broadcast((2, 3)).unwrap();
    assert_eq!(device().upload_array(&rows)?.to_array()?, rows);

    let empty = Array2::<u32>::zeros((0, 4));
    assert_eq!(device().upload_array(&empty)?.to_array()?, empty);
    assert_eq!(View::from(empty.clone()).to_array()?, empty);

    let mut prefix = device().upload_array(&row)?.prefix(&device().scalar(2)?)?;
    prefix.copy_from_array(&array![8, 9])?;
    assert_eq!(prefix.to_array()?, array![8, 9]);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_errors() -> Result<()> {
    let (device, kind) = (device(), ErrorKind::Shape);
    expect_error(device.upload_array(&arr0(1u32)), kind, &["one to three", "[]"]);
    let deep = ArrayD::<u32>::zeros(vec![1, 2, 3, 4]);
    expect_error(device.upload_array(&deep), kind, &["[1, 2, 3, 4]", "reshape"]);
    let one = Array1::<u32>::zeros(1);
    expect_error(
        device.upload_array(&one.broadcast(1 << 62).unwrap()),
        ErrorKind::OutOfMemory,
        &[],
    );

    let data = device.zeros::<u32>(6)?;
    expect_error(data.to_array::<Ix2>(), kind, &["[6]", "`Array2`", "`reshape`"]);
    let copied = data.reshape([2, 3])?.copy_from_array(&Array2::zeros((3, 2)));
    expect_error(copied, kind, &["[3, 2]", "[2, 3]"]);
    Ok(())
}

#[test]
fn overwriting_all_of_a_sliced_array_ends_its_poison() -> Result<()> {
    let mut view = View::from(Array2::<u32>::zeros((3, 4)).slice_move(s![1.., ..]));
    let fail = cpu(&mut view, |_| Err::<(), _>("no".into()));
    expect_error(Executor::new().run(&mut flow! { fail = fail; }?), ErrorKind::Task, &[]);
    view.submatrix(..1, ..)?.fill(1)?;
    expect_error(view.to_vec(), ErrorKind::Poisoned, &[]);
    run_task(fill(&mut view, 2))?;
    assert_eq!(view.to_vec()?, [2; 8]);
    Ok(())
}
