//! How a handle's changes reach its flow.
//!
//! A handle edits a copy of its task's arguments, and the flow takes that over when its next run
//! begins. So a handle can be used at any time, from any thread, without disturbing a run.

use super::Arguments;
use crate::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// Which of a flow's tasks have been edited since its last run began.
#[derive(Default)]
pub(crate) struct Edits {
    /// Spares a run the lock. It is only changed under that lock.
    any: AtomicBool,
    edited: Mutex<Vec<u32>>,
}

impl Edits {
    /// Moves the numbers to the end of `list`.
    pub(crate) fn take(&self, list: &mut Vec<u32>) {
        if self.any.load(Ordering::Relaxed) {
            let mut edited = lock(&self.edited);
            self.any.store(false, Ordering::Relaxed);
            list.append(&mut edited);
        }
    }
}

/// The copy of a task's arguments that its handle edits.
pub(crate) struct SharedArguments {
    /// What the flow calls this entry.
    number: u32,
    edits: Arc<Edits>,
    /// The arguments, and whether they are listed in `edits`.
    state: Mutex<(Arguments, bool)>,
}

impl SharedArguments {
    pub(crate) fn new(number: u32, edits: Arc<Edits>, arguments: Arguments) -> Self {
        Self { number, edits, state: Mutex::new((arguments, false)) }
    }

    pub(crate) fn edit(&self, change: impl FnOnce(&mut Arguments)) {
        let (arguments, listed) = &mut *lock(&self.state);
        change(arguments);
        if !std::mem::replace(listed, true) {
            let mut edited = lock(&self.edits.edited);
            edited.push(self.number);
            self.edits.any.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&Arguments) -> R) -> R {
        look(&lock(&self.state).0)
    }

    /// Brings `current` up to date. If it is now bound to other data, returns what it was.
    pub(crate) fn apply_to(&self, current: &mut Arguments) -> Option<Arguments> {
        let (arguments, listed) = &mut *lock(&self.state);
        *listed = false;
        (!current.take_values(arguments)).then(|| std::mem::replace(current, arguments.clone()))
    }
}
