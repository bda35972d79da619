//! The device side of `taskflow-rt`: everything that runs inside a kernel, on a GPU or on the CPU.
//!
//! Programs depend on `taskflow-rt`, which re-exports the parts meant for them.
//!
//! Code that a kernel reaches is generic or `#[inline]`, so that it is compiled into the user's
//! crate, where the PTX step finds it. The exceptions are the intrinsics, whose bodies that step
//! replaces, and [`math`] and printing, which it takes from the bitcode that this crate keeps.

/// A symbol with this crate's version after its start. The PTX step's `lower::names` spells it alike.
macro_rules! versioned {
    ($start:literal $(, $end:expr)*) => {
        concat!(
            $start,
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_",
            env!("CARGO_PKG_VERSION_PATCH")
            $(, $end)*
        )
    };
}

// Each group uses only those above it.
pub mod culprit;
mod grid;
mod type_key;
mod words;

mod emulator;

mod intrinsics;

pub mod atomic;
pub mod math;
pub mod misc;
mod print;

mod device_copy;
pub mod thread;

pub mod kernel;
#[cfg(feature = "bytemuck")]
mod plain;
pub mod shared;
pub mod warp;

pub mod algorithms;
pub mod block;
pub mod registry;

pub use device_copy::{Aligned, DeviceCopy, HasAtomic, SliceElement, Zeroable};
#[cfg(feature = "bytemuck")]
pub use plain::Plain;

pub use half;

#[cfg(not(test))]
taskflow_rt_macros::__keep_bitcode!();
