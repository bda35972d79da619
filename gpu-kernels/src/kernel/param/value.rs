//! Parameters that are bound to no data.

use super::{Param, Place, SlotKind};
use crate::kernel::Index;

/// A closure with what it captured, or a foreign kernel's value.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Closure<F>(pub F);

// SAFETY: it is a plain value; the PTX step rejects one that holds a pointer.
unsafe impl<F: Copy + Send + Sync + 'static> Param for Closure<F> {
    type Item<'a> = F;
    type Captures = F;
    const KIND: SlotKind = SlotKind::Value;

    #[inline(always)]
    unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
        self.0
    }
}

/// The [`Index`] of the element.
#[derive(Clone, Copy)]
pub struct Position;

// SAFETY: it holds nothing.
unsafe impl Param for Position {
    type Item<'a> = Index;
    type Captures = ();
    const KIND: SlotKind = SlotKind::Value;

    #[inline(always)]
    unsafe fn item<'a>(&self, place: Place) -> Self::Item<'a> {
        place.index
    }
}
