//! Calls a raw kernel once for each thread, on each device.

use super::param::{At, Param, Place};
use super::{Args, Grid, Kernel};
use crate::emulator::{self, Position};
use std::ops::Range;

/// One thread.
///
/// # Safety
///
/// The host filled `args` for this device, and the kernel's own demands are met.
#[inline(always)]
pub(super) unsafe fn thread<K: Kernel>(args: &Args<K::Params>) {
    // A raw kernel has no element parameters, so nothing looks at the place.
    let place = Place { index: args.header.index(0), at: At::Offset(0) };
    // SAFETY: the caller's promise.
    unsafe { K::call(args.params.resolve().item(place)) }
}

/// A range of the grid's blocks, counted with x fastest, on one CPU thread.
///
/// # Safety
///
/// As for [`thread`].
pub(super) unsafe fn on_cpu<K: Kernel>(args: &Args<K::Params>, grid: Grid, blocks: Range<usize>) {
    let [width, height, _] = grid.blocks.map(|extent| extent as usize);
    for number in blocks {
        let block = [number % width, number / width % height, number / width / height];
        let first =
            Position { grid, block: block.map(|coordinate| coordinate as u32), thread: [0; 3] };
        // SAFETY: the caller's promise.
        emulator::run_block(first, &|| unsafe { thread::<K>(args) });
    }
}
