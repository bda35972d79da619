//! Finds the driver, calls it, and turns its status codes into errors.

use crate::error::{Error, ErrorKind, Result, fail};
use cudarc::driver::sys::CUresult;
use libloading::Library;
use once_cell::sync::Lazy;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

/// CUDA 12.1, the first that accepts our PTX.
const OLDEST_VERSION: i32 = 12_010;

/// CUDA 12.8, the first with SWITCH nodes.
const SWITCH_VERSION: i32 = 12_080;

/// [`call!`] can only reach these. The driver is refused unless it has each one that is not `newer`.
macro_rules! functions {
    ($($name:ident,)* ; newer: $($newer:ident,)*) => {
        pub(super) mod functions {
            #[allow(unused_imports, reason = "some serve only cuBLAS, or have a signature of ours")]
            pub(in crate::cuda) use cudarc::driver::sys::{$($name,)* $($newer,)*};
        }
        const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];
    };
}

functions! {
    cuInit, cuDriverGetVersion, cuGetErrorName, cuGetErrorString,
    cuDeviceGetCount, cuDeviceGet, cuDeviceGetName, cuDeviceGetAttribute, cuDeviceTotalMem_v2,
    cuDevicePrimaryCtxRetain, cuCtxSetCurrent,
    cuMemAlloc_v2, cuMemFree_v2, cuMemHostAlloc, cuMemHostRegister_v2, cuMemHostUnregister,
    cuMemHostGetDevicePointer_v2, cuMemsetD8Async, cuMemcpyHtoDAsync_v2, cuMemcpyDtoHAsync_v2,
    cuMemcpyDtoDAsync_v2,
    cuModuleLoadDataEx, cuModuleUnload, cuModuleGetFunction, cuFuncGetAttribute, cuFuncSetAttribute,
    cuLinkCreate_v2, cuLinkAddData_v2, cuLinkComplete, cuLinkDestroy, cuCtxGetLimit, cuCtxSetLimit,
    cuStreamCreate, cuStreamQuery, cuStreamSynchronize, cuEventCreate, cuEventRecord, cuEventSynchronize,
    cuGraphCreate, cuGraphDestroy, cuGraphAddEmptyNode, cuGraphAddKernelNode_v2, cuGraphAddMemcpyNode,
    cuGraphInstantiateWithFlags, cuGraphExecDestroy, cuGraphExecKernelNodeSetParams_v2,
    cuGraphExecMemcpyNodeSetParams, cuGraphLaunch, cuGraphAddChildGraphNode,
    cuGraphExecChildGraphNodeSetParams,
    cuStreamBeginCapture_v2, cuStreamEndCapture, cuStreamDestroy_v2, cuGraphGetNodes, cuGraphNodeGetType,
    cuGraphChildGraphNodeGetGraph, cuGraphKernelNodeGetParams_v2, cuGraphKernelNodeGetAttribute,
    cuThreadExchangeStreamCaptureMode, cuLaunchKernel,
    cuPointerGetAttributes, cuStreamGetCtx, cuStreamIsCapturing, cuStreamWaitEvent, cuEventDestroy_v2,
    ; newer: cuFuncGetParamInfo, cuGraphConditionalHandleCreate, cuGraphAddNode_v2, cuGraphAddDependencies_v2,
}

/// Calls the driver, in an `unsafe` block, and yields the [`Status`]. cudarc gives only the signature.
macro_rules! status {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        use $crate::cuda::driver::{Symbol, functions};
        static SYMBOL: Symbol = Symbol::new(stringify!($name));
        let binding: unsafe fn($($crate::cuda::driver::status!(@infer $argument)),*) -> _ = functions::$name;
        SYMBOL.like(binding)($($argument),*)
    }};
}

/// Calls the driver, in an `unsafe` block, and checks the status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::status!($name($($argument),*)).check(stringify!($name))
    };
}

pub(super) use {call, status};

/// The type of one of cudarc's functions.
pub(super) trait Signature {
    /// That of the driver's own.
    type Foreign: Copy;
}

macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Signature for unsafe fn($first, $($rest),*) -> CUresult {
            type Foreign = unsafe extern "C" fn($first, $($rest),*) -> Status;
        }
        signatures!($($rest)*);
    };
}

signatures!(A B C D E F G H I J K);

/// A function of the driver, which is looked up when it is first called.
pub(super) struct Symbol {
    name: &'static str,
    address: OnceLock<unsafe extern "C" fn()>,
}

impl Symbol {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    /// The driver is known to have the function.
    ///
    /// # Safety
    ///
    /// The argument has the function's parameters.
    #[inline]
    pub(super) unsafe fn like<S: Signature>(&self, _: S) -> S::Foreign {
        // SAFETY: the caller's promise, and both types are pointers to functions.
        unsafe {
            let find = || find(self.name).expect("the driver was checked to have the function");
            std::mem::transmute_copy(self.address.get_or_init(find))
        }
    }
}

/// What the driver returns. cudarc has an enum for it, which a newer driver's codes would not fit.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Status(u32);

