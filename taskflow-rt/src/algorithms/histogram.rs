//! Counting into bins.

use super::{Algorithm, Counter, Portable, cpu};
use crate::data::Data;
use crate::describe::{Arguments, Launches};
use crate::error::{Result, fail};
use crate::executor::Threads;
use crate::task::routine::{Work, routine};
use gpu_kernels::DeviceCopy;
use gpu_kernels::algorithms::board::Board;
use gpu_kernels::algorithms::histogram::{Binning, ByClosure, Histogram};
use gpu_kernels::algorithms::movement::{Clear, SPAN};
use gpu_kernels::algorithms::source::Store;
use gpu_kernels::kernel::sequence::{Misfit, Overwrites, Reads};

/// On the CPU, a thread's share is cut into chunks of so many elements for each bin. A slow thread
/// then holds up the others less.
const COUNTS_PER_BIN: usize = 128;

/// Sets each of the `bins` to the number of elements for which `bin` gives its index.
///
/// `bin` returns a `usize`, or an `Option` of one to leave elements out. An index beyond the bins
/// is a panic.
pub fn histogram<T: DeviceCopy, C: Counter, B: Into<Option<usize>>>(
    input: &impl Data<Element = T>,
    bins: &mut impl Data<Element = C>,
    bin: impl Fn(T) -> B + Portable,
) -> Algorithm<(Reads<T>, Overwrites<C>)> {
    let make = move |(Reads(source), Overwrites(bins))| Histogram {
        source,
        bins,
        binning: ByClosure(bin),
    };
    routine("histogram", ["input", "bins"], (input, bins), make)
}

impl<T: DeviceCopy, C: Counter, B: Binning<T>> Work for Histogram<T, C, B> {
    fn check(&self, _: &Arguments) -> Result<()> {
        if self.source.len > C::MOST {
            let (len, most) = (self.source.len, C::MOST);
            fail!(
                Shape,
                "`input` has length {len}, but `bins` can count only to {most}; make them `u64`"
            );
        }
        Ok(())
    }

    unsafe fn plan(self, launches: &mut Launches<'_>) -> Result<()> {
        let (blocks, mut tally) = self.tally();
        tally.board = tally.fits().then(|| Board(launches.board(Board::words::<bool>(blocks, 1))));
        let spans = if tally.board.is_some() { 0 } else { self.bins.len.div_ceil(SPAN) };
        // SAFETY: the caller's promise. One kernel or the other clears the bins.
        unsafe {
            launches.kernel(spans, Clear(self.bins))?;
            launches.kernel(blocks, (self, tally))
        }
    }

    /// A chunk has bins of its own, and is long enough to pay for them.
    unsafe fn run_on_cpu(self, threads: Threads<'_>) -> Result<(), Misfit> {
        // SAFETY: the caller's promise. Each of the bins is written by one thread.
        unsafe {
            let (source, bins, binning) =
                (self.source.counted(), self.bins.counted(), self.binning);
            let share = source.len.div_ceil(threads.count()).min(COUNTS_PER_BIN * bins.len);
            let size = share.max(bins.len).clamp(cpu::CHUNK, u32::MAX as usize);
            let tallies = cpu::map_chunks(threads, (source.len, size), |chunk| {
                let mut own = vec![0u32; bins.len];
                cpu::fold(source, chunk, own.as_mut_slice(), |own, _, item| {
                    binning.each_bin(item, |bin| {
                        B::require(bin < own.len());
                        own[bin] += 1;
                    });
                    own
                });
                own
            });
            cpu::map_chunks(threads, (bins.len, cpu::CHUNK), |chunk| {
                let mut sums = vec![0; chunk.len()];
                for tally in &tallies {
                    let counts = sums.iter_mut().zip(&tally[chunk.clone()]);
                    counts.for_each(|(sum, &count)| *sum += count as usize);
                }
                chunk.zip(sums).for_each(|(bin, sum)| bins.set(bin, C::of(sum)));
            });
        }
        Ok(())
    }
}
