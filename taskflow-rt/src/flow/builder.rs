//! Describes a flow, one task and one edge at a time.

use super::Flow;
use crate::check;
use crate::dag::Dag;
use crate::describe::{Names, Outline, SharedArguments};
use crate::error::{Result, fail};
use crate::large;
use crate::run::{Runner, Script, Tasks};
use crate::task::{Borrows, Detail, Handle, Task, TaskHandle, TaskId};
use gpu_kernels::kernel::param::Access;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// The most tasks in a flow, and the most edges.
const LIMIT: usize = u32::MAX as usize - 1;

/// Builds a flow whose shape is known only at run time. [`flow!`](crate::flow) expands to this.
///
/// ```
/// use taskflow_rt::prelude::*;
///
/// let mut cells = Host::from(vec![0u32; 4]);
/// let mut builder = FlowBuilder::new();
/// let check = builder.add("check", cpu(&cells, |cells| assert_eq!(cells, [0, 1, 2, 3])));
/// for i in 0..4 {
///     let set = cpu(&mut cells.slice(i..=i)?, move |cell| cell[0] = i as u32);
///     let set = builder.add(format!("set {i}"), set);
///     builder.precede(&set, &check);
/// }
/// Executor::new().run(&mut builder.build()?)?;
/// # Ok::<(), taskflow_rt::Error>(())
/// ```
pub struct FlowBuilder<'a> {
    /// Tells this flow's handles from those of others.
    serial: u32,
    names: Names,
    tasks: Tasks,
    edges: Vec<(u32, u32)>,
    /// The task that makes each output, by the address of its storage.
    producers: FxHashMap<usize, u32>,
    foreign_edge: bool,
    infers_edges: bool,
    borrows: Borrows<'a>,
}

/// Threads take these in batches, so that those that build subflows share no counter.
#[inline]
fn next_serial() -> u32 {
    const BATCH: u32 = 256;
    static NEXT_BATCH: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NEXT: Cell<u32> = const { Cell::new(0) });
    let serial = match NEXT.get() {
        serial if serial % BATCH == 0 => NEXT_BATCH.fetch_add(BATCH, Ordering::Relaxed),
        serial => serial,
    };
    NEXT.set(serial.wrapping_add(1));
    serial
}

impl<'a> FlowBuilder<'a> {
    /// A builder with no tasks.
    #[inline]
    pub fn new() -> Self {
        Self {
            serial: next_serial(),
            names: Names::default(),
            tasks: Tasks::default(),
            edges: Vec::new(),
            producers: FxHashMap::default(),
            foreign_edge: false,
            infers_edges: false,
            borrows: PhantomData,
        }
    }

    /// Adds a task, and returns its handle. The name, any text, is for errors and dumps; a task
    /// with an empty one goes by its number.
    #[inline(always)]
    pub fn add<H>(&mut self, name: impl Into<Cow<'static, str>>, task: Task<'a, H>) -> H {
        let number = self.tasks.len() as u32;
        self.names.set(number, name.into());
        self.tasks.push(task.action);
        let arguments = task.detail.map(|detail| self.describe(number, detail));
        (task.wrap)(Handle { id: TaskId { flow: self.serial, task: number }, arguments })
    }

    /// Also orders the task after those whose outputs it takes.
    #[allow(clippy::boxed_local, reason = "`add` is inlined, and should not unpack it")]
    fn describe(&mut self, task: u32, detail: Box<Detail>) -> Arc<SharedArguments> {
        let arguments = self.tasks.describe(detail.arguments, detail.extras);
        self.tasks.visit_outputs(task, |region, access| {
            let output = Arc::as_ptr(&region.storage).addr();
            let producer = self.producers.get(&output).filter(|&&producer| producer != task);
            self.edges.extend(producer.map(|&producer| (producer, task)));
            if access == Access::Overwrite {
                self.producers.insert(output, task);
            }
        });
        arguments
    }

    /// Makes `after` wait for `before`.
    #[inline]
    pub fn precede(&mut self, before: &impl TaskHandle, after: &impl TaskHandle) {
        let (before, after) = (before.id(), after.id());
        let is_ours = |id: TaskId| id.flow == self.serial && (id.task as usize) < self.tasks.len();
        if is_ours(before) && is_ours(after) {
            large::push(&mut self.edges, (before.task, after.task));
        } else {
            self.foreign_edge = true;
        }
    }

    /// Orders every two of this builder's tasks that would race, as they were added. Others stay
    /// free to run at once. The edges are found when the flow is built, and a rebinding adds none.
    /// An edge of your own against such a pair closes a cycle.
    pub fn infer_edges(&mut self) {
        self.infers_edges = true;
    }

    /// Checks the flow, and instantiates its device graphs.
    ///
    /// # Errors
    ///
    /// For a cycle, a race, shapes or devices that disagree, a bad launch, a kernel with no PTX, or
    /// a failure of the driver.
    pub fn build(self) -> Result<Flow<'a>> {
        Ok(Flow { runner: Runner::new(self.into_script()?)?, handles: (), borrows: PhantomData })
    }

    #[inline]
    pub(super) fn into_script(mut self) -> Result<Arc<Script>> {
        if self.foreign_edge {
            fail!(
                Graph,
                "an edge names a task of another flow; use the handles that this builder returned"
            );
        }
        if self.infers_edges {
            let accesses = |task, visit: check::Visitor<'_>| self.tasks.visit_uses(task, visit);
            self.edges.extend(check::inferred_edges(self.tasks.len(), accesses));
        }
        if self.tasks.len().max(self.edges.len()) > LIMIT {
            fail!(Graph, "a flow can have at most {LIMIT} tasks, and as many edges");
        }
        Script::new(Outline::new(self.names, Dag::new(self.tasks.len(), &self.edges))?, self.tasks)
    }
}

impl Default for FlowBuilder<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for FlowBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlowBuilder")
            .field("tasks", &self.tasks.len())
            .field("edges", &self.edges.len())
            .finish_non_exhaustive()
    }
}
