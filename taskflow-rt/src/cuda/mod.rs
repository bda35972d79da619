//! Owners for the CUDA driver's handles. No other module names cudarc.
//!
//! Everything uses the GPU's primary context, which other CUDA libraries share. Each entry point
//! makes it current first, since any thread may be the caller. No `Drop` here panics: after a
//! fault every call fails, and the error has been reported already.

mod builtin;
mod capture;
#[cfg(feature = "blas")]
mod cublas;
mod driver;
mod gpu;
mod graph;
mod kernel;
mod mark;
mod memory;
mod operation;
mod stamp;
mod steer;
mod stream;
mod turn;

pub(crate) use builtin::{SIGNAL_PTX, STEER_PTX};
pub(crate) use capture::Captured;
#[cfg(feature = "blas")]
pub(crate) use cublas::{Cublas, Recording};
pub(crate) use driver::{cuda_release, gpu_count, has_newer_graphs, require_parameter_sizes};
pub(crate) use gpu::Gpu;
pub(crate) use graph::Graph;
pub(crate) use kernel::{Cubin, Function, Module};
pub(crate) use mark::Mark;
pub(crate) use memory::{Allocation, Pinned};
pub(crate) use operation::{Conditional, End, Operation};
pub(crate) use stamp::{Stamp, StampLog};
pub(crate) use steer::{Helper, KeySource, Steer};
pub(crate) use stream::{DevicePanic, Stream};
pub(crate) use turn::Turn;
