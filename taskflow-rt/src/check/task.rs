//! Checks of one task alone.

use crate::data::Layout;
use crate::describe::{Arguments, Role};
use crate::device::{Device, MAX_THREADS_PER_BLOCK};
use crate::error::{Result, fail};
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

/// The shape that a task's element arguments share; one element if it has none.
pub(crate) fn shape(arguments: &Arguments) -> Result<Layout> {
    let name = |position| arguments.parameter(position);
    let mut common: Option<(usize, Layout)> = None;
    for (position, binding) in arguments.data() {
        let layout = binding.region.checked_layout()?;
        let by_elements = match (arguments.role, &arguments.kernel) {
            (Role::Subflow, _) => continue,
            (Role::Kernel, Some(kernel)) => kernel.slots[position].kind == SlotKind::Elements,
            (role, _) => role == Role::Copy,
        };
        if by_elements {
            let (first, expected) = *common.get_or_insert((position, layout));
            if expected.shape != layout.shape {
                fail!(
                    Shape,
                    "{} has {expected} but {} has {layout}; make them agree, with `slice` or `reshape` if need be",
                    name(first),
                    name(position)
                );
            }
        } else if !layout.is_dense() {
            fail!(
                Shape,
                "{} is passed as a whole, so it must be contiguous, but this view has gaps",
                name(position)
            );
        }
    }
    arguments.grid.map_or(Ok(()), launch)?;
    Ok(common.map_or(Layout::dense(1), |(_, layout)| layout))
}

fn launch(Grid { blocks, threads }: Grid) -> Result<()> {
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
