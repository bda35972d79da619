//! Rearranges the tasks of one device graph so that they do less. Pure functions.
//!
//! [`copies`] finds the copies that change nothing, [`grouping`] decides which tasks share a kernel,
//! [`recipe`] what that kernel loads and stores, and [`code`] writes its PTX.

mod candidate;
mod code;
mod copies;
mod edges;
mod grouping;
mod reason;
mod recipe;

pub(crate) use code::{FusedCode, Word};
pub(crate) use recipe::{FEWEST_FOR_TILES, Recipe};

use crate::dag::Dag;
use crate::data::{Region, Storage};
use crate::describe::{Arguments, Role};
use crate::device::Device;
use candidate::Candidate;
use reason::Reason;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// Shows all that a task writes, within its bodies too.
type Writes<'a> = &'a dyn Fn(u32, &mut dyn FnMut(&Region));

/// The tasks of one graph, or of one body within a GPU's graph.
pub(crate) struct Stretch<'a> {
    pub(crate) device: &'a Device,
    /// Each after its predecessors, with its arguments.
    pub(crate) tasks: Vec<(u32, &'a Arguments)>,
    /// The edges among them, by their places in `tasks`.
    pub(crate) dag: Dag,
    /// It is a pass of a loop that a GPU steers.
    pub(crate) is_pass: bool,
    pub(crate) writes: Writes<'a>,
}

/// What a graph does for some of its tasks.
#[derive(PartialEq)]
pub(crate) enum Unit {
    Alone(u32),
    /// A copy whose destination has the same data already.
    Dropped(u32),
    /// One kernel, which does these tasks in turn for each element.
    Fused(Arc<[u32]>, Arc<Recipe>),
}

impl Unit {
    pub(crate) fn tasks(&self) -> &[u32] {
        match self {
            Self::Alone(task) | Self::Dropped(task) => std::slice::from_ref(task),
            Self::Fused(tasks, _) => tasks,
        }
    }
}

/// A stretch as its graph runs it.
pub(crate) struct Arrangement {
    /// Each after its predecessors.
    pub(crate) units: Vec<Unit>,
    /// The edges among them.
    pub(crate) dag: Dag,
}

impl PartialEq for Arrangement {
    fn eq(&self, other: &Self) -> bool {
        self.units == other.units && self.dag.edges().eq(other.dag.edges())
    }
}

impl Arrangement {
    /// Each task as it was written.
    pub(crate) fn plain(tasks: impl Iterator<Item = u32>, dag: Dag) -> Self {
        Self { units: tasks.map(Unit::Alone).collect(), dag }
    }

    pub(crate) fn recipes(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Fused(_, recipe) => Some(recipe),
            _ => None,
        })
    }
}

/// What there is to explain about an arrangement, beyond its units.
pub(crate) enum Note {
    /// The task shares no kernel with any other.
    Alone(u32, Reason),
    /// The second task does not join the first.
    Apart([u32; 2], Reason),
    /// The kernel that starts with this task keeps a temporary in registers.
    Unstored(u32, Arc<Storage>),
}

/// Whether a store to a temporary matters depends on all the stretches of a flow. So they are
/// arranged once to count, and again if that has shown any store to be of no use.
#[derive(Default)]
pub(crate) struct Temporaries {
    /// For each, the accesses that need nothing of what its memory holds.
    blind_accesses: FxHashMap<*const Storage, usize>,
    unread: FxHashSet<*const Storage>,
}

impl Temporaries {
    /// `accesses` shows every access of the flow. Tells whether any store can now be dropped.
    pub(crate) fn settle(&mut self, accesses: impl FnOnce(&mut dyn FnMut(&Region))) -> bool {
        if self.blind_accesses.is_empty() {
            return false;
        }
        let mut all = FxHashMap::<_, usize>::default();
        accesses(&mut |region| *all.entry(Arc::as_ptr(&region.storage)).or_default() += 1);
        let blind = self.blind_accesses.drain();
        self.unread = blind.filter(|(at, count)| all[at] == *count).map(|(at, _)| at).collect();
        !self.unread.is_empty()
    }
}

pub(crate) fn arrange<'a>(
    stretch: &Stretch<'a>,
    temporaries: &mut Temporaries,
) -> (Arrangement, Vec<Note>) {
    let is_dropped = copies::needless(stretch);
    let judge = |(&(_, arguments), &is_dropped): (&(u32, &'a Arguments), &bool)| {
        if is_dropped { Err(Reason::Idle) } else { Candidate::of(arguments, stretch.device) }
    };
    let mut candidates = Vec::from_iter(stretch.tasks.iter().zip(&is_dropped).map(judge));

    // Copies that turn out to be better left to the copy engines are taken out, and their neighbours
    // grouped anew. So that this ends, the second time all large copies go.
    let (mut groups, mut notes) = grouping::group(stretch, &candidates);
    for round in 0..2 {
        let hogs = |members: &&Vec<usize>| !recipe::streams_well(&members_of(&candidates, members));
        let mut suspects = Vec::from_iter(groups.members.iter().filter(hogs).flatten().copied());
        if suspects.is_empty() {
            break;
        }
        if round == 1 {
            suspects = (0..candidates.len()).collect();
        }
        for place in suspects {
            if candidates[place].as_ref().is_ok_and(|candidate| candidate.crossing.is_some()) {
                candidates[place] = Err(Reason::CopyEngine);
            }
        }
        (groups, notes) = grouping::group(stretch, &candidates);
    }

    let has_work =
        |&place: &usize| !is_dropped[place] && stretch.tasks[place].1.role != Role::Renamed;
    let is_scalar =
        |&place: &usize| candidates[place].as_ref().is_ok_and(Candidate::is_scalar_step);
    let last = groups.members.iter().rposition(|members| members.iter().any(has_work));
    let steering =
        last.filter(|&last| stretch.is_pass && groups.members[last].iter().all(is_scalar));
    if let Some(last) = steering {
        groups.end_with(last);
    }

    let task = |&place: &usize| stretch.tasks[place].0;
    let unit = |(number, members): (usize, &Vec<usize>)| {
        let steers = steering.is_some() && number + 1 == groups.members.len();
        match members[..] {
            [place] if is_dropped[place] => Unit::Dropped(task(&place)),
            [place] if !steers => Unit::Alone(task(&place)),
            _ => {
                let (recipe, unstored) =
                    Recipe::new(&members_of(&candidates, members), steers, temporaries);
                let unstored = unstored.into_iter().filter(|_| stretch.device.plans_as_gpu());
                notes.extend(unstored.map(|data| Note::Unstored(task(&members[0]), data)));
                Unit::Fused(members.iter().map(task).collect(), recipe.into())
            }
        }
    };
    let units = groups.members.iter().enumerate().map(unit).collect();
    (Arrangement { units, dag: edges::thinned(&groups.dag) }, notes)
}

fn members_of<'a, 'b>(
    candidates: &'a [Result<Candidate<'b>, Reason>],
    members: &[usize],
) -> Vec<&'a Candidate<'b>> {
    members.iter().filter_map(|&place| candidates[place].as_ref().ok()).collect()
}
