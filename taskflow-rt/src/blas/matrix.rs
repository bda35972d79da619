//! Matrices in either order, as arguments.

use crate::data::{Data, View};
use crate::task::Slots;
use crate::task::routine::{Bind, Operands};
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::param::{Closure, Slot};
use gpu_kernels::kernel::sequence::{Overwrites, Reads, Updates};
use std::fmt;

/// A [`View`] or its transpose, which shares its elements. With three dimensions, each plane is
/// transposed.
///
/// A column-major matrix is `data.reshape([cols, rows])?.t()`. A row-major one has this type by
/// `view.into()`, for when the order is known only at run time.
pub struct MatrixView<T> {
    pub(super) view: View<T>,
    pub(super) is_transposed: bool,
}

impl<T: DeviceCopy> View<T> {
    /// The transpose, for the routines of [`blas`](crate::blas). Nothing is moved.
    pub fn t(&self) -> MatrixView<T> {
        MatrixView { is_transposed: true, ..self.as_matrix() }
    }
}

impl<T: DeviceCopy> MatrixView<T> {
    /// The transpose. Nothing is moved.
    pub fn t(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self.as_matrix() }
    }

    /// The row-major view of its memory, which other tasks take.
    pub fn stored(&self) -> View<T> {
        self.as_matrix().view
    }
}

impl<T> From<View<T>> for MatrixView<T> {
    fn from(view: View<T>) -> Self {
        Self { view, is_transposed: false }
    }
}

impl<T> fmt::Debug for MatrixView<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", if self.is_transposed { "transposed " } else { "" }, self.view)
    }
}

/// A [`View`], which is row-major, or a [`MatrixView`]. A view of one dimension is one row.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a matrix of `{T}`",
    note = "`data.reshape([rows, cols])?` is a row-major matrix, and `.t()` transposes it"
)]
pub trait AsMatrix<T> {
    /// A matrix that shares its elements.
    fn as_matrix(&self) -> MatrixView<T>;
}

impl<T: DeviceCopy> AsMatrix<T> for View<T> {
    fn as_matrix(&self) -> MatrixView<T> {
        // SAFETY: it is the region of a view of `T`.
        unsafe { Self::from_region(self.region().clone()) }.into()
    }
}

impl<T: DeviceCopy> AsMatrix<T> for MatrixView<T> {
    fn as_matrix(&self) -> Self {
        Self { is_transposed: self.is_transposed, ..self.view.as_matrix() }
    }
}

/// The kind of parameter that takes a matrix in either order, with the access `K`. It has two
/// slots: the view, and whether that is transposed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Oriented<K>(pub(super) (K, Closure<bool>));

// SAFETY: it is laid out as that pair.
unsafe impl<K: Operands> Operands for Oriented<K> {
    fn slots(offset: usize, slots: &mut Vec<Slot>) {
        <(K, Closure<bool>)>::slots(offset, slots);
    }
}

macro_rules! matrix_arguments {
    ($($kind:ident: [$($reference:tt)*];)*) => {$(
        impl<T: DeviceCopy, M: AsMatrix<T>> Bind<Oriented<$kind<T>>> for $($reference)* M {
            fn bind(self, slots: Slots<'_>, position: &mut usize) {
                #[allow(unused_mut, reason = "only some kinds write")]
                let MatrixView { mut view, is_transposed } = self.as_matrix();
                let parts = ($($reference)* view, is_transposed);
                Bind::<($kind<T>, Closure<bool>)>::bind(parts, slots, position);
            }
        }
    )*};
}

matrix_arguments! {
    Reads: [&];
    Updates: [&mut];
    Overwrites: [&mut];
}
