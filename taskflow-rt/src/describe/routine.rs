//! Device tasks that are more than one kernel: algorithms, and calls of libraries.

use super::{Arguments, Launches};
use crate::error::{Error, ErrorKind, Result};
use crate::executor::Threads;
use gpu_kernels::kernel::KernelInfo;
use gpu_kernels::kernel::sequence::Misfit;

/// `args` points to an `Args` of the routine's parameters, filled in for the device.
pub(crate) trait Routine: Send + Sync {
    fn name(&self) -> &'static str;

    fn parameters(&self) -> &[&'static str];

    /// The place of a parameter within the list that has its name, if there is such a list.
    fn member(&self, _position: usize) -> Option<usize> {
        None
    }

    /// Whether a GPU runs a library's kernels for it. Those go on after a panic, take no prefix,
    /// and cannot be emulated.
    fn is_foreign(&self) -> bool;

    /// The kernel, if it is one of ours at every length.
    fn sole_kernel(&self) -> Option<&'static KernelInfo> {
        None
    }

    /// # Safety
    ///
    /// That of the trait.
    unsafe fn check(&self, args: *const u8, arguments: &Arguments) -> Result<()>;

    /// Says what a GPU does for it.
    ///
    /// # Safety
    ///
    /// That of the trait, and the arguments have been checked.
    unsafe fn plan(&self, args: *const u8, launches: &mut Launches<'_>) -> Result<()>;

    /// # Safety
    ///
    /// As for [`plan`](Self::plan), and the task is running.
    unsafe fn run_on_cpu(&self, args: *const u8, threads: Threads<'_>) -> Result<()>;

    fn misfit(&self, Misfit { position, len, needed }: Misfit) -> Error {
        let output = self.parameters()[position];
        let message = format!(
            "the result has length {needed} but `{output}` has length {len}; give it {needed} elements"
        );
        Error::new(ErrorKind::Shape, message)
    }
}
