//! A copy, a kernel, a routine or fused tasks, as a node of a GPU's graph.

use super::call::{Call, Setting, Work};
use super::gpu_fusion::GpuFusion;
use super::gpu_routine::GpuRoutine;
use super::gpu_steering::Steering;
use crate::cuda::{Function, Gpu, Operation};
use crate::describe::{Arguments, Code};
use crate::error::Result;
use crate::{check, ptx};
use gpu_kernels::registry::KernelCode;

pub(super) struct TaskNode {
    pub(super) call: Call,
    pub(super) kernel: Option<Loaded>,
    /// The address of each of the kernel's parameters, within `call`.
    parameters: Vec<usize>,
    pub(super) routine: Option<Box<GpuRoutine>>,
    /// The tasks that it stands for, if they are several. The last is the routine, if it has one.
    pub(super) fusion: Option<Box<GpuFusion>>,
    /// What it goes on to do, if those tasks end a pass of a loop.
    pub(super) steering: Option<Steering>,
}

/// A kernel on the GPU, and what its code is like.
#[derive(Clone, Copy)]
pub(super) struct Loaded {
    function: Function,
    tiled: bool,
    pub(super) prints: bool,
    may_panic: bool,
}

fn load(gpu: &'static Gpu, code: &Code) -> Result<Loaded> {
    Ok(match code {
        Code::Foreign(foreign) => {
            Loaded { function: foreign.function, tiled: false, prints: true, may_panic: false }
        }
        Code::Rust(info) => {
            let code = ptx::for_gpu(info)?;
            let KernelCode { tiled, prints, may_panic, .. } = *code;
            Loaded { function: gpu.function(code)?, tiled, prints, may_panic }
        }
        Code::Routine(_) => unreachable!("a routine loads its own kernels"),
    })
}

impl TaskNode {
    /// It has yet to be prepared.
    pub(super) fn new(routine: Option<Box<GpuRoutine>>, fusion: Option<Box<GpuFusion>>) -> Self {
        let (call, kernel, parameters, steering) = Default::default();
        Self { call, kernel, parameters, routine, fusion, steering }
    }

    pub(super) fn may_panic(&self) -> bool {
        self.kernel.is_some_and(|kernel| kernel.may_panic)
            || self.fusion.as_ref().is_some_and(|fusion| fusion.recipe.may_panic())
    }

    pub(super) fn operation(&self) -> Operation {
        match (self.call.work, self.kernel) {
            (Work::Nothing, _) => Operation::Nothing,
            (Work::Copy { from, to, bytes }, _) => Operation::Copy { from, to, bytes },
            (Work::Kernel { grid, .. }, Some(Loaded { function, .. })) => {
                Operation::Kernel { function, grid, args: self.parameters.as_ptr().cast() }
            }
            (Work::Kernel { .. }, None) => unreachable!("preparing a node loads its kernel"),
            (Work::Routine, _) => unreachable!("a routine has a chain"),
        }
    }

    /// This finds out for itself whether the kernel is tiled.
    pub(super) fn prepare(
        &mut self,
        gpu: &'static Gpu,
        (step, arguments): (usize, &Arguments),
        setting: Setting,
    ) -> Result<()> {
        if let Some(fusion) = &mut self.fusion {
            fusion.prepare(step, arguments, setting)?;
            if arguments.routine().is_none() {
                return Ok(());
            }
        }
        if let Some(node) = &mut self.routine {
            (node.routine, node.is_stale) = (arguments.routine().cloned(), true);
        } else if let (None, Some(kernel)) = (self.kernel, &arguments.kernel) {
            self.kernel = Some(load(gpu, &kernel.code)?);
        }
        let tiled = self.kernel.is_some_and(|kernel| kernel.tiled);
        self.call.prepare(arguments, Setting { tiled, ..setting })?;

        if let (Work::Kernel { grid, .. }, Some(Loaded { function, .. }), Some(kernel)) =
            (self.call.work, self.kernel, &arguments.kernel)
        {
            check::resources(
                kernel.name(),
                grid,
                function.max_threads,
                [function.shared_bytes, gpu.max_shared_bytes],
            )?;
            let offsets = match &kernel.code {
                Code::Foreign(foreign) => &foreign.offsets,
                _ => &[0][..],
            };
            self.parameters.clear();
            self.parameters.extend(
                offsets.iter().map(|offset| self.call.args.as_ptr().expose_provenance() + offset),
            );
        }
        Ok(())
    }
}
