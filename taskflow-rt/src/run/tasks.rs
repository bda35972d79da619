//! A flow's tasks. One without arguments pays for none.

use super::Drawing;
use crate::describe::{Arguments, Binding, Edits, SharedArguments};
use crate::device::Device;
use crate::error::Result;
use crate::executor::Job;
use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// A CPU task's closure. It may only be called during a run that holds the bindings.
pub(crate) type Closure<'a> = Box<dyn FnMut(&[Option<Binding>]) -> Result<()> + Send + 'a>;

/// A task that builds a flow and lasts until that has run.
pub(crate) trait Nested: Send {
    /// Builds the flow, which inherits `bindings`, and begins its run.
    fn start(&mut self, bindings: &[Option<Binding>]) -> Result<&dyn Job>;
    /// Ends that run, and drops the flow.
    fn finish(&mut self) -> Result<()>;
    /// The flow that was built last.
    fn drawing(&self) -> Option<&Drawing>;
}

/// What a task does on the host.
pub(crate) enum Body<'a> {
    Cpu(Closure<'a>),
    Nested(Box<dyn Nested + 'a>),
    /// Its arguments say it all.
    Device,
}

pub(super) struct Node<'a> {
    /// Only the worker that has the task's step touches it during a run.
    pub(super) body: UnsafeCell<Body<'a>>,
    /// Its entry in `bound`.
    pub(super) bound: Option<u32>,
}

// SAFETY: a body is `Send`, and is used by one thread at a time.
unsafe impl Sync for Node<'_> {}

/// The rest of a task that has arguments.
pub(super) struct Bound {
    pub(super) task: u32,
    pub(super) arguments: Arguments,
    pub(super) shared: Arc<SharedArguments>,
    /// `None` for a CPU task.
    pub(super) device: Option<Device>,
    /// A device task's group, and its place in that.
    pub(super) seat: Option<(usize, usize)>,
    /// The number of the last run that started this CPU task.
    pub(super) last_run: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Tasks<'a> {
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) bound: Vec<Bound>,
    pub(super) edits: Arc<Edits>,
}

impl<'a> Tasks<'a> {
    /// Returns the copy of the arguments that the task's handle edits.
    pub(crate) fn push(
        &mut self,
        body: Body<'a>,
        arguments: Option<Arguments>,
    ) -> Option<Arc<SharedArguments>> {
        let (task, number) = (self.nodes.len() as u32, self.bound.len() as u32);
        self.nodes.push(Node { body: body.into(), bound: arguments.is_some().then_some(number) });
        let arguments = arguments?;
        let shared = Arc::new(SharedArguments::new(number, self.edits.clone(), arguments.clone()));
        self.bound.push(Bound {
            task,
            arguments,
            shared: shared.clone(),
            device: None,
            seat: None,
            last_run: 0.into(),
        });
        Some(shared)
    }

    #[inline]
    pub(super) fn bound(&self, task: u32) -> Option<&Bound> {
        self.nodes[task as usize].bound.map(|number| &self.bound[number as usize])
    }

    pub(super) fn arguments(&self, task: u32) -> Option<&Arguments> {
        self.bound(task).map(|bound| &bound.arguments)
    }
}
