//! What the PTX step calls in place of those operators of `half` that are not `#[inline]`, and so
//! have no bitcode. Each has the signature of the trait's method, and the same result.

use half::{bf16, f16};
use std::cmp::Ordering;

macro_rules! export {
    ($family:ident: $(fn $name:ident($($arg:ident: $ty:ty),*) -> $out:ty = $body:expr;)*) => {
        const _: () = {$(
            #[unsafe(export_name = math_symbol!($family, $name))]
            fn $name($($arg: $ty),*) -> $out {
                $body
            }
        )*};
    };
}

macro_rules! comparisons {
    ($half:ident) => {
        export! { $half:
            fn eq(a: &$half, b: &$half) -> bool = a.to_f32() == b.to_f32();
            fn lt(a: &$half, b: &$half) -> bool = a.to_f32() < b.to_f32();
            fn le(a: &$half, b: &$half) -> bool = a.to_f32() <= b.to_f32();
            fn gt(a: &$half, b: &$half) -> bool = a.to_f32() > b.to_f32();
            fn ge(a: &$half, b: &$half) -> bool = a.to_f32() >= b.to_f32();
            fn partial_cmp(a: &$half, b: &$half) -> Option<Ordering> =
                a.to_f32().partial_cmp(&b.to_f32());
        }
    };
}

comparisons!(f16);
comparisons!(bf16);

export! { bf16:
    fn neg(a: bf16) -> bf16 = bf16::from_bits(a.to_bits() ^ 0x8000);
    fn add(a: bf16, b: bf16) -> bf16 = bf16::from_f32(a.to_f32() + b.to_f32());
    fn sub(a: bf16, b: bf16) -> bf16 = bf16::from_f32(a.to_f32() - b.to_f32());
    fn mul(a: bf16, b: bf16) -> bf16 = bf16::from_f32(a.to_f32() * b.to_f32());
    fn div(a: bf16, b: bf16) -> bf16 = bf16::from_f32(a.to_f32() / b.to_f32());
    fn rem(a: bf16, b: bf16) -> bf16 = bf16::from_f32(a.to_f32() % b.to_f32());
}
