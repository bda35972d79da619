//! Finds the task behind a failure of a GPU's graph.

use super::call::Work;
use super::gpu_fusion::node_and_step;
use super::gpu_node::{Kind, Layout, Node, Site};
use crate::cuda::DevicePanic;
use crate::error::{Error, ErrorKind};

/// The most tasks that the error for a fault lists.
const SUSPECTS_SHOWN: usize = 8;

impl Layout {
    /// # Safety
    ///
    /// The launch is over, and its run still holds the data.
    pub(super) unsafe fn error_of(&self, panic: DevicePanic) -> Error {
        let (node, step) = node_and_step(panic.report.task);
        let Node { site, kind, .. } = &self.nodes[node];
        let mut site = *site;
        let error = match kind {
            Kind::Guard { bound: Some((count, most)) } => count.exceeds(*most),
            Kind::Task(task) => {
                // SAFETY: the caller's promise.
                let parts = match (&task.fusion, unsafe { task.call.counted() }) {
                    (Some(fusion), _) => {
                        site.task = step.map_or(site.task, |step| fusion.tasks[step]);
                        fusion.parts()
                    }
                    (_, Ok(Work::Kernel { parts, .. })) => Some(parts),
                    _ => None,
                };
                let suspects =
                    parts.map(|parts| parts.calls_of(panic.report.block, panic.report.thread));
                let suspects = suspects.unwrap_or_default();
                let routine = task.routine.as_ref().and_then(|node| node.routine.as_ref());
                match routine.zip(panic.report.misfit) {
                    Some((routine, misfit)) => routine.misfit(misfit),
                    None => Error::panic(panic.location, panic.message.as_deref(), &suspects),
                }
            }
            _ => unreachable!("no other node reports"),
        };
        self.blame(site, error)
    }

    /// The driver does not say which node of a graph failed.
    pub(super) fn suspect_all(&self, error: Error) -> Error {
        let tasks = self.nodes.iter().flat_map(|node| {
            let tasks = match &node.kind {
                Kind::Task(task) => task
                    .fusion
                    .as_ref()
                    .map_or(std::slice::from_ref(&node.site.task), |fusion| &fusion.tasks),
                _ => &[],
            };
            tasks.iter().map(|&task| Site { task, ..node.site })
        });
        // An unrolled loop has each of its tasks several times.
        let mut names = Vec::new();
        for site in tasks.clone() {
            let blamed = self.blame(site, Error::new(ErrorKind::Driver, ""));
            let name = format!("`{}`", blamed.task().unwrap_or_default());
            if !names.contains(&name) {
                names.push(name);
            }
            if names.len() > SUSPECTS_SHOWN {
                break;
            }
        }
        if let (Some(only), 1) = (tasks.clone().next(), names.len()) {
            return self.blame(only, error);
        }
        let more = if names.len() > SUSPECTS_SHOWN { " and more" } else { "" };
        names.truncate(SUSPECTS_SHOWN);
        Error::new(error.kind(), format!("in the GPU graph of {}{more}: {error}", names.join(", ")))
    }
}
