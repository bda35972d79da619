//! cuBLAS, which is loaded when a GPU first needs it.

use super::builtin::Builtin;
use super::driver::call;
use super::{Function, Gpu};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::sync::lock;
use cudarc::driver::sys::CUstreamCaptureMode;
use libloading::Library;
use once_cell::sync::Lazy;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};

/// The first with 64-bit sizes is 12.
const FILES: [&str; 2] = ["libcublas.so.13", "libcublas.so.12"];
/// Names a file to be loaded instead.
const VARIABLE: &str = "TASKFLOW_CUBLAS";

type Pointer = *mut c_void;

struct Loaded {
    file: String,
    library: Library,
}

impl Loaded {
    fn get() -> Result<&'static Self> {
        static LOADED: Lazy<Result<Loaded>> = Lazy::new(Loaded::find);
        LOADED.as_ref().map_err(Error::clone)
    }

    fn find() -> Result<Self> {
        let chosen = std::env::var(VARIABLE).ok().filter(|file| !file.is_empty());
        let mut reasons = Vec::new();
        for file in chosen.map_or_else(|| FILES.map(str::to_owned).into(), |file| vec![file]) {
            // SAFETY: this loads NVIDIA's library by its standard names, or the user's choice.
            match unsafe { Library::new(file.as_str()) } {
                Ok(library) => return Ok(Self { file, library }),
                Err(error) => reasons.push(match std::error::Error::source(&error) {
                    Some(reason) => reason.to_string(),
                    None => format!("{file}: {error}"),
                }),
            }
        }
        fail!(
            Library,
            "cannot load cuBLAS ({}); install cuBLAS 12 or 13, or set `{VARIABLE}` to its file",
            reasons.join("; ")
        )
    }

    /// # Safety
    ///
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        match unsafe { self.library.get::<F>(name) } {
            Ok(function) => Ok(*function),
            Err(_) => fail!(Library, "`{}` lacks `{name}`; install cuBLAS 12 or 13", self.file),
        }
    }

    fn check(&self, status: i32, name: &str) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: that is its type, and it returns a static C string for any number.
        let text = unsafe {
            let describe: unsafe extern "C" fn(i32) -> *const c_char =
                self.function("cublasGetStatusName")?;
            CStr::from_ptr(describe(status)).to_string_lossy()
        };
        const ALLOC_FAILED: i32 = 3;
        let kind = if status == ALLOC_FAILED { ErrorKind::OutOfMemory } else { ErrorKind::Library };
        Err(Error::new(kind, format!("{name} of `{}` failed with {text} ({status})", self.file)))
    }
}

/// Calls a function of the library, in an `unsafe` block, and checks the status.
macro_rules! invoke {
    ($loaded:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        $loaded
            .function::<unsafe extern "C" fn($($type),*) -> i32>($name)
            .and_then(|function| $loaded.check(function($($argument),*), $name))
    };
}

/// One for each GPU. They are never destroyed: that would wait for the whole GPU, and break captures.
static HANDLES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Handle {
    gpu: &'static Gpu,
    raw: Pointer,
}

// SAFETY: any thread may use a handle, one at a time.
unsafe impl Send for Handle {}

/// The sole use of the library's handle for a GPU.
pub(crate) struct Cublas {
    loaded: &'static Loaded,
    handle: Handle,
    decrement: Function,
    _lock: MutexGuard<'static, Vec<Handle>>,
}

impl Cublas {
    /// The file that is loaded, and its major, minor and patch version.
    pub(crate) fn version() -> Result<(&'static str, [i32; 3])> {
        let (loaded, mut version) = (Loaded::get()?, [0; 3]);
        for (property, part) in (0..).zip(&mut version) {
            // SAFETY: the properties 0 to 2 are these, and it only writes the number.
            unsafe { invoke!(loaded, "cublasGetProperty", property => i32, part => *mut i32) }?;
        }
        Ok((&loaded.file, version))
    }

