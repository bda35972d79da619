//! How much each thread and block takes. No value depends on the GPU, so floats' bits do not.
//!
//! Those marked as swept were the best of two to six on an H100, over several kernels and lengths.
//! The others follow from the sizes of shared memory and registers.

use crate::kernel::param;
use crate::kernel::stage::THREADS;

/// The largest element, or key with its value.
const LARGEST: usize = 128;
/// A thread's share of the 64 kB of shared memory of compute capability 7.5, with some to spare.
const MOST_BYTES: usize = 224;
/// The largest in merges and sorts, which have two tiles.
const LARGEST_MERGED: usize = MOST_BYTES / 2;

/// The most bytes of a thread in a scan or a selection. Swept.
const SCAN_BYTES: usize = 176;
/// The same in a merge, which has two tiles.
const MERGE_BYTES: usize = 72;
/// The same in a radix sort, for keys and then for values. Keys are in registers too.
const RADIX_BYTES: usize = 176;
/// The most keys of a thread there.
pub(super) const MOST_RADIX_ITEMS: usize = 32;

/// Tiles are made larger only while there would be more than this many. Swept.
const ENOUGH_TILES: usize = 128;
/// About so many blocks of a scan start at once. Prefetching their tiles only slows them. Swept.
pub(super) const FIRST_WAVE: usize = 660;
/// The most blocks of a reduction. Their warps take several steps of a longer input. Swept.
pub(super) const REDUCING_BLOCKS: usize = 512;
/// In a merge of more tiles, a kernel of its own finds their ends, with fewer loads. Swept.
pub const MOST_SEARCHING_TILES: usize = 1024;
/// That kernel spreads its scattered loads over up to this many blocks before it fills them. Swept.
pub const SPLITTING_BLOCKS: usize = 1024;
/// The most bins that a block counts in shared memory.
pub(super) const SHARED_BINS: usize = 4096;

const fn check_size<T>() {
    assert!(
        matches!(size_of::<T>(), 1..=LARGEST),
        "algorithms take elements, or keys with their values, of 1 to 128 bytes"
    );
}

/// The elements that a thread moves between shared memory and its registers at once. If that is one,
/// it may be of any size; otherwise they make whole vectors.
pub(super) const fn lanes<T>() -> usize {
    let lanes = param::lanes(size_of::<T>());
    if lanes * size_of::<T>() <= 64 { lanes } else { 1 }
}

/// The neighbouring elements that a lane loads into its registers at once.
pub(super) const fn group<T>() -> usize {
    check_size::<T>();
    match lanes::<T>() {
        _ if size_of::<T>() > 32 => 1,
        ..=4 => 4,
        lanes => lanes,
    }
}

pub(super) const fn merge_items<T>() -> usize {
    assert!(
        matches!(size_of::<T>(), 1..=LARGEST_MERGED),
        "sorts and merges take elements, or keys with their values, of 1 to 112 bytes"
    );
    match MERGE_BYTES / size_of::<T>() {
        0 => 1,
        items @ ..=17 => (items - 1) | 1,
        _ => 17,
    }
}

pub(super) const fn radix_items<K, V>() -> usize {
    let (key, value) = (size_of::<K>(), size_of::<V>());
    match RADIX_BYTES / if key > value { key } else { value } {
        0 => 1,
        items @ ..=MOST_RADIX_ITEMS => items,
        _ => MOST_RADIX_ITEMS,
    }
}

/// The blocks of a histogram. More of them count sooner, but each ends by adding to the same bins, so
/// the best number grows as the length's root. Swept. None gets 2³² elements.
pub(super) fn counting_blocks(len: usize) -> usize {
    match len {
        // One block waits for no other to clear the bins.
        ..=8192 => 1,
        _ => (len.isqrt() / 12).min(len.div_ceil(4096)).min(264).max(len.div_ceil(1 << 31)),
    }
}

/// Whether a block that counts `len` elements gives each lane bins of its own. With larger elements,
/// memory is the limit and not the conflicts between lanes. Swept.
pub(super) fn has_bins_for_lanes<T>(len: usize, bins: usize) -> bool {
    size_of::<T>() < 4 && bins <= 256 && len >= 128 * bins
}

/// How an input is cut into tiles.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The elements of each thread. They are an odd number of vectors, or of elements, so that
    /// neighbours use different banks of shared memory.
    pub(super) items: u32,
}

impl Tiling {
    /// One tile if that can hold everything, since its block then waits for no other.
    fn choose<T>(len: usize, unit: usize, most_units: usize) -> Self {
        const { check_size::<T>() };
        let (most, rows) = ((most_units.max(1) - 1) | 1, len.div_ceil(unit * THREADS as usize));
        let units = if rows <= most { rows } else { rows.div_ceil(ENOUGH_TILES) };
        Self { items: (unit * (units | 1).min(most)) as u32 }
    }

    /// A thread has a bit of a `u64` for each of its elements.
    pub fn for_scan<T>(len: usize) -> Self {
        let bytes = lanes::<T>() * size_of::<T>().max(1);
        let units = SCAN_BYTES.div_ceil(bytes).min(MOST_BYTES / bytes);
        Self::choose::<T>(len, lanes::<T>(), units.min(64 / lanes::<T>()))
    }

    pub fn for_merge<T>(len: usize) -> Self {
        Self::choose::<T>(len, 1, const { merge_items::<T>() })
    }

    /// Smaller tiles would take more passes.
    pub fn for_sort<T>(len: usize) -> Self {
        Self::for_merge::<T>(len.min(merge_items::<T>() * THREADS as usize))
    }

    /// The elements of a tile.
    #[inline(always)]
    pub fn tile(self) -> usize {
        self.items as usize * THREADS as usize
    }

    /// At least one.
    #[inline(always)]
    pub fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.tile()).max(1)
    }
}
