//! Kernels that nvcc or Rust-CUDA compiled.

use super::arg::Slots;
use super::handle::typed_handle;
use super::{Arg, Launch, Task};
use crate::cuda::Module;
use crate::describe::{Arguments, Code, ForeignCode, KernelArguments};
use crate::device::Device;
use crate::error::{Result, fail};
use gpu_kernels::kernel::foreign::ForeignParam;
use gpu_kernels::kernel::param::Param;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// PTX or a cubin from another compiler, loaded on one GPU.
///
/// ```no_run
/// use taskflow_rt::ForeignModule;
/// use taskflow_rt::prelude::*;
///
/// let gpu = Device::gpu(0)?;
/// let module = ForeignModule::from_ptx(&gpu, &std::fs::read_to_string("scale.ptx")?)?;
/// let scale = module.kernel::<(f32, &[f32], *mut f32)>("scale")?;
/// let (x, mut y) = (gpu.filled(1000, 1.0)?, gpu.zeros(1000)?);
/// // SAFETY: the kernel writes as many elements as it reads.
/// let task = unsafe { scale.task(Launch::covering(1000, 256), (2.0, &x, &mut y)) };
/// Executor::new().run(&mut flow! { scale = task; }?)?;
/// # Ok::<(), taskflow_rt::BoxError>(())
/// ```
pub struct ForeignModule {
    module: Arc<Module>,
    device: Device,
}

impl fmt::Debug for ForeignModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForeignModule").field("device", &self.device).finish_non_exhaustive()
    }
}

impl ForeignModule {
    /// Has the driver compile PTX.
    ///
    /// # Errors
    ///
    /// If the device is not a GPU, or the driver refuses the text. The error then has its log.
    pub fn from_ptx(device: &Device, ptx: &str) -> Result<Self> {
        // Only a comment or a byte order mark can be anything but ASCII, and the driver refuses both.
        let text = ptx.bytes().map(|byte| if byte.is_ascii() && byte != 0 { byte } else { b' ' });
        // The driver tells the format by the first bytes, and no binary one starts with a space.
        let image = Vec::from_iter([b' '].into_iter().chain(text).chain([0]));
        // SAFETY: it is text, and ends in a NUL.
        unsafe { Self::load(device, &image) }
    }

    /// Loads machine code.
    ///
    /// # Errors
    ///
    /// As for [`from_ptx`](Self::from_ptx), and if the file is cut short.
    ///
    /// # Safety
    ///
    /// `cubin` is a compiler's output, or a part of it. The driver follows its offsets unchecked.
    pub unsafe fn from_cubin(device: &Device, cubin: &[u8]) -> Result<Self> {
        if elf_size(cubin).is_none_or(|size| size > cubin.len()) {
            fail!(Driver, "these {} bytes are not a whole cubin", cubin.len());
        }
        // SAFETY: the caller's promise, and the test above.
        unsafe { Self::load(device, cubin) }
    }

    /// # Safety
    ///
    /// That of [`Module::load`].
    unsafe fn load(device: &Device, image: &[u8]) -> Result<Self> {
        let Some(gpu) = device.as_gpu() else {
            fail!(WrongDevice, "PTX and cubins only run on a GPU, not on {device}");
        };
        // SAFETY: the caller's promise.
        Ok(Self { module: unsafe { Module::load(gpu, image) }?.into(), device: device.clone() })
    }

    /// The entry `name`, whose parameters are the tuple `S`: values, `&[T]`, `*const T` and
    /// `*mut T`. As in Rust-CUDA, a slice is two parameters, its address and its length.
    ///
    /// # Errors
    ///
    /// If there is no such entry, or the number or the sizes of its parameters differ. This check
    /// needs driver 550 (CUDA 12.4).
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<ForeignKernel<S>> {
        let Some(function) = self.module.function(name)? else {
            fail!(
                MissingPtx,
                "the module has no kernel `{name}`; in C++, declare it `extern \"C\"`"
            );
        };
        let slots = gpu_kernels::kernel::slots::<S::Params>();
        let pieces = slots
            .iter()
            .zip(S::PIECES)
            .flat_map(|(slot, pieces)| pieces.iter().map(|(at, size)| (slot.offset + at, *size)));
        let (offsets, declared): (Vec<_>, Vec<_>) = pieces.unzip();
        let actual = self.module.parameter_sizes(function)?;
        if declared != actual {
            let signature = std::any::type_name::<S>();
            fail!(
                Signature,
                "kernel `{name}` has parameters of {actual:?} bytes, but `{signature}` makes {declared:?}"
            );
        }
        let code =
            ForeignCode { name: name.to_owned(), function, offsets, _module: self.module.clone() };
        Ok(ForeignKernel { code: code.into(), device: self.device.clone(), signature: PhantomData })
    }
}