    /// It allocates, so no capture may be in progress on this thread.
    pub(crate) fn new(gpu: &'static Gpu) -> Result<Self> {
        let loaded = Loaded::get()?;
        let decrement = gpu.builtin(Builtin::Decrement)?;
        let mut handles = lock(&HANDLES);
        let handle = match handles.iter().find(|handle| handle.gpu == gpu) {
            Some(&handle) => handle,
            None => {
                let mut handle = Handle { gpu, raw: null_mut() };
                gpu.enter()?;
                // SAFETY: it only writes the handle, which belongs to the current context.
                unsafe { invoke!(loaded, "cublasCreate_v2", &mut handle.raw => *mut Pointer) }?;
                handles.push(handle);
                handle
            }
        };
        Ok(Self { loaded, handle, decrement, _lock: handles })
    }

    /// Lends the routines, for `f64` or else `f32`.
    ///
    /// # Safety
    ///
    /// This thread is capturing the stream. The workspace is aligned to 256 bytes, and is the
    /// captured work's own whenever that runs.
    pub(crate) unsafe fn record(
        &mut self,
        (stream, workspace): (Pointer, *mut [u8]),
        is_double: bool,
        enqueue: impl FnOnce(&Recording<'_>) -> Result<()>,
    ) -> Result<()> {
        let (loaded, handle) = (self.loaded, self.handle.raw);
        // What the library sets up at a routine's first call may allocate, which is harmless.
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the caller's promise. Setting the stream discards the workspace, so it goes first.
        unsafe {
            invoke!(loaded, "cublasSetStream_v2", handle => Pointer, stream => Pointer)?;
            invoke!(loaded, "cublasSetWorkspace_v2",
                handle => Pointer, workspace.cast() => Pointer, workspace.len() => usize)?;
            call!(cuThreadExchangeStreamCaptureMode(&mut mode))?;
            let enqueued = enqueue(&Recording { cublas: self, stream, is_double });
            enqueued.and(call!(cuThreadExchangeStreamCaptureMode(&mut mode)))
        }
    }
}

/// A handle whose stream is being captured.
pub(crate) struct Recording<'a> {
    cublas: &'a Cublas,
    stream: Pointer,
    is_double: bool,
}

impl Recording<'_> {
    /// Says whether factors and results are on the device, or else on the host.
    pub(crate) fn set_pointer_mode(&self, on_device: bool) -> Result<()> {
        let Cublas { loaded, handle, .. } = self.cublas;
        // SAFETY: the handle is live, and the modes are 0 for the host and 1 for the device.
        unsafe {
            invoke!(loaded, "cublasSetPointerMode_v2", handle.raw => Pointer, on_device.into() => i32)
        }
    }

    /// # Safety
    ///
    /// The bytes are the task's to write.
    pub(crate) unsafe fn clear(&self, start: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemsetD8Async(start.addr() as u64, 0, bytes, self.stream.cast())) }
    }

    /// Makes an index count from zero.
    ///
    /// # Safety
    ///
    /// It is a word that is the task's to write.
    pub(crate) unsafe fn decrement(&self, mut index: Pointer) -> Result<()> {
        let (kernel, stream) = (self.cublas.decrement.raw, self.stream.cast());
        let args = &mut (&raw mut index).cast();
        // SAFETY: the caller's promise, and the kernel's one parameter is an address.
        unsafe { call!(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, args, null_mut())) }
    }
}

/// Each routine's names for `f32` and `f64`, and its parameters after the handle.
macro_rules! routines {
    ($($name:ident = $single:literal | $double:literal ($($($parameter:ident)+: $type:ty),*);)*) => {
        #[allow(clippy::too_many_arguments, reason = "these are the library's signatures")]
        impl Recording<'_> {$(
            /// # Safety
            ///
            /// The arguments describe memory that the task may use as this routine does.
            pub(crate) unsafe fn $name(&self, $($($parameter: $type),+),*) -> Result<()> {
                let Cublas { loaded, handle, .. } = self.cublas;
                let name = if self.is_double {
                    concat!("cublas", $double, "_64")
                } else {
                    concat!("cublas", $single, "_64")
                };
                // SAFETY: the caller's promise, and the signature is that of `cublas_api.h`.
                unsafe { invoke!(loaded, name, handle.raw => Pointer, $($($parameter => $type),+),*) }
            }
        )*}
    };
}

