//! The PTX step of `taskflow-rt`: compiles a crate's kernels with the LLVM inside stable rustc.
//!
//! Three rustc processes take part.
//!
//! 1. The **outer** one, which cargo started, calls [`run`] from a macro.
//! 2. A **child** repeats its command, but emits unoptimised LLVM bitcode.
//! 3. A **worker** compiles a stub whose only macro calls [`work`]. That turns the bitcode into
//!    PTX. It has a process of its own because LLVM's options are global and its errors are fatal.

mod command;
mod llvm;
mod lower;
mod outcome;
mod step;
mod upstream;
mod worker;

pub use outcome::{DeviceCode, KernelCode, Outcome, Splice};
pub use step::run;
pub use worker::work;
