//! The CUDA device: a graph of calls, instantiated once and updated in place.

mod launch;
mod pieces;

use super::call::{Seat, Setting};
use super::gpu_node::{Kind, Layout, Node};
use super::gpu_steering::{Source, Steering};
use crate::check;
use crate::cuda::{Conditional, Gpu, Graph, Helper, KeySource, Operation, StampLog, Steer, Stream};
use crate::data::Scratch;
use crate::describe::{Arguments, Need, Workspace};
use crate::device::Device;
use crate::error::Result;
use crate::sync::lock;
use launch::Launch;
use pieces::{Piece, Pieces};
use std::sync::{Arc, Mutex};

pub(super) struct GpuGraph {
    device: Device,
    gpu: &'static Gpu,
    /// `None` until it is instantiated, and again once a node could not be updated.
    graph: Mutex<Option<Graph>>,
    /// `None` until a launch needs them.
    pieces: Mutex<Option<Pieces>>,
    layout: Layout,
    /// The memory of the steering kernels, if there are any.
    scratch: Scratch,
    /// `None` unless its tasks are timed.
    pub(super) stamps: Option<StampLog>,
    /// Those of the routines.
    workspaces: Vec<Workspace>,
    /// The fused nodes some of whose tasks have new arguments.
    stale_fusions: Vec<usize>,
    stream: Arc<Stream>,
    launch: Launch,
    prints: bool,
    /// Whether it has conditional nodes, and whether any is a loop.
    steers: bool,
    loops: bool,
}

impl GpuGraph {
    /// It takes over the memory of a `former` graph of the same tasks, since freeing that would wait
    /// for all that the GPU is running.
    pub(super) fn new(
        device: &Device,
        mut layout: Layout,
        former: Option<&mut Self>,
    ) -> Result<Self> {
        let gpu = device.as_gpu().expect("it is a GPU");
        let has = |wanted: fn(Conditional) -> bool| {
            layout
                .nodes
                .iter()
                .any(|node| matches!(node.kind, Kind::Conditional(kind) if wanted(kind)))
        };
        let (steers, loops) = (has(|_| true), has(|kind| kind == Conditional::While));
        // Every steering kernel loads as many words as a loop has.
        layout.scratch.extend([0; Steer::LOOP_WORDS]);
        let stream = Stream::new(gpu)?;
        let record = stream.inner_record();
        layout
            .records
            .iter()
            .for_each(|&at| layout.scratch[at..][..record.len()].copy_from_slice(&record));
        let stamps =
            layout.spans.map(|spans| StampLog::new(gpu, spans as usize, steers)).transpose()?;
        let (mut workspaces, mut scratch) = former
            .map(|former| {
                (std::mem::take(&mut former.workspaces), std::mem::take(&mut former.scratch))
            })
            .unwrap_or_default();
        workspaces.resize_with(workspaces.len().max(layout.workspaces.len()), Workspace::default);
        if steers {
            // Its pieces need this kernel, and loading it then could wait for an endless loop.
            stream.signal()?;
            let bytes = size_of_val(layout.scratch.as_slice());
            scratch.reserve(device, bytes)?;
            // SAFETY: it has room, and no graph is using it.
            unsafe { gpu.upload(layout.scratch.as_ptr().cast(), scratch.address().addr(), bytes) }?;
        }
        Ok(Self {
            device: device.clone(),
            gpu,
            workspaces,
            graph: Mutex::default(),
            pieces: Mutex::default(),
            scratch,
            stamps,
            layout,
            stale_fusions: Vec::new(),
            stream: stream.into(),
            launch: Launch::default(),
            prints: false,
            steers,
            loops,
        })
    }

    fn scratch_address(&self, word: usize) -> usize {
        self.scratch.address().addr() + size_of::<u64>() * word
    }

    /// The address of the node's panic record.
    fn record(&self, number: usize) -> usize {
        let own = self.layout.nodes[number].at.record;
        own.map_or(self.stream.panic_record().addr(), |word| self.scratch_address(word))
    }

    fn steering_kernel(&self, steering: &Steering) -> Result<Helper> {
        let &Steering { target, ref source, constant, scratch, steer } = steering;
        let (address, width, zero) = match *source {
            Source::Condition { scalar: Some(ref scalar), zero } => {
                (scalar.for_kernel(Some(self.gpu))?.addr(), scalar.storage.element_size, zero)
            }
            Source::Condition { scalar: None, zero } => (0, 0, zero),
            Source::Scratch(at) => (self.scratch_address(at), 8, 0),
            Source::None => (0, 0, 0),
        };
        let key = KeySource { address, width, constant, zero };
        self.stream.steer(target, key, self.scratch_address(scratch), steer)
    }

