//! What all data has in common, and views of it.

use super::{Layout, Region, Scalar};
use crate::error::{Result, fail};
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::builtin::Assign;
use gpu_kernels::kernel::{Kernel, KernelInfo};
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

/// Elements that a task can be given: a [`Buffer`](crate::Buffer), a [`Host`](crate::Host), a
/// [`Scalar`](crate::Scalar) or a [`View`] of one.
///
/// The methods that touch the elements wait for runs that conflict with them.
///
/// # Safety
///
/// Only this crate implements it: the region's elements must be `Element`s.
pub unsafe trait Data: Sized + 'static {
    /// The type of an element.
    type Element: DeviceCopy;

    #[doc(hidden)]
    fn region(&self) -> &Region;

    /// A second handle to the same data.
    ///
    /// # Safety
    ///
    /// `region` is that of a `Self`.
    #[doc(hidden)]
    unsafe fn from_region(region: Region) -> Self;

    /// The kernel that copies to and from it, if it may not be contiguous. Only programs that copy
    /// views then have that kernel compiled.
    #[doc(hidden)]
    fn copier() -> Option<&'static KernelInfo> {
        None
    }

    /// The number of elements. For a [`prefix`](Self::prefix) it is the most that it can have.
    fn len(&self) -> usize {
        self.region().layout().len()
    }

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The extent of each axis, slowest first.
    fn shape(&self) -> Vec<usize> {
        self.region().layout().extents().to_vec()
    }

    /// The distance, in elements, from one entry to the next along each axis of the
    /// [`shape`](Self::shape).
    fn strides(&self) -> Vec<usize> {
        let layout = self.region().layout();
        layout.strides[3 - layout.extents().len()..].to_vec()
    }

    /// A range along the first axis: of elements, or of rows of a matrix.
    ///
    /// # Errors
    ///
    /// If the range does not fit.
    fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<Self::Element>> {
        View::of(self, |layout| layout.slice(range))
    }

    /// The first `count` elements, where `count` is read each time that a task uses the view. So an
    /// earlier kernel can set it, with no trip to the host. A count beyond the data's length is an
    /// error of that task.
    ///
    /// The view's own [`len`](Self::len) is the most that it can have.
    ///
    /// # Errors
    ///
    /// If the data has several dimensions, or is a prefix.
    fn prefix(&self, count: &Scalar<usize>) -> Result<View<Self::Element>> {
        View::prefix_of(self, count.region())
    }

    /// Every `step`th entry along the first axis, from the first on.
    ///
    /// # Errors
    ///
    /// If `step` is zero.
    fn step_by(&self, step: usize) -> Result<View<Self::Element>> {
        View::of(self, |layout| layout.step_by(step))
    }

    /// The same elements in one, two or three dimensions, row by row.
    ///
    /// # Errors
    ///
    /// If the number of elements differs, or they are not evenly spaced.
    fn reshape<const RANK: usize>(&self, shape: [usize; RANK]) -> Result<View<Self::Element>> {
        const { assert!(RANK >= 1 && RANK <= 3, "a view has one, two or three dimensions") };
        View::of(self, |layout| layout.reshape(&shape))
    }

    /// A range of rows and of columns, in each plane if there are three dimensions.
    ///
    /// # Errors
    ///
    /// If the data has one dimension, or a range does not fit.
    fn submatrix(
        &self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<View<Self::Element>> {
        View::of(self, |layout| layout.submatrix(rows, cols))
    }

    /// A copy of the elements, row by row.
    ///
    /// # Errors
    ///
    /// If the data is poisoned or busy.
    fn to_vec(&self) -> Result<Vec<Self::Element>> {
        // SAFETY: the trait's contract.
        unsafe { self.region().to_vec() }
    }

    /// Overwrites the elements with `values`.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or the data is busy or not contiguous.
    fn copy_from(&mut self, values: &[Self::Element]) -> Result<()> {
        let same_len = |len| match values.len() {
            given if given == len => Ok(()),
            given => fail!(Shape, "cannot copy {given} values into data of length {len}"),
        };
        // SAFETY: the trait's contract, and the test of the length.
        unsafe { self.region().overwrite(values, same_len) }
    }

    /// Overwrites every element with `value`.
    ///
    /// # Errors
    ///
    /// If the data is busy or not contiguous.
    fn fill(&mut self, value: Self::Element) -> Result<()> {
        // SAFETY: the trait's contract; the pattern is not empty.
        unsafe { self.region().overwrite(&[value], |_| Ok(())) }
    }

    /// The address of the first element, for another library to read: on the GPU for data that is
    /// there, and otherwise in host memory. [`strides`](Self::strides) leads to the others.
    ///
    /// The elements never move, and the address is valid until the last handle, view or flow that
    /// uses them is dropped, or [`Host::take_vec`](crate::Host::take_vec) takes them. Runs and guards
    /// do not wait for whoever has it: its user must keep clear of those that write the data.
    ///
    /// # Errors
    ///
    /// If the data is poisoned, busy or temporary.
    fn as_ptr(&self) -> Result<*const Self::Element> {
        Ok(self.region().export(false)?.cast_const().cast())
    }

    /// Like [`as_ptr`](Self::as_ptr), for another library to write too. While it writes, nothing
    /// else may use the data, and it must leave valid values.
    ///
    /// # Errors
    ///
    /// If the data is poisoned, busy or temporary.
    fn as_mut_ptr(&mut self) -> Result<*mut Self::Element> {
        Ok(self.region().export(true)?.cast())
    }

    /// A copy of the elements, as an array of the same shape. Needs the feature `ndarray`.
    ///
    /// # Errors
    ///
    /// If `D` has another number of dimensions, or the data is poisoned or busy.
    #[cfg(feature = "ndarray")]
    fn to_array<D: ndarray::Dimension>(&self) -> Result<ndarray::Array<Self::Element, D>> {
        super::arrays::to_array(self)
    }

    /// Overwrites the elements with those of an array, whose strides may be any. Needs the feature
    /// `ndarray`.
    ///
    /// # Errors
    ///
    /// If the shapes differ, or the data is busy or not contiguous.
    #[cfg(feature = "ndarray")]
    fn copy_from_array<D: ndarray::Dimension>(
        &mut self,
        array: &ndarray::ArrayRef<Self::Element, D>,
    ) -> Result<()> {
        super::arrays::copy_from_array(self, array)
    }
}

