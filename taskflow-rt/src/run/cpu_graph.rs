//! The CPU device: a graph of calls, each cut into chunks for the executor's threads.

use super::call::{Call, Seat, Setting, Work};
use super::cpu_routine::CpuRoutine;
use crate::activity::{self, Activity};
use crate::cuda::End;
use crate::describe::{Arguments, KernelArguments, Outline};
use crate::device::{CPU_SHARED_BYTES, Device, MAX_THREADS_PER_BLOCK};
use crate::error::Result;
use crate::executor::{Context, Job, Schedule, Started};
use crate::optimise::{Arrangement, Unit};
use crate::profile::{Scope, Span, SpanKind};
use crate::{check, ptx};
use gpu_kernels::kernel::KernelInfo;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Instant;

/// A shorter call is over before other threads have woken and fetched its data.
const SHORTEST_SHARED_NANOS: f32 = 16_000.0;
/// A chunk shorter than this is not worth handing to another thread.
const SHORTEST_CHUNK_NANOS: f32 = 2000.0;
/// So much of what a call cost in one piece is a floor for later estimates. The rest may have gone
/// on fetching its data back from other cores.
const COST_TRUSTED: f32 = 0.25;
/// So much of that floor is left after each run in chunks.
const COST_KEPT: f32 = 0.9;
/// Enough for threads that start late or run slowly to be evened out.
const CHUNKS_PER_THREAD: usize = 8;
/// Long chunks are multiples of this many parts, so that threads share few cache lines.
const CHUNK_MULTIPLE: usize = 64;
/// Fused tasks take turns on strips of about so many bytes, which stay in a core's first cache.
const STRIP_BYTES: usize = 16 << 10;

pub(super) struct CpuGraph {
    device: Device,
    schedule: Schedule,
    calls: Vec<Chunked>,
}

struct Member {
    task: u32,
    call: Call,
    kernel: Option<&'static KernelInfo>,
    routine: Option<Box<CpuRoutine>>,
    /// The size of a copy's elements.
    element_size: usize,
}

/// One unit, as a job whose steps are its chunks.
struct Chunked {
    outline: Arc<Outline>,
    /// None for a copy that is dropped.
    members: Vec<Member>,
    /// The most parts that one member does before the next.
    strip_len: usize,
    schedule: Schedule,
    /// This run's parts, and those in each chunk.
    parts: AtomicUsize,
    chunk_len: AtomicUsize,
    /// The bits of an `f32`: what one part cost in the last run. Nothing else tells a cheap kernel
    /// from a dear one.
    nanos_per_part: AtomicU32,
    /// A floor for that, since only the first chunk is timed, and it may be far cheaper than the rest.
    uncut_nanos_per_part: AtomicU32,
    /// Only during a run that has observers.
    observed: Option<Box<(Scope, Device, Vec<u32>)>>,
}

impl CpuGraph {
    pub(super) fn new(outline: &Arc<Outline>, device: &Device, arrangement: &Arrangement) -> Self {
        let member = |&task: &u32| Member {
            task,
            call: Call::default(),
            kernel: None,
            routine: None,
            element_size: 0,
        };
        let chunked = |unit: &Unit| Chunked {
            outline: outline.clone(),
            members: unit
                .tasks()
                .iter()
                .filter(|_| !matches!(unit, Unit::Dropped(_)))
                .map(member)
                .collect(),
            strip_len: match unit {
                Unit::Fused(_, recipe) => STRIP_BYTES
                    .div_ceil(recipe.moved_bytes().max(1))
                    .next_multiple_of(CHUNK_MULTIPLE),
                _ => usize::MAX,
            },
            schedule: Schedule::default(),
            parts: 0.into(),
            chunk_len: 0.into(),
            nanos_per_part: f32::INFINITY.to_bits().into(),
            uncut_nanos_per_part: 0.into(),
            observed: None,
        };
        Self {
            device: device.clone(),
            schedule: Schedule::new(arrangement.dag.clone(), Box::default()),
            calls: arrangement.units.iter().map(chunked).collect(),
        }
    }

