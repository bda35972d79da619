//! The observer that makes NVTX ranges, for NVIDIA's Nsight tools.

use super::{Observer, Span, SpanKind};
use once_cell::sync::Lazy;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// A tool attaches itself through this variable. Without it NVTX ignores every call.
#[inline]
pub(super) fn if_attached() -> Option<Arc<dyn Observer>> {
    static IS_ATTACHED: Lazy<bool> =
        Lazy::new(|| std::env::var_os("NVTX_INJECTION64_PATH").is_some());
    IS_ATTACHED.then(|| Arc::new(Ranges) as _)
}

struct Ranges;

impl Observer for Ranges {
    fn started(&self, span: &Span<'_>) {
        let verb = if span.kind == SpanKind::Launch { "launch " } else { "" };
        ::nvtx::range_push!("{verb}{}", span.name().replace('\0', "\\0"));
    }

    fn ended(&self, span: &Span<'_>, _: Range<Instant>) {
        if let SpanKind::Cpu | SpanKind::Launch = span.kind {
            ::nvtx::range_pop!();
        }
    }

    /// The tool times kernels itself, and should see the graphs as they are.
    fn wants_gpu_times(&self) -> bool {
        false
    }
}
