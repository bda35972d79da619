//! The keys of a radix sort.

use super::source::Store;
use crate::DeviceCopy;
use crate::kernel::sequence::Sequence;
use half::{bf16, f16};

/// A key that is sorted by its bits: an integer, or a float, in the order of `total_cmp`.
///
/// # Safety
///
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number, so it has no radix sort",
    note = "use `sort_by` or `sort_by_key_with`, which take a comparator"
)]
pub unsafe trait SortKey: DeviceCopy {
    /// An unsigned number with the same order.
    #[doc(hidden)]
    type Bits: Ord + Copy + Send;
    /// The key whose bits are all set.
    #[doc(hidden)]
    const LAST: Self;
    #[doc(hidden)]
    fn bits(self) -> Self::Bits;
    /// One byte of those, from the lowest on.
    #[doc(hidden)]
    fn digit(self, pass: u32) -> u32;
}

macro_rules! keys {
    ($($ty:ident $bits:ident = |$key:ident| $ordered:expr, last: $last:expr;)*) => {$(
        // SAFETY: this is that crate.
        unsafe impl SortKey for $ty {
            type Bits = $bits;
            const LAST: Self = $last;

            #[inline(always)]
            fn bits(self) -> $bits {
                let $key = self;
                $ordered
            }

            #[inline(always)]
            fn digit(self, pass: u32) -> u32 {
                u32::from(self.bits().wrapping_shr(pass.wrapping_mul(8)) as u8)
            }
        }
    )*};
}

macro_rules! integers {
    ($($unsigned:ident $signed:ident),*) => {
        keys! {$(
            $unsigned $unsigned = |key| key, last: $unsigned::MAX;
            $signed $unsigned = |key| (key ^ $signed::MIN).cast_unsigned(), last: $signed::MAX;
        )*}
    };
}

/// All the bits of a negative float are flipped, and the sign of any other.
macro_rules! floats {
    ($($float:ident $bits:ident $signed:ident),*) => {
        keys! {$(
            $float $bits = |key| {
                let bits = key.to_bits().cast_signed();
                (bits ^ (bits >> ($bits::BITS - 1) | $signed::MIN)).cast_unsigned()
            }, last: $float::from_bits($bits::MAX >> 1);
        )*}
    };
}

integers!(u8 i8, u16 i16, u32 i32, u64 i64, u128 i128, usize isize);
floats!(f16 u16 i16, bf16 u16 i16, f32 u32 i32, f64 u64 i64);

/// Keys alone, or with their values.
pub trait Records: Store {
    type Key: SortKey;
    type Value: DeviceCopy;

    fn keys(&self) -> Sequence<Self::Key>;

    fn values(&self) -> Option<Sequence<Self::Value>>;

    fn key(record: &Self::Item) -> Self::Key;
}

impl<K: SortKey> Records for Sequence<K> {
    type Key = K;
    type Value = ();

    #[inline(always)]
    fn keys(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn values(&self) -> Option<Sequence<()>> {
        None
    }

    #[inline(always)]
    fn key(&key: &K) -> K {
        key
    }
}

impl<K: SortKey, V: DeviceCopy> Records for (Sequence<K>, Sequence<V>) {
    type Key = K;
    type Value = V;

    #[inline(always)]
    fn keys(&self) -> Sequence<K> {
        self.0
    }

    #[inline(always)]
    fn values(&self) -> Option<Sequence<V>> {
        Some(self.1)
    }

    #[inline(always)]
    fn key(&(key, _): &(K, V)) -> K {
        key
    }
}