    pub(super) fn observe(&mut self, scope: Option<&Scope>) {
        for Chunked { members, observed, .. } in &mut self.calls {
            let tasks = || members.iter().map(|member| member.task).collect();
            *observed = scope.map(|scope| (scope.clone(), self.device.clone(), tasks()).into());
        }
    }

    pub(super) fn prepare(&mut self, seat: Seat, arguments: &Arguments) -> Result<()> {
        let Some(member) = self.calls[seat.node as usize].members.get_mut(seat.step as usize)
        else {
            return check::shape(arguments).map(drop);
        };
        let Member { task, call, kernel, routine, element_size } = member;
        *element_size =
            arguments.data().next().map_or(0, |(_, data)| data.region.storage.element_size);
        *kernel = arguments.kernel.as_deref().and_then(KernelArguments::rust);
        let code = kernel.map(|info| ptx::find(info, false)).transpose()?.flatten();
        call.prepare(
            arguments,
            Setting {
                gpu: None,
                record: std::ptr::null(),
                task: *task as usize,
                follows_kernel: false,
                tiled: false,
            },
        )?;
        if let Some(own) = arguments.routine() {
            let new = || CpuRoutine::new(own.clone(), self.device.clone()).into();
            return routine.get_or_insert_with(new).prepare(call);
        }
        // What a GPU would refuse is refused here too, so that tests with no GPU find it.
        let (Work::Kernel { grid, .. }, Some(info)) = (call.work, kernel) else { return Ok(()) };
        let max_threads = info.max_threads().map_or(MAX_THREADS_PER_BLOCK, |most| most as u32);
        check::resources(
            info.name,
            grid,
            max_threads,
            [code.map_or(0, |code| code.shared_bytes), CPU_SHARED_BYTES],
        )
    }
}

impl Job for CpuGraph {
    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    unsafe fn start(&self, step: u32, context: &dyn Context) -> Result<Started<'_>> {
        let call = &self.calls[step as usize];
        // SAFETY: the tasks are running.
        match call.cut(unsafe { call.count_parts() }?, context.threads().count()) {
            0 => Ok(Started::Done),
            // SAFETY: this is the call's only chunk.
            1 => unsafe { call.start(0, context) },
            _ => Ok(Started::Child(call)),
        }
    }

    unsafe fn resume(&self, step: u32, _: &dyn Context) -> Result<Started<'_>> {
        self.calls[step as usize].schedule.take_outcome().map(|()| Started::Done)
    }
}

impl Chunked {
    /// Fused tasks all have the same, but an algorithm that they feed makes them one.
    ///
    /// # Safety
    ///
    /// That of [`Call::counted`].
    unsafe fn count_parts(&self) -> Result<usize> {
        let Some(last) = self.members.last() else { return Ok(0) };
        // SAFETY: the caller's promise.
        let work = unsafe { last.call.counted() }.map_err(self.outline.blame(last.task))?;
        Ok(last.parts(work))
    }

    /// Chooses this run's chunks, and returns their number.
    fn cut(&self, parts: usize, threads: usize) -> usize {
        self.parts.store(parts, Relaxed);
        let nanos_per_part = f32::from_bits(self.nanos_per_part.load(Relaxed));
        let worthwhile = (SHORTEST_CHUNK_NANOS / nanos_per_part) as usize;
        let is_shared = threads > 1 && parts as f32 * nanos_per_part >= SHORTEST_SHARED_NANOS;
        let most = if is_shared { threads * CHUNKS_PER_THREAD } else { 1 };
        let mut chunk_len = parts.div_ceil((parts / worthwhile.max(1)).clamp(1, most)).max(1);
        if chunk_len > 4 * CHUNK_MULTIPLE {
            chunk_len = chunk_len.next_multiple_of(CHUNK_MULTIPLE);
        }
        let chunks = parts.div_ceil(chunk_len);
        self.chunk_len.store(chunk_len, Relaxed);
        self.schedule.set_steps(chunks as u32);
        chunks
    }

