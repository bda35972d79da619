//! A flow that is ready to run.

use crate::error::Result;
use crate::run::{Optimiser, Runner};
use crate::task::Borrows;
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
