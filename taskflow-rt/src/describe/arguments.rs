//! What one task is given.

use super::{ArgBytes, Key, Renaming, Routine};
use crate::cuda::{Function, Module};
use crate::data::{Region, Storage};
use crate::device::Device;
use crate::error::Result;
use gpu_kernels::kernel::param::{Access, Param, Slot};
use gpu_kernels::kernel::{Args, Grid, KernelInfo, slots};
use gpu_kernels::registry;
use std::any::TypeId;
use std::sync::Arc;

/// Data, and what a task may do to it.
#[derive(Clone)]
pub struct Binding {
    pub(crate) region: Region,
    pub(crate) access: Access,
}

/// All that a task with these bindings touches, each with its parameter's position.
pub(crate) fn accesses(
    bindings: &[Option<Binding>],
) -> impl Iterator<Item = (usize, &Region, Access)> + Clone {
    let data = bindings.iter().enumerate().filter_map(|(position, data)| {
        data.as_ref().map(|data| (position, &data.region, data.access))
    });
    let counts = data
        .clone()
        .filter_map(|(position, region, _)| Some((position, region.count()?, Access::Read)));
    data.chain(counts)
}

/// What fills a parameter of the kind `P`.
pub struct Argument<P>(pub(crate) Result<P, Binding>);

/// What a task does with its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Borrows them as slices and values on the host.
    Cpu,
    /// Hands them on to a nested flow.
    Subflow,
    /// Copies the first to the second.
    Copy,
    Kernel,
    /// Exchanges the two, by a kernel.
    Swap,
    /// A swap that takes no work, because later tasks are bound the other way round.
    Renamed,
    /// Decides by its one argument, or by its constant, which of its bodies to run.
    Condition,
}

#[derive(Clone)]
pub(crate) struct Arguments {
    pub(crate) role: Role,
    /// One for each parameter; `None` where it holds a value.
    pub(crate) bindings: Vec<Option<Binding>>,
    /// For a copy, the kernel that serves if its data is not contiguous.
    pub(crate) kernel: Option<Box<KernelArguments>>,
    /// The shape of a raw launch.
    pub(crate) grid: Option<Grid>,
    /// The device that the user asked for.
    pub(crate) device: Option<Device>,
    /// A condition that is a plain value.
    pub(crate) constant: Key,
}

#[derive(Clone)]
pub(crate) enum Code {
    Rust(&'static KernelInfo),
    Foreign(Arc<ForeignCode>),
    Routine(Arc<dyn Routine>),
}

/// An entry of a module that another compiler made.
pub(crate) struct ForeignCode {
    pub(crate) name: String,
    pub(crate) function: Function,
    /// Where each of its parameters lies within the arguments.
    pub(crate) offsets: Vec<usize>,
    pub(crate) _module: Arc<Module>,
}

#[derive(Clone)]
pub(crate) struct KernelArguments {
    pub(crate) code: Code,
    pub(crate) slots: Arc<[Slot]>,
    /// The kernel's `Args`, with the slots that hold values filled in.
    pub(crate) values: ArgBytes,
}

impl KernelArguments {
    pub(crate) fn new(info: &'static KernelInfo) -> Self {
        Self {
            code: Code::Rust(info),
            slots: info.slots().into(),
            values: ArgBytes::new(info.args_layout()),
        }
    }

    pub(crate) fn of<P: Param>(code: Code) -> Self {
        Self::with_slots::<P>(code, slots::<P>())
    }

    /// `slots` are those of an `Args<P>`.
    pub(crate) fn with_slots<P>(code: Code, slots: Vec<Slot>) -> Self {
        Self {
            code,
            slots: slots.into(),
            values: ArgBytes::new(std::alloc::Layout::new::<Args<P>>()),
        }
    }

    pub(crate) fn rust(&self) -> Option<&'static KernelInfo> {
        match self.code {
            Code::Rust(info) => Some(info),
            _ => None,
        }
    }

    /// Whether another compiler made it. Then it goes on after a panic, and takes no prefix.
    pub(crate) fn is_foreign(&self) -> bool {
        match &self.code {
            Code::Rust(_) => false,
            Code::Foreign(_) => true,
            Code::Routine(routine) => routine.is_foreign(),
        }
    }

    fn parameters(&self) -> &[&'static str] {
        match &self.code {
            Code::Rust(info) => info.parameters,
            Code::Foreign(_) => &[],
            Code::Routine(routine) => routine.parameters(),
        }
    }

    pub(crate) fn name(&self) -> &str {
        match &self.code {
            Code::Rust(info) => info.name,
            Code::Foreign(code) => &code.name,
            Code::Routine(routine) => routine.name(),
        }
    }
}

impl Arguments {
    pub(crate) fn new(role: Role, bindings: Vec<Option<Binding>>) -> Self {
        Self { role, bindings, kernel: None, grid: None, device: None, constant: 0 }
    }

    pub(crate) fn for_kernel(kernel: KernelArguments) -> Self {
        let bindings = vec![None; kernel.slots.len()];
        Self { kernel: Some(kernel.into()), ..Self::new(Role::Kernel, bindings) }
    }

