//! Runs that go on while their caller does something else.

use super::Flow;
use super::latch::Latch;
use crate::activity;
use crate::data::hold::{self, Ticket};
use crate::error::Result;
use crate::executor::{Errand, Executor, Job, Stop};
use crate::profile::Scope;
use crate::run::Runner;
use crate::sync::lock;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

/// The flow, once its run is over and until it is taken back.
type Ending = Latch<Mutex<Option<(Box<Runner>, Result<()>)>>>;

/// A run that [`Executor::spawn`] has started. As a future it needs no particular async runtime, and
/// gives back the flow with the run's outcome.
///
/// Dropping it cancels the run, and does not wait for that.
#[must_use = "dropping it cancels the run; await it, or call `wait` or `detach`"]
pub struct Running<H = ()> {
    ending: Arc<Ending>,
    stop: Arc<Stop>,
    ticket: Option<Ticket>,
    /// `None` once the run is no longer this one's to cancel.
    handles: Option<H>,
}

impl Executor {
    /// Starts a run, and returns at once. The run takes its place in the queue for its data before
    /// that, so runs that conflict happen in the order in which they were spawned.
    ///
    /// The outcome is as for [`run`](Self::run). The run goes on if the executor is dropped.
    pub fn spawn<H>(&self, flow: Flow<'static, H>) -> Running<H> {
        let Flow { mut runner, handles, .. } = flow;
        let (ending, stop) = (Arc::new(Latch::new()), Arc::<Stop>::default());
        let mut running = Running {
            ending: ending.clone(),
            stop: stop.clone(),
            ticket: None,
            handles: Some(handles),
        };
        let mut begin = || Ok((self.background()?, runner.scope(self)?, runner.claims()?));
        match begin() {
            Ok((background, scope, (claims, owner))) => {
                let answer = move |granted: Result<()>| match granted {
                    Ok(()) => background
                        .submit(Spawned { runner, ending, stage: Stage::Holding, scope }, stop),
                    // This may drop the user's values, on a thread that has other requests to answer.
                    refused => drop(activity::catch(move || {
                        drop(scope);
                        ending.set(Some((runner, refused)).into());
                        Ok(())
                    })),
                };
                running.ticket = hold::request(claims, owner, Box::new(answer));
            }
            Err(error) => ending.set(Some((runner, Err(error))).into()),
        }
        running
    }
}

struct Spawned {
    runner: Box<Runner>,
    ending: Arc<Ending>,
    stage: Stage,
    /// Until the runner has it.
    scope: Option<Scope>,
}

enum Stage {
    Holding,
    /// It has given its data back.
    Refused,
    Begun,
}

impl Errand for Spawned {
    fn start(&mut self) -> Result<Option<&dyn Job>> {
        let scope = self.scope.take();
        // SAFETY: it was submitted once its claims had been granted.
        unsafe { self.runner.begin_holding(scope) }.inspect_err(|_| self.stage = Stage::Refused)?;
        self.stage = Stage::Begun;
        Ok(Some(self.runner.job()))
    }

    fn end(mut self, mut outcome: Result<()>) {
        match self.stage {
            Stage::Holding => self.runner.release(),
            Stage::Refused => {}
            Stage::Begun => outcome = self.runner.end(outcome),
        }
        drop(self.scope);
        self.ending.set(Some((self.runner, outcome)).into());
    }
}

impl<H> Running<H> {
    /// Asks the run to end. Tasks that have not started are skipped, and loops end after their
    /// present pass. The outcome is then [`Cancelled`](crate::ErrorKind::Cancelled), unless the run
    /// had nothing left to skip. What it has written is poisoned, as after a failure.
    pub fn cancel(&self) {
        if self.handles.is_some() && !self.is_finished() {
            self.stop.set();
            self.ticket.into_iter().for_each(hold::withdraw);
        }
    }

    /// Whether the run is over.
    pub fn is_finished(&self) -> bool {
        self.ending.get().is_some()
    }

    /// Lets the run go on unobserved. The flow is dropped when it is over.
    pub fn detach(mut self) {
        self.handles = None;
    }

    /// Sleeps until the run is over, and gives back the flow with the run's outcome.
    ///
    /// # Panics
    ///
    /// Where it might never return: inside a task, and on a rayon thread unless it
    /// [is finished](Self::is_finished).
    #[track_caller]
    pub fn wait(mut self) -> (Flow<'static, H>, Result<()>) {
        self.ending.wait();
        self.take()
    }

    fn take(&mut self) -> (Flow<'static, H>, Result<()>) {
        let ended = self.ending.get().and_then(|ended| lock(ended).take());
        let ((runner, outcome), handles) =
            ended.zip(self.handles.take()).expect("a finished future is not polled again");
        (Flow { runner, handles, borrows: PhantomData }, outcome)
    }
}

impl<H> Unpin for Running<H> {}

impl<H> Future for Running<H> {
    type Output = (Flow<'static, H>, Result<()>);

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.ending.poll(context.waker()).map(drop).map(|()| self.take())
    }
}

impl<H> Drop for Running<H> {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<H> fmt::Debug for Running<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}
