//! Tells observers what runs, where, and for how long.
//!
//! A run that has any observer has a [`Scope`], and reports [`Span`]s through it. The trace file,
//! the `tracing` spans, the NVTX ranges and a dump's times are each an [`Observer`].

mod chrome;
#[cfg(feature = "nvtx")]
mod nvtx;
mod observer;
mod scope;
mod times;
mod trace_file;
#[cfg(feature = "tracing")]
mod tracing;

pub(crate) use chrome::check_trace;
pub(crate) use observer::Roster;
pub use observer::{Observer, Span, SpanKind};
pub(crate) use scope::Scope;
pub(crate) use times::Times;

use crate::error::Result;
use std::sync::Arc;

/// Whether every run of this process has its GPUs timed.
pub(crate) fn always_times_gpus() -> bool {
    matches!(chrome::if_asked(), Ok(Some(_)))
}

/// The scope of a run that is about to start, unless nothing observes it. It has an executor's
/// `observers`, a flow's `times`, and those that the environment and the features add.
#[inline]
pub(crate) fn begin(
    observers: &[Arc<dyn Observer>],
    times: Option<Arc<Times>>,
) -> Result<Option<Scope>> {
    let mut all = Vec::new();
    if let Some(times) = times {
        all.push(times as _);
    }
    if let Some(trace) = chrome::if_asked()? {
        all.push(trace);
    }
    #[cfg(feature = "tracing")]
    if let Some(spans) = tracing::if_enabled() {
        all.push(spans);
    }
    #[cfg(feature = "nvtx")]
    if let Some(ranges) = nvtx::if_attached() {
        all.push(ranges);
    }
    Ok((!all.is_empty() || !observers.is_empty()).then(|| Scope::new([observers, &all].concat())))
}
