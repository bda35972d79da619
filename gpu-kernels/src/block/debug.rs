//! `Debug` for what a cooperative kernel holds.
//!
//! The body can format these, so none shows what differs between threads, or is not yet written.

use super::{Atomics, Block, Local, Matrix, Row, Shared, SharedAtomics, Thread, Tile};
use crate::DeviceCopy;
use std::fmt::{Debug, Formatter, Result};

impl<const X: usize, const Y: usize> Debug for Block<X, Y> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.debug_struct("Block").field("index", &self.index).field("grid", &self.grid).finish()
    }
}

impl Debug for Thread {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Self { x, y, rank, .. } = self;
        f.debug_struct("Thread").field("x", x).field("y", y).field("rank", rank).finish()
    }
}

impl<T: DeviceCopy> Debug for Matrix<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.debug_struct("Matrix").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

impl<T, const ROWS: usize, const COLS: usize> Debug for Tile<T, ROWS, COLS> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (origin, shape) = (self.origin(), self.part.shape);
        f.debug_struct("Tile")
            .field("origin", &origin)
            .field("shape", &shape)
            .finish_non_exhaustive()
    }
}

impl<T: Debug, const COLS: usize, const PAD: usize> Debug for Row<T, COLS, PAD> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        (**self).fmt(f)
    }
}

macro_rules! opaque {
    ($([$($generics:tt)*] $name:ident<$($argument:tt),*>;)*) => {$(
        impl<$($generics)*> Debug for $name<$($argument),*> {
            fn fmt(&self, f: &mut Formatter<'_>) -> Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque! {
    [T] Atomics<T>;
    [T] Local<T>;
    [A] Shared<A>;
    [T, const N: usize] SharedAtomics<'_, T, N>;
}
