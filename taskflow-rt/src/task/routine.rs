//! Makes tasks of algorithms and of library calls.

use super::arg::Slots;
use super::handle::typed_handle;
use super::{Arg, Task};
use crate::describe::{Arguments, Code, KernelArguments, Launches, Routine};
use crate::error::Result;
use crate::executor::Threads;
use gpu_kernels::DeviceCopy;
use gpu_kernels::kernel::param::{Closure, Overwrite, Param, Read, Slot, Uniform};
use gpu_kernels::kernel::sequence::{Misfit, Overwrites, Reads, Sets, Updates};
use gpu_kernels::kernel::{Args, KernelInfo};
use std::mem::offset_of;
use std::sync::Arc;

/// What a routine does, with its addresses, lengths and closures.
pub(crate) trait Work {
    /// [`Routine::is_foreign`].
    const IS_FOREIGN: bool = false;

    /// [`Routine::sole_kernel`].
    fn sole_kernel() -> Option<&'static KernelInfo> {
        None
    }

    /// Whether the shapes fit each other.
    fn check(&self, _arguments: &Arguments) -> Result<()> {
        Ok(())
    }

    /// # Safety
    ///
    /// It was made from a task's arguments, which have been checked.
    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()>;

    /// # Safety
    ///
    /// As for [`plan`](Self::plan). The task is running, and its addresses are the host's.
    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit>;
}

/// The kind of one parameter of an algorithm or a library call, or a tuple of such kinds.
///
/// # Safety
///
/// Only this crate implements it: the slots lie within the type, and filling them makes a value of it.
pub unsafe trait Operands: Copy + 'static {
    #[doc(hidden)]
    fn slots(offset: usize, slots: &mut Vec<Slot>);
}

/// Arguments for parameters of the kinds `P`, in tuples of the same form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for parameters of the kinds `{P}`",
    note = "pass the same kinds of argument, in the same order, as when the task was made"
)]
pub trait Bind<P> {
    /// Fills parameters from `position` on, and moves that past them.
    #[doc(hidden)]
    fn bind(self, slots: Slots<'_>, position: &mut usize);
}

macro_rules! single_operands {
    ($($kind:ident)*) => {$(
        // SAFETY: that of `Param`.
        unsafe impl<T: DeviceCopy> Operands for $kind<T> {
            fn slots(offset: usize, slots: &mut Vec<Slot>) {
                <Self as Param>::slots(offset, slots);
            }
        }

        impl<T: DeviceCopy, A: Arg<$kind<T>>> Bind<$kind<T>> for A {
            fn bind(self, slots: Slots<'_>, position: &mut usize) {
                slots.0.set(*position, self.into_argument());
                *position += 1;
            }
        }
    )*};
}

single_operands!(Reads Updates Overwrites Sets Read Overwrite Uniform Closure);

macro_rules! operand_tuples {
    (@more $done:tt) => {};
    (@more [$($done:tt)*] $P:ident $A:ident $field:tt $($rest:tt)*) => {
        operand_tuples!(@one $($done)* $P $A $field);
        operand_tuples!(@more [$($done)* $P $A $field] $($rest)*);
    };
    (@one $($P:ident $A:ident $field:tt)*) => {
        // SAFETY: each field's slots are given at its offset.
        unsafe impl<$($P: Operands),*> Operands for ($($P,)*) {
            fn slots(offset: usize, slots: &mut Vec<Slot>) {
                $($P::slots(offset + offset_of!(Self, $field), slots);)*
            }
        }

        impl<$($P, $A: Bind<$P>),*> Bind<($($P,)*)> for ($($A,)*) {
            fn bind(self, slots: Slots<'_>, position: &mut usize) {
                $(self.$field.bind(Slots(slots.0), position);)*
            }
        }
    };
}

operand_tuples!(@more [] P0 A0 0 P1 A1 1 P2 A2 2 P3 A3 3 P4 A4 4 P5 A5 5 P6 A6 6 P7 A7 7);

/// A routine that does the work which `make` makes of its arguments.
pub(crate) struct Erased<F> {
    pub(crate) name: &'static str,
    pub(crate) parameters: Vec<&'static str>,
    /// [`Routine::member`].
    pub(crate) member: fn(usize) -> Option<usize>,
    /// It is given only the `args` of [`Routine`], which outlive the work.
    pub(crate) make: F,
}

impl<W: Work, F: Fn(*const u8) -> W + Send + Sync> Routine for Erased<F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn parameters(&self) -> &[&'static str] {
        &self.parameters
    }

    fn member(&self, position: usize) -> Option<usize> {
        (self.member)(position)
    }

    fn is_foreign(&self) -> bool {
        W::IS_FOREIGN
    }

    fn sole_kernel(&self) -> Option<&'static KernelInfo> {
        W::sole_kernel()
    }

    unsafe fn check(&self, args: *const u8, arguments: &Arguments) -> Result<()> {
        (self.make)(args).check(arguments)
    }

    unsafe fn plan(&self, args: *const u8, launches: &mut Launches<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.make)(args).plan(launches) }
    }

    unsafe fn run_on_cpu(&self, args: *const u8, threads: Threads<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (self.make)(args).run_on_cpu(threads) }.map_err(|misfit| self.misfit(misfit))
    }
}

/// Those of a routine whose parameters are of the kinds `P`, with none bound yet.
pub(super) fn unbound<P: Operands>(routine: Arc<dyn Routine>) -> Arguments {
    let mut slots = Vec::new();
    P::slots(offset_of!(Args<P>, params), &mut slots);
    Arguments::for_kernel(KernelArguments::with_slots::<P>(Code::Routine(routine), slots))
}

fn erase<P: Operands, W: Work>(
    name: &'static str,
    parameters: Vec<&'static str>,
    make: impl Fn(P) -> W + Send + Sync + 'static,
) -> Arguments {
    // SAFETY: `Erased` gives it the routine's arguments, which are an `Args<P>`.
    let make = move |args: *const u8| make(unsafe { (*args.cast::<Args<P>>()).params });
    unbound::<P>(Arc::new(Erased { name, parameters, member: |_| None, make }))
}

/// `parameters` has a name for each of `P`'s, without its nesting. The work that `make` returns
/// uses each of them only as its kind allows.
pub(crate) fn routine<P: Operands, W: Work>(
    name: &'static str,
    parameters: impl Into<Vec<&'static str>>,
    args: impl Bind<P>,
    make: impl Fn(P) -> W + Send + Sync + 'static,
) -> Task<'static, RoutineHandle<P>> {
    let mut arguments = erase(name, parameters.into(), make);
    args.bind(Slots(&mut arguments), &mut 0);
    Task::on_device(arguments, RoutineHandle::new)
}

typed_handle! {
    /// Changes the arguments of a routine between runs: an [algorithm](crate::algorithms), or a
    /// call of BLAS.
    RoutineHandle<P>
}

impl<P> RoutineHandle<P> {
    /// Sets all the arguments but the closures, in their order, for the runs to come.
    pub fn set_args(&mut self, args: impl Bind<P>) {
        self.0.edit(|arguments| args.bind(Slots(arguments), &mut 0));
    }
}
