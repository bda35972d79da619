//! The CUDA device: a graph of calls, instantiated once and updated in place.

use super::call::{Call, Setting, Work};
use crate::cuda::{Function, Gpu, Graph, Operation, Stream};
use crate::dag::Dag;
use crate::describe::{Arguments, Code, Outline};
use crate::error::{Error, Result};
use crate::executor::Pending;
use crate::plan::Group;
use crate::sync::lock;
use crate::{check, ptx};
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
    prints: bool,
}

#[derive(Default)]
struct Node {
    task: u32,
    call: Call,
    kernel: Option<Loaded>,
    /// The address of each of the kernel's parameters, within `call`.
    parameters: Vec<usize>,
    /// It, or a node before it, has a kernel that could panic.
    may_fail: bool,
}

#[derive(Clone, Copy)]
struct Loaded {
    function: Function,
    tiled: bool,
    prints: bool,
}

impl Loaded {
    fn new(gpu: &'static Gpu, code: &Code) -> Result<Self> {
        Ok(match code {
            Code::Foreign(foreign) => {
                Self { function: foreign.function, tiled: false, prints: true }
            }
            Code::Rust(info) => {
                let code = ptx::find(info, true)?.expect("on a GPU, no PTX is an error");
                Self { function: gpu.function(code)?, tiled: code.tiled, prints: code.prints }
            }
        })
    }
}

impl Node {
    fn operation(&self) -> Operation {
        match (self.call.work, self.kernel) {
            (Work::Nothing, _) => Operation::Nothing,
            (Work::Copy { from, to, bytes }, _) => Operation::Copy { from, to, bytes },
            (Work::Kernel { grid, .. }, Some(Loaded { function, .. })) => {
                Operation::Kernel { function, grid, args: self.parameters.as_ptr().cast() }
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
            prints: false,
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
        if let (None, Some(kernel)) = (node.kernel, &arguments.kernel) {
            node.kernel = Some(Loaded::new(self.gpu, &kernel.code)?);
        }
        self.prints |= node.kernel.is_some_and(|kernel| kernel.prints);
        let tiled = node.kernel.is_some_and(|kernel| kernel.tiled);
        let setting = Setting {
            gpu: Some(self.gpu),
            record: self.stream.panic_record(),
            task: place as u32,
            follows_kernel,
            tiled,
        };
        node.call.prepare(arguments, setting)?;

        if let (Work::Kernel { grid, .. }, Some(Loaded { function, .. }), Some(kernel)) =
            (node.call.work, node.kernel, &arguments.kernel)
        {
            check::resources(
                kernel.name(),
                grid,
                function.max_threads,
                [function.shared_bytes, self.gpu.max_shared_bytes],
            )?;
            let offsets = match &kernel.code {
                Code::Rust(_) => &[0][..],
                Code::Foreign(foreign) => &foreign.offsets,
            };
            node.parameters.clear();
            node.parameters.extend(
                offsets.iter().map(|offset| node.call.args.as_ptr().expose_provenance() + offset),
            );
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
        let outcome =
            outcome.and_then(|()| if self.prints { self.stream.flush_prints() } else { Ok(()) });
        // SAFETY: the caller's promise.
        let panic = outcome.and_then(|()| unsafe { self.stream.take_panic() });
        let Some(panic) = panic.map_err(|error| self.suspect_all(error))? else { return Ok(()) };
        let node = &self.nodes[panic.report.task];
        let Work::Kernel { parts, .. } = node.call.work else { unreachable!("only kernels panic") };
        let suspects = parts.calls_of(panic.report.block, panic.report.thread);
        Err(self.outline.blame(node.task)(Error::panic(
            panic.location,
            panic.message.as_deref(),
            &suspects,
        )))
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
