//! On the CPU, notes which call of a kernel a panic came from.

use std::cell::Cell;
use std::panic::Location;

/// The call that panicked. Each array is x, y, z.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Culprit {
    Element(usize),
    Thread { block: [u32; 3], thread: [u32; 3] },
}

/// The payload of an unwind for a mistake that the emulator found.
pub struct Fault {
    /// What is wrong.
    pub message: String,
    /// The place in the kernel that it concerns.
    pub place: &'static Location<'static>,
}

thread_local! {
    static CULPRIT: Cell<Option<Culprit>> = const { Cell::new(None) };
}

/// Who caused the panic that this thread has just caught.
pub fn take() -> Option<Culprit> {
    CULPRIT.take()
}

/// If `work` unwinds, blames `culprit`, unless something within it was blamed already.
#[inline(always)]
pub(crate) fn blame<R>(culprit: impl Fn() -> Culprit, work: impl FnOnce() -> R) -> R {
    struct OnUnwind<F: Fn() -> Culprit>(F);

    impl<F: Fn() -> Culprit> Drop for OnUnwind<F> {
        #[inline]
        fn drop(&mut self) {
            CULPRIT.set(CULPRIT.get().or_else(|| Some(self.0())));
        }
    }

    let guard = OnUnwind(culprit);
    let result = work();
    std::mem::forget(guard);
    result
}
