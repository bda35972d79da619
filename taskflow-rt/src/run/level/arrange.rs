//! Asks the optimiser how a tree of levels should be arranged, and puts that in force.

use super::{Bound, Level};
use crate::dag::Dag;
use crate::data::Region;
use crate::describe::Outline;
use crate::device::Device;
use crate::error::Result;
use crate::optimise::{self, Arrangement, Note, Recipe, Stretch, Temporaries};
use crate::run::Optimiser;
use gpu_kernels::kernel::param::Access;
use std::cell::LazyCell;
use std::sync::Arc;

/// Whether all the kernels of an arrangement are there.
type IsReady<'a> = &'a dyn Fn(&Arrangement) -> bool;

/// How a level would be arranged.
pub(in crate::run) struct Proposal {
    pub(in crate::run) outline: Arc<Outline>,
    /// One for each of its graphs, or one in all if it is a body within a graph.
    pub(in crate::run) stretches: Vec<(Device, Arrangement, Vec<Note>)>,
    /// Each body's task, whether it is a loop's further copy of one, and its own proposal.
    pub(in crate::run) bodies: Vec<(u32, bool, Proposal)>,
}

impl Proposal {
    pub(in crate::run) fn recipes(&self) -> Vec<(&Device, &Arc<Recipe>)> {
        let own = self.stretches.iter().flat_map(|(device, arrangement, _)| {
            arrangement.recipes().map(move |recipe| (device, recipe))
        });
        own.chain(self.bodies.iter().flat_map(|(.., body)| body.recipes())).collect()
    }
}

impl Level {
    /// The tasks of each graph, each after its predecessors, and the edges among their places.
    /// `outer` is the device of the graph that this level is part of, if any.
    fn stretches<'a>(&'a self, outer: Option<&'a Device>) -> Vec<(&'a Device, Vec<u32>, Dag)> {
        let Some(device) = outer else {
            let groups = self.plan.iter().flat_map(|plan| &plan.groups);
            return groups
                .map(|group| (&group.device, group.tasks.clone(), group.dag.clone()))
                .collect();
        };
        let Outline { order, dag, .. } = &*self.script.outline;
        let mut places = vec![0; dag.len()];
        order.iter().zip(0..).for_each(|(task, place)| places[task as usize] = place);
        let edges = dag.edges().map(|(from, to)| (places[from as usize], places[to as usize]));
        vec![(device, order.iter().collect(), Dag::simple(dag.len(), edges.collect()))]
    }

    /// Each task as it was written.
    pub(super) fn plain(&self, outer: Option<&Device>) -> Vec<Arc<Arrangement>> {
        let plain =
            |(_, tasks, dag): (_, Vec<_>, _)| Arrangement::plain(tasks.into_iter(), dag).into();
        self.stretches(outer).into_iter().map(plain).collect()
    }

    /// For a level that is part of a graph on this device, which has yet to be made.
    pub(super) fn enclose(&mut self, device: &Device) {
        self.graphs.clear();
        self.plan = None;
        self.arrangements = self.plain(Some(device));
        self.bodies_mut().for_each(|body| body.enclose(device));
    }

    /// For the outermost level, which has been planned.
    pub(in crate::run) fn propose(&self, owns_temporaries: bool) -> Proposal {
        let mut temporaries = Temporaries::default();
        let proposal = self.propose_within((None, false), &mut temporaries);
        let accesses =
            |count: &mut dyn FnMut(&Region)| self.visit(true, &mut |_, region, _, _| count(region));
        match owns_temporaries && temporaries.settle(accesses) {
            true => self.propose_within((None, false), &mut temporaries),
            false => proposal,
        }
    }

    fn propose_within(
        &self,
        (outer, is_pass): (Option<&Device>, bool),
        temporaries: &mut Temporaries,
    ) -> Proposal {
        let found = |task| self.entry(task).expect("a device task has an entry");
        let writes = |task, visit: &mut dyn FnMut(&Region)| {
            let (entry, bound) = found(task);
            bound.visit(entry, true, &mut |region, access, _| {
                if access != Access::Read {
                    visit(region);
                }
            });
        };
        let arrange = |(device, tasks, dag): (&Device, Vec<u32>, _)| {
            // An emulator steers nothing, but shows what a GPU would make of a body that is all on it.
            let is_whole = device.emulates() && tasks.len() == self.script.tasks.len();
            let is_pass = is_pass && (outer.is_some() || is_whole);
            let tasks = tasks.into_iter().map(|task| (task, &*found(task).1.arguments)).collect();
            let (arrangement, notes) = optimise::arrange(
                &Stretch { device, tasks, dag, is_pass, writes: &writes },
                temporaries,
            );
            (device.clone(), arrangement, notes)
        };
        let stretches = self.stretches(outer).into_iter().map(arrange).collect();

        let mut bodies = Vec::new();
        for (bound, entry) in self.bound.iter().zip(&self.script.tasks.entries) {
            for (number, body) in bound.bodies().iter().enumerate() {
                let is_copy = entry.control().is_some_and(|control| number >= control.bodies.len());
                let device = bound.outlook.device.as_ref();
                let is_pass = entry
                    .control()
                    .is_some_and(|control| control.form.is_loop() && number < control.passes());
                bodies.push((
                    entry.task,
                    is_copy,
                    body.propose_within((device, is_pass), temporaries),
                ));
            }
        }
        Proposal { outline: self.script.outline.clone(), stretches, bodies }
    }

    /// Makes anew the graphs that are not arranged as proposed. Where an arrangement is not ready,
    /// the tasks run as written. That needs no store which another has dropped: a store is dropped
    /// only if each unit writes that data before it reads it.
    pub(in crate::run) fn install(
        &mut self,
        proposal: Proposal,
        is_ready: IsReady<'_>,
        mode: Optimiser,
    ) -> Result<()> {
        self.install_within(None, proposal, (is_ready, mode)).map(drop)
    }

    /// Tells whether the graph around it must be made anew.
    fn install_within(
        &mut self,
        outer: Option<&Device>,
        Proposal { stretches, bodies, .. }: Proposal,
        (is_ready, mode): (IsReady<'_>, Optimiser),
    ) -> Result<bool> {
        let (plain, mut bodies) = (LazyCell::new(|| self.plain(outer)), bodies.into_iter());
        let choose = |(number, (_, arrangement, _)): (usize, _)| match is_ready(&arrangement) {
            true => Arc::new(arrangement),
            false => plain[number].clone(),
        };
        let wanted = Vec::from_iter(stretches.into_iter().enumerate().map(choose));
        drop(plain);
        let mut changed =
            Vec::from_iter(wanted.iter().zip(&self.arrangements).map(|(new, old)| new != old));
        self.arrangements = wanted;
        for Bound { outlook, seat, nest, .. } in &mut self.bound {
            for body in nest.iter_mut().flat_map(|nest| &mut nest.bodies) {
                let proposal = bodies.next().expect("it was proposed for this level").2;
                if body.install_within(outlook.device.as_ref(), proposal, (is_ready, mode))? {
                    changed[if outer.is_some() { 0 } else { seat.group as usize }] = true;
                }
            }
        }
        if outer.is_some() {
            return Ok(changed[0]);
        }
        for group in (0..changed.len()).filter(|&group| changed[group]) {
            self.graphs[group] = self.lower_group(group, mode)?;
        }
        Ok(false)
    }
}
