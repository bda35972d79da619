//! What an observer is told.

use super::Scope;
use crate::device::Device;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::time::Instant;

/// The most tasks that a span's name lists.
const TASKS_NAMED: usize = 8;

/// Is told of the work of an [executor](crate::Executor::add_observer).
///
/// Workers call it, several at once, so it should be quick. If it panics, the panic is printed as
/// any other, and the run goes on.
pub trait Observer: Send + Sync {
    /// This thread is about to work on a [`Cpu`](SpanKind::Cpu) or a [`Launch`](SpanKind::Launch)
    /// span. [`ended`](Self::ended) follows on the same thread, even if the task panics.
    fn started(&self, span: &Span<'_>) {
        let _ = span;
    }

    /// A span of any kind is over. It may have failed.
    fn ended(&self, span: &Span<'_>, time: Range<Instant>);

    /// Whether work within a GPU's graphs is timed, which adds two small kernels to each task.
    /// It is asked once a run. If one observer wants those spans, all get them.
    fn wants_gpu_times(&self) -> bool {
        true
    }
}

/// What a [`Span`] stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum SpanKind {
    /// All from a call of `run`, `spawn` or `submit` until its work is over. It is the last span of
    /// that work to end.
    Run,
    /// The whole of a loop, a branch, a nested flow, a subflow, a pipeline, or a stage's flow.
    Nested,
    /// One thread's call of a closure, or its piece of a kernel or a copy on the CPU device.
    Cpu,
    /// A thread's launch of a GPU's graph.
    Launch,
    /// A kernel, a copy or an algorithm on a GPU, by that GPU's clock. It is reported once its graph
    /// has ended, unless that failed.
    Gpu,
}

/// Tasks' names, by their numbers.
pub(crate) trait Roster {
    fn name(&self, task: u32) -> Cow<'_, str>;
}

/// That of a one-off task.
impl Roster for Cow<'_, str> {
    fn name(&self, _: u32) -> Cow<'_, str> {
        Cow::Borrowed(self)
    }
}

/// A stretch of work.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub(crate) kind: SpanKind,
    /// The flow or the body that the tasks lie in. Only a run has none.
    pub(crate) within: Option<(&'a Scope, &'a dyn Roster)>,
    pub(crate) tasks: &'a [u32],
    pub(crate) device: Option<&'a Device>,
}

impl Span<'_> {
    /// What it stands for.
    pub fn kind(&self) -> SpanKind {
        self.kind
    }

    /// The task's path as errors spell it, such as `outer/inner`. Tasks that are fused or launched
    /// together are `outer/first + second`, up to eight of them. A run is `run`.
    pub fn name(&self) -> String {
        let Some((scope, roster)) = self.within else { return "run".to_owned() };
        let mut name = scope.path().to_owned();
        for (place, &task) in self.tasks.iter().take(TASKS_NAMED).enumerate() {
            name.extend([if place == 0 { "" } else { " + " }, &roster.name(task)]);
        }
        if self.tasks.len() > TASKS_NAMED {
            name += &format!(" + {} more", self.tasks.len() - TASKS_NAMED);
        }
        name
    }

    /// The path of each of its tasks. A run has none.
    pub fn tasks(&self) -> impl Iterator<Item = String> {
        self.tasks.chunks(1).map(|tasks| Span { tasks, ..*self }.name())
    }

    /// The device whose work it is, if any.
    pub fn device(&self) -> Option<&Device> {
        self.device
    }
}

impl fmt::Debug for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span")
            .field("kind", &self.kind)
            .field("name", &self.name())
            .field("device", &self.device)
            .finish()
    }
}
