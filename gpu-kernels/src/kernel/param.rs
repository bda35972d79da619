//! What a kernel parameter is. Each type that implements [`Param`] is the slot that crosses the ABI.

mod elements;
mod plane;
mod span;
mod uniform;
mod value;

pub use elements::{Overwrite, Read, Strided, Write, lanes};
pub use plane::Plane;
pub use span::{ConstPointer, Exclusive, MutPointer, Only, Slice, Span};
pub use uniform::Uniform;
pub use value::{Closure, Position};

use super::Index;
use std::any::TypeId;
use std::mem::offset_of;

/// What a task may do to the data bound to a parameter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Access {
    /// Read it.
    Read,
    /// Read and write it.
    Write,
    /// Write all of it without reading it.
    Overwrite,
}

/// How the host fills a slot.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SlotKind {
    /// It is a [`Uniform`]: an address, null or that of a scalar, and then a value.
    Uniform,
    /// It is a [`Strided`].
    Elements,
    /// It is a [`Span`].
    Span,
    /// It is a [`Sequence`](super::sequence::Sequence).
    Sequence,
    /// It is a [`Plane`]. With a tile's rows and columns, it sets the grid.
    Matrix {
        /// Zero columns stand for all of them.
        tile: Option<[usize; 2]>,
    },
    /// It holds a value, or nothing.
    Value,
}

/// One parameter within [`Args`](super::Args).
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// Bytes from the start of the arguments.
    pub offset: usize,
    /// How to fill it.
    pub kind: SlotKind,
    /// The [`Param`] type.
    pub param: TypeId,
}

/// The element that a call works on.
#[derive(Clone, Copy)]
pub struct Place {
    pub(super) index: Index,
    pub(super) at: At,
}

impl Place {
    /// In a cooperative kernel, the block's row and column in the grid, and the grid's extents.
    #[inline(always)]
    pub(crate) fn tile(self) -> ([usize; 2], [usize; 2]) {
        let At::Coordinates([_, row, col]) = self.at else { unreachable!() };
        ([row, col], [self.index.rows, self.index.cols])
    }
}

#[derive(Clone, Copy)]
pub(super) enum At {
    /// This many elements past each parameter's address.
    Offset(usize),
    /// To be multiplied by each parameter's strides.
    Coordinates([usize; 3]),
}

/// A kernel parameter, or a list of them.
///
/// # Safety
///
/// The type must be laid out as its [`SlotKind`] says, and `item` must allow no more than the
/// access that the runtime declares for it.
pub unsafe trait Param: Copy + 'static {
    /// What the kernel's body receives.
    type Item<'a>;
    /// The closures in it, which the PTX step searches for pointers.
    type Captures;
    /// How the host fills it.
    const KIND: SlotKind;
    /// The bytes of one element of each element parameter, summed.
    const ELEMENT_BYTES: usize = 0;
    /// The fewest elements that make a whole number of vectors in each element parameter.
    const LANES: usize = 1;
    /// Whether it is, or holds, an element parameter.
    const HAS_ELEMENTS: bool = matches!(Self::KIND, SlotKind::Elements);

    /// A cooperative kernel's threads along x and y; zero for any other.
    const BLOCK: [usize; 2] = [0; 2];

    /// Appends the slots of a parameter that lies at `offset`.
    fn slots(offset: usize, slots: &mut Vec<Slot>) {
        slots.push(Slot { offset, kind: Self::KIND, param: TypeId::of::<Self>() });
    }

    /// Reads what is the same for every element, once.
    ///
    /// # Safety
    ///
    /// The host has filled the slot for the device that this runs on.
    #[inline(always)]
    unsafe fn resolve(self) -> Self {
        self
    }

    /// Copies `N` elements into registers, gives `body` a parameter that points to the copy, and
    /// stores what may have changed.
    ///
    /// # Safety
    ///
    /// The elements, `STEP` apart from `first` on, exist and are this thread's own. If `STEP` is
    /// one, they are contiguous and start at a multiple of 16 bytes.
    #[inline(always)]
    unsafe fn staged<const N: usize, const STEP: usize>(
        self,
        _first: usize,
        body: impl FnOnce(Self),
    ) {
        body(self);
    }

    /// Gives `body` a resolved parameter whose elements are those in the registers of a splice.
    ///
    /// # Safety
    ///
    /// It is at this position in a spliced kernel, and is no prefix.
    #[inline(always)]
    unsafe fn in_registers(self, _position: u32, body: impl FnOnce(Self)) {
        body(self);
    }

    /// The argument for one call.
    ///
    /// # Safety
    ///
    /// `self` is resolved, `place` is in bounds, and no other call has the same place.
    unsafe fn item<'a>(&self, place: Place) -> Self::Item<'a>;
}

// SAFETY: the empty list has no slots and no items.
unsafe impl Param for () {
    type Item<'a> = ();
    type Captures = ();
    const KIND: SlotKind = SlotKind::Value;

    fn slots(_: usize, _: &mut Vec<Slot>) {}

    #[inline(always)]
    unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {}
}

// SAFETY: each method only hands the caller's promises on to the head and the tail.
unsafe impl<H: Param, T: Param> Param for (H, T) {
    type Item<'a> = (H::Item<'a>, T::Item<'a>);
    type Captures = (H::Captures, T::Captures);
    const KIND: SlotKind = SlotKind::Value;
    const ELEMENT_BYTES: usize = H::ELEMENT_BYTES + T::ELEMENT_BYTES;
    const LANES: usize = if H::LANES > T::LANES { H::LANES } else { T::LANES };
    const HAS_ELEMENTS: bool = H::HAS_ELEMENTS || T::HAS_ELEMENTS;
    const BLOCK: [usize; 2] = if H::BLOCK[0] > 0 { H::BLOCK } else { T::BLOCK };

    fn slots(offset: usize, slots: &mut Vec<Slot>) {
        H::slots(offset + offset_of!(Self, 0), slots);
        T::slots(offset + offset_of!(Self, 1), slots);
    }

    #[inline(always)]
    unsafe fn resolve(self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { (self.0.resolve(), self.1.resolve()) }
    }

    #[inline(always)]
    unsafe fn staged<const N: usize, const STEP: usize>(
        self,
        first: usize,
        body: impl FnOnce(Self),
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.staged::<N, STEP>(
                first,
                #[inline(always)]
                |head| {
                    self.1.staged::<N, STEP>(
                        first,
                        #[inline(always)]
                        |tail| body((head, tail)),
                    );
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn in_registers(self, position: u32, body: impl FnOnce(Self)) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.in_registers(
                position,
                #[inline(always)]
                |head| {
                    self.1.in_registers(
                        position.wrapping_add(1),
                        #[inline(always)]
                        |tail| body((head, tail)),
                    );
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn item<'a>(&self, place: Place) -> Self::Item<'a> {
        // SAFETY: the caller's promise.
        unsafe { (self.0.item(place), self.1.item(place)) }
    }
}
