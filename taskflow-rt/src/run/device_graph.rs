//! One group of the plan, on whichever device it runs.

use super::cpu_graph::CpuGraph;
use super::gpu_graph::GpuGraph;
use crate::describe::{Arguments, Outline};
use crate::error::Result;
use crate::executor::{Job, Started};
use crate::plan::Group;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(super) struct DeviceGraph {
    backend: Backend,
    /// The number of the last run that started it.
    pub(super) last_run: AtomicU64,
}

enum Backend {
    Cpu(Box<CpuGraph>),
    Gpu(Box<GpuGraph>),
}

impl DeviceGraph {
    pub(super) fn new(outline: &Arc<Outline>, group: &Group) -> Result<Self> {
        let backend = match group.device.as_gpu() {
            Some(gpu) => Backend::Gpu(GpuGraph::new(gpu, outline, group)?.into()),
            None => Backend::Cpu(CpuGraph::new(outline, group).into()),
        };
        Ok(Self { backend, last_run: 0.into() })
    }

    /// Gives one task its arguments. The first time, the tasks must come in the group's order.
    pub(super) fn prepare(&mut self, place: usize, arguments: &Arguments) -> Result<()> {
        match &mut self.backend {
            Backend::Cpu(graph) => graph.prepare(place, arguments),
            Backend::Gpu(graph) => graph.prepare(place, arguments),
        }
    }

    /// Follows any calls of `prepare`.
    pub(super) fn commit(&mut self) -> Result<()> {
        match &mut self.backend {
            Backend::Cpu(_) => Ok(()),
            Backend::Gpu(graph) => graph.instantiate(),
        }
    }

    /// # Safety
    ///
    /// That of [`Job::start`]. The graph is up to date, and the run holds its data.
    pub(super) unsafe fn start(&self) -> Result<Started<'_>> {
        match &self.backend {
            Backend::Cpu(graph) => Ok(Started::Child(&**graph)),
            // SAFETY: the caller's promise. A run lasts until its outside work is over.
            Backend::Gpu(graph) => unsafe { graph.launch() }.map(|()| Started::Outside(&**graph)),
        }
    }

    /// # Safety
    ///
    /// That of [`Job::finish`].
    pub(super) unsafe fn finish(&self) -> Result<()> {
        match &self.backend {
            Backend::Cpu(graph) => graph.schedule().take_outcome(),
            // SAFETY: the caller's promise.
            Backend::Gpu(graph) => unsafe { graph.finish() },
        }
    }
}
