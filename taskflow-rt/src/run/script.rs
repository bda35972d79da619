//! A flow's tasks as they were written. A CPU task without arguments pays only for its closure.

use super::action::{Action, BoxedAction};
use super::drawing::Drawing;
use crate::check::Visitor;
use crate::data::Region;
use crate::describe::{Arguments, Edits, Form, KeyType, Outline, Renaming, Role, SharedArguments};
use crate::error::{Error, Result, fail};
use crate::executor::Permits;
use crate::large;
use gpu_kernels::kernel::param::Access;
use std::sync::{Arc, OnceLock};

/// How deep loops, branches and nested flows may lie within each other.
const DEEPEST: usize = 64;
/// The most tasks within them. Each use of a body counts, and so does each copy of a loop's.
const MOST_NESTED: u64 = 1 << 26;
/// The most copies of a loop's body that are made so that its swaps take no work.
const MOST_PASSES: usize = 4;
/// The most such swaps in one body. Renaming costs the square of their number.
const MOST_SWAPS: usize = 64;

/// What few tasks have.
#[derive(Default)]
pub(crate) struct Extras {
    pub(crate) control: Option<Control>,
    /// In the order of their addresses, so that two tasks never wait for each other.
    pub(crate) semaphores: Vec<Arc<Permits>>,
    pub(crate) priority: i32,
    /// A pipeline's stages.
    pub(crate) stages: Option<Arc<Drawing>>,
    /// Why the task cannot be part of a flow.
    pub(crate) error: Option<Error>,
}

/// The bodies of a loop, a branch or a nested flow.
pub(crate) struct Control {
    pub(super) form: Form,
    pub(super) key: Option<KeyType>,
    /// Each with what a dump calls it.
    pub(super) bodies: Vec<(String, Arc<Script>)>,
    pub(super) rotation: Option<Rotation>,
}

/// A loop whose swaps take no work. It has a copy of its body for each way in which the swapped
/// buffers can stand, and goes through those in turn.
pub(super) struct Rotation {
    pub(super) passes: usize,
    /// The body's swaps alone. Running this once for each pass of the last, unfinished turn puts
    /// the contents where their names say.
    pub(super) restore: Arc<Script>,
}

impl Control {
    pub(crate) fn new(
        form: Form,
        (condition, key): (&Arguments, Option<KeyType>),
        bodies: Vec<(String, Arc<Script>)>,
    ) -> Self {
        let rotation = bodies
            .first()
            .filter(|_| form.is_loop())
            .and_then(|(_, body)| body.rotation(condition));
        Self { form, key, bodies, rotation }
    }

    pub(super) fn scripts(&self) -> impl Iterator<Item = &Arc<Script>> + Clone {
        self.bodies.iter().map(|(_, script)| script)
    }

    pub(super) fn passes(&self) -> usize {
        self.rotation.as_ref().map_or(1, |rotation| rotation.passes)
    }
}

/// The rest of a task that has arguments or extras.
pub(super) struct Entry {
    pub(super) task: u32,
    pub(super) arguments: Arc<SharedArguments>,
    pub(super) extras: Option<Box<Extras>>,
}

impl Entry {
    pub(super) fn control(&self) -> Option<&Control> {
        self.extras.as_ref()?.control.as_ref()
    }

    pub(super) fn semaphores(&self) -> &[Arc<Permits>] {
        self.extras.as_ref().map_or(&[], |extras| &extras.semaphores)
    }

    fn bodies(&self) -> impl Iterator<Item = &Arc<Script>> {
        self.control().into_iter().flat_map(Control::scripts)
    }

    /// Whether any task within its bodies passes the test.
    fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.bodies().any(|body| body.tasks.any(test))
    }

    fn visit(&self, visit: &mut dyn FnMut(&Region, Access)) {
        self.arguments.get().accesses().for_each(|(_, region, access)| visit(region, access));
        for body in self.bodies() {
            body.closures.get().into_iter().for_each(|closures| visit(closures, Access::Write));
            body.tasks.entries.iter().for_each(|entry| entry.visit(visit));
        }
    }
}

