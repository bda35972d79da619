//! Copies between a source and shared memory, by a group of `WIDTH` threads.

use super::collective::{rank, share};
use super::source::{Source, Store, Vector};
use crate::kernel::{VECTOR_BYTES, param};
use crate::{Aligned, shared};

/// The vectors that lie wholly within `len` elements and end where one does, and those elements.
#[inline(always)]
fn whole_vectors<T>(len: u32) -> [u32; 2] {
    let elements = len - len % const { param::lanes(size_of::<T>()) as u32 };
    [elements.wrapping_mul(size_of::<T>() as u32) / VECTOR_BYTES as u32, elements]
}

/// Starts to copy `len` elements from `first` on to shared memory, an element at a time.
#[inline(always)]
pub(super) unsafe fn stage<const WIDTH: u32, S: Source>(
    source: &S,
    (first, done, len): (usize, u32, u32),
    to: *mut S::Item,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let each = |source: S| {
            share::<WIDTH>(done, len, |at| source.stage(first.wrapping_add(at), to.add(at)))
        };
        if source.is_dense() { each(source.densely()) } else { each(*source) }
    }
}

/// Copies `len` elements from `first` on to shared memory that is aligned for vectors. Other threads
/// see them after a barrier.
#[inline(always)]
pub(super) unsafe fn copy_in<const WIDTH: u32, S: Source>(
    source: &S,
    (first, len): (usize, u32),
    to: *mut S::Item,
) {
    let mut done = 0;
    // SAFETY: the caller's promise. Each path stays below `len`, and is aligned as it has tested.
    unsafe {
        if let Some(from) = source.vectors(first) {
            let [vectors, elements] = whole_vectors::<S::Item>(len);
            share::<WIDTH>(0, vectors, |at| {
                shared::start_copy(to.cast::<Vector>().add(at), from.add(at));
            });
            done = elements;
        } else if const { S::IS_COMPUTED && size_of::<S::Item>() % 4 == 0 }
            && source.has_quads(first)
        {
            let (mut at, quads) = (rank() % WIDTH, len / 4);
            let slots = to.cast::<Aligned<[S::Item; 4]>>();
            // Two at a time, so that more loads are in flight.
            while at.wrapping_add(WIDTH) < quads {
                let pair = [at as usize, at.wrapping_add(WIDTH) as usize];
                let [a, b] = [source.quad(first + 4 * pair[0]), source.quad(first + 4 * pair[1])];
                slots.add(pair[0]).write(Aligned(a));
                slots.add(pair[1]).write(Aligned(b));
                at = at.wrapping_add(2 * WIDTH);
            }
            if at < quads {
                slots.add(at as usize).write(Aligned(source.quad(first + 4 * at as usize)));
            }
            done = 4 * quads;
        }
        stage::<WIDTH, S>(source, (first, done, len), to);
    }
    shared::finish_copies();
}

/// The reverse of [`copy_in`], after a barrier.
#[inline(always)]
pub(super) unsafe fn copy_out<const WIDTH: u32, S: Store>(
    sink: &S,
    (first, len): (usize, u32),
    from: *const S::Item,
) {
    let mut done = 0;
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(to) = sink.vectors(first) {
            let [vectors, elements] = whole_vectors::<S::Item>(len);
            share::<WIDTH>(0, vectors, |at| *to.add(at) = *from.cast::<Vector>().add(at));
            done = elements;
        }
        let each = |sink: S| {
            share::<WIDTH>(done, len, |at| sink.set(first.wrapping_add(at), *from.add(at)))
        };
        if sink.is_dense() { each(sink.densely()) } else { each(*sink) }
    }
}
