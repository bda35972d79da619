//! What a panic does on a GPU.

use crate::intrinsics;
use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

/// A run's panic state, in device memory, where later kernels can test it cheaply.
#[repr(C)]
pub struct PanicRecord {
    /// Zero until a thread panics.
    pub failed: AtomicU32,
    /// Where the first such thread says more.
    pub report: *mut PanicReport,
}

/// The first panic of a run. It lies in mapped host memory, so a run that succeeds copies nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PanicReport {
    /// Whether the other fields are filled in.
    pub panicked: bool,
    /// [`Header::task`](super::Header::task).
    pub task: usize,
    /// The device address of the file's name; zero for an unknown place.
    pub file: usize,
    /// The length of that name.
    pub file_len: usize,
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// The PTX step turns every panic into a call of this.
///
/// # Safety
///
/// `record` and the report that it points to are valid.
#[inline]
pub(super) unsafe extern "C-unwind" fn on_panic(
    record: *const PanicRecord,
    task: usize,
    location: Option<&Location<'_>>,
) {
    // SAFETY: the caller's promise. The swap lets one thread alone write the report.
    unsafe {
        if (*record).failed.swap(1, Ordering::Relaxed) == 0 {
            let mut report =
                PanicReport { panicked: true, task, file: 0, file_len: 0, line: 0, column: 0 };
            if let Some(location) = location {
                report.file = location.file().as_ptr().addr();
                report.file_len = location.file().len();
                (report.line, report.column) = (location.line(), location.column());
            }
            *(*record).report = report;
        }
        intrinsics::exit();
    }
}
