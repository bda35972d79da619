//! Scans, reductions, sorts and their kin. Each is one task, on any device and any view.
//!
//! ```
//! use taskflow_rt::algorithms::{filter, reduce};
//! use taskflow_rt::prelude::*;
//!
//! let device = Device::auto()?;
//! let (x, mut odd) = (device.upload(&[3, 8, 5, 6])?, device.zeros::<i32>(4)?);
//! let (mut count, mut sum) = (device.scalar(0)?, device.scalar(0)?);
//! let mut flow = flow! {
//!     keep = filter(&x, &mut odd, &mut count, |x| x % 2 == 1);
//!     add = reduce(&odd.prefix(&count)?, &mut sum, 0, |a, b| a + b);
//!     keep -> add;
//! }?;
//! Executor::new().run(&mut flow)?;
//! assert_eq!(sum.get()?, 8);
//! # Ok::<(), taskflow_rt::Error>(())
//! ```
//!
//! - An operator need only be associative: its operands keep their order. How they are grouped
//!   depends on the length and the kind of device, but not on timing, so floats repeat exactly.
//! - Closures are compiled as kernels are, and may be called more than once for an element.
//! - Data that goes together has one shape, or is all a [`prefix`](crate::Data::prefix) with one
//!   count. Elements count row by row.
//! - Except in [`gather`] and [`scatter`], an element, or a key with its value, has 1 to 128 bytes;
//!   in sorts and merges, at most 112.

// A closure that is written within a public function here would be another type, and so another
// kernel, for each kind of data that it is called with. So functions of their own make the work.

mod cpu;
mod histogram;
pub(crate) mod inputs;
mod merge;
mod movement;
mod reduce;
mod scan;
mod select;
mod sort;

pub use gpu_kernels::algorithms::Portable;
pub use gpu_kernels::algorithms::histogram::Counter;
pub use gpu_kernels::algorithms::key::SortKey;
pub use gpu_kernels::algorithms::movement::Number;
pub use histogram::histogram;
pub use merge::{merge, merge_by_key};
pub use movement::{gather, iota, scatter, transpose};
pub use reduce::{count_if, dot, find_if, max_element, min_element, reduce, transform_reduce};
pub use scan::{
    exclusive_scan, exclusive_scan_in_place, inclusive_scan, inclusive_scan_in_place,
    transform_exclusive_scan, transform_inclusive_scan,
};
pub use select::{filter, filter_in_place, partition, reduce_by_key, unique, unique_in_place};
pub use sort::{sort, sort_by, sort_by_key, sort_by_key_with};

use crate::check;
use crate::describe::{Arguments, Launches};
use crate::error::Result;
use crate::executor::Threads;
use crate::task::Task;
use crate::task::routine::{RoutineHandle, Work};
use gpu_kernels::kernel::KernelInfo;
use gpu_kernels::kernel::sequence::Misfit;
use std::ops::Range;

/// An algorithm's task, whose parameters are of the kinds `P`.
pub type Algorithm<P> = Task<'static, RoutineHandle<P>>;

/// Work whose parameters within each of these ranges must have one shape.
struct Alike<W, const N: usize>(W, [Range<usize>; N]);

impl<W: Work, const N: usize> Work for Alike<W, N> {
    fn sole_kernel() -> Option<&'static KernelInfo> {
        W::sole_kernel()
    }

    fn check(&self, arguments: &Arguments) -> Result<()> {
        self.1.iter().try_for_each(|positions| check::alike(arguments, positions))?;
        self.0.check(arguments)
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.plan(launches) }
    }

    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise.
        unsafe { self.0.run_on_cpu(threads) }
    }
}

/// Its first `count` parameters must have one shape.
fn alike<W>(work: W, count: usize) -> Alike<W, 1> {
    Alike(work, [Range { start: 0, end: count }])
}
