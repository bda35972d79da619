//! The observer that turns one run into spans and events of the `tracing` crate.

use super::{Observer, Span, SpanKind};
use ::tracing::span::EnteredSpan;
use ::tracing::{Dispatch, Level, debug, debug_span, dispatcher, field, trace};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

const TARGET: &str = "taskflow_rt";

thread_local! {
    /// A task may run a flow, so there can be several.
    static ENTERED: RefCell<Vec<EnteredSpan>> = const { RefCell::new(Vec::new()) };
}

/// The run's span is a child of the caller's.
#[inline]
pub(super) fn if_enabled() -> Option<Arc<dyn Observer>> {
    let run = debug_span!(target: TARGET, "run");
    let subscriber = run.with_subscriber(|(_, subscriber)| subscriber.clone())?;
    Some(Arc::new(Spans { run, subscriber }))
}

struct Spans {
    run: ::tracing::Span,
    /// The caller's, which need not be the workers' default.
    subscriber: Dispatch,
}

impl Observer for Spans {
    fn started(&self, span: &Span<'_>) {
        let (task, device) = (span.name(), span.device.map(field::display));
        let own = dispatcher::with_default(&self.subscriber, || match span.kind {
            SpanKind::Launch => {
                debug_span!(target: TARGET, parent: &self.run, "launch", task, device)
            }
            _ => debug_span!(target: TARGET, parent: &self.run, "cpu", task, device),
        });
        let entered = own.entered();
        ENTERED.with_borrow_mut(|stack| stack.push(entered));
    }

    /// A span cannot be given times that have passed, so these others are events.
    fn ended(&self, span: &Span<'_>, time: Range<Instant>) {
        let nanos = (time.end - time.start).as_nanos() as u64;
        let device = span.device.map(field::display);
        dispatcher::with_default(&self.subscriber, || match span.kind {
            SpanKind::Run => {}
            SpanKind::Cpu | SpanKind::Launch => drop(ENTERED.with_borrow_mut(Vec::pop)),
            SpanKind::Nested => {
                debug!(target: TARGET, parent: &self.run, task = span.name(), device, nanos, "nested");
            }
            SpanKind::Gpu => {
                trace!(target: TARGET, parent: &self.run, task = span.name(), device, nanos, "gpu");
            }
        });
    }

    /// It is asked on the caller's thread.
    fn wants_gpu_times(&self) -> bool {
        ::tracing::event_enabled!(target: TARGET, Level::TRACE)
    }
}
