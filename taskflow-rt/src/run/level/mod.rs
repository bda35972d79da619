//! One use of a script: its tasks' present arguments, its plan, and the levels of its bodies.

mod arrange;
mod lower;
mod observed;
mod steps;

pub(super) use arrange::Proposal;
pub(crate) use observed::Around;

use super::Optimiser;
use super::call::Seat;
use super::device_graph::DeviceGraph;
use super::drawing::{Drawing, Part};
use super::gpu_graph::GpuGraph;
use super::script::{Control, Entry, Script};
use crate::check;
use crate::data::Region;
use crate::describe::{Arguments, Form, Renaming, Role};
use crate::device::Device;
use crate::error::Result;
use crate::executor::Schedule;
use crate::optimise::Arrangement;
use crate::plan::{Place, Plan, Step};
use crate::sync::lock;
use gpu_kernels::kernel::param::Access;
use observed::Observed;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use steps::Progress;

pub(super) struct Level {
    pub(super) script: Arc<Script>,
    schedule: Schedule,
    /// `None` if each task is the step of its number, or if this level is part of an outer graph.
    plan: Option<Arc<Plan>>,
    /// One for each group of the plan. They go before the data that they point to.
    graphs: Vec<DeviceGraph>,
    /// One for each group, or one in all if this level is part of an outer graph.
    arrangements: Vec<Arc<Arrangement>>,
    /// One for each entry of the script.
    bound: Vec<Bound>,
    edits_seen: u64,
    /// The subflows around it.
    pub(super) depth: usize,
    /// Counts the runs of a flow's outermost level.
    pub(super) run: u64,
    /// What each subflow built last.
    built: Mutex<BTreeMap<u32, Arc<Drawing>>>,
    observed: Option<Box<Observed>>,
}

/// The state of a task that has an entry.
struct Bound {
    arguments: Arc<Arguments>,
    renaming: Renaming,
    edits_seen: u64,
    /// It has values that its graph lacks.
    edited: bool,
    outlook: Outlook,
    seat: Seat,
    /// The number of its span in a GPU's graph that has stamps, if it is the last of its unit.
    stamped: Option<u32>,
    /// The number of the last run that started it, if it is a CPU task.
    last_run: AtomicU64,
    nest: Option<Box<Nest>>,
}

/// What the plan and the shape of the graphs depend on.
#[derive(Default, PartialEq)]
struct Outlook {
    /// `None` for a task that the executor runs.
    device: Option<Device>,
    counts: usize,
    has_kernel: bool,
}

/// The state of a task that has extras.
struct Nest {
    /// Those of a loop are its passes, and then the one that restores, if there is such a one.
    bodies: Vec<Level>,
    progress: Progress,
}

impl Bound {
    fn bodies(&self) -> &[Level] {
        self.nest.as_ref().map_or(&[], |nest| &nest.bodies)
    }

    fn bodies_mut(&mut self) -> &mut [Level] {
        self.nest.as_mut().map_or(&mut [], |nest| &mut nest.bodies)
    }

    fn new(entry: &Entry, renaming: &Renaming) -> Self {
        let bodies = |control| Self::levels(control, renaming.clone());
        let nest = |_| Nest {
            bodies: entry.control().map(bodies).unwrap_or_default(),
            progress: Progress::default(),
        };
        Self {
            arguments: entry.arguments.get().renamed(renaming),
            renaming: renaming.clone(),
            edits_seen: 0,
            edited: false,
            outlook: Outlook::default(),
            seat: Seat::default(),
            stamped: None,
            last_run: 0.into(),
            nest: entry.extras.as_ref().map(nest).map(Box::new),
        }
    }

    fn levels(control: &Control, mut renaming: Renaming) -> Vec<Level> {
        let Some(rotation) = &control.rotation else {
            return control.scripts().map(|body| Level::new(body.clone(), &renaming)).collect();
        };
        let restore =
            (rotation.passes > 1).then(|| Level::new(rotation.restore.clone(), &renaming));
        let passes = control.scripts().cycle().take(rotation.passes);
        passes.map(|body| Level::pass(body.clone(), &mut renaming)).chain(restore).collect()
    }

