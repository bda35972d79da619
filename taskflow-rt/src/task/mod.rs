//! The tasks that users make, and the handles that they get back.

mod arg;
pub(crate) mod capture;
pub(crate) mod closure;
mod cpu;
pub(crate) mod cpu_args;
pub(crate) mod foreign;
mod handle;
mod launch;
pub(crate) mod routine;
mod transfer;

pub use arg::Arg;
#[cfg(feature = "blas")]
pub(crate) use arg::Slots;
pub use cpu::{CpuHandle, Outcome, cpu};
pub(crate) use handle::typed_handle;
pub use handle::{Handle, TaskHandle, TaskId};
pub use launch::{Dim, Launch};
pub use transfer::{CopyHandle, FillHandle, copy, fill, swap};

use crate::describe::{Arguments, KernelArguments, Role};
use crate::device::Device;
use crate::executor::Semaphore;
use crate::run::{Action, BoxedAction, Extras};
use gpu_kernels::kernel::KernelInfo;
use gpu_kernels::kernel::param::Param;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// Marks a type that owns actions whose lifetime `'a` has been erased.
pub(crate) type Borrows<'a> = PhantomData<Box<dyn Send + Sync + 'a>>;

/// A task that is not yet part of a flow. Adding it to one gives a handle of the type `H`.
///
/// `'a` bounds what a CPU task's closure borrows.
#[must_use = "a task does nothing until it is added to a flow"]
pub struct Task<'a, H> {
    pub(crate) action: BoxedAction,
    /// `None` for a closure that has nothing else.
    pub(crate) detail: Option<Box<Detail>>,
    pub(crate) wrap: fn(Handle) -> H,
    pub(crate) borrows: Borrows<'a>,
}

pub(crate) struct Detail {
    pub(crate) arguments: Arguments,
    pub(crate) extras: Option<Box<Extras>>,
}

impl<H> Task<'static, H> {
    fn on_device(arguments: Arguments, wrap: fn(Handle) -> H) -> Self {
        Self::new((), Some(arguments), wrap)
    }

    /// For `#[kernel]`, which goes on to bind every parameter.
    #[doc(hidden)]
    pub fn __kernel(info: &'static KernelInfo, wrap: fn(Handle) -> H) -> Self {
        Self::on_device(Arguments::for_kernel(KernelArguments::new(info)), wrap)
    }
}

impl<'a, H> Task<'a, H> {
    #[inline]
    pub(crate) fn new(
        action: impl Action + 'a,
        arguments: Option<Arguments>,
        wrap: fn(Handle) -> H,
    ) -> Self {
        let detail = arguments.map(|arguments| Box::new(Detail { arguments, extras: None }));
        // SAFETY: this is bounded by `'a`, and so is each builder, body and flow that it goes on to.
        Self { action: unsafe { BoxedAction::new(action) }, detail, wrap, borrows: PhantomData }
    }

    pub(crate) fn detail(&mut self) -> &mut Detail {
        let plain = || Detail { arguments: Arguments::new(Role::Cpu, Vec::new()), extras: None };
        self.detail.get_or_insert_with(|| plain().into())
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.detail().extras.get_or_insert_default()
    }

    pub(crate) fn with_handle<G>(self, wrap: fn(Handle) -> G) -> Task<'a, G> {
        Task { action: self.action, detail: self.detail, wrap, borrows: PhantomData }
    }

    fn edit(mut self, change: impl FnOnce(&mut Arguments)) -> Self {
        if let Some(detail) = &mut self.detail {
            change(&mut detail.arguments);
        }
        self
    }

    /// Makes the task wait for a permit, and keep it until the task has ended in any way. No thread
    /// waits meanwhile. For several tasks to share one permit, [`nest`](crate::nest) them.
    ///
    /// A task may hold several semaphores, and so may tasks within it. Taking them in an order that
    /// could deadlock is an error. That check does not see into an
    /// [`Executor::run`](crate::Executor::run) that the task calls.
    pub fn holding(mut self, semaphore: &Semaphore) -> Self {
        let held = &mut self.extras().semaphores;
        if let Err(place) = held.binary_search_by_key(&Arc::as_ptr(&semaphore.0), Arc::as_ptr) {
            held.insert(place, semaphore.0.clone());
        }
        self
    }

    /// Among the ready tasks of its flow, one of a higher priority starts first. The default is
    /// zero. A device graph has the highest priority of its tasks, and no order within.
    pub fn priority(mut self, priority: i32) -> Self {
        self.extras().priority = priority;
        self
    }

    /// Chooses the device for a kernel, a copy or a swap whose data is all in [`Host`](crate::Host)
    /// memory. Such a kernel otherwise runs on [`Device::auto`], and the others on the CPU.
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

impl<H> fmt::Debug for Task<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
