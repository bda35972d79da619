//! Decides which tasks share a kernel.
//!
//! Tasks are taken in order, and each joins the group of a predecessor, or that of a task which has
//! the same predecessors. It brings its other predecessors' groups along if nothing else waits for them.
//! Groups keep ranks that every edge raises, so they form no cycle.

use super::candidate::{Candidate, Touch, Work};
use super::recipe::FEWEST_FOR_TILES;
use super::{Note, Reason, Stretch};
use crate::dag::Dag;
use rustc_hash::FxHashMap;

/// The most that a kernel has: tasks, bytes of PTX, bytes of arguments, and bytes of one element of
/// all its data. They bound the time to compile it, its parameters and its registers.
const LIMITS: [usize; 4] = [256, 1 << 20, 28 << 10, 512];
/// The most touches of distinct data. Each new one is compared with them all.
const MOST_TOUCHES: usize = 128;
/// The most bytes of PTX that feed an algorithm. It has few threads, and several copies of them.
const MOST_FEEDING_BYTES: usize = 12 << 10;
/// The most groups that a task tries to join.
const MOST_TRIED: usize = 4;

pub(super) struct Groups {
    /// The places of each group's tasks. Both they and the groups come after their predecessors.
    pub(super) members: Vec<Vec<usize>>,
    pub(super) dag: Dag,
}

impl Groups {
    /// Makes a group follow all others. Those that came after it have no work.
    pub(super) fn end_with(&mut self, group: usize) {
        let (moved, last) = (group as u32, self.members.len() as u32 - 1);
        self.members[group..].rotate_left(1);
        let kept = self.dag.edges().filter(|&(from, to)| from != moved && to != moved);
        let renumber = |node| node - u32::from(node > moved);
        let others = Dag::simple(
            last as usize,
            kept.map(|(from, to)| (renumber(from), renumber(to))).collect(),
        );
        let edges = others.edges().chain(others.sinks().map(|sink| (sink, last))).collect();
        self.dag = Dag::simple(self.members.len(), edges);
    }
}

struct Group<'a> {
    members: Vec<usize>,
    rank: usize,
    /// Another group waits for it, so its rank must stay.
    is_awaited: bool,
    /// `Err` once nothing can join it.
    kernel: Result<Kernel<'a>, Reason>,
}

#[derive(Clone, Default)]
struct Kernel<'a> {
    len: usize,
    touches: Vec<Touch<'a>>,
    /// What [`LIMITS`] bounds.
    used: [usize; 4],
    is_heavy: bool,
    crosses: bool,
}

impl<'a> Kernel<'a> {
    fn used_with(&self, task: &Candidate<'a>) -> [usize; 4] {
        let is_new = |touch: &&Touch<'a>| !self.touches.iter().any(|known| known.is_with(touch));
        let bytes: usize = task.elements().filter(is_new).map(Touch::bytes).sum();
        let ([code, arguments], [a, b, c, d]) = (task.size(), self.used);
        [a + 1, b + code, c + arguments, d + bytes]
    }

    /// `follows` tells whether the task must wait for the kernel's last anyway.
    fn admits(&self, task: &Candidate<'a>, follows: bool) -> Result<(), Reason> {
        if self.len != task.len {
            return Err(Reason::Lengths([self.len, task.len]));
        }
        let is_consumer = matches!(task.work, Work::Consumer(_));
        // One thread does its tasks one after another, each through memory.
        for new in task.touches.iter().filter(|_| self.len > 1 || is_consumer) {
            let conflicts = |old: &Touch<'a>| {
                (old.writes || new.writes) && !old.is_with(new) && old.region.overlaps(new.region)
            };
            if self.touches.iter().any(conflicts) {
                return Err(Reason::Reach(new.region.storage.clone()));
            }
        }
        let is_heavy = self.is_heavy || !task.is_light();
        if is_consumer {
            let is_fed = |input| self.touches.iter().any(|known| known.is_with(input));
            if self.len == 1 || !task.elements().any(is_fed) {
                return Err(Reason::Unfed);
            }
            if is_heavy || self.used[1] > MOST_FEEDING_BYTES {
                return Err(Reason::Heavy);
            }
            if self.crosses {
                return Err(Reason::CopyEngine);
            }
        } else if is_heavy && !follows && self.len < FEWEST_FOR_TILES {
            return Err(Reason::Heavy);
        }
        let fits = self.used_with(task).iter().zip(LIMITS).all(|(&used, most)| used <= most);
        if fits && self.touches.len() < MOST_TOUCHES { Ok(()) } else { Err(Reason::Full) }
    }

    fn add(&mut self, task: &Candidate<'a>) {
        (self.len, self.used) = (task.len, self.used_with(task));
        self.is_heavy |= !task.is_light();
        self.crosses |= task.crossing.is_some();
        for new in &task.touches {
            let is_same = |old: &&mut Touch<'a>| {
                old.is_with(new)
                    || !old.by_element && !new.by_element && old.region.is_same(new.region)
            };
            match self.touches.iter_mut().find(is_same) {
                Some(old) => old.writes |= new.writes,
                None => self.touches.push(*new),
            }
        }
    }
}

struct Grouper<'a, 'b> {
    candidates: &'b [Result<Candidate<'a>, Reason>],
    groups: Vec<Group<'a>>,
    group_of: Vec<usize>,
    /// For a length and the groups that a task waits for, the last group that such a task began.
    siblings: FxHashMap<(usize, Vec<usize>), usize>,
    /// Two places, and why the second did not join the first.
    refusals: Vec<([usize; 2], Reason)>,
}

