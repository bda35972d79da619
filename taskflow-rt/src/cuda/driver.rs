//! Finds the driver, and turns its status codes into errors.

use crate::error::{Error, ErrorKind, Result, fail};
use cudarc::driver::sys::CUresult;
use libloading::Library;
use once_cell::sync::Lazy;
use std::ffi::CStr;

/// CUDA 12.1, the first that accepts our PTX.
const OLDEST_VERSION: i32 = 12_010;

/// CUDA 12.8, the first with SWITCH nodes.
const SWITCH_VERSION: i32 = 12_080;

/// cudarc panics on a missing symbol. [`call!`] can only reach these, which are looked up first.
macro_rules! functions {
    ($($name:ident),* $(,)?) => {
        pub(super) mod functions {
            #[cfg_attr(not(feature = "blas"), allow(unused_imports, reason = "some serve only cuBLAS"))]
            pub(in crate::cuda) use cudarc::driver::sys::{$($name),*};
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
}

/// Calls the driver, in an `unsafe` block, and checks the status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check($crate::cuda::driver::functions::$name($($argument),*), stringify!($name))
    };
}

pub(super) use call;

#[inline]
pub(super) fn check(status: CUresult, function: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(describe(status, function)) }
}

#[cold]
fn describe(status: CUresult, function: &str) -> Error {
    let [name, text] = [functions::cuGetErrorName, functions::cuGetErrorString].map(|get| {
        let mut text = c"unknown".as_ptr();
        // SAFETY: on success the driver stores the address of a static C string.
        unsafe {
            if get(status, &mut text) == CUresult::CUDA_SUCCESS {
                CStr::from_ptr(text)
            } else {
                c"unknown"
            }
        }
    });
    let kind = match status {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        CUresult::CUDA_ERROR_NO_DEVICE => ErrorKind::NoGpu,
        _ => ErrorKind::Driver,
    };
    let [name, text] = [name, text].map(CStr::to_string_lossy);
    let advice = match status as u32 {
        // The driver gives every later call the same status.
        214 | 700 | 702 | 710 | 714..=719 => {
            ". A fault has ended the CUDA context, so the GPU is of no use until the process starts again; \
             compute-sanitizer can find the kernel"
        }
        _ => "",
    };
    Error::new(kind, format!("{function} failed with {name} ({}): {text}{advice}", status as u32))
}

/// The library that cudarc calls. Its own way to look for it is gone if another crate of the program,
/// such as candle, has it link to the driver instead.
fn library() -> Option<&'static Library> {
    static LIBRARY: Lazy<Option<Library>> = Lazy::new(|| {
        // SAFETY: this loads NVIDIA's library by its standard names, in cudarc's order.
        let load = |file| unsafe { Library::new(file) }.ok();
        ["libcuda.so", "libcuda.so.1", "nvcuda.dll"].into_iter().find_map(load)
    });
    LIBRARY.as_ref()
}

/// Fails unless the driver, which has been found, has this function.
fn require(function: &str, release: &str) -> Result<()> {
    // SAFETY: the symbol is only looked up.
    if library().is_none_or(|library| unsafe { library.get::<*const ()>(function) }.is_err()) {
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
        match functions::cuInit(0) {
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                fail!(NoGpu, "there is no NVIDIA driver, only the toolkit's stub of it")
            }
            status => check(status, "cuInit")?,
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
