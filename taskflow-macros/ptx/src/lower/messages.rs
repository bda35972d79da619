//! Recovers the fixed text of a panic's message.
//!
//! Formatting it on the GPU would put all of `core::fmt` into any kernel that can panic, so each
//! formatted value stays `{}`. How std lays a message out is not stable: where this does not
//! recognise it, the panic only has no message.

use super::constant::{self, Constant};
use super::names;
use crate::llvm::{Instruction, Opcode, Value};
use std::collections::{HashSet, VecDeque};

/// How far the search for a message's constant goes.
const MOST_VALUES: usize = 200;

/// The panics whose text is inside std, by the start of the function's name.
const KNOWN: [(&str, &str); 16] = [
    ("panic_bounds_check", "index out of bounds"),
    ("slice_", "range out of bounds"),
    ("len_mismatch_fail", "the slices' lengths differ"),
    ("panic_const_add", "attempt to add with overflow"),
    ("panic_const_sub", "attempt to subtract with overflow"),
    ("panic_const_mul", "attempt to multiply with overflow"),
    ("panic_const_neg", "attempt to negate with overflow"),
    ("panic_const_shl", "attempt to shift left with overflow"),
    ("panic_const_shr", "attempt to shift right with overflow"),
    ("panic_const_div_by_zero", "attempt to divide by zero"),
    ("panic_const_div", "attempt to divide with overflow"),
    ("panic_const_rem_by_zero", "attempt to calculate the remainder with a divisor of zero"),
    ("panic_const_rem", "attempt to calculate the remainder with overflow"),
    ("panic_misaligned", "misaligned pointer dereference"),
    ("panic_null", "null pointer dereference occurred"),
    ("abort", "aborted"),
];

/// The last part of the callee's path.
fn function(call: Instruction<'_>) -> Option<String> {
    let path = names::readable(&call.callee()?.name());
    Some(path.split("::<").next()?.rsplit("::").next()?.to_owned())
}

/// Whether the call's first two arguments are its message, as a `&str`.
pub(super) fn takes_text(call: Instruction<'_>) -> bool {
    function(call).is_some_and(|name| matches!(&*name, "expect_failed" | "unwrap_failed"))
}

/// `arguments` are the call's, without its `Location`.
pub(super) fn of(call: Instruction<'_>, arguments: &[Value<'_>]) -> Option<String> {
    let function = &*function(call)?;
    if let Some((_, text)) = KNOWN.iter().find(|(start, _)| function.starts_with(start)) {
        return Some((*text).to_owned());
    }
    match (function, arguments) {
        ("unwrap_failed", []) => Some("called `Option::unwrap()` on a `None` value".to_owned()),
        ("assert_failed", [kind, _, _, message @ ..]) => {
            let relation = if kind.as_integer() == Some(1) { "!=" } else { "==" };
            let more = search(message).map(|text| format!(": {text}")).unwrap_or_default();
            Some(format!("assertion `left {relation} right` failed{more}"))
        }
        (_, [address, len, ..]) if len.as_integer().is_some() => {
            constant::string(*address, len.as_integer()? as usize)
        }
        _ if takes_text(call) => None,
        _ => search(arguments),
    }
}

/// The nearest constant that flows into these values and reads as a format string.
fn search(values: &[Value<'_>]) -> Option<String> {
    let (mut queue, mut seen) = (VecDeque::from_iter(values.iter().copied()), HashSet::new());
    while let Some(value) = queue.pop_front().filter(|_| seen.len() < MOST_VALUES) {
        match value.as_instruction() {
            _ if !seen.insert(value) => {}
            Some(slot) if slot.opcode() == Opcode::Alloca => {
                queue.extend(slot.users().iter().flat_map(|user| user.operands()))
            }
            Some(instruction) => queue.extend(instruction.arguments()),
            None => {
                if let Some(text) =
                    Constant::at(value).and_then(|constant| format_string(&constant))
                {
                    return Some(text);
                }
            }
        }
    }
    None
}

fn format_string(constant: &Constant<'_>) -> Option<String> {
    let bytes = &constant.bytes;
    if constant.pointer(0).is_some() {
        // Before Rust 1.93: the pieces between the values.
        let pieces = (0..bytes.len() / 16).map(|piece| {
            if constant.word(2 * piece + 1)? == 0 {
                Some(String::new())
            } else {
                constant.string(2 * piece)
            }
        });
        return Some(
            pieces
                .collect::<Option<Vec<_>>>()
                .filter(|_| bytes.len().is_multiple_of(16))?
                .join("{}"),
        );
    }
    template(bytes)
        .or_else(|| String::from_utf8(bytes.clone()).ok())
        .filter(|text| !text.is_empty() && !text.contains('\0'))
}

/// From Rust 1.93: pieces after their lengths, and placeholders with their options, up to a NUL.
fn template(mut bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    loop {
        let (&code, rest) = bytes.split_first()?;
        let (len, rest) = match code {
            0 => return rest.is_empty().then_some(text),
            1..0x80 => (usize::from(code), rest),
            0x80 => rest
                .split_first_chunk()
                .map(|(len, rest)| (usize::from(u16::from_le_bytes(*len)), rest))?,
            _ => {
                text.push_str("{}");
                let options =
                    [4, 2, 2, 2].iter().enumerate().filter(|(bit, _)| code >> bit & 1 == 1);
                (0, rest.get(options.map(|(_, size)| size).sum()..)?)
            }
        };
        let (piece, rest) = rest.split_at_checked(len)?;
        text.push_str(str::from_utf8(piece).ok()?);
        bytes = rest;
    }
}
