//! Rejects closures that would carry a host address to a device, or a thread's value out of a phase.
//!
//! No trait bound can: `Copy + Send + 'static` admits a leaked reference, a function pointer and a
//! `&dyn`, and `Sync` admits an atomic. Debug information shows them all.

use super::markers;
use crate::llvm::{DebugNode, Function, Module};
use std::collections::HashSet;

/// DWARF's tags.
mod tag {
    pub(super) const MEMBER: u16 = 0x0d;
    pub(super) const POINTER: u16 = 0x0f;
    pub(super) const REFERENCE: u16 = 0x10;
    pub(super) const TYPE_PARAMETER: u16 = 0x2f;
}

/// The type that a witness function was instantiated with.
fn subject(witness: Function<'_>) -> Result<DebugNode<'_>, String> {
    let parts = witness.debug_info().map(DebugNode::parts).unwrap_or_default();
    let parameter = parts.into_iter().find(|part| part.tag() == tag::TYPE_PARAMETER);
    parameter
        .and_then(|parameter| parameter.parts().pop())
        .ok_or_else(|| "a kernel's closure has no debug information to check".to_owned())
}

/// The outermost member with a name of the user's. Members named `__0` are those of tuples, and a
/// capture by reference is `_ref__name`.
fn capture(path: &[String]) -> Option<String> {
    let member = path.iter().rev().find(|member| !member.starts_with("__"))?;
    Some(member.trim_start_matches("_ref__").replace("__", "."))
}

/// `witness` has one type parameter: the kernel's closures, in nested tuples.
pub(super) fn check(witness: Function<'_>, kernel: &str) -> Result<(), String> {
    let is_pointer =
        |node: DebugNode<'_>, _: &str| matches!(node.tag(), tag::POINTER | tag::REFERENCE);
    let Some(path) = path_to(subject(witness)?, &is_pointer, &mut HashSet::new()) else {
        return Ok(());
    };
    Err(match capture(&path) {
        Some(capture) => format!(
            "a closure given to `{kernel}` captures `{capture}`, which is or holds a reference or a \
             pointer. A host address means nothing on a device: capture a copy of the value, or \
             pass the data in a buffer",
        ),
        None => format!(
            "`{kernel}` was given a function pointer or a reference to a closure. A host address \
             means nothing on a device: pass the function or the closure itself"
        ),
    })
}

/// A phase of a cooperative kernel must not be able to leave anything behind for the body, which
/// would then differ between threads.
pub(super) fn check_phases(module: &Module) -> Result<(), String> {
    let is_mutable = |node: DebugNode<'_>, name: &str| {
        name.starts_with("UnsafeCell<") || (node.tag() == tag::MEMBER && name == "vtable")
    };
    let mut seen = HashSet::new();
    for call in markers::uses(module, "isolate") {
        let witness =
            call.operands()[0].as_function().ok_or("a phase's witness is not a constant")?;
        if let Some(path) = path_to(subject(witness)?, &is_mutable, &mut seen) {
            return Err(format!(
                "a phase of a cooperative kernel captures `{}`, which is or holds an atomic, a lock \
                 or a `dyn`. The threads could then disagree about a barrier: use a `Local`, \
                 `block.atomics` or an `&Atomics` parameter",
                capture(&path).unwrap_or_default()
            ));
        }
    }
    Ok(())
}

/// The members that lead to a type or a member that is `wanted`, innermost first.
fn path_to<'m>(
    node: DebugNode<'m>,
    wanted: &impl Fn(DebugNode<'m>, &str) -> bool,
    seen: &mut HashSet<usize>,
) -> Option<Vec<String>> {
    // This passes over type parameters, and over function items, which are pointers of no size.
    // Other types of no size count: a struct with an unsized tail is one.
    let holds_data = |&(_, bits): &(String, _)| bits > 0 || node.tag() != tag::POINTER;
    let (name, _) = node.as_type().filter(holds_data).filter(|_| seen.insert(node.id()))?;
    let mut path = match wanted(node, &name) {
        true => Vec::new(),
        false => node.parts().into_iter().find_map(|part| path_to(part, wanted, seen))?,
    };
    if node.tag() == tag::MEMBER {
        path.push(name);
    }
    Some(path)
}
