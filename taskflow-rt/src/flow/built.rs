//! A flow that is ready to run.

use crate::cuda::Mark;
use crate::device::Device;
use crate::error::Result;
use crate::executor::Executor;
use crate::run::{Optimiser, Runner};
use crate::task::Borrows;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A checked graph of tasks, which can be run any number of times.
///
/// It dereferences to `H`, its handles: after [`flow!`](crate::flow), a struct with a field for
/// each task. `'a` bounds what its CPU tasks borrow.
#[must_use = "a flow does nothing until an executor runs it"]
pub struct Flow<'a, H = ()> {
    pub(super) runner: Box<Runner>,
    pub(super) handles: H,
    pub(super) borrows: Borrows<'a>,
}

impl<'a, H> Flow<'a, H> {
    /// Separates the flow from its handles, which go on working. Both can then be kept in types
    /// that have names.
    pub fn into_parts(self) -> (Flow<'a>, H) {
        (Flow { runner: self.runner, handles: (), borrows: PhantomData }, self.handles)
    }

    /// The same flow, carrying other handles.
    pub fn with_handles<G>(self, handles: G) -> Flow<'a, G> {
        Flow { runner: self.runner, handles, borrows: PhantomData }
    }

    /// The same flow, carrying what `change` makes of its handles, such as a type that has a name.
    pub fn map_handles<G>(self, change: impl FnOnce(H) -> G) -> Flow<'a, G> {
        let (flow, handles) = self.into_parts();
        flow.with_handles(change(handles))
    }

    /// The flow in GraphViz's DOT language. Each device graph is a cluster. So is each body, each
    /// pipeline, and each subflow that the last run built, three subflows deep. What the optimiser
    /// has fused or dropped so far is in dashed clusters.
    pub fn dump(&self) -> String {
        self.runner.drawing().with_times(self.runner.times.as_deref()).to_string()
    }

    /// Has each run from now on timed, so that [`dump`](Self::dump) shows the times of the last.
    /// A flow that runs within another is timed only as part of that one.
    pub fn set_timed(&mut self, timed: bool) {
        self.runner.times = timed.then(|| self.runner.times.take().unwrap_or_default());
    }

    /// Says when this flow is optimised, with its bodies and nested flows. A subflow has its own setting.
    pub fn set_optimiser(&mut self, optimiser: Optimiser) {
        self.runner.set_optimiser(optimiser);
    }

    /// What the optimiser fuses and drops, at the present bindings and lengths, and why it leaves
    /// other tasks apart. Each line has one finding.
    ///
    /// # Errors
    ///
    /// If a change since the last run made the flow invalid.
    pub fn explain(&mut self) -> Result<String> {
        self.runner.explain()
    }
}

impl<H> Deref for Flow<'_, H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.handles
    }
}

impl<H> DerefMut for Flow<'_, H> {
    fn deref_mut(&mut self) -> &mut H {
        &mut self.handles
    }
}

impl<H> fmt::Debug for Flow<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Flow").finish_non_exhaustive()
    }
}

impl Executor {
    /// Runs the flow once, working on it too, and returns when every task has ended.
    ///
    /// The run first takes all its data at once, waiting behind runs that conflict with it.
    ///
    /// # Errors
    ///
    /// If a task panics or fails. Tasks that had not started are skipped, and what the others
    /// write is poisoned. Also, with nothing run, if a change since the last run made the flow
    /// invalid, or its data is poisoned or borrowed by a guard.
    pub fn run<H>(&self, flow: &mut Flow<'_, H>) -> Result<()> {
        self.run_after(flow, None)
    }

    /// [`run`](Self::run), in order with another library's CUDA stream on `device`.
    ///
    /// No task starts before the work that is now on the stream has ended. The run is over when this
    /// returns, so what is enqueued later sees its results. A flow that is one GPU graph is launched
    /// at once, and waits on the GPU; for any other, this thread sleeps first.
    ///
    /// A CPU device has no streams, and ignores `stream`.
    ///
    /// # Errors
    ///
    /// As for `run`. Also, with nothing run, if the stream is being captured, or is not in the
    /// primary context of `device`.
    ///
    /// # Safety
    ///
    /// On a GPU, `stream` is a live `CUstream` or `cudaStream_t`. Null is the legacy default stream.
    pub unsafe fn run_after_stream<H>(
        &self,
        flow: &mut Flow<'_, H>,
        device: &Device,
        stream: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let mark = device.as_gpu().map(|gpu| unsafe { Mark::new(gpu, stream) }).transpose()?;
        self.run_after(flow, mark.as_ref())
    }

    fn run_after<H>(&self, flow: &mut Flow<'_, H>, mark: Option<&Mark>) -> Result<()> {
        let scope = flow.runner.scope(self)?;
        flow.runner.begin(scope)?;
        mark.map_or(Ok(()), |mark| flow.runner.follow(mark))?;
        // SAFETY: `begin` made it ready, and `&mut` rules out another run.
        let outcome = unsafe { self.execute(flow.runner.job()) };
        flow.runner.end(outcome)
    }

    /// Runs the flow `times` times. Other runs may use its data in between; a
    /// [`repeat`](crate::repeat) keeps them out, and can stay on a GPU.
    ///
    /// # Errors
    ///
    /// That of the first run that fails, which is then the last.
    pub fn run_n<H>(&self, flow: &mut Flow<'_, H>, times: usize) -> Result<()> {
        (0..times).try_for_each(|_| self.run(flow))
    }

    /// Runs the flow, and again until `done` says so. That is called after each run, when it can
    /// read the flow's data and use its handles. Returns the number of runs.
    ///
    /// # Errors
    ///
    /// The first of a run or of `done`.
    pub fn run_until<H>(
        &self,
        flow: &mut Flow<'_, H>,
        mut done: impl FnMut(&mut H) -> Result<bool>,
    ) -> Result<usize> {
        let mut runs = 0;
        while runs == 0 || !done(&mut flow.handles)? {
            self.run(flow)?;
            runs += 1;
        }
        Ok(runs)
    }
}
