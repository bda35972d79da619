//! Describes a flow, one task and one edge at a time.

use super::Flow;
use crate::describe::Outline;
use crate::error::{Result, fail};
use crate::run::{Runner, Tasks};
use crate::task::{Handle, Task, TaskHandle, TaskId};
use std::borrow::Cow;
use std::collections::HashMap;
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
    names: Vec<Cow<'static, str>>,
    tasks: Tasks<'a>,
    edges: Vec<(u32, u32)>,
    /// The task that makes each output, by the address of its storage.
    producers: HashMap<usize, u32>,
    foreign_edge: bool,
}

impl<'a> FlowBuilder<'a> {
    /// A builder with no tasks.
    pub fn new() -> Self {
        static NEXT_SERIAL: AtomicU32 = AtomicU32::new(0);
        Self {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            names: Vec::new(),
            tasks: Tasks::default(),
            edges: Vec::new(),
            producers: HashMap::new(),
            foreign_edge: false,
        }
    }

    /// Adds a task, and returns its handle. The name, any text, is for errors and dumps; a task
    /// with an empty one goes by its number.
    pub fn add<H>(&mut self, name: impl Into<Cow<'static, str>>, task: Task<'a, H>) -> H {
        let number = self.names.len() as u32;
        self.names.push(name.into());
        if let Some(arguments) = &task.arguments {
            let storages =
                arguments.data().map(|(_, binding)| Arc::as_ptr(&binding.region.storage).addr());
            self.edges.extend(
                storages
                    .clone()
                    .filter_map(|storage| Some((*self.producers.get(&storage)?, number))),
            );
            self.producers
                .extend(storages.last().filter(|_| task.has_output).map(|output| (output, number)));
        }
        let arguments = self.tasks.push(task.body, task.arguments);
        (task.wrap)(Handle { id: TaskId { flow: self.serial, task: number }, arguments })
    }

    /// Makes `after` wait for `before`.
    pub fn precede(&mut self, before: &impl TaskHandle, after: &impl TaskHandle) {
        let (before, after) = (before.id(), after.id());
        let is_ours = |id: TaskId| id.flow == self.serial && (id.task as usize) < self.names.len();
        if is_ours(before) && is_ours(after) {
            self.edges.push((before.task, after.task));
        } else {
            self.foreign_edge = true;
        }
    }

    /// Checks the flow, and instantiates its device graphs.
    ///
    /// # Errors
    ///
    /// For a cycle, a race, shapes or devices that disagree, a bad launch, a kernel with no PTX, or
    /// a failure of the driver.
    pub fn build(self) -> Result<Flow<'a>> {
        if self.foreign_edge {
            fail!(
                Graph,
                "an edge names a task of another flow; use the handles that this builder returned"
            );
        }
        if self.names.len().max(self.edges.len()) > LIMIT {
            fail!(Graph, "a flow can have at most {LIMIT} tasks, and as many edges");
        }
        let outline = Outline::new(self.names, &self.edges)?;
        Ok(Flow { runner: Box::new(Runner::new(outline, self.tasks)?), handles: () })
    }
}

impl Default for FlowBuilder<'_> {
    fn default() -> Self {
        Self::new()
    }
}