    pub(crate) fn routine(&self) -> Option<&Arc<dyn Routine>> {
        match &self.kernel.as_ref()?.code {
            Code::Routine(routine) => Some(routine),
            _ => None,
        }
    }

    /// Whether its code is given plain addresses, and so may do more with them than was declared.
    pub(crate) fn is_opaque(&self) -> bool {
        self.grid.is_some() || self.kernel.as_ref().is_some_and(|kernel| kernel.is_foreign())
    }

    /// Whether its kernel may set the flag that ends a run.
    pub(crate) fn may_fail(&self) -> bool {
        let may_panic = |info| registry::find(info).ok().is_none_or(|code| code.may_panic);
        self.kernel.as_ref().is_some_and(|kernel| kernel.rust().is_none_or(may_panic))
    }

    /// Fills one of a kernel's parameters.
    pub(crate) fn set<P: Param>(&mut self, position: usize, argument: Argument<P>) {
        let kernel = self.kernel.as_mut().expect("only kernels have parameters");
        let slot = kernel.slots[position];
        assert!(slot.param == TypeId::of::<P>(), "an argument has its parameter's kind");
        self.bindings[position] =
            argument.0.map(|value| kernel.values.write(slot.offset, value)).err();
    }

    /// Each bound parameter with its position.
    pub(crate) fn data(&self) -> impl Iterator<Item = (usize, &Binding)> + Clone {
        self.bindings
            .iter()
            .enumerate()
            .filter_map(|(position, binding)| Some((position, binding.as_ref()?)))
    }

    /// Each scalar that has the length of some of its prefixes, with the most that it may be.
    pub(crate) fn bounds(&self) -> impl Iterator<Item = (&Region, usize)> {
        let all = self
            .data()
            .filter_map(|(_, data)| Some((data.region.count()?, data.region.layout().len())));
        all.clone().enumerate().filter_map(move |(at, (count, _))| {
            let same = |(other, _): &(&Region, usize)| other.is_same(count);
            let is_first = !all.clone().take(at).any(|bound| same(&bound));
            all.clone().filter(same).min_by_key(|&(_, most)| most).filter(|_| is_first)
        })
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = (usize, &Region, Access)> + Clone {
        accesses(&self.bindings)
    }

    /// With each prefix at its present length; `None` if it has none.
    ///
    /// # Safety
    ///
    /// The task is running.
    pub(crate) unsafe fn counted(&self) -> Result<Option<Self>> {
        let Some(mut counted) = self.bounds().next().map(|_| self.clone()) else { return Ok(None) };
        for Binding { region, .. } in counted.bindings.iter_mut().flatten() {
            // SAFETY: a count is a `Scalar<usize>`, and among the task's accesses.
            *region = region.counted(|count| unsafe { count.first() })?.into_owned();
        }
        Ok(Some(counted))
    }

    /// The two storages of a swap that could be done by renaming them.
    pub(crate) fn swapped(&self) -> Option<[&Arc<Storage>; 2]> {
        let (Role::Swap, [Some(a), Some(b)]) = (self.role, &self.bindings[..]) else { return None };
        let (a, b) = (&a.region, &b.region);
        let alike = a.storage.device == b.storage.device && !Arc::ptr_eq(&a.storage, &b.storage);
        (alike && a.view().is_none() && b.view().is_none()).then_some([&a.storage, &b.storage])
    }

    pub(crate) fn renamed(mut self: Arc<Self>, renaming: &Renaming) -> Arc<Self> {
        if !renaming.is_identity() {
            for Binding { region, .. } in Arc::make_mut(&mut self).bindings.iter_mut().flatten() {
                *region = renaming.region(region);
            }
        }
        self
    }

    /// How errors refer to a parameter.
    pub(crate) fn parameter(&self, position: usize) -> String {
        let names = match (self.role, &self.kernel) {
            (Role::Copy, _) => &["source", "destination"],
            (Role::Condition, _) => return "the condition".to_owned(),
            (_, Some(kernel)) => kernel.parameters(),
            (_, None) => &[],
        };
        match (names.get(position), self.routine().and_then(|routine| routine.member(position))) {
            (Some(name), Some(member)) => format!("`{name}[{member}]`"),
            (Some(name), None) => format!("`{name}`"),
            (None, _) => format!("argument {}", position + 1),
        }
    }

    /// Whether `newer` is bound to the same data, once that is renamed.
    pub(crate) fn has_data_of(&self, newer: &Self, renaming: &Renaming) -> bool {
        self.bindings.iter().zip(&newer.bindings).all(|pair| match pair {
            (Some(ours), Some(theirs)) => {
                ours.access == theirs.access
                    && ours.region.is_same(&renaming.region(&theirs.region))
            }
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        })
    }

    /// Does not allocate.
    pub(crate) fn take_values(&mut self, newer: &Self) {
        (self.grid, self.constant) = (newer.grid, newer.constant);
        if let (Some(ours), Some(theirs)) = (&mut self.kernel, &newer.kernel) {
            ours.values.assign(&theirs.values);
        }
    }
}