impl<'a> Grouper<'a, '_> {
    /// The group that the next task can join. It follows the places `direct`, which are in the groups
    /// `before`, the latest first.
    fn find_home(
        &mut self,
        task: &Candidate<'a>,
        direct: &[u32],
        before: &[usize],
    ) -> Option<usize> {
        let (key, mut refusal) = ((task.len, before.to_vec()), None);
        for &number in before.iter().take(MOST_TRIED).chain(self.siblings.get(&key)) {
            let Group { members, rank, is_awaited, kernel } = &self.groups[number];
            let Some(&last) = members.last() else { continue };
            let can_wait = !is_awaited
                || before.first().is_none_or(|&latest| self.groups[latest].rank <= *rank);
            let verdict = match kernel {
                Ok(kernel) if can_wait => kernel.admits(task, direct.contains(&(last as u32))),
                Ok(_) => Err(Reason::Between),
                Err(Reason::Ended) => Err(Reason::Ended),
                Err(_) => continue,
            };
            let Err(reason) = verdict else { return Some(number) };
            refusal.get_or_insert(([last, self.group_of.len()], reason));
        }
        self.refusals.extend(refusal);
        self.siblings.insert(key, self.groups.len());
        None
    }

    /// Moves the tasks of the group `other` into `home`, if that can then still take `task`.
    fn absorb(&mut self, home: usize, other: usize, task: &Candidate<'a>) {
        let (Ok(kernel), Group { members, is_awaited: false, kernel: Ok(_), .. }) =
            (&self.groups[home].kernel, &self.groups[other])
        else {
            return;
        };
        let mut kernel = kernel.clone();
        let mut moved = members.iter().filter_map(|&place| self.candidates[place].as_ref().ok());
        let added =
            moved.try_for_each(|member| kernel.admits(member, false).map(|()| kernel.add(member)));
        if added.and_then(|()| kernel.admits(task, true)).is_ok() {
            let members = std::mem::take(&mut self.groups[other].members);
            members.iter().for_each(|&place| self.group_of[place] = home);
            let home = &mut self.groups[home];
            home.kernel = Ok(kernel);
            home.members.extend(members);
            home.members.sort_unstable();
        }
    }

    /// Places the next task, which follows the places `direct`.
    fn take(&mut self, direct: &[u32]) {
        let (place, candidates) = (self.group_of.len(), self.candidates);
        let mut before = Vec::from_iter(direct.iter().map(|&other| self.group_of[other as usize]));
        before.sort_unstable_by_key(|&group| std::cmp::Reverse(self.groups[group].rank));
        before.dedup();

        let task = candidates[place].as_ref();
        let joined =
            task.ok().and_then(|task| Some((self.find_home(task, direct, &before)?, task)));
        let home = joined.map_or(self.groups.len(), |(home, _)| home);
        if joined.is_none() {
            let kernel = task.map(|_| Kernel::default()).map_err(Reason::clone);
            self.groups.push(Group { members: Vec::new(), rank: place, is_awaited: false, kernel });
        }
        for other in before.into_iter().filter(|&other| other != home) {
            joined.into_iter().for_each(|(home, task)| self.absorb(home, other, task));
            self.groups[other].is_awaited = true;
        }

        let group = &mut self.groups[home];
        if !group.is_awaited {
            group.rank = place;
        }
        match (&mut group.kernel, task) {
            (kernel, Ok(Candidate { work: Work::Consumer(_), .. })) => *kernel = Err(Reason::Ended),
            (Ok(kernel), Ok(task)) => kernel.add(task),
            _ => {}
        }
        group.members.push(place);
        self.group_of.push(home);
    }
}

pub(super) fn group(
    stretch: &Stretch<'_>,
    candidates: &[Result<Candidate<'_>, Reason>],
) -> (Groups, Vec<Note>) {
    let (groups, group_of, siblings, refusals) = Default::default();
    let mut grouper = Grouper { candidates, groups, group_of, siblings, refusals };
    let predecessors = stretch.dag.reversed();
    (0..candidates.len() as u32).for_each(|place| grouper.take(predecessors.successors(place)));

    let Grouper { mut groups, mut group_of, refusals, .. } = grouper;
    groups.retain(|group| !group.members.is_empty());
    groups.sort_unstable_by_key(|group| group.rank);
    for (number, group) in groups.iter().enumerate() {
        group.members.iter().for_each(|&place| group_of[place] = number);
    }
    let ends =
        |(from, to): (u32, u32)| (group_of[from as usize] as u32, group_of[to as usize] as u32);
    let edges = stretch.dag.edges().map(ends).filter(|(from, to)| from != to).collect();
    let dag = Dag::simple(groups.len(), edges);

    let alone =
        candidates.iter().zip(&stretch.tasks).filter_map(
            |(candidate, &(task, _))| match candidate {
                Ok(_) | Err(Reason::Idle) => None,
                Err(reason) => Some(Note::Alone(task, reason.clone())),
            },
        );
    let apart =
        refusals.into_iter().filter(|&([first, second], _)| group_of[first] != group_of[second]);
    let apart = apart
        .map(|(places, reason)| Note::Apart(places.map(|place| stretch.tasks[place].0), reason));
    let notes = alone.chain(apart).collect();
    (Groups { members: groups.into_iter().map(|group| group.members).collect(), dag }, notes)
}
