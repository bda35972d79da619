//! The device side of `taskflow-rt`: everything that runs inside a kernel, on a GPU or on the CPU.
//!
//! Programs depend on `taskflow-rt`, which re-exports the parts meant for them.
//!
//! Code that a kernel reaches is generic or `#[inline]`, so that it is compiled into the user's
//! crate, where the PTX step finds it. The exceptions are the intrinsics, whose bodies that step
//! replaces, and [`math`] and printing, which it takes from the bitcode that this crate keeps.

pub mod algorithms;
pub mod atomic;
pub mod block;
pub mod culprit;
mod device_copy;
mod emulator;
mod intrinsics;
pub mod kernel;
pub mod math;
pub mod misc;
#[cfg(feature = "bytemuck")]
mod plain;
mod print;
pub mod registry;
pub mod shared;
pub mod thread;
pub mod warp;

pub use device_copy::{Aligned, DeviceCopy, HasAtomic, SliceElement, Zeroable};
#[cfg(feature = "bytemuck")]
pub use plain::Plain;

pub use half;

#[cfg(not(test))]
taskflow_rt_macros::__keep_bitcode!();
