//! A device task with its addresses and lengths filled in.

use crate::check;
use crate::cuda::{End, Gpu};
use crate::data::Layout;
use crate::describe::{ArgBytes, Arguments, Binding, KernelArguments, Role};
use crate::error::{Result, fail};
use gpu_kernels::kernel::param::{SlotKind, Span, Strided, Uniform};
use gpu_kernels::kernel::{
    self, Grid, Header, KernelInfo, PanicRecord, THREADS, VECTOR_BYTES, Walk,
};

/// Below this many elements a GPU is not full, and more threads are worth more than wider ones.
const FEWEST_FOR_TILES: usize = 1 << 16;

/// Where a call will run.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// `None` is the CPU.
    pub(super) gpu: Option<&'static Gpu>,
    pub(super) record: *const PanicRecord,
    pub(super) task: u32,
    pub(super) follows_kernel: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Work {
    #[default]
    Nothing,
    Copy {
        from: End,
        to: End,
        bytes: usize,
    },
    /// `parts` counts the elements of an element-wise kernel, and the blocks of a raw one.
    Kernel {
        info: &'static KernelInfo,
        grid: Grid,
        parts: usize,
    },
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) work: Work,
    pub(super) args: ArgBytes,
}

// SAFETY: its addresses are only used during a run, which holds and keeps what they point to.
unsafe impl Send for Call {}
// SAFETY: as above.
unsafe impl Sync for Call {}

impl Call {
    /// Does not allocate if the call was prepared for the same kernel before.
    pub(super) fn prepare(&mut self, arguments: &Arguments, setting: Setting) -> Result<()> {
        let shape = check::shape(arguments)?;
        let is_dense = |binding: &Binding| binding.region.layout().is_dense();
        self.work = match (&arguments.bindings[..], &arguments.kernel) {
            ([Some(from), Some(to)], _)
                if arguments.role == Role::Copy && is_dense(from) && is_dense(to) =>
            {
                match shape.len() * from.region.storage.element_size {
                    0 => Work::Nothing,
                    bytes => Work::Copy {
                        from: from.region.for_copy(setting.gpu)?,
                        to: to.region.for_copy(setting.gpu)?,
                        bytes,
                    },
                }
            }
            (_, Some(kernel)) => self.prepare_kernel(arguments, kernel, shape, setting)?,
            (_, None) => unreachable!("a copy of a view comes with a kernel"),
        };
        Ok(())
    }

    fn prepare_kernel(
        &mut self,
        arguments: &Arguments,
        kernel: &KernelArguments,
        shape: Layout,
        setting: Setting,
    ) -> Result<Work> {
        let len = shape.len();
        let by_elements = |position: usize| kernel.slots[position].kind == SlotKind::Elements;
        let mut elements = arguments.data().filter(|&(position, _)| by_elements(position));
        let flat = elements.all(|(_, binding)| binding.region.layout().flat_stride().is_some());
        let (mut dense, mut aligned) = (flat, true);

        self.args.assign(&kernel.values);
        for (position, Binding { region, .. }) in arguments.data() {
            let (slot, layout, address) =
                (kernel.slots[position], region.layout(), region.for_kernel(setting.gpu)?);
            match slot.kind {
                SlotKind::Uniform => self.args.write(slot.offset, address),
                SlotKind::Span => self.args.write(slot.offset, Span { address, len: layout.len() }),
                SlotKind::Elements => {
                    let strides = layout
                        .flat_stride()
                        .filter(|_| flat)
                        .map_or(layout.strides, |stride| [0, 0, stride]);
                    self.args.write(slot.offset, Strided { address, strides });
                    dense &= layout.is_dense();
                    aligned &= address.addr() % VECTOR_BYTES == 0;
                }
                SlotKind::Value => unreachable!("no data binds to a value"),
            }
        }

        let tiled = setting.gpu.is_some() && flat && len >= FEWEST_FOR_TILES;
        let (walk, lanes) = match (kernel.info.vector_lanes, kernel.info.spread_lanes) {
            (lanes @ Some(_), _) if tiled && dense && aligned => (Walk::Vector, lanes),
            (_, lanes @ Some(_)) if tiled => (Walk::Spread, lanes),
            _ if dense => (Walk::Dense, None),
            _ if flat => (Walk::Flat, None),
            _ => (Walk::Strided, None),
        };
        let Setting { record, task, follows_kernel, .. } = setting;
        let [_, rows, cols] = shape.shape;
        self.args.write(
            0,
            Header {
                record,
                task: task as usize,
                len: Uniform::new(len),
                rows,
                cols,
                walk,
                follows_kernel,
            },
        );

        let (grid, parts) = match arguments.grid {
            Some(grid) => (grid, grid.blocks.iter().map(|&extent| extent as usize).product()),
            None => {
                let Ok(blocks) = i32::try_from(kernel::blocks(len, lanes)) else {
                    fail!(
                        Launch,
                        "{len} elements are too many for one kernel: the limit is {}",
                        i32::MAX as usize * THREADS
                    );
                };
                (Grid { blocks: [blocks as u32, 1, 1], threads: [THREADS as u32, 1, 1] }, len)
            }
        };
        Ok(if parts == 0 { Work::Nothing } else { Work::Kernel { info: kernel.info, grid, parts } })
    }
}
