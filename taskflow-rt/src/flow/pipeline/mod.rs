//! Pipelines: a stream of items, each of which goes through the same stages.

mod lanes;

use super::Flow;
use crate::data::Data;
use crate::describe::{Arguments, Binding, Outline, Role};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::run::{Drawing, Runner};
use crate::task::{Task, TaskId};
use crossbeam_utils::CachePadded;
use gpu_kernels::kernel::param::Access;
use lanes::{Lanes, Passage, Stage, Visit};
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

/// Builds a task that pulls items from a source and takes each through a series of stages.
///
/// Each item travels in one of a fixed set of lanes, so no more items exist at once than there are
/// lanes. A lane is a value of the type `L`, such as buffers and flows, which every stage may use
/// while its item is there. `T` is what the last stage gives.
///
/// To have the lanes afterwards, pass `&mut lanes`.
///
/// A serial stage takes one item at a time, in the source's order. A parallel one takes any number.
///
/// ```
/// use taskflow_rt::prelude::*;
///
/// let (mut words, mut lengths) = (["a", "bb", "ccc"].into_iter(), Vec::new());
/// let pipeline = Pipeline::new([(); 4], "read", |_| Ok(words.next()))
///     .parallel("measure", |_, word| Ok(word.len()))
///     .serial("collect", |_, length| Ok(lengths.push(length)));
/// Executor::new().run(&mut flow! { all = pipeline.into_task(); }?)?;
/// assert_eq!(lengths, [1, 2, 3]);
/// # Ok::<(), taskflow_rt::Error>(())
/// ```
#[must_use = "a pipeline does nothing until its task is added to a flow"]
pub struct Pipeline<'a, L, T> {
    lanes: Vec<L>,
    names: Vec<Cow<'static, str>>,
    stages: Vec<Stage<'a, L>>,
    /// What the last stage gives.
    items: Arc<Slots<T>>,
    shared: Vec<Option<Binding>>,
}

/// Room for one item in each lane.
struct Slots<T>(Vec<CachePadded<UnsafeCell<Option<T>>>>);

// SAFETY: a slot is only touched by whoever has its lane.
unsafe impl<T: Send> Sync for Slots<T> {}

impl<T> Slots<T> {
    fn new(lanes: usize) -> Arc<Self> {
        Arc::new(Self((0..lanes).map(|_| CachePadded::default()).collect()))
    }

    #[allow(clippy::mut_from_ref, reason = "a visit stands for having the lane")]
    fn of<'s, L>(&'s self, visit: &Visit<'_, L>) -> &'s mut Option<T> {
        // SAFETY: there is one visit to a lane at a time, and no stage asks for a slot twice.
        unsafe { &mut *self.0[visit.number].get() }
    }

    /// The item that the stage before has left; `None` if this stage is only to drop it.
    fn take<L>(&self, visit: &Visit<'_, L>) -> Option<T> {
        self.of(visit).take().filter(|_| !visit.is_stopped)
    }
}

/// A serial stage's closure.
struct Exclusive<F>(UnsafeCell<F>);

// SAFETY: one lane at a time is in a serial stage.
unsafe impl<F: Send> Sync for Exclusive<F> {}

impl<F> Exclusive<F> {
    /// # Safety
    ///
    /// The caller is in the serial stage that this belongs to.
    #[allow(clippy::mut_from_ref, reason = "the lanes take turns")]
    unsafe fn get(&self) -> &mut F {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.0.get() }
    }
}

impl<'a, L: Send + 'a, T: Send + 'a> Pipeline<'a, L, T> {
    /// A pipeline whose first stage, a serial one, is `source`. A run ends when that has given
    /// `None` and the items before have come through. The next run calls it again.
    pub fn new(
        lanes: impl IntoIterator<Item = L>,
        name: impl Into<Cow<'static, str>>,
        source: impl FnMut(&mut L) -> Result<Option<T>, BoxError> + Send + 'a,
    ) -> Self {
        let (lanes, source) = (Vec::from_iter(lanes), Exclusive(source.into()));
        let items = Slots::new(lanes.len());
        let empty = Self {
            lanes,
            names: Vec::new(),
            stages: Vec::new(),
            items: items.clone(),
            shared: Vec::new(),
        };
        empty.with_stage(name.into(), true, items.clone(), move |visit| {
            let slot = items.of(&visit);
            // SAFETY: this stage is serial.
            *slot = unsafe { source.get()(visit.lane) }.map_err(Error::from_task)?;
            Ok(if slot.is_some() { Passage::Through } else { Passage::End })
        })
    }

    fn with_stage<U>(
        mut self,
        name: Cow<'static, str>,
        is_serial: bool,
        items: Arc<Slots<U>>,
        pass: impl Fn(Visit<'_, L>) -> Result<Passage> + Send + Sync + 'a,
    ) -> Pipeline<'a, L, U> {
        self.names.push(name);
        self.stages.push(Stage { is_serial, pass: Box::new(pass) });
        Pipeline {
            lanes: self.lanes,
            names: self.names,
            stages: self.stages,
            items,
            shared: self.shared,
        }
    }

