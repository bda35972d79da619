//! Locks that a panic does not poison, and what else the executor's protocols are made of.
//! `tests/protocols.rs` puts a model checker's types in this module's place.

pub(crate) use std::sync::{Mutex, atomic};
use std::sync::{MutexGuard, PoisonError};
pub(crate) use std::thread;

/// The few critical sections that run the user's code leave their data valid if it panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
