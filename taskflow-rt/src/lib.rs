//! GPU kernels in stable Rust, run as CUDA graphs beside CPU tasks.
//!
//! Write kernels with [`#[kernel]`](macro@kernel), describe their dependencies with [`flow!`], and
//! run the result on an [`Executor`]. With no GPU the same program runs on the CPU.
//!
//! ```
//! use taskflow_rt::prelude::*;
//!
//! #[kernel]
//! fn scale(factor: f32, x: &mut f32) {
//!     *x *= factor;
//! }
//!
//! # fn main() -> taskflow_rt::Result<()> {
//! let mut x = Device::auto()?.zeros::<f32>(1000)?;
//! let mut flow = flow! {
//!     ones = fill(&mut x, 1.0);
//!     scale = scale(2.0, &mut x);
//!     ones -> scale;
//! }?;
//! Executor::new().run(&mut flow)?;
//! assert_eq!(x.to_vec()?, [2.0; 1000]);
//! # Ok(())
//! # }
//! ```

// Each group uses only those above it.
mod error;
mod large;
mod sync;

mod activity;
mod dag;
mod ptx;

mod cuda;

mod device;

mod profile;

mod executor;

mod data;

mod describe;

mod check;
mod plan;

mod optimise;

mod run;

mod task;

pub mod algorithms;
mod flow;

#[cfg(feature = "blas")]
pub mod blas;
mod doctor;

pub use data::{Buffer, Data, Host, Output, ReadGuard, Scalar, View, WriteGuard};
pub use device::{Device, DeviceInfo};
pub use doctor::{Diagnosis, Finding, KernelReport, Severity, doctor};
pub use error::{BoxError, Error, ErrorKind, Location, Result, ThreadId};
pub use executor::{Executor, Semaphore};
pub use flow::{
    Arm, Body, Choice, Condition, ControlHandle, Flow, FlowBuilder, Pipeline, Promise, Running,
    SubflowHandle, branch, nest, repeat, repeat_while, subflow, switch,
};
#[cfg(feature = "bytemuck")]
pub use gpu_kernels::Plain;
pub use gpu_kernels::half::{self, bf16, f16};
pub use gpu_kernels::kernel::Index;
pub use gpu_kernels::math::FloatExt;
pub use gpu_kernels::{
    Aligned, DeviceCopy, Zeroable, atomic, block, misc, shared, shared_array, thread, warp,
};
pub use profile::{Observer, Span, SpanKind};
pub use run::Optimiser;
/// std's macros work in kernels. They are here so that code for `cuda_std` only changes its imports.
#[doc(no_inline)]
pub use std::{assert_eq, assert_ne, print, println};
pub use task::capture::capture;
pub use task::closure::{
    Atomic, ClosureHandle, Indices, TransformHandle, Value, Whole, for_each, single, transform,
};
pub use task::foreign::{ForeignHandle, ForeignKernel, ForeignModule};
pub use task::routine::RoutineHandle;
pub use task::{
    Arg, CopyHandle, CpuHandle, Dim, FillHandle, Launch, Task, TaskHandle, TaskId, copy, cpu, fill,
    swap,
};

/// Turns a function into a kernel.
///
/// The function `name` then makes a [`Task`], whose handle `NameHandle` has a setter for each
/// parameter. A safe function is called once for each element of its `&T` and `&mut T` parameters:
///
/// | Parameter | Meaning | Argument |
/// |---|---|---|
/// | `T` | The same for every call | a `T`, or `&scalar` |
/// | `&T`, `&mut T` | This call's own element | `&data`, `&mut data` |
/// | `&[T]` | All the elements, to read | `&data` |
/// | `&[AtomicU32]` and its like | All the elements, to update | `&mut data` |
/// | [`Index`] | The element's position | none |
/// | `F` where `F: Fn(..)` | A closure | the closure |
///
/// An `unsafe fn` is a raw kernel. It takes values, slices, `*const T` and `*mut T`, finds its
/// place with [`thread`], and is given a [`Launch`] before its other arguments. A safe function that
/// takes a [`&Block`](block::Block) is a cooperative kernel: see [`block`].
///
/// | Option | Effect on a GPU |
/// |---|---|
/// | `fma` | `a * b + c` may be one operation |
/// | `fast_math` | That, and `f32` division, roots and elementary functions may be approximate |
/// | `max_threads = N` | A raw kernel's blocks have at most `N` threads |
/// | `min_blocks = N` | Registers are limited so that `N` blocks fit on a multiprocessor |
pub use taskflow_rt_macros::kernel;

