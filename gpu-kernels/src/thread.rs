//! A raw kernel's place in its launch, and barriers. The names are those of Rust-CUDA's `cuda_std`.
//!
//! Element-wise kernels have no threads to ask about: using these in one is a build error.

use crate::intrinsics;

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident = $intrinsic:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> u32 {
            // SAFETY: it only reads the thread's position.
            unsafe { intrinsics::$intrinsic() }
        }
    )*};
}

registers! {
    /// The thread's x within its block.
    thread_idx_x = raw_thread_idx_x;
    /// The thread's y within its block.
    thread_idx_y = raw_thread_idx_y;
    /// The thread's z within its block.
    thread_idx_z = raw_thread_idx_z;
    /// The block's x within the grid.
    block_idx_x = raw_block_idx_x;
    /// The block's y within the grid.
    block_idx_y = raw_block_idx_y;
    /// The block's z within the grid.
    block_idx_z = raw_block_idx_z;
    /// Threads in a block, along x.
    block_dim_x = raw_block_dim_x;
    /// Threads in a block, along y.
    block_dim_y = raw_block_dim_y;
    /// Threads in a block, along z.
    block_dim_z = raw_block_dim_z;
    /// Blocks in the grid, along x.
    grid_dim_x = raw_grid_dim_x;
    /// Blocks in the grid, along y.
    grid_dim_y = raw_grid_dim_y;
    /// Blocks in the grid, along z.
    grid_dim_z = raw_grid_dim_z;
}

/// The thread's x within the whole grid.
///
/// It wraps past 2^32 threads. Wider grids compute it in `usize` from the functions above.
#[inline(always)]
pub fn index_1d() -> u32 {
    block_idx_x().wrapping_mul(block_dim_x()).wrapping_add(thread_idx_x())
}

/// Waits until every thread of the block has arrived or ended. Their writes are then visible.
#[inline(always)]
pub fn sync_threads() {
    // SAFETY: it touches no memory, and this form of barrier is defined under divergence.
    unsafe { intrinsics::raw_sync_threads() }
}

/// Orders this thread's earlier accesses before its later ones, for every thread of the device.
#[inline(always)]
pub fn device_fence() {
    // SAFETY: it touches no memory.
    unsafe { intrinsics::device_fence() }
}
