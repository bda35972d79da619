//! The observers of one run, as one of its flows or bodies sees them.

use super::{Observer, Roster, Span, SpanKind};
use crate::activity::Unwind;
use crate::error::LONGEST_PATH;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

/// A place in an observed run. The run is reported when the last of its scopes is dropped.
#[derive(Clone)]
pub(crate) struct Scope(Arc<Place>);

struct Place {
    audience: Arc<Audience>,
    /// The names of the tasks around it, each with a slash after it.
    path: String,
    /// Each of those tasks' numbers, and that of its part. `None` if no dump shows this place.
    route: Option<Vec<u32>>,
}

struct Audience {
    observers: Vec<Arc<dyn Observer>>,
    times_gpus: bool,
    since: Instant,
}

impl Audience {
    /// An observer's panic ends here: workers must not unwind.
    fn tell(&self, mut call: impl FnMut(&dyn Observer)) {
        self.observers.iter().for_each(|observer| drop(Unwind::catch(|| call(&**observer))));
    }
}

impl Drop for Audience {
    fn drop(&mut self) {
        let run = Span { kind: SpanKind::Run, within: None, tasks: &[], device: None };
        let time = self.since..Instant::now();
        self.tell(|observer| observer.ended(&run, time.clone()));
        // A spawned run may outlive its executor, and so be the one that drops them.
        self.observers.drain(..).for_each(|observer| drop(Unwind::catch(|| drop(observer))));
    }
}

impl Scope {
    pub(super) fn new(observers: Vec<Arc<dyn Observer>>) -> Self {
        let mut audience = Audience { observers, times_gpus: false, since: Instant::now() };
        let mut times_gpus = false;
        audience.tell(|observer| times_gpus |= observer.wants_gpu_times());
        audience.times_gpus = times_gpus;
        Self(Place { audience: audience.into(), path: String::new(), route: Some(vec![]) }.into())
    }

    /// The scope of what lies within a task. `part` is its number in a dump, if it is drawn.
    pub(crate) fn within(&self, roster: &dyn Roster, task: u32, part: Option<u32>) -> Self {
        let Place { audience, path, route } = &*self.0;
        let path = match path.len() {
            ..LONGEST_PATH => format!("{path}{}/", roster.name(task)),
            _ => format!("{}…/", path.strip_suffix("…/").unwrap_or(path)),
        };
        let route = route.as_deref().zip(part).map(|(route, part)| [route, &[task, part]].concat());
        Self(Place { audience: audience.clone(), path, route }.into())
    }

    pub(super) fn path(&self) -> &str {
        &self.0.path
    }

    pub(super) fn route(&self) -> Option<&[u32]> {
        self.0.route.as_deref()
    }

    pub(crate) fn times_gpus(&self) -> bool {
        self.0.audience.times_gpus
    }

    /// A span of tasks that lie directly in this scope, with no device.
    pub(crate) fn span<'a>(
        &'a self,
        kind: SpanKind,
        roster: &'a dyn Roster,
        tasks: &'a [u32],
    ) -> Span<'a> {
        Span { kind, within: Some((self, roster)), tasks, device: None }
    }

    pub(crate) fn report(&self, span: &Span<'_>, time: Range<Instant>) {
        self.0.audience.tell(|observer| observer.ended(span, time.clone()));
    }

    /// Does the span's work on this thread. A panic goes on once the span has been reported.
    pub(crate) fn during<R>(&self, span: &Span<'_>, work: impl FnOnce() -> R) -> R {
        self.0.audience.tell(|observer| observer.started(span));
        let (since, mut result) = (Instant::now(), None);
        let outcome = Unwind::catch(|| result = Some(work()));
        self.report(span, since..Instant::now());
        outcome.map(|()| result.expect("the work returned")).unwrap_or_else(|panic| panic.resume())
    }
}
