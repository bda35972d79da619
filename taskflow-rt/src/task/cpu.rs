//! Tasks that run a closure on the host.

use super::Task;
use super::cpu_args::{Borrowing, Caller, CpuArgs, CpuCall};
use super::handle::typed_handle;
use crate::data::Output;
use crate::describe::{Arguments, Binding, Role};
use crate::error::{BoxError, Error, Result};
use crate::executor::Job;
use crate::run::{Action, Around};
use gpu_kernels::kernel::param::Access;
use std::any::TypeId;
use std::marker::PhantomData;

/// What a CPU task's closure may return: nothing, or a `Result` whose value is the task's output.
#[diagnostic::on_unimplemented(
    message = "a CPU task cannot return `{Self}`",
    note = "return nothing, or `Ok(value)`; write `Ok(fallible()?)` for a call that has its own error type"
)]
pub trait Outcome {
    /// The task's output.
    type Value: Send + Sync + 'static;
    #[doc(hidden)]
    fn into_result(self) -> Result<Self::Value, BoxError>;
}

impl Outcome for () {
    type Value = ();

    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<T: Send + Sync + 'static> Outcome for Result<T, BoxError> {
    type Value = T;

    fn into_result(self) -> Self {
        self
    }
}

/// A task that runs `function` on one of the executor's threads. `args` is `()`, one of these, or
/// a tuple of them:
///
/// | Argument | The closure gets |
/// |---|---|
/// | `&host`, `&mut host`, or a contiguous view of one | `&[T]`, `&mut [T]` |
/// | `&task.output()`, `&mut task.output()` | `&T`, `&mut T` |
/// | `task.output()` | `T` |
///
/// The closure returns nothing, or a `Result`: an error ends the run, and a value is the task's
/// [`Output`]. It may borrow from its surroundings.
#[track_caller]
#[inline]
pub fn cpu<'a, A, F, R>(args: A, function: F) -> Task<'a, CpuHandle<R::Value, A::Params>>
where
    A: CpuCall<Borrowing, F, R>,
    F: Send + 'a,
    R: Outcome + 'a,
{
    let mut bindings = args.bindings();
    if has_output::<R>() {
        bindings.push(Some(Binding {
            region: Output::<R::Value>::empty().0,
            access: Access::Overwrite,
        }));
    }
    let arguments = (!bindings.is_empty()).then(|| Arguments::new(Role::Cpu, bindings));
    Task::new(Closure::<F, A::Caller, R>(function, PhantomData), arguments, CpuHandle::new)
}

#[inline]
fn has_output<R: Outcome>() -> bool {
    TypeId::of::<R::Value>() != TypeId::of::<()>()
}

struct Closure<F, C, R>(F, PhantomData<fn(C) -> R>);

impl<F: Send, C: Caller<F, R>, R: Outcome> Action for Closure<F, C, R> {
    unsafe fn start(
        &mut self,
        bindings: &[Option<Binding>],
        _: Around<'_>,
        _: &mut Option<&dyn Job>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let value =
            unsafe { C::call(&mut self.0, bindings) }?.into_result().map_err(Error::from_task)?;
        if let (true, [.., Some(output)]) = (has_output::<R>(), bindings) {
            // SAFETY: the task has the only access to its output.
            unsafe { *output.region.output_cell() = Some(value) };
        }
        Ok(())
    }
}

typed_handle! {
    /// A [`cpu`] task whose output is a `T`, and whose arguments are of the kinds `P`.
    CpuHandle<T = (), P = ()>
}

impl<T: Send + Sync + 'static, P> CpuHandle<T, P> {
    /// The value that the task returns, for later tasks or for after the run. A task that returns
    /// `()` never has one.
    #[track_caller]
    pub fn output(&self) -> Output<T> {
        let own = self.0.arguments.as_ref().and_then(|shared| {
            let arguments = shared.get();
            arguments
                .data()
                .find(|(_, data)| data.access == Access::Overwrite)
                .map(|(_, data)| data.region.clone())
        });
        match own {
            Some(region) => Output(region, PhantomData),
            None => Output::empty(),
        }
    }

    /// Sets all the arguments for the runs to come. This adds no edge.
    pub fn set_args(&mut self, args: impl CpuArgs<Borrowing, Params = P>) {
        self.0.set_bindings(args.bindings());
    }
}
