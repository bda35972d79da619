//! The slot of a cooperative kernel's matrices and tiles.

use crate::intrinsics;

/// The slot of a matrix whose rows are contiguous.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plane {
    /// The first element.
    pub address: *mut u8,
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Bytes from one row to the next.
    pub pitch: usize,
    /// The same three in 32 bits, which is cheaper on a GPU where the host has checked that they fit.
    pub narrow: [u32; 3],
}

impl Plane {
    /// A matrix of `rows` by `cols`.
    pub fn new(address: *mut u8, shape @ [rows, cols]: [usize; 2], pitch: usize) -> Self {
        Self { address, shape, pitch, narrow: [rows as u32, cols as u32, pitch as u32] }
    }

    /// For a parameter that is declared as only read, which no other parameter may then write.
    #[inline(always)]
    pub(crate) fn read_only(self) -> Self {
        Self { address: intrinsics::read_only(self.address), ..self }
    }
}
