//! Who may touch a storage when: any number of readers, or one writer.
//!
//! Runs and host copies end by themselves, so others queue behind them, first come first served.
//! A request takes all its storages at once, under one lock, so two of them never deadlock.
//!
//! Two things are errors instead of waits, since the wait might never end: meeting a guard, which
//! the waiting thread itself may own, and any conflict inside a task, which its own run may cause.

use super::Storage;
use crate::activity;
use crate::error::{Result, fail};
use crate::sync::lock;
use std::panic::Location;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

/// A wish to read or to write one storage.
#[derive(Clone)]
pub(crate) struct Claim {
    pub(crate) storage: Arc<Storage>,
    pub(crate) writes: bool,
}

/// Where a guard was taken; `None` for a hold that others wait for.
type Guard = Option<&'static Location<'static>>;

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
    guard: Guard,
) -> Result<()> {
    let mut queue = lock(&QUEUE);
    let ticket = queue.next_ticket;
    let mut queued = false;
    let outcome = loop {
        match must_wait(claims.clone(), &queue, ticket) {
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
    outcome?;

    for claim in claims {
        let mut holders = lock(&claim.storage.holders);
        match guard {
            Some(place) => holders.guards.push((place, claim.writes)),
            None if claim.writes => holders.writer = true,
            None => holders.readers += 1,
        }
    }
    Ok(())
}

fn must_wait<'a>(
    claims: impl Iterator<Item = &'a Claim>,
    queue: &Queue,
    ticket: u64,
) -> Result<bool> {
    let mut wait = false;
    for Claim { storage, writes } in claims {
        let holders = lock(&storage.holders);
        if let Some((place, _)) =
            holders.guards.iter().find(|(_, guard_writes)| *writes || *guard_writes)
        {
            fail!(
                Busy,
                "{storage} is borrowed by the guard taken at {place}; drop that guard first"
            );
        }
        let held = holders.writer || (*writes && holders.readers > 0);
        if !activity::inside_task() {
            let mut earlier = queue
                .waiting
                .iter()
                .take_while(|(other, _)| *other < ticket)
                .flat_map(|(_, claims)| claims);
            wait |= held
                || earlier
                    .any(|other| Arc::ptr_eq(&other.storage, storage) && (*writes || other.writes));
        } else if held {
            fail!(
                Busy,
                "{storage} is held by a running flow, and a task cannot wait for it; pass it to the task as an argument"
            );
        }
    }
    Ok(wait)
}

/// Gives back what [`acquire`] took.
pub(crate) fn release<'a>(claims: impl Iterator<Item = &'a Claim>, guard: Guard) {
    let queue = lock(&QUEUE);
    for claim in claims {
        let mut holders = lock(&claim.storage.holders);
        match guard {
            Some(place) => {
                let position =
                    holders.guards.iter().position(|&entry| entry == (place, claim.writes));
                holders.guards.swap_remove(position.expect("`acquire` noted the guard"));
            }
            None if claim.writes => holders.writer = false,
            None => holders.readers -= 1,
        }
    }
    wake_waiters(&queue);
}

/// Notifying is a system call even when nobody waits.
fn wake_waiters(queue: &MutexGuard<'_, Queue>) {
    if !queue.waiting.is_empty() {
        CHANGED.notify_all();
    }
}

/// One claim, held until this is dropped.
pub(super) struct Hold {
    claim: Claim,
    guard: Guard,
}

impl Hold {
    pub(super) fn new(storage: &Arc<Storage>, writes: bool, guard: Guard) -> Result<Self> {
        let claim = Claim { storage: storage.clone(), writes };
        acquire([&claim].into_iter(), guard)?;
        Ok(Self { claim, guard })
    }

    /// A hold on contents that are fit to be read.
    pub(super) fn unpoisoned(storage: &Arc<Storage>, writes: bool, guard: Guard) -> Result<Self> {
        let hold = Self::new(storage, writes, guard)?;
        storage.check_poison().map(|()| hold)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        release([&self.claim].into_iter(), self.guard);
    }
}
