//! Operations that Rust cannot spell, each with its meaning on a GPU and on the CPU.
//!
//! The CPU meaning is the body of an exported function, which rustc therefore never inlines. The
//! GPU meaning is LLVM IR, which the PTX step links in its place. That step reads two things from
//! an intrinsic's name:
//!
//! - `raw_` at the start: only raw kernels may use it.
//! - `sync` or `fence` anywhere: other threads' writes become visible here.
//!
//! rustc may copy a barrier, shuffle or vote into both arms of a branch on which a warp diverges.
//! `barrier.sync`, `shfl.sync` and `vote.sync` allow that. `bar.sync` and the `.aligned` forms do
//! not, and must never be used here.

use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) type Address = *mut u8;
/// Four bytes of any value, padding included.
pub(crate) type Word = std::mem::MaybeUninit<u32>;

#[rustfmt::skip]
macro_rules! llvm_type {
    () => { "void" };
    (u32) => { "i32" };
    (Word) => { "i32" };
    (u64) => { "i64" };
    (usize) => { "i64" };
    (Address) => { "ptr" };
    (f32) => { "float" };
    (f64) => { "double" };
}

macro_rules! symbol {
    ($name:ident) => {
        concat!(
            "__taskflow_",
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_",
            env!("CARGO_PKG_VERSION_PATCH"),
            "_",
            stringify!($name)
        )
    };
}

macro_rules! llvm_parameters {
    () => { "" };
    ($arg:ident: $ty:tt $(, $args:ident: $tys:tt)*) => {
        concat!(llvm_type!($ty), " %", stringify!($arg) $(, ", ", llvm_type!($tys), " %", stringify!($args))*)
    };
}

