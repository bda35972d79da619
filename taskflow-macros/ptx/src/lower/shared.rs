//! Static shared memory.

use super::markers;
use crate::llvm::{Module, Scalar};
use std::collections::HashMap;

/// The most static shared memory that a kernel may declare.
const LIMIT: usize = 48 << 10;

/// Replaces each request for a shared array by a variable. LLVM has folded the requests' keys.
pub(super) fn allocate(module: &Module) -> Result<(), String> {
    let mut arrays = HashMap::new();
    for call in markers::calls(module, "shared") {
        let arguments: Option<Vec<_>> =
            call.arguments().iter().take(3).map(|value| value.as_integer()).collect();
        let Some(&[key, size, align]) = arguments.as_deref() else {
            return Err("LLVM did not fold the key of a shared array".to_owned());
        };
        let array =
            *arrays.entry(key).or_insert_with(|| module.add_shared(size.max(1), align as u32));
        // SAFETY: `calls` lists each call once.
        unsafe { call.erase(Some(array)) };
    }
    Ok(())
}

/// The bytes that one kernel's module declares. LLVM does not check the limit,
/// and the driver would only refuse the module at run time.
pub(super) fn size(module: &Module, kernel: &str) -> Result<u32, String> {
    let shared = module
        .variables()
        .into_iter()
        .filter(|v| v.scalar() == Scalar::Pointer { space: Scalar::SHARED });
    match shared.filter_map(|variable| Some(variable.initializer()?.size())).sum() {
        size @ ..=LIMIT => Ok(size as u32),
        size => Err(format!(
            "kernel `{kernel}` declares {size} bytes of shared memory, but the limit is {LIMIT}"
        )),
    }
}
