//! Several tasks as one node of a GPU's graph.

use super::call::{Call, Parts, Setting};
use super::fused_kernel::FusedKernel;
use crate::check;
use crate::cuda::{Function, Gpu, Helper, Operation};
use crate::describe::{ArgBytes, Arguments, Role};
use crate::error::Result;
use crate::optimise::{Recipe, Word};
use gpu_kernels::kernel::{self, Grid, THREADS, Walk};
use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Enough to keep the bus busy. On an H100, 16 and 96 do as well, and a block for each tile is 15% slower.
const STREAMING_BLOCKS: usize = 32;

/// A warp's accesses cross the bus in lines of so many bytes. A large `Vec` starts 16 bytes into one, which
/// costs 5 to 8% on an H200 unless the warps are skewed to match. A longer line gains nothing.
const BUS_LINE: usize = 128;

type AnyWord = MaybeUninit<u64>;

pub(super) struct GpuFusion {
    pub(super) tasks: Arc<[u32]>,
    pub(super) recipe: Arc<Recipe>,
    kernel: Arc<FusedKernel>,
    pub(super) function: Function,
    /// One for each task. A copy's arguments are the addresses of its two ends.
    calls: Vec<Call>,
    len: usize,
    skew: usize,
    /// The kernel's last parameter, and its address.
    words: ArgBytes,
    parameter: usize,
    /// Some task has been prepared since the words were gathered.
    pub(super) is_stale: bool,
}

/// What a panic's report calls a task of a fused node.
fn task_number(node: usize, step: usize) -> usize {
    node | (step + 1) << u32::BITS
}

/// The node and the step, if there is one, that such a number stands for.
pub(super) fn node_and_step(task: usize) -> (usize, Option<usize>) {
    (task as u32 as usize, (task >> u32::BITS).checked_sub(1))
}

impl GpuFusion {
    pub(super) fn new(gpu: &'static Gpu, tasks: &Arc<[u32]>, recipe: &Arc<Recipe>) -> Result<Self> {
        let kernel = FusedKernel::of(gpu, recipe)?;
        let words = ArgBytes::new(Layout::array::<u64>(kernel.words.len()).expect("they are few"));
        Ok(Self {
            tasks: tasks.clone(),
            recipe: recipe.clone(),
            function: kernel.function()?,
            kernel,
            calls: tasks.iter().map(|_| Call::default()).collect(),
            len: 0,
            skew: 0,
            parameter: words.as_ptr().expose_provenance(),
            words,
            is_stale: false,
        })
    }

    /// `setting` is the node's.
    pub(super) fn prepare(
        &mut self,
        step: usize,
        arguments: &Arguments,
        setting: Setting,
    ) -> Result<()> {
        let (call, task) = (&mut self.calls[step], task_number(setting.task, step));
        call.prepare(arguments, Setting { task, ..setting })?;
        if arguments.role == Role::Copy {
            call.args.grow(Layout::new::<[u64; 2]>());
            for (position, data) in arguments.data() {
                let address = data.region.for_kernel(setting.gpu)?;
                call.args.write(position * size_of::<u64>(), address);
                if let (Some(lanes), 1) = (self.recipe.lanes, position)
                    && self.recipe.download == Some(step)
                {
                    let bytes = lanes * data.region.storage.element_size;
                    self.skew = address.addr().wrapping_neg() % BUS_LINE / bytes;
                }
            }
        }
        if step == 0 {
            self.len = check::shape(arguments)?.0.len();
        }
        Ok(())
    }

    /// Follows the preparing of all its tasks. `record` is the address of its panic record.
    pub(super) fn gather(&mut self, record: usize, may_have_failed: bool) {
        self.is_stale = false;
        for (at, word) in self.kernel.words.iter().enumerate() {
            let known = |value: usize| AnyWord::new(value as u64);
            let value = match *word {
                Word::Len => known(self.len),
                Word::Flag if !may_have_failed => known(0),
                Word::Flag | Word::Record => known(record),
                Word::Skew => known(self.skew),
                Word::Zero => known(0),
                Word::Argument([step, word]) => self.calls[step].args.word(word),
            };
            self.words.write(at * size_of::<u64>(), value);
        }
    }

    pub(super) fn words(&self) -> *const u8 {
        self.words.as_ptr()
    }

    /// `None` if a thread does not tell which elements it had.
    pub(super) fn parts(&self) -> Option<Parts> {
        let parts = Parts::Elements { len: self.len, walk: Walk::Vector, lanes: self.recipe.lanes };
        (!self.recipe.has_consumer() && !self.recipe.streams).then_some(parts)
    }

    /// Unless it feeds an algorithm, which has a grid of its own. `steering` is what it goes on to do.
    pub(super) fn operation(&self, steering: Option<Helper>) -> Operation {
        if self.recipe.steers {
            return Operation::Helper(Helper::fused(steering, self.function, self.words()));
        }
        let most = if self.recipe.streams { STREAMING_BLOCKS } else { usize::MAX };
        let blocks = [kernel::blocks(self.len, self.recipe.lanes).min(most) as u32, 1, 1];
        let threads = [if self.len == 1 { 1 } else { THREADS as u32 }, 1, 1];
        let (grid, args) =
            (Grid { blocks, threads, shared_bytes: 0 }, std::ptr::from_ref(&self.parameter));
        Operation::Kernel { function: self.function, grid, args: args.cast() }
    }
}