    /// # Safety
    ///
    /// That of [`Member::run`]. Each task needs only the same part of those before it.
    unsafe fn run(&self, parts: Range<usize>, context: &dyn Context) -> Result<()> {
        let is_whole =
            self.members.len() > 1 && self.members.iter().any(|member| member.routine.is_some());
        for start in parts.clone().step_by(self.strip_len) {
            for member in &self.members {
                let strip = match is_whole {
                    true => 0..member.parts(member.call.work),
                    false => start..parts.end.min(start.saturating_add(self.strip_len)),
                };
                // SAFETY: the caller's promise. Where a routine makes them one part, it is all ours.
                activity::catch(|| unsafe { member.run(strip, context) })
                    .map_err(self.outline.blame(member.task))?;
            }
        }
        Ok(())
    }
}

impl Member {
    fn parts(&self, work: Work) -> usize {
        match work {
            Work::Nothing => 0,
            Work::Routine => 1,
            Work::Copy { bytes, .. } => bytes / self.element_size,
            Work::Kernel { parts, .. } => parts.count(),
        }
    }

    /// # Safety
    ///
    /// The run holds the call's data, and no other thread has any of these parts.
    unsafe fn run(&self, parts: Range<usize>, context: &dyn Context) -> Result<()> {
        if let Some(routine) = &self.routine {
            // SAFETY: the caller's promise; a routine has one part.
            return unsafe { routine.run(&self.call, context.threads()) };
        }
        // SAFETY: the caller's promise. The call was prepared for the CPU, at the present lengths,
        // and the two ends of a copy were checked not to overlap.
        unsafe {
            match (self.call.work, self.kernel) {
                (Work::Kernel { grid, .. }, Some(info)) => {
                    info.run_on_cpu(self.call.args.as_ptr(), grid, parts)
                }
                (Work::Copy { from: End::Host(from), to: End::Host(to), .. }, _) => {
                    let [start, len] =
                        [parts.start, parts.len()].map(|count| count * self.element_size);
                    from.add(start).copy_to_nonoverlapping(to.add(start), len);
                }
                _ => unreachable!("the CPU device's memory is on the host"),
            }
        }
        Ok(())
    }
}

impl Job for Chunked {
    fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    unsafe fn start(&self, chunk: u32, context: &dyn Context) -> Result<Started<'_>> {
        // SAFETY: the caller's promise.
        let work = || unsafe { self.run_chunk(chunk, context) };
        let Some((scope, device, tasks)) = self.observed.as_deref() else { return work() };
        let span = scope.span(SpanKind::Cpu, &*self.outline, tasks);
        scope.during(&Span { device: Some(device), ..span }, work)
    }
}

impl Chunked {
    /// # Safety
    ///
    /// That of [`Job::start`].
    unsafe fn run_chunk(&self, chunk: u32, context: &dyn Context) -> Result<Started<'_>> {
        let (parts, chunk_len) = (self.parts.load(Relaxed), self.chunk_len.load(Relaxed));
        let first = chunk as usize * chunk_len;
        let len = chunk_len.min(parts - first);
        let timer = (chunk == 0).then(Instant::now);
        activity::during(Activity::Kernel, || {
            // SAFETY: each chunk is started once, during the run, and chunks are disjoint.
            unsafe { self.run(first..first + len, context) }
        })?;
        if let Some(timer) = timer {
            let measured = timer.elapsed().as_nanos() as f32 / len as f32;
            let uncut = match len == parts {
                true => COST_TRUSTED * measured,
                false => COST_KEPT * f32::from_bits(self.uncut_nanos_per_part.load(Relaxed)),
            };
            self.uncut_nanos_per_part.store(uncut.to_bits(), Relaxed);
            self.nanos_per_part.store(measured.max(uncut).to_bits(), Relaxed);
        }
        Ok(Started::Done)
    }
}
