//! Memory that the threads of a block share, in raw kernels.

use crate::intrinsics;
use crate::kernel::key_of;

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
pub fn allocate<T, Site: Fn()>(_: Site) -> *mut T {
    intrinsics::raw_shared(key_of::<Site>(), size_of::<T>(), align_of::<T>()).cast()
}
