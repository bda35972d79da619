//! The grids that the runtime chooses.

use crate::error::{Result, fail};
use gpu_kernels::kernel::Grid;

/// The most blocks along y, and along z.
pub(crate) const TALLEST_GRID: usize = 65_535;

/// A grid with no dynamic shared memory, if a GPU can launch it. Its height is within the limit.
pub(crate) fn checked_grid(blocks: [usize; 3], [x, y]: [usize; 2]) -> Result<Grid> {
    if blocks[0] > i32::MAX as usize || blocks[2] > TALLEST_GRID {
        let needed: usize = blocks.iter().product();
        fail!(Launch, "the data needs {needed} blocks, but a grid can be only {} wide", i32::MAX);
    }
    let blocks = blocks.map(|extent| extent as u32);
    Ok(Grid { blocks, threads: [x as u32, y as u32, 1], shared_bytes: 0 })
}
