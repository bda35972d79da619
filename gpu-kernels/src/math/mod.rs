//! Float functions for kernels, which have no math library to call.
//!
//! Unlike the rest of the crate, this code is not compiled into the user's. The PTX step takes it
//! from the bitcode that this crate keeps, and only for a kernel that needs it.
//!
//! It is written for a GPU: fused multiply-adds, selects before branches, and coefficients as
//! operands. It cannot panic, so its integer arithmetic wraps. It must not call a std method that
//! [`bodies`] stands in for.

/// The symbol under which the PTX step looks for a body.
macro_rules! math_symbol {
    ($family:ident, $name:ident) => {
        versioned!("__taskflow_math_", "_", stringify!($family), "_", stringify!($name))
    };
}

// Each group uses only those above it.
mod hardware;
mod real;

mod coefficients;
mod pair;

mod exp;
mod fast;
mod log;
mod parts;
mod reduce;

mod normal;
mod power;
mod trig;

mod bessel;
mod gamma;

pub mod bodies;
mod ext;
mod halves;

pub use ext::FloatExt;