    fn operation(&self, number: usize) -> Result<Operation> {
        Ok(match &self.layout.nodes[number].kind {
            Kind::Task(task) => match &task.fusion {
                Some(fusion) => {
                    let steering =
                        task.steering.as_ref().map(|steering| self.steering_kernel(steering));
                    fusion.operation(steering.transpose()?)
                }
                None => task.operation(),
            },
            Kind::Join => Operation::Nothing,
            Kind::Conditional(kind) => Operation::Conditional(*kind),
            Kind::Guard { bound } => {
                let (count, most) = bound.as_ref().expect("its task has been prepared");
                let bound = (count.for_kernel(Some(self.gpu))?.addr(), *most);
                Operation::Helper(self.stream.guard(self.record(number), bound, number)?)
            }
            Kind::Steer(steering) => Operation::Helper(self.steering_kernel(steering)?),
            Kind::Stamp(stamp) => {
                let in_body = self.layout.nodes[number].at.within.is_some();
                let log = self.stamps.as_ref().expect("a graph with stamps has a log");
                Operation::Helper(log.kernel(*stamp, in_body)?)
            }
        })
    }

    /// Lends what a node does, in the whole graph or else `in_piece`.
    fn with_chain<R>(
        &self,
        (number, in_piece): (usize, bool),
        lend: impl FnOnce(&[Operation]) -> R,
    ) -> Result<R> {
        if let Kind::Task(task) = &self.layout.nodes[number].kind
            && let Some(routine) = &task.routine
        {
            return Ok(lend(&routine.chain));
        }
        Ok(lend(&[match self.operation(number)? {
            Operation::Helper(helper) if in_piece => Operation::Helper(self.stream.to_host(helper)),
            operation => operation,
        }]))
    }

    /// Instantiates the whole graph, or else the `piece` that has these nodes.
    fn make(&self, piece: Option<&[u32]>) -> Result<Graph> {
        let mut graph = Graph::new(self.gpu, self.layout.is_optimised)?;
        let mut add = |number, within, after: &[u32]| {
            // SAFETY: as in `update`.
            self.with_chain((number, piece.is_some()), |chain| unsafe {
                graph.add(within, after, chain)
            })?
        };
        let nodes = &self.layout.nodes;
        match piece {
            None => (0..)
                .zip(nodes)
                .try_for_each(|(number, Node { at, .. })| add(number, at.within, &at.after)),
            // The nodes of other pieces are over before it starts.
            Some(own) => own.iter().try_for_each(|&number| {
                let after = nodes[number as usize].at.after.iter();
                let places = after.filter_map(|node| Some(own.binary_search(node).ok()? as u32));
                add(number as usize, None, &Vec::from_iter(places))
            }),
        }?;
        graph.instantiate(&self.stream).map(|()| graph)
    }

    /// Brings a node up to date in each live graph that has it, or else gives that graph up.
    fn update(&self, number: usize) -> Result<()> {
        let update = |graph: &mut Option<Graph>, place, in_piece| {
            if let Some(live) = graph
                // SAFETY: the operations point to the arguments that were prepared for their kernels.
                && !self.with_chain((number, in_piece), |chain| unsafe { live.update(place, chain) })?
            {
                *graph = None;
            }
            Ok(())
        };
        if self.steers
            && let Some(pieces) = &mut *lock(&self.pieces)
            && let Some(Piece { nodes, graph, .. }) =
                pieces.get((&self.layout.nodes[number].at).into())
            && let Ok(place) = nodes.binary_search(&(number as u32))
        {
            update(graph, place, true)?;
        }
        update(&mut lock(&self.graph), number, false)
    }

    /// Makes the chains of the routines that are stale, or whose workspace has `moved`, and returns
    /// what those need of each workspace.
    fn plan_routines(&mut self, moved: &[bool], is_first: bool) -> Result<Vec<Need>> {
        let mut needs = vec![Need::default(); self.layout.workspaces.len()];
        let mut may_have_failed: Vec<bool> = Vec::new();
        for number in 0..self.layout.nodes.len() {
            let Node { site, ref at, ref mut kind, .. } = self.layout.nodes[number];
            let before = at.after.iter().any(|&node| may_have_failed[node as usize]);
            let Some((call, feed, node)) = kind.routine_mut() else {
                may_have_failed.push(before || kind.may_fail());
                continue;
            };
            let space = node.workspace;
            let is_due =
                moved[space] || node.may_have_failed[0] != before || is_first && node.is_stale;
            (node.may_have_failed[0], node.is_stale) = (before, node.is_stale || is_due);
            let need = is_due.then(|| node.plan(self.gpu, (call, feed), &self.workspaces[space]));
            self.prints |= node.prints;
            may_have_failed.push(node.may_have_failed[1]);
            let need = need.transpose().map_err(|error| self.layout.blame(site, error))?;
            needs[space] = needs[space].max(need.unwrap_or_default());
        }
        Ok(needs)
    }

