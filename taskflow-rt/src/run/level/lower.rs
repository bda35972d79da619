//! Turns a group of the plan into a device's graph. On a GPU, the bodies of its tasks go in too.

use super::{Bound, Level};
use crate::cuda::{Gpu, Stamp};
use crate::describe::{Form, Role};
use crate::error::Result;
use crate::optimise::{Arrangement, Unit};
use crate::run::Optimiser;
use crate::run::call::Seat;
use crate::run::cpu_graph::CpuGraph;
use crate::run::device_graph::DeviceGraph;
use crate::run::gpu_fusion::GpuFusion;
use crate::run::gpu_graph::GpuGraph;
use crate::run::gpu_node::{Cycle, Layout, Position, Site, unrolled};
use crate::run::gpu_steering::Source;
use crate::run::script::Control;

/// A larger body gains little by being unrolled.
const MOST_UNROLLED_UNITS: usize = 16;

impl Level {
    /// Also gives each task its seat, and leaves it to be prepared.
    pub(super) fn lower_group(&mut self, group: usize, mode: Optimiser) -> Result<DeviceGraph> {
        let (outline, arrangement) =
            (self.script.outline.clone(), self.arrangements[group].clone());
        let device = self.plan.as_ref().expect("it has groups").groups[group].device.clone();
        for (unit, node) in arrangement.units.iter().zip(0..) {
            self.seat(unit, Seat { group: group as u32, node, step: 0 });
        }
        let Some(gpu) = device.as_gpu() else {
            let mut graph = CpuGraph::new(&outline, &device, &arrangement);
            graph.observe(self.observed.as_ref().map(|observed| &observed.scope));
            return Ok(graph.into());
        };
        let mut layout = Layout::new(mode != Optimiser::Off);
        layout.spans = self.wants_stamps().then_some(0);
        let scope = layout.scope(&outline, None);
        self.lower_units((gpu, &mut layout), scope, &arrangement, Position::default())?;
        Ok(GpuGraph::new(
            &device,
            layout,
            self.graphs.get_mut(group).and_then(DeviceGraph::on_gpu),
        )?
        .into())
    }

    fn number(&self, task: u32) -> usize {
        self.script.tasks.number(task).expect("a device task has an entry")
    }

    fn seat(&mut self, unit: &Unit, seat: Seat) {
        for (&task, step) in unit.tasks().iter().zip(0..) {
            let number = self.number(task);
            (self.bound[number].seat, self.bound[number].edited) = (Seat { step, ..seat }, true);
        }
    }

