//! What a kernel is, and how it is called.
//!
//! # The ABI
//!
//! A PTX entry has one parameter, an [`Args`]: a [`Header`], then one slot for each of the
//! kernel's parameters. Host and device are compiled from the same crate for the same target, so
//! they agree on its layout. The CPU device is given the address of the same bytes.

mod args;
pub mod builtin;
mod elementwise;
mod index;
mod info;
mod panic;
pub mod param;
mod raw;

pub use args::{Args, Grid, Header, Walk};
pub use elementwise::{THREADS, VECTOR_BYTES, blocks};
pub use index::Index;
pub use info::KernelInfo;
pub(crate) use info::key_of;
pub use panic::{PanicRecord, PanicReport};

use param::Param;

/// How a kernel is launched.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u64)]
pub enum Form {
    /// Once for each element of its element parameters, or once in all if it has none.
    Elementwise,
    /// Once for each thread of a grid that the caller chooses.
    Raw,
}

/// A function that runs on a device. `#[kernel]` implements it.
///
/// # Safety
///
/// For [`Form::Elementwise`], `call` must be safe for any valid items, and a kernel with element
/// parameters must have no [`param::Exclusive`] or [`param::Only`] ones.
pub unsafe trait Kernel: Sized + 'static {
    /// The name in error messages and in the PTX entry's name.
    const NAME: &'static str;
    /// The names of the parameters. Those past its end go by their numbers.
    const PARAMETERS: &'static [&'static str] = &[];
    /// How it is launched.
    const FORM: Form = Form::Elementwise;
    /// The parameters, as a list `(A, (B, ()))`.
    type Params: Param;

    /// The kernel's body.
    ///
    /// # Safety
    ///
    /// For a raw kernel, whatever its author demands.
    unsafe fn call(items: <Self::Params as Param>::Item<'_>);

    /// The kernel with its type erased. The crate in which this is instantiated gets its PTX.
    #[inline]
    fn info() -> &'static KernelInfo {
        const { &KernelInfo::of::<Self>() }
    }
}
