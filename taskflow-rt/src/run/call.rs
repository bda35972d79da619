//! A device task with its addresses and lengths filled in.

use crate::check;
use crate::cuda::{End, Gpu};
use crate::data::{Layout, Region};
use crate::describe::{
    ArgBytes, Arguments, Binding, KernelArguments, Role, TALLEST_GRID, checked_grid,
};
use crate::error::Result;
use crate::optimise::FEWEST_FOR_TILES;
use gpu_kernels::culprit::Culprit;
use gpu_kernels::kernel::param::{Plane, SlotKind, Span, Strided, Uniform};
use gpu_kernels::kernel::sequence::{Divisor, Sequence};
use gpu_kernels::kernel::{self, Form, Grid, Header, PanicRecord, THREADS, VECTOR_BYTES, Walk};

/// Where a device task is in its level's graphs.
#[derive(Clone, Copy, Default)]
pub(super) struct Seat {
    pub(super) group: u32,
    /// The first node of its last copy, or beyond all nodes if it has none.
    pub(super) node: u32,
    /// Its place among the tasks of a fused node.
    pub(super) step: u32,
}

/// Where a call will run.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// `None` is the CPU.
    pub(super) gpu: Option<&'static Gpu>,
    pub(super) record: *const PanicRecord,
    /// What a panic's report calls it.
    pub(super) task: usize,
    pub(super) follows_kernel: bool,
    /// Whether an element-wise kernel has the code for tiles there.
    pub(super) tiled: bool,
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
    Kernel {
        grid: Grid,
        parts: Parts,
    },
    Routine,
}

/// What a kernel's work can be cut into.
#[derive(Clone, Copy)]
pub(super) enum Parts {
    /// `lanes` is `None` unless the walk is in tiles.
    Elements {
        len: usize,
        walk: Walk,
        lanes: Option<usize>,
    },
    Tiles(usize),
    Blocks(usize),
}

impl Parts {
    pub(super) fn count(self) -> usize {
        let (Self::Elements { len: count, .. } | Self::Tiles(count) | Self::Blocks(count)) = self;
        count
    }

    /// The calls that one GPU thread made.
    pub(super) fn calls_of(self, block @ [x, y, z]: [u32; 3], thread: [u32; 3]) -> Vec<Culprit> {
        match self {
            Self::Elements { len, walk, lanes } => {
                let [first, count, step] =
                    kernel::elements_of(x as usize, thread[0] as usize, len, lanes, walk);
                (0..count).map(|lane| Culprit::Element(first + lane * step)).collect()
            }
            Self::Tiles(_) => {
                vec![Culprit::Thread { block: [x, z * TALLEST_GRID as u32 + y, 0], thread }]
            }
            Self::Blocks(_) => vec![Culprit::Thread { block, thread }],
        }
    }
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) work: Work,
    pub(super) args: ArgBytes,
    /// The scalar that has the number of elements, of which `work` has the most.
    count: Option<Region>,
    /// The counts of its prefixes, each with the most that it may be.
    pub(super) bounds: Vec<(Region, usize)>,
}

// SAFETY: its addresses are only used during a run, which holds and keeps what they point to.
unsafe impl Send for Call {}
// SAFETY: as above.
unsafe impl Sync for Call {}

