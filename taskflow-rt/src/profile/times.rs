//! The observer that adds up one run's spans for a dump.

use super::{Observer, Span, SpanKind};
use crate::sync::lock;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The sum and the number of some spans.
type Total = (Duration, u64);

/// Each task's spans, by its route and whether they are nested. Fused
/// tasks go by the first of them, and the run by the empty route.
#[derive(Default)]
pub(crate) struct Times(Mutex<FxHashMap<(Vec<u32>, bool), Total>>);

impl Times {
    /// `route` has the number of each task around this one and of its part, and then its own. The
    /// whole of a task that has parts counts in place of its closure.
    pub(crate) fn of(&self, route: &[u32]) -> Option<Total> {
        let sums = lock(&self.0);
        [true, false].iter().find_map(|&is_nested| sums.get(&(route.to_vec(), is_nested)).copied())
    }
}

impl Observer for Times {
    fn ended(&self, span: &Span<'_>, time: Range<Instant>) {
        let route = match span.within.map(|(scope, _)| scope.route()) {
            None => Vec::new(),
            Some(Some(route)) if span.kind != SpanKind::Launch => {
                [route, &span.tasks[..1]].concat()
            }
            Some(_) => return,
        };
        let mut sums = lock(&self.0);
        let (sum, count) = sums.entry((route, span.kind == SpanKind::Nested)).or_default();
        (*sum, *count) = (*sum + (time.end - time.start), *count + 1);
    }
}
