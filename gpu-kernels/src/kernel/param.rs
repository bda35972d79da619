//! The kinds of kernel parameter. Each type here is the slot that crosses the ABI.

use super::{Index, splice};
use crate::{DeviceCopy, SliceElement, intrinsics};
use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};
use std::slice;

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

/// A value that is the same for every call: given by the host, or read from a scalar on the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Uniform<T: DeviceCopy> {
    scalar: *const T,
    value: MaybeUninit<T>,
}

impl<T: DeviceCopy> Uniform<T> {
    /// A value given by the host.
    pub fn new(value: T) -> Self {
        Self { scalar: std::ptr::null(), value: MaybeUninit::new(value) }
    }

    /// The value of the scalar at this address, unless that is null.
    pub fn unless_at(self, scalar: *const T) -> Self {
        Self { scalar, ..self }
    }

    /// The host's value, or else the address of the scalar.
    ///
    /// # Safety
    ///
    /// The host has filled the slot.
    pub unsafe fn value_or_address(self) -> Result<T, *const T> {
        if self.scalar.is_null() {
            // SAFETY: the caller's promise.
            Ok(unsafe { self.value.assume_init() })
        } else {
            Err(self.scalar)
        }
    }

    /// The value, wherever it is.
    ///
    /// # Safety
    ///
    /// The slot holds a value, or the address of a scalar on this device.
    #[inline(always)]
    pub unsafe fn get(self) -> T {
        // SAFETY: the caller's promise; resolving leaves a value either way.
        unsafe { self.resolve().value.assume_init() }
    }
}

// SAFETY: it starts with the address, and only reads through it.
unsafe impl<T: DeviceCopy> Param for Uniform<T> {
    type Item<'a> = T;
    type Captures = ();
    const KIND: SlotKind = SlotKind::Uniform;

    #[inline(always)]
    unsafe fn resolve(mut self) -> Self {
        if !self.scalar.is_null() {
            // SAFETY: the host wrote the address of a scalar that the task may read.
            unsafe {
                self.value = *self.scalar.cast();
                // LLVM would merge the two loads into one through either address, and a value
                // given by the host would no longer be read straight from the parameter.
                intrinsics::pin_accesses();
            }
        }
        self
    }

    #[inline(always)]
    unsafe fn in_registers(mut self, position: u32, body: impl FnOnce(Self)) {
        // SAFETY: the caller's promise. If it is bound, the address is that of a scalar to read.
        unsafe {
            if intrinsics::is_bound(position) != 0 {
                let scalar = intrinsics::in_global(self.scalar.cast_mut().cast());
                self.value = *intrinsics::read_only(scalar).cast();
            }
        }
        body(self);
    }

    #[inline(always)]
    unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
        // SAFETY: a resolved slot holds a value.
        unsafe { self.value.assume_init() }
    }
}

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
                    splice::lend_element::<T, $stores>(position, #[inline(always)] |element| {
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

/// The slot of a matrix whose rows are contiguous.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plane {
    /// The first element.
    pub address: *mut u8,
    /// Rows and columns.
    pub shape: [usize; 2],
    /// Bytes from one row to the next.
    pub pitch: usize,
    /// The same three in 32 bits, which is cheaper on a GPU where the host has checked that they fit.
    pub narrow: [u32; 3],
}

impl Plane {
    /// A matrix of `rows` by `cols`.
    pub fn new(address: *mut u8, shape @ [rows, cols]: [usize; 2], pitch: usize) -> Self {
        Self { address, shape, pitch, narrow: [rows as u32, cols as u32, pitch as u32] }
    }

    /// For a parameter that is declared as only read, which no other parameter may then write.
    #[inline(always)]
    pub(crate) fn read_only(self) -> Self {
        Self { address: intrinsics::read_only(self.address), ..self }
    }
}

/// The slot of a parameter that is given a whole buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    /// The first element.
    pub address: *mut u8,
    /// The number of elements, which are contiguous.
    pub len: usize,
    /// Null, or the address of a smaller number that an earlier kernel has set.
    pub count: *const usize,
}

impl Span {
    /// # Safety
    ///
    /// That of [`Param::resolve`].
    #[inline(always)]
    pub(crate) unsafe fn counted(self) -> Self {
        // SAFETY: the caller's promise.
        Self { len: unsafe { Uniform::new(self.len).unless_at(self.count).get() }, ..self }
    }
}

macro_rules! span_params {
    ($($(#[$doc:meta])* $name:ident<T: $bound:path>: $item:ty, $read_only:expr, |$pointer:ident, $len:pat_param| $borrow:expr;)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name<T>(Span, PhantomData<fn() -> T>);

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        // SAFETY: it is a `Span`. `Kernel` confines the mutable borrows to single calls.
        unsafe impl<T: $bound> Param for $name<T> {
            type Item<'a> = $item;
            type Captures = ();
            const KIND: SlotKind = SlotKind::Span;

            #[inline(always)]
            unsafe fn resolve(mut self) -> Self {
                if $read_only {
                    self.0.address = intrinsics::read_only(self.0.address);
                }
                // SAFETY: the caller's promise.
                Self(unsafe { self.0.counted() }, PhantomData)
            }

            #[inline(always)]
            unsafe fn in_registers(self, _: u32, body: impl FnOnce(Self)) {
                // SAFETY: the caller's promise; the address is that of data.
                body(unsafe {
                    let (address, count) = (intrinsics::in_global(self.0.address), std::ptr::null());
                    Self(Span { address, count, ..self.0 }, PhantomData).resolve()
                });
            }

            #[inline(always)]
            #[allow(unused_unsafe, reason = "the raw pointers need none")]
            unsafe fn item<'a>(&self, _: Place) -> Self::Item<'a> {
                let ($pointer, $len) = (self.0.address.cast::<T>(), self.0.len);
                // SAFETY: the host wrote the bounds of data that the task has this access to.
                unsafe { $borrow }
            }
        }
    )*};
}

span_params! {
    /// `&[T]`: a whole buffer, which every call shares.
    Slice<T: SliceElement>: &'a [T], !T::IS_ATOMIC, |first, len| slice::from_raw_parts(first, len);
    /// `&mut [T]`: a whole buffer, for a kernel that is called once.
    Exclusive<T: DeviceCopy>: &'a mut [T], false, |first, len| slice::from_raw_parts_mut(first, len);
    /// `&mut T`: a scalar, for a kernel that is called once.
    Only<T: DeviceCopy>: &'a mut T, false, |first, _| &mut *first;
    /// `*const T`, for a raw kernel.
    ConstPointer<T: DeviceCopy>: *const T, false, |first, _| first.cast_const();
    /// `*mut T`, for a raw kernel.
    MutPointer<T: DeviceCopy>: *mut T, false, |first, _| first;
}
