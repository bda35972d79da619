//! What a fused kernel does for an element: its loads, its calls and its stores, on numbered values.
//!
//! A recipe has no address and no length in it, so flows of the same form share one kernel.

use super::Temporaries;
use super::candidate::{Candidate, Crossing, Touch, Work};
use crate::data::Storage;
use gpu_kernels::kernel::{VECTOR_BYTES, param};
use gpu_kernels::registry::KernelCode;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Below this many elements a GPU is not full, and more threads are worth more than wider ones.
pub(crate) const FEWEST_FOR_TILES: usize = 1 << 16;
/// The most elements that an algorithm asks for at once.
const FED_LANES: usize = 4;
/// The most bytes of PTX, and of data, that a thread has for all its elements of a tile.
const MOST_TILED: [usize; 2] = [96 << 10, 512];

/// A kernel's code, which its key tells from all others.
#[derive(Clone, Copy)]
pub(super) struct Code(pub(super) &'static KernelCode);

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for Code {}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key.hash(state);
    }
}

/// Contiguous data, of which each call has its own element.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Column {
    /// A task, and the word of its arguments that has the address.
    pub(super) address: [usize; 2],
    /// That address is a multiple of this, which is at most a vector.
    pub(super) align: usize,
}

/// An element parameter's position, its value before the call, and a new one if the call writes it.
pub(super) type Element = (usize, usize, Option<usize>);

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Action {
    Load(usize, Column),
    /// `bound` has the positions of the parameters that have data.
    Call {
        step: usize,
        code: Code,
        elements: Vec<Element>,
        bound: Vec<usize>,
    },
    Store(usize, Column),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    /// The bytes of each value.
    pub(super) values: Vec<usize>,
    pub(super) actions: Vec<Action>,
    /// The algorithm that is the last task, and the values of its inputs.
    pub(super) consumer: Option<(Code, Vec<usize>)>,
    /// The elements that a thread takes in a tile; `None` if there are no tiles.
    pub(crate) lanes: Option<usize>,
    /// It has one element, and later tasks may read what earlier ones have written.
    pub(super) is_serial: bool,
    /// It ends a pass of a loop, and can go on to steer that.
    pub(crate) steers: bool,
    /// It waits for the bus, so a few blocks go through all the tiles.
    pub(crate) streams: bool,
    /// The step whose destination in the host's memory the warps are lined up with, if it streams.
    pub(crate) download: Option<usize>,
}

/// A column while a recipe is being made.
struct Held<'a> {
    touch: Touch<'a>,
    step: usize,
    /// What its memory holds, and what the tasks so far have made of that.
    first: usize,
    now: usize,
    accesses: usize,
}

