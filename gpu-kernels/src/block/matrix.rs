//! A cooperative kernel's buffers: whole matrices to read, and the block's own tiles.

use super::{Block, Local, Spot, Thread, isolate};
use crate::DeviceCopy;
use crate::kernel::param::Plane;
use std::marker::PhantomData;
use std::ops::Index;
use std::slice;

/// As a [`Tile`]'s width: whole rows, however long they are.
pub const ALL: usize = 0;

/// A whole matrix, to read. `matrix[row][col]` is an element.
pub struct Matrix<T>(pub(super) Plane, pub(super) PhantomData<T>);

// SAFETY: it only reads, and nothing writes the matrix while the kernel runs.
unsafe impl<T: Sync> Sync for Matrix<T> {}

impl<T: DeviceCopy> Matrix<T> {
    /// Rows and columns.
    #[inline(always)]
    pub fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    /// The element, or `None` outside the matrix.
    #[inline(always)]
    pub fn get(&self, row: usize, col: usize) -> Option<T> {
        let [rows, cols] = self.0.shape;
        // SAFETY: the element exists.
        (row < rows && col < cols).then(|| unsafe { *element(self.0, row, col) })
    }
}

impl<T> Index<usize> for Matrix<T> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn index(&self, row: usize) -> &[T] {
        assert!(row < self.0.shape[0], "row out of bounds");
        // SAFETY: the row exists, and is contiguous.
        unsafe { slice::from_raw_parts(element(self.0, row, 0), self.0.shape[1]) }
    }
}

#[inline(always)]
fn element<T>(plane: Plane, row: usize, col: usize) -> *mut T {
    plane.address.cast::<T>().wrapping_add(row.wrapping_mul(plane.stride).wrapping_add(col))
}

/// This block's own part of a matrix. A buffer counts as a matrix of one row.
///
/// The launch has a block for each tile, so all of a kernel's tiles must cut their data into the
/// same grid. Tiles at the edges may be smaller.
pub struct Tile<T, const ROWS: usize, const COLS: usize> {
    /// The part that exists.
    part: Plane,
    origin: [usize; 2],
    whole: [usize; 2],
    element: PhantomData<T>,
}

impl<T, const ROWS: usize, const COLS: usize> Tile<T, ROWS, COLS> {
    /// `index` is within the grid that `plane` is cut into.
    #[inline(always)]
    pub(super) fn new(plane: Plane, index: [usize; 2]) -> Self {
        let origin @ [top, left] = [index[0].wrapping_mul(ROWS), index[1].wrapping_mul(COLS)];
        let rest = [plane.shape[0].wrapping_sub(top), plane.shape[1].wrapping_sub(left)];
        let shape = [rest[0].min(ROWS), if COLS == ALL { rest[1] } else { rest[1].min(COLS) }];
        let part = Plane { address: element::<T>(plane, top, left).cast(), shape, ..plane };
        Self { part, origin, whole: plane.shape, element: PhantomData }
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

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// Visits a thread's elements of `tile`.
    #[inline(always)]
    fn elements<T, const ROWS: usize, const COLS: usize>(
        thread: Thread,
        tile: &Tile<T, ROWS, COLS>,
        mut visit: impl FnMut(Spot, *mut T),
    ) {
        let part = tile.part;
        let visit = |spot: Spot| visit(spot, element(part, spot.row, spot.col));
        Self::spots(thread, [ROWS, COLS], part.shape, visit);
    }

    /// A phase in which each thread folds its elements of `tile` into a value of its own.
    #[inline(always)]
    pub fn fold<T: DeviceCopy, A: DeviceCopy, const ROWS: usize, const COLS: usize>(
        &self,
        tile: &Tile<T, ROWS, COLS>,
        start: A,
        step: impl Fn(Thread, Spot, A, T) -> A + Sync,
    ) -> Local<A> {
        isolate(&step);
        self.make(|thread| {
            let mut value = start;
            // SAFETY: the element exists, and no other thread touches it.
            Self::elements(thread, tile, |spot, element| {
                value = step(thread, spot, value, unsafe { *element })
            });
            value
        })
    }

    /// A phase in which each thread looks at its elements of `tile`.
    #[inline(always)]
    pub fn read<T: DeviceCopy, const ROWS: usize, const COLS: usize>(
        &self,
        tile: &Tile<T, ROWS, COLS>,
        visit: impl Fn(Thread, Spot, T) + Sync,
    ) {
        self.fold(tile, (), |thread, spot, (), value| visit(thread, spot, value));
    }

    /// A phase in which each thread changes its elements of `tile`.
    #[inline(always)]
    pub fn write<T, const ROWS: usize, const COLS: usize>(
        &self,
        tile: &mut Tile<T, ROWS, COLS>,
        change: impl Fn(Thread, Spot, &mut T) + Sync,
    ) {
        isolate(&change);
        // SAFETY: the element exists, and no other thread touches it.
        self.threads(|thread| {
            Self::elements(thread, tile, |spot, element| {
                change(thread, spot, unsafe { &mut *element })
            })
        });
    }

    /// A phase in which each thread computes its elements of `to` from those of `from`.
    ///
    /// # Panics
    ///
    /// If the two matrices differ in shape.
    #[inline(always)]
    #[track_caller]
    pub fn map<T: DeviceCopy, U, const ROWS: usize, const COLS: usize>(
        &self,
        from: &Tile<T, ROWS, COLS>,
        to: &mut Tile<U, ROWS, COLS>,
        value: impl Fn(Thread, Spot, T) -> U + Sync,
    ) {
        isolate(&value);
        let ([rows, cols], source) = (from.whole, from.part);
        assert!(rows == to.whole[0] && cols == to.whole[1], "the matrices differ in shape");
        self.threads(|thread| {
            // SAFETY: the element exists in both, and no other thread touches it.
            Self::elements(thread, to, |spot, out| unsafe {
                *out = value(thread, spot, *element(source, spot.row, spot.col))
            });
        });
    }
}
