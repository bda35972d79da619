//! Fences, float atomics, dynamic shared memory, asynchronous copies and printing.

use super::Address;
use crate::emulator;
use crate::words::Word;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

pub(super) const DECLARATIONS: &str = r#"
@dynamic_shared = external addrspace(3) global [0 x i8], align 16
@string_format = private constant [3 x i8] c"%s\00"
declare i32 @vprintf(ptr, ptr)
"#;

/// Adds by compare-and-swap. The caller passes the address of a live, aligned float.
macro_rules! add_on_cpu {
    ($atomic:ident, $float:ident, $address:ident, $value:ident) => {{
        let add = |bits| Some(($float::from_bits(bits) + $value).to_bits());
        // SAFETY: the caller's promise.
        let atomic = unsafe { $atomic::from_ptr($address.cast()) };
        let (Ok(old) | Err(old)) = atomic.fetch_update(Relaxed, Relaxed, add);
        $float::from_bits(old)
    }};
}

macro_rules! copy_async {
    ($cache:literal, $bytes:literal) => {
        concat!(
            "%near = addrspacecast ptr %to to ptr addrspace(3)
            %far = addrspacecast ptr %from to ptr addrspace(1)
            call void asm sideeffect \"cp.async.",
            $cache,
            ".shared.global [$0], [$1], ",
            $bytes,
            ";\",
                \"l,l,~{memory}\"(ptr addrspace(3) %near, ptr addrspace(1) %far)"
        )
    };
}

intrinsics! {
    fn block_fence_sc() { gpu: effect!("fence.sc.cta;"), cpu: fence(SeqCst) }
    fn device_fence_sc() { gpu: effect!("fence.sc.gpu;"), cpu: fence(SeqCst) }
    fn system_fence_sc() { gpu: effect!("fence.sc.sys;"), cpu: fence(SeqCst) }
    fn block_fence() { gpu: effect!("fence.acq_rel.cta;"), cpu: fence(AcqRel) }
    fn device_fence() { gpu: effect!("fence.acq_rel.gpu;"), cpu: fence(AcqRel) }
    fn system_fence() { gpu: effect!("fence.acq_rel.sys;"), cpu: fence(AcqRel) }

    /// Relaxed. The PTX step gives it a scope, as it does Rust's own atomics.
    fn add_f32(address: Address, value: f32) -> f32 {
        gpu: "%r = atomicrmw fadd ptr %address, float %value monotonic",
        cpu: add_on_cpu!(AtomicU32, f32, address, value),
    }
    fn add_f64(address: Address, value: f64) -> f64 {
        gpu: "%r = atomicrmw fadd ptr %address, double %value monotonic",
        cpu: add_on_cpu!(AtomicU64, f64, address, value),
    }

    /// `place` is a `Location`.
    fn dynamic_shared(place: Address) -> Address {
        gpu: "%r = addrspacecast ptr addrspace(3) @dynamic_shared to ptr",
        // SAFETY: the caller's promise.
        cpu: emulator::shared(0, emulator::position().grid.shared_bytes as usize, 16, unsafe { &*place.cast() }),
    }
    fn raw_dynamic_shared_bytes() -> u32 {
        gpu: r#"%r = call i32 asm "mov.u32 $0, %dynamic_smem_size;", "=r"()"#,
        cpu: emulator::position().grid.shared_bytes,
    }

    // These need compute capability 8.0. The caller passes addresses that are fit for the copy.
    // SAFETY: the caller's promise, each time.
    fn copy_async_4(to: Address, from: Address) { gpu: copy_async!("ca", 4), cpu: unsafe { to.copy_from(from, 4) } }
    // SAFETY: as above.
    fn copy_async_8(to: Address, from: Address) { gpu: copy_async!("ca", 8), cpu: unsafe { to.copy_from(from, 8) } }
    // SAFETY: as above.
    fn copy_async_16(to: Address, from: Address) { gpu: copy_async!("cg", 16), cpu: unsafe { to.copy_from(from, 16) } }
    fn raw_commit_async() { gpu: effect!("cp.async.commit_group;"), cpu: {} }
    /// `pending` must be a constant.
    fn raw_wait_async(pending: u32) { gpu: effect!("cp.async.wait_group $0;", "n", "i32 %pending"), cpu: _ = pending }

    fn sync_copies() { gpu: effect!("cp.async.wait_all;"), cpu: {} }
    /// Asks for whole 16-byte vectors to be brought into the cache. It needs compute capability 9.0.
    fn prefetch(address: Address, bytes: u32) {
        gpu: r#"%far = addrspacecast ptr %address to ptr addrspace(1)
                call void asm sideeffect "cp.async.bulk.prefetch.L2.global [$0], $1;", "l,r"(ptr addrspace(1) %far, i32 %bytes)"#,
        cpu: _ = (address, bytes),
    }

    /// Adds one to a `u64`, relaxed, for the first lane of a warp. The driver would combine a plain
    /// addition across the warp, and wait for its result at once; not so if the address could vary.
    fn take_ticket(counter: Address) -> u64 {
        gpu: r#"%far = addrspacecast ptr %counter to ptr addrspace(1)
                %r = call i64 asm sideeffect "{ .reg .u32 lane; .reg .u64 at; mov.u32 lane, %laneid; mad.wide.u32 at, lane, 8, $1; atom.relaxed.gpu.global.add.u64 $0, [at], 1; }", "=l,l"(ptr addrspace(1) %far)"#,
        // SAFETY: the caller passes the address of a live, aligned counter.
        cpu: unsafe { AtomicU64::from_ptr(counter.cast()) }.fetch_add(1, Relaxed),
    }

    /// Gives back a loop's index, at its top. The compilers then neither unroll the loop nor prepare
    /// its addresses outside it, both of which cost registers.
    fn keep_rolled(index: usize) -> usize {
        gpu: r#"%r = call i64 asm sideeffect ".pragma \22nounroll\22; mov.b64 $0, $1;", "=l,l"(i64 %index)"#,
        cpu: index,
    }

    /// Makes any bytes a number. Those that were not initialised become arbitrary.
    fn freeze(word: Word) -> u32 {
        gpu: "%r = freeze i32 %word",
        cpu: {
            let mut word = word;
            // SAFETY: the assembly does nothing, but stands for code that writes those bytes.
            unsafe {
                std::arch::asm!("/* {0} */", in(reg) word.as_mut_ptr(), options(nostack, preserves_flags));
                word.assume_init()
            }
        },
    }

    /// Sends a C string to the host's standard output.
    fn put_string(text: Address) {
        gpu: "%arguments = alloca ptr
              store ptr %text, ptr %arguments
              call i32 @vprintf(ptr @string_format, ptr %arguments)",
        cpu: { _ = text; unreachable!("the CPU prints through std") },
    }
}
