//! What a kernel is, and how it is called.
//!
//! # The ABI
//!
//! A PTX entry has one parameter, an [`Args`]: a [`Header`], then one slot for each of the
//! kernel's parameters. Host and device are compiled from the same crate for the same target, so
//! they agree on its layout. The CPU device is given the address of the same bytes.

mod args;
pub mod builtin;
mod cooperative;
mod elementwise;
pub mod foreign;
mod index;
mod info;
mod panic;
pub mod param;
mod raw;
pub mod sequence;
mod splice;
pub mod stage;

pub use crate::grid::Grid;
pub use args::{Args, Header, Walk};
pub use elementwise::{THREADS, VECTOR_BYTES, blocks, elements_of};
pub use index::Index;
pub use info::{KernelInfo, slots};
pub use panic::{PanicRecord, PanicReport};
pub use splice::MOST_ELEMENT_BYTES;

use param::Param;

/// How a kernel is launched.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u64)]
pub enum Form {
    /// Once for each element of its element parameters, or once in all if it has none.
    Elementwise,
    /// Once for each thread of a grid that the caller chooses.
    Raw,
    /// Once for each tile of its tile parameters, by a whole block.
    Cooperative,
    /// Once for each thread of a grid that an algorithm chooses.
    Stage,
}

/// Which liberties a GPU may take with floats. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u64)]
pub enum Floats {
    /// None.
    Strict,
    /// A multiplication and an addition may become one operation.
    Fused,
    /// `f32` division, square roots and elementary functions may be approximate.
    Fast,
}

/// A function that runs on a device. `#[kernel]` implements it.
///
/// # Safety
///
/// Unless it is raw or a stage, `call` must be safe for any valid items. Only an element-wise kernel without
/// element parameters may have [`param::Exclusive`] or [`param::Only`] ones. A cooperative kernel
/// has one block, some tiles, and no slice of atomics.
pub unsafe trait Kernel: Sized + 'static {
    /// The name in error messages and in the PTX entry's name.
    const NAME: &'static str;
    /// The names of the parameters. Those past its end go by their numbers.
    const PARAMETERS: &'static [&'static str] = &[];
    /// How it is launched.
    const FORM: Form = Form::Elementwise;
    /// How its floats are compiled.
    const FLOATS: Floats = Floats::Strict;
    /// The most threads in a block of a raw kernel; zero for no bound of its own.
    const MAX_THREADS: usize = 0;
    /// The blocks that should fit on a multiprocessor; zero for no wish.
    const MIN_BLOCKS: usize = 0;
    /// Of a stage's parameters, so many from the first on can be fed by other kernels' bodies.
    const FED_INPUTS: usize = 0;
    /// The parameters, as a list `(A, (B, ()))`.
    type Params: Param;

    /// The kernel's body.
    ///
    /// # Safety
    ///
    /// For a raw kernel, whatever its author demands.
    unsafe fn call(items: <Self::Params as Param>::Item<'_>);

    /// A stage's thread, with those inputs fed.
    ///
    /// # Safety
    ///
    /// That of [`call`](Self::call), and the runtime has spliced those bodies in.
    #[inline(always)]
    unsafe fn call_fed(_params: Self::Params) {}

    /// The kernel with its type erased. The crate in which this is instantiated gets its PTX.
    #[inline]
    fn info() -> &'static KernelInfo {
        const { &KernelInfo::of::<Self>() }
    }
}
