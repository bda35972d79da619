//! Decides whether an element-wise kernel gives a thread several elements.

use super::manifest::Instance;
use super::markers;
use crate::llvm::{Function, Instruction, Module, Opcode};
use std::collections::HashSet;

/// A kernel this short waits for memory, and gains from several elements to a thread. A longer one
/// would only get larger, and leave a GPU half empty at middling sizes.
const LIGHT_INSTRUCTIONS: usize = 200;

/// `module` has been lightly optimised.
pub(super) fn decide(module: &Module, instance: &Instance) -> bool {
    let root = |name| module.function(name).expect("it is a root");
    let light = weight(root(&instance.one_call), &mut HashSet::new())
        .is_some_and(|weight| weight <= LIGHT_INSTRUCTIONS);
    let mut calls = markers::calls(module, "worth_tiling");
    calls.retain(|call| call.function() == root(&instance.thread));
    markers::replace(calls, light.into()) && light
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
