//! Who may touch a storage when: any number of readers, or one writer.
//!
//! Runs and host copies end by themselves, so others queue behind them, first come first served.
//! A request takes all its storages at once, under one lock, so two of them never deadlock.
//!
//! Where a wait might never end, there is an error instead:
//!
//! - Behind a guard, which the waiting thread itself may own.
//! - Inside a task, whose own run may be the holder.
//! - On a rayon thread behind a run that has CPU tasks or may wait for some, since one of those may
//!   be waiting for this thread in a `par_iter`.

use super::storage::{Holder, Owner, Parts, Storage};
use crate::activity;
use crate::error::{Error, Result, fail};
use crate::sync::lock;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

/// A wish to read or to write one storage.
#[derive(Clone)]
pub(crate) struct Claim {
    pub(crate) storage: Arc<Storage>,
    pub(crate) writes: bool,
    /// `None` claims all of it. Those who cannot wait claim only what they use.
    pub(crate) parts: Option<Parts>,
}

impl Claim {
    fn address(&self) -> usize {
        Arc::as_ptr(&self.storage).addr()
    }

    fn holder(&self, owner: Owner) -> Holder {
        Holder { owner, writes: self.writes, parts: self.parts.clone() }
    }
}

/// What a request may wait behind.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    None,
    Finite,
    Runs,
}

/// Names a request that may be waiting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

/// Is told whether the claims have been taken.
type Answer = Box<dyn FnOnce(Result<()>) + Send>;

struct Request {
    claims: Vec<Claim>,
    owner: Owner,
    patience: Patience,
    answer: Answer,
}

/// The requests that wait for one storage, and those of them that write it.
#[derive(Default)]
struct Line {
    all: BTreeSet<Ticket>,
    writers: BTreeSet<Ticket>,
}

struct Queue {
    waiting: BTreeMap<Ticket, Request>,
    /// By the address of the storage.
    lines: BTreeMap<usize, Line>,
    /// The requests of rayon threads, which do not keep to their places in the lines.
    hasty: BTreeSet<Ticket>,
    next: Ticket,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    waiting: BTreeMap::new(),
    lines: BTreeMap::new(),
    hasty: BTreeSet::new(),
    next: Ticket(0),
});

impl Queue {
    fn push(&mut self, request: Request) -> Ticket {
        let ticket = self.next;
        self.next.0 += 1;
        for claim in &request.claims {
            let line = self.lines.entry(claim.address()).or_default();
            line.all.insert(ticket);
            line.writers.extend(claim.writes.then_some(ticket));
        }
        self.hasty.extend((request.patience != Patience::Runs).then_some(ticket));
        self.waiting.insert(ticket, request);
        ticket
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Request> {
        let request = self.waiting.remove(&ticket)?;
        self.hasty.remove(&ticket);
        for claim in &request.claims {
            let line = self.lines.get_mut(&claim.address()).expect("`push` made it");
            line.all.remove(&ticket);
            line.writers.remove(&ticket);
            if line.all.is_empty() {
                self.lines.remove(&claim.address());
            }
        }
        Some(request)
    }

    /// Adds the requests that may no longer have to wait, now that `claim` is out of their way.
    fn behind(&self, claim: &Claim, hopeful: &mut BTreeSet<Ticket>) {
        let Some(Line { all, writers }) = self.lines.get(&claim.address()) else { return };
        let readers = all.range(..writers.first().unwrap_or(&self.next));
        hopeful.extend(readers.take_while(|_| claim.writes).chain(writers.first()));
    }

    /// False if the claims must wait, for a holder or behind a request before `ticket`.
    fn try_take<'a>(
        &self,
        claims: impl Iterator<Item = &'a Claim> + Clone,
        owner: Owner,
        (patience, ticket): (Patience, Ticket),
    ) -> Result<bool> {
        let held =
            claims.clone().try_fold(false, |held, claim| Ok(is_held(claim, patience)? || held))?;
        let overtakes = |claim: &Claim| {
            let line = self.lines.get(&claim.address());
            let first =
                line.and_then(
                    |line| if claim.writes { line.all.first() } else { line.writers.first() },
                );
            first.is_some_and(|&first| first < ticket)
        };
        if held || (patience == Patience::Runs && claims.clone().any(overtakes)) {
            return Ok(false);
        }
        claims.for_each(|claim| lock(&claim.storage.holders).push(claim.holder(owner)));
        Ok(true)
    }
}