    /// Brings the routines' nodes up to date. A workspace that has to grow concerns all its users.
    fn update_routines(&mut self) -> Result<()> {
        let mut moved = vec![false; self.layout.workspaces.len()];
        for (space, need) in self.plan_routines(&moved, true)?.into_iter().enumerate() {
            let site = self.layout.nodes[self.layout.workspaces[space]].site;
            let reserved = self.workspaces[space].reserve(&self.device, need);
            moved[space] = reserved.map_err(|error| self.layout.blame(site, error))?;
        }
        self.plan_routines(&moved, false)?;
        for number in 0..self.layout.nodes.len() {
            let node = self.layout.nodes[number].kind.routine_mut();
            if node.is_some_and(|(.., node)| std::mem::take(&mut node.is_stale)) {
                self.update(number)?;
            }
        }
        Ok(())
    }

    /// Brings the fused nodes up to date, each once however many of its tasks have changed.
    fn update_fusions(&mut self) -> Result<()> {
        while let Some(number) = self.stale_fusions.pop() {
            let record = self.record(number);
            let Node { at, kind: Kind::Task(task), .. } = &mut self.layout.nodes[number] else {
                continue;
            };
            task.fusion.iter_mut().for_each(|fusion| fusion.gather(record, at.follows_kernel));
            match &mut task.routine {
                Some(routine) => routine.is_stale = true,
                None => self.update(number)?,
            }
        }
        Ok(())
    }

    /// Gives a task its arguments.
    pub(super) fn prepare(
        &mut self,
        Seat { node, step, .. }: Seat,
        arguments: &Arguments,
    ) -> Result<()> {
        let mut next = Some(node).filter(|&seat| (seat as usize) < self.layout.nodes.len());
        if next.is_none() {
            check::shape(arguments)?;
        }
        while let Some(seat) = next {
            self.prepare_node(seat, (step as usize, arguments))?;
            next = self.layout.nodes[seat as usize].twin;
        }
        Ok(())
    }

    /// One of the nodes that a task has in an unrolled loop, or its only one, with its guards.
    fn prepare_node(&mut self, seat: u32, (step, arguments): (usize, &Arguments)) -> Result<()> {
        let (first, guards) = (seat as usize, arguments.bounds().count());
        let record = std::ptr::without_provenance(self.record(first));
        let (Node { at, kind, .. }, before) =
            self.layout.nodes[first..=first + guards].split_last_mut().expect("it has a node");
        match kind {
            Kind::Task(task) => {
                let setting = Setting {
                    gpu: Some(self.gpu),
                    record,
                    task: first + guards,
                    follows_kernel: at.follows_kernel,
                    tiled: false,
                };
                if let Some(fusion) = &mut task.fusion {
                    if !std::mem::replace(&mut fusion.is_stale, true) {
                        self.stale_fusions.push(first);
                    }
                    return task.prepare(self.gpu, (step, arguments), setting);
                }
                task.prepare(self.gpu, (step, arguments), setting)?;
                self.prints |= task.kernel.is_some_and(|kernel| kernel.prints);
                for (guard, bound) in before.iter_mut().zip(&task.call.bounds) {
                    guard.kind = Kind::Guard { bound: Some(bound.clone()) };
                }
            }
            Kind::Steer(steering) => steering.constant = arguments.constant,
            _ => unreachable!("no task starts with another kind of node"),
        }
        // A routine's chain is not made until the workspaces' sizes are known.
        (first..first + guards + usize::from(arguments.routine().is_none()))
            .try_for_each(|number| self.update(number))
    }

    /// Every task has been prepared.
    pub(super) fn instantiate(&mut self) -> Result<()> {
        self.update_fusions()?;
        if !self.layout.workspaces.is_empty() {
            self.update_routines()?;
        }
        let mut graph = lock(&self.graph);
        if graph.is_none() {
            *graph = Some(self.make(None).map_err(|error| self.layout.suspect_all(error))?);
        }
        Ok(())
    }

    /// That of its launches.
    pub(super) fn stream(&self) -> &Stream {
        &self.stream
    }
}
