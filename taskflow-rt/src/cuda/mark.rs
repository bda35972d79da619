//! A place in another library's stream, for our work to come after.

use super::driver::call;
use super::stream::SLEEPING_EVENT;
use super::{Gpu, Stream};
use crate::error::{Result, fail};
use cudarc::driver::sys::{CUevent, CUstreamCaptureStatus};
use std::ffi::c_void;
use std::ptr::null_mut;

/// The end of the work that a stream had when this was made.
pub(crate) struct Mark {
    gpu: &'static Gpu,
    event: CUevent,
}

impl Mark {
    /// # Safety
    ///
    /// `stream` is a live `CUstream`, or stands for a default stream.
    pub(crate) unsafe fn new(gpu: &'static Gpu, stream: *mut c_void) -> Result<Self> {
        let (mut context, mut event) = (null_mut(), null_mut());
        let mut capture = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        gpu.enter()?;
        // SAFETY: the caller's promise, and each call is given a place to write to.
        unsafe {
            call!(cuStreamIsCapturing(stream.cast(), &mut capture))?;
            if capture != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
                fail!(
                    Graph,
                    "a flow cannot run after a stream that is being captured; end the capture first"
                );
            }
            call!(cuStreamGetCtx(stream.cast(), &mut context))?;
            if context != gpu.context {
                fail!(
                    WrongDevice,
                    "the stream is not in the primary context of GPU {}; pass the device that it was made on",
                    gpu.number
                );
            }
            call!(cuEventCreate(&mut event, SLEEPING_EVENT))?;
            let mark = Self { gpu, event };
            call!(cuEventRecord(event, stream.cast())).map(|()| mark)
        }
    }

    /// Sleeps until the work has ended.
    pub(crate) fn wait(&self) -> Result<()> {
        self.gpu.enter()?;
        // SAFETY: this owns the event.
        unsafe { call!(cuEventSynchronize(self.event)) }
    }

    /// Makes whatever is next launched on `stream` wait for the work.
    pub(crate) fn precede(&self, stream: &Stream) -> Result<()> {
        stream.gpu().enter()?;
        // SAFETY: this owns the event, and our streams are never destroyed.
        unsafe { call!(cuStreamWaitEvent(stream.raw(), self.event, 0)) }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: this owns the event, which the driver keeps for any stream that still waits for it.
        let _ = self.gpu.enter().and_then(|()| unsafe { call!(cuEventDestroy_v2(self.event)) });
    }
}