/// Takes every claim, or none. No two claims are for the same storage.
pub(crate) fn acquire<'a>(
    claims: impl Iterator<Item = &'a Claim> + Clone,
    owner: Owner,
) -> Result<()> {
    let patience = match (activity::inside_task(), rayon::current_thread_index()) {
        (true, _) => Patience::None,
        (false, Some(_)) => Patience::Finite,
        (false, None) => Patience::Runs,
    };
    let mut queue = lock(&QUEUE);
    if queue.try_take(claims.clone(), owner, (patience, queue.next))? {
        return Ok(());
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let answer = move |outcome| sender.send(outcome).expect("the receiver waits for this");
    queue.push(Request {
        claims: claims.cloned().collect(),
        owner,
        patience,
        answer: Box::new(answer),
    });
    drop(queue);
    receiver.recv().expect("every request is answered")
}

/// Like [`acquire`], but no thread waits: the outcome goes to `answer`, now or later.
pub(crate) fn request(claims: Vec<Claim>, owner: Owner, answer: Answer) -> Option<Ticket> {
    let mut queue = lock(&QUEUE);
    let taken = queue.try_take(claims.iter(), owner, (Patience::Runs, queue.next));
    if let Ok(false) = taken {
        return Some(queue.push(Request { claims, owner, patience: Patience::Runs, answer }));
    }
    drop(queue);
    answer(taken.map(drop));
    None
}

/// Answers the request with an error, if it is still waiting.
pub(crate) fn withdraw(ticket: Ticket) {
    let mut queue = lock(&QUEUE);
    if let Some(request) = queue.remove(ticket) {
        let mut hopeful = BTreeSet::new();
        request.claims.iter().for_each(|claim| queue.behind(claim, &mut hopeful));
        settle(queue, hopeful);
        (request.answer)(Err(Error::cancelled()));
    }
}

/// Gives back what [`acquire`] took.
pub(crate) fn release<'a>(claims: impl Iterator<Item = &'a Claim>, owner: Owner) {
    let queue = lock(&QUEUE);
    let mut hopeful = queue.hasty.clone();
    for claim in claims {
        let (mut holders, ours) = (lock(&claim.storage.holders), claim.holder(owner));
        let position = holders.iter().rposition(|holder| *holder == ours);
        holders.swap_remove(position.expect("`acquire` noted the holder"));
        queue.behind(claim, &mut hopeful);
    }
    settle(queue, hopeful);
}

/// Answers those of the requests that need wait no longer, and those that this frees in turn.
fn settle(mut queue: MutexGuard<'_, Queue>, mut hopeful: BTreeSet<Ticket>) {
    let mut answers = Vec::new();
    while let Some(ticket) = hopeful.pop_first() {
        let Request { claims, owner, patience, .. } = &queue.waiting[&ticket];
        let outcome = match queue.try_take(claims.iter(), *owner, (*patience, ticket)) {
            Ok(false) => continue,
            taken => taken.map(drop),
        };
        let request = queue.remove(ticket).expect("it was waiting");
        for claim in &request.claims {
            match (&outcome, request.owner, queue.lines.get(&claim.address())) {
                (Err(_), ..) => queue.behind(claim, &mut hopeful),
                // Nobody may wait behind a guard.
                (_, Owner::Guard(_), Some(line)) => hopeful.extend(&line.all),
                _ => {}
            }
        }
        answers.push((request, outcome));
    }
    drop(queue);
    for (Request { claims, answer, .. }, outcome) in answers {
        // Once the requester has done, nothing here may still refer to its data.
        drop(claims);
        answer(outcome);
    }
}

fn is_held(Claim { storage, writes, parts }: &Claim, patience: Patience) -> Result<bool> {
    let mut held = false;
    for holder in
        lock(&storage.holders).iter().filter(|holder| holder.conflicts(*writes, parts.as_ref()))
    {
        match (holder.owner, patience) {
            (Owner::Guard(place), _) => fail!(
                Busy,
                "{storage} is borrowed by the guard taken at {place}; drop that guard first"
            ),
            (_, Patience::None) | (Owner::CpuTasks, Patience::Finite) => fail!(
                Busy,
                "{storage} is held by a running flow, which neither a task nor a rayon thread can \
                 wait for; pass it to the task as an argument, and take no guard on it"
            ),
            _ => held = true,
        }
    }
    Ok(held)
}

/// Claims that are held until this is dropped: one for the data, and one for a prefix's count.
/// There is none for what a run holds on this thread's behalf.
pub(super) struct Hold([Option<Claim>; 2], Owner);

impl Hold {
    /// A hold on all of a storage.
    pub(super) fn new(storage: &Arc<Storage>, writes: bool, owner: Owner) -> Result<Self> {
        Self::take([Some(Claim { storage: storage.clone(), writes, parts: None }), None], owner)
    }

    pub(super) fn take(claims: [Option<Claim>; 2], owner: Owner) -> Result<Self> {
        if claims.iter().any(Option::is_some) {
            acquire(claims.iter().flatten(), owner)?;
        }
        Ok(Self(claims, owner))
    }

    /// A hold on all of a storage whose contents are fit to be read.
    pub(super) fn unpoisoned(storage: &Arc<Storage>, writes: bool, owner: Owner) -> Result<Self> {
        Self::new(storage, writes, owner).and_then(|hold| storage.check_poison().map(|()| hold))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.0.iter().any(Option::is_some) {
            release(self.0.iter().flatten(), self.1);
        }
    }
}
