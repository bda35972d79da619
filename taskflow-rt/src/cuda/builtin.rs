//! The kernels of one thread that are written in PTX, so that they need no PTX step. Each of their
//! parameters is a word.

use super::{Function, Gpu};
use crate::error::Result;

/// The smallest of them.
pub(crate) const SIGNAL_PTX: &str = include_str!("signal.ptx");
/// The kernel that steers. With a null `failed` it does only the steps that are fused into it.
pub(crate) const STEER_PTX: &str = include_str!("steer.ptx");

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    Signal,
    Guard,
    Steer,
    Stamp,
    #[cfg_attr(not(feature = "blas"), allow(dead_code, reason = "it serves only cuBLAS"))]
    Decrement,
}

impl Gpu {
    /// The driver compiles it the first time that it is needed.
    pub(super) fn builtin(&'static self, kernel: Builtin) -> Result<Function> {
        let (ptx, entry) = match kernel {
            Builtin::Signal => (SIGNAL_PTX, "signal"),
            Builtin::Guard => (include_str!("guard.ptx"), "guard"),
            Builtin::Steer => (STEER_PTX, "steer"),
            Builtin::Stamp => (include_str!("stamp.ptx"), "stamp"),
            Builtin::Decrement => (include_str!("decrement.ptx"), "decrement"),
        };
        // The keys of the program's own kernels are hashes, so these small numbers are free.
        self.resident(kernel as u64, ptx, entry)
    }
}
