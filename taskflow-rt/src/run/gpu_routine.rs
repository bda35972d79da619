//! A routine in a GPU's graph: a chain of nodes, which depends on its lengths and its workspace.

use super::call::Call;
use super::gpu_fusion::GpuFusion;
use crate::cuda::{Gpu, Operation};
use crate::describe::{Launch, Launches, Need, Routine, Workspace};
use crate::error::Result;
use crate::ptx;
use gpu_kernels::kernel::Header;
use std::any::Any;
use std::sync::Arc;

pub(super) struct GpuRoutine {
    /// The number of its workspace in the graph.
    pub(super) workspace: usize,
    /// `None` until its task has been prepared.
    pub(super) routine: Option<Arc<dyn Routine>>,
    /// Its call or its workspace has changed since the graph got its chain.
    pub(super) is_stale: bool,
    pub(super) prints: bool,
    /// Whether the run may have failed before the chain, and after it. A kernel that need not look
    /// starts its work one trip to memory sooner.
    pub(super) may_have_failed: [bool; 2],
    /// Never empty. It points into the fields below.
    pub(super) chain: Vec<Operation>,
    launches: Vec<Launch>,
    parameters: Vec<*const u8>,
    kept: Vec<Box<dyn Any + Send + Sync>>,
}

// SAFETY: its pointers lead to what it owns, and are only followed to make or update a node, under a lock.
unsafe impl Send for GpuRoutine {}
// SAFETY: as above.
unsafe impl Sync for GpuRoutine {}

impl GpuRoutine {
    pub(super) fn new(workspace: usize) -> Self {
        let (launches, parameters, kept) = Default::default();
        let (routine, chain) = (None, vec![Operation::Nothing]);
        Self {
            workspace,
            routine,
            is_stale: true,
            prints: false,
            may_have_failed: [true; 2],
            chain,
            launches,
            parameters,
            kept,
        }
    }

    /// Makes the chain, which is of use only if the workspace has what this returns.
    pub(super) fn plan(
        &mut self,
        gpu: &'static Gpu,
        (call, feed): (&Call, Option<&GpuFusion>),
        space: &Workspace,
    ) -> Result<Need> {
        let routine = self.routine.as_ref().expect("its task has been prepared");
        let header = Header { follows_kernel: self.may_have_failed[0], ..call.header() };
        let mut launches = Launches::new(Some(gpu), header, space);
        // SAFETY: the call was prepared, and so checked, for this routine.
        unsafe { routine.plan(call.args.as_ptr(), &mut launches) }?;

        let address = |launch: &Launch| match launch {
            Launch::Kernel { args, .. } => args.as_ptr(),
            Launch::Captured(_) => std::ptr::null(),
        };
        // A routine that is fed has one kernel, whose second parameter follows its first here.
        let parameters: Vec<_> =
            launches.list.iter().map(address).chain(feed.map(GpuFusion::words)).collect();
        let mut chain = Vec::new();
        for (number, launch) in launches.list.iter().enumerate() {
            let args = parameters[number..].as_ptr();
            chain.push(match *launch {
                Launch::Kernel { info, grid, .. } => {
                    let code = ptx::for_gpu(info)?;
                    self.prints |= code.prints;
                    let function =
                        feed.map_or_else(|| gpu.function(code), |feed| Ok(feed.function))?;
                    Operation::Kernel { function, grid, args }
                }
                Launch::Captured(ref captured) => captured.operation(),
            });
        }
        if chain.is_empty() {
            chain.push(Operation::Nothing);
        }
        self.may_have_failed[1] =
            launches.may_have_failed() || feed.is_some_and(|feed| feed.recipe.may_panic());
        (self.chain, self.parameters) = (chain, parameters);
        (self.launches, self.kept) = (launches.list, launches.kept);
        Ok(launches.need)
    }
}
