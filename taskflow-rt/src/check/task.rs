//! Checks of one task alone.

use crate::data::Layout;
use crate::describe::{Arguments, Role};
use crate::device::{Device, MAX_THREADS_PER_BLOCK};
use crate::error::{Result, fail};
use gpu_kernels::block::{LONGEST_SIDE, is_unlimited};
use gpu_kernels::kernel::Grid;
use gpu_kernels::kernel::param::SlotKind;

const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_THREADS: [u32; 3] = [1024, 1024, 64];

/// The device that a task runs on; `None` if it is a CPU task. Depends on what is bound, and not
/// on lengths or values.
pub(crate) fn placement(arguments: &Arguments) -> Result<Option<Device>> {
    let name = |position| arguments.parameter(position);
    for (first, a) in arguments.data() {
        let conflict = arguments.data().find(|&(second, b)| {
            first < second && (a.writes() || b.writes()) && a.region.overlaps(&b.region)
        });
        if let Some((second, _)) = conflict {
            fail!(
                Race,
                "{} and {} overlap in {}, and one of them is written; use separate data",
                name(first),
                name(second),
                a.region.storage
            );
        }
    }

    let mut devices = arguments
        .data()
        .filter_map(|(position, data)| Some((position, data.region.storage.device.as_ref()?)));
    let first = devices.next();
    match (arguments.role, first) {
        (Role::Cpu, Some((position, device))) => {
            fail!(
                WrongDevice,
                "{} is on {device}, but a CPU task needs host memory; copy it to a `Host` first",
                name(position)
            )
        }
        (Role::Cpu | Role::Subflow, _) => Ok(None),
        (_, Some((position, device))) => {
            if let Some((other, elsewhere)) = devices.find(|&(_, other)| other != device) {
                fail!(
                    WrongDevice,
                    "{} is on {device} but {} is on {elsewhere}; copy it through a `Host`",
                    name(position),
                    name(other)
                );
            }
            if let Some(chosen) = arguments.device.as_ref().filter(|&chosen| chosen != device) {
                fail!(
                    WrongDevice,
                    "it is to run on {chosen}, but {} is on {device}",
                    name(position)
                );
            }
            Ok(Some(device.clone()))
        }
        (Role::Copy, None) => Ok(Some(arguments.device.clone().unwrap_or_else(Device::cpu))),
        (Role::Kernel, None) => arguments.device.clone().map_or_else(Device::auto, Ok).map(Some),
    }
}

/// The shape that a task's element arguments share, or the grid that its tiles do; one element if
/// it has neither.
pub(crate) fn shape(arguments: &Arguments) -> Result<Layout> {
    let name = |position| arguments.parameter(position);
    let mut common: Option<(usize, Layout)> = None;
    for (position, binding) in arguments.data() {
        let layout = binding.region.checked_layout()?;
        let kind = match (arguments.role, &arguments.kernel) {
            (Role::Subflow, _) => continue,
            (Role::Kernel, Some(kernel)) => kernel.slots[position].kind,
            (Role::Copy, _) => SlotKind::Elements,
            _ => SlotKind::Span,
        };
        let (own, unit) = match (kind, layout.shape) {
            (SlotKind::Elements, _) => (layout, ""),
            (SlotKind::Matrix { .. }, [planes, _, cols])
                if planes != 1 || (cols > 1 && layout.strides[2] != 1) =>
            {
                fail!(
                    Shape,
                    "{} must be a matrix or a buffer whose rows are contiguous, but this view of {layout} is not",
                    name(position)
                )
            }
            (SlotKind::Matrix { tile }, [_, rows, cols])
                if !tile.is_some_and(is_unlimited)
                    && rows.max(cols).max(binding.region.pitch()) > LONGEST_SIDE =>
            {
                fail!(
                    Shape,
                    "{} is a matrix of {layout}, but the limit for its sides, and for the bytes from row to row, is {LONGEST_SIDE}; take a slice, or tiles of one row",
                    name(position)
                )
            }
            (SlotKind::Matrix { tile: Some([height, width]) }, [_, rows, cols]) => {
                let grid = [
                    rows.div_ceil(height),
                    if width == 0 { cols.min(1) } else { cols.div_ceil(width) },
                ];
                (Layout::dense(grid[0] * grid[1]).reshape(&grid)?, "tiles in ")
            }
            (SlotKind::Matrix { tile: None }, _) => continue,
            _ if layout.is_dense() => continue,
            _ => fail!(
                Shape,
                "{} is passed as a whole, so it must be contiguous, but this view has gaps",
                name(position)
            ),
        };
        let (first, expected) = *common.get_or_insert((position, own));
        if expected.shape != own.shape {
            fail!(
                Shape,
                "{} has {unit}{expected} but {} has {unit}{own}; make them agree, with `slice` or `reshape` if need be",
                name(first),
                name(position)
            );
        }
    }
    arguments.grid.map_or(Ok(()), launch)?;
    Ok(common.map_or(Layout::dense(1), |(_, layout)| layout))
}

/// Whether a kernel that allows `max_threads`, and has `static_bytes` of shared memory, can be
/// launched like this on a device that has `max_bytes` for a block.
pub(crate) fn resources(
    kernel: &str,
    grid: Grid,
    max_threads: u32,
    [static_bytes, max_bytes]: [u32; 2],
) -> Result<()> {
    let threads: u32 = grid.threads.iter().product();
    if threads > max_threads {
        fail!(
            Launch,
            "a block has {threads} threads, but the launch bounds and the registers of kernel `{kernel}` allow {max_threads}"
        );
    }
    let bytes = u64::from(static_bytes) + u64::from(grid.shared_bytes);
    if bytes > max_bytes.into() {
        fail!(
            Launch,
            "kernel `{kernel}` would have {bytes} bytes of shared memory, but the limit is {max_bytes}"
        );
    }
    Ok(())
}

fn launch(Grid { blocks, threads, .. }: Grid) -> Result<()> {
    let per_block: u128 = threads.iter().map(|&extent| u128::from(extent)).product();
    if per_block == 0 || per_block > MAX_THREADS_PER_BLOCK.into() {
        fail!(
            Launch,
            "a block of {threads:?} has {per_block} threads, but must have 1 to {MAX_THREADS_PER_BLOCK}"
        );
    }
    for (what, extents, limits) in [("block", threads, MAX_THREADS), ("grid", blocks, MAX_BLOCKS)] {
        if extents.iter().zip(limits).any(|(&extent, limit)| extent > limit) {
            fail!(
                Launch,
                "a {what} of {extents:?} is too large: the limits along x, y and z are {limits:?}"
            );
        }
    }
    Ok(())
}
