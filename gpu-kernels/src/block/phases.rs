//! The phases that walk over a tile.

use super::matrix::Rows;
use super::stage::Stage;
use super::{ALL, Block, Local, Spot, Thread, Tile, isolate};
use crate::DeviceCopy;

/// How many elements of a whole row a thread loads before it uses one.
const ROW_BATCH: usize = 4;

impl<const X: usize, const Y: usize> Block<X, Y> {
    /// Shows `visit` the values of a thread's elements of `part`, which has at most this `shape`.
    ///
    /// # Safety
    ///
    /// `part` holds `T`s, and no other thread writes this one's.
    #[inline(always)]
    unsafe fn batch<T: DeviceCopy>(
        thread: Thread,
        shape: [usize; 2],
        part: Rows,
        mut visit: impl FnMut(Spot, T),
    ) {
        // SAFETY: the caller's promise; `spots` keeps within `part`.
        let load = |spot: Spot| unsafe { *part.element(spot.row, spot.col) };
        let mut stage = Stage::new(shape, [Y, X]);
        if let Some(stage) = &mut stage {
            Self::spots(thread, shape, part.shape, |spot| _ = stage.slot(spot).write(load(spot)));
        }
        Self::spots(thread, shape, part.shape, |spot| match &mut stage {
            // SAFETY: it was filled at the same spots.
            Some(stage) => visit(spot, unsafe { stage.slot(spot).assume_init_read() }),
            None => visit(spot, load(spot)),
        });
    }

    /// Shows `visit` the values of a thread's elements of `tile`, row by row. With `end_first`, the
    /// batches of a whole row come in reverse.
    #[inline(always)]
    fn values<T: DeviceCopy, const ROWS: usize, const COLS: usize>(
        thread: Thread,
        tile: &Tile<T, ROWS, COLS>,
        end_first: bool,
        mut visit: impl FnMut(Spot, T),
    ) {
        if COLS != ALL {
            // SAFETY: each element of a tile belongs to one thread.
            return unsafe { Self::batch(thread, [ROWS, COLS], tile.part, visit) };
        }
        let ([rows, cols], in_row) = (tile.part.shape, Thread { y: 0, ..thread });
        let shape @ [_, width] = [1, ROW_BATCH * X];
        let last = thread.x.wrapping_add(width - X) as u32;
        let batches = (cols as u32).div_ceil(width as u32);
        for i in 0..ROWS.div_ceil(Y) {
            let row = i.wrapping_mul(Y).wrapping_add(thread.y);
            for n in 0..if row < rows { batches } else { 0 } {
                let n = if end_first { batches.wrapping_sub(n).wrapping_sub(1) } else { n };
                let first = n.wrapping_mul(width as u32);
                let rest = tile.part.rest_of_row::<T>(row, first as usize);
                let visit = |at: Spot, value| {
                    let col = first.wrapping_add(at.col as u32) as usize;
                    let j = (n as usize).wrapping_mul(ROW_BATCH).wrapping_add(at.j);
                    visit(Spot { row, col, i, j }, value)
                };
                // SAFETY: as above; the batch starts at a multiple of the block's width. A thread
                // whose last element exists need not test any.
                unsafe {
                    match last < rest.shape[1] as u32 {
                        true => Self::batch(in_row, shape, Rows { shape, ..rest }, visit),
                        false => Self::batch(in_row, shape, rest, visit),
                    }
                }
            }
        }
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
            Self::values(thread, tile, false, |spot, element| {
                value = step(thread, spot, value, element)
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
        let part = tile.part;
        self.threads(|thread| {
            Self::spots(thread, [ROWS, COLS], part.shape, |spot| {
                // SAFETY: the element exists, and no other thread touches it.
                change(thread, spot, unsafe { &mut *part.element(spot.row, spot.col) })
            })
        });
    }

    /// A phase in which each thread computes its elements of `to` from those of `from`, in any order.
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
        let ([rows, cols], [to_rows, to_cols]) = (from.matrix_shape(), to.matrix_shape());
        assert!(rows == to_rows && cols == to_cols, "the matrices differ in shape");
        self.threads(|thread| {
            // After a fold over a long row, its end is what the cache still holds.
            Self::values(thread, from, true, |spot, element| {
                // SAFETY: the element exists in both, and no other thread touches it.
                unsafe { *to.part.element(spot.row, spot.col) = value(thread, spot, element) }
            });
        });
    }
}
