//! A warp's elements in its registers, for kernels that only read them.
//!
//! In a row each lane has a group of neighbours, and the rows of a step are loaded together. Which
//! lane gets an element depends only on its index and type, and each is fetched once.

use super::collective::{WARP, lane, rolled};
use super::source::{Source, Vector};
use super::tuning::group;
use crate::kernel::VECTOR_BYTES;
use crate::{Aligned, intrinsics};
use std::mem::MaybeUninit;

/// The rows of a step.
pub(super) const ROWS: usize = 4;

/// The elements of a row.
pub(super) const fn row_len<T>() -> usize {
    group::<T>() * WARP as usize
}

/// The elements of a step.
pub(super) const fn step_len<T>() -> usize {
    row_len::<T>() * ROWS
}

/// Room for the largest group.
struct Group<T>(Aligned<[MaybeUninit<T>; VECTOR_BYTES]>);

impl<T: Copy> Group<T> {
    const LEN: usize = group::<T>();
    const EMPTY: Self = Self(Aligned([MaybeUninit::uninit(); VECTOR_BYTES]));

    /// The index at which this lane's starts, in the row that starts at `first`.
    #[inline(always)]
    fn start(first: usize) -> usize {
        first + lane() as usize * Self::LEN
    }

    /// Whether all the source's groups can be [loaded](Self::load).
    #[inline(always)]
    fn suits<S: Source<Item = T>>(source: &S) -> bool {
        match S::IS_COMPUTED {
            true => Self::LEN == 4 && source.has_quads(0),
            false => source.vectors(0).is_some() || Self::LEN <= 4 && source.is_dense(),
        }
    }

    /// Gives each group its lane's elements of a row, from the index `at` on.
    #[inline(always)]
    unsafe fn load<S: Source<Item = T>>(groups: &mut [Self], source: &S, at: usize) {
        let bytes = Self::LEN * size_of::<T>();
        let places = (groups.iter_mut().enumerate())
            .map(|(row, group)| (group.0.0.as_mut_ptr().cast::<T>(), row * row_len::<T>()));
        // SAFETY: the caller's promise that they exist, and that the source suits. A group is
        // aligned for vectors, and starts one in the source if it is made of them and the first does.
        unsafe {
            if const { S::IS_COMPUTED } {
                for (to, skip) in places {
                    to.cast::<[T; 4]>().write(source.quad(at + skip));
                }
            } else if bytes.is_multiple_of(VECTOR_BYTES)
                && (Self::LEN > 4 || source.vectors(0).is_some())
            {
                let from = source.vectors(0).unwrap_unchecked();
                for (to, skip) in places {
                    let from = from.cast::<T>().add(at).add(skip).cast::<Vector>();
                    for vector in 0..bytes / VECTOR_BYTES {
                        *to.cast::<Vector>().add(vector) = *from.add(vector);
                    }
                }
            } else {
                // Otherwise the compiler would let these loads serve for the vectors too.
                intrinsics::pin_accesses();
                for (to, skip) in places {
                    for item in 0..Self::LEN {
                        to.add(item).write(source.densely().get(at + skip + item));
                    }
                }
                intrinsics::pin_accesses();
            }
        }
    }

    /// It has been loaded, and `at` is the index of its first element.
    #[inline(always)]
    unsafe fn fold<A>(&self, at: usize, add: &impl Fn(Option<A>, usize, T) -> A) -> A {
        // SAFETY: the caller's promise.
        let item = |item: usize| unsafe { self.0.0[item].assume_init() };
        let mut sum = add(None, at, item(0));
        for next in 1..Self::LEN {
            sum = add(Some(sum), at.wrapping_add(next), item(next));
        }
        sum
    }
}

/// Folds this lane's elements of the row that starts at `first`, one at a time.
#[inline(always)]
unsafe fn fold_singly<S: Source, A>(
    source: &S,
    first: usize,
    add: &impl Fn(Option<A>, usize, S::Item) -> A,
) -> Option<A> {
    let (at, mut sum) = (Group::<S::Item>::start(first), None);
    let own = at..source.len().min(at + Group::<S::Item>::LEN);
    // SAFETY: the caller's promise, and the indices are below the length.
    rolled(own, 1, |at| sum = Some(add(sum.take(), at, unsafe { source.get(at) })));
    sum
}

/// Folds those of a group's elements that exist. The whole warp of the last row takes this path, so
/// that none of its lanes waits for another's.
#[inline(always)]
unsafe fn fold_short<S: Source, A>(
    source: &S,
    at: usize,
    add: &impl Fn(Option<A>, usize, S::Item) -> A,
) -> Option<A> {
    let (count, mut group, mut sum) = (source.len().saturating_sub(at), Group::EMPTY, None);
    // SAFETY: the caller's promise, and the indices are below the length.
    unsafe {
        for item in 0..Group::<S::Item>::LEN {
            if item < count {
                group.0.0[item].write(source.get(at.wrapping_add(item)));
            }
        }
        for item in 0..Group::<S::Item>::LEN {
            if item < count {
                sum = Some(add(sum, at.wrapping_add(item), group.0.0[item].assume_init()));
            }
        }
    }
    sum
}

/// Folds this lane's elements of the row that starts at `first`, which may be short or empty. `add`
/// takes the sum so far, and an element after its index.
#[inline(always)]
pub(super) unsafe fn fold_row<S: Source, A>(
    source: &S,
    first: usize,
    add: &impl Fn(Option<A>, usize, S::Item) -> A,
) -> Option<A> {
    let (at, mut groups) = (Group::<S::Item>::start(first), [Group::EMPTY]);
    // SAFETY: the caller's promise, and the tests.
    unsafe {
        let is_last = source.len().wrapping_sub(first) < row_len::<S::Item>();
        // With the longer groups of smaller elements, that path would cost more than it saves.
        if Group::<S::Item>::LEN <= 4 && is_last && source.is_dense() {
            return fold_short(&source.densely(), at, add);
        }
        if at + Group::<S::Item>::LEN > source.len() || !Group::suits(source) {
            return fold_singly(source, first, add);
        }
        Group::load(&mut groups, source, at);
        Some(groups[0].fold(at, add))
    }
}

/// The same for each row of the step of this number, which is whole.
#[inline(always)]
pub(super) unsafe fn fold_step<S: Source, A: Copy>(
    source: &S,
    step: usize,
    add: &impl Fn(Option<A>, usize, S::Item) -> A,
) -> [A; ROWS] {
    let (row, mut sums) = (row_len::<S::Item>(), [None; ROWS]);
    let all = step * step_len::<S::Item>()..(step + 1) * step_len::<S::Item>();
    // The sums move along, since an index would take them out of the registers.
    let mut push = |sum| sums = [sums[1], sums[2], sums[3], sum];
    // SAFETY: the caller's promise. So each lane has a sum for each row.
    unsafe {
        if Group::suits(source) {
            // Four rows of several wide inputs would overflow the registers and the cache.
            let together = if S::IS_COMPUTED && size_of::<S::Item>() > 4 { ROWS / 2 } else { ROWS };
            let mut fold = |first| {
                let (at, mut groups) = (Group::<S::Item>::start(first), [Group::EMPTY; ROWS]);
                Group::load(&mut groups[..together], source, at);
                for (number, group) in groups[..together].iter().enumerate() {
                    push(Some(group.fold(at + number * row, add)));
                }
            };
            if together == ROWS { fold(all.start) } else { rolled(all, together * row, fold) }
        } else {
            rolled(all, row, |first| push(fold_singly(source, first, add)));
        }
        sums.map(|sum| sum.unwrap_unchecked())
    }
}
