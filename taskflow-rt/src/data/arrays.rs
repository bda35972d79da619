//! Conversions to and from the arrays of `ndarray`.

use super::{Data, Host, Layout, View};
use crate::device::Device;
use crate::error::{Result, fail};
use gpu_kernels::DeviceCopy;
use ndarray::{Array, ArrayRef, Dimension, Ix1, Ix2, Ix3};
use std::borrow::Cow;
use std::sync::Arc;

/// The elements, row by row.
fn in_order<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Cow<'_, [T]>> {
    if let Some(elements) = array.as_slice() {
        return Ok(elements.into());
    }
    // A broadcast array may stand for far more elements than there is memory.
    let mut elements = Vec::new();
    if elements.try_reserve_exact(array.len()).is_err() {
        let shape = array.shape();
        fail!(OutOfMemory, "out of memory: the host has no room for an array of shape {shape:?}");
    }
    array.iter().for_each(|&element| elements.push(element));
    Ok(elements.into())
}

impl Device {
    /// A buffer with a copy of an array, whose strides may be any, as a contiguous view of the
    /// array's shape. Needs the feature `ndarray`.
    ///
    /// # Errors
    ///
    /// If the array does not have one to three dimensions, or there is no room.
    #[track_caller]
    pub fn upload_array<T: DeviceCopy, D: Dimension>(
        &self,
        array: &ArrayRef<T, D>,
    ) -> Result<View<T>> {
        let shape = array.shape();
        if !(1..=3).contains(&shape.len()) {
            fail!(
                Shape,
                "data has one to three dimensions, but this array has the shape {shape:?}; reshape it first"
            );
        }
        View::of(&self.upload(&in_order(array)?)?, |layout| layout.reshape(shape))
    }
}

pub(super) fn to_array<T: DeviceCopy, D: Dimension>(
    data: &impl Data<Element = T>,
) -> Result<Array<T, D>> {
    let mut shape = data.shape();
    if let Some(rank) = D::NDIM.filter(|&rank| rank != shape.len()) {
        fail!(
            Shape,
            "data of shape {shape:?} cannot become an `Array{rank}`; call `reshape` first, or ask for an `ArrayD`"
        );
    }
    let elements = data.to_vec()?;
    // Only the copy knows the length of a prefix.
    if let [len] = &mut shape[..] {
        *len = elements.len();
    }
    match Array::from_shape_vec(shape, elements).and_then(Array::into_dimensionality) {
        Ok(array) => Ok(array),
        Err(error) => fail!(Shape, "no array can have the shape {:?}: {error}", data.shape()),
    }
}

pub(super) fn copy_from_array<T: DeviceCopy, D: Dimension>(
    data: &mut impl Data<Element = T>,
    array: &ArrayRef<T, D>,
) -> Result<()> {
    let (ours, theirs) = (data.shape(), array.shape());
    // `copy_from` compares lengths, and knows that of a prefix.
    if ours != theirs && (ours.len(), theirs.len()) != (1, 1) {
        fail!(Shape, "cannot copy an array of shape {theirs:?} into data of shape {ours:?}");
    }
    data.copy_from(&in_order(array)?)
}

/// The array has one to three dimensions.
#[track_caller]
fn adopt<T: DeviceCopy, D: Dimension>(array: Array<T, D>) -> View<T> {
    let len = array.len();
    let (elements, layout) = match Layout::strided(0, array.shape(), array.strides()) {
        Some(mut layout) => {
            let (elements, first) = array.into_raw_vec_and_offset();
            layout.offset = first.expect("it has elements");
            (elements, Ok(layout))
        }
        None => (array.iter().copied().collect(), Layout::dense(len).reshape(array.shape())),
    };
    let (hidden, mut host) = (elements.len() - len, Host::from(elements));
    Arc::get_mut(&mut host.0.storage).expect("it is new").hidden = hidden;
    View::of(&host, |_| layout).expect("an array's shape fits its elements")
}

macro_rules! from_arrays {
    ($($dimension:ty),*) => {$(
        /// A view in host memory, with the array's shape. Needs the feature `ndarray`.
        ///
        /// It takes over the array's memory and strides, without a copy, if the elements lie there
        /// row by row, with or without gaps. Those of a transposed or reversed array are copied.
        impl<T: DeviceCopy> From<Array<T, $dimension>> for View<T> {
            #[track_caller]
            fn from(array: Array<T, $dimension>) -> Self {
                adopt(array)
            }
        }
    )*};
}

from_arrays!(Ix1, Ix2, Ix3);
