//! The nodes of a GPU's graph and the edges between them, as plain data.
//!
//! A loop is a WHILE node, and a branch a SWITCH node. A kernel of one thread goes before each, and
//! at the end of each pass, and tells the node what to do.
//!
//! A trip round a WHILE node costs about three small kernels, and so does an IF node. So a small
//! body that has only our own kernels is unrolled, and the passes after the last are turned off by
//! the flag that those kernels test for a panic.
//!
//! The conditional nodes of one body are put in a row, for the reason that graphs take
//! [turns](crate::cuda::Turn): eight WHILE nodes side by side end the context, in plain CUDA too.

use super::call::Call;
use super::gpu_fusion::GpuFusion;
use super::gpu_routine::GpuRoutine;
use super::gpu_steering::{Source, Steering};
use super::gpu_task::TaskNode;
use crate::cuda::{Conditional, Stamp, Steer};
use crate::data::Region;
use crate::describe::{Case, Outline};
use crate::error::{Error, Result};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The passes that such a loop has within its WHILE node, given the kernels of one. Each that is turned
/// off still costs its launches, once.
pub(super) fn unrolled(kernels: usize) -> usize {
    if kernels <= 2 { 8 } else { 4 }
}

/// The most workspaces that a position remembers, so that wide graphs take linear time.
const MOST_FREE: usize = 8;

/// A task within some level of the graph.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) scope: u32,
    pub(super) task: u32,
}

/// Where a node goes.
#[derive(Clone, Default)]
pub(super) struct Position {
    /// A conditional node, and one of its bodies.
    pub(super) within: Option<(u32, u32)>,
    pub(super) after: Vec<u32>,
    /// Something before it may have failed, and then a kernel must do nothing.
    pub(super) follows_kernel: bool,
    /// The word of the scratch memory at which its panic record starts, unless that is the run's.
    pub(super) record: Option<usize>,
    /// Workspaces, each with a node before this position that was the last to use it then.
    pub(super) free: Vec<(usize, usize)>,
    /// The last conditional node of its body that comes before it.
    pub(super) conditional: Option<u32>,
}

impl Position {
    /// `None` if there are none. They lie in one body.
    pub(super) fn after_all<'a>(mut ends: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut all = ends.next()?.clone();
        for end in ends {
            all.after.extend(&end.after);
            all.follows_kernel |= end.follows_kernel;
            all.conditional = all.conditional.max(end.conditional);
            all.free.extend(&end.free);
        }
        all.free.sort_unstable_by_key(|&(_, user)| std::cmp::Reverse(user));
        all.free.dedup();
        all.free.truncate(MOST_FREE);
        all.after.sort_unstable();
        all.after.dedup();
        Some(all)
    }
}

pub(super) enum Kind {
    Task(Box<TaskNode>),
    /// Does nothing, and saves edges.
    Join,
    /// Fails unless a count of the task that follows fits its prefixes.
    Guard {
        bound: Option<(Region, usize)>,
    },
    Steer(Steering),
    Stamp(Stamp),
    Conditional(Conditional),
}

pub(super) struct Node {
    pub(super) site: Site,
    pub(super) at: Position,
    pub(super) kind: Kind,
    /// The same node in the unrolled loop's turn before this one.
    pub(super) twin: Option<u32>,
}

impl Kind {
    /// Whether a node that is no routine can set the flag that ends a run or a loop.
    pub(super) fn may_fail(&self) -> bool {
        match self {
            Self::Task(task) => task.may_panic() || task.steering.is_some(),
            Self::Join | Self::Stamp(_) => false,
            Self::Guard { .. } | Self::Steer(_) | Self::Conditional(_) => true,
        }
    }

    pub(super) fn routine_mut(&mut self) -> Option<(&Call, Option<&GpuFusion>, &mut GpuRoutine)> {
        let Self::Task(task) = self else { return None };
        Some((&task.call, task.fusion.as_deref(), task.routine.as_mut()?))
    }
}

