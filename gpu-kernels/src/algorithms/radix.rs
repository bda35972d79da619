//! A stable radix sort, which reads and writes each element once for each byte of its key.
//!
//! One histogram counts every byte first. In a pass, a tile ranks its elements by their digits, and
//! finds each digit's place by adding earlier tiles' counts until it meets one that knows its own.
//! Values follow their keys through the same shared memory, so that a tile's writes are as long with
//! them as without.

use super::collective::{self, WARP, WARPS, block_scan, lane, lanes_below, rank, shared};
use super::collective::{share, sync_block, sync_warp, warp};
use super::histogram::{Binning, Counter};
use super::key::{Records, SortKey};
use super::source::Store;
use super::tuning::{MOST_RADIX_ITEMS, radix_items};
use crate::intrinsics;
use crate::kernel::sequence::Sequence;
use crate::kernel::stage::{Run, Stage, THREADS};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Each thread looks after one.
pub const DIGITS: usize = THREADS as usize;
/// The earlier tiles that a thread looks at in one go.
const WINDOW: usize = 4;

/// Counts each byte of a key, in [`DIGITS`] bins for each.
#[derive(Clone, Copy)]
pub struct ByDigits;

// SAFETY: the sort has that many bins.
unsafe impl<K: SortKey> Binning<K> for ByDigits {
    const IS_BOUNDED: bool = true;

    #[inline(always)]
    fn each_bin(&self, key: K, mut count: impl FnMut(usize)) {
        for pass in 0..size_of::<K>() {
            count(pass * DIGITS + key.digit(pass as u32) as usize);
        }
    }
}

/// A word for each digit of each tile: a count, above two bits that say what it is. Those start at
/// zero, and go up by one when it is the tile's own and again when it is the end of the tile's
/// elements in the output. So each pass leaves them fit for the next.
#[derive(Clone, Copy)]
pub struct Progress {
    pub words: *mut u64,
    /// Otherwise the words have 32 bits.
    pub is_wide: bool,
}

impl Progress {
    /// Whether `len` elements need wide words, and the `u64`s that so many tiles then take.
    pub fn size(len: usize, tiles: usize) -> (bool, usize) {
        let is_wide = len >= 1 << 30;
        (is_wide, tiles * DIGITS / if is_wide { 1 } else { 2 })
    }

    #[inline(always)]
    unsafe fn set(self, tile: usize, count: usize, state: u32) {
        let (at, word) =
            (tile * DIGITS + rank() as usize, (count as u64) << 2 | u64::from(state % 4));
        // SAFETY: the caller's promise. All accesses are atomic.
        unsafe {
            match self.is_wide {
                true => AtomicU64::from_ptr(self.words.add(at)).store(word, Relaxed),
                false => AtomicU32::from_ptr(self.words.cast::<u32>().add(at))
                    .store(word as u32, Relaxed),
            }
        }
    }

    /// Those of the tiles before `end`, the nearest first. The first tile's stands in for any before it.
    #[inline(always)]
    unsafe fn before(self, end: usize) -> [u64; WINDOW] {
        let at = |back: usize| end.saturating_sub(back + 1) * DIGITS + rank() as usize;
        let narrow = self.words.cast::<u32>();
        // SAFETY: as above.
        unsafe {
            match self.is_wide {
                true => std::array::from_fn(|back| {
                    AtomicU64::from_ptr(self.words.add(at(back))).load(Relaxed)
                }),
                false => std::array::from_fn(|back| {
                    AtomicU32::from_ptr(narrow.add(at(back))).load(Relaxed).into()
                }),
            }
        }
    }

    /// Where this thread's digit starts for a tile that is not the first.
    #[inline(always)]
    unsafe fn look_back(self, mut tile: usize, pass: u32, run: Run) -> usize {
        let mut sum = 0usize;
        loop {
            // SAFETY: the caller's promise. The first tile never has a count of its own alone.
            for word in unsafe { self.before(tile) } {
                let state = (word as u32).wrapping_sub(2 * pass) % 4;
                if state == 0 {
                    // SAFETY: the flag is the record's first field.
                    unsafe { intrinsics::leave_if_failed(run.record.cast_mut().cast()) };
                    break;
                }
                (sum, tile) = (sum.wrapping_add((word >> 2) as usize), tile.wrapping_sub(1));
                if state == 2 {
                    return sum;
                }
            }
        }
    }
}

/// Sorts by one byte, from one dense store to another, with a block for each tile.
#[derive(Clone, Copy)]
pub struct Pass<S> {
    pub from: S,
    pub to: S,
    pub pass: u32,
    /// The histogram of this byte.
    pub counts: *const usize,
    /// It starts at zero.
    pub tickets: *mut usize,
    pub progress: Progress,
}

impl<S: Records> Pass<S> {
    const ITEMS: usize = radix_items::<S::Key, S::Value>();
    pub const TILE: usize = Self::ITEMS * THREADS as usize;

    /// Where this lane's element of a row lies in the tile.
    #[inline(always)]
    fn slot(row: usize) -> u32 {
        (warp() * Self::ITEMS as u32 + row as u32) * WARP + lane()
    }

    /// This lane's keys or values, of the tile that has `len` from `first` on, with no gaps.
    /// Its other slots get `beyond`.
    #[inline(always)]
    unsafe fn load<T: Copy>(
        from: Sequence<T>,
        (first, len): (usize, usize),
        beyond: MaybeUninit<T>,
    ) -> [MaybeUninit<T>; MOST_RADIX_ITEMS] {
        let (own, mut items) =
            (from.address.wrapping_add(first + Self::slot(0) as usize), [beyond; MOST_RADIX_ITEMS]);
        for (row, item) in items.iter_mut().enumerate().take(Self::ITEMS) {
            if Self::slot(row) < len as u32 {
                // SAFETY: the caller's promise, and the test.
                item.write(unsafe { *own.add(row * WARP as usize) });
            }
        }
        items
    }

