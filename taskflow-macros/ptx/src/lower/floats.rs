//! How floats are compiled, and the liberties that a kernel has asked LLVM to take with them.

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
    for instruction in module.instructions() {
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

/// A GPU's conversion from `f32` to 32 bits saturates and makes NaN zero, as `as` does. LLVM would
/// add four instructions to see to that.
pub(super) fn shorten_casts(module: &Module) {
    for (cast, native) in [("fptoui", "f2ui"), ("fptosi", "f2i")] {
        if let Some(cast) = module.function(&format!("llvm.{cast}.sat.i32.f32")) {
            cast.redirect_to(&format!("llvm.nvvm.{native}.rz"));
        }
    }
}
