//! The data that tasks work on, and who may touch it when.

mod access;
#[cfg(feature = "ndarray")]
mod arrays;
mod buffer;
pub(crate) mod grant;
pub(crate) mod hold;
mod host;
mod layout;
mod memory;
mod output;
mod region;
mod scratch;
mod storage;
mod view;

pub use buffer::{Buffer, Scalar};
pub use host::{Host, ReadGuard, WriteGuard};
pub(crate) use layout::Layout;
pub use output::Output;
pub(crate) use region::Region;
pub(crate) use scratch::Scratch;
pub(crate) use storage::{Owner, Poison, Storage};
pub use view::{Data, View};
