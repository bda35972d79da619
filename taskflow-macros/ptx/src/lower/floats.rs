//! The liberties that a kernel has asked LLVM to take with its floats.

use crate::llvm::{Module, Opcode, Scalar};

/// `gpu_kernels`' type of the same name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Floats {
    Strict,
    Fused,
    Fast,
}

/// LLVM's fast-math flags.
const RECIPROCAL: u32 = 1 << 4;
const CONTRACT: u32 = 1 << 5;
const APPROXIMATE: u32 = 1 << 6;

/// Not for our math library, whose error terms depend on each rounding.
pub(super) fn loosen(module: &Module, floats: Floats) {
    for instruction in module.functions().into_iter().flat_map(|function| function.instructions()) {
        let is_root =
            || instruction.callee().is_some_and(|callee| callee.name() == "llvm.sqrt.f32");
        let may_approximate = floats == Floats::Fast && instruction.scalar() == Scalar::F32;
        match instruction.opcode() {
            Opcode::FloatSumOrProduct if floats >= Floats::Fused => instruction.allow(CONTRACT),
            opcode if may_approximate && (opcode == Opcode::FloatQuotient || is_root()) => {
                instruction.allow(CONTRACT | RECIPROCAL | APPROXIMATE);
            }
            _ => {}
        }
    }
}
