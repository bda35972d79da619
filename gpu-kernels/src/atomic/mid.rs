//! Atomic operations on raw pointers, named for their type and scope.
//!
//! # Safety
//!
//! Every `unsafe` function here demands what [`Scoped::from_ptr`] does.

#![allow(clippy::missing_safety_doc, reason = "the module's header has it")]

use super::{BlockScope, DeviceScope, Scope, Scoped, SystemScope};
use std::sync::atomic::Ordering;

macro_rules! function {
    ($name:ident, $scope:ident, $ty:ident, ($($argument:ident),*) $(-> $result:ident)?, |$atomic:ident, $order:ident| $body:expr) => {
        #[doc = concat!("As on a [`Scoped`]`<", stringify!($ty), ", ", stringify!($scope), ">`.")]
        #[inline(always)]
        pub unsafe fn $name(address: *mut $ty, $order: Ordering, $($argument: $ty),*) $(-> $result)? {
            // SAFETY: the caller's promise.
            let $atomic = unsafe { Scoped::<$ty, $scope>::from_ptr(address) };
            $body
        }
    };
}

macro_rules! functions {
    ($($word:ident $scope:ident),*) => {$(
        pastey::paste! {
            #[doc = concat!("A fence with [`", stringify!($scope), "`].")]
            #[inline(always)]
            pub fn [<$word _thread_fence>](order: Ordering) {
                $scope::fence(order);
            }
        }
        functions!(@access $word $scope: 32 u32, 64 u64);
        functions!(@swap $word $scope: u32 i32 u64 i64 f32 f64);
        functions!(@updates $word $scope [u32 i32 u64 i64 f32 f64]: and or xor add sub);
        functions!(@updates $word $scope [u32 i32 u64 i64]: min max);
    )*};
    (@access $word:ident $scope:ident: $($bits:literal $ty:ident),*) => {
        pastey::paste! {$(
            function!([<atomic_load_ $bits _ $word>], $scope, $ty, () -> $ty, |atomic, order| atomic.load(order));
            function!([<atomic_store_ $bits _ $word>], $scope, $ty, (value), |atomic, order| atomic.store(value, order));
        )*}
    };
    (@swap $word:ident $scope:ident: $($ty:ident)*) => {
        pastey::paste! {$(
            function!([<atomic_fetch_exch_ $ty _ $word>], $scope, $ty, (value) -> $ty, |atomic, order| atomic.swap(value, order));

            /// Stores `new` if the value is `current`, and returns what it was.
            #[inline(always)]
            pub unsafe fn [<atomic_compare_and_swap_ $ty _ $word>](address: *mut $ty, current: $ty, new: $ty, order: Ordering) -> $ty {
                // SAFETY: the caller's promise.
                let atomic = unsafe { Scoped::<$ty, $scope>::from_ptr(address) };
                let (Ok(old) | Err(old)) = atomic.compare_exchange(current, new, order, on_failure(order));
                old
            }
        )*}
    };
    (@updates $word:ident $scope:ident $types:tt: $($operation:ident)*) => { $(functions!(@update $word $scope $operation $types);)* };
    (@update $word:ident $scope:ident $operation:ident [$($ty:ident)*]) => {
        pastey::paste! {$(
            function!([<atomic_fetch_ $operation _ $ty _ $word>], $scope, $ty, (value) -> $ty, |atomic, order| atomic.[<fetch_ $operation>](value, order));
        )*}
    };
}

/// A compare-and-swap that fails is only a load.
#[inline(always)]
fn on_failure(order: Ordering) -> Ordering {
    match order {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        order => order,
    }
}

functions!(block BlockScope, device DeviceScope, system SystemScope);