    /// Calls `visit` for this thread's share of a tile's `len` ranks.
    #[inline(always)]
    fn each_rank(len: usize, visit: impl Fn(usize)) {
        if len == Self::TILE {
            (0..Self::ITEMS).for_each(|row| visit(row * THREADS as usize + rank() as usize));
        } else {
            share::<THREADS>(0, len as u32, visit);
        }
    }
}

impl<S: Records> Stage for Pass<S> {
    const NAME: &'static str = "radix_pass";
    // With four blocks, a thread has registers for only 128 bytes of keys and values.
    const MIN_BLOCKS: usize = if Self::ITEMS * size_of::<S::Item>() > 128 { 3 } else { 4 };
    type Captures = ();

    fn shared_bytes(&self) -> usize {
        collective::dynamic_bytes::<S::Key>(Self::TILE)
            .max(collective::dynamic_bytes::<S::Value>(Self::TILE))
    }

    #[inline(always)]
    unsafe fn thread(self, run: Run) {
        let Self { pass, progress, .. } = self;
        let digit = |key: S::Key, pass| key.digit(pass) as usize;
        let (sorted, ticket) =
            (collective::dynamic::<S::Key>(), shared::<(usize, u32), Progress>(1));
        let counters = shared::<u32, Progress>(WARPS as usize * DIGITS);
        let counter =
            |warp: u32, digit: usize| counters.wrapping_add(warp as usize * DIGITS + digit);
        let (shifts, own) = (shared::<usize, ByDigits>(DIGITS), rank() as usize);
        // SAFETY: the caller's promise. Barriers separate the uses of shared memory. The ranks are a
        // permutation of the tile, and the histogram was made of these keys, so all indices fit.
        unsafe {
            if own == 0 {
                *ticket = (intrinsics::take_ticket(self.tickets.cast()) as usize, pass);
            }
            (0..WARPS).for_each(|warp| *counter(warp, own) = 0);
            let (from, to) = (self.from.counted().densely(), self.to.densely());
            sync_block();
            let (tile, first) = ((*ticket).0, (*ticket).0 * Self::TILE);
            if first >= from.len() {
                return;
            }
            let len = (from.len() - first).min(Self::TILE);
            let keys = Self::load(from.keys(), (first, len), MaybeUninit::new(S::Key::LAST));
            for key in keys.iter().take(Self::ITEMS) {
                Counter::add(counter(warp(), digit(key.assume_init(), pass)), 1);
            }
            sync_block();

            // Each counter becomes the rank of its warp's first element with its digit.
            let count = (0..WARPS).map(|warp| *counter(warp, own)).fold(0, u32::wrapping_add);
            if tile > 0 {
                progress.set(tile, count as usize, 2 * pass + 1);
            }
            let all = if tile == 0 { *self.counts.add(own) } else { 0 };
            let add =
                |a: (u32, usize), b: (u32, usize)| (a.0.wrapping_add(b.0), a.1.wrapping_add(b.1));
            let (start, mut place) = block_scan(Some((count, all)), &add)[0].unwrap_or((0, 0));
            let mut next = start;
            (0..WARPS).for_each(|warp| next = next.wrapping_add(counter(warp, own).replace(next)));
            sync_block();

            // If the compiler knew that these are the digits above, it would spill them to keep them.
            let (pass, mut ranks) = ((*ticket).1, [0; MOST_RADIX_ITEMS]);
            for (row, key) in keys.iter().enumerate().take(Self::ITEMS) {
                let key = key.assume_init();
                let alike = intrinsics::match_byte(digit(key, pass) as u32);
                let counter = counter(warp(), digit(key, pass));
                let at = (*counter).wrapping_add(lanes_below(alike));
                sync_warp();
                if alike >> lane() == 1 {
                    *counter = at.wrapping_add(1);
                }
                (*sorted.add(at as usize), ranks[row]) = (key, at);
                sync_warp();
            }

            if tile > 0 {
                place = progress.look_back(tile, pass, run);
            }
            progress.set(tile, place.wrapping_add(count as usize), 2 * pass + 2);
            *shifts.add(own) = place.wrapping_sub(start as usize);
            sync_block();
            // The counters have served, and have room for a byte for each rank.
            let digits = counters.cast::<u8>();
            let place = |digit: usize, at| (*shifts.add(digit)).wrapping_add(at);
            const { assert!(Self::TILE <= WARPS as usize * DIGITS * size_of::<u32>()) };
            Self::each_rank(len, |at| {
                let key = *sorted.add(at);
                to.keys().set(place(digit(key, pass), at), key);
                if to.values().is_some() {
                    *digits.add(at) = digit(key, pass) as u8;
                }
            });

            let (Some(from), Some(to)) = (from.values(), to.values()) else { return };
            let sorted = collective::dynamic::<MaybeUninit<S::Value>>();
            let values = Self::load(from, (first, len), MaybeUninit::uninit());
            sync_block();
            for (&at, &value) in ranks.iter().zip(&values).take(Self::ITEMS) {
                *sorted.add(at as usize) = value;
            }
            sync_block();
            Self::each_rank(len, |at| {
                to.set(place((*digits.add(at)).into(), at), (*sorted.add(at)).assume_init())
            });
        }
    }
}
