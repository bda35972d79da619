//! What a GPU does for a routine, one thing after another, and the memory that this needs.

use super::ArgBytes;
use super::checked_grid;
use crate::cuda::{Captured, Gpu};
use crate::data::Scratch;
use crate::device::Device;
use crate::error::Result;
use crate::ptx;
use gpu_kernels::kernel::stage::{Run, Stage, Staged, THREADS};
use gpu_kernels::kernel::{Args, Grid, Header, Kernel, KernelInfo};
use std::any::Any;
use std::ffi::c_void;

pub(crate) enum Launch {
    Kernel { info: &'static KernelInfo, grid: Grid, args: ArgBytes },
    Captured(Captured),
}

/// The scratch memory of routines that never run at the same time.
#[derive(Default)]
pub(crate) struct Workspace {
    /// Kernels leave this fit for the next, unless the run fails.
    board: Scratch,
    memory: Scratch,
}

/// Bytes of each part of a [`Workspace`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Need {
    board: usize,
    memory: usize,
}

impl Need {
    pub(crate) fn max(self, other: Self) -> Self {
        Self { board: self.board.max(other.board), memory: self.memory.max(other.memory) }
    }
}

impl Workspace {
    /// Tells whether anything had to move.
    pub(crate) fn reserve(&mut self, device: &Device, need: Need) -> Result<bool> {
        Ok(self.board.reserve(device, need.board)? | self.memory.reserve(device, need.memory)?)
    }

    /// Follows a run that failed.
    ///
    /// # Safety
    ///
    /// Nothing is using it.
    pub(crate) unsafe fn recover(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.board.clear() }
    }
}

/// If the workspace turns out to be too small, the list is useless, and must be made again.
pub(crate) struct Launches<'a> {
    pub(crate) list: Vec<Launch>,
    pub(crate) need: Need,
    /// What must live for as long as the list is in a graph.
    pub(crate) kept: Vec<Box<dyn Any + Send + Sync>>,
    /// `None` on the CPU.
    pub(crate) gpu: Option<&'static Gpu>,
    header: Header,
    workspace: &'a Workspace,
}

impl<'a> Launches<'a> {
    pub(crate) fn new(gpu: Option<&'static Gpu>, header: Header, workspace: &'a Workspace) -> Self {
        Self { list: Vec::new(), need: Need::default(), kept: Vec::new(), gpu, header, workspace }
    }

    /// Whether the run may have failed by the end of the list.
    pub(crate) fn may_have_failed(&self) -> bool {
        self.header.follows_kernel
    }

    /// Memory with any contents, aligned to 256 bytes, that is the task's own while it runs.
    pub(crate) fn scratch<T>(&mut self, len: usize) -> *mut T {
        let start = self.need.memory.next_multiple_of(Scratch::ALIGN);
        self.need.memory = start + len * size_of::<T>();
        self.workspace.memory.address().wrapping_add(start).cast()
    }

    /// At least so many words of the board, on which the blocks of one kernel post values.
    pub(crate) fn board(&mut self, words: usize) -> *mut [u64] {
        self.need.board = self.need.board.max(words * size_of::<u64>());
        let board = &self.workspace.board;
        std::ptr::slice_from_raw_parts_mut(board.address().cast(), board.bytes() / size_of::<u64>())
    }

    /// Adds a kernel, unless it has no blocks.
    ///
    /// # Safety
    ///
    /// The stage's demands are met, given that the launches before it have ended.
    pub(crate) unsafe fn kernel<S: Stage>(&mut self, blocks: usize, stage: S) -> Result<()> {
        if blocks > 0 {
            let (info, header) = (Staged::<S>::info(), self.header);
            let mut args = ArgBytes::new(info.args_layout());
            let params = Staged(stage, Run { record: header.record, task: header.task });
            args.write(0, Args { header, params });
            let grid = checked_grid([blocks, 1, 1], [THREADS as usize, 1])?;
            let grid = Grid { shared_bytes: stage.shared_bytes() as u32, ..grid };
            self.list.push(Launch::Kernel { info, grid, args });
            // What a GPU would refuse is refused on the CPU too, so that tests with no GPU find it.
            let code = ptx::find(info, self.gpu.is_some())?;
            self.header.follows_kernel |=
                stage.may_refuse() || code.is_none_or(|code| code.may_panic);
        }
        Ok(())
    }

    /// Adds what `enqueue` puts on a `CUstream`. All scratch memory has been asked for.
    ///
    /// # Safety
    ///
    /// That work touches only the task's data, as it was declared, and memory of its own.
    pub(crate) unsafe fn capture(
        &mut self,
        enqueue: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<()> {
        if let Some(gpu) = self.gpu.filter(|_| self.need.memory <= self.workspace.memory.bytes()) {
            self.list.push(Launch::Captured(Captured::new(gpu, enqueue)?));
        }
        Ok(())
    }
}
