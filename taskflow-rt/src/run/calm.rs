//! Keeps the optimiser from changing a flow while a GPU runs a loop.
//!
//! To load a kernel or to replace a graph, the driver waits for all that the GPU is running, and holds
//! up every launch meanwhile. A loop may never end by itself.

use crate::sync::lock;
use std::sync::{Condvar, Mutex, PoisonError};

/// The graphs with loops that are in flight, and the spells of calm. One of the two is zero.
static COUNTS: Mutex<[usize; 2]> = Mutex::new([0; 2]);
static CALM_ENDED: Condvar = Condvar::new();

/// While it lives, no graph with a loop is in flight.
pub(super) struct Calm(());

impl Calm {
    /// `None` if one is.
    pub(super) fn new() -> Option<Self> {
        let [loops, calms] = &mut *lock(&COUNTS);
        (*loops == 0).then(|| {
            *calms += 1;
            Self(())
        })
    }
}

impl Drop for Calm {
    fn drop(&mut self) {
        lock(&COUNTS)[1] -= 1;
        CALM_ENDED.notify_all();
    }
}

/// A graph with a loop is in flight.
pub(super) struct Looping(());

impl Looping {
    /// Waits for any calm to end.
    pub(super) fn new() -> Self {
        let counts = CALM_ENDED.wait_while(lock(&COUNTS), |[_, calms]| *calms > 0);
        counts.unwrap_or_else(PoisonError::into_inner)[0] += 1;
        Self(())
    }
}

impl Drop for Looping {
    fn drop(&mut self) {
        lock(&COUNTS)[0] -= 1;
    }
}
