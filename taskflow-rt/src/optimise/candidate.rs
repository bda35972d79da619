//! What fusion needs to know of one task.

use super::Reason;
use crate::check;
use crate::data::Region;
use crate::describe::{Arguments, Role};
use crate::device::Device;
use gpu_kernels::kernel::param::{Access, SlotKind};
use gpu_kernels::kernel::{Form, KernelInfo, MOST_ELEMENT_BYTES};
use gpu_kernels::registry::{self, KernelCode};
use std::sync::Arc;

/// A shorter copy between the host and a GPU takes less time than its launch.
const FEWEST_STREAMED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Work {
    Copy,
    Body(&'static KernelCode),
    /// An algorithm's kernel, which takes its input from the tasks before it.
    Consumer(&'static KernelCode),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Crossing {
    Upload,
    Download,
}

/// One parameter that is bound to data.
#[derive(Clone, Copy)]
pub(super) struct Touch<'a> {
    pub(super) position: usize,
    pub(super) region: &'a Region,
    pub(super) writes: bool,
    /// Each call has its own element of it, and no other.
    pub(super) by_element: bool,
    /// The word of the task's arguments that has its address.
    pub(super) word: usize,
}

impl Touch<'_> {
    /// Whether each call has the same element of both. They are of tasks of one length.
    pub(super) fn is_with(&self, other: &Self) -> bool {
        self.by_element
            && other.by_element
            && Arc::ptr_eq(&self.region.storage, &other.region.storage)
            && self.region.layout().offset == other.region.layout().offset
    }

    pub(super) fn bytes(&self) -> usize {
        self.region.storage.element_size
    }
}

pub(super) struct Candidate<'a> {
    pub(super) work: Work,
    pub(super) len: usize,
    pub(super) touches: Vec<Touch<'a>>,
    /// Set for a large copy between a GPU and the host's memory.
    pub(super) crossing: Option<Crossing>,
}

impl<'a> Candidate<'a> {
    pub(super) fn of(arguments: &'a Arguments, device: &Device) -> Result<Self, Reason> {
        let (work, fed_inputs) = Self::work(arguments, device)?;
        if arguments.bounds().next().is_some() {
            return Err(Reason::Prefix);
        }
        let slots = arguments.kernel.as_ref().filter(|_| arguments.role != Role::Copy);
        let slots = slots.map_or(&[][..], |kernel| &kernel.slots);
        let touch = |(position, region, access): (usize, _, _)| {
            let slot = slots.get(position);
            let by_element = slot.is_none_or(|slot| slot.kind == SlotKind::Elements);
            let word = slot.map_or(position, |slot| slot.offset / size_of::<u64>());
            let (writes, by_element) =
                (access != Access::Read, by_element || position < fed_inputs);
            Touch { position, region, writes, by_element, word }
        };
        let touches = Vec::from_iter(arguments.accesses().map(touch));
        if touches.iter().any(|touch| touch.position < fed_inputs && touch.writes) {
            return Err(Reason::InPlace);
        }

        let mut elements = touches.iter().filter(|touch| touch.by_element);
        let len = elements.clone().next().map_or(1, |touch| touch.region.layout().len());
        let is_regular = |touch: &Touch<'_>| {
            let layout = touch.region.layout();
            layout.is_dense()
                && layout.len() == len
                && (1..=MOST_ELEMENT_BYTES).contains(&touch.bytes())
        };
        // Preparing the task reports what is wrong with its shapes.
        if len == 0 || !elements.all(is_regular) || check::shape(arguments).is_err() {
            return Err(Reason::Layout);
        }
        let gpu_of = |touch: &Touch<'_>| touch.region.storage.device.as_ref()?.as_gpu();
        if touches.iter().filter_map(gpu_of).any(|gpu| Some(gpu) != device.as_gpu()) {
            return Err(Reason::OtherGpu);
        }
        let crossing = match (work, &touches[..]) {
            (Work::Copy, [from, to]) if len * from.bytes() >= FEWEST_STREAMED_BYTES => {
                let is_far = |touch: &Touch<'_>| {
                    !touch.region.storage.device.as_ref().is_some_and(Device::plans_as_gpu)
                };
                match (is_far(from), is_far(to)) {
                    _ if !device.plans_as_gpu() => None,
                    (true, _) => Some(Crossing::Upload),
                    (_, true) => Some(Crossing::Download),
                    _ => None,
                }
            }
            _ => None,
        };
        Ok(Self { work, len, touches, crossing })
    }

    /// Also tells how many of its parameters are an algorithm's inputs.
    fn work(arguments: &Arguments, device: &Device) -> Result<(Work, usize), Reason> {
        let code = |info: &KernelInfo| {
            registry::find(info)
                .ok()
                .filter(|code| !code.splice.text.is_empty())
                .ok_or(Reason::Code)
        };
        let kernel = arguments.kernel.as_ref().and_then(|kernel| kernel.rust());
        let stage = arguments.routine().and_then(|routine| routine.sole_kernel());
        match (arguments.role, kernel, stage) {
            (Role::Renamed | Role::Condition, ..) => Err(Reason::Idle),
            (Role::Copy, ..) => Ok((Work::Copy, 0)),
            (_, Some(info), _) if info.form() == Form::Elementwise => {
                Ok((Work::Body(code(info)?), 0))
            }
            (_, _, Some(info)) if info.fed_inputs > 0 && device.plans_as_gpu() => {
                Ok((Work::Consumer(code(info)?), info.fed_inputs))
            }
            _ => Err(Reason::Form),
        }
    }

    /// Whether one thread does it.
    pub(super) fn is_scalar_step(&self) -> bool {
        self.len == 1 && !matches!(self.work, Work::Consumer(_))
    }

    /// Whether it waits for memory more than it computes.
    pub(super) fn is_light(&self) -> bool {
        !matches!(self.work, Work::Body(code) if !code.tiled)
    }

    /// The bytes of its PTX that a fused kernel has for each element, and those of its arguments.
    pub(super) fn size(&self) -> [usize; 2] {
        match self.work {
            Work::Body(code) => [code.splice.text.len(), code.size],
            Work::Copy | Work::Consumer(_) => [0, 16],
        }
    }

    pub(super) fn elements(&self) -> impl Iterator<Item = &Touch<'a>> + Clone {
        self.touches.iter().filter(|touch| touch.by_element)
    }
}
