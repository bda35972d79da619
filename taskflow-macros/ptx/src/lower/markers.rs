//! Answers the questions that `gpu_kernels` asks through intrinsics with no body.

use super::manifest::Instance;
use super::names;
use crate::llvm::{Function, Instruction, Module, Opcode, Value};
use std::collections::HashSet;

/// A kernel this short waits for memory, and gains from several elements to a thread. A longer one
/// would only get larger, and leave a GPU half empty at middling sizes.
const LIGHT_INSTRUCTIONS: usize = 200;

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

fn replace(calls: Vec<Instruction<'_>>, value: u64) -> bool {
    let any = !calls.is_empty();
    // SAFETY: each call is listed once.
    calls.into_iter().for_each(|call| unsafe { call.erase(call.integer(value)) });
    any
}

/// Replaces each call by `value`, and tells whether there was any.
pub(super) fn answer(module: &Module, marker: &str, value: u64) -> bool {
    replace(calls(module, marker), value)
}

/// `module` has been lightly optimised.
pub(super) fn decide_tiling(module: &Module, instance: &Instance) -> bool {
    let root = |name| module.function(name).expect("it is a root");
    let light = weight(root(&instance.one_call), &mut HashSet::new())
        .is_some_and(|weight| weight <= LIGHT_INSTRUCTIONS);
    let mut calls = calls(module, "worth_tiling");
    calls.retain(|call| call.function() == root(&instance.thread));
    replace(calls, light.into()) && light
}

/// The instructions of a function and of what it calls; `None` if they are too many, or have a loop.
fn weight<'m>(function: Function<'m>, seen: &mut HashSet<Function<'m>>) -> Option<usize> {
    if function.has_attribute("cold") || !seen.insert(function) {
        return Some(0);
    }
    let instructions = function.instructions();
    let mut total = Some(instructions.len()).filter(|&len| len <= LIGHT_INSTRUCTIONS)?;
    for instruction in instructions {
        if instruction.opcode() == Opcode::Phi && feeds_itself(instruction) {
            return None;
        }
        if let Some(callee) = instruction.callee().and_then(|callee| callee.as_function()) {
            total += weight(callee, seen)?;
        }
    }
    Some(total)
}

fn feeds_itself(phi: Instruction<'_>) -> bool {
    let (mut pending, mut seen) = (phi.operands(), HashSet::new());
    while let Some(input) = pending.pop() {
        if seen.insert(input) {
            pending.extend(input.as_instruction().iter().flat_map(|input| input.operands()));
        }
    }
    seen.contains(&*phi)
}

fn set_inlining(module: &Module, from: &str, to: &str) {
    for function in calls(module, "may_panic").into_iter().map(Instruction::function) {
        function.remove_attribute(from);
        function.add_attribute(to);
    }
}

/// Whether a kernel can panic is known only once it is optimised. Until then the intrinsics that
/// ask stay calls, so that their two cases do not get in the optimiser's way.
pub(super) fn hold_back_panic_tests(module: &Module) {
    set_inlining(module, "alwaysinline", "noinline");
}

/// `module` holds one optimised kernel, in which code that is `unseen` may come to stand. Returns
/// the answer.
pub(super) fn answer_panic_tests(module: &Module, unseen: bool) -> bool {
    let panics = module.function(names::PANIC).map(Function::calls).unwrap_or_default();
    let may_panic = unseen || panics.iter().any(|call| call.function().name() != names::ON_PANIC);
    set_inlining(module, "noinline", "alwaysinline");
    answer(module, "may_panic", may_panic.into());
    may_panic
}
