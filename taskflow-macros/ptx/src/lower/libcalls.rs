//! Operations that the back end lacks or gets wrong become calls. The arithmetic then comes from the
//! bitcode of the toolchain's `compiler_builtins`, printing from `gpu_kernels`, and the rest from here.

use super::names;
use crate::llvm::{Builder, Instruction, Module, Opcode, Returns, Scalar};

pub(super) fn lower(module: &mut Module) -> Result<(), String> {
    // The host's optimiser may have left vector forms of these operations.
    module.run_on("scalarizer", |function| {
        function.instructions().iter().any(|instruction| {
            instruction.opcode() == Opcode::FloatRemainder && instruction.scalar() == Scalar::Other
        })
    });
    for instruction in module.instructions() {
        if let Some(name) = replacement(instruction) {
            let arguments = instruction.arguments();
            let function = module.declare(&name, &arguments, Returns::Like(*instruction));
            let call = Builder::before(instruction).call(function, &arguments);
            // SAFETY: the loop visits each instruction once.
            unsafe { instruction.erase(Some(*call)) };
        }
    }
    for function in module.functions().into_iter().filter(|function| !function.is_defined()) {
        let name = function.name();
        let sse = name
            .strip_prefix("llvm.")
            .map(|rest| format!("taskflow.{rest}"))
            .filter(|ours| SSE.contains(&format!("@{ours}(")));
        if let Some(body) = sse.or_else(|| {
            (names::readable(&name) == "std::io::stdio::_print").then(|| names::PRINT.to_owned())
        }) {
            function.redirect_to(&body);
        }
    }
    if module
        .functions()
        .iter()
        .any(|function| !function.is_defined() && function.name().starts_with("taskflow.x86."))
    {
        module.link_text(SSE)?;
    }
    for name in ["memcmp", "bcmp"] {
        if module.function(name).is_some_and(|function| !function.is_defined()) {
            module.link_text(&COMPARE.replace("NAME", name))?;
        }
    }
    Ok(())
}

/// The function that must do this instruction's work.
pub(super) fn replacement(instruction: Instruction<'_>) -> Option<String> {
    let float = |scalar| match scalar {
        Scalar::F32 => Some("sf"),
        Scalar::F64 => Some("df"),
        _ => None,
    };
    let wide = Scalar::Int { bits: 128 };
    let (from, to) = (instruction.arguments().first()?.scalar(), instruction.scalar());
    let callee = instruction.callee().map(|callee| callee.name()).unwrap_or_default();
    let calls = |intrinsic| callee.starts_with(intrinsic);

    Some(match instruction.opcode() {
        // The back end divides, truncates and multiplies, which is not exact.
        Opcode::FloatRemainder => if to == Scalar::F32 { "fmodf" } else { "fmod" }.to_owned(),
        Opcode::SignedToFloat if from == wide => format!("__floatti{}", float(to)?),
        Opcode::UnsignedToFloat if from == wide => format!("__floatunti{}", float(to)?),
        // These two saturate, as Rust's casts do.
        opcode if to == wide && (opcode == Opcode::FloatToSigned || calls("llvm.fptosi.sat.")) => {
            format!("__fix{}ti", float(from)?)
        }
        opcode
            if to == wide && (opcode == Opcode::FloatToUnsigned || calls("llvm.fptoui.sat.")) =>
        {
            format!("__fixuns{}ti", float(from)?)
        }
        Opcode::Call if calls("llvm.powi.") => format!("__powi{}2", float(to)?),
        _ => return None,
    })
}

const SSE: &str = include_str!("sse.ll");

const COMPARE: &str = "
define i32 @NAME(ptr %left, ptr %right, i64 %len) nounwind {
start:
    br label %test
test:
    %at = phi i64 [0, %start], [%next, %compare]
    %end = icmp eq i64 %at, %len
    br i1 %end, label %done, label %compare
compare:
    %left.at = getelementptr i8, ptr %left, i64 %at
    %right.at = getelementptr i8, ptr %right, i64 %at
    %left.byte = load i8, ptr %left.at
    %right.byte = load i8, ptr %right.at
    %left.wide = zext i8 %left.byte to i32
    %right.wide = zext i8 %right.byte to i32
    %difference = sub i32 %left.wide, %right.wide
    %next = add i64 %at, 1
    %same = icmp eq i32 %difference, 0
    br i1 %same, label %test, label %done
done:
    %result = phi i32 [0, %test], [%difference, %compare]
    ret i32 %result
}";
