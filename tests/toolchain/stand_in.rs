//! A library that plays the NVIDIA driver, and a little of cuBLAS. Its memory is the host's, and its
//! graphs do nothing.
//!
//! Of the calls of the function `FAIL`, that whose number is `NTH` fails, with `STATUS` if that is
//! set. With `STICKY` so do all calls after it. With `LIST` each call is printed. `live` counts what has been made and not destroyed, and
//! `launches` those of graphs. `--cfg older` leaves out the newer functions, and `--cfg broken` one that
//! every driver has.

#![allow(non_snake_case, clippy::missing_safety_doc)]

use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};

static CALLS: AtomicUsize = AtomicUsize::new(0);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static LIVE: AtomicIsize = AtomicIsize::new(0);
static LAUNCHES: AtomicUsize = AtomicUsize::new(0);
static BODIES: [usize; 8] = [1; 8];

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> usize;
    fn free(address: usize);
    safe fn gettid() -> u32;
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

fn fails(name: &str) -> bool {
    // Only a slow run has another thread sleep on an event.
    if name.starts_with("cuEvent") && gettid() != std::process::id() {
        return false;
    }
    if setting("LIST").is_some() {
        println!("calling {name}");
    }
    let is_due = std::env::var("FAIL").as_deref() == Ok(name)
        && Some(CALLS.fetch_add(1, SeqCst)) == setting("NTH");
    HAS_FAILED.fetch_or(is_due, SeqCst) && setting("STICKY").is_some() || is_due
}

#[unsafe(no_mangle)]
extern "C" fn live() -> isize {
    LIVE.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn launches() -> usize {
    LAUNCHES.load(SeqCst)
}

fn made() -> usize {
    LIVE.fetch_add(1, SeqCst);
    1
}

fn destroyed() {
    LIVE.fetch_sub(1, SeqCst);
}

/// The arguments that a function ignores are left out, which the C convention allows.
macro_rules! functions {
    ($($(#[$cfg:meta])* $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        $(#[$cfg])*
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) -> usize {
            if fails(stringify!($name)) {
                return setting("STATUS").unwrap_or(999);
            }
            unsafe { $body };
            0
        }
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn cuInit() -> usize {
    setting("INIT").unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName() -> usize {
    1
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString() -> usize {
    1
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleLoadDataEx() -> usize {
    if fails("cuModuleLoadDataEx") { 999 } else { setting("LOAD").unwrap_or(0) }
}

/// No function has parameters.
#[cfg(not(older))]
#[unsafe(no_mangle)]
extern "C" fn cuFuncGetParamInfo() -> usize {
    if fails("cuFuncGetParamInfo") { 999 } else { 1 }
}

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2() -> usize {
    setting("CREATE").unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusName() -> *const std::ffi::c_char {
    c"NOT_INITIALIZED".as_ptr()
}

functions! {
    cublasGetProperty(property: u32, value: &mut u32) {
        *value = if property == 0 { setting("CUBLAS").unwrap_or(13) as u32 } else { property }
    }

    cuDriverGetVersion(version: &mut u32) { *version = setting("VERSION").unwrap_or(13_000) as u32 }
    #[cfg(not(broken))]
    cuDeviceGetCount(count: &mut u32) { *count = setting("GPUS").unwrap_or(1) as u32 }
    cuDeviceGet(device: &mut u32, number: u32) { *device = number }
    cuDeviceGetName(name: &mut [u8; 5]) { *name = *b"Mock\0" }
    cuDeviceGetAttribute(value: &mut u32, attribute: u32, device: u32) {
        let major = setting("FIRST_MAJOR").filter(|_| device == 0).unwrap_or(9) as u32;
        *value = match attribute { 75 => major, 76 => 0, _ => 1 << 16 }
    }
    cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = 1 << 30 }
    cuDevicePrimaryCtxRetain() {}
    cuCtxSetCurrent() {}
    cuCtxGetLimit() {}
    cuCtxSetLimit() {}

    cuMemAlloc_v2(address: &mut usize, bytes: usize) { *address = calloc(made(), bytes) }
    cuMemFree_v2(address: usize) { free(address); destroyed() }
    cuMemHostAlloc(address: &mut usize, bytes: usize) { *address = calloc(1, bytes) }
    cuMemHostRegister_v2() { made() }
    cuMemHostUnregister() { destroyed() }
    cuMemHostGetDevicePointer_v2(device: &mut usize, host: usize) { *device = host }
    // All is one allocation of device memory.
    cuPointerGetAttributes(_: u32, _: usize, places: &[*mut u32; 5]) {
        *places[0] = 2;
        *places[4] = u32::MAX;
        *places[4].add(1) = u32::MAX
    }
    cuMemsetD8Async(to: *mut u8, value: u8, bytes: usize) { to.write_bytes(value, bytes) }
    cuMemcpyHtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes) }
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes) }
    cuMemcpyDtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes) }

    cuModuleUnload() {}
    cuModuleGetFunction() {}
    cuFuncGetAttribute(value: &mut u32, attribute: u32) {
        *value = match attribute { 3 => 24, 4 => 37, _ => 1024 }
    }
    cuFuncSetAttribute() {}
    cuLaunchKernel() {}
    cuLinkCreate_v2() { made() }
    cuLinkAddData_v2() {}
    cuLinkComplete(_: usize, image: &mut usize) { *image = (&raw const BODIES).addr() }
    cuLinkDestroy() { destroyed() }

    cuStreamCreate() {}
    cuStreamDestroy_v2() {}
    cuStreamQuery() {}
    cuStreamGetCtx() {}
    cuStreamIsCapturing() {}
    cuStreamWaitEvent() {}
    cuStreamSynchronize() {}
    cuStreamBeginCapture_v2() {}
    cuStreamEndCapture(_: usize, graph: &mut usize) { *graph = made() }
    cuThreadExchangeStreamCaptureMode() {}
    cuEventCreate() {}
    cuEventDestroy_v2() {}
    cuEventRecord() {}
    cuEventSynchronize() {}

    cuGraphCreate(graph: &mut usize) { *graph = made() }
    cuGraphDestroy() { destroyed() }
    cuGraphAddEmptyNode() {}
    cuGraphAddKernelNode_v2() {}
    cuGraphAddMemcpyNode() {}
    cuGraphAddChildGraphNode() {}
    // What is captured is one kernel.
    cuGraphGetNodes(_: usize, _: usize, count: &mut usize) { *count = 1 }
    cuGraphNodeGetType() {}
    cuGraphChildGraphNodeGetGraph() {}
    cuGraphKernelNodeGetParams_v2() {}
    cuGraphKernelNodeGetAttribute() {}
    cuGraphInstantiateWithFlags(executable: &mut usize) { *executable = made() }
    cuGraphExecDestroy() { destroyed() }
    cuGraphExecKernelNodeSetParams_v2() {}
    cuGraphExecMemcpyNodeSetParams() {}
    cuGraphExecChildGraphNodeSetParams() {}
    cuGraphLaunch() { LAUNCHES.fetch_add(1, SeqCst) }

    #[cfg(not(older))]
    cuGraphConditionalHandleCreate() {}
    #[cfg(not(older))]
    cuGraphAddDependencies_v2() {}
    // The fifth word of a conditional node's parameters is where its bodies are.
    #[cfg(not(older))]
    cuGraphAddNode_v2(_: usize, _: usize, _: usize, _: usize, _: usize, params: &mut [usize; 5]) {
        params[4] = (&raw const BODIES).addr()
    }
}