impl Recipe {
    /// Also returns the temporaries that it does not store.
    pub(super) fn new(
        tasks: &[&Candidate<'_>],
        steers: bool,
        temporaries: &mut Temporaries,
    ) -> (Self, Vec<Arc<Storage>>) {
        let (values, actions, is_serial) = (Vec::new(), Vec::new(), tasks[0].len == 1);
        let lanes = lanes(tasks);
        let streams = lanes.is_some() && tasks.iter().any(|task| task.crossing.is_some());
        let download =
            tasks.iter().rposition(|task| streams && task.crossing == Some(Crossing::Download));
        let mut recipe =
            Self { values, actions, consumer: None, lanes, is_serial, steers, streams, download };
        if !is_serial {
            let unstored = recipe.add(0, tasks, temporaries);
            return (recipe, unstored);
        }
        for (step, &task) in tasks.iter().enumerate() {
            recipe.add(step, &[task], &mut Temporaries::default());
        }
        (recipe, Vec::new())
    }

    fn value(&mut self, bytes: usize) -> usize {
        self.values.push(bytes);
        self.values.len() - 1
    }

    /// Loads what these tasks read, calls them, and stores what they have changed.
    fn add<'a>(
        &mut self,
        first_step: usize,
        tasks: &[&Candidate<'a>],
        temporaries: &mut Temporaries,
    ) -> Vec<Arc<Storage>> {
        let (mut held, mut calls, mut used) = (Vec::<Held<'a>>::new(), Vec::new(), Vec::new());
        for (step, task) in (first_step..).zip(tasks) {
            let mut elements = Vec::new();
            for &touch in task.elements() {
                let at =
                    held.iter().position(|held| held.touch.is_with(&touch)).unwrap_or_else(|| {
                        let first = self.value(touch.bytes());
                        held.push(Held { touch, step, first, now: first, accesses: 0 });
                        held.len() - 1
                    });
                let (before, column) = (held[at].now, &mut held[at]);
                column.accesses += 1;
                column.now = match (task.work, &elements[..]) {
                    _ if !touch.writes => before,
                    (Work::Copy, &[(_, source, _)]) => source,
                    _ => self.value(touch.bytes()),
                };
                elements.push((touch.position, before, touch.writes.then_some(column.now)));
            }
            match task.work {
                Work::Copy => {}
                Work::Body(code) => {
                    let is_read = |&&(position, ..): &&Element| {
                        code.splice.reads.unbounded_shr(position as u32) & 1 == 1
                    };
                    used.extend(elements.iter().filter(is_read).map(|&(_, before, _)| before));
                    calls.push(Action::Call {
                        step,
                        code: Code(code),
                        elements,
                        bound: task.touches.iter().map(|touch| touch.position).collect(),
                    });
                }
                Work::Consumer(code) => {
                    let inputs = Vec::from_iter(elements.iter().map(|&(_, before, _)| before));
                    used.extend(&inputs);
                    self.consumer = Some((Code(code), inputs));
                }
            }
        }

        // Any other alignment would only make another recipe of the same code.
        let lanes = if self.has_consumer() { FED_LANES } else { self.lanes.unwrap_or(1) };
        let column = |&Held { touch, step, .. }: &Held<'_>| {
            let [narrow, wide] = [1, lanes]
                .map(|lanes| VECTOR_BYTES.min(1 << (lanes * touch.bytes()).trailing_zeros()));
            let is_wide = touch.region.alignment(wide) == wide;
            Column {
                address: [step, touch.word],
                align: if is_wide { wide } else { touch.region.alignment(narrow) },
            }
        };
        let changed = held.iter().filter(|held| held.now != held.first);
        let (unstored, stored): (Vec<_>, Vec<_>) = changed.partition(|held| {
            temporaries.unread.contains(&Arc::as_ptr(&held.touch.region.storage))
        });
        used.extend(stored.iter().map(|held| held.now));
        for held in &held {
            let storage = &held.touch.region.storage;
            if used.contains(&held.first) {
                self.actions.push(Action::Load(held.first, column(held)));
            } else if storage.is_temporary && !storage.is_exposed() {
                *temporaries.blind_accesses.entry(Arc::as_ptr(storage)).or_default() +=
                    held.accesses;
            }
        }
        self.actions.extend(calls);
        self.actions.extend(stored.iter().map(|held| Action::Store(held.now, column(held))));
        unstored.iter().map(|held| held.touch.region.storage.clone()).collect()
    }

    pub(crate) fn has_consumer(&self) -> bool {
        self.consumer.is_some()
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = &'static KernelCode> {
        self.actions.iter().filter_map(|action| match action {
            Action::Call { code, .. } => Some(code.0),
            _ => None,
        })
    }

    pub(crate) fn may_panic(&self) -> bool {
        self.bodies().any(|code| code.may_panic)
    }

    /// The bytes that it loads and stores for one element.
    pub(crate) fn moved_bytes(&self) -> usize {
        let moved = |action: &Action| match *action {
            Action::Load(value, _) | Action::Store(value, _) => self.values[value],
            Action::Call { .. } => 0,
        };
        self.actions.iter().map(moved).sum()
    }
}

/// Enough that the widest elements make whole vectors, so that each access of a warp has no gaps.
fn lanes(tasks: &[&Candidate<'_>]) -> Option<usize> {
    let mut columns = Vec::<&Touch<'_>>::new();
    for touch in tasks.iter().flat_map(|task| task.elements()) {
        if !columns.iter().any(|known| known.is_with(touch)) {
            columns.push(touch);
        }
    }
    let widest =
        columns.iter().max_by_key(|touch| (!touch.region.storage.is_temporary, touch.bytes()))?;
    let lanes = param::lanes(widest.bytes());
    let sizes: [usize; 2] = [
        tasks.iter().map(|task| task.size()[0]).sum(),
        columns.iter().map(|touch| touch.bytes()).sum(),
    ];
    let pays = tasks[0].len >= FEWEST_FOR_TILES && tasks.iter().all(|task| task.is_light());
    let fits = sizes.iter().zip(MOST_TILED).all(|(size, most)| lanes * size <= most);
    (pays && fits && lanes > 1).then_some(lanes)
}

/// A kernel that works on the host's memory beats the copy engines if it keeps the bus busy both
/// ways, with one whole access for each thread. Otherwise it only takes up multiprocessors.
pub(super) fn streams_well(tasks: &[&Candidate<'_>]) -> bool {
    let crossing = tasks.iter().filter(|task| task.crossing.is_some());
    if tasks.len() < 2 || crossing.clone().next().is_none() {
        return true;
    }
    let goes = |way| crossing.clone().any(|task| task.crossing == Some(way));
    let lanes = lanes(tasks).unwrap_or(1);
    let is_whole = |touch: &Touch<'_>| {
        let bytes = lanes * touch.bytes();
        bytes >= 4 && bytes.is_power_of_two() && bytes <= touch.region.alignment(VECTOR_BYTES)
    };
    goes(Crossing::Upload)
        && goes(Crossing::Download)
        && crossing.flat_map(|task| &task.touches).all(is_whole)
}