#[derive(Default)]
pub(crate) struct Tasks {
    actions: Vec<BoxedAction>,
    pub(super) entries: Vec<Entry>,
    /// For each task up to the last that has an entry, the entry's number or `u32::MAX`.
    numbers: Vec<u32>,
    pub(super) edits: Option<Arc<Edits>>,
    /// How deep its bodies lie, and how many tasks they have.
    depth: usize,
    nested: u64,
    /// Whether any entry, or any task within one, uses an output, and whether any has a closure.
    has_outputs: bool,
    entries_have_closures: bool,
}

impl Tasks {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.actions.len()
    }

    pub(super) fn has_bodies(&self) -> bool {
        self.depth > 0
    }

    #[inline]
    pub(crate) fn push(&mut self, action: BoxedAction) {
        large::push(&mut self.actions, action);
    }

    /// Completes the task that was pushed last. Returns the arguments that its handle edits.
    pub(crate) fn describe(
        &mut self,
        arguments: Arguments,
        extras: Option<Box<Extras>>,
    ) -> Arc<SharedArguments> {
        let edits = self.edits.get_or_insert_default().clone();
        let arguments = Arc::new(SharedArguments::new(edits, arguments));
        self.push_entry(arguments.clone(), extras);
        arguments
    }

    fn push_entry(&mut self, arguments: Arc<SharedArguments>, extras: Option<Box<Extras>>) {
        let entry = Entry { task: self.len() as u32 - 1, arguments, extras };
        let own = entry.arguments.get();
        self.has_outputs |= own.accesses().any(|(_, region, _)| region.storage.is_output());
        self.entries_have_closures |= matches!(own.role, Role::Cpu | Role::Subflow);
        for body in entry.bodies().map(|body| &body.tasks) {
            self.has_outputs |= body.has_outputs;
            self.entries_have_closures |= body.has_closures();
            let copies = entry.control().map_or(1, Control::passes) as u64;
            self.depth = self.depth.max(body.depth + 1);
            self.nested += copies * (body.nested + body.len() as u64);
        }
        self.numbers.resize(entry.task as usize, u32::MAX);
        self.numbers.push(self.entries.len() as u32);
        self.entries.push(entry);
    }

    /// The number of the task's entry.
    #[inline]
    pub(super) fn number(&self, task: u32) -> Option<usize> {
        self.numbers
            .get(task as usize)
            .filter(|&&number| number != u32::MAX)
            .map(|&number| number as usize)
    }

    pub(super) fn entry(&self, task: u32) -> Option<&Entry> {
        self.number(task).map(|number| &self.entries[number])
    }

    fn any(&self, test: &impl Fn(&Entry) -> bool) -> bool {
        self.entries.iter().any(|entry| test(entry) || entry.contains(test))
    }

    fn nests_too_much(&self) -> bool {
        self.depth > DEEPEST || self.nested > MOST_NESTED
    }

    /// Shows all that a task touches, within its bodies too. Tasks that will be refused show nothing.
    fn visit(&self, task: u32, visit: &mut dyn FnMut(&Region, Access)) {
        self.entry(task)
            .filter(|_| !self.nests_too_much())
            .into_iter()
            .for_each(|entry| entry.visit(visit));
    }

    /// As [`visit`](Self::visit), for the outputs of tasks alone.
    pub(crate) fn visit_outputs(&self, task: u32, mut visit: impl FnMut(&Region, Access)) {
        if self.has_outputs {
            self.visit(task, &mut |region, access| {
                if region.storage.is_output() {
                    visit(region, access);
                }
            });
        }
    }

    /// As [`visit`](Self::visit), for the race check.
    pub(crate) fn visit_uses(&self, task: u32, visit: Visitor<'_>) {
        self.visit(task, &mut |region, access| visit(region, access != Access::Read));
    }

    pub(super) fn has_semaphores(&self) -> bool {
        self.any(&|entry| !entry.semaphores().is_empty())
    }

    /// Whether any task runs the user's code on the host.
    pub(super) fn has_closures(&self) -> bool {
        self.entries.len() < self.len() || self.entries_have_closures
    }
}

pub(crate) struct Script {
    pub(super) outline: Arc<Outline>,
    pub(super) tasks: Tasks,
    /// Once several flows can reach the actions, a run needs this for writing.
    pub(super) closures: OnceLock<Region>,
}

