//! The kernels that algorithms are made of. Their threads work together as a raw kernel's do, but
//! the closures that they call cannot tell one thread from another.

use super::param::{Param, Place, SlotKind};
use super::sequence::Misfit;
use super::{Form, Kernel, PanicRecord, PanicReport};

/// Threads in each block.
pub const THREADS: u32 = 256;

/// One such kernel, with its arguments.
pub trait Stage: Copy + 'static {
    /// [`Kernel::NAME`].
    const NAME: &'static str;
    /// [`Kernel::MIN_BLOCKS`].
    const MIN_BLOCKS: usize = 0;
    /// [`Kernel::FED_INPUTS`].
    const FED_INPUTS: usize = 0;
    /// The user's closures in it.
    type Captures;

    /// The bytes of dynamic shared memory that a block needs.
    fn shared_bytes(&self) -> usize {
        0
    }

    /// Whether it may find that an output does not fit.
    fn may_refuse(&self) -> bool {
        false
    }

    /// What each thread does.
    ///
    /// # Safety
    ///
    /// All the threads of the block call it. The type's own demands on its fields and on the number
    /// of blocks are met.
    unsafe fn thread(self, run: Run);

    /// [`Kernel::call_fed`].
    ///
    /// # Safety
    ///
    /// That of [`thread`](Self::thread), and of that method.
    #[inline(always)]
    unsafe fn fed_thread(self, _run: Run) {}
}

/// Where a stage reports a failure.
#[derive(Clone, Copy)]
pub struct Run {
    /// [`Header::record`](super::Header::record).
    pub record: *const PanicRecord,
    /// [`Header::task`](super::Header::task).
    pub task: usize,
}

impl Run {
    /// Fails the run, and returns. Unlike a panic, it costs the kernel's barriers nothing.
    ///
    /// # Safety
    ///
    /// The record is valid.
    #[inline(always)]
    pub(crate) unsafe fn refuse(self, misfit: Misfit) {
        let report = || PanicReport { task: self.task, misfit: Some(misfit), ..Default::default() };
        // SAFETY: the caller's promise.
        unsafe { (*self.record).fail(report) }
    }
}

/// A stage as a [`Kernel`], and as that kernel's one parameter.
#[derive(Clone, Copy)]
pub struct Staged<S>(pub S, pub Run);

// SAFETY: it is a plain value, and the PTX step searches its closures for pointers.
unsafe impl<S: Stage> Param for Staged<S> {
    type Item<'a> = Self;
    type Captures = S::Captures;
    const KIND: SlotKind = SlotKind::Value;

    #[inline(always)]
    unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
        *self
    }
}

// SAFETY: only the runtime launches it, as the stage demands.
unsafe impl<S: Stage> Kernel for Staged<S> {
    const NAME: &'static str = S::NAME;
    const FORM: Form = Form::Stage;
    const MAX_THREADS: usize = THREADS as usize;
    const MIN_BLOCKS: usize = S::MIN_BLOCKS;
    const FED_INPUTS: usize = S::FED_INPUTS;
    type Params = Self;

    #[inline(always)]
    unsafe fn call_fed(Self(stage, run): Self) {
        // SAFETY: the caller's promise.
        unsafe { stage.fed_thread(run) }
    }

    #[inline(always)]
    unsafe fn call(Self(stage, run): Self) {
        // SAFETY: as above.
        unsafe { stage.thread(run) }
    }
}
