//! Times spans within a graph, by kernels that log the GPU's clock. Events would not do, since the
//! body of a conditional node cannot hold them.

use super::builtin::Builtin;
use super::{Allocation, Gpu, Helper};
use crate::error::Result;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Once a launch has logged so many stamps, those within its loops and branches are left out.
const MOST_IN_BODIES: usize = 1 << 16;

/// A mark, and the clock's nanoseconds. The first of a log has the count instead.
type Entry = [u64; 2];

/// One end of a span.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) span: u32,
    pub(crate) ends: bool,
}

/// Logs' memory with its room. It is reused and never freed, which would wait for the whole GPU.
static SPARE: Mutex<Vec<(Allocation, usize)>> = Mutex::new(Vec::new());

/// The stamps of one graph's last launch.
pub(crate) struct StampLog {
    memory: ManuallyDrop<Allocation>,
    spans: usize,
    /// Each stamp kernel can add one entry past the limit on those in bodies.
    room: usize,
    cleared: Mutex<Instant>,
}

impl Drop for StampLog {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        lock(&SPARE).push((unsafe { ManuallyDrop::take(&mut self.memory) }, self.room));
    }
}

impl StampLog {
    pub(crate) fn new(gpu: &'static Gpu, spans: usize, has_bodies: bool) -> Result<Self> {
        let room = (2 * spans).next_power_of_two() + if has_bodies { MOST_IN_BODIES } else { 0 };
        let mut spare = lock(&SPARE);
        let memory = match spare.iter().rposition(|old| old.0.gpu == gpu && old.1 == room) {
            Some(position) => spare.swap_remove(position).0,
            None => Allocation::new(gpu, (1 + room) * size_of::<Entry>())?,
        };
        Ok(Self { memory: ManuallyDrop::new(memory), spans, room, cleared: Instant::now().into() })
    }

    pub(crate) fn kernel(&self, Stamp { span, ends }: Stamp, in_body: bool) -> Result<Helper> {
        let most = if in_body { MOST_IN_BODIES } else { self.room };
        let words = [self.memory.address, self.room, most, 2 * span as usize + usize::from(ends)];
        self.memory.gpu.helper(Builtin::Stamp, &words.map(|word| word as u64))
    }

    /// Goes just before a launch.
    ///
    /// # Safety
    ///
    /// The graph is not running.
    pub(crate) unsafe fn clear(&self) -> Result<()> {
        // SAFETY: the caller's promise, and the log starts with its count.
        unsafe { self.memory.gpu.zero(self.memory.address, size_of::<Entry>()) }?;
        *lock(&self.cleared) = Instant::now();
        Ok(())
    }

    /// The number and the time of each span that has ended since [`clear`](Self::clear), in the
    /// order of their starts.
    ///
    /// # Safety
    ///
    /// The launch is over.
    pub(crate) unsafe fn read(&self) -> Result<Vec<(u32, Range<Instant>)>> {
        let (Allocation { gpu, address }, launch) =
            (&*self.memory, *lock(&self.cleared)..Instant::now());
        let download = |len: usize| {
            let mut entries = vec![Entry::default(); len];
            // SAFETY: the caller's promise, and both sides have `len` entries.
            unsafe { gpu.download(*address, entries.as_mut_ptr().cast(), size_of_val(&*entries)) }
                .map(|()| entries)
        };
        let count = self.room.min(download(1)?[0][0] as usize);
        let entries = &download(1 + count)?[1..];
        let clocks = entries.iter().map(|&[_, clock]| clock);
        let (Some(first), Some(last)) = (clocks.clone().min(), clocks.max()) else {
            return Ok(Vec::new());
        };
        let anchor = Anchor::fit(gpu, first..last, launch);
        let (mut starts, mut spans) = (vec![last; self.spans], Vec::new());
        for &[mark, clock] in entries {
            let span = mark as usize / 2;
            match mark % 2 {
                0 => starts[span] = clock,
                _ => {
                    spans.push((span as u32, anchor.at(starts[span].min(clock))..anchor.at(clock)))
                }
            }
        }
        spans.sort_unstable_by_key(|(span, time)| (time.start, *span));
        Ok(spans)
    }
}

/// One moment, by the host's clock and by a GPU's.
#[derive(Clone, Copy)]
struct Anchor(Instant, u64);

impl Anchor {
    /// A launch's `stamps` lie within the time that the host saw it take. The GPU's anchor is moved
    /// only as far as that demands, so it gets closer with each launch, and follows a drift.
    fn fit(gpu: &Gpu, stamps: Range<u64>, launch: Range<Instant>) -> Self {
        static ANCHORS: Mutex<BTreeMap<usize, Anchor>> = Mutex::new(BTreeMap::new());
        let mut anchors = lock(&ANCHORS);
        let anchor = anchors.entry(gpu.number).or_insert(Self(launch.end, stamps.end));
        let earliest = Self(launch.start, stamps.start).at(stamps.end);
        *anchor = Self(anchor.at(stamps.end).max(earliest).min(launch.end), stamps.end);
        *anchor
    }

    fn at(self, clock: u64) -> Instant {
        let gap = Duration::from_nanos(clock.abs_diff(self.1));
        if clock < self.1 { self.0.checked_sub(gap) } else { self.0.checked_add(gap) }
            .unwrap_or(self.0)
    }
}
