//! Spreads an element-wise kernel over the elements, on each device.

use super::param::{At, Param, Place};
use super::{Args, Header, Index, Kernel, Walk};
use crate::intrinsics;
use std::ops::Range;

/// Threads in each block of an element-wise launch.
pub const THREADS: usize = 256;
/// The widest access of a GPU thread.
pub const VECTOR_BYTES: usize = 16;
/// Staging more than this many bytes would spill a thread's registers. An unmeasured bound.
const MOST_STAGED_BYTES: usize = 256;

/// The elements that a thread handles in a [`Walk::Vector`]; `None` if the kernel has no such walk.
pub(super) const fn lanes<P: Param>() -> Option<usize> {
    let bytes = P::LANES * P::ELEMENT_BYTES;
    if bytes > 0 && bytes <= MOST_STAGED_BYTES { Some(P::LANES) } else { None }
}

/// The blocks of a launch over `len` elements. `lanes` is `None` unless the walk is by vectors.
pub fn blocks(len: usize, lanes: Option<usize>) -> usize {
    match lanes.map(|lanes| lanes * THREADS) {
        Some(tile) => len / tile + (len % tile).div_ceil(THREADS),
        None => len.div_ceil(THREADS),
    }
}

/// One GPU thread. The first blocks each take a whole tile by vectors. The others take what is
/// left, an element to a thread.
///
/// The arithmetic cannot overflow; it wraps so that debug builds do not check it.
///
/// # Safety
///
/// The host filled `args` for this GPU and launched [`blocks`] blocks of [`THREADS`].
#[inline(always)]
pub(super) unsafe fn on_gpu<K: Kernel>(args: &Args<K::Params>) {
    let header = &args.header;
    // SAFETY: the caller's promise. Threads get disjoint elements below `len`.
    unsafe {
        let (params, len) = (args.params.resolve(), header.len.get());
        let thread = intrinsics::place_in_tile() as usize;
        let block = intrinsics::tile() as usize;
        let mut linear = block.wrapping_mul(THREADS).wrapping_add(thread);

        if let Some(lanes) = const { lanes::<K::Params>() }
            && matches!(header.walk, Walk::Vector)
        {
            let tiles = len / lanes.wrapping_mul(THREADS);
            if block < tiles {
                let first = header.index(linear.wrapping_mul(lanes));
                return match const { K::Params::LANES } {
                    1 => by_vectors::<K, 1>(params, first),
                    2 => by_vectors::<K, 2>(params, first),
                    4 => by_vectors::<K, 4>(params, first),
                    8 => by_vectors::<K, 8>(params, first),
                    _ => by_vectors::<K, 16>(params, first),
                };
            }
            linear = linear.wrapping_add(tiles.wrapping_mul(lanes.wrapping_sub(1) * THREADS));
        }
        if linear < len {
            K::call(params.item(scattered(header, linear)));
        }
    }
}

/// # Safety
///
/// That of [`Param::staged`].
#[inline(always)]
unsafe fn by_vectors<K: Kernel, const N: usize>(params: K::Params, first: Index) {
    // SAFETY: the caller's promise; each lane of the copy is used once.
    unsafe {
        params.staged::<N>(
            first.linear,
            #[inline(always)]
            |copy| {
                let mut lane = 0;
                while lane < N {
                    let index = Index { linear: first.linear.wrapping_add(lane), ..first };
                    K::call(copy.item(Place { index, at: At::Offset(lane) }));
                    lane = lane.wrapping_add(1);
                }
            },
        );
    }
}

#[inline(always)]
fn scattered(header: &Header, linear: usize) -> Place {
    let index = header.index(linear);
    let coordinates = match header.walk {
        Walk::Strided => [index.plane(), index.row(), index.col()],
        Walk::Vector | Walk::Dense | Walk::Flat => [0, 0, linear],
    };
    Place { index, at: At::Coordinates(coordinates) }
}

/// A range of elements on one CPU thread.
///
/// # Safety
///
/// The host filled `args` for the CPU, and no other call has any element of `range`.
pub(super) unsafe fn on_cpu<K: Kernel>(args: &Args<K::Params>, mut range: Range<usize>) {
    let header = args.header;
    // SAFETY: the caller's promise.
    unsafe {
        let params = args.params.resolve();
        if matches!(header.walk, Walk::Vector | Walk::Dense) {
            #[cfg(target_arch = "x86_64")]
            if std::is_x86_feature_detected!("avx2") {
                return dense_with_avx2::<K>(&header, params, range);
            }
            return dense::<K>(&header, params, range);
        }
        while let Some(first) = range.next() {
            let mut place = scattered(&header, first);
            loop {
                K::call(params.item(place));
                // Stepping along the row saves two divisions an element.
                let At::Coordinates([_, _, col]) = &mut place.at else { unreachable!() };
                *col += 1;
                if *col == header.cols {
                    break;
                }
                let Some(linear) = range.next() else { return };
                place.index.linear = linear;
            }
        }
    }
}

/// The loop that LLVM vectorises.
///
/// # Safety
///
/// That of [`on_cpu`]; `params` is resolved, and its elements are contiguous.
#[inline(always)]
unsafe fn dense<K: Kernel>(header: &Header, params: K::Params, range: Range<usize>) {
    for linear in range {
        let place = Place { index: header.index(linear), at: At::Offset(linear) };
        // SAFETY: the caller's promise.
        unsafe { K::call(params.item(place)) };
    }
}

/// The default x86-64 target has vectors of half this width. Results are the same with either.
///
/// # Safety
///
/// That of [`dense`], and the processor has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn dense_with_avx2<K: Kernel>(header: &Header, params: K::Params, range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { dense::<K>(header, params, range) }
}
