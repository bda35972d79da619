//! One-off tasks, which belong to no flow and may depend on each other.

use super::latch::Latch;
use crate::error::{Error, Result};
use crate::executor::{Errand, Executor, Job};
use crate::profile::{self, Scope, SpanKind};
use crate::sync::lock;
use crate::task::Outcome;
use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

/// The result of a one-off task, from [`Executor::submit`]. It can be waited for, awaited, or given
/// to later tasks. The task runs even if this is dropped.
pub struct Promise<T>(Arc<Latch<Result<T>>>);

impl<T> Promise<T> {
    /// Sleeps until the task has ended.
    ///
    /// # Errors
    ///
    /// That of the task, or of one that it depends on.
    ///
    /// # Panics
    ///
    /// Where it might never return: inside a task, and on a rayon thread unless it
    /// [is finished](Self::is_finished).
    #[track_caller]
    pub fn wait(&self) -> Result<&T> {
        self.0.wait().as_ref().map_err(Error::clone)
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.get().is_some()
    }

    fn value(&self) -> Result<&T> {
        self.0.get().expect("a task starts after its dependencies").as_ref().map_err(Error::clone)
    }
}

impl<T: Clone> Future for Promise<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.poll(context.waker()).map(Result::clone)
    }
}

impl<T> fmt::Debug for Promise<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Promise").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// What a one-off task waits for: `()`, `&promise`, a tuple of up to eight of those, or a slice of
/// promises.
#[diagnostic::on_unimplemented(
    message = "a one-off task cannot depend on `{Self}`",
    note = "pass `()`, `&promise`, a tuple of those, or `&promises[..]`"
)]
pub trait Dependencies {
    /// The promises, kept for the task.
    #[doc(hidden)]
    type Kept: Send + 'static;
    /// Gives a clone of `waker` to each that is unfinished.
    #[doc(hidden)]
    fn keep(self, waker: &Waker) -> Self::Kept;
}

/// Dependencies whose results `F` can be called with, giving an `R`.
pub trait DependentCall<F, R>: Dependencies {
    #[doc(hidden)]
    const CALL: fn(&Self::Kept, F) -> Result<R>;
}

impl<T> Promise<T> {
    fn keep(&self, waker: &Waker) -> Self {
        let _ = self.0.poll(waker);
        self.clone()
    }
}

impl<T> Clone for Promise<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

macro_rules! dependencies {
    ($T:ident $t:ident) => {
        dependencies!(@for &Promise<$T>, $t; $T $t);
        dependencies!(@for (&Promise<$T>,), ($t,); $T $t);
    };
    ($($T:ident $t:ident),*) => { dependencies!(@for ($(&Promise<$T>),*), ($($t),*); $($T $t),*); };
    (@for $promises:ty, $pattern:tt; $($T:ident $t:ident),*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "there may be none")]
        impl<$($T: Send + Sync + 'static),*> Dependencies for $promises {
            type Kept = ($(Promise<$T>,)*);

            fn keep(self, waker: &Waker) -> Self::Kept {
                let $pattern = self;
                ($($t.keep(waker),)*)
            }
        }

        impl<F: FnOnce($(&$T),*) -> R, R, $($T: Send + Sync + 'static),*> DependentCall<F, R> for $promises {
            const CALL: fn(&Self::Kept, F) -> Result<R> = |($($t,)*), function| Ok(function($($t.value()?),*));
        }
    };
}

dependencies!();
gpu_kernels::for_each_arity!(dependencies);

impl<T: Send + Sync + 'static> Dependencies for &[Promise<T>] {
    type Kept = Vec<Promise<T>>;

    fn keep(self, waker: &Waker) -> Self::Kept {
        self.iter().map(|promise| promise.keep(waker)).collect()
    }
}

impl<F: FnOnce(Vec<&T>) -> R, R, T: Send + Sync + 'static> DependentCall<F, R> for &[Promise<T>] {
    const CALL: fn(&Self::Kept, F) -> Result<R> =
        |kept, function| Ok(function(kept.iter().map(Promise::value).collect::<Result<_>>()?));
}

/// Does its deed when the last of its wakers is gone, that is, when every dependency has ended.
#[derive(Default)]
struct Trigger(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Wake for Trigger {
    fn wake(self: Arc<Self>) {}
}

impl Drop for Trigger {
    fn drop(&mut self) {
        let deed = lock(&self.0).take();
        deed.into_iter().for_each(|deed| deed());
    }
}

struct OneOff<W, T> {
    name: Cow<'static, str>,
    /// Its outer error is that of a dependency.
    work: Option<W>,
    result: Option<Result<T>>,
    promise: Promise<T>,
    scope: Option<Scope>,
}

impl<W, R: Outcome + 'static> Errand for OneOff<W, R::Value>
where
    W: FnOnce() -> Result<R> + Send + 'static,
{
    fn start(&mut self) -> Result<Option<&dyn Job>> {
        let work = self.work.take().expect("it is started once");
        let outcome = match self.scope.take() {
            Some(scope) => scope.during(&scope.span(SpanKind::Cpu, &self.name, &[0]), work),
            None => work(),
        };
        self.result = Some(match outcome {
            Ok(outcome) => Ok(outcome.into_result().map_err(Error::from_task)?),
            Err(inherited) => Err(inherited),
        });
        Ok(None)
    }

    fn end(self, outcome: Result<()>) {
        let own = outcome.map_err(|error| error.in_task(self.name));
        self.promise.0.set(own.and_then(|()| self.result.expect("it has run")));
    }
}

impl Executor {
    /// Runs `function` once, on the executor's threads, after the tasks in `after`. It gets a
    /// reference to each of their results, or for a slice a `Vec` of those, and returns what a
    /// [`cpu`](crate::cpu) task does. If one of them fails, it does not run, and has that error too.
    ///
    /// ```
    /// let executor = taskflow_rt::Executor::new();
    /// let six = executor.submit("six", (), || Ok(6));
    /// let seven = executor.submit("seven", &six, |six| Ok(six + 1));
    /// let product = executor.submit("product", (&six, &seven), |a, b| Ok(a * b));
    /// assert_eq!(product.wait()?, &42);
    /// # Ok::<(), taskflow_rt::Error>(())
    /// ```
    pub fn submit<D, F, R>(
        &self,
        name: impl Into<Cow<'static, str>>,
        after: D,
        function: F,
    ) -> Promise<R::Value>
    where
        D: DependentCall<F, R>,
        F: Send + 'static,
        R: Outcome + 'static,
    {
        let (latch, name) = (Arc::new(Latch::new()), name.into());
        let begin =
            || Result::<_>::Ok((self.background()?, profile::begin(&self.observers, None)?));
        match begin() {
            Ok((background, scope)) => {
                let trigger = Arc::<Trigger>::default();
                let (kept, call) = (after.keep(&trigger.clone().into()), D::CALL);
                let errand = OneOff {
                    name,
                    work: Some(bind(call, kept, function)),
                    result: None,
                    promise: Promise(latch.clone()),
                    scope,
                };
                *lock(&trigger.0) =
                    Some(Box::new(move || background.submit(errand, Arc::default())));
            }
            Err(error) => latch.set(Err(error.in_task(name))),
        }
        Promise(latch)
    }
}

/// A closure whose type, unlike one written in `submit`, does not borrow the dependencies.
fn bind<K, F, R>(call: fn(&K, F) -> Result<R>, kept: K, function: F) -> impl FnOnce() -> Result<R> {
    move || call(&kept, function)
}
