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
        versioned!("__taskflow_", "_", stringify!($name))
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

mod floats;
mod holes;
mod markers;
mod memory;
mod shuffles;
mod threads;
mod warps;

pub(crate) use {
    floats::*, holes::*, markers::*, memory::*, shuffles::Shuffle, threads::*, warps::*,
};

/// The GPU meaning of every intrinsic, as one module in several parts.
pub(crate) const DEVICE_IR: &[&str] = &[
    IR,
    floats::IR,
    holes::IR,
    memory::DECLARATIONS,
    memory::IR,
    threads::IR,
    shuffles::IR,
    warps::IR,
    markers::IR,
];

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
    /// The whole product. LLVM would multiply in 64 bits unless it widens both in the same block.
    fn multiply_wide(a: u32, b: u32) -> u64 {
        gpu: r#"%r = call i64 asm "mul.wide.u32 $0, $1, $2;", "=l,r,r"(i32 %a, i32 %b) nounwind willreturn memory(none)"#,
        cpu: u64::from(a) * u64::from(b),
    }
}

/// The caller's `Location`, as intrinsics take it.
#[inline(always)]
#[track_caller]
pub(crate) fn here() -> Address {
    std::ptr::from_ref(std::panic::Location::caller()).cast_mut().cast()
}
