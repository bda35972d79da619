//! The CUDA device: a graph of calls, instantiated once and updated in place.

use super::call::{Call, Setting, Work};
use crate::cuda::{Function, Gpu, Graph, Operation, Stream};
use crate::dag::Dag;
use crate::describe::{Arguments, Outline};
use crate::error::{Error, Result, fail};
use crate::executor::Pending;
use crate::plan::Group;
use crate::ptx;
use crate::sync::lock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The most tasks that the error for a fault lists.
const SUSPECTS_SHOWN: usize = 8;

/// Asking the driver takes long enough to delay seeing a signal.
const POLLS_PER_QUERY: u32 = 256;

pub(super) struct GpuGraph {
    gpu: &'static Gpu,
    outline: Arc<Outline>,
    predecessors: Dag,
    nodes: Vec<Node>,
    /// `None` until it is instantiated, and again once a node could not be updated.
    graph: Mutex<Option<Graph>>,
    stream: Stream,
    /// What the driver said of the launch in flight, if it was asked after the end.
    outcome: Mutex<Option<Result<()>>>,
    last_micros: AtomicU64,
    /// Whether the graph ends in a signal node.
    signals: bool,
    polls: AtomicU32,
}

#[derive(Default)]
struct Node {
    task: u32,
    call: Call,
    function: Option<Function>,
    /// It, or a node before it, has a kernel that could panic.
    may_fail: bool,
}

impl Node {
    fn operation(&self) -> Operation {
        match (self.call.work, self.function) {
            (Work::Nothing, _) => Operation::Nothing,
            (Work::Copy { from, to, bytes }, _) => Operation::Copy { from, to, bytes },
            (Work::Kernel { grid, .. }, Some(function)) => {
                Operation::Kernel { function, grid, args: self.call.args.as_ptr() }
            }
            (Work::Kernel { .. }, None) => unreachable!("preparing a node loads its kernel"),
        }
    }
}

impl GpuGraph {
    pub(super) fn new(gpu: &'static Gpu, outline: &Arc<Outline>, group: &Group) -> Result<Self> {
        Ok(Self {
            gpu,
            outline: outline.clone(),
            predecessors: group.dag.reversed(),
            nodes: group.tasks.iter().map(|&task| Node { task, ..Node::default() }).collect(),
            graph: Mutex::default(),
            stream: Stream::new(gpu)?,
            outcome: Mutex::default(),
            last_micros: 0.into(),
            signals: false,
            polls: 0.into(),
        })
    }

    /// The node's predecessors have been prepared.
    pub(super) fn prepare(&mut self, place: usize, arguments: &Arguments) -> Result<()> {
        let follows_kernel = self
            .predecessors
            .successors(place as u32)
            .iter()
            .any(|&node| self.nodes[node as usize].may_fail);
        let node = &mut self.nodes[place];
        node.may_fail = follows_kernel || arguments.kernel.is_some();
        let setting = Setting {
            gpu: Some(self.gpu),
            record: self.stream.panic_record(),
            task: node.task,
            follows_kernel,
        };
        node.call.prepare(arguments, setting)?;

        if let Work::Kernel { info, grid, .. } = node.call.work {
            if node.function.is_none() {
                node.function =
                    ptx::find(info, true)?.map(|code| self.gpu.function(code)).transpose()?;
            }
            let (threads, most) =
                (grid.threads.iter().product::<u32>(), node.function.map_or(0, |f| f.max_threads));
            if threads > most {
                fail!(
                    Launch,
                    "kernel `{}` needs so many registers that a block can have {most} threads, not {threads}",
                    info.name
                );
            }
        }
        // SAFETY: the operation points to the arguments that were just prepared for its kernel.
        lock(&self.graph).take_if(|graph| !unsafe { graph.update(place, node.operation()) });
        Ok(())
    }

    /// Every node has been prepared.
    pub(super) fn instantiate(&mut self) -> Result<()> {
        let mut graph = lock(&self.graph);
        if graph.is_none() {
            let operations: Vec<_> = self.nodes.iter().map(Node::operation).collect();
            // SAFETY: as in `prepare`.
            *graph = Some(
                unsafe { Graph::new(self.gpu, &self.stream, &self.predecessors, &operations) }
                    .map_err(|error| self.suspect_all(error))?,
            );
        }
        self.signals = graph.as_ref().is_some_and(|graph| graph.signals);
        Ok(())
    }

    /// # Safety
    ///
    /// The graph is up to date, and the run holds its data until the launch is over.
    pub(super) unsafe fn launch(&self) -> Result<()> {
        let mut graph = lock(&self.graph);
        // SAFETY: the caller's promise.
        unsafe { graph.as_mut().expect("it was instantiated").launch(&self.stream) }
            .map_err(|error| self.suspect_all(error))
    }

    /// # Safety
    ///
    /// The launch is over.
    pub(super) unsafe fn finish(&self) -> Result<()> {
        let outcome = lock(&self.outcome).take().unwrap_or(Ok(()));
        // SAFETY: the caller's promise.
        let panic = outcome.and_then(|()| unsafe { self.stream.take_panic() });
        match panic.map_err(|error| self.suspect_all(error))? {
            Some((task, location)) => {
                Err(self.outline.blame(task as u32)(Error::panic(location, None)))
            }
            None => Ok(()),
        }
    }

    /// The driver does not say which node of a graph failed.
    fn suspect_all(&self, error: Error) -> Error {
        if let [only] = &self.nodes[..] {
            return self.outline.blame(only.task)(error);
        }
        let names: Vec<_> = self
            .nodes
            .iter()
            .take(SUSPECTS_SHOWN)
            .map(|node| format!("`{}`", self.outline.name(node.task)))
            .collect();
        let more = if self.nodes.len() > SUSPECTS_SHOWN { " and more" } else { "" };
        Error::new(error.kind(), format!("in the GPU graph of {}{more}: {error}", names.join(", ")))
    }
}

impl Pending for GpuGraph {
    fn is_over(&self) -> bool {
        if self.stream.has_signalled() {
            return true;
        }
        // After a fault no signal comes. Only one thread polls at a time.
        let polls = self.polls.load(Relaxed).wrapping_add(1);
        self.polls.store(polls, Relaxed);
        if self.signals && !polls.is_multiple_of(POLLS_PER_QUERY) {
            return false;
        }
        let mut outcome = lock(&self.outcome);
        if outcome.is_none() {
            *outcome = self.stream.poll();
        }
        outcome.is_some()
    }

    fn last_micros(&self) -> &AtomicU64 {
        &self.last_micros
    }

    fn wait(&self) {
        // If waiting itself failed the work may still be running, so the stream has the last word.
        let _ = self.stream.wait();
        *lock(&self.outcome) = self.stream.poll();
    }
}