    fn with_closure<U: Send + 'a>(
        self,
        name: Cow<'static, str>,
        is_serial: bool,
        function: impl Fn(&mut L, T) -> Result<U, BoxError> + Send + Sync + 'a,
    ) -> Pipeline<'a, L, U> {
        let (inputs, outputs) = (self.items.clone(), Slots::new(self.lanes.len()));
        self.with_stage(name, is_serial, outputs.clone(), move |visit| {
            let slot = outputs.of(&visit);
            if let Some(item) = inputs.take(&visit) {
                *slot = Some(function(visit.lane, item).map_err(Error::from_task)?);
            }
            Ok(Passage::Through)
        })
    }

    /// What `choose` returns is borrowed from the lane.
    fn with_flow(
        self,
        name: Cow<'static, str>,
        is_serial: bool,
        choose: impl Fn(&mut L, &mut T) -> Result<NonNull<Runner>, BoxError> + Send + Sync + 'a,
    ) -> Self {
        let items = self.items.clone();
        self.with_stage(name, is_serial, items.clone(), move |visit| {
            Ok(match items.of(&visit).as_mut().filter(|_| !visit.is_stopped) {
                Some(item) => Passage::Flow(choose(visit.lane, item).map_err(Error::from_task)?),
                None => Passage::Through,
            })
        })
    }

    /// Adds a serial stage, which turns each item into what `function` returns.
    pub fn serial<U: Send + 'a>(
        self,
        name: impl Into<Cow<'static, str>>,
        function: impl FnMut(&mut L, T) -> Result<U, BoxError> + Send + 'a,
    ) -> Pipeline<'a, L, U> {
        let function = Exclusive(function.into());
        // SAFETY: this stage is serial.
        self.with_closure(name.into(), true, move |lane, item| unsafe {
            function.get()(lane, item)
        })
    }

    /// Adds a parallel stage, which turns each item into what `function` returns.
    pub fn parallel<U: Send + 'a>(
        self,
        name: impl Into<Cow<'static, str>>,
        function: impl Fn(&mut L, T) -> Result<U, BoxError> + Send + Sync + 'a,
    ) -> Pipeline<'a, L, U> {
        self.with_closure(name.into(), false, function)
    }

    /// Adds a serial stage that runs a flow of the lane. `choose` picks that, and may first set its
    /// handles from the item, which then goes on. No thread waits for the flow.
    pub fn serial_flow<'f: 'a, H: 'a>(
        self,
        name: impl Into<Cow<'static, str>>,
        choose: impl for<'l> FnMut(&'l mut L, &mut T) -> Result<&'l mut Flow<'f, H>, BoxError>
        + Send
        + 'a,
    ) -> Self {
        let choose = Exclusive(choose.into());
        // SAFETY: this stage is serial.
        self.with_flow(name.into(), true, move |lane, item| unsafe {
            Ok(NonNull::from(&mut *choose.get()(lane, item)?.runner))
        })
    }

    /// Like [`serial_flow`](Self::serial_flow), but parallel.
    pub fn parallel_flow<'f: 'a, H: 'a>(
        self,
        name: impl Into<Cow<'static, str>>,
        choose: impl for<'l> Fn(&'l mut L, &mut T) -> Result<&'l mut Flow<'f, H>, BoxError>
        + Send
        + Sync
        + 'a,
    ) -> Self {
        self.with_flow(name.into(), false, move |lane, item| {
            Ok(NonNull::from(&mut *choose(lane, item)?.runner))
        })
    }

    /// Declares that the lanes' flows read `data`. Then other tasks of the flow around the pipeline
    /// can write it, before or after.
    pub fn reading(mut self, data: &impl Data) -> Self {
        self.shared.push(Some(Binding { region: data.region().clone(), access: Access::Read }));
        self
    }

    /// The task. What the last stage gives is dropped. An error in any stage ends the run.
    pub fn into_task(self) -> Task<'a, TaskId> {
        let (items, has_lanes) = (self.items.clone(), !self.lanes.is_empty());
        let Self { lanes, mut names, stages, shared, .. } =
            self.with_stage("".into(), false, items.clone(), move |visit| {
                *items.of(&visit) = None;
                Ok(Passage::Through)
            });
        names.pop();
        let labels = names.iter().zip(&stages).map(|(name, stage)| {
            format!("{name} ({})", if stage.is_serial { "serial" } else { "parallel" }).into()
        });
        let drawing = Drawing::from(Outline::chain(labels));
        let action = Lanes::new(lanes, stages, Outline::chain(names));
        let mut task =
            Task::new(action, Some(Arguments::new(Role::Subflow, shared)), |handle| handle.id);
        task.extras().stages = Some(drawing.into());
        task.extras().error = (!has_lanes)
            .then(|| Error::new(ErrorKind::Graph, "a pipeline needs at least one lane"));
        task
    }
}

impl<L, T> fmt::Debug for Pipeline<'_, L, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("lanes", &self.lanes.len())
            .field("stages", &self.names)
            .finish_non_exhaustive()
    }
}
