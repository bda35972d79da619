//! The kernels of the algorithms, which `taskflow-rt` plans and launches.
//!
//! They are built upward: [`source`] reads and writes elements, `collective` combines values within
//! a warp and a block, `copies` moves elements to and from shared memory, `rows` keeps a warp's
//! elements in registers and `segment` in shared memory, and [`board`] passes values between blocks.
//! All sizes come from [`tuning`].
//!
//! An operator has no identity, and never sees a value that is not the user's. So a sum of nothing
//! is `None`. Operands keep their order, in a tree that depends only on the length and the type.
//!
//! # Safety
//!
//! Each stage's addresses are those of a running task that has the access which the field's name
//! implies, and sources and sinks that go together have one length.

#![allow(missing_docs, reason = "only `taskflow-rt` fills in the stages' fields")]
#![allow(clippy::missing_safety_doc, reason = "the module's header has it")]

pub mod board;
mod collective;
mod copies;
pub mod fed;
pub mod histogram;
pub mod key;
pub mod merge;
pub mod movement;
pub mod radix;
pub mod reduce;
mod rows;
pub mod scan;
mod segment;
pub mod select;
pub mod source;
pub mod tuning;

pub use collective::join;

/// What every closure of an algorithm is.
pub trait Portable: Copy + Send + Sync + 'static {}

impl<F: Copy + Send + Sync + 'static> Portable for F {}
