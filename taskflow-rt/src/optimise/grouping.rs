//! Decides which tasks share a kernel.
//!
//! Tasks are taken in order, and each joins the group of a predecessor, or that of a task which has
//! the same predecessors. Groups keep ranks that every edge raises, so they form no cycle.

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

struct Group<'a> {
    members: Vec<usize>,
    rank: usize,
    /// Another group waits for it, so its rank must stay.
    is_awaited: bool,
    /// `Err` once nothing can join it.
    kernel: Result<Kernel<'a>, Reason>,
}

#[derive(Default)]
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

pub(super) fn group(
    stretch: &Stretch<'_>,
    candidates: &[Result<Candidate<'_>, Reason>],
) -> (Groups, Vec<Note>) {
    let (predecessors, task) = (stretch.dag.reversed(), |place: usize| stretch.tasks[place].0);
    let (mut groups, mut group_of, mut notes) = (Vec::<Group<'_>>::new(), Vec::new(), Vec::new());
    // For a length and the groups that a task waits for, the last group that such a task began.
    let mut siblings = FxHashMap::<(usize, Vec<usize>), usize>::default();

    for (place, candidate) in candidates.iter().enumerate() {
        let direct = predecessors.successors(place as u32);
        let mut before: Vec<usize> = direct.iter().map(|&other| group_of[other as usize]).collect();
        before.sort_unstable_by_key(|&group| std::cmp::Reverse(groups[group].rank));
        before.dedup();

        let mut home = None;
        match candidate {
            Err(Reason::Idle) => {}
            Err(reason) => notes.push(Note::Alone(task(place), reason.clone())),
            Ok(candidate) => {
                let key = (candidate.len, before.clone());
                let tried = before.iter().take(MOST_TRIED).chain(siblings.get(&key));
                let mut refusal = None;
                for &number in tried {
                    let group = &groups[number];
                    let last = *group.members.last().expect("no group is empty");
                    let can_wait = !group.is_awaited
                        || before.first().is_none_or(|&latest| groups[latest].rank <= group.rank);
                    let verdict = match &group.kernel {
                        Ok(kernel) if can_wait => {
                            kernel.admits(candidate, direct.contains(&(last as u32)))
                        }
                        Ok(_) => Err(Reason::Between),
                        Err(Reason::Ended) => Err(Reason::Ended),
                        Err(_) => continue,
                    };
                    match verdict {
                        Ok(()) => home = Some(number),
                        Err(reason) => {
                            _ = refusal
                                .get_or_insert(Note::Apart([task(last), task(place)], reason))
                        }
                    }
                    if home.is_some() {
                        break;
                    }
                }
                if home.is_none() {
                    notes.extend(refusal);
                    siblings.insert(key, groups.len());
                }
            }
        }

        let number = home.unwrap_or_else(|| {
            let kernel = candidate.as_ref().map(|_| Kernel::default()).map_err(Reason::clone);
            groups.push(Group { members: Vec::new(), rank: place, is_awaited: false, kernel });
            groups.len() - 1
        });
        before
            .iter()
            .filter(|&&other| other != number)
            .for_each(|&other| groups[other].is_awaited = true);
        let group = &mut groups[number];
        if !group.is_awaited {
            group.rank = place;
        }
        match (&mut group.kernel, candidate) {
            (kernel, Ok(Candidate { work: Work::Consumer(_), .. })) => *kernel = Err(Reason::Ended),
            (Ok(kernel), Ok(candidate)) => kernel.add(candidate),
            _ => {}
        }
        group.members.push(place);
        group_of.push(number);
    }

    groups.sort_unstable_by_key(|group| group.rank);
    for (number, group) in groups.iter().enumerate() {
        group.members.iter().for_each(|&place| group_of[place] = number);
    }
    let ends =
        |(from, to): (u32, u32)| (group_of[from as usize] as u32, group_of[to as usize] as u32);
    let edges = stretch.dag.edges().map(ends).filter(|(from, to)| from != to).collect();
    let dag = Dag::simple(groups.len(), edges);
    (Groups { members: groups.into_iter().map(|group| group.members).collect(), dag }, notes)
}
