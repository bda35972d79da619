//! What a flow as a whole does to each storage: its holds, lengths and poison.

use super::Tasks;
use crate::data::hold::{self, Claim};
use crate::describe::{Arguments, Binding, Outline};
use crate::error::Result;
use gpu_kernels::kernel::param::Access;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

struct Use {
    claim: Claim,
    /// The length for which the flow was last prepared.
    len: usize,
    /// The first task to touch it overwrites all of it, and every other one comes after that.
    overwritten: bool,
    /// The first task to touch it.
    first_task: u32,
    /// The run around this one holds it on our behalf.
    inherited: bool,
}

#[derive(Default)]
pub(super) struct Usage(Vec<Use>);

impl Usage {
    pub(super) fn of(outline: &Outline, tasks: &Tasks<'_>) -> Self {
        let (mut uses, mut numbers) = (Vec::new(), HashMap::new());
        for &task in &outline.order {
            for (_, binding) in tasks.arguments(task).into_iter().flat_map(Arguments::data) {
                let storage = &binding.region.storage;
                let number = *numbers.entry(Arc::as_ptr(storage)).or_insert_with(|| {
                    uses.push(Use {
                        claim: Claim { storage: storage.clone(), writes: false },
                        len: storage.len(),
                        overwritten: binding.access == Access::Overwrite
                            && binding.region.is_whole(),
                        first_task: task,
                        inherited: false,
                    });
                    uses.len() - 1
                });
                uses[number].claim.writes |= binding.writes();
            }
        }
        Self(uses)
    }

    /// Marks the storages on which the tasks do nothing that `granted` does not allow.
    pub(super) fn inherit(&mut self, tasks: &Tasks<'_>, granted: &[Option<Binding>]) {
        let allowed = |wanted: &Binding| {
            granted.iter().flatten().any(|grant| {
                (grant.writes() || !wanted.writes()) && grant.region.contains(&wanted.region)
            })
        };
        let bindings = tasks.bound.iter().flat_map(|bound| bound.arguments.data());
        let foreign: HashSet<_> = bindings
            .filter(|(_, binding)| !allowed(binding))
            .map(|(_, binding)| Arc::as_ptr(&binding.region.storage))
            .collect();
        self.0.iter_mut().for_each(|entry| {
            entry.inherited = !foreign.contains(&Arc::as_ptr(&entry.claim.storage))
        });
    }

    fn own(&self) -> impl Iterator<Item = &Use> + Clone {
        self.0.iter().filter(|entry| !entry.inherited)
    }

    pub(super) fn acquire(&self) -> Result<()> {
        hold::acquire(self.own().map(|entry| &entry.claim), None)
    }

    pub(super) fn release(&self) {
        hold::release(self.own().map(|entry| &entry.claim), None);
    }

    /// Notes the present lengths, and tells whether any has changed.
    pub(super) fn note_lengths(&mut self) -> bool {
        let mut changed = false;
        for Use { claim, len, .. } in &mut self.0 {
            changed |= std::mem::replace(len, claim.storage.len()) != *len;
        }
        changed
    }

    pub(super) fn check_poison(&self, outline: &Outline) -> Result<()> {
        let mut read = self.own().filter(|entry| !entry.overwritten);
        read.try_for_each(|entry| {
            entry.claim.storage.check_poison().map_err(outline.blame(entry.first_task))
        })
    }

    /// After a run that succeeded.
    pub(super) fn heal(&self) {
        self.own().filter(|entry| entry.overwritten).for_each(|entry| entry.claim.storage.heal());
    }
}
