//! A task that builds a flow while its own flow runs.

use super::Flow;
use crate::data::grant;
use crate::describe::{Arguments, Binding, Role};
use crate::error::Result;
use crate::executor::Job;
use crate::run::{Body, Drawing, Nested, Runner};
use crate::task::cpu_args::{Building, CpuArgs, CpuCall};
use crate::task::{Task, typed_handle};

/// A task that calls `build` and then lasts until the flow that it returns has run. No thread
/// waits for that flow meanwhile.
///
/// `args` is as for [`cpu`](crate::cpu), except that any `&data` or `&mut data` may be given, and
/// arrives as the same kind of handle. The closure and its flow may use those, and any data that no running
/// flow holds, such as buffers within an earlier task's output.
pub fn subflow<'a, A, F, H>(args: A, mut build: F) -> Task<'a, SubflowHandle<A::Params>>
where
    A: CpuCall<Building, F, Result<Flow<'a, H>>>,
    F: Send + 'a,
    H: 'a,
{
    let call = A::CALL;
    // SAFETY: a run calls this with the bindings below, or with others of the same kinds.
    let build =
        move |bindings: &[Option<Binding>]| Ok(unsafe { call(&mut build, bindings) }??.runner);
    Task {
        body: Body::Nested(Box::new(Subflow { build, running: None, drawing: None })),
        arguments: Some(Arguments::new(Role::Subflow, args.bindings())),
        has_output: false,
        wrap: SubflowHandle::new,
    }
}

struct Subflow<'a, F> {
    build: F,
    running: Option<Box<Runner<'a>>>,
    drawing: Option<Drawing>,
}

impl<'a, F: FnMut(&[Option<Binding>]) -> Result<Box<Runner<'a>>> + Send> Nested for Subflow<'a, F> {
    fn start(&mut self, bindings: &[Option<Binding>]) -> Result<&dyn Job> {
        let lent =
            bindings.iter().flatten().map(|binding| (binding.region.clone(), binding.writes()));
        let runner = grant::lend(lent.collect(), || {
            let mut runner = (self.build)(bindings)?;
            runner.begin().map(|()| runner)
        })?;
        Ok(&**self.running.insert(runner))
    }

    fn finish(&mut self) -> Result<()> {
        let mut runner = self.running.take().expect("`start` succeeded");
        self.drawing = Some(runner.drawing(Drawing::LEVELS - 1));
        let outcome = runner.schedule().take_outcome();
        runner.end(outcome)
    }

    fn drawing(&self) -> Option<&Drawing> {
        self.drawing.as_ref()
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
