//! Questions and notes for the PTX step.

use super::Address;
use crate::emulator;

markers! {
    /// Folded before anything else, so that what only the CPU does is never looked at.
    fn on_gpu() -> bool { false }
    /// The compute capability that the PTX is for, such as 75.
    fn architecture() -> u32 { 90 }
    /// Whether anything in this kernel can panic, once it is optimised.
    fn may_panic() -> u32 { 1 }
    /// Whether this element-wise kernel is light enough to give a thread several elements.
    fn worth_tiling() -> bool { false }

    /// Atomic operations through the result need only be atomic within the block.
    fn block_scope(address: Address) -> Address { address }
    /// Atomic operations through the result must be atomic for the host and other GPUs too.
    fn system_scope(address: Address) -> Address { address }
    /// Nothing writes what is reached through the result while the kernel runs.
    fn read_only(address: Address) -> Address { address }
    /// The closure that is this function's type parameter must reach nothing that it could change.
    fn isolate(_witness: *const ()) {}

    /// The block's shared array for `key`. On the CPU, `place` is a `Location`.
    fn shared(key: u64, size: usize, align: usize, place: Address) -> Address {
        // SAFETY: every call that the CPU makes passes `here()`.
        emulator::shared(key, size, align, unsafe { &*place.cast() })
    }
}

/// Declares the one that other intrinsics' IR calls.
pub(super) const IR: &str = concat!("declare i32 @", symbol!(may_panic), "()\n");