routines! {
    amax = "Isamax_v2" | "Idamax_v2" (n: i64, x: Pointer, incx: i64, result: Pointer);
    amin = "Isamin_v2" | "Idamin_v2" (n: i64, x: Pointer, incx: i64, result: Pointer);
    asum = "Sasum_v2" | "Dasum_v2" (n: i64, x: Pointer, incx: i64, result: Pointer);
    nrm2 = "Snrm2_v2" | "Dnrm2_v2" (n: i64, x: Pointer, incx: i64, result: Pointer);
    dot = "Sdot_v2" | "Ddot_v2" (n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64, result: Pointer);
    axpy = "Saxpy_v2" | "Daxpy_v2" (n: i64, alpha x: Pointer, incx: i64, y: Pointer, incy: i64);
    copy = "Scopy_v2" | "Dcopy_v2" (n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64);
    swap = "Sswap_v2" | "Dswap_v2" (n: i64, x: Pointer, incx: i64, y: Pointer, incy: i64);
    scal = "Sscal_v2" | "Dscal_v2" (n: i64, alpha x: Pointer, incx: i64);

    gemv = "Sgemv_v2" | "Dgemv_v2"
        (op: i32, m n: i64, alpha a: Pointer, lda: i64, x: Pointer, incx: i64, beta y: Pointer, incy: i64);
    ger = "Sger_v2" | "Dger_v2"
        (m n: i64, alpha x: Pointer, incx: i64, y: Pointer, incy: i64, a: Pointer, lda: i64);
    symv = "Ssymv_v2" | "Dsymv_v2"
        (fill: i32, n: i64, alpha a: Pointer, lda: i64, x: Pointer, incx: i64, beta y: Pointer, incy: i64);
    syr = "Ssyr_v2" | "Dsyr_v2" (fill: i32, n: i64, alpha x: Pointer, incx: i64, a: Pointer, lda: i64);
    syr2 = "Ssyr2_v2" | "Dsyr2_v2"
        (fill: i32, n: i64, alpha x: Pointer, incx: i64, y: Pointer, incy: i64, a: Pointer, lda: i64);
    trmv = "Strmv_v2" | "Dtrmv_v2" (fill op diagonal: i32, n: i64, a: Pointer, lda: i64, x: Pointer, incx: i64);
    trsv = "Strsv_v2" | "Dtrsv_v2" (fill op diagonal: i32, n: i64, a: Pointer, lda: i64, x: Pointer, incx: i64);

    geam = "Sgeam" | "Dgeam"
        (op_a op_b: i32, m n: i64, alpha a: Pointer, lda: i64, beta b: Pointer, ldb: i64, c: Pointer, ldc: i64);
    gemm = "Sgemm_v2" | "Dgemm_v2"
        (op_a op_b: i32, m n k: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, beta c: Pointer, ldc: i64);
    gemm_batched = "SgemmBatched" | "DgemmBatched"
        (op_a op_b: i32, m n k: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, beta c: Pointer, ldc count: i64);
    gemm_strided_batched = "SgemmStridedBatched" | "DgemmStridedBatched"
        (op_a op_b: i32, m n k: i64, alpha a: Pointer, lda stride_a: i64, b: Pointer, ldb stride_b: i64,
            beta c: Pointer, ldc stride_c count: i64);
    symm = "Ssymm_v2" | "Dsymm_v2"
        (side fill: i32, m n: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, beta c: Pointer, ldc: i64);
    syrk = "Ssyrk_v2" | "Dsyrk_v2"
        (fill op: i32, n k: i64, alpha a: Pointer, lda: i64, beta c: Pointer, ldc: i64);
    syr2k = "Ssyr2k_v2" | "Dsyr2k_v2"
        (fill op: i32, n k: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, beta c: Pointer, ldc: i64);
    syrkx = "Ssyrkx" | "Dsyrkx"
        (fill op: i32, n k: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, beta c: Pointer, ldc: i64);
    trmm = "Strmm_v2" | "Dtrmm_v2"
        (side fill op diagonal: i32, m n: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64, c: Pointer, ldc: i64);
    trsm = "Strsm_v2" | "Dtrsm_v2"
        (side fill op diagonal: i32, m n: i64, alpha a: Pointer, lda: i64, b: Pointer, ldb: i64);
}
