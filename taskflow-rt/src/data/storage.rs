//! An allocation that handles, views and tasks share.

use super::Layout;
use super::memory::{MAX_ALIGN, Memory};
use crate::device::Device;
use crate::error::{Error, Result, fail};
use crate::sync::lock;
use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Elements, or a task's output. Whoever touches the contents has a [hold](super::hold) on it.
pub(crate) struct Storage {
    pub(super) contents: Contents,
    /// `None` for host memory.
    pub(crate) device: Option<Device>,
    pub(crate) element_size: usize,
    pub(crate) capacity: usize,
    /// Nothing outside a run can read it.
    pub(crate) is_temporary: bool,
    /// The elements that no handle can reach, because the first was a view.
    pub(super) hidden: usize,
    /// Code that we cannot see into has been given its address.
    is_exposed: AtomicBool,
    /// Changes only under a hold for writing.
    pub(super) len: AtomicUsize,
    pub(super) holders: Mutex<Vec<Holder>>,
    poison: Mutex<Option<Poison>>,
    origin: &'static Location<'static>,
}

pub(super) enum Contents {
    Elements(Memory),
    Output(Box<dyn OutputCell>),
    /// It stands for the CPU closures of a flow that others nest, which only one task may have.
    Closures,
}

/// The place of a task's output, with its type erased.
pub(super) trait OutputCell: Any + Send + Sync {
    /// # Safety
    ///
    /// Nothing else is using it.
    unsafe fn clear(&self);
}

/// Views of one storage, each with whether it is written.
pub(super) type Parts = Arc<[(Layout, bool)]>;

/// What holds a storage, as far as it matters to those who would wait.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// A copy, or a run of device tasks alone.
    Finite,
    /// A run that executes the user's closures, or may have to wait for those of other runs.
    CpuTasks,
    /// A guard, taken here.
    Guard(&'static Location<'static>),
}

#[derive(PartialEq)]
pub(super) struct Holder {
    pub(super) owner: Owner,
    pub(super) writes: bool,
    /// `None` is all of it.
    pub(super) parts: Option<Parts>,
}

impl Holder {
    pub(super) fn conflicts(&self, writes: bool, parts: Option<&Parts>) -> bool {
        let (Some(ours), Some(theirs)) = (&self.parts, parts) else { return self.writes || writes };
        ours.iter().any(|(a, a_writes)| {
            theirs.iter().any(|(b, b_writes)| (*a_writes || *b_writes) && a.overlaps(b))
        })
    }
}

#[derive(Clone)]
pub(crate) struct Poison {
    cause: String,
    /// The elements that have not been overwritten since.
    range: std::ops::Range<usize>,
}

impl Storage {
    #[track_caller]
    pub(super) fn new<T>(contents: Contents, device: Option<Device>, len: usize) -> Self {
        const { assert!(align_of::<T>() <= MAX_ALIGN, "an element's alignment can be at most 256") };
        Self {
            contents,
            device,
            element_size: size_of::<T>(),
            capacity: len,
            is_temporary: false,
            hidden: 0,
            is_exposed: false.into(),
            len: len.into(),
            holders: Mutex::default(),
            poison: Mutex::default(),
            origin: Location::caller(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    pub(crate) fn expose(&self) {
        self.is_exposed.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_exposed(&self) -> bool {
        self.is_exposed.load(Ordering::Relaxed)
    }

    pub(crate) fn is_output(&self) -> bool {
        matches!(self.contents, Contents::Output(_))
    }

    /// Drops an output's value, and any poison with it.
    ///
    /// # Safety
    ///
    /// The caller holds it for writing, and no task is using it.
    pub(crate) unsafe fn clear_output(&self) {
        if let Contents::Output(cell) = &self.contents {
            self.heal();
            // SAFETY: the caller's promise.
            unsafe { cell.clear() };
        }
    }

    pub(super) fn memory(&self) -> &Memory {
        match &self.contents {
            Contents::Elements(memory) => memory,
            _ => unreachable!("only `Data` has memory"),
        }
    }

    pub(crate) fn poison(&self, cause: &Error) {
        if matches!(self.contents, Contents::Closures) {
            return;
        }
        let mut poison = lock(&self.poison);
        let end = poison.as_ref().map_or(0, |old| old.range.end).max(self.len());
        *poison = Some(Poison { cause: cause.to_string(), range: 0..end });
    }

    /// Notes that every element is overwritten. Returns the poison as it was.
    pub(crate) fn heal(&self) -> Option<Poison> {
        let mut poison = lock(&self.poison);
        let old = poison.clone()?;
        poison.take_if(|poison| {
            poison.range.start = poison.range.start.max(self.len());
            poison.range.is_empty()
        });
        Some(old)
    }

    /// Undoes [`heal`](Self::heal).
    pub(crate) fn relapse(&self, old: Poison) {
        *lock(&self.poison) = Some(old);
    }

    pub(crate) fn check_poison(&self) -> Result<()> {
        match &*lock(&self.poison) {
            Some(Poison { cause, range }) if range.start < range.end.min(self.len()) => fail!(
                Poisoned,
                "{self} is poisoned, because a run that may have written it failed ({cause}); \
                 overwrite all of it with `fill`, `copy` or `copy_from` first"
            ),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match (&self.contents, &self.device) {
            (Contents::Output(_), _) => "output of the task",
            (Contents::Closures, _) => {
                return write!(f, "the CPU tasks of the flow nested at {}", self.origin);
            }
            _ if self.is_temporary => "temporary buffer",
            (_, Some(_)) => "buffer",
            (_, None) => "host buffer",
        };
        write!(f, "the {kind} made at {}", self.origin)
    }
}
