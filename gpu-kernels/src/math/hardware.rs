//! The GPU's approximate instructions, as safe functions. [`intrinsics`] describes each.

use crate::intrinsics;

macro_rules! safe {
    ($($name:ident($float:ty) = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        pub(super) fn $name(x: $float) -> $float {
            // SAFETY: it is a pure function of any number.
            unsafe { intrinsics::$intrinsic(x) }
        }
    )*};
}

safe! {
    exp2(f32) = approximate_exp2;
    log2(f32) = approximate_log2;
    sin(f32) = approximate_sin;
    cos(f32) = approximate_cos;
    recip(f32) = approximate_recip;
    rsqrt(f32) = approximate_rsqrt;
    recip_seed(f64) = recip_seed;
    rsqrt_seed(f64) = rsqrt_seed;
}
