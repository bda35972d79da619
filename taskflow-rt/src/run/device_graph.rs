//! One group of the plan, on whichever device it runs.

use super::call::Seat;
use super::cpu_graph::CpuGraph;
use super::gpu_graph::GpuGraph;
use crate::describe::Arguments;
use crate::error::Result;
use crate::executor::{Job, Started, Stop};
use crate::profile::Scope;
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

impl From<CpuGraph> for DeviceGraph {
    fn from(graph: CpuGraph) -> Self {
        Self { backend: Backend::Cpu(graph.into()), last_run: 0.into() }
    }
}

impl From<GpuGraph> for DeviceGraph {
    fn from(graph: GpuGraph) -> Self {
        Self { backend: Backend::Gpu(graph.into()), last_run: 0.into() }
    }
}

impl DeviceGraph {
    pub(super) fn on_gpu(&mut self) -> Option<&mut GpuGraph> {
        match &mut self.backend {
            Backend::Cpu(_) => None,
            Backend::Gpu(graph) => Some(graph),
        }
    }

    pub(super) fn as_gpu(&self) -> Option<&GpuGraph> {
        match &self.backend {
            Backend::Cpu(_) => None,
            Backend::Gpu(graph) => Some(graph),
        }
    }

    /// A GPU's graph is reported by its level.
    pub(super) fn observe(&mut self, scope: Option<&Scope>) {
        if let Backend::Cpu(graph) = &mut self.backend {
            graph.observe(scope);
        }
    }

    /// Gives the task at this seat its arguments.
    pub(super) fn prepare(&mut self, seat: Seat, arguments: &Arguments) -> Result<()> {
        match &mut self.backend {
            Backend::Cpu(graph) => graph.prepare(seat, arguments),
            Backend::Gpu(graph) => graph.prepare(seat, arguments),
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
    pub(super) unsafe fn start(&self, stop: &Stop) -> Result<Started<'_>> {
        match &self.backend {
            Backend::Cpu(graph) => Ok(Started::Child(&**graph)),
            // SAFETY: the caller's promise. A run lasts until each of its steps is done.
            Backend::Gpu(graph) => unsafe { graph.start(stop) },
        }
    }

    /// # Safety
    ///
    /// That of [`Job::resume`].
    pub(super) unsafe fn resume(&self) -> Result<Started<'_>> {
        match &self.backend {
            Backend::Cpu(graph) => graph.schedule().take_outcome().map(|()| Started::Done),
            // SAFETY: the caller's promise.
            Backend::Gpu(graph) => unsafe { graph.resume() },
        }
    }
}