impl Call {
    /// Does not allocate if the call was prepared for the same kernel before.
    pub(super) fn prepare(&mut self, arguments: &Arguments, setting: Setting) -> Result<()> {
        let (shape, count) = check::shape(arguments)?;
        self.count = count.cloned();
        self.bounds.clear();
        self.bounds.extend(arguments.bounds().map(|(count, most)| (count.clone(), most)));
        let is_dense = |binding: &Binding| binding.region.layout().is_dense() && count.is_none();
        self.work = match (&arguments.bindings[..], &arguments.kernel) {
            _ if arguments.role == Role::Renamed => Work::Nothing,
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

    /// The work, for as many elements as the counts now say.
    ///
    /// # Safety
    ///
    /// The run holds the call's data, and nothing is writing the counts.
    pub(super) unsafe fn counted(&self) -> Result<Work> {
        let mut work = self.work;
        for (count, most) in &self.bounds {
            // SAFETY: the caller's promise; a count is a `Scalar<usize>`.
            let value: usize = unsafe { count.first() }?;
            if value > *most {
                return Err(count.exceeds(*most));
            }
            if let Work::Kernel { parts: Parts::Elements { len, .. }, .. } = &mut work
                && self.count.as_ref().is_some_and(|own| own.is_same(count))
            {
                *len = value;
            }
        }
        Ok(work)
    }

    fn prepare_kernel(
        &mut self,
        arguments: &Arguments,
        kernel: &KernelArguments,
        shape: Layout,
        setting: Setting,
    ) -> Result<Work> {
        let best = self.fill_slots(arguments, kernel, setting.gpu)?;
        let ([_, rows, cols], len) = (shape.shape, shape.len());
        if let Some(routine) = arguments.routine() {
            self.set_header(setting, shape, Walk::Dense)?;
            // SAFETY: its slots have just been filled.
            return unsafe { routine.check(self.args.as_ptr(), arguments) }.map(|()| Work::Routine);
        }
        let (grid, parts) = match (arguments.grid, kernel.rust()) {
            (Some(grid), _) => {
                (grid, Parts::Blocks(grid.blocks.iter().map(|&extent| extent as usize).product()))
            }
            (None, Some(info)) if info.form() == Form::Cooperative => (
                checked_grid(
                    [cols, rows.min(TALLEST_GRID), rows.div_ceil(TALLEST_GRID)],
                    info.block,
                )?,
                Parts::Tiles(len),
            ),
            (None, info) => {
                let info = info.filter(|_| setting.tiled && len >= FEWEST_FOR_TILES);
                let (walk, lanes) = match (
                    best,
                    info.and_then(|info| info.vector_lanes),
                    info.and_then(|info| info.spread_lanes),
                ) {
                    (Walk::Vector, lanes @ Some(_), _) => (Walk::Vector, lanes),
                    (Walk::Vector | Walk::Dense | Walk::Flat, _, lanes @ Some(_)) => {
                        (Walk::Spread, lanes)
                    }
                    (Walk::Vector, ..) => (Walk::Dense, None),
                    (walk, ..) => (walk, None),
                };
                // A shorter length may leave more elements outside the tiles.
                let spare = self.count.as_ref().and(lanes).unwrap_or(0);
                (
                    checked_grid([kernel::blocks(len, lanes) + spare, 1, 1], [THREADS, 1])?,
                    Parts::Elements { len, walk, lanes },
                )
            }
        };

        let walk = if let Parts::Elements { walk, .. } = parts { walk } else { Walk::Dense };
        self.set_header(setting, shape, walk)?;
        Ok(if parts.count() == 0 { Work::Nothing } else { Work::Kernel { grid, parts } })
    }

    fn set_header(&mut self, setting: Setting, shape: Layout, walk: Walk) -> Result<()> {
        let (Setting { gpu, record, task, follows_kernel, .. }, [_, rows, cols]) =
            (setting, shape.shape);
        let len = Uniform::new(shape.len()).unless_at(address_of(self.count.as_ref(), gpu)?);
        self.args.write(0, Header { record, task, len, rows, cols, walk, follows_kernel });
        Ok(())
    }

    /// That of a kernel or a routine.
    pub(super) fn header(&self) -> Header {
        assert!(matches!(self.work, Work::Kernel { .. } | Work::Routine));
        // SAFETY: preparing such work wrote it.
        unsafe { *self.args.as_ptr().cast() }
    }

    /// Returns the most regular walk that the element arguments allow.
    fn fill_slots(
        &mut self,
        arguments: &Arguments,
        kernel: &KernelArguments,
        gpu: Option<&'static Gpu>,
    ) -> Result<Walk> {
        let mut elements = arguments
            .data()
            .filter(|&(position, _)| kernel.slots[position].kind == SlotKind::Elements);
        let flat = elements.all(|(_, binding)| binding.region.layout().flat_stride().is_some());
        let (mut dense, mut aligned) = (flat, true);

        self.args.assign(&kernel.values);
        for (position, Binding { region, .. }) in arguments.data() {
            let (slot, layout, address) =
                (kernel.slots[position], region.layout(), region.for_kernel(gpu)?);
            let [_, rows, cols] = layout.shape;
            match slot.kind {
                SlotKind::Uniform => self.args.write(slot.offset, address),
                SlotKind::Span => {
                    let count = address_of(region.count(), gpu)?;
                    self.args.write(slot.offset, Span { address, len: layout.len(), count });
                }
                SlotKind::Sequence => {
                    let (Layout { shape, strides, .. }, len) = (layout, layout.len());
                    let count = address_of(region.count(), gpu)?;
                    let step = layout.flat_stride().unwrap_or(0);
                    let divisors = [rows * cols, cols].map(Divisor::new);
                    let sequence =
                        Sequence { address, len, count, step, shape, strides, position, divisors };
                    self.args.write(slot.offset, sequence);
                }
                SlotKind::Matrix { .. } => {
                    self.args.write(slot.offset, Plane::new(address, [rows, cols], region.pitch()))
                }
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
        Ok(match (flat, dense, aligned) {
            (false, ..) => Walk::Strided,
            (true, false, _) => Walk::Flat,
            (true, true, false) => Walk::Dense,
            (true, true, true) => Walk::Vector,
        })
    }
}

/// Null if there is no count.
fn address_of(count: Option<&Region>, gpu: Option<&'static Gpu>) -> Result<*const usize> {
    count.map_or(Ok(std::ptr::null()), |count| Ok(count.for_kernel(gpu)?.cast_const().cast()))
}
