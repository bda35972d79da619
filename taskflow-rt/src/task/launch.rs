//! The grid and the block of a raw kernel.

use gpu_kernels::kernel::Grid;

/// Extents along x, y and z. It is made from one `u32`, or from a tuple of two or three.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Dim([u32; 3]);

impl From<u32> for Dim {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dim {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dim {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self([x, y, z])
    }
}

/// How many blocks and threads run a raw kernel. It is checked when the flow is built.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Launch(pub(super) Grid);

impl Launch {
    /// A grid of `blocks`, each of `threads`. A grid with no blocks does nothing.
    pub fn new(blocks: impl Into<Dim>, threads: impl Into<Dim>) -> Self {
        Self(Grid { blocks: blocks.into().0, threads: threads.into().0, shared_bytes: 0 })
    }

    /// The same launch, with this much dynamic shared memory for each block.
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self(Grid { shared_bytes: u32::try_from(bytes).unwrap_or(u32::MAX), ..self.0 })
    }

    /// The fewest blocks of `threads` that have a thread for each of `len` elements.
    pub fn covering(len: usize, threads: u32) -> Self {
        Self::new(u32::try_from(len.div_ceil(threads.max(1) as usize)).unwrap_or(u32::MAX), threads)
    }
}
