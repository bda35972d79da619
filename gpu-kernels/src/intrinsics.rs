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

use crate::emulator;
use std::sync::atomic::{AtomicU32, Ordering, fence};

type Address = *mut u8;

#[rustfmt::skip]
macro_rules! llvm_type {
    () => { "void" };
    (u32) => { "i32" };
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

        /// The GPU meaning of every intrinsic.
        pub(crate) const DEVICE_IR: &str = concat!($(
            "define ", llvm_type!($($result)?), " @", symbol!($name),
            "(", llvm_parameters!($($arg: $ty),*), ") alwaysinline {\n", $gpu,
            "\nret ", llvm_type!($($result)?), $(intrinsics!(@result $result),)? "\n}\n",
        )*);
    };
    (@result $ty:tt) => { " %r" };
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

intrinsics! {
    /// The block of an element-wise launch. The CPU walks ranges of elements instead.
    fn tile() -> u32 { gpu: register!("ctaid.x"), cpu: unreachable!("the CPU has no tiles") }
    /// The thread within [`tile`].
    fn place_in_tile() -> u32 { gpu: register!("tid.x"), cpu: unreachable!("the CPU has no tiles") }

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

    fn raw_thread_idx_x() -> u32 { gpu: register!("tid.x"), cpu: emulator::position().thread[0] }
    fn raw_thread_idx_y() -> u32 { gpu: register!("tid.y"), cpu: emulator::position().thread[1] }
    fn raw_thread_idx_z() -> u32 { gpu: register!("tid.z"), cpu: emulator::position().thread[2] }
    fn raw_block_idx_x() -> u32 { gpu: register!("ctaid.x"), cpu: emulator::position().block[0] }
    fn raw_block_idx_y() -> u32 { gpu: register!("ctaid.y"), cpu: emulator::position().block[1] }
    fn raw_block_idx_z() -> u32 { gpu: register!("ctaid.z"), cpu: emulator::position().block[2] }
    fn raw_block_dim_x() -> u32 { gpu: register!("ntid.x"), cpu: emulator::position().block_dim[0] }
    fn raw_block_dim_y() -> u32 { gpu: register!("ntid.y"), cpu: emulator::position().block_dim[1] }
    fn raw_block_dim_z() -> u32 { gpu: register!("ntid.z"), cpu: emulator::position().block_dim[2] }
    fn raw_grid_dim_x() -> u32 { gpu: register!("nctaid.x"), cpu: emulator::position().grid_dim[0] }
    fn raw_grid_dim_y() -> u32 { gpu: register!("nctaid.y"), cpu: emulator::position().grid_dim[1] }
    fn raw_grid_dim_z() -> u32 { gpu: register!("nctaid.z"), cpu: emulator::position().grid_dim[2] }
    fn raw_lane_id() -> u32 { gpu: register!("laneid"), cpu: emulator::position().lane() }

    fn raw_sync_threads() {
        gpu: r#"call void asm sideeffect "barrier.sync 0;", "~{memory}"() convergent"#,
        cpu: emulator::barrier(),
    }
    fn device_fence() {
        gpu: r#"call void asm sideeffect "fence.sc.gpu;", "~{memory}"()"#,
        cpu: fence(Ordering::SeqCst),
    }

    /// The `value` of the lane `from`.
    fn raw_shuffle(mask: u32, value: u32, from: u32) -> u32 {
        gpu: "%r = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %mask, i32 %value, i32 %from, i32 31)",
        cpu: emulator::exchange(mask, value)[from as usize % 32].unwrap_or(value),
    }
    /// A bit for each lane whose `vote` is not zero.
    fn raw_ballot(mask: u32, vote: u32) -> u32 {
        gpu: "%yes = icmp ne i32 %vote, 0
              %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %yes)",
        cpu: emulator::exchange(mask, vote)
            .iter()
            .rfold(0, |bits, vote| bits << 1 | u32::from(vote.is_some_and(|vote| vote != 0))),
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

/// The block's shared array for `key`. It has no IR: the PTX step makes a variable for each key.
#[unsafe(export_name = symbol!(raw_shared))]
pub(crate) extern "C-unwind" fn raw_shared(key: u64, size: usize, align: usize) -> Address {
    emulator::shared(key, size, align)
}
