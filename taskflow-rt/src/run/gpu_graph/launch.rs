//! One launch of a GPU's graph, from its start to its outcome.
//!
//! A graph with conditional nodes is launched whole if it gets the GPU's [`Turn`]. If not, it is
//! launched in [pieces](super::pieces), one after another.

use super::GpuGraph;
use super::pieces::{Cut, Pieces};
use crate::cuda::{Graph, Stream, Turn};
use crate::error::{Error, Result};
use crate::executor::{Interrupt, Pending, Started, Stop};
use crate::run::calm::Looping;
use crate::sync::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Asking the driver takes long enough to delay seeing a signal.
const POLLS_PER_QUERY: u32 = 256;

/// The state of what is in flight.
#[derive(Default)]
pub(super) struct Launch {
    /// `None` unless the graph has conditional nodes.
    course: Mutex<Option<Course>>,
    /// What the driver said of it, if that was asked after the end.
    outcome: Mutex<Option<Result<()>>>,
    /// Whether it ends in a signal node.
    signals: AtomicBool,
    polls: AtomicU32,
    last_micros: AtomicU64,
}

enum Course {
    Whole { _turn: Turn, _looping: Option<Looping> },
    Piece(Cut),
}

impl Interrupt for Stream {
    fn interrupt(&self) {
        self.set_cancelled(true);
    }
}

impl GpuGraph {
    /// # Safety
    ///
    /// The graph is up to date, and the run holds its data until [`resume`](Self::resume) says that it
    /// is over, or either fails.
    pub(in crate::run) unsafe fn start(&self, stop: &Stop) -> Result<Started<'_>> {
        if self.loops {
            self.stream.set_cancelled(false);
            stop.listen(&self.stream);
            stop.check()?;
        }
        let course = self.steers.then(|| match Turn::take(self.gpu) {
            Some(turn) => Course::Whole { _turn: turn, _looping: self.loops.then(Looping::new) },
            None => Course::Piece(Cut::default()),
        });
        // SAFETY: the caller's promise.
        unsafe { self.take_course(course) }
    }

    /// # Safety
    ///
    /// That of [`start`](Self::start), and nothing is in flight.
    unsafe fn take_course(&self, course: Option<Course>) -> Result<Started<'_>> {
        let launch = |graph: &mut Graph| {
            self.launch.signals.store(graph.signals, Relaxed);
            // SAFETY: the caller's promise.
            unsafe { graph.launch(&self.stream) }
        };
        match course {
            Some(Course::Piece(cut)) => self.with_piece(cut, launch),
            _ => launch(lock(&self.graph).as_mut().expect("it was instantiated")),
        }
        .map_err(|error| self.layout.suspect_all(error))?;
        if course.is_some() {
            *lock(&self.launch.course) = course;
        }
        Ok(Started::Outside(self))
    }

    /// Lends a piece's graph, which is made if need be.
    fn with_piece(&self, cut: Cut, lend: impl FnOnce(&mut Graph) -> Result<()>) -> Result<()> {
        let mut pieces = lock(&self.pieces);
        let piece = pieces.get_or_insert_with(|| Pieces::of(&self.layout.nodes)).get(cut);
        let piece = piece.expect("the first has a steering kernel, and `after` names the others");
        match &mut piece.graph {
            Some(graph) => lend(graph),
            none => lend(none.insert(self.make(Some(&piece.nodes))?)),
        }
    }

    /// Launches the next piece, if there is one, and else tells how the launch went.
    ///
    /// # Safety
    ///
    /// That of [`start`](Self::start), and what was in flight is over.
    pub(in crate::run) unsafe fn resume(&self) -> Result<Started<'_>> {
        let outcome = lock(&self.launch.outcome).take().unwrap_or(Ok(()));
        let next = match self.steers.then(|| lock(&self.launch.course).take()).flatten() {
            Some(Course::Piece(cut)) if outcome.is_ok() => lock(&self.pieces)
                .as_ref()
                .and_then(|pieces| pieces.after(&self.layout.nodes, cut, self.stream.choice())),
            _ => None,
        };
        // SAFETY: the caller's promise. Nothing is in flight unless the launch of a piece succeeds.
        unsafe {
            match next.map(|cut| self.take_course(Some(Course::Piece(cut)))) {
                Some(Ok(started)) => Ok(started),
                refusal => self.finish(outcome).and(refusal.unwrap_or(Ok(Started::Done))),
            }
        }
    }

    /// `outcome` is the driver's.
    ///
    /// # Safety
    ///
    /// Nothing is in flight, and the run still holds the data.
    unsafe fn finish(&self, outcome: Result<()>) -> Result<()> {
        let cancelled = self.loops && self.stream.is_cancelled();
        let outcome =
            outcome.and_then(|()| if self.prints { self.stream.flush_prints() } else { Ok(()) });
        // SAFETY: the caller's promise.
        let panic = outcome.and_then(|()| unsafe { self.stream.take_panic(cancelled) });
        let panic = panic.map_err(|error| self.layout.suspect_all(error))?;
        if panic.is_some() || cancelled {
            // SAFETY: the caller's promise.
            self.workspaces.iter().try_for_each(|workspace| unsafe { workspace.recover() })?;
        }
        let Some(panic) = panic else {
            return if cancelled { Err(Error::cancelled()) } else { Ok(()) };
        };
        // SAFETY: the caller's promise.
        Err(unsafe { self.layout.error_of(panic) })
    }

    /// Whether what was in flight is over.
    fn ask_driver(&self) -> bool {
        let mut outcome = lock(&self.launch.outcome);
        if outcome.is_none() {
            *outcome = self.stream.poll();
        }
        outcome.is_some()
    }
}

impl Pending for GpuGraph {
    fn is_over(&self) -> bool {
        if self.stream.has_signalled() {
            return true;
        }
        // After a fault no signal comes. Only one thread polls at a time.
        let polls = self.launch.polls.load(Relaxed).wrapping_add(1);
        self.launch.polls.store(polls, Relaxed);
        if self.launch.signals.load(Relaxed) && !polls.is_multiple_of(POLLS_PER_QUERY) {
            return false;
        }
        self.ask_driver()
    }

    fn last_micros(&self) -> &AtomicU64 {
        &self.launch.last_micros
    }

    fn wait(&self) {
        // If waiting itself failed the work may still be running, so the stream has the last word.
        let _ = self.stream.wait();
        self.ask_driver();
    }
}