impl Status {
    const SUCCESS: Self = Self(CUresult::CUDA_SUCCESS as u32);
    const OUT_OF_MEMORY: Self = Self(CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32);
    const NO_DEVICE: Self = Self(CUresult::CUDA_ERROR_NO_DEVICE as u32);
    const STUB_LIBRARY: Self = Self(CUresult::CUDA_ERROR_STUB_LIBRARY as u32);
    pub(super) const INVALID_VALUE: Self = Self(CUresult::CUDA_ERROR_INVALID_VALUE as u32);
    pub(super) const NOT_FOUND: Self = Self(CUresult::CUDA_ERROR_NOT_FOUND as u32);
    pub(super) const NOT_READY: Self = Self(CUresult::CUDA_ERROR_NOT_READY as u32);
    pub(super) const CAPTURE_UNSUPPORTED: Self =
        Self(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED as u32);

    #[inline]
    pub(super) fn check(self, function: &str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(describe(self, function)) }
    }
}

#[cold]
fn describe(status: Status, function: &str) -> Error {
    type Explain = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
    let [name, text] = ["cuGetErrorName", "cuGetErrorString"].map(|explain| {
        let mut text = c"unknown".as_ptr();
        // SAFETY: both have that type, and on success store the address of a static C string.
        unsafe {
            match find::<Explain>(explain).map(|explain| explain(status, &mut text)) {
                Some(Status::SUCCESS) => CStr::from_ptr(text),
                _ => c"unknown",
            }
        }
    });
    let kind = match status {
        Status::OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        Status::NO_DEVICE => ErrorKind::NoGpu,
        _ => ErrorKind::Driver,
    };
    let [name, text] = [name, text].map(CStr::to_string_lossy);
    let advice = match status.0 {
        // The driver gives every later call the same status.
        214 | 700 | 702 | 710 | 714..=719 => {
            ". A fault has ended the CUDA context, so the GPU is of no use until the process starts again; \
             compute-sanitizer can find the kernel"
        }
        _ => "",
    };
    Error::new(kind, format!("{function} failed with {name} ({}): {text}{advice}", status.0))
}

/// The driver. cudarc's own way to look for it is gone if another crate of the program, such as
/// candle, has cudarc link to the driver instead.
fn library() -> Option<&'static Library> {
    static LIBRARY: Lazy<Option<Library>> = Lazy::new(|| {
        // SAFETY: this loads NVIDIA's library by its standard names, in cudarc's order.
        let load = |file| unsafe { Library::new(file) }.ok();
        ["libcuda.so", "libcuda.so.1", "nvcuda.dll"].into_iter().find_map(load)
    });
    LIBRARY.as_ref()
}

/// # Safety
///
/// `F` is a pointer, and the function's type if it is called.
unsafe fn find<F: Copy>(function: &str) -> Option<F> {
    // SAFETY: the caller's promise, and the library is never unloaded.
    unsafe { library()?.get::<F>(function) }.ok().map(|symbol| *symbol)
}

/// Fails unless the driver, which has been found, has this function.
fn require(function: &str, release: &str) -> Result<()> {
    // SAFETY: the symbol is only looked up.
    if unsafe { find::<*const ()>(function) }.is_none() {
        fail!(Driver, "the NVIDIA driver lacks `{function}`; update it to {release} or later");
    }
    Ok(())
}

/// The newest CUDA of the driver, which has started, as 1000 times the major plus 10 times the minor.
fn version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: it is given a place to write to.
    unsafe { call!(cuDriverGetVersion(&mut version)) }.map(|()| version)
}

/// The same, as people write it.
pub(crate) fn cuda_release() -> Result<String> {
    version().map(|version| format!("CUDA {}.{}", version / 1000, version % 1000 / 10))
}

/// Fails unless the driver, which has been found, can tell the sizes of a kernel's parameters.
pub(crate) fn require_parameter_sizes() -> Result<()> {
    require("cuFuncGetParamInfo", "550 (CUDA 12.4)")
}

/// Whether the driver, which has started, has every kind of conditional node and of edge.
pub(crate) fn has_newer_graphs() -> Result<bool> {
    let functions =
        ["cuGraphConditionalHandleCreate", "cuGraphAddNode_v2", "cuGraphAddDependencies_v2"];
    Ok(version()? >= SWITCH_VERSION && functions.iter().all(|name| require(name, "").is_ok()))
}

/// Starts the driver, the first time, and counts the GPUs.
pub(crate) fn gpu_count() -> Result<usize> {
    static COUNT: Lazy<Result<usize>> = Lazy::new(start);
    COUNT.clone()
}

fn start() -> Result<usize> {
    if library().is_none() {
        fail!(
            NoGpu,
            "there is no NVIDIA driver (libcuda was not found); install one, or use `Device::cpu()`"
        );
    }
    let require =
        |names: &[&str]| names.iter().try_for_each(|name| require(name, "530 (CUDA 12.1)"));

    // The first four have always been there, and tell a stub or an old driver from a broken one.
    require(&FUNCTIONS[..4])?;
    let mut count = 0;
    // SAFETY: each function exists by the time it is called, and is given a place to write to.
    unsafe {
        match status!(cuInit(0)) {
            Status::STUB_LIBRARY => {
                fail!(NoGpu, "there is no NVIDIA driver, only the toolkit's stub of it")
            }
            status => status.check("cuInit")?,
        }
        if version()? < OLDEST_VERSION {
            let release = cuda_release()?;
            fail!(
                Driver,
                "the NVIDIA driver is too old: it has {release}; update it to 530 (CUDA 12.1) or later"
            );
        }
        require(FUNCTIONS)?;
        call!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count as usize)
}
