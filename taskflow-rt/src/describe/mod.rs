//! A flow as plain data: names, edges, and what each task is given.

mod arg_bytes;
mod arguments;
mod choice;
mod edits;
mod grid;
mod launches;
mod renaming;
mod routine;

pub(crate) use arg_bytes::ArgBytes;
pub(crate) use arguments::{
    Argument, Arguments, Binding, Code, ForeignCode, KernelArguments, Role, accesses,
};
pub(crate) use choice::{Case, Form, Key, KeyType};
pub(crate) use edits::{Edits, SharedArguments};
pub(crate) use grid::{TALLEST_GRID, checked_grid};
pub(crate) use launches::{Launch, Launches, Need, Workspace};
pub(crate) use renaming::Renaming;
pub(crate) use routine::Routine;

use crate::dag::{Dag, Order};
use crate::error::{Error, Result, fail};
use crate::large;
use crate::profile::Roster;
use std::borrow::Cow;

/// The most tasks of a cycle that its error lists.
const CYCLE_SHOWN: usize = 20;

/// Tasks' names. The tasks after the last that has one take no memory here.
#[derive(Default)]
pub(crate) struct Names(Vec<Cow<'static, str>>);

impl Names {
    /// Tasks are named in the order of their numbers.
    #[inline]
    pub(crate) fn set(&mut self, task: u32, name: Cow<'static, str>) {
        if !name.is_empty() {
            self.push(task, name);
        }
    }

    fn push(&mut self, task: u32, name: Cow<'static, str>) {
        self.0.resize(task as usize, "".into());
        large::push(&mut self.0, name);
    }
}

/// The tasks' names and the edges between them, which form no cycle.
pub(crate) struct Outline {
    names: Names,
    pub(crate) dag: Dag,
    /// Each task after its predecessors.
    pub(crate) order: Order,
}

impl Roster for Outline {
    fn name(&self, task: u32) -> Cow<'_, str> {
        Outline::name(self, task)
    }
}

impl Outline {
    #[inline]
    pub(crate) fn new(mut names: Names, dag: Dag) -> Result<Self> {
        large::trim(&mut names.0);
        let mut outline = Self { names, dag, order: Order::default() };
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

    /// Tasks that run one after another.
    pub(crate) fn chain(names: impl IntoIterator<Item = Cow<'static, str>>) -> Self {
        let names = Names(names.into_iter().collect());
        let len = names.0.len();
        let edges: Vec<_> = (1..len as u32).map(|task| (task - 1, task)).collect();
        Self { names, dag: Dag::new(len, &edges), order: Order::by_number(len) }
    }

    /// A task with an empty name goes by its number.
    pub(crate) fn name(&self, task: u32) -> Cow<'_, str> {
        match self.names.0.get(task as usize).map_or("", |name| name) {
            "" => format!("#{task}").into(),
            name => name.into(),
        }
    }

    /// Names `task` in an error.
    #[inline]
    pub(crate) fn blame(&self, task: u32) -> impl Fn(Error) -> Error {
        move |error| self.name_in(error, task)
    }

    #[cold]
    fn name_in(&self, error: Error, task: u32) -> Error {
        error.in_task(self.name(task))
    }
}
