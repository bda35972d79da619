//! The part of a task that runs on the host.

use super::drawing::Drawing;
use super::level::Around;
use crate::describe::Binding;
use crate::error::Result;
use crate::executor::Job;
use smallbox::{SmallBox, smallbox, space::S2};
use std::cell::UnsafeCell;

/// What a task does on the host.
pub(crate) trait Action: Send {
    /// Does the work, or leaves a job that is the `rest` of it.
    ///
    /// A result that held the job would be written to the stack unaligned. Where that happens to
    /// straddle two pages, an empty task takes three times as long.
    ///
    /// # Safety
    ///
    /// The task is running, and `bindings` are of the kinds that it was made with.
    unsafe fn start<'s>(
        &'s mut self,
        bindings: &[Option<Binding>],
        around: Around<'_>,
        rest: &mut Option<&'s dyn Job>,
    ) -> Result<()>;

    /// Follows the end of that job. It may leave a drawing of what ran.
    fn finish(&mut self, _drawing: &mut Option<Drawing>) -> Result<()> {
        Ok(())
    }
}

/// That of a task whose arguments say it all.
impl Action for () {
    unsafe fn start(
        &mut self,
        _: &[Option<Binding>],
        _: Around<'_>,
        _: &mut Option<&dyn Job>,
    ) -> Result<()> {
        Ok(())
    }
}

/// An action with its lifetime erased. One of up to two words needs no allocation.
pub(crate) struct BoxedAction(UnsafeCell<SmallBox<dyn Action, S2>>);

// SAFETY: an action is `Send`, and is used by one thread at a time.
unsafe impl Sync for BoxedAction {}

impl BoxedAction {
    /// # Safety
    ///
    /// Whatever comes to own the result is bounded by `'a`.
    #[inline]
    pub(crate) unsafe fn new<'a>(action: impl Action + 'a) -> Self {
        let boxed: SmallBox<dyn Action + 'a, S2> = smallbox!(action);
        // SAFETY: only the lifetime bound changes.
        Self(
            unsafe {
                std::mem::transmute::<SmallBox<dyn Action + 'a, S2>, SmallBox<dyn Action, S2>>(
                    boxed,
                )
            }
            .into(),
        )
    }

    pub(crate) fn none() -> Self {
        // SAFETY: it borrows nothing.
        unsafe { Self::new(()) }
    }

    /// # Safety
    ///
    /// Nothing else uses the action for as long as the result lives.
    #[inline]
    #[allow(clippy::mut_from_ref, reason = "the executor hands each step to one worker")]
    pub(super) unsafe fn get(&self) -> &mut dyn Action {
        // SAFETY: the caller's promise.
        unsafe { &mut **self.0.get() }
    }
}