/// How a loop goes through its bodies.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    /// It counts its passes, or else tests before each.
    pub(super) counts: bool,
    /// The bodies, which take turns.
    pub(super) passes: usize,
    /// The passes of one trip, if it is unrolled.
    pub(super) unrolled: Option<usize>,
}

/// Adds the body of this number at a position, and returns the position after it.
type LowerBody<'a> = &'a mut dyn FnMut(&mut Layout, usize, Position) -> Result<Position>;

/// Each node comes after its predecessors, and after the conditional node that it lies in.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) nodes: Vec<Node>,
    /// The first contents of the memory that the steering kernels use.
    pub(super) scratch: Vec<u64>,
    /// Where the loops' panic records go in that.
    pub(super) records: Vec<usize>,
    /// For each workspace, the last node that has been given it.
    pub(super) workspaces: Vec<usize>,
    /// The number of its spans; `None` unless it has stamps.
    pub(super) spans: Option<u32>,
    /// Whether loops may be unrolled, and launches overlapped.
    pub(super) is_optimised: bool,
    /// The last conditional node of each body that has one.
    conditionals: FxHashMap<Option<(u32, u32)>, u32>,
    /// The names of each level's tasks, and the task whose body it is.
    scopes: Vec<(Arc<Outline>, Option<Site>)>,
}

impl Layout {
    pub(super) fn new(is_optimised: bool) -> Self {
        Self { is_optimised, ..Self::default() }
    }

    pub(super) fn scope(&mut self, outline: &Arc<Outline>, outer: Option<Site>) -> u32 {
        self.scopes.push((outline.clone(), outer));
        self.scopes.len() as u32 - 1
    }

    /// Names the task, and those around it.
    pub(super) fn blame(&self, site: Site, error: Error) -> Error {
        let (outline, outer) = &self.scopes[site.scope as usize];
        let error = outline.blame(site.task)(error);
        outer.iter().fold(error, |error, &outer| self.blame(outer, error))
    }

    fn push(&mut self, site: Site, mut at: Position, kind: Kind, may_fail: bool) -> Position {
        let free = std::mem::take(&mut at.free);
        let after = vec![self.nodes.len() as u32];
        let next = Position { after, follows_kernel: at.follows_kernel || may_fail, free, ..at };
        self.nodes.push(Node { site, at, kind, twin: None });
        next
    }

    /// The same position, after at most one node.
    pub(super) fn join(&mut self, site: Site, at: Position) -> Position {
        if at.after.len() > 1 { self.push(site, at, Kind::Join, false) } else { at }
    }

    /// The number of a new span, if the graph has stamps.
    pub(super) fn span(&mut self) -> Option<u32> {
        self.spans.as_mut().map(|spans| std::mem::replace(spans, *spans + 1))
    }

    /// The position after the stamp, if there is one.
    pub(super) fn stamp(&mut self, site: Site, at: Position, stamp: Option<Stamp>) -> Position {
        match stamp {
            Some(stamp) => self.push(site, at, Kind::Stamp(stamp), false),
            None => at,
        }
    }

    /// A copy, a kernel or a routine, after a guard for each of its counts.
    pub(super) fn task(
        &mut self,
        site: Site,
        at: Position,
        counts: usize,
        (may_fail, is_routine): (bool, bool),
        fusion: Option<Box<GpuFusion>>,
    ) -> Position {
        let mut at =
            (0..counts).fold(at, |at, _| self.push(site, at, Kind::Guard { bound: None }, true));
        let routine = is_routine.then(|| GpuRoutine::new(self.workspace(&mut at)).into());
        self.push(site, at, Kind::Task(TaskNode::new(routine, fusion).into()), may_fail)
    }

    /// One for the next node: if possible, one whose users all come before it.
    fn workspace(&mut self, at: &mut Position) -> usize {
        at.free.retain(|&(workspace, user)| self.workspaces[workspace] == user);
        if at.free.is_empty() {
            at.free.push((self.workspaces.len(), 0));
            self.workspaces.push(0);
        }
        let (workspace, user) = &mut at.free[0];
        *user = self.nodes.len();
        self.workspaces[*workspace] = *user;
        *workspace
    }

