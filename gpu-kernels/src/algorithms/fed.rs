//! A source whose elements come from the bodies of other kernels, which the runtime splices in.
//!
//! Those bodies store what they write, so a kernel must fetch each element exactly once.

use super::source::{Mapped, Source};
use crate::kernel::sequence::Sequence;
use crate::words::assemble;
use crate::{DeviceCopy, intrinsics};

/// A larger input gains little by not passing through memory, and would fill the registers.
const MOST_BYTES: usize = 16;

/// A source whose views are a task's first parameters, in order.
pub trait Feedable: Source {
    /// How many views it has.
    const VIEWS: usize;
    /// The bytes of its largest view's element.
    const BYTES: usize;
    /// [`Stage::FED_INPUTS`](crate::kernel::stage::Stage::FED_INPUTS).
    const FED_INPUTS: usize = if Self::BYTES <= MOST_BYTES { Self::VIEWS } else { 0 };

    /// A lane's element of the last feed. Its first view is the parameter at `position`.
    unsafe fn fed(&self, lane: u32, position: usize) -> Self::Item;
}

impl<T: DeviceCopy> Feedable for Sequence<T> {
    const VIEWS: usize = 1;
    const BYTES: usize = size_of::<T>();

    #[inline(always)]
    unsafe fn fed(&self, lane: u32, position: usize) -> T {
        // SAFETY: the caller's promise, so the words are those of an element.
        unsafe {
            assemble(
                #[inline(always)]
                |word| intrinsics::fed_word(lane, position as u32, word),
            )
            .assume_init()
        }
    }
}

impl<S: Feedable, U: DeviceCopy, F> Feedable for Mapped<S, F>
where
    F: Fn(S::Item) -> U + super::Portable,
{
    const VIEWS: usize = S::VIEWS;
    const BYTES: usize = S::BYTES;

    #[inline(always)]
    unsafe fn fed(&self, lane: u32, position: usize) -> U {
        // SAFETY: the caller's promise.
        self.1(unsafe { self.0.fed(lane, position) })
    }
}

macro_rules! tuples {
    ($($S:ident $source:ident),*) => {
        impl<$($S: Feedable),*> Feedable for ($($S,)*) {
            const VIEWS: usize = 0 $(+ $S::VIEWS)*;
            const BYTES: usize = {
                let mut most = 0;
                $(if $S::BYTES > most { most = $S::BYTES; })*
                most
            };

            #[inline(always)]
            unsafe fn fed(&self, lane: u32, mut position: usize) -> Self::Item {
                let ($($source,)*) = self;
                // SAFETY: the caller's promise.
                ($(unsafe {
                    position = position.wrapping_add($S::VIEWS);
                    $source.fed(lane, position.wrapping_sub($S::VIEWS))
                },)*)
            }
        }
    };
}

crate::for_each_arity!(tuples);

/// It stands for a source that is dense, and is no prefix.
#[derive(Clone, Copy)]
pub(super) struct Fed<S>(pub(super) S);

/// It is fed already.
impl<S: Feedable> Feedable for Fed<S> {
    const VIEWS: usize = 0;
    const BYTES: usize = 0;

    #[inline(always)]
    unsafe fn fed(&self, lane: u32, position: usize) -> S::Item {
        // SAFETY: the caller's promise.
        unsafe { self.0.fed(lane, position) }
    }
}

impl<S: Feedable> Source for Fed<S> {
    type Item = S::Item;
    type Captures = S::Captures;
    const IS_COMPUTED: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn counted(self) -> Self {
        self
    }

    #[inline(always)]
    fn is_dense(&self) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn densely(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn get(&self, index: usize) -> S::Item {
        // SAFETY: the caller's promise.
        unsafe {
            intrinsics::feed(1, index);
            self.0.fed(0, 0)
        }
    }

    #[inline(always)]
    fn has_quads(&self, index: usize) -> bool {
        index.is_multiple_of(4)
    }

    #[inline(always)]
    unsafe fn quad(&self, index: usize) -> [S::Item; 4] {
        // SAFETY: the caller's promise.
        unsafe {
            intrinsics::feed(4, index);
            [self.0.fed(0, 0), self.0.fed(1, 0), self.0.fed(2, 0), self.0.fed(3, 0)]
        }
    }
}
