//! Marks the loads from data that no thread of the kernel writes.
//!
//! Both LLVM and the driver can then move them ahead of stores, and they use the read-only cache.

use super::markers;
use crate::llvm::{Instruction, Module, Opcode, Value};
use std::collections::HashSet;

/// The addresses that an instruction's result is made from; `None` if it makes none.
fn bases(instruction: Instruction<'_>) -> Option<Vec<Value<'_>>> {
    let mut operands = instruction.operands();
    match instruction.opcode() {
        Opcode::Offset => Some(vec![operands[0]]),
        Opcode::Phi => Some(operands),
        Opcode::Select => Some(operands.split_off(1)),
        _ => None,
    }
}

fn users(value: Value<'_>) -> impl Iterator<Item = Instruction<'_>> {
    value.users().into_iter().filter_map(Value::as_instruction)
}

/// The given addresses, and all that are made from nothing else.
fn derived(roots: Vec<Value<'_>>) -> HashSet<Value<'_>> {
    let (mut found, mut pending) = (HashSet::from_iter(roots.iter().copied()), roots);
    while let Some(address) = pending.pop() {
        let made = users(address).filter(|user| bases(*user).is_some()).map(|user| *user);
        pending.extend(made.filter(|made| found.insert(*made)));
    }
    // A loop's address is made from itself, so each counts until another source is seen.
    let mut doubted = Vec::from_iter(found.iter().copied());
    while let Some(address) = doubted.pop() {
        let bases = address.as_instruction().and_then(bases).unwrap_or_default();
        let is_foreign = |base: &Value<'_>| !found.contains(base) && *base != base.zero();
        if bases.iter().any(is_foreign) && found.remove(&address) {
            doubted.extend(users(address).map(|user| *user));
        }
    }
    found
}

pub(super) fn mark_loads(module: &Module) {
    let calls = markers::calls(module, "read_only");
    let addresses = derived(calls.iter().map(|call| **call).collect());
    for load in addresses.into_iter().flat_map(users) {
        if load.opcode() == Opcode::Load && load.ordering().is_none() {
            load.add_empty_metadata("invariant.load");
        }
    }
    // SAFETY: `calls` lists each call once.
    calls.into_iter().for_each(|call| unsafe { call.erase(Some(call.arguments()[0])) });
}
