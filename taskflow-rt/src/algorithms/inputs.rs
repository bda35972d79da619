//! The inputs of an algorithm that transforms them.

use crate::data::Data;
use crate::task::routine::{Bind, Operands};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::Portable;
use gpu_kernels::algorithms::fed::Feedable;
use gpu_kernels::algorithms::source::Mapped;
use gpu_kernels::kernel::sequence::Reads;

/// `&data`, or a tuple of up to eight, of whose elements `F` makes a `U`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the inputs of this transform",
    note = "pass `&data` or a tuple of those, and a closure that takes an element of each"
)]
pub trait Inputs<F, U>: Bind<Self::Operands> {
    /// The kinds of parameter that they fill.
    type Operands: Mapping<F, U>;
}

/// The kinds of parameter that such inputs fill.
///
/// # Safety
///
/// Only this crate implements it: there is a name for each input, and the source reads only those.
pub unsafe trait Mapping<F, U>: Operands {
    #[doc(hidden)]
    const NAMES: &'static [&'static str];
    #[doc(hidden)]
    fn source(self, map: F) -> impl Feedable<Item = U>;
}

impl<D: Data, U: DeviceCopy, F: Fn(D::Element) -> U + Portable> Inputs<F, U> for &D {
    type Operands = Reads<D::Element>;
}

// SAFETY: it has one name, and maps its one input.
unsafe impl<T: DeviceCopy, U: DeviceCopy, F: Fn(T) -> U + Portable> Mapping<F, U> for Reads<T> {
    const NAMES: &'static [&'static str] = &["inputs"];

    fn source(self, map: F) -> impl Feedable<Item = U> {
        Mapped(self.0, map)
    }
}

const NAMES: &[&str] = &[
    "inputs.0", "inputs.1", "inputs.2", "inputs.3", "inputs.4", "inputs.5", "inputs.6", "inputs.7",
];

macro_rules! tuples {
    ($($A:ident $a:ident),*) => {
        impl<$($A: Data,)* U: DeviceCopy, F> Inputs<F, U> for ($(&$A,)*)
        where
            F: Fn($($A::Element),*) -> U + Portable,
        {
            type Operands = ($(Reads<$A::Element>,)*);
        }

        // SAFETY: it has as many names as inputs, and maps those.
        unsafe impl<$($A: DeviceCopy,)* U: DeviceCopy, F> Mapping<F, U> for ($(Reads<$A>,)*)
        where
            F: Fn($($A),*) -> U + Portable,
        {
            const NAMES: &'static [&'static str] = NAMES.split_at([$(stringify!($a)),*].len()).0;

            fn source(self, map: F) -> impl Feedable<Item = U> {
                let ($($a,)*) = self;
                Mapped(($($a.0,)*), move |($($a,)*): ($($A,)*)| map($($a),*))
            }
        }
    };
}

gpu_kernels::for_each_arity!(tuples);
