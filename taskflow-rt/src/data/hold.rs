//! Who may touch a storage when: any number of readers, or one writer.
//!
//! Runs and host copies end by themselves, so others queue behind them, first come first served.
//! A request takes all its storages at once, under one lock, so two of them never deadlock.
//!
//! Where a wait might never end, there is an error instead:
//!
//! - Behind a guard, which the waiting thread itself may own.
//! - Inside a task, whose own run may be the holder.
//! - On a rayon thread behind a run that has CPU tasks, since one of those may be waiting for this
//!   thread in a `par_iter`.

use super::storage::{Holder, Owner, Parts};
use super::{Region, Storage, grant};
use crate::activity;
use crate::error::{Result, fail};
use crate::sync::lock;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// A wish to read or to write one storage.
#[derive(Clone)]
pub(crate) struct Claim {
    pub(crate) storage: Arc<Storage>,
    pub(crate) writes: bool,
    /// `None` claims all of it. Those who cannot wait claim only what they use.
    pub(crate) parts: Option<Parts>,
}

impl Claim {
    fn holder(&self, owner: Owner) -> Holder {
        Holder { owner, writes: self.writes, parts: self.parts.clone() }
    }
}

struct Queue {
    /// Oldest first, each with its ticket.
    waiting: Vec<(u64, Vec<Claim>)>,
    next_ticket: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: Vec::new(), next_ticket: 0 });
static CHANGED: Condvar = Condvar::new();

/// Takes every claim, or none. No two claims are for the same storage.
pub(crate) fn acquire<'a>(
    claims: impl Iterator<Item = &'a Claim> + Clone,
    owner: Owner,
) -> Result<()> {
    let mut queue = lock(&QUEUE);
    let ticket = queue.next_ticket;
    let mut queued = false;
    let outcome = loop {
        match claims
            .clone()
            .try_fold(false, |wait, claim| Ok(must_wait(claim, &queue, ticket)? || wait))
        {
            Ok(true) => {}
            other => break other,
        }
        if !std::mem::replace(&mut queued, true) {
            queue.next_ticket += 1;
            queue.waiting.push((ticket, claims.clone().cloned().collect()));
        }
        queue = CHANGED.wait(queue).unwrap_or_else(PoisonError::into_inner);
    };
    if queued {
        queue.waiting.retain(|&(other, _)| other != ticket);
        wake_waiters(&queue);
    }
    outcome.map(|_| claims.for_each(|claim| lock(&claim.storage.holders).push(claim.holder(owner))))
}

fn must_wait(claim: &Claim, queue: &Queue, ticket: u64) -> Result<bool> {
    let Claim { storage, writes, parts } = claim;
    let on_rayon = || rayon::current_thread_index().is_some();
    let mut held = false;
    for holder in
        lock(&storage.holders).iter().filter(|holder| holder.conflicts(*writes, parts.as_ref()))
    {
        match holder.owner {
            Owner::Guard(place) => fail!(
                Busy,
                "{storage} is borrowed by the guard taken at {place}; drop that guard first"
            ),
            owner if activity::inside_task() || (owner == Owner::CpuTasks && on_rayon()) => fail!(
                Busy,
                "{storage} is held by a running flow, which neither a task nor a rayon thread can \
                 wait for; pass it to the task as an argument, and take no guard on it"
            ),
            _ => held = true,
        }
    }
    let mut earlier = queue
        .waiting
        .iter()
        .take_while(|(other, _)| *other < ticket)
        .flat_map(|(_, claims)| claims);
    let overtakes =
        earlier.any(|other| Arc::ptr_eq(&other.storage, storage) && (*writes || other.writes));
    Ok(held || (overtakes && !activity::inside_task() && !on_rayon()))
}

/// Gives back what [`acquire`] took.
pub(crate) fn release<'a>(claims: impl Iterator<Item = &'a Claim>, owner: Owner) {
    let queue = lock(&QUEUE);
    for claim in claims {
        let (mut holders, ours) = (lock(&claim.storage.holders), claim.holder(owner));
        let position = holders.iter().rposition(|holder| *holder == ours);
        holders.swap_remove(position.expect("`acquire` noted the holder"));
    }
    wake_waiters(&queue);
}

/// Notifying is a system call even when nobody waits.
fn wake_waiters(queue: &MutexGuard<'_, Queue>) {
    if !queue.waiting.is_empty() {
        CHANGED.notify_all();
    }
}

/// One claim, held until this is dropped; `None` if a run holds the data on this thread's behalf.
pub(super) struct Hold(Option<(Claim, Owner)>);

impl Hold {
    /// A hold on all of a storage.
    pub(super) fn new(storage: &Arc<Storage>, writes: bool, owner: Owner) -> Result<Self> {
        Self::take(Claim { storage: storage.clone(), writes, parts: None }, owner)
    }

    /// A hold for one copy to or from the region.
    pub(super) fn for_copy(region: &Region, writes: bool) -> Result<Self> {
        if grant::covers(region, writes) {
            return Ok(Self(None));
        }
        let parts = region.view.map(|layout| [(layout, writes)].into());
        Self::take(Claim { storage: region.storage.clone(), writes, parts }, Owner::Finite)
    }

    fn take(claim: Claim, owner: Owner) -> Result<Self> {
        acquire([&claim].into_iter(), owner).map(|()| Self(Some((claim, owner))))
    }

    /// Fails unless the contents are fit to be read. A run has seen to that for what it holds.
    pub(super) fn unpoisoned(self) -> Result<Self> {
        self.0.iter().try_for_each(|(claim, _)| claim.storage.check_poison()).map(|()| self)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some((claim, owner)) = &self.0 {
            release([claim].into_iter(), *owner);
        }
    }
}
