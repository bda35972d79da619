//! The shape of a launch.

/// The shape of a launch. Each array is x, y, z.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Grid {
    /// Blocks in the grid.
    pub blocks: [u32; 3],
    /// Threads in a block.
    pub threads: [u32; 3],
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
}
