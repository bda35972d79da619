//! Reads Rust constants, which rustc emits as runs of bytes between pointers.

use crate::llvm::{Scalar, Value};
use std::collections::HashMap;

/// The memory of a constant or a static.
pub(super) struct Constant<'m> {
    /// Zero where a pointer or padding is.
    pub(super) bytes: Vec<u8>,
    pointers: HashMap<usize, Value<'m>>,
}

impl<'m> Constant<'m> {
    /// The constant that `address` is the start of.
    pub(super) fn at(address: Value<'m>) -> Option<Self> {
        let whole =
            address.as_variable().filter(|variable| variable.is_constant())?.initializer()?;
        let mut constant = Self { bytes: Vec::new(), pointers: HashMap::new() };
        for part in whole.as_struct().unwrap_or_else(|| vec![whole]) {
            if matches!(part.scalar(), Scalar::Pointer { .. }) {
                constant.pointers.insert(constant.bytes.len(), part);
            }
            constant.bytes.extend(part.as_bytes().unwrap_or_else(|| vec![0; part.size()]));
        }
        Some(constant)
    }

    /// The 8-byte integer at word `index`.
    pub(super) fn word(&self, index: usize) -> Option<usize> {
        let bytes = self.bytes.get(index * 8..)?.first_chunk()?;
        Some(u64::from_le_bytes(*bytes) as usize)
    }

    /// The pointer at word `index`.
    pub(super) fn pointer(&self, index: usize) -> Option<Value<'m>> {
        self.pointers.get(&(index * 8)).copied()
    }

    /// The string whose address and length start at word `index`.
    pub(super) fn string(&self, index: usize) -> Option<String> {
        string(self.pointer(index)?, self.word(index + 1)?)
    }
}

pub(super) fn string(address: Value<'_>, len: usize) -> Option<String> {
    String::from_utf8(Constant::at(address)?.bytes.get(..len)?.to_vec()).ok()
}