impl Script {
    #[inline]
    pub(crate) fn new(outline: Outline, mut tasks: Tasks) -> Result<Arc<Self>> {
        large::trim(&mut tasks.actions);
        if tasks.nests_too_much() {
            fail!(
                Graph,
                "loops, branches and nested flows can lie {DEEPEST} deep, and have {MOST_NESTED} tasks in all; use a `subflow` or a loop instead"
            );
        }
        for entry in tasks.entries.iter().filter(|entry| entry.extras.is_some()) {
            check_extras(entry).map_err(outline.blame(entry.task))?;
        }
        Ok(Arc::new(Self { outline: outline.into(), tasks, closures: OnceLock::new() }))
    }

    /// For another flow to nest, while the one that has it stays usable.
    #[track_caller]
    pub(crate) fn share(self: &Arc<Self>) -> Arc<Self> {
        if self.closures.get().is_none() && self.tasks.has_closures() {
            // If another thread was first, its region serves as well.
            let _ = self.closures.set(Region::for_closures());
        }
        self.clone()
    }

    /// # Safety
    ///
    /// The caller has the task's step, and lets go of the result before the step's next action.
    #[inline]
    #[allow(clippy::mut_from_ref, reason = "the executor hands each step to one worker")]
    pub(super) unsafe fn action(&self, task: u32) -> &mut dyn Action {
        // SAFETY: the caller's promise. No other step has this task: a flow is run through `&mut`,
        // and where a script is shared, holds and the race check cover `closures`.
        unsafe { self.tasks.actions[task as usize].get() }
    }

    /// The entries of its own tasks, each after its predecessors, with their numbers.
    pub(super) fn ordered(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let tasks = self.outline.order.iter().take_while(|_| !self.tasks.entries.is_empty());
        tasks
            .filter_map(|task| self.tasks.number(task))
            .map(|number| (number, &self.tasks.entries[number]))
    }

    /// `None` unless this is a body whose swaps can all be done by renaming.
    fn rotation(&self, condition: &Arguments) -> Option<Rotation> {
        let entries = self.ordered().map(|(_, entry)| (entry, entry.arguments.get()));
        let swaps: Vec<_> =
            entries.filter(|(_, arguments)| arguments.swapped().is_some()).collect();
        let pairs: Vec<_> = swaps.iter().filter_map(|(_, arguments)| arguments.swapped()).collect();
        let is_swapped = |region: &Region| {
            pairs.iter().flatten().any(|swapped| Arc::ptr_eq(swapped, &region.storage))
        };
        // A subflow's closure could reach the buffers by their own names.
        if !(1..=MOST_SWAPS).contains(&pairs.len())
            || condition.accesses().any(|(_, region, _)| is_swapped(region))
            || self.tasks.any(&|entry| entry.arguments.get().role == Role::Subflow)
        {
            return None;
        }
        let mut renaming = Renaming::default();
        let passes = (1..=MOST_PASSES).find(|_| {
            pairs.iter().for_each(|&pair| renaming = renaming.after_swap(pair));
            renaming.is_identity()
        })?;

        let mut tasks = Tasks::default();
        for (entry, _) in &swaps {
            tasks.push(BoxedAction::none());
            tasks.push_entry(entry.arguments.clone(), None);
        }
        let names =
            swaps.iter().map(|(entry, _)| self.outline.name(entry.task).into_owned().into());
        Some(Rotation { passes, restore: Self::new(Outline::chain(names), tasks).ok()? })
    }
}

fn check_extras(entry: &Entry) -> Result<()> {
    if let Some(error) = entry.extras.as_ref().and_then(|extras| extras.error.clone()) {
        return Err(error);
    }
    for semaphore in entry.semaphores() {
        if semaphore.total == 0 {
            fail!(Graph, "its semaphore has no permits, so it could never start");
        }
        if entry
            .contains(&|inner| inner.semaphores().iter().any(|other| Arc::ptr_eq(other, semaphore)))
        {
            fail!(
                Graph,
                "a task within it holds the same semaphore, and could wait for ever; take the permit in one place"
            );
        }
    }
    Ok(())
}
