//! The symbol names that mean something to the step.

/// Starts the names that the step gives, which no Rust symbol can have.
const OURS: &str = "taskflow.";

/// Stands for a panic until [`connect`](super::panics::connect). Takes the `Location` or null,
/// and the message's address and length.
pub(super) const PANIC: &str = "taskflow.panic";
/// `gpu_kernels`' handler.
pub(super) const ON_PANIC: &str = "taskflow.on_panic";
/// A call of this marks inline assembly that is not ours.
pub(super) const HOST_ASSEMBLY: &str = "taskflow.host_assembly";
/// Starts the name of a static that is mutable or thread-local.
pub(super) const MUTABLE: &str = "taskflow.mutable.";

macro_rules! versioned {
    ($start:literal, $end:literal) => {
        concat!(
            $start,
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_",
            env!("CARGO_PKG_VERSION_PATCH"),
            $end
        )
    };
}

/// Starts the names of `gpu_kernels`' intrinsics.
const INTRINSIC: &str = versioned!("__taskflow_", "_");
/// Starts the names of `gpu_kernels`' math bodies.
const MATH: &str = versioned!("__taskflow_math_", "_");
/// What `gpu_kernels` has in place of std's `_print`.
pub(super) const PRINT: &str = versioned!("__taskflow_print_", "");

pub(super) fn ours(role: &str, number: usize) -> String {
    format!("{OURS}{role}.{number}")
}

pub(super) fn is_ours(name: &str) -> bool {
    name.starts_with(OURS)
}

pub(super) fn intrinsic_symbol(intrinsic: &str) -> String {
    format!("{INTRINSIC}{intrinsic}")
}

/// Which of `gpu_kernels`' intrinsics this is, if any.
pub(super) fn intrinsic(name: &str) -> Option<&str> {
    name.strip_prefix(INTRINSIC)
}

pub(super) fn math_symbol(family: &str, function: &str) -> String {
    format!("{MATH}{family}_{function}")
}

pub(super) fn is_math(name: &str) -> bool {
    name.starts_with(MATH)
}

/// A Rust path without its hash, or a C name as it is.
pub(super) fn readable(name: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(name))
}

/// The crate that a Rust symbol's path starts in.
pub(super) fn crate_of(name: &str) -> Option<String> {
    let path = format!("{:#}", rustc_demangle::try_demangle(name).ok()?);
    Some(path.trim_start_matches(['<', '&']).split("::").next()?.to_owned())
}

pub(super) fn is_standard(name: &str) -> bool {
    crate_of(name).is_some_and(|name| matches!(name.as_str(), "core" | "std" | "alloc" | "__rustc"))
}
