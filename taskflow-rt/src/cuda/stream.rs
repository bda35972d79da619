//! A stream for one graph, with the means to learn how a launch ended.

use super::driver::{Status, call, status};
use super::{Allocation, Gpu};
use crate::error::{Location, Result};
use crate::sync::lock;
use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUstream, CUstream_flags};
use gpu_kernels::kernel::{PanicRecord, PanicReport};
use std::mem::{ManuallyDrop, offset_of};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

/// The flags of an event that is not timed, and that a thread waits for by sleeping, not spinning.
pub(super) const SLEEPING_EVENT: u32 =
    CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32 | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;

/// Streams are reused and never freed: freeing their memory would wait for the whole GPU.
static SPARE: Mutex<Vec<Parts>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Parts {
    gpu: &'static Gpu,
    stream: CUstream,
    event: CUevent,
    /// A `PanicRecord` on the device.
    record: usize,
    mailbox: *mut Mailbox,
    /// The device's address of the mailbox.
    mapped: usize,
}

/// Host memory that the GPU can reach.
#[derive(Default)]
#[repr(C)]
struct Mailbox {
    /// What the panic record points to.
    report: PanicReport,
    /// Set by a graph's signal node.
    done: AtomicU32,
    /// Set by the host to end a graph's loops. A copy to the device could queue behind them.
    cancel: AtomicU32,
    /// What a steering kernel tells the host in place of a conditional node.
    choice: AtomicU32,
}

// SAFETY: any thread may use the handles. The report is read only while no kernel can write it.
unsafe impl Send for Parts {}
// SAFETY: as above.
unsafe impl Sync for Parts {}

/// A stream with a panic record of its own.
pub(crate) struct Stream(Parts);

impl Drop for Stream {
    fn drop(&mut self) {
        lock(&SPARE).push(self.0);
    }
}

impl Stream {
    pub(crate) fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut spare = lock(&SPARE);
        if let Some(position) = spare.iter().rposition(|parts| parts.gpu == gpu) {
            return Ok(Self(spare.swap_remove(position)));
        }
        drop(spare);

        let record = Allocation::new(gpu, size_of::<PanicRecord>())?;
        let (mut stream, mut event, mut mailbox) = (null_mut(), null_mut(), null_mut());
        // SAFETY: allocating made the context current. Each write stays within what was just
        // allocated for it.
        unsafe {
            call!(cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
            call!(cuEventCreate(&mut event, SLEEPING_EVENT))?;
            call!(cuMemHostAlloc(
                &mut mailbox,
                size_of::<Mailbox>(),
                sys::CU_MEMHOSTALLOC_DEVICEMAP
            ))?;
            mailbox.cast::<Mailbox>().write(Mailbox::default());
            let mapped = gpu.mapped_address(mailbox.addr())?;
            let contents = PanicRecord {
                failed: 0.into(),
                report: mapped as _,
                run_failed: record.address as _,
            };
            gpu.upload((&raw const contents).cast(), record.address, size_of::<PanicRecord>())?;
            let record = ManuallyDrop::new(record).address;
            Ok(Self(Parts { gpu, stream, event, record, mailbox: mailbox.cast(), mapped }))
        }
    }

    pub(super) fn gpu(&self) -> &'static Gpu {
        self.0.gpu
    }

    fn cancel(&self) -> &AtomicU32 {
        // SAFETY: the mailbox is never freed.
        unsafe { &(*self.0.mailbox).cancel }
    }

    pub(super) fn cancel_address(&self) -> usize {
        self.0.mapped + offset_of!(Mailbox, cancel)
    }

    pub(crate) fn set_cancelled(&self, cancelled: bool) {
        self.cancel().store(cancelled.into(), Ordering::SeqCst);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel().load(Ordering::SeqCst) != 0
    }

    /// The last that a kernel made [for the host](Self::to_host).
    pub(crate) fn choice(&self) -> u32 {
        // SAFETY: the mailbox is never freed.
        unsafe { &(*self.0.mailbox).choice }.load(Ordering::Acquire)
    }

    pub(super) fn choice_address(&self) -> usize {
        self.0.mapped + offset_of!(Mailbox, choice)
    }

    pub(super) fn done(&self) -> &AtomicU32 {
        // SAFETY: the mailbox is never freed.
        unsafe { &(*self.0.mailbox).done }
    }

    /// The device's address of [`done`](Self::done).
    pub(super) fn done_address(&self) -> usize {
        self.0.mapped + offset_of!(Mailbox, done)
    }

    /// Whether the last launch has reached its signal node. Asks nothing of the driver.
    pub(crate) fn has_signalled(&self) -> bool {
        self.done().load(Ordering::Acquire) != 0
    }

    pub(super) fn raw(&self) -> CUstream {
        self.0.stream
    }

    /// The device address that kernels on this stream are given.
    pub(crate) fn panic_record(&self) -> *const PanicRecord {
        self.0.record as _
    }

    /// The words of a further record, for a part of a graph on this stream.
    pub(crate) fn inner_record(&self) -> [u64; 3] {
        [0, self.0.mapped as u64, self.0.record as u64]
    }

    /// How the work on the stream ended, if it has.
    pub(crate) fn poll(&self) -> Option<Result<()>> {
        // SAFETY: the stream is never destroyed, and knows its context.
        match unsafe { status!(cuStreamQuery(self.0.stream)) } {
            // Another thread's capture may forbid the question, which says nothing of the work.
            Status::NOT_READY | Status::CAPTURE_UNSUPPORTED => None,
            status => Some(status.check("the graph")),
        }
    }

    /// Sleeps until the work on the stream has ended. Unlike a callback, this returns after a fault.
    pub(crate) fn wait(&self) -> Result<()> {
        self.0.gpu.enter()?;
        // SAFETY: neither handle is ever destroyed.
        unsafe {
            call!(cuEventRecord(self.0.event, self.0.stream))?;
            call!(cuEventSynchronize(self.0.event))
        }
    }

    /// The panic of the last launch, if there was one. Makes the record ready for the next, which a
    /// launch that was `cancelled` needs too.
    ///
    /// # Safety
    ///
    /// The stream is idle, and no other thread is using it.
    pub(crate) unsafe fn take_panic(&self, cancelled: bool) -> Result<Option<DevicePanic>> {
        let Parts { gpu, record, mailbox, .. } = self.0;
        // SAFETY: the caller's promise. A report's texts are constants in a loaded module.
        unsafe {
            let report = &raw mut (*mailbox).report;
            if (*report).panicked || cancelled {
                gpu.zero(record + offset_of!(PanicRecord, failed), size_of::<u32>())?;
            }
            if !(*report).panicked {
                return Ok(None);
            }
            let report = report.replace(PanicReport::default());
            let text = |[address, len]: [usize; 2]| {
                let mut bytes = vec![0; len];
                gpu.download(address, bytes.as_mut_ptr(), len)?;
                Result::<_>::Ok((len > 0).then(|| String::from_utf8_lossy(&bytes).into_owned()))
            };
            let location = text(report.file)?.map(|file| Location {
                file,
                line: report.line,
                column: report.column,
            });
            Ok(Some(DevicePanic { report, location, message: text(report.message)? }))
        }
    }

    /// Sends what kernels printed to standard output. The stream's work is over.
    pub(crate) fn flush_prints(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed, and knows its context.
        unsafe { call!(cuStreamSynchronize(self.0.stream)) }
    }
}

/// A kernel's panic, with its texts fetched from the device.
pub(crate) struct DevicePanic {
    pub(crate) report: PanicReport,
    pub(crate) location: Option<Location>,
    pub(crate) message: Option<String>,
}
