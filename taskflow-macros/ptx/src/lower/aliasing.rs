//! Keeps memory accesses on their side of a barrier.
//!
//! rustc marks a `&mut` parameter `noalias`, which lets LLVM move or drop its accesses across any
//! call. On shared memory a barrier is exactly where other threads come to look.

use super::graph::Ancestors;
use super::names;
use crate::llvm::{Function, Module, Ordering};

/// Must run before inlining, which turns `noalias` into scopes in the callers.
pub(super) fn weaken_around_barriers(module: &Module) {
    let functions = module.functions();
    let barriers = functions.iter().copied().filter(|&function| synchronises(function));
    let reach_one = Ancestors::of(barriers.map(|function| *function));
    for function in functions.into_iter().filter(|&function| reach_one.contains(*function)) {
        function.remove_parameter_attribute("noalias");
        function.calls().into_iter().for_each(|call| call.remove_argument_attribute("noalias"));
        for instruction in function.instructions() {
            instruction.remove_argument_attribute("noalias");
            instruction.remove_metadata("noalias");
            instruction.remove_metadata("alias.scope");
        }
    }
}

fn synchronises(function: Function<'_>) -> bool {
    names::intrinsic(&function.name())
        .is_some_and(|name| name.contains("sync") || name.contains("fence"))
        || function.instructions().into_iter().any(|instruction| {
            instruction.ordering() > Some(Ordering::Relaxed) || instruction.is_indirect_call()
        })
}
