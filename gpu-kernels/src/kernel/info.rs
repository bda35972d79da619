//! A kernel instance with its type erased, for the runtime and for the PTX step.

use super::param::{Param, Slot};
use super::{Args, Floats, Form, Grid, Kernel, cooperative, elementwise, panic, raw, splice};
use crate::intrinsics::DEVICE_IR;
use crate::type_key::key_of;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Range;

/// What the PTX step reads. It finds these among the crate's constants by their first 16 bytes,
/// and takes the rest as 8-byte words in this order.
#[repr(C)]
struct Manifest {
    magic: [u8; 16],
    name: *const u8,
    name_len: usize,
    form: Form,
    args_size: usize,
    args_align: usize,
    thread: unsafe extern "C-unwind" fn(*const u8),
    key: fn() -> u64,
    type_name: fn() -> &'static str,
    /// Never called. Its debug info describes the kernel's closures.
    captures: fn(),
    on_panic: panic::Handler,
    device_ir: *const &'static str,
    device_ir_len: usize,
    /// Never called.
    one_call: *const (),
    floats: Floats,
    max_threads: usize,
    min_blocks: usize,
    /// Never called.
    splice: Option<splice::Entry>,
}

/// A kernel instance with its type erased.
#[repr(C)]
pub struct KernelInfo {
    manifest: Manifest,
    /// [`Kernel::NAME`].
    pub name: &'static str,
    /// [`Kernel::PARAMETERS`].
    pub parameters: &'static [&'static str],
    /// The elements that a thread takes in a [`Walk::Vector`](super::Walk), if it has that walk.
    pub vector_lanes: Option<usize>,
    /// The same for a [`Walk::Spread`](super::Walk).
    pub spread_lanes: Option<usize>,
    /// A cooperative kernel's threads along x and y.
    pub block: [usize; 2],
    /// [`Kernel::FED_INPUTS`].
    pub fed_inputs: usize,
    slots: fn() -> Vec<Slot>,
    on_cpu: unsafe fn(*const u8, Grid, Range<usize>),
}

// SAFETY: its raw pointers point to constants and code.
unsafe impl Sync for KernelInfo {}

impl KernelInfo {
    /// Describes `K`.
    pub const fn of<K: Kernel>() -> Self {
        let manifest = Manifest {
            magic: *b"taskflow-kernel\0",
            name: K::NAME.as_ptr(),
            name_len: K::NAME.len(),
            form: K::FORM,
            args_size: size_of::<Args<K::Params>>(),
            args_align: align_of::<Args<K::Params>>(),
            thread: thread::<K>,
            key: key_of::<K>,
            type_name: std::any::type_name::<K>,
            captures: captures::<<K::Params as Param>::Captures>,
            on_panic: panic::on_panic,
            device_ir: DEVICE_IR.as_ptr(),
            device_ir_len: DEVICE_IR.len(),
            one_call: elementwise::one_call::<K> as *const (),
            floats: K::FLOATS,
            max_threads: match K::FORM {
                Form::Elementwise => {
                    if K::MIN_BLOCKS > 0 {
                        elementwise::THREADS
                    } else {
                        0
                    }
                }
                Form::Raw | Form::Stage => K::MAX_THREADS,
                Form::Cooperative => K::Params::BLOCK[0] * K::Params::BLOCK[1],
            },
            min_blocks: K::MIN_BLOCKS,
            splice: splice::entry::<K>(),
        };
        Self {
            manifest,
            name: K::NAME,
            parameters: K::PARAMETERS,
            vector_lanes: elementwise::lanes::<K::Params>(true),
            spread_lanes: elementwise::lanes::<K::Params>(false),
            block: K::Params::BLOCK,
            fed_inputs: K::FED_INPUTS,
            slots: slots::<K::Params>,
            on_cpu: on_cpu::<K>,
        }
    }

    /// [`Kernel::FORM`].
    pub fn form(&self) -> Form {
        self.manifest.form
    }

    /// The most threads that it allows in a block, if it has a bound of its own.
    pub fn max_threads(&self) -> Option<usize> {
        Some(self.manifest.max_threads).filter(|&most| most > 0)
    }

    /// The layout of the kernel's [`Args`].
    pub fn args_layout(&self) -> Layout {
        Layout::from_size_align(self.manifest.args_size, self.manifest.args_align)
            .expect("the layout of a type")
    }

    /// The kernel's parameters, in order.
    pub fn slots(&self) -> Vec<Slot> {
        (self.slots)()
    }

    /// Runs part of a launch on this thread: elements of an element-wise kernel, which ignores
    /// `grid`, or blocks of any other.
    ///
    /// # Safety
    ///
    /// `args` points to the kernel's [`Args`], filled in with host addresses to which the task has
    /// the access that its parameters need. `part` is in bounds and overlaps no other call's.
    pub unsafe fn run_on_cpu(&self, args: *const u8, grid: Grid, part: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { (self.on_cpu)(args, grid, part) }
    }

    pub(crate) fn key(&self) -> u64 {
        (self.manifest.key)()
    }

    pub(crate) fn type_name(&self) -> &'static str {
        (self.manifest.type_name)()
    }
}

/// What one GPU thread does.
#[inline]
unsafe extern "C-unwind" fn thread<K: Kernel>(args: *const u8) {
    // SAFETY: the PTX entry passes its parameter, which the host filled for this launch.
    unsafe {
        let args = &*args.cast::<Args<K::Params>>();
        let cancelled = args.header.cancelled();
        match const { K::FORM } {
            Form::Cooperative | Form::Stage if args.header.block_leaves(cancelled) => {}
            Form::Elementwise | Form::Raw if cancelled => {}
            Form::Cooperative => cooperative::on_gpu::<K>(args),
            Form::Elementwise => elementwise::on_gpu::<K>(args),
            Form::Raw | Form::Stage => raw::thread::<K>(args),
        }
    }
}

unsafe fn on_cpu<K: Kernel>(args: *const u8, grid: Grid, part: Range<usize>) {
    // SAFETY: the promises of `KernelInfo::run_on_cpu`.
    unsafe {
        let args = &*args.cast::<Args<K::Params>>();
        match const { K::FORM } {
            Form::Elementwise => elementwise::on_cpu::<K>(args, part),
            Form::Cooperative => cooperative::on_cpu::<K>(args, part),
            Form::Raw | Form::Stage => raw::on_cpu::<K>(args, grid, part),
        }
    }
}

#[inline]
fn captures<C>() {
    let _ = PhantomData::<C>;
}

/// Where the parameters `P` lie within [`Args`].
pub fn slots<P: Param>() -> Vec<Slot> {
    let mut slots = Vec::new();
    P::slots(offset_of!(Args<P>, params), &mut slots);
    slots
}
