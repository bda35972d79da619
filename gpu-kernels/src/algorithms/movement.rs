//! Kernels that only make or move elements.

use super::collective::{self, block, rank, sync_block};
use super::source::{Source, Store};
use crate::kernel::Kernel;
use crate::kernel::param::{Overwrite, Param, Position, Read, Uniform};
use crate::kernel::sequence::{Reads, Sequence};
use crate::kernel::stage::{Run, Stage, THREADS};
use crate::words::Words;
use crate::{DeviceCopy, intrinsics};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// The elements of a block in the stages that take them one by one.
pub const SPAN: usize = 4 * THREADS as usize;

/// Loads this thread's elements of its block's span, and then stores them.
#[inline(always)]
unsafe fn each_of_span<S: Source>(source: S, store: impl Fn(usize, S::Item)) {
    // SAFETY: the caller's promise, and the tests of the length.
    unsafe {
        let (source, first) = (source.counted(), block() * SPAN + rank() as usize);
        let index =
            |row: usize| Some(first + row * THREADS as usize).filter(|&at| at < source.len());
        let items: [_; SPAN / THREADS as usize] =
            std::array::from_fn(|row| Some(source.get(index(row)?)));
        for (row, item) in items.into_iter().enumerate() {
            if let Some((index, item)) = index(row).zip(item) {
                store(index, item);
            }
        }
    }
}

/// Sets every element to its default.
#[derive(Clone, Copy)]
pub struct Clear<T>(pub Sequence<T>);

impl<T: DeviceCopy + Default> Stage for Clear<T> {
    const NAME: &'static str = "clear";
    type Captures = ();

    #[inline(always)]
    unsafe fn thread(self, _: Run) {
        // SAFETY: the caller's promise. The loads are unused, and so are not made.
        unsafe { each_of_span(self.0, |index, _| self.0.set(index, T::default())) }
    }
}

/// Copies the first store to the second.
#[derive(Clone, Copy)]
pub struct Move<S>(pub S, pub S);

impl<S: Store> Stage for Move<S> {
    const NAME: &'static str = "move";
    type Captures = ();

    #[inline(always)]
    unsafe fn thread(self, _: Run) {
        // SAFETY: the caller's promise.
        unsafe { each_of_span(self.0, |index, item| self.1.set(index, item)) }
    }
}

/// An integer or a float.
pub trait Number: DeviceCopy {
    /// `self + step * n`, which wraps for integers.
    #[doc(hidden)]
    fn after(self, step: Self, n: usize) -> Self;
}