/// Where the later of a 64-bit ELF file's two tables ends. They come last in a cubin.
fn elf_size(file: &[u8]) -> Option<usize> {
    let header: &[u8; 64] = file.first_chunk().filter(|header| header.starts_with(b"\x7fELF"))?;
    let number = |at: usize, bytes: usize| {
        header[at..at + bytes].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let end = |offset, entry: usize| {
        number(offset, 8).checked_add(number(entry, 2) * number(entry + 2, 2))
    };
    Some(end(32, 54)?.max(end(40, 58)?))
}

/// An entry of a [`ForeignModule`], whose parameters are the tuple `S`. It keeps its module loaded.
pub struct ForeignKernel<S> {
    code: Arc<ForeignCode>,
    device: Device,
    signature: PhantomData<fn(S)>,
}

impl<S> fmt::Debug for ForeignKernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ForeignKernel").field("name", &self.code.name).finish_non_exhaustive()
    }
}

impl<S: Signature> ForeignKernel<S> {
    /// A task that launches the kernel. `args` is a tuple of values, of `&data` for slices and
    /// `*const`, and of `&mut data` for `*mut`.
    ///
    /// # Safety
    ///
    /// `S` is the kernel's signature, and for this launch and these arguments it touches nothing
    /// but its data, writes only through `*mut`, and has no data race. It runs even if an earlier
    /// kernel of the graph has panicked.
    pub unsafe fn task(
        &self,
        launch: Launch,
        args: impl ForeignArgs<S>,
    ) -> Task<'static, ForeignHandle<S>> {
        let mut arguments = Arguments::for_kernel(KernelArguments::of::<S::Params>(Code::Foreign(
            self.code.clone(),
        )));
        args.bind(Slots(&mut arguments));
        Task::on_device(arguments, ForeignHandle::new).__launch(launch).on(&self.device)
    }
}

typed_handle! {
    /// Changes a foreign kernel's task between runs.
    ForeignHandle<S>
}

impl<S> ForeignHandle<S> {
    /// Sets the launch and all the arguments for the runs to come.
    ///
    /// # Safety
    ///
    /// That of [`ForeignKernel::task`].
    pub unsafe fn set(&mut self, launch: Launch, args: impl ForeignArgs<S>) {
        self.0.edit(|arguments| args.bind(Slots(arguments)));
        self.0.set_launch(launch);
    }
}

/// A tuple of up to 16 parameter types of a foreign kernel.
///
/// # Safety
///
/// `PIECES` has those of each of `Params`.
pub unsafe trait Signature {
    #[doc(hidden)]
    type Params: Param;
    #[doc(hidden)]
    const PIECES: &'static [&'static [(usize, usize)]];
}

/// A tuple of arguments for the [`Signature`] `S`.
pub trait ForeignArgs<S> {
    #[doc(hidden)]
    fn bind(self, slots: Slots<'_>);
}

macro_rules! signatures {
    (@list) => { () };
    (@list $P:ident $($rest:ident)*) => { ($P::Param, signatures!(@list $($rest)*)) };
    (@one $($P:ident $A:ident)*) => {
        // SAFETY: both lists are made from the same parameters.
        unsafe impl<$($P: ForeignParam),*> Signature for ($($P,)*) {
            type Params = signatures!(@list $($P)*);
            const PIECES: &'static [&'static [(usize, usize)]] = &[$($P::PIECES),*];
        }

        #[allow(non_snake_case, unused_mut, unused_variables, reason = "there may be no arguments")]
        impl<$($P: ForeignParam, $A: Arg<$P::Param>),*> ForeignArgs<($($P,)*)> for ($($A,)*) {
            fn bind(self, slots: Slots<'_>) {
                let (($($A,)*), mut positions) = (self, 0usize..);
                $(slots.0.set(positions.next().unwrap_or_default(), $A.into_argument());)*
            }
        }
    };
    () => { signatures!(@one); };
    ($P:ident $A:ident $($rest:ident)*) => {
        signatures!(@one $P $A $($rest)*);
        signatures!($($rest)*);
    };
}

signatures!(P0 A0 P1 A1 P2 A2 P3 A3 P4 A4 P5 A5 P6 A6 P7 A7 P8 A8 P9 A9 P10 A10 P11 A11 P12 A12 P13 A13 P14 A14 P15 A15);
