//! The tasks that users make, and the handles that they get back.

mod arg;
pub(crate) mod closure;
mod cpu;
pub(crate) mod cpu_args;
pub(crate) mod foreign;
mod handle;
mod launch;
mod transfer;

pub use arg::Arg;
pub use cpu::{CpuHandle, Outcome, cpu};
pub(crate) use handle::typed_handle;
pub use handle::{Handle, TaskHandle, TaskId};
pub use launch::{Dim, Launch};
pub use transfer::{CopyHandle, FillHandle, copy, fill};

use crate::describe::{Arguments, KernelArguments};
use crate::device::Device;
use crate::run::Body;
use gpu_kernels::kernel::KernelInfo;
use gpu_kernels::kernel::param::Param;

/// A task that is not yet part of a flow. Adding it to one gives a handle of the type `H`.
///
/// `'a` bounds what a CPU task's closure borrows.
#[must_use = "a task does nothing until it is added to a flow"]
pub struct Task<'a, H> {
    pub(crate) body: Body<'a>,
    pub(crate) arguments: Option<Arguments>,
    /// Its last binding is its own output.
    pub(crate) has_output: bool,
    pub(crate) wrap: fn(Handle) -> H,
}

impl<H> Task<'static, H> {
    fn on_device(arguments: Arguments, wrap: fn(Handle) -> H) -> Self {
        Self { body: Body::Device, arguments: Some(arguments), has_output: false, wrap }
    }

    /// For `#[kernel]`, which goes on to bind every parameter.
    #[doc(hidden)]
    pub fn __kernel(info: &'static KernelInfo, wrap: fn(Handle) -> H) -> Self {
        Self::on_device(Arguments::for_kernel(KernelArguments::new(info)), wrap)
    }
}

impl<H> Task<'_, H> {
    fn edit(mut self, change: impl FnOnce(&mut Arguments)) -> Self {
        if let Some(arguments) = &mut self.arguments {
            change(arguments);
        }
        self
    }

    /// Chooses the device for a kernel or a copy whose data is all in [`Host`](crate::Host)
    /// memory. Such a kernel otherwise runs on [`Device::auto`], and such a copy on the CPU.
    /// CPU tasks are not affected.
    pub fn on(self, device: &Device) -> Self {
        self.edit(|arguments| arguments.device = Some(device.clone()))
    }

    #[doc(hidden)]
    pub fn __bind<P: Param>(self, position: usize, argument: impl Arg<P>) -> Self {
        self.edit(|arguments| arguments.set(position, argument.into_argument()))
    }

    #[doc(hidden)]
    pub fn __launch(self, launch: Launch) -> Self {
        self.edit(|arguments| arguments.grid = Some(launch.0))
    }
}
