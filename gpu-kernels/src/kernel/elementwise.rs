//! Spreads an element-wise kernel over the elements, on each device.

use super::param::{At, Param, Place};
use super::{Args, Header, Index, Kernel, Walk};
use crate::culprit::{Culprit, blame};
use crate::intrinsics;
use std::ops::Range;

/// Threads in each block of an element-wise launch.
pub const THREADS: usize = 256;
/// The widest access of a GPU thread.
pub const VECTOR_BYTES: usize = 16;
/// Staging more than this many bytes would spill a thread's registers. An unmeasured bound.
const MOST_STAGED_BYTES: usize = 256;

/// The elements that a thread takes in a tile that it cannot access by vectors. One at a time
/// keeps too few loads in flight: saxpy on an H200 then reaches two thirds of the bandwidth.
const SPREAD_LANES: usize = 4;

/// The elements that a thread takes in a tile; `None` if the kernel has no tiles for this walk.
pub(super) const fn lanes<P: Param>(by_vectors: bool) -> Option<usize> {
    let lanes = if by_vectors { P::LANES } else { SPREAD_LANES };
    let bytes = lanes * P::ELEMENT_BYTES;
    if bytes > 0 && bytes <= MOST_STAGED_BYTES { Some(lanes) } else { None }
}

/// The blocks of a launch over `len` elements. `lanes` is `None` unless the launch is tiled.
pub fn blocks(len: usize, lanes: Option<usize>) -> usize {
    match lanes.map(|lanes| lanes * THREADS) {
        Some(tile) => len / tile + (len % tile).div_ceil(THREADS),
        None => len.div_ceil(THREADS),
    }
}

/// The elements of one GPU thread: the first, their number, and the distance between them.
pub fn elements_of(
    block: usize,
    thread: usize,
    len: usize,
    lanes: Option<usize>,
    walk: Walk,
) -> [usize; 3] {
    let (lanes, tiles) = lanes.map_or((1, 0), |lanes| (lanes, len / (lanes * THREADS)));
    let start = (block + tiles.min(block) * (lanes - 1)) * THREADS;
    match walk {
        Walk::Vector if block < tiles => [start + thread * lanes, lanes, 1],
        _ => [start + thread, if block < tiles { lanes } else { 1 }, THREADS],
    }
}

/// One GPU thread. In a tiled launch the first blocks each take a whole tile. The others take what
/// is left, an element to a thread.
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
        let (block, thread) = (intrinsics::grid_x() as usize, intrinsics::thread_x() as usize);
        let mut linear = block.wrapping_mul(THREADS).wrapping_add(thread);
        // Whether this block has a tile. If not, `linear` moves past those that do.
        let mut in_tile = |lanes: usize| {
            let tiles = len / lanes.wrapping_mul(THREADS);
            if block < tiles {
                return Some(block.wrapping_mul(lanes.wrapping_mul(THREADS)));
            }
            let before = tiles.wrapping_mul(lanes.wrapping_sub(1).wrapping_mul(THREADS));
            linear = linear.wrapping_add(before);
            None
        };

        let walk = if intrinsics::worth_tiling() { header.walk } else { Walk::Dense };
        if let (Some(lanes), Walk::Vector) = (const { lanes::<K::Params>(true) }, walk) {
            if let Some(start) = in_tile(lanes) {
                let first = header.index(start.wrapping_add(thread.wrapping_mul(lanes)));
                return match const { K::Params::LANES } {
                    1 => tile::<K, 1, 1>(params, first),
                    2 => tile::<K, 2, 1>(params, first),
                    4 => tile::<K, 4, 1>(params, first),
                    8 => tile::<K, 8, 1>(params, first),
                    _ => tile::<K, 16, 1>(params, first),
                };
            }
        } else if let (Some(lanes), Walk::Spread) = (const { lanes::<K::Params>(false) }, walk)
            && let Some(start) = in_tile(lanes)
        {
            return tile::<K, SPREAD_LANES, THREADS>(
                params,
                header.index(start.wrapping_add(thread)),
            );
        }
        if linear < len {
            K::call(params.item(scattered(header, linear)));
        }
    }
}

/// A thread's part of a tile: `N` elements, `STEP` apart.
///
/// # Safety
///
/// That of [`Param::staged`].
#[inline(always)]
unsafe fn tile<K: Kernel, const N: usize, const STEP: usize>(params: K::Params, first: Index) {
    // SAFETY: the caller's promise; each lane of the copy is used once.
    unsafe {
        params.staged::<N, STEP>(
            first.linear,
            #[inline(always)]
            |copy| {
                let mut lane = 0;
                while lane < N {
                    let linear = first.linear.wrapping_add(lane.wrapping_mul(STEP));
                    K::call(
                        copy.item(Place { index: Index { linear, ..first }, at: At::Offset(lane) }),
                    );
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
        Walk::Vector | Walk::Spread | Walk::Dense | Walk::Flat => [0, 0, linear],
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
        if header.walk == Walk::Dense {
            #[cfg(target_arch = "x86_64")]
            if std::is_x86_feature_detected!("avx2") {
                return dense_with_avx2::<K>(&header, params, range);
            }
            return dense::<K>(&header, params, range);
        }
        while let Some(first) = range.next() {
            let mut place = scattered(&header, first);
            loop {
                call_on_cpu::<K>(&params, place);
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

/// # Safety
///
/// That of [`Param::item`].
#[inline(always)]
unsafe fn call_on_cpu<K: Kernel>(params: &K::Params, place: Place) {
    let linear = place.index.linear;
    // SAFETY: the caller's promise.
    blame(move || Culprit::Element(linear), || unsafe { K::call(params.item(place)) });
}

/// One call alone, by which the PTX step judges whether the kernel is light. Never called.
///
/// # Safety
///
/// That of [`Param::item`].
#[inline]
pub(super) unsafe fn one_call<K: Kernel>(params: &K::Params, index: Index) {
    if const { matches!(K::FORM, super::Form::Elementwise) } {
        // SAFETY: the caller's promise.
        unsafe { K::call(params.item(Place { index, at: At::Offset(0) })) }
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
        unsafe { call_on_cpu::<K>(&params, place) };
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
