//! A cooperative kernel's buffers: whole matrices to read, and the block's own tiles.

use crate::DeviceCopy;
use crate::intrinsics::{self, on_gpu};
use crate::kernel::param::Plane;
use std::marker::PhantomData;
use std::ops::Index;
use std::slice;

/// As a [`Tile`]'s width: whole rows, however long they are.
pub const ALL: usize = 0;

/// The most rows or columns of a matrix, and the most bytes from one row to the next. A GPU works in
/// 32 bits, and needs half the instructions for an address within this limit.
pub const LONGEST_SIDE: usize = i32::MAX as usize;

/// Whether tiles of this size can cut data whose sides exceed [`LONGEST_SIDE`].
#[doc(hidden)]
pub const fn is_unlimited([rows, cols]: [usize; 2]) -> bool {
    rows == 1 && cols != ALL
}

/// Where the elements of a matrix or a tile are.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) address: *mut u8,
    pub(super) shape: [usize; 2],
    pub(super) pitch: usize,
    /// The pitch again, where 32 bits are enough and are cheaper.
    pub(super) narrow_pitch: Option<u32>,
}

impl Rows {
    #[inline(always)]
    fn unlimited(Plane { address, shape, pitch, .. }: Plane) -> Self {
        Self { address, shape, pitch, narrow_pitch: None }
    }

    /// For a matrix within [`LONGEST_SIDE`].
    #[inline(always)]
    fn limited(plane: Plane) -> Self {
        let [rows, cols, pitch] = plane.narrow;
        let (shape, narrow_pitch) = ([rows as usize, cols as usize], on_gpu().then_some(pitch));
        Self { shape, narrow_pitch, ..Self::unlimited(plane) }
    }

    #[inline(always)]
    pub(super) fn element<T>(self, row: usize, col: usize) -> *mut T {
        let above = match self.narrow_pitch {
            // SAFETY: it is plain arithmetic.
            Some(pitch) => unsafe { intrinsics::multiply_wide(row as u32, pitch) as usize },
            None => row.wrapping_mul(self.pitch),
        };
        self.address.cast::<T>().wrapping_add(col).wrapping_byte_add(above)
    }

    /// What is left of a row from `col` on.
    #[inline(always)]
    pub(super) fn rest_of_row<T>(self, row: usize, col: usize) -> Self {
        let shape = [1, self.shape[1].wrapping_sub(col)];
        Self { address: self.element::<T>(row, col).cast(), shape, pitch: 0, narrow_pitch: None }
    }
}

/// A whole matrix, to read. `matrix[row][col]` is an element.
pub struct Matrix<T>(Rows, PhantomData<T>);

// SAFETY: it only reads, and nothing writes the matrix while the kernel runs.
unsafe impl<T: Sync> Sync for Matrix<T> {}

impl<T: DeviceCopy> Matrix<T> {
    #[inline(always)]
    pub(super) fn new(plane: Plane) -> Self {
        Self(Rows::limited(plane), PhantomData)
    }

    /// Rows and columns.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    /// The element, or `None` outside the matrix.
    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> Option<T> {
        let ([rows, cols], element) = (self.0.shape, self.0.element::<T>(row, col));
        // SAFETY: the element exists.
        (row < rows && col < cols).then(|| unsafe { *element })
    }
}

impl<T> Index<usize> for Matrix<T> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn index(&self, row: usize) -> &[T] {
        assert!(row < self.0.shape[0], "row out of bounds");
        // SAFETY: the row exists, and is contiguous.
        unsafe { slice::from_raw_parts(self.0.element(row, 0), self.0.shape[1]) }
    }
}

/// This block's own part of a matrix. A buffer counts as a matrix of one row.
///
/// The launch has a block for each tile, so all of a kernel's tiles must cut their data into the
/// same grid. Tiles at the edges may be smaller.
pub struct Tile<T, const ROWS: usize, const COLS: usize> {
    /// The part that exists.
    pub(super) part: Rows,
    origin: [usize; 2],
    whole: [usize; 2],
    element: PhantomData<T>,
}

impl<T, const ROWS: usize, const COLS: usize> Tile<T, ROWS, COLS> {
    /// `index` is within the grid that `plane` is cut into.
    #[inline(always)]
    pub(super) fn new(plane: Plane, index: [usize; 2]) -> Self {
        let unlimited = const { is_unlimited([ROWS, COLS]) };
        let whole = if unlimited { Rows::unlimited(plane) } else { Rows::limited(plane) };
        // Where this tile starts along an axis, and how much of it there is.
        let cut = |axis: usize, size: usize| {
            let (index, side) = (index[axis], whole.shape[axis]);
            if size == 1 {
                (index, 1)
            } else if size == ALL {
                (0, side)
            } else if unlimited {
                let first = index.wrapping_mul(size);
                (first, side.wrapping_sub(first).min(size))
            } else {
                let first = (index as u32).wrapping_mul(size as u32) & LONGEST_SIDE as u32;
                (first as usize, (side as u32).wrapping_sub(first).min(size as u32) as usize)
            }
        };
        let ((top, rows), (left, cols)) = (cut(0, ROWS), cut(1, COLS));
        let part = Rows {
            address: whole.element::<T>(top, left).cast(),
            shape: [rows, cols],
            // With one row the product is zero, which the optimiser has to see.
            narrow_pitch: whole.narrow_pitch.filter(|_| ROWS > 1),
            ..whole
        };
        Self { part, origin: [top, left], whole: whole.shape, element: PhantomData }
    }

    /// The row and the column in the matrix of the tile's first element.
    #[inline(always)]
    pub fn origin(&self) -> [usize; 2] {
        self.origin
    }

    /// The rows and columns of the whole matrix.
    #[inline(always)]
    pub fn matrix_shape(&self) -> [usize; 2] {
        self.whole
    }
}
