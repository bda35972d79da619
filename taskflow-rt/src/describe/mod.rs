//! A flow as plain data: names, edges, and what each task is given.

mod arguments;
mod edits;

pub(crate) use arguments::{
    ArgBytes, Argument, Arguments, Binding, Code, ForeignCode, KernelArguments, Role,
};
pub(crate) use edits::{Edits, SharedArguments};

use crate::dag::Dag;
use crate::error::{Error, Result, fail};
use std::borrow::Cow;

/// The most tasks of a cycle that its error lists.
const CYCLE_SHOWN: usize = 20;

/// The tasks' names and the edges between them, which form no cycle.
pub(crate) struct Outline {
    names: Vec<Cow<'static, str>>,
    pub(crate) dag: std::sync::Arc<Dag>,
    /// Each task after its predecessors.
    pub(crate) order: Vec<u32>,
}

impl Outline {
    pub(crate) fn new(names: Vec<Cow<'static, str>>, edges: &[(u32, u32)]) -> Result<Self> {
        let mut outline =
            Self { dag: Dag::new(names.len(), edges).into(), names, order: Vec::new() };
        match outline.dag.order() {
            Ok(order) => outline.order = order,
            Err(cycle) => {
                let mut path: Vec<_> =
                    cycle.iter().take(CYCLE_SHOWN).map(|&task| outline.name(task)).collect();
                if cycle.len() > CYCLE_SHOWN {
                    path.push(format!("... ({} tasks in all)", cycle.len() - 1).into());
                }
                fail!(Graph, "the edges form a cycle: {}; remove one of them", path.join(" -> "));
            }
        }
        Ok(outline)
    }

    /// A task with an empty name goes by its number.
    pub(crate) fn name(&self, task: u32) -> Cow<'_, str> {
        match &*self.names[task as usize] {
            "" => format!("#{task}").into(),
            name => name.into(),
        }
    }

    /// Names `task` in an error.
    pub(crate) fn blame(&self, task: u32) -> impl Fn(Error) -> Error {
        move |error| error.in_task(self.name(task))
    }
}
