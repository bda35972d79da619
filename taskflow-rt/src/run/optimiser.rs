//! When a flow is optimised.

use crate::error::{Result, fail};
use once_cell::sync::Lazy;

/// When a flow fuses kernels, drops copies and overlaps launches. No result depends on it.
///
/// `TASKFLOW_OPTIMISER=off`, `deferred` or `eager` sets the default.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Optimiser {
    /// Never: each task is a node of its own.
    Off,
    /// From the second run on, once another thread has compiled the fused kernels. No run waits for
    /// their compilation. It is the default.
    Deferred,
    /// Before the next run, which waits for the compiler.
    Eager,
}

impl Optimiser {
    pub(super) fn by_default() -> Result<Self> {
        static MODE: Lazy<Result<Optimiser>> = Lazy::new(|| {
            let value = std::env::var_os("TASKFLOW_OPTIMISER").unwrap_or_default();
            Ok(match &*value.to_string_lossy() {
                "off" => Optimiser::Off,
                "" | "deferred" => Optimiser::Deferred,
                "eager" => Optimiser::Eager,
                other => fail!(
                    Graph,
                    "TASKFLOW_OPTIMISER is `{other}`; set it to `off`, `deferred` or `eager`"
                ),
            })
        });
        MODE.clone()
    }
}
