//! What a flow as a whole does to each storage: its holds, lengths and poison.

use super::level::Level;
use crate::activity;
use crate::data::hold::{self, Claim};
use crate::data::{Owner, Poison, Region, Storage, grant};
use crate::describe::Outline;
use crate::error::{Result, fail};
use gpu_kernels::kernel::param::Access;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

struct Use {
    claim: Claim,
    /// Each binding's region, and whether it is written.
    regions: Vec<(Region, bool)>,
    /// The length for which the flow was last prepared.
    len: usize,
    first_task: u32,
    /// The first task overwrites the first region.
    starts_by_overwriting: bool,
    starts_by_reading: bool,
    /// It is the output of a task that may not run.
    is_unsure_output: bool,
    /// The run around this one holds it on our behalf.
    inherited: bool,
    /// What the run has lifted, and puts back unless it succeeds.
    poison: Option<Poison>,
}

impl Use {
    /// If so, every other task that uses it comes after the one that overwrites it.
    fn is_overwritten(&self) -> bool {
        self.starts_by_overwriting && self.regions[0].0.is_whole()
    }

    /// Whether it is a temporary whose contents last for just this run.
    fn is_scratch(&self) -> bool {
        self.claim.storage.is_temporary && !self.inherited
    }
}

#[derive(Default)]
pub(super) struct Usage {
    uses: Vec<Use>,
    /// It has CPU tasks, or may wait for those of other runs.
    needs_threads: bool,
    is_spawned: bool,
    /// When it was last noted, no run around this one could see any of its temporaries.
    pub(super) owns_temporaries: bool,
}

impl Usage {
    pub(super) fn of(level: &Level) -> Self {
        let (mut uses, mut numbers) = (Vec::new(), FxHashMap::default());
        level.visit(true, &mut |task, region, access, sure| {
            let (storage, writes) = (&region.storage, access != Access::Read);
            let number = *numbers.entry(Arc::as_ptr(storage)).or_insert_with(|| {
                let overwrites = access == Access::Overwrite;
                uses.push(Use {
                    claim: Claim { storage: storage.clone(), writes: false, parts: None },
                    regions: Vec::new(),
                    len: storage.len(),
                    first_task: task,
                    starts_by_overwriting: overwrites && (sure || storage.is_output()),
                    starts_by_reading: !writes,
                    is_unsure_output: overwrites && !sure && storage.is_output(),
                    inherited: false,
                    poison: None,
                });
                uses.len() - 1
            });
            let Use { claim, regions, .. } = &mut uses[number];
            claim.writes |= writes;
            if !regions
                .last()
                .is_some_and(|(last, written)| last.is_same(region) && *written >= writes)
            {
                regions.push((region.clone(), writes));
            }
        });
        let tasks = &level.script.tasks;
        let needs_threads = !uses.is_empty() && (tasks.has_closures() || tasks.has_semaphores());
        Self { uses, needs_threads, is_spawned: false, owns_temporaries: true }
    }

    fn own(&self) -> impl Iterator<Item = &Use> + Clone {
        self.uses.iter().filter(|entry| !entry.inherited)
    }

    fn owner(&self) -> Owner {
        if self.needs_threads || self.is_spawned { Owner::CpuTasks } else { Owner::Finite }
    }

    /// A nested run cannot wait, so it inherits what it can, and claims only what it uses.
    fn choose_claims(&mut self, nested: bool) {
        for Use { claim, regions, inherited, .. } in &mut self.uses {
            *inherited =
                nested && regions.iter().all(|(region, writes)| grant::covers(region, *writes));
            let parts =
                || regions.iter().map(|(region, writes)| (region.footprint(), *writes)).collect();
            claim.parts = claim.parts.take().filter(|_| nested).or_else(|| nested.then(parts));
        }
    }

    /// A flow with no data stays clear of the lock that all others share.
    pub(super) fn acquire(&mut self) -> Result<()> {
        if self.uses.is_empty() {
            return Ok(());
        }
        self.is_spawned = false;
        self.choose_claims(activity::inside_task());
        hold::acquire(self.own().map(|entry| &entry.claim), self.owner())
    }

    /// For a run that may outlast any task that starts it, and so inherits nothing.
    pub(super) fn claims(&mut self) -> (Vec<Claim>, Owner) {
        self.is_spawned = true;
        self.choose_claims(false);
        (self.uses.iter().map(|entry| entry.claim.clone()).collect(), self.owner())
    }

    pub(super) fn release(&self) {
        if !self.uses.is_empty() {
            hold::release(self.own().map(|entry| &entry.claim), self.owner());
        }
    }

    /// Without this, a task that is passed over would seem to have made an earlier run's value.
    ///
    /// # Safety
    ///
    /// The run holds its data, and no task has started.
    pub(super) unsafe fn clear_unsure_outputs(&self) -> Result<()> {
        self.own().filter(|entry| entry.is_unsure_output).try_for_each(|entry| {
            activity::catch(|| {
                // SAFETY: the caller's promise.
                unsafe { entry.claim.storage.clear_output() };
                Ok(())
            })
        })
    }

    /// Notes the present lengths, and tells whether any has changed.
    pub(super) fn note_lengths(&mut self) -> bool {
        let mut changed = false;
        for Use { claim, len, .. } in &mut self.uses {
            changed |= std::mem::replace(len, claim.storage.len()) != *len;
        }
        changed
    }

    /// Notes whether the run owns its temporaries, and tells whether that has changed.
    pub(super) fn note_inheritance(&mut self) -> bool {
        let owns =
            !self.uses.iter().any(|entry| entry.inherited && entry.claim.storage.is_temporary);
        std::mem::replace(&mut self.owns_temporaries, owns) != owns
    }

    /// Whether all that the run reads before writing it has contents.
    pub(super) fn check_contents(&self, outline: &Outline) -> Result<()> {
        let check = |entry: &Use| {
            let storage = &entry.claim.storage;
            if entry.is_scratch() && entry.starts_by_reading {
                fail!(
                    Graph,
                    "it reads {storage} before any task has written it; data that lasts from run to run needs `zeros`"
                );
            }
            if entry.is_scratch() { Ok(()) } else { storage.check_poison() }
        };
        let mut read = self.uses.iter().filter(|entry| !entry.is_overwritten());
        read.try_for_each(|entry| check(entry).map_err(outline.blame(entry.first_task)))
    }

    /// Heals what the run starts by overwriting, and its temporaries. So any poison that is found within
    /// a run arose there.
    pub(super) fn lift_poison(&mut self) {
        for entry in
            self.uses.iter_mut().filter(|entry| entry.is_overwritten() || entry.is_scratch())
        {
            entry.poison = entry.claim.storage.heal();
        }
    }

    /// Ends what [`lift_poison`](Self::lift_poison) began.
    pub(super) fn settle_poison(&mut self, has_succeeded: bool) {
        for Use { claim, poison, .. } in &mut self.uses {
            if let Some(old) = poison.take().filter(|_| !has_succeeded) {
                claim.storage.relapse(old);
            }
        }
    }

    /// The data that the run around this one holds.
    pub(super) fn inherited(&self) -> FxHashSet<*const Storage> {
        let inherited = self.uses.iter().filter(|entry| entry.inherited);
        inherited.map(|entry| Arc::as_ptr(&entry.claim.storage)).collect()
    }
}
