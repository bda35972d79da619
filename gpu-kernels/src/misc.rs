//! The clock and breakpoints, in raw kernels.

use crate::intrinsics;

/// The multiprocessor's cycle counter. On the CPU device it counts nanoseconds.
#[inline(always)]
pub fn clock() -> u64 {
    // SAFETY: it only reads a counter.
    unsafe { intrinsics::raw_clock() }
}

/// Stops in a GPU debugger. On the CPU device it does nothing.
///
/// # Safety
///
/// With no debugger attached, it may end the CUDA context.
#[inline(always)]
pub unsafe fn breakpoint() {
    // SAFETY: the caller's promise.
    unsafe { intrinsics::raw_breakpoint() }
}
