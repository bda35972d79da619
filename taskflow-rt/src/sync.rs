//! Locks that a panic does not poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No critical section here runs the user's code or leaves its data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
