//! Sends the calls of a host's math library to the bodies in `gpu_kernels::math::bodies`.

use super::names;
use crate::llvm::{Function, Module, Scalar};

/// The functions that have a body in both widths. LLVM's intrinsics have the same names as C's.
const ACCURATE: [&str; 29] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "pow", "cbrt",
    "hypot", "fdim", "ldexp", "erf", "erfc", "tgamma",
];

/// Those that also have an approximate body for `f32`.
const APPROXIMATE: [&str; 10] =
    ["sin", "cos", "tan", "exp", "exp2", "exp10", "log", "log2", "log10", "pow"];

/// Renames the declarations, which leaves the bodies to be fetched like any other crate's code.
/// With `fast`, `f32` gets the hardware's approximations.
///
/// This runs before any optimisation, so LLVM never sees a call that it could turn into another.
pub(super) fn redirect(module: &mut Module, fast: bool) {
    // The host's optimiser may have left vector forms.
    let of_vectors = |function: &Function<'_>| {
        let name = function.name();
        intrinsic(&name).is_some_and(|(_, width)| width.starts_with('v'))
    };
    let calls = module.functions().into_iter().filter(of_vectors).flat_map(Function::calls);
    let callers: Vec<_> = calls.map(|call| call.function().name()).collect();
    if !callers.is_empty() {
        module.run_on("scalarizer", |function| callers.contains(&function.name()));
    }

    for function in module.functions().into_iter().filter(|function| !function.is_defined()) {
        if let Some(body) = body(function, fast).or_else(|| half_operator(&function.name())) {
            function.redirect_to(&body);
        }
    }
}

/// The function and the type of an intrinsic such as `llvm.sin.f32`, if that function has bodies.
fn intrinsic(symbol: &str) -> Option<(&str, &str)> {
    symbol.strip_prefix("llvm.")?.split_once('.').filter(|(name, _)| ACCURATE.contains(name))
}

/// The body in `gpu_kernels::math::halves` of a method such as `<half::bfloat::bf16 as Mul>::mul`.
fn half_operator(symbol: &str) -> Option<String> {
    let path = names::readable(symbol);
    let (half, rest) = path.strip_prefix("<half::")?.split_once(" as core::")?;
    let (operator, method) = rest.split_once(">::")?;
    let (_, half) = half.split_once("::")?;
    let has_body = match operator.strip_prefix("ops::arith::") {
        Some(name) => half == "bf16" && name.to_lowercase() == method && !name.contains("Assign"),
        None => matches!(operator, "cmp::PartialEq" | "cmp::PartialOrd") && method != "ne",
    };
    has_body.then(|| names::math_symbol(half, method))
}

/// The symbol of the body that does this declaration's work.
fn body(function: Function<'_>, fast: bool) -> Option<String> {
    let symbol = function.name();
    let (name, single) = match intrinsic(&symbol) {
        Some((name, "f32" | "f32.i32")) => (name, true),
        Some((name, "f64" | "f64.i32")) => (name, false),
        Some(_) => return None,
        None if ACCURATE.contains(&symbol.as_str()) => (symbol.as_str(), false),
        None => (symbol.strip_suffix('f').filter(|name| ACCURATE.contains(name))?, true),
    };
    let (family, float) = match single {
        true if fast && APPROXIMATE.contains(&name) => ("approximate", Scalar::F32),
        true => ("f32", Scalar::F32),
        false => ("f64", Scalar::F64),
    };
    // Another C library may have, say, a `log` that takes a message.
    (function.parameters().first()?.scalar() == float).then(|| names::math_symbol(family, name))
}
