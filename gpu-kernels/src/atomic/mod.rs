//! Float atomics, and atomics with a scope. The names are those of Rust-CUDA's `cuda_std`.
//!
//! std's atomics work in kernels too, with device scope. On a GPU, adding to an `f32` in a buffer
//! flushes subnormal numbers to zero.

pub mod mid;

use crate::intrinsics;
use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{self, Ordering};

mod sealed {
    pub trait Sealed {}
}

/// The threads for which an operation is atomic: [`BlockScope`], [`DeviceScope`] or [`SystemScope`].
pub trait Scope: sealed::Sealed + 'static {
    /// The same address, marked for the PTX step. Atomics trust that, so the trait is sealed.
    #[doc(hidden)]
    fn tag<T>(address: *mut T) -> *mut T;
    /// Orders this thread's accesses for the others in the scope. `Relaxed` does nothing.
    fn fence(order: Ordering);
}

macro_rules! scopes {
    ($($(#[$doc:meta])* $name:ident: $tag:path, $fence:ident, $sequential:ident;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl sealed::Sealed for $name {}

        impl Scope for $name {
            #[inline(always)]
            fn tag<T>(address: *mut T) -> *mut T {
                $tag(address.cast::<u8>()).cast()
            }

            #[inline(always)]
            fn fence(order: Ordering) {
                // SAFETY: a fence touches no memory.
                unsafe {
                    match order {
                        Ordering::Relaxed => {}
                        Ordering::SeqCst => intrinsics::$sequential(),
                        _ => intrinsics::$fence(),
                    }
                }
            }
        }
    )*};
}

scopes! {
    /// The threads of one block.
    BlockScope: intrinsics::block_scope, block_fence, block_fence_sc;
    /// The threads of one device.
    DeviceScope: std::convert::identity, device_fence, device_fence_sc;
    /// The threads of every device, and the host's.
    SystemScope: intrinsics::system_scope, system_fence, system_fence_sc;
}

/// An atomic `T`, with the size and the valid values of a `T`. Its methods are those of std's.
#[repr(transparent)]
pub struct Scoped<T, S>(UnsafeCell<T>, PhantomData<S>);

// SAFETY: it changes only by atomic operations, which on the CPU have no narrower scope. On a GPU,
// threads outside its scope can only be given one through `from_ptr`, which forbids that.
unsafe impl<T: Send, S> Sync for Scoped<T, S> {}

impl<T, S> Scoped<T, S> {
    /// An atomic that holds `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value), PhantomData)
    }

    /// The value.
    #[inline(always)]
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }

    /// The number at `address`, as an atomic.
    ///
    /// # Safety
    ///
    /// The address is valid for `'a` and aligned to the size of `T`. Every access that could
    /// overlap in time is atomic, and comes from a thread within the scope.
    #[inline(always)]
    pub unsafe fn from_ptr<'a>(address: *mut T) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.cast() }
    }
}

macro_rules! atomics {
    ($($ty:ident as $inner:ident: $kind:ident),*) => {$(
        #[allow(missing_docs, reason = "they are std's")]
        impl<S: Scope> Scoped<$ty, S> {
            #[inline(always)]
            fn inner(&self) -> &atomic::$inner {
                const { assert!(align_of::<$ty>() == align_of::<atomic::$inner>()) };
                // SAFETY: `tag` keeps the address, which is aligned, and is only ever accessed
                // atomically while it is shared.
                unsafe { atomic::$inner::from_ptr(S::tag(self.0.get()).cast()) }
            }

            #[inline(always)]
            pub fn load(&self, order: Ordering) -> $ty {
                atomics!(@from $kind $ty, self.inner().load(order))
            }

            #[inline(always)]
            pub fn store(&self, value: $ty, order: Ordering) {
                self.inner().store(atomics!(@to $kind value), order);
            }

            #[inline(always)]
            pub fn compare_exchange(&self, current: $ty, new: $ty, success: Ordering, failure: Ordering) -> Result<$ty, $ty> {
                match self.inner().compare_exchange(atomics!(@to $kind current), atomics!(@to $kind new), success, failure) {
                    Ok(old) => Ok(atomics!(@from $kind $ty, old)),
                    Err(old) => Err(atomics!(@from $kind $ty, old)),
                }
            }

            atomics!(@updates $kind $ty: swap fetch_and fetch_or fetch_xor);
            atomics!(@arithmetic $kind $ty);
        }

        impl<S: Scope> fmt::Debug for Scoped<$ty, S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.load(Ordering::Relaxed).fmt(f)
            }
        }
    )*};
    (@to integer $value:expr) => { $value };
    (@to $add:ident $value:expr) => { $value.to_bits() };
    (@from integer $ty:ident, $bits:expr) => { $bits };
    (@from $add:ident $ty:ident, $bits:expr) => { $ty::from_bits($bits) };
    (@updates $kind:ident $ty:ident: $($name:ident)*) => {$(
        #[inline(always)]
        pub fn $name(&self, value: $ty, order: Ordering) -> $ty {
            atomics!(@from $kind $ty, self.inner().$name(atomics!(@to $kind value), order))
        }
    )*};
    (@arithmetic integer $ty:ident) => { atomics!(@updates integer $ty: fetch_add fetch_sub fetch_min fetch_max); };
    (@arithmetic $add:ident $ty:ident) => {
        #[inline(always)]
        pub fn fetch_add(&self, value: $ty, order: Ordering) -> $ty {
            S::fence(if order == Ordering::Acquire { Ordering::Relaxed } else { order });
            // SAFETY: it is the address of a live, aligned float.
            let old = unsafe { intrinsics::$add(self.inner().as_ptr().cast(), value) };
            S::fence(if order == Ordering::Release { Ordering::Relaxed } else { order });
            old
        }

        #[inline(always)]
        pub fn fetch_sub(&self, value: $ty, order: Ordering) -> $ty {
            self.fetch_add(-value, order)
        }
    };
}

atomics!(u32 as AtomicU32: integer, i32 as AtomicI32: integer, f32 as AtomicU32: add_f32);
atomics!(u64 as AtomicU64: integer, i64 as AtomicI64: integer, f64 as AtomicU64: add_f64);

macro_rules! aliases {
    ($($prefix:ident)?, $scope:ident: $($ty:ident)*) => { aliases!(@each [$($prefix)?] $scope $($ty)*); };
    (@each $prefix:tt $scope:ident $($ty:ident)*) => { $(aliases!(@one $prefix $scope $ty);)* };
    (@one [$($prefix:ident)?] $scope:ident $ty:ident) => {
        pastey::paste! {
            #[doc = concat!("An atomic `", stringify!($ty), "` with [`", stringify!($scope), "`].")]
            pub type [<$($prefix)? Atomic $ty:upper>] = Scoped<$ty, $scope>;
        }
    };
}

aliases!(, DeviceScope: f32 f64);
aliases!(Block, BlockScope: u32 i32 u64 i64 f32 f64);
aliases!(System, SystemScope: u32 i32 u64 i64 f32 f64);
