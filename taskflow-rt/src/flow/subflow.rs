//! A task that builds a flow while its own flow runs.

use super::Flow;
use crate::data::{Region, grant};
use crate::describe::{Arguments, Binding, Role, accesses};
use crate::error::Result;
use crate::executor::Job;
use crate::run::{Action, Around, Drawing, Runner};
use crate::task::cpu_args::{Building, Caller, CpuArgs, CpuCall};
use crate::task::{Task, typed_handle};
use gpu_kernels::kernel::param::Access;
use std::marker::PhantomData;

/// A task that calls `build` and then lasts until the flow that it returns has run. No thread
/// waits for that flow meanwhile.
///
/// `args` is as for [`cpu`](crate::cpu), except that any `&data` or `&mut data` may be given, and
/// arrives as the same kind of handle. The closure and its flow may use those, and any data that no running
/// flow holds, such as buffers within an earlier task's output.
pub fn subflow<'a, A, F, H>(args: A, build: F) -> Task<'a, SubflowHandle<A::Params>>
where
    A: CpuCall<Building, F, Result<Flow<'a, H>>>,
    F: Send + 'a,
    H: 'a,
{
    let bindings = args.bindings();
    let arguments = (!bindings.is_empty()).then(|| Arguments::new(Role::Subflow, bindings));
    let action = Subflow::<F, A::Caller, H> { build, running: None, types: PhantomData };
    Task::new(action, arguments, SubflowHandle::new)
}

/// Lets `work` use what the running task was given, as far as `lends` agrees.
pub(super) fn lending<R>(
    bindings: &[Option<Binding>],
    lends: impl Fn(&(Region, bool)) -> bool,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let given =
        accesses(bindings).map(|(_, region, access)| (region.clone(), access != Access::Read));
    // Nothing is lent outside `Activity::Building`, which a task is not in.
    if bindings.is_empty() { work() } else { grant::lend(given.filter(lends).collect(), work) }
}

struct Subflow<'a, F, C, H> {
    build: F,
    running: Option<Box<Runner>>,
    types: PhantomData<fn(C) -> Flow<'a, H>>,
}

impl<'a, F: Send, C: Caller<F, Result<Flow<'a, H>>>, H> Action for Subflow<'a, F, C, H> {
    unsafe fn start<'s>(
        &'s mut self,
        bindings: &[Option<Binding>],
        around: Around<'_>,
        rest: &mut Option<&'s dyn Job>,
    ) -> Result<()> {
        // The closure has a `&mut` to such an output, so no flow that it runs may touch that.
        let is_unborrowed =
            |(region, writes): &(Region, bool)| !(*writes && region.storage.is_output());
        // SAFETY: the caller's promise.
        let build = || Ok(unsafe { C::call(&mut self.build, bindings) }??.into_parts().0.runner);
        let mut runner = lending(bindings, is_unborrowed, build)?;
        runner.set_depth(around.depth() + 1);
        lending(bindings, |_| true, || runner.begin(around.scope()))?;
        // A run within the closure may have failed. If this flow does not overwrite what that left,
        // later tasks would read it.
        let mut written = accesses(bindings).filter(|&(.., access)| access != Access::Read);
        written
            .try_for_each(|(_, region, _)| region.storage.check_poison())
            .inspect_err(|_| runner.release())?;
        *rest = Some(self.running.insert(runner).job());
        Ok(())
    }

    fn finish(&mut self, drawing: &mut Option<Drawing>) -> Result<()> {
        let mut runner = self.running.take().expect("`start` succeeded");
        if runner.depth() <= Drawing::LEVELS {
            *drawing = Some(runner.drawing());
        }
        runner.end_child()
    }
}

typed_handle! {
    /// A [`subflow`] task whose arguments are of the kinds `P`.
    SubflowHandle<P = ()>
}

impl<P> SubflowHandle<P> {
    /// Sets all the arguments for the runs to come. This adds no edge.
    pub fn set_args(&mut self, args: impl CpuArgs<Building, Params = P>) {
        self.0.set_bindings(args.bindings());
    }
}
