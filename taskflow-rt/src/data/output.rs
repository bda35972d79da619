//! The value that a CPU task hands on.

use super::hold::Hold;
use super::storage::{Contents, OutputCell};
use super::{Owner, Region};
use crate::error::{Error, ErrorKind, Result};
use std::any::Any;
use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;

/// The value that a CPU task returned in `Ok`, from [`CpuHandle::output`](crate::CpuHandle::output).
///
/// A later CPU task that is given `&output` gets `&T`, `&mut output` gives `&mut T`, and `output`
/// itself gives the `T`. Each orders that task after the producer.
pub struct Output<T>(pub(crate) Region, pub(crate) PhantomData<T>);

struct Cell<T>(UnsafeCell<Option<T>>);

// SAFETY: holds and the race check allow one writer or many readers, as an `RwLock` would.
unsafe impl<T: Send + Sync> Sync for Cell<T> {}

impl<T: Send + Sync + 'static> OutputCell for Cell<T> {
    unsafe fn clear(&self) {
        // SAFETY: the caller's promise.
        drop(unsafe { &mut *self.0.get() }.take());
    }
}

impl<T: Send + Sync + 'static> Output<T> {
    #[track_caller]
    pub(crate) fn empty() -> Self {
        Self(
            Region::new::<()>(Contents::Output(Box::new(Cell::<T>(None.into()))), None, 1),
            PhantomData,
        )
    }

    /// Takes the value of the last run, once conflicting runs have ended.
    ///
    /// # Errors
    ///
    /// If there is none, or it is poisoned or busy.
    pub fn take(&self) -> Result<T> {
        let _hold = Hold::unpoisoned(&self.0.storage, true, Owner::Finite)?;
        // SAFETY: the hold keeps everyone else out.
        unsafe { &mut *self.0.output_cell() }.take().ok_or_else(|| self.0.no_output())
    }
}

impl<T> fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Output({})", self.0.storage)
    }
}

impl Region {
    /// The place of an output's value.
    pub(crate) fn output_cell<T: 'static>(&self) -> *mut Option<T> {
        let Contents::Output(cell) = &self.storage.contents else {
            unreachable!("it came from an `Output`")
        };
        (&**cell as &dyn Any)
            .downcast_ref::<Cell<T>>()
            .expect("it came from an `Output<T>`")
            .0
            .get()
    }

    pub(crate) fn no_output(&self) -> Error {
        Error::new(
            ErrorKind::NoOutput,
            format!("{} has not been produced, or has been taken already", self.storage),
        )
    }
}
