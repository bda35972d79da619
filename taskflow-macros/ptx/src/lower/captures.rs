//! Rejects closures that would carry a host address to a device.
//!
//! No trait bound can: `Copy + Send + 'static` admits a leaked reference, a function pointer and a
//! `&dyn`. Debug information shows them all.

use crate::llvm::{DebugNode, Function};

/// DWARF's tags.
mod tag {
    pub(super) const MEMBER: u16 = 0x0d;
    pub(super) const POINTER: u16 = 0x0f;
    pub(super) const REFERENCE: u16 = 0x10;
    pub(super) const TYPE_PARAMETER: u16 = 0x2f;
}

/// `witness` has one type parameter: the kernel's closures, in nested tuples.
pub(super) fn check(witness: Function<'_>, kernel: &str) -> Result<(), String> {
    let parts = witness.debug_info().map(DebugNode::parts).unwrap_or_default();
    let closures = parts.into_iter().find(|part| part.tag() == tag::TYPE_PARAMETER);
    let closures =
        closures.ok_or_else(|| format!("kernel `{kernel}` has no debug information to check"))?;

    let Some(path) = closures.parts().into_iter().find_map(path_to_pointer) else { return Ok(()) };
    // Members named `__0` are those of tuples. A capture by reference is `_ref__name`.
    let capture = path.iter().rev().find(|member| !member.starts_with("__"));
    Err(match capture {
        Some(capture) => format!(
            "a closure given to `{kernel}` captures `{}`, which is or holds a reference or a \
             pointer. A host address means nothing on a device: capture a copy of the value, or \
             pass the data in a buffer",
            capture.trim_start_matches("_ref__").replace("__", ".")
        ),
        None => format!(
            "`{kernel}` was given a function pointer or a reference to a closure. A host address \
             means nothing on a device: pass the function or the closure itself"
        ),
    })
}

/// The members that lead to a pointer, innermost first.
fn path_to_pointer(node: DebugNode<'_>) -> Option<Vec<String>> {
    // This passes over type parameters, and over function items, which are pointers of no size.
    let (name, _) = node.as_type().filter(|&(_, bits)| bits > 0)?;
    if matches!(node.tag(), tag::POINTER | tag::REFERENCE) {
        return Some(Vec::new());
    }
    let mut path = node.parts().into_iter().find_map(path_to_pointer)?;
    if node.tag() == tag::MEMBER {
        path.push(name);
    }
    Some(path)
}