/// An intrinsic's `gpu` instructions see its parameters by name and leave the result in `%r`.
macro_rules! intrinsics {
    ($(
        $(#[$doc:meta])*
        fn $name:ident($($arg:ident: $ty:tt),*) $(-> $result:tt)? { gpu: $gpu:expr, cpu: $cpu:expr $(,)? }
    )*) => {
        $(
            $(#[$doc])*
            #[unsafe(export_name = symbol!($name))]
            pub(crate) unsafe extern "C-unwind" fn $name($($arg: $ty),*) $(-> $result)? {
                $cpu
            }
        )*

        /// The GPU meaning of this module's intrinsics.
        pub(super) const IR: &str = concat!($(
            "define ", llvm_type!($($result)?), " @", symbol!($name),
            "(", llvm_parameters!($($arg: $ty),*), ") alwaysinline {\n", $gpu,
            "\nret ", llvm_type!($($result)?), $(intrinsics!(@result $result),)? "\n}\n",
        )*);
    };
    (@result $ty:tt) => { " %r" };
}

/// Intrinsics that have no IR, because the PTX step works out each call by itself.
macro_rules! markers {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? $cpu:block)*) => {$(
        $(#[$doc])*
        #[unsafe(export_name = symbol!($name))]
        pub(crate) extern "C-unwind" fn $name($($arg: $ty),*) $(-> $result)? $cpu
    )*};
}

/// Assembly that has effects, takes `$operands` and gives nothing.
macro_rules! effect {
    ($text:literal $(, $constraints:literal, $operands:literal)?) => {
        concat!("call void asm sideeffect \"", $text, "\", \"", $($constraints, ",",)? "~{memory}\"(", $($operands,)? ") convergent")
    };
}

macro_rules! register {
    ($name:literal) => {
        concat!("%r = call i32 @llvm.nvvm.read.ptx.sreg.", $name, "()")
    };
}

/// A pure instruction on the float `%x`. LLVM's own intrinsics for these change between releases.
macro_rules! unary {
    (f32, $instruction:literal) => {
        unary!("float", $instruction, ".f32", "=f,f")
    };
    (f64, $instruction:literal) => {
        unary!("double", $instruction, ".f64", "=d,d")
    };
    ($ty:literal, $instruction:literal, $suffix:literal, $registers:literal) => {
        concat!(
            "%r = call ",
            $ty,
            " asm \"",
            $instruction,
            $suffix,
            " $0, $1;\", \"",
            $registers,
            "\"(",
            $ty,
            " %x) nounwind willreturn memory(none)"
        )
    };
}

mod markers;
mod memory;
mod threads;
mod warps;

pub(crate) use {markers::*, memory::*, threads::*, warps::*};

/// The GPU meaning of every intrinsic, as one module in several parts.
pub(crate) const DEVICE_IR: &[&str] =
    &[IR, memory::DECLARATIONS, memory::IR, threads::IR, warps::IR, markers::IR];

intrinsics! {
    /// Reads a flag in device memory. A cached value will do: it only has to show what kernels
    /// that have ended wrote.
    fn read_flag(flag: Address) -> u32 {
        gpu: r#"%r = call i32 asm "ld.global.ca.u32 $0, [$1];", "=r,l"(ptr %flag)"#,
        // SAFETY: the caller passes the address of a live `AtomicU32`.
        cpu: unsafe { &*flag.cast::<AtomicU32>() }.load(Ordering::Relaxed),
    }
    /// Does nothing, but no memory access is moved across it.
    fn pin_accesses() { gpu: r#"call void asm sideeffect "", "~{memory}"()"#, cpu: {} }
    /// Ends the thread. A trap would end the whole CUDA context.
    fn exit() {
        gpu: r#"call void asm sideeffect "exit;", ""()"#,
        cpu: unreachable!("a panic on the CPU unwinds"),
    }

    /// `2ˣ` within 2 ulps. A subnormal result becomes zero.
    fn approximate_exp2(x: f32) -> f32 { gpu: unary!(f32, "ex2.approx.ftz"), cpu: flush(x.exp2()) }
    /// `log2(x)`, with an absolute error near 1. A subnormal `x` counts as zero.
    fn approximate_log2(x: f32) -> f32 { gpu: unary!(f32, "lg2.approx.ftz"), cpu: flush(x).log2() }
    /// The sine, with an absolute error that grows with `x`.
    fn approximate_sin(x: f32) -> f32 { gpu: unary!(f32, "sin.approx.ftz"), cpu: flush(x).sin() }
    /// The cosine, with an absolute error that grows with `x`.
    fn approximate_cos(x: f32) -> f32 { gpu: unary!(f32, "cos.approx.ftz"), cpu: x.cos() }
    /// `1 / x` within an ulp. Subnormals, given or produced, count as zero.
    fn approximate_recip(x: f32) -> f32 { gpu: unary!(f32, "rcp.approx.ftz"), cpu: flush(1.0 / flush(x)) }
    /// `1 / √x` within 2 ulps.
    fn approximate_rsqrt(x: f32) -> f32 { gpu: unary!(f32, "rsqrt.approx"), cpu: (1.0 / f64::from(x).sqrt()) as f32 }
    /// The upper word of `1 / x`. Subnormals, given or produced, count as zero.
    fn recip_seed(x: f64) -> f64 { gpu: unary!(f64, "rcp.approx.ftz"), cpu: upper_word(1.0 / upper_word(x)) }
    /// The upper word of `1 / √x`. A subnormal `x` counts as zero.
    fn rsqrt_seed(x: f64) -> f64 { gpu: unary!(f64, "rsqrt.approx.ftz"), cpu: upper_word(1.0 / upper_word(x).sqrt()) }
}

fn flush(x: f32) -> f32 {
    if x.is_subnormal() { 0.0_f32.copysign(x) } else { x }
}

fn upper_word(x: f64) -> f64 {
    if x.is_subnormal() { 0.0_f64.copysign(x) } else { f64::from_bits(x.to_bits() >> 32 << 32) }
}

/// The caller's `Location`, as intrinsics take it.
#[inline(always)]
#[track_caller]
pub(crate) fn here() -> Address {
    std::ptr::from_ref(std::panic::Location::caller()).cast_mut().cast()
}