/// Builds a [`Flow`] from tasks, `name = task;`, and edges, `a, b -> c -> d;`.
///
/// It yields a [`Result`] of a flow that has each task's handle as a field. Among the arguments of
/// a task, `name.output()` is the [`Output`] of a task above. A cycle, an unknown task, and a race
/// that shows in the source are compile errors.
///
/// These tasks have bodies, which hold tasks and edges of their own. Each `condition` is a
/// [`Condition`]. A method call, such as `.holding(&semaphore)`, may follow the last brace.
///
/// | Task | Stands for |
/// |---|---|
/// | `while condition { .. }` | [`repeat_while`] |
/// | `repeat condition { .. }` | [`repeat`] |
/// | `if condition { .. } else if condition { .. } else { .. }` | [`branch`] |
/// | `match condition { 0 \| 1 => { .. } 2..=5 => { .. } _ => { .. } }` | [`switch`] |
/// | `{ .. }` | [`nest`] |
///
/// With `#![infer_edges]` as its first line, a flow or a body [infers its
/// edges](FlowBuilder::infer_edges), and so do the bodies within it.
pub use taskflow_rt_macros::flow;

/// Compiles the kernels of a crate that uses no other macro of this one.
///
/// Write `taskflow_rt::kernels!();` once in a crate that makes kernel tasks only through closures,
/// [`fill`], [`swap`], copies of views, or another crate's generic kernels. In a library it also lets
/// kernels call the library's functions without their being `#[inline]`.
pub use taskflow_rt_macros::kernels;

/// Implements [`DeviceCopy`](trait@DeviceCopy) for a type whose fields all have it, and
/// [`Zeroable`] for a struct whose fields all have that.
pub use taskflow_rt_macros::DeviceCopy;

/// What most programs need.
pub mod prelude {
    pub use crate::block::{ALL, Atomics, Block, Matrix, SharedArray, SharedTile, Tile};
    pub use crate::{Aligned, bf16, f16};
    pub use crate::{Arm, Pipeline, Semaphore, branch, nest, repeat, repeat_while, swap, switch};
    pub use crate::{
        Atomic, Buffer, Data, Device, DeviceCopy, Executor, FloatExt, Flow, FlowBuilder, Host,
        Index, Indices, Launch, Scalar, TaskHandle, Value, View, Whole, copy, cpu, fill, for_each,
        kernel, shared_array, single, subflow, thread, transform,
    };
    pub use taskflow_rt_macros::flow;
}

/// The kinds of parameter, and the traits that match arguments to them.
///
/// Programs need these only to name the type of a closure's handle, or to be generic over
/// arguments.
pub mod param {
    pub use crate::algorithms::inputs::{Inputs, Mapping};
    pub use crate::flow::{Count, Dependencies, DependentCall};
    pub use crate::task::Outcome;
    pub use crate::task::capture::{CaptureArg, CaptureCall, CaptureParam, Recorded};
    pub use crate::task::closure::{
        ClosureArgs, ClosureCall, EachElement, ForEachArg, Giving, Once, SingleArg,
    };
    pub use crate::task::cpu_args::{
        Borrowing, Building, CpuArg, CpuArgs, CpuCall, CpuParam, HostSlice, HostSliceMut, Lent,
        LentMut, OutputMut, OutputRef, OutputTaken,
    };
    pub use crate::task::foreign::{ForeignArgs, Signature};
    pub use crate::task::routine::{Bind, Operands};
    pub use gpu_kernels::block::param::{
        AtomicsOf, BlockOf, MatrixOf, ReadTile, SharedOf, WriteTile,
    };
    pub use gpu_kernels::kernel::foreign::ForeignParam;
    pub use gpu_kernels::kernel::param::{
        Closure, ConstPointer, Exclusive, MutPointer, Only, Overwrite, Position, Read, Slice,
        Uniform, Write,
    };
    pub use gpu_kernels::kernel::sequence::{Overwrites, Reads, Sets, Updates};
    pub use gpu_kernels::{HasAtomic, SliceElement};
}

/// For the macros' output only.
#[doc(hidden)]
pub mod __private {
    pub use crate::flow::{Probe, ProbeAnything};
    pub use crate::task::Handle;
    /// Lets tests run on the host what a GPU runs for std's float methods.
    pub use gpu_kernels::math::bodies as math;
    pub use gpu_kernels::{kernel, registry};

    #[inline(always)]
    pub fn is_plain<T: crate::DeviceCopy>() {}
}
