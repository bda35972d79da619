//! Answers the questions that `gpu_kernels` asks through intrinsics with no body.

use super::names;
use crate::llvm::{Function, Instruction, Module, Value};

pub(super) fn calls<'m>(module: &'m Module, marker: &str) -> Vec<Instruction<'m>> {
    module.function(&names::intrinsic_symbol(marker)).map(Function::calls).unwrap_or_default()
}

/// Unlike [`calls`], this includes the invokes of a module that has not been adopted.
pub(super) fn uses<'m>(module: &'m Module, marker: &str) -> Vec<Value<'m>> {
    module
        .function(&names::intrinsic_symbol(marker))
        .map(|marker| marker.users())
        .unwrap_or_default()
}

/// Replaces these calls by `value`, and tells whether there was any.
pub(super) fn replace(calls: Vec<Instruction<'_>>, value: u64) -> bool {
    let any = !calls.is_empty();
    // SAFETY: each call is listed once.
    calls.into_iter().for_each(|call| unsafe { call.erase(call.integer(value)) });
    any
}

/// The same for each call of a marker.
pub(super) fn answer(module: &Module, marker: &str, value: u64) -> bool {
    replace(calls(module, marker), value)
}