    /// A steering kernel after a pass. If that ends in a kernel which can steer, no node is added.
    fn steer_next(&mut self, site: Site, at: Position, steering: Steering) -> Position {
        if let [last] = at.after[..]
            && let Kind::Task(task) = &mut self.nodes[last as usize].kind
            && task.fusion.as_ref().is_some_and(|fusion| fusion.recipe.steers)
            // A panic would end the thread before it could stop the conditional node.
            && (steering.target.is_none() || !task.may_panic())
        {
            task.steering = Some(steering);
            return Position { follows_kernel: true, ..at };
        }
        self.push(site, at, Kind::Steer(steering), true)
    }

    /// The same position, after the last conditional node of its body.
    pub(super) fn in_row(&self, mut at: Position) -> Position {
        let last = self.conditionals.get(&at.within).copied();
        at.after.extend(last.filter(|_| at.conditional != last));
        Position { conditional: last, ..at }
    }

    /// A steering kernel and its conditional node. Returns that node and the position after it.
    fn conditional(
        &mut self,
        site: Site,
        at: Position,
        steering: Steering,
        conditional: Conditional,
    ) -> (u32, Position) {
        let target = self.nodes.len() as u32 + 1;
        let at = self.in_row(at);
        self.conditionals.insert(at.within, target);
        let at =
            self.push(site, at, Kind::Steer(Steering { target: Some(target), ..steering }), true);
        let end = self.push(site, at, Kind::Conditional(conditional), true);
        (target, Position { conditional: Some(target), ..end })
    }

    /// `outer` is the position after the conditional node.
    fn body(
        &mut self,
        site: Site,
        (within, outer): ((u32, u32), &mut Position),
        fill: impl FnOnce(&mut Self, Position) -> Result<Position>,
    ) -> Result<()> {
        // A body starts only if nothing has failed. What fails beside it does not concern it.
        let free = std::mem::take(&mut outer.free);
        let mut end = fill(self, Position { within: Some(within), free, ..Position::default() })?;
        outer.free = std::mem::take(&mut end.free);
        if end.after.is_empty() {
            self.push(site, end, Kind::Join, false);
        }
        Ok(())
    }

    pub(super) fn switch(
        &mut self,
        site: Site,
        at: Position,
        source: Source,
        (cases, arms): (&[Case], usize),
        lower: LowerBody<'_>,
    ) -> Result<Position> {
        let steering =
            Steering::new(source, self.scratch.len(), Steer::Choose { cases: cases.len() });
        self.scratch.extend(
            cases.iter().flat_map(|case| [*case.keys.start(), *case.keys.end(), case.body as u64]),
        );
        let (node, mut end) =
            self.conditional(site, at, steering, Conditional::Switch(arms as u32));
        (0..arms).try_for_each(|arm| {
            self.body(site, ((node, arm as u32), &mut end), |layout, at| lower(layout, arm, at))
        })?;
        Ok(end)
    }

