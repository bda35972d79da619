//! The little of LLVM's C API that the step needs. No other module calls LLVM.
//!
//! # Why the calls are sound
//!
//! - The context, with its types, constants and target machines, lives until the process ends.
//! - A [`Module`] owns its handle, and each [`Value`] borrows its module. Passes and linking, which
//!   delete values, take the module by `&mut`. Erasing a single instruction is `unsafe`.
//! - LLVM does not check that a value is of the kind that a function expects. [`Function`],
//!   [`Variable`], [`Global`] and [`Instruction`] are made only after asking it.

/// Calls a function of the C API.
macro_rules! llvm {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::llvm::api::loaded().$function;
        // SAFETY: the handles are live and of the right kind, as this module's header argues, and
        // every other pointer comes from a reference that outlives the call.
        #[allow(unused_unsafe, reason = "calls nest")]
        let result = unsafe { function($($argument),*) };
        result
    }};
}

mod api;
mod builder;
mod context;
mod debug;
mod global;
mod instruction;
mod module;
mod value;

pub(crate) use builder::Builder;
pub(crate) use context::{Arch, Context};
pub(crate) use debug::DebugNode;
pub(crate) use global::{Function, Global, Variable};
pub(crate) use instruction::{Instruction, Opcode, Ordering};
pub(crate) use module::{Module, Returns};
pub(crate) use value::{Scalar, Value};
