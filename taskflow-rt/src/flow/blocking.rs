//! Runs that their caller stays for.

use super::Flow;
use crate::cuda::Mark;
use crate::device::Device;
use crate::error::Result;
use crate::executor::Executor;
use std::ffi::c_void;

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
