//! A flow that is ready to run.

use crate::error::Result;
use crate::executor::Executor;
use crate::run::{Drawing, Runner};
use std::fmt;
use std::ops::{Deref, DerefMut};

/// A checked graph of tasks, which can be run any number of times.
///
/// It dereferences to `H`, its handles: after [`flow!`](crate::flow), a struct with a field for
/// each task. `'a` bounds what its CPU tasks borrow.
#[must_use = "a flow does nothing until an executor runs it"]
pub struct Flow<'a, H = ()> {
    pub(super) runner: Box<Runner<'a>>,
    pub(super) handles: H,
}

impl<'a, H> Flow<'a, H> {
    /// Separates the flow from its handles, which go on working. Both can then be kept in types
    /// that have names.
    pub fn into_parts(self) -> (Flow<'a>, H) {
        (Flow { runner: self.runner, handles: () }, self.handles)
    }

    /// The same flow, carrying other handles.
    pub fn with_handles<G>(self, handles: G) -> Flow<'a, G> {
        Flow { runner: self.runner, handles }
    }

    /// The flow in GraphViz's DOT language. Each device graph is a cluster, and so is each subflow
    /// that the last run built, three levels deep.
    pub fn dump(&self) -> String {
        self.runner.drawing(Drawing::LEVELS).to_string()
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
        flow.runner.begin()?;
        // SAFETY: `begin` made it ready, and `&mut` rules out another run.
        let outcome = unsafe { self.execute(&*flow.runner) };
        flow.runner.end(outcome)
    }
}