/// Implements [`Data`] and `Debug` for `Name<T>(Region, PhantomData<T>)`.
macro_rules! data_handle {
    ($name:ident $(, $($more:tt)*)?) => {
        // SAFETY: the type's constructors make regions of `T`.
        unsafe impl<T: gpu_kernels::DeviceCopy> $crate::data::Data for $name<T> {
            type Element = T;

            fn region(&self) -> &Region {
                &self.0
            }

            unsafe fn from_region(region: Region) -> Self {
                Self(region, PhantomData)
            }

            $($($more)*)?
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} of {} in {}", stringify!($name), self.0.layout(), self.0.storage)
            }
        }
    };
}

pub(super) use data_handle;

/// A part of a buffer, or a buffer with a shape. It keeps the buffer alive.
///
/// Tasks that use disjoint views of one buffer need no edge between them.
pub struct View<T>(Region, PhantomData<T>);

data_handle!(
    View,
    fn copier() -> Option<&'static KernelInfo> {
        Some(Assign::<T>::info())
    }
);

impl<T: DeviceCopy> View<T> {
    pub(super) fn of(
        data: &impl Data<Element = T>,
        select: impl FnOnce(Layout) -> Result<Layout>,
    ) -> Result<Self> {
        let region = data.region();
        if region.count().is_some() {
            fail!(
                Shape,
                "a prefix has no length until a task starts; take the view first, and then its prefix"
            );
        }
        Ok(Self(region.part(select(region.layout())?, None), PhantomData))
    }

    fn prefix_of(data: &impl Data<Element = T>, count: &Region) -> Result<Self> {
        let all = Self::of(data, |layout| match layout.extents() {
            [_] => Ok(layout),
            _ => fail!(Shape, "a prefix needs data of one dimension, but this has {layout}"),
        })?;
        Ok(Self(all.0.part(all.0.layout(), Some(count)), PhantomData))
    }
}