    /// `sure` tells whether the task is certain to run.
    fn visit(&self, entry: &Entry, sure: bool, visit: &mut dyn FnMut(&Region, Access, bool)) {
        self.arguments.accesses().for_each(|(_, region, access)| visit(region, access, sure));
        let sure =
            sure && entry.control().is_some_and(|control| matches!(control.form, Form::Nest));
        self.bodies().iter().for_each(|body| {
            body.visit(sure, &mut |_, region, access, sure| visit(region, access, sure))
        });
    }

    /// The GPU that can run this task with all its bodies, if there is one.
    fn sole_gpu(&self, control: &Control) -> Option<Device> {
        let levels = self.bodies().iter();
        let mut inner =
            levels.clone().flat_map(|level| level.bound.iter().zip(&level.script.tasks.entries));
        let device = inner.clone().next()?.0.outlook.device.clone()?;
        let gpu = device.as_gpu()?;
        let stays = |arguments: &Arguments| {
            let mut devices = arguments
                .accesses()
                .filter_map(|(_, region, _)| region.storage.device.as_ref()?.as_gpu());
            devices.all(|other| other == gpu)
        };
        // A `while true` would keep the driver's queue, and all that waits for the GPU, for ever.
        let may_end =
            !matches!(control.form, Form::While) || self.arguments.data().next().is_some();
        let can_steer = matches!(control.form, Form::Nest)
            || (gpu.steers
                && may_end
                && self.arguments.role == Role::Condition
                && self
                    .arguments
                    .data()
                    .all(|(_, data)| data.region.storage.device.as_ref() == Some(&device)));
        let fits = can_steer
            && levels.clone().all(|level| level.bound.len() == level.script.tasks.len())
            && inner.all(|(bound, entry)| {
                bound.outlook.device.as_ref() == Some(&device)
                    && entry.semaphores().is_empty()
                    && stays(&bound.arguments)
            });
        fits.then_some(device)
    }
}

impl Level {
    #[inline]
    pub(super) fn new(script: Arc<Script>, renaming: &Renaming) -> Self {
        let bound = script.tasks.entries.iter().map(|entry| Bound::new(entry, renaming)).collect();
        Self::with(script, bound)
    }

    /// A pass of a loop, whose swaps change `renaming` instead of doing anything.
    fn pass(script: Arc<Script>, renaming: &mut Renaming) -> Self {
        let mut bound = Vec::new();
        for (number, entry) in script.ordered() {
            let mut task = Bound::new(entry, renaming);
            if let Some(pair) = entry.arguments.get().swapped() {
                *renaming = renaming.after_swap(pair);
                Arc::make_mut(&mut task.arguments).role = Role::Renamed;
            }
            bound.push((number, task));
        }
        bound.sort_unstable_by_key(|&(number, _)| number);
        Self::with(script, bound.into_iter().map(|(_, task)| task).collect())
    }

    #[inline]
    fn with(script: Arc<Script>, bound: Vec<Bound>) -> Self {
        let (plan, graphs, built) = (None, Vec::new(), Mutex::default());
        Self {
            script,
            schedule: Schedule::default(),
            plan,
            graphs,
            arrangements: Vec::new(),
            bound,
            edits_seen: 0,
            depth: 0,
            run: 0,
            built,
            observed: None,
        }
    }

    fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        self.bound.iter_mut().flat_map(Bound::bodies_mut)
    }

    pub(super) fn set_depth(&mut self, depth: usize) {
        self.depth = depth;
        self.bodies_mut().for_each(|body| body.set_depth(depth));
    }

    /// Takes over what handles have changed, and tells whether there was anything. Arguments that
    /// were bound to other data go to `retired`.
    pub(super) fn take_edits(&mut self, retired: &mut Vec<Arc<Arguments>>) -> bool {
        let tasks = &self.script.tasks;
        let mut any = tasks.edits.as_ref().is_some_and(|edits| edits.since(&mut self.edits_seen));
        if !any && !tasks.has_bodies() {
            return false;
        }
        for (bound, entry) in self.bound.iter_mut().zip(&tasks.entries) {
            if entry.arguments.edits.since(&mut bound.edits_seen) {
                let newer = entry.arguments.get();
                (bound.edited, any) = (true, true);
                if bound.arguments.has_data_of(&newer, &bound.renaming) {
                    Arc::make_mut(&mut bound.arguments).take_values(&newer);
                } else {
                    retired.push(std::mem::replace(
                        &mut bound.arguments,
                        newer.renamed(&bound.renaming),
                    ));
                }
            }
            bound.bodies_mut().iter_mut().for_each(|body| any |= body.take_edits(retired));
        }
        any
    }

    /// Shows all that each task touches, in the flow's order, and whether that is certain to happen.
    pub(super) fn visit(&self, sure: bool, visit: &mut dyn FnMut(u32, &Region, Access, bool)) {
        self.script
            .closures
            .get()
            .into_iter()
            .for_each(|closures| visit(0, closures, Access::Write, sure));
        for (number, entry) in self.script.ordered() {
            self.bound[number].visit(entry, sure, &mut |region, access, sure| {
                visit(entry.task, region, access, sure)
            });
        }
    }

    /// The GPU graph that is all there is to run, if there is one.
    pub(super) fn sole_graph(&mut self) -> Option<&mut GpuGraph> {
        self.plan.as_ref().filter(|plan| plan.steps.len() == 1)?;
        self.graphs.first_mut()?.on_gpu()
    }

    /// Whether the present run has started the task. Those of a graph start with it.
    pub(super) fn has_started(&self, task: u32) -> bool {
        self.entry(task).is_some_and(|(_, bound)| {
            let graph =
                bound.outlook.device.as_ref().map(|_| &self.graphs[bound.seat.group as usize]);
            graph.map_or(&bound.last_run, |graph| &graph.last_run).load(Relaxed) == self.run
        })
    }

    /// The checks that depend on what is bound, but not on lengths. Sets `moved` if the plan is
    /// out of date.
    pub(super) fn check(&mut self, moved: &mut bool) -> Result<()> {
        let Script { outline, tasks, .. } = &*self.script;
        for (bound, entry) in self.bound.iter_mut().zip(&tasks.entries) {
            let blame = outline.blame(entry.task);
            let device = check::placement(&bound.arguments).map_err(&blame)?;
            bound.bodies_mut().iter_mut().try_for_each(|body| body.check(moved)).map_err(blame)?;
            let outlook = Outlook {
                device: entry.control().map_or(device, |control| bound.sole_gpu(control)),
                counts: bound.arguments.bounds().count(),
                has_kernel: bound.arguments.kernel.is_some(),
            };
            if bound.arguments.is_opaque() {
                bound.arguments.data().for_each(|(_, data)| data.region.storage.expose());
            }
            *moved |= outlook != bound.outlook;
            bound.outlook = outlook;
        }
        if self.bound.is_empty() {
            return Ok(());
        }
        check::races(outline, |task, visit| {
            if let Some(number) = tasks.number(task) {
                let mut visit = |region: &Region, access, _| visit(region, access != Access::Read);
                self.bound[number].visit(&tasks.entries[number], true, &mut visit);
            }
        })
    }

    /// Cuts the level into steps, and makes graphs that wait to be prepared.
    pub(super) fn replan(&mut self, mode: Optimiser) -> Result<()> {
        if self.bound.is_empty() {
            self.schedule = Schedule::new(self.script.outline.dag.clone(), Box::default());
            return Ok(());
        }
        let script = self.script.clone();
        let Script { outline, tasks, .. } = &*script;
        let plan = Plan::new(outline, |task| {
            let number = tasks.number(task)?;
            let alone = Some(task).filter(|_| !tasks.entries[number].semaphores().is_empty());
            Some(Place { device: self.bound[number].outlook.device.as_ref()?, alone })
        });
        self.plan = plan.map(Arc::new);
        self.graphs.clear();
        self.arrangements = self.plain(None);
        for Bound { outlook, nest, .. } in &mut self.bound {
            for body in nest.iter_mut().flat_map(|nest| &mut nest.bodies) {
                match &outlook.device {
                    Some(device) => body.enclose(device),
                    None => body.replan(mode)?,
                }
            }
        }
        for group in 0..self.arrangements.len() {
            let graph = self.lower_group(group, mode)?;
            self.graphs.push(graph);
        }

        let plan = &self.plan;
        let priority = |task| {
            tasks
                .entry(task)
                .and_then(|entry| entry.extras.as_ref())
                .map_or(0, |extras| extras.priority)
        };
        let of_step = |step: usize| match plan.as_ref().map(|plan| (plan.steps[step], &plan.groups))
        {
            Some((Step::Group(group), groups)) => {
                groups[group as usize].tasks.iter().map(|&task| priority(task)).max().unwrap_or(0)
            }
            Some((Step::Task(task), _)) => priority(task),
            None => priority(step as u32),
        };
        let dag = plan.as_ref().map_or(&outline.dag, |plan| &plan.dag);
        let is_ranked = tasks.entries.iter().any(|entry| priority(entry.task) != 0);
        let priorities = (0..if is_ranked { dag.len() } else { 0 }).map(of_step).collect();
        self.schedule = Schedule::new(dag.clone(), priorities);
        Ok(())
    }

    /// Checks shapes, and hands lengths, addresses and values to the graphs: those of `all` tasks,
    /// or of the edited ones. `outer` is the graph that this level is part of, if any.
    pub(super) fn prepare(&mut self, all: bool, mut outer: Option<&mut GpuGraph>) -> Result<()> {
        for (bound, entry) in self.bound.iter_mut().zip(&self.script.tasks.entries) {
            let (blame, seat) = (self.script.outline.blame(entry.task), bound.seat);
            let is_due = std::mem::take(&mut bound.edited) || all;
            let own = bound
                .outlook
                .device
                .as_ref()
                .and_then(|_| self.graphs.get_mut(seat.group as usize));
            let mut gpu_graph = match own {
                Some(graph) => {
                    is_due
                        .then(|| graph.prepare(seat, &bound.arguments))
                        .transpose()
                        .map_err(&blame)?;
                    graph.on_gpu()
                }
                None if is_due => {
                    match &mut outer {
                        Some(graph) => graph.prepare(seat, &bound.arguments),
                        None => check::shape(&bound.arguments).map(drop),
                    }
                    .map_err(&blame)?;
                    outer.as_deref_mut()
                }
                None => outer.as_deref_mut(),
            };
            for body in bound.bodies_mut() {
                body.prepare(all, gpu_graph.as_deref_mut()).map_err(&blame)?;
            }
        }
        self.graphs.iter_mut().try_for_each(DeviceGraph::commit)
    }

    /// The level as it is planned, with the subflows of its last run.
    pub(super) fn drawing(&self) -> Drawing {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        let mut add = |task, label: &str, drawing| {
            parts.entry(task).or_default().push(Part { label: label.to_owned(), drawing });
        };
        lock(&self.built).iter().for_each(|(&task, drawing)| add(task, "subflow", drawing.clone()));
        for (bound, entry) in self.bound.iter().zip(&self.script.tasks.entries) {
            let labels = entry.control().into_iter().flat_map(|control| &control.bodies);
            labels
                .zip(bound.bodies())
                .for_each(|((label, _), body)| add(entry.task, label, body.drawing().into()));
            let stages = entry.extras.as_ref().and_then(|extras| extras.stages.clone());
            stages.into_iter().for_each(|stages| add(entry.task, "stages", stages));
        }
        Drawing {
            outline: self.script.outline.clone(),
            plan: self.plan.clone(),
            arrangements: self.arrangements.clone(),
            parts,
        }
    }
}