macro_rules! numbers {
    ($($ty:ident)*: |$start:ident, $step:ident, $n:ident| $value:expr) => {$(
        impl Number for $ty {
            #[inline(always)]
            fn after(self, $step: Self, n: usize) -> Self {
                let ($start, $n) = (self, n as $ty);
                $value
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize: |start, step, n| start.wrapping_add(step.wrapping_mul(n)));
numbers!(f32 f64: |start, step, n| start + step * n);

pub struct Iota<T>(PhantomData<T>);

// SAFETY: the body is safe code.
unsafe impl<T: Number> Kernel for Iota<T> {
    const NAME: &'static str = "iota";
    const PARAMETERS: &'static [&'static str] = &["output", "start", "step"];
    type Params = (Overwrite<T>, (Uniform<T>, (Uniform<T>, (Position, ()))));

    #[inline(always)]
    unsafe fn call((output, (start, (step, (index, ())))): <Self::Params as Param>::Item<'_>) {
        *output = start.after(step, index.get());
    }
}

/// `index` as a `usize` below `len`.
#[inline(always)]
fn checked(index: impl TryInto<usize>, len: usize) -> usize {
    let index = index.try_into().unwrap_or(usize::MAX);
    assert!(index < len, "one of the `indices` is out of range");
    index
}

pub struct Gather<T, I>(PhantomData<(T, I)>);

// SAFETY: the body only reads the source, below its length.
unsafe impl<T: DeviceCopy, I: DeviceCopy + TryInto<usize>> Kernel for Gather<T, I> {
    const NAME: &'static str = "gather";
    const PARAMETERS: &'static [&'static str] = &["source", "indices", "output"];
    type Params = (Reads<T>, (Read<I>, (Overwrite<T>, ())));

    #[inline(always)]
    unsafe fn call((source, (index, (output, ()))): <Self::Params as Param>::Item<'_>) {
        // SAFETY: as above.
        *output = unsafe { source.get(checked(*index, source.len)) };
    }
}

/// Indices may repeat, so a value is stored atomically, or else by the first to claim its place.
#[derive(Clone, Copy)]
pub struct Scatter<T, I> {
    pub source: (Sequence<T>, Sequence<I>),
    pub sink: Sequence<T>,
    /// If there are any: a bit for each element of the sink, all clear at first.
    pub claims: Sequence<u32>,
}

impl<T: DeviceCopy, I: DeviceCopy + TryInto<usize>> Scatter<T, I> {
    const IS_ATOMIC: bool = size_of::<T>() == align_of::<T>() && size_of::<T>() <= 8;

    /// The words of `claims` for a sink of this length.
    pub fn claim_words(len: usize) -> usize {
        if Self::IS_ATOMIC { 0 } else { len.div_ceil(32) }
    }

    /// The sink has been counted.
    #[inline(always)]
    pub unsafe fn put(&self, (value, index): (T, I)) {
        let index = checked(index, self.sink.len);
        let (place, bit) = (self.sink.at(index), 1 << (index % 32));
        // SAFETY: the caller's promise, and the index was tested. Only one thread gets a claim.
        unsafe {
            if !Self::IS_ATOMIC {
                let claims = AtomicU32::from_ptr(self.claims.address.add(index / 32));
                if claims.fetch_or(bit, Relaxed) & bit == 0 {
                    *place = value;
                }
                return;
            }
            let mut words = Words::new(MaybeUninit::new(value));
            let mut word = |at| intrinsics::freeze(*words.at(at));
            match size_of::<T>() {
                1 => AtomicU8::from_ptr(place.cast()).store(word(0) as u8, Relaxed),
                2 => AtomicU16::from_ptr(place.cast()).store(word(0) as u16, Relaxed),
                4 => AtomicU32::from_ptr(place.cast()).store(word(0), Relaxed),
                _ => AtomicU64::from_ptr(place.cast())
                    .store(u64::from(word(1)) << 32 | u64::from(word(0)), Relaxed),
            }
        }
    }
}

impl<T: DeviceCopy, I: DeviceCopy + TryInto<usize>> Stage for Scatter<T, I> {
    const NAME: &'static str = "scatter";
    type Captures = ();

    #[inline(always)]
    unsafe fn thread(mut self, _: Run) {
        // SAFETY: the caller's promise.
        unsafe {
            self.sink = self.sink.counted();
            each_of_span(self.source, |_, pair| self.put(pair));
        }
    }
}

/// From one matrix to another of the opposite shape, with a block for each square, row by row.
#[derive(Clone, Copy)]
pub struct Transpose<T> {
    pub source: Sequence<T>,
    pub sink: Sequence<T>,
}

impl<T> Transpose<T> {
    /// The side of a square.
    pub const SIDE: usize = match size_of::<T>() {
        1..=4 => 64,
        5..=32 => 32,
        33..=128 => 16,
        _ => panic!("algorithms take elements of 1 to 128 bytes"),
    };

    /// The squares along the source's columns, and in all.
    #[inline(always)]
    pub fn squares(&self) -> [usize; 2] {
        let [_, rows, cols] = self.source.shape;
        [cols.div_ceil(Self::SIDE), cols.div_ceil(Self::SIDE) * rows.div_ceil(Self::SIDE)]
    }
}

impl<T: DeviceCopy> Stage for Transpose<T> {
    const NAME: &'static str = "transpose";
    type Captures = ();

    #[inline(always)]
    unsafe fn thread(self, _: Run) {
        let (side, [_, rows, cols]) = (Self::SIDE, self.source.shape);
        // The longer rows put a column's elements in different banks.
        let square = collective::shared::<T, Self>(Self::SIDE * (Self::SIDE + 1));
        let across = (self.squares()[0] as u32).max(1);
        let [top, left] =
            [block() as u32 / across, block() as u32 % across].map(|at| at as usize * side);
        let (height, width) = ((rows - top).min(side), (cols - left).min(side));
        let (step, own) = (THREADS as usize / side, rank() as usize % side);
        // SAFETY: the caller's promise, and the tests of the edges.
        unsafe {
            for line in 0..side / step {
                let row = line * step + rank() as usize / side;
                if row < height && own < width {
                    let element =
                        Sequence::new(self.source.at_place([0, top + row, left + own]), 1);
                    element.stage(0, square.add(row * (side + 1) + own));
                }
            }
            crate::shared::finish_copies();
            sync_block();
            for line in 0..side / step {
                let col = line * step + rank() as usize / side;
                if col < width && own < height {
                    *self.sink.at_place([0, left + col, top + own]) =
                        *square.add(own * (side + 1) + col);
                }
            }
        }
    }
}
