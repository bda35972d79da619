//! Memory that the threads of a block share, in raw kernels.

use crate::DeviceCopy;
use crate::intrinsics::{self, here};
use crate::type_key::key_of;

/// `shared_array![T; N]` is a `*mut T` to `N` uninitialised elements that the block shares.
///
/// Each place in the source has an array of its own, and so has each generic instance.
#[macro_export]
macro_rules! shared_array {
    ($element:ty; $len:expr) => {
        $crate::shared::allocate::<[$element; $len], _>(|| ()).cast::<$element>()
    };
}

/// The closure's type is what tells one place from another.
#[doc(hidden)]
#[inline(always)]
#[track_caller]
pub fn allocate<T, Site: Fn()>(_: Site) -> *mut T {
    // SAFETY: it does nothing.
    unsafe { intrinsics::raw_only() };
    intrinsics::shared(key_of::<Site>(), size_of::<T>(), align_of::<T>(), here()).cast()
}

/// The block's uninitialised dynamic shared memory, aligned to 16 bytes. The launch sets its size.
#[inline(always)]
#[track_caller]
pub fn dynamic_shared_mem<T>() -> *mut T {
    // SAFETY: it only returns an address.
    unsafe {
        intrinsics::raw_only();
        intrinsics::dynamic_shared(here()).cast()
    }
}

/// The bytes of [`dynamic_shared_mem`].
#[inline(always)]
pub fn dynamic_smem_size() -> u32 {
    // SAFETY: it only reads the launch's shape.
    unsafe { intrinsics::raw_dynamic_shared_bytes() }
}

/// Whether the GPU has `cp.async`. An older one copies at once instead.
#[inline(always)]
fn copies_in_background() -> bool {
    intrinsics::architecture() >= 80
}

/// Starts to copy 4, 8 or 16 bytes from a buffer to shared memory, past the registers.
///
/// # Safety
///
/// `to` is shared memory and `from` is a buffer's, and both are aligned to the size of `T`. Nothing
/// touches `to` or writes `from` until [`commit_async`] and then [`wait_async`] have covered this.
#[inline(always)]
pub unsafe fn copy_async<T: DeviceCopy>(to: *mut T, from: *const T) {
    // SAFETY: the caller's promise.
    unsafe {
        intrinsics::raw_only();
        start_copy(to, from);
    }
}

/// # Safety
///
/// That of [`copy_async`].
#[inline(always)]
pub(crate) unsafe fn start_copy<T: Copy>(to: *mut T, from: *const T) {
    const {
        assert!(matches!(size_of::<T>(), 4 | 8 | 16), "an asynchronous copy moves 4, 8 or 16 bytes")
    };
    let (near, far) = (to.cast(), from.cast_mut().cast());
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<T>() {
            _ if !copies_in_background() => *to = *from,
            4 => intrinsics::copy_async_4(near, far),
            8 => intrinsics::copy_async_8(near, far),
            _ => intrinsics::copy_async_16(near, far),
        }
    }
}

/// Waits for all the copies that this thread has started.
#[inline(always)]
pub(crate) fn finish_copies() {
    if copies_in_background() {
        // SAFETY: it touches no memory.
        unsafe { intrinsics::sync_copies() }
    }
}

/// Makes one group of the copies that this thread has started since the last call.
#[inline(always)]
pub fn commit_async() {
    if copies_in_background() {
        // SAFETY: it touches no memory.
        unsafe { intrinsics::raw_commit_async() }
    }
}

/// Waits until only this thread's last `PENDING` groups of copies can be unfinished. Other threads
/// see the data after a barrier.
#[inline(always)]
pub fn wait_async<const PENDING: u32>() {
    if copies_in_background() {
        // SAFETY: it touches no memory, and the count is a constant.
        unsafe { intrinsics::raw_wait_async(PENDING) }
    }
}