    /// Returns the position that follows them all.
    fn lower_units(
        &mut self,
        (gpu, layout): (&'static Gpu, &mut Layout),
        scope: u32,
        Arrangement { units, dag }: &Arrangement,
        start: Position,
    ) -> Result<Position> {
        let (predecessors, mut ends) = (dag.reversed(), Vec::<Position>::new());
        let after = |ends: &[Position], nodes: &mut dyn Iterator<Item = u32>| {
            Position::after_all(nodes.map(|node| &ends[node as usize]))
                .unwrap_or_else(|| start.clone())
        };
        for (unit, place) in units.iter().zip(0..) {
            let at = after(&ends, &mut predecessors.successors(place).iter().copied());
            let site = Site { scope, task: *unit.tasks().last().expect("no unit is empty") };
            let (number, script) = (self.number(site.task), self.script.clone());
            let (control, bound) = (script.tasks.entries[number].control(), &self.bound[number]);
            let nodeless = matches!(unit, Unit::Dropped(_))
                || bound.arguments.role == Role::Renamed
                || control.is_some_and(|control| matches!(control.form, Form::Nest));
            let stamped = if nodeless && control.is_none() { None } else { layout.span() };
            let stamp = |ends| stamped.map(|span| Stamp { span, ends });
            // The span of a loop or a branch leaves out its wait for the one before.
            let decides = control.is_some_and(|control| control.key.is_some());
            let at = layout.stamp(site, if decides { layout.in_row(at) } else { at }, stamp(false));
            let node = if nodeless { u32::MAX } else { layout.nodes.len() as u32 };
            self.seat(unit, Seat { node, ..bound.seat });

            let bound = &mut self.bound[number];
            bound.stamped = stamped;
            let (may_fail, is_routine) =
                (bound.arguments.may_fail(), bound.arguments.routine().is_some());
            let end = match (unit, control) {
                (_, Some(control)) => bound.lower_control(control, (gpu, layout), site, at)?,
                _ if nodeless => at,
                (Unit::Fused(tasks, recipe), _) => {
                    let fusion = GpuFusion::new(gpu, tasks, recipe)?.into();
                    layout.task(
                        site,
                        at,
                        0,
                        (may_fail || recipe.may_panic(), is_routine),
                        Some(fusion),
                    )
                }
                _ => layout.task(site, at, bound.outlook.counts, (may_fail, is_routine), None),
            };
            let end = layout.stamp(site, end, stamp(true));
            ends.push(layout.join(site, end));
        }
        Ok(after(&ends, &mut dag.sinks()))
    }

    /// Whether it is small, and has only kernels that a flag can turn off, which a stamp is not.
    fn can_unroll(&self) -> bool {
        let obeys = |Bound { arguments, .. }: &Bound| {
            arguments.role != Role::Copy
                && arguments.kernel.as_ref().is_some_and(|kernel| !kernel.is_foreign())
                && arguments.routine().is_none_or(|routine| routine.sole_kernel().is_some())
        };
        let units = &self.arrangements[0].units;
        !self.wants_stamps() && units.len() <= MOST_UNROLLED_UNITS
            && units.iter().all(|unit| !matches!(*unit, Unit::Alone(task) if !obeys(&self.bound[self.number(task)])))
    }

    /// Those of a body that can be unrolled.
    fn kernels(&self) -> usize {
        let is_idle = |unit: &&Unit| match **unit {
            Unit::Alone(task) => self.bound[self.number(task)].arguments.role == Role::Renamed,
            Unit::Dropped(_) => true,
            Unit::Fused(..) => false,
        };
        self.arrangements[0].units.iter().filter(|unit| !is_idle(unit)).count()
    }

    /// All of a body of the task at `site`.
    fn lower(
        &mut self,
        (gpu, layout): (&'static Gpu, &mut Layout),
        site: Site,
        at: Position,
    ) -> Result<Position> {
        let scope = layout.scope(&self.script.outline, Some(site));
        self.lower_units((gpu, layout), scope, &self.arrangements[0].clone(), at)
    }
}

impl Bound {
    fn lower_control(
        &mut self,
        control: &Control,
        (gpu, layout): (&'static Gpu, &mut Layout),
        site: Site,
        at: Position,
    ) -> Result<Position> {
        let Some(key) = control.key else {
            return self.bodies_mut()[0].lower((gpu, layout), site, at);
        };
        let scalar = self.arguments.data().next().map(|(_, data)| data.region.clone());
        let source = Source::Condition { scalar, zero: key.zero };
        let bodies = self.bodies_mut();
        let unrolls = layout.is_optimised && bodies.iter().all(Level::can_unroll);
        let (arms, unrolled) =
            (bodies.len(), bodies.first().filter(|_| unrolls).map(|body| unrolled(body.kernels())));
        let mut lower =
            |layout: &mut Layout, body: usize, at| bodies[body].lower((gpu, layout), site, at);
        if let Form::Switch(cases) = &control.form {
            return layout.switch(site, at, source, (cases, arms), &mut lower);
        }
        let (counts, passes) = (matches!(control.form, Form::Repeat), control.passes());
        let (end, unfinished) =
            layout.cycle(site, at, source, Cycle { counts, passes, unrolled }, &mut lower)?;
        if passes == 1 {
            return Ok(end);
        }
        layout
            .cycle(
                site,
                end,
                unfinished,
                Cycle { counts: true, passes: 1, unrolled: None },
                &mut |layout, _, at| lower(layout, passes, at),
            )
            .map(|(end, _)| end)
    }
}
