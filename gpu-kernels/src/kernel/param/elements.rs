//! Parameters that give each call an element of its own.

use super::{At, Param, Place, SlotKind};
use crate::words::{Words, assemble};
use crate::{DeviceCopy, intrinsics};
use std::marker::PhantomData;

/// The slot of an element parameter.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strided {
    /// The first element.
    pub address: *mut u8,
    /// Elements from one plane, row and column to the next.
    pub strides: [usize; 3],
}

impl Strided {
    /// # Safety
    ///
    /// That of [`Param::staged`].
    #[inline(always)]
    unsafe fn staged<T: Copy, const N: usize, const STEP: usize, const STORES: bool>(
        self,
        first: usize,
        body: impl FnOnce(Self),
    ) {
        let (start, stride) = (self.address.cast::<T>(), self.strides[2]);
        // SAFETY: the caller's promise. For contiguous elements `N` is a multiple of `LANES`, so
        // `Vectors` has no padding that would reach past them.
        unsafe {
            let whole = || start.add(first).cast::<Vectors<T, N>>();
            let spread = |lane: usize| {
                start.add(first.wrapping_add(lane.wrapping_mul(STEP)).wrapping_mul(stride))
            };
            let mut copy = if STEP == 1 {
                *whole()
            } else {
                Vectors(std::array::from_fn(|lane| *spread(lane)))
            };
            body(Self { address: (&raw mut copy).cast(), ..self });
            if STORES && STEP == 1 {
                *whole() = copy;
            } else if STORES {
                (0..N).for_each(|lane| *spread(lane) = copy.0[lane]);
            }
        }
    }

    /// # Safety
    ///
    /// `place` is in bounds.
    #[inline(always)]
    unsafe fn element<T>(&self, place: Place) -> *mut T {
        let [planes, rows, cols] = self.strides;
        // SAFETY: the place is in bounds, so its offset is within one allocation.
        unsafe {
            self.address.cast::<T>().add(match place.at {
                At::Offset(offset) => offset,
                At::Coordinates([plane, row, col]) => (plane.wrapping_mul(planes))
                    .wrapping_add(row.wrapping_mul(rows))
                    .wrapping_add(col.wrapping_mul(cols)),
            })
        }
    }
}

/// Elements that are loaded and stored as whole vectors. LLVM does not vectorise accesses to
/// single elements through a `&mut`.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Vectors<T, const N: usize>([T; N]);

/// The fewest elements that make a whole number of vectors.
#[inline]
pub const fn lanes(element_bytes: usize) -> usize {
    let halvings = element_bytes.trailing_zeros();
    if halvings >= 4 { 1 } else { 16 >> halvings }
}

/// Lends the element of the parameter at `position`, and hands it on if it `STORES`.
///
/// # Safety
///
/// That of [`Param::in_registers`].
#[inline(always)]
unsafe fn lend_element<T, const STORES: bool>(position: u32, body: impl FnOnce(*mut T)) {
    // SAFETY: the caller's promise, and `Words` has room for whole words.
    unsafe {
        let mut element = assemble::<T>(
            #[inline(always)]
            |word| intrinsics::element_word(position, word),
        );
        body(element.as_mut_ptr());
        let (mut words, mut at) = (Words::new(element), 0);
        while STORES && at < Words::<T>::COUNT {
            intrinsics::set_element_word(position, at as u32, *words.at(at));
            at = at.wrapping_add(1);
        }
    }
}

macro_rules! element_params {
    ($($(#[$doc:meta])* $name:ident: $item:ty = |$pointer:ident| $borrow:expr, stores: $stores:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<T>(Strided, PhantomData<T>);

        // SAFETY: it is a `Strided`, and each call borrows only its own element.
        unsafe impl<T: DeviceCopy> Param for $name<T> {
            type Item<'a> = $item;
            type Captures = ();
            const KIND: SlotKind = SlotKind::Elements;
            const ELEMENT_BYTES: usize = size_of::<T>();
            const LANES: usize = lanes(size_of::<T>());

            #[inline(always)]
            unsafe fn staged<const N: usize, const STEP: usize>(self, first: usize, body: impl FnOnce(Self)) {
                // SAFETY: the caller's promise.
                unsafe {
                    self.0.staged::<T, N, STEP, $stores>(first, #[inline(always)] |copy| body(Self(copy, PhantomData)));
                }
            }

            #[inline(always)]
            unsafe fn in_registers(self, position: u32, body: impl FnOnce(Self)) {
                // SAFETY: the caller's promise.
                unsafe {
                    lend_element::<T, $stores>(position, #[inline(always)] |element| {
                        body(Self(Strided { address: element.cast(), ..self.0 }, PhantomData))
                    });
                }
            }

            #[inline(always)]
            unsafe fn item<'a>(&self, place: Place) -> Self::Item<'a> {
                // SAFETY: the element exists and is this call's own.
                unsafe {
                    let $pointer = self.0.element::<T>(place);
                    $borrow
                }
            }
        }
    )*};
}

element_params! {
    /// `&T`: this call's own element, to read.
    Read: &'a T = |element| &*element, stores: false;
    /// `&mut T`: this call's own element, to read and write.
    Write: &'a mut T = |element| &mut *element, stores: true;
    /// This call's own element, which it sets without reading.
    Overwrite: &'a mut T = |element| &mut *element, stores: true;
}
