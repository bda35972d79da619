//! What one task is given.

use crate::cuda::{Function, Module};
use crate::data::Region;
use crate::device::Device;
use gpu_kernels::kernel::param::{Access, Param, Slot};
use gpu_kernels::kernel::{Args, Grid, KernelInfo, slots};
use std::any::TypeId;
use std::mem::MaybeUninit;
use std::sync::Arc;

/// Data, and what a task may do to it.
#[derive(Clone)]
pub struct Binding {
    pub(crate) region: Region,
    pub(crate) access: Access,
}

impl Binding {
    pub(crate) fn writes(&self) -> bool {
        self.access != Access::Read
    }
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
}

#[derive(Clone)]
pub(crate) struct Arguments {
    pub(crate) role: Role,
    /// One for each parameter; `None` where it holds a value.
    pub(crate) bindings: Vec<Option<Binding>>,
    /// For a copy, the kernel that serves if its data is not contiguous.
    pub(crate) kernel: Option<KernelArguments>,
    /// The shape of a raw launch.
    pub(crate) grid: Option<Grid>,
    /// The device that the user asked for.
    pub(crate) device: Option<Device>,
}

#[derive(Clone)]
pub(crate) enum Code {
    Rust(&'static KernelInfo),
    Foreign(Arc<ForeignCode>),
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
        Self {
            code,
            slots: slots::<P>().into(),
            values: ArgBytes::new(std::alloc::Layout::new::<Args<P>>()),
        }
    }

    pub(crate) fn rust(&self) -> Option<&'static KernelInfo> {
        match self.code {
            Code::Rust(info) => Some(info),
            Code::Foreign(_) => None,
        }
    }

    pub(crate) fn name(&self) -> &str {
        match &self.code {
            Code::Rust(info) => info.name,
            Code::Foreign(code) => &code.name,
        }
    }
}

impl Arguments {
    pub(crate) fn new(role: Role, bindings: Vec<Option<Binding>>) -> Self {
        Self { role, bindings, kernel: None, grid: None, device: None }
    }

    pub(crate) fn for_kernel(kernel: KernelArguments) -> Self {
        let bindings = vec![None; kernel.slots.len()];
        Self { kernel: Some(kernel), ..Self::new(Role::Kernel, bindings) }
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

    /// How errors refer to a parameter.
    pub(crate) fn parameter(&self, position: usize) -> String {
        let names = match (self.role, &self.kernel) {
            (Role::Copy, _) => &["source", "destination"],
            (_, Some(kernel)) => kernel.rust().map_or(&[][..], |info| info.parameters),
            (_, None) => &[],
        };
        names
            .get(position)
            .map_or_else(|| format!("argument {}", position + 1), |name| format!("`{name}`"))
    }

    /// Takes the values of `newer`, unless that is bound to other data. Does not allocate.
    pub(crate) fn take_values(&mut self, newer: &Self) -> bool {
        let same_data = self.bindings.iter().zip(&newer.bindings).all(|pair| match pair {
            (Some(ours), Some(theirs)) => {
                ours.access == theirs.access && ours.region.is_same(&theirs.region)
            }
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        });
        if same_data {
            self.grid = newer.grid;
            if let (Some(ours), Some(theirs)) = (&mut self.kernel, &newer.kernel) {
                ours.values.assign(&theirs.values);
            }
        }
        same_data
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(256))]
struct Line([MaybeUninit<u8>; 256]);

/// Room for a kernel's `Args`.
#[derive(Clone, Default)]
pub(crate) struct ArgBytes(Vec<Line>);

impl ArgBytes {
    fn new(layout: std::alloc::Layout) -> Self {
        assert!(
            layout.align() <= align_of::<Line>(),
            "a kernel argument's alignment can be at most 256"
        );
        Self(vec![Line([MaybeUninit::zeroed(); 256]); layout.size().div_ceil(size_of::<Line>())])
    }

    /// Like `clone_from`, which a derived `Clone` would not pass on to the vector.
    pub(crate) fn assign(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub(crate) fn write<T: Copy>(&mut self, offset: usize, value: T) {
        assert!(offset + size_of::<T>() <= size_of_val(self.0.as_slice()));
        // SAFETY: it is in bounds, and any bytes are valid for a `Line`.
        unsafe { self.0.as_mut_ptr().byte_add(offset).cast::<T>().write_unaligned(value) }
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }
}
