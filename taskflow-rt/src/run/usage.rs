//! What a flow as a whole does to each storage: its holds, lengths and poison.

use super::Tasks;
use crate::activity;
use crate::data::hold::{self, Claim};
use crate::data::{Owner, Region, grant};
use crate::describe::{Arguments, Outline, Role};
use crate::error::Result;
use gpu_kernels::kernel::param::Access;
use std::collections::HashMap;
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
    /// The run around this one holds it on our behalf.
    inherited: bool,
}

impl Use {
    /// If so, every other task that uses it comes after the one that overwrites it.
    fn is_overwritten(&self) -> bool {
        self.starts_by_overwriting && self.regions[0].0.is_whole()
    }
}

#[derive(Default)]
pub(super) struct Usage {
    uses: Vec<Use>,
    has_cpu_tasks: bool,
}

impl Usage {
    pub(super) fn of(outline: &Outline, tasks: &Tasks<'_>) -> Self {
        let (mut uses, mut numbers, mut has_cpu_tasks) = (Vec::new(), HashMap::new(), false);
        for &task in &outline.order {
            let arguments = tasks.arguments(task);
            has_cpu_tasks |= arguments
                .is_none_or(|arguments| matches!(arguments.role, Role::Cpu | Role::Subflow));
            for (_, binding) in arguments.into_iter().flat_map(Arguments::data) {
                let storage = &binding.region.storage;
                let number = *numbers.entry(Arc::as_ptr(storage)).or_insert_with(|| {
                    uses.push(Use {
                        claim: Claim { storage: storage.clone(), writes: false, parts: None },
                        regions: Vec::new(),
                        len: storage.len(),
                        first_task: task,
                        starts_by_overwriting: binding.access == Access::Overwrite,
                        inherited: false,
                    });
                    uses.len() - 1
                });
                let Use { claim, regions, .. } = &mut uses[number];
                claim.writes |= binding.writes();
                if !regions.last().is_some_and(|(last, writes)| {
                    last.is_same(&binding.region) && *writes >= binding.writes()
                }) {
                    regions.push((binding.region.clone(), binding.writes()));
                }
            }
        }
        Self { uses, has_cpu_tasks }
    }

    fn own(&self) -> impl Iterator<Item = &Use> + Clone {
        self.uses.iter().filter(|entry| !entry.inherited)
    }

    fn owner(&self) -> Owner {
        if self.has_cpu_tasks { Owner::CpuTasks } else { Owner::Finite }
    }

    /// A nested run cannot wait, so it inherits what it can, and claims only what it uses.
    pub(super) fn acquire(&mut self) -> Result<()> {
        let nested = activity::inside_task();
        for Use { claim, regions, inherited, .. } in &mut self.uses {
            *inherited =
                nested && regions.iter().all(|(region, writes)| grant::covers(region, *writes));
            let parts =
                || regions.iter().map(|(region, writes)| (region.footprint(), *writes)).collect();
            claim.parts = claim.parts.take().filter(|_| nested).or_else(|| nested.then(parts));
        }
        hold::acquire(self.own().map(|entry| &entry.claim), self.owner())
    }

    pub(super) fn release(&self) {
        hold::release(self.own().map(|entry| &entry.claim), self.owner());
    }

    /// Notes the present lengths, and tells whether any has changed.
    pub(super) fn note_lengths(&mut self) -> bool {
        let mut changed = false;
        for Use { claim, len, .. } in &mut self.uses {
            changed |= std::mem::replace(len, claim.storage.len()) != *len;
        }
        changed
    }

    pub(super) fn check_poison(&self, outline: &Outline) -> Result<()> {
        let mut read = self.own().filter(|entry| !entry.is_overwritten());
        read.try_for_each(|entry| {
            entry.claim.storage.check_poison().map_err(outline.blame(entry.first_task))
        })
    }

    /// After a run that succeeded.
    pub(super) fn heal(&self) {
        self.own()
            .filter(|entry| entry.is_overwritten())
            .for_each(|entry| entry.claim.storage.heal());
    }
}