    /// A loop. Also returns how many passes its last, unfinished turn ran.
    pub(super) fn cycle(
        &mut self,
        site: Site,
        at: Position,
        source: Source,
        Cycle { counts, passes, unrolled }: Cycle,
        lower: LowerBody<'_>,
    ) -> Result<(Position, Source)> {
        let scratch = self.scratch.len();
        self.scratch.extend([0; Steer::LOOP_WORDS]);
        self.records.push(scratch + Steer::RECORD_WORD);
        let again = if counts { Source::None } else { source.clone() };
        let before = |pass| {
            Steering::new(again.clone(), scratch, Steer::Next { counts, pass: pass % passes })
        };
        let (node, mut end) = self.conditional(
            site,
            at,
            Steering::new(source, scratch, Steer::Enter),
            Conditional::While,
        );
        self.body(site, ((node, 0), &mut end), |layout, mut at| {
            let (all, unrolls) =
                (unrolled.map_or(1, |all| (all / passes).max(1)) * passes, unrolled.is_some());
            let record = unrolls.then_some(scratch + Steer::RECORD_WORD);
            let mut copies: Vec<Vec<usize>> = Vec::new();
            for pass in 0..all {
                if pass > 0 && !unrolls {
                    let (node, mut end) =
                        layout.conditional(site, at, before(pass), Conditional::If);
                    layout
                        .body(site, ((node, 0), &mut end), |layout, at| lower(layout, pass, at))?;
                    at = end;
                    continue;
                }
                if pass > 0 {
                    at = layout.steer_next(site, at, before(pass));
                }
                let start = layout.nodes.len();
                at = Position {
                    record: None,
                    ..lower(layout, pass % passes, Position { record, ..at })?
                };
                // Copies differ only in their joins.
                let is_task = |&node: &usize| !matches!(layout.nodes[node].kind, Kind::Join);
                copies.push((start..layout.nodes.len()).filter(is_task).collect());
                if let Some(earlier) = pass.checked_sub(passes) {
                    for (&node, &twin) in copies[pass].iter().zip(&copies[earlier]) {
                        layout.nodes[node].twin = Some(twin as u32);
                    }
                }
            }
            Ok(layout.steer_next(site, at, Steering { target: Some(node), ..before(0) }))
        })?;
        Ok((end, Source::Scratch(scratch + Steer::PASS_WORD)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only a GPU's graphs have conditional nodes, and no program can see their edges.
    #[test]
    fn a_conditional_node_gets_an_edge_from_the_last_unless_it_follows_that() {
        let (mut layout, site) = (Layout::default(), Site { scope: 0, task: 0 });
        let cycle = Cycle { counts: true, passes: 1, unrolled: None };
        let branch = |layout: &mut Layout, at| {
            layout.switch(site, at, Source::None, (&[], 1), &mut |_, _, at| Ok(at))
        };
        let body = &mut |layout: &mut Layout, _, at: Position| {
            let ends = [branch(layout, at.clone())?, branch(layout, at)?];
            Ok(Position::after_all(ends.iter()).unwrap())
        };
        let (first, _) =
            layout.cycle(site, Position::default(), Source::None, cycle, body).unwrap();
        let second = branch(&mut layout, Position::default()).unwrap();
        let both = Position::after_all([first.clone(), second].iter()).unwrap();
        let joined = layout.join(site, both);
        branch(&mut layout, joined).unwrap();
        branch(&mut layout, first).unwrap();

        let steering =
            layout.nodes.windows(2).filter(|pair| matches!(pair[1].kind, Kind::Conditional(_)));
        let edges = Vec::from_iter(steering.map(|pair| pair[0].at.after.as_slice()));
        // The conditional nodes are 1, which has 3 and 6 within it, 10, 14 and 17. The join is 12.
        assert_eq!(edges, [&[][..], &[], &[3], &[1], &[12], &[1, 14]]);
    }

    /// Only a GPU's graphs have workspaces, and no program can see them.
    #[test]
    fn routines_share_a_workspace_only_along_a_path() {
        let (mut layout, site) = (Layout::default(), Site { scope: 0, task: 0 });
        let routine = |layout: &mut Layout, at| layout.task(site, at, 0, (true, true), None);
        let first = routine(&mut layout, Position::default());
        let (left, right) = (routine(&mut layout, first.clone()), routine(&mut layout, first));
        let cycle = Cycle { counts: true, passes: 1, unrolled: None };
        let body = &mut |layout: &mut Layout, _, at| Ok(routine(layout, at));
        let (looped, _) = layout.cycle(site, left.clone(), Source::None, cycle, body).unwrap();
        routine(&mut layout, left);
        let joined = Position::after_all([looped, right].iter()).unwrap();
        routine(&mut layout, joined.clone());
        routine(&mut layout, joined);

        let used = layout.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Task(task) => Some(task.routine.as_ref()?.workspace),
            _ => None,
        });
        assert_eq!(Vec::from_iter(used), [0, 0, 1, 0, 2, 0, 1]);
    }
}
