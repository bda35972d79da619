//! Modules, and the kernels in them.

use super::Gpu;
use super::driver::{self, Status, call, status};
use crate::error::{Error, Result};
use crate::sync::lock;
use cudarc::driver::sys::{
    self, CUfunction, CUfunction_attribute as Attribute, CUjit_option, CUlimit, CUmodule,
};
use gpu_kernels::registry::KernelCode;
use once_cell::sync::Lazy;
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::mem::ManuallyDrop;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Mutex;

/// A thread's stack, once a kernel is loaded whose need the driver cannot work out. The default is
/// 1 kB, which formatting a float exceeds.
const DEEP_STACK: usize = 8 << 10;

/// A loaded kernel. It is valid as long as its module is.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(super) raw: CUfunction,
    /// The most threads in a block that its registers and its launch bounds allow.
    pub(crate) max_threads: u32,
    /// Its static shared memory.
    pub(crate) shared_bytes: u32,
    /// It starts by waiting for the kernels before it, so it may be launched before they have ended.
    pub(super) waits: bool,
}

// SAFETY: any thread may use a function's handle.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

/// # Safety
///
/// The function's module is loaded.
unsafe fn attribute(function: CUfunction, name: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the caller's promise, and it is given a place to write to.
    unsafe { call!(cuFuncGetAttribute(&mut value, name, function)) }.map(|()| value as u32)
}

/// Compiled code on one GPU.
pub(crate) struct Module {
    pub(crate) gpu: &'static Gpu,
    raw: CUmodule,
}

// SAFETY: any thread may use a module's handle.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this owns the module, and every graph that used it has ended.
        let _ = self.gpu.enter().and_then(|()| unsafe { call!(cuModuleUnload(self.raw)) });
    }
}

impl Module {
    /// # Safety
    ///
    /// `image` is PTX that ends in a NUL, or a whole cubin.
    pub(crate) unsafe fn load(gpu: &'static Gpu, image: &[u8]) -> Result<Self> {
        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let (mut values, mut raw) =
            ([log.as_mut_ptr().cast(), without_provenance_mut(log.len())], null_mut());
        gpu.enter()?;
        // SAFETY: the caller's promise, and the options describe `log`.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &mut raw,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        loaded.map(|()| Self { gpu, raw }).map_err(|error| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Error::new(error.kind(), format!("the driver refused the module: {error}\n{log}"))
        })
    }

    /// `None` if the module has no such entry.
    pub(crate) fn function(&self, entry: &str) -> Result<Option<Function>> {
        let Ok(entry) = CString::new(entry) else { return Ok(None) };
        let mut raw = null_mut();
        self.gpu.enter()?;
        // SAFETY: the module is live, and each call is given a place to write to.
        unsafe {
            match status!(cuModuleGetFunction(&mut raw, self.raw, entry.as_ptr())) {
                Status::NOT_FOUND => return Ok(None),
                status => status.check("cuModuleGetFunction")?,
            }
            let get = |name| attribute(raw, name);
            let max_threads = get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            let shared_bytes = get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            // Without this a launch may ask for only 48 kB.
            let most = self.gpu.max_shared_bytes.saturating_sub(shared_bytes) as i32;
            call!(cuFuncSetAttribute(
                raw,
                Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                most
            ))?;
            Ok(Some(Function { raw, max_threads, shared_bytes, waits: false }))
        }
    }

    /// The size of each parameter of one of this module's functions.
    pub(crate) fn parameter_sizes(&self, function: Function) -> Result<Vec<usize>> {
        driver::require_parameter_sizes()?;
        self.gpu.enter()?;
        let mut sizes = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the driver has this function, and the module keeps `function` alive.
            match unsafe {
                status!(cuFuncGetParamInfo(function.raw, sizes.len(), &mut offset, &mut size))
            } {
                Status::INVALID_VALUE => return Ok(sizes),
                status => status.check("cuFuncGetParamInfo")?,
            }
            sizes.push(size);
        }
    }
}

/// A module of ours, compiled for one GPU.
pub(crate) struct Cubin {
    gpu: &'static Gpu,
    bytes: Vec<u8>,
}

impl Cubin {
    /// It is never unloaded. This waits for all that the GPU is running.
    pub(crate) fn load(&self, entry: &str) -> Result<Function> {
        // SAFETY: it is all that the linker made.
        unsafe { self.gpu.load_for_good(&self.bytes, entry) }
    }
}

impl Gpu {
    /// One of the program's own kernels. The driver compiles it the first time that it is needed.
    pub(crate) fn function(&'static self, code: &KernelCode) -> Result<Function> {
        if code.recursive {
            self.deepen_stack()?;
        }
        self.compiled(code)
    }

    /// The registers and the bytes of local memory that each thread of such a kernel takes.
    pub(crate) fn thread_needs(&'static self, code: &KernelCode) -> Result<[u32; 2]> {
        let raw = self.compiled(code)?.raw;
        self.enter()?;
        // SAFETY: the module is never unloaded.
        let get = |name| unsafe { attribute(raw, name) };
        Ok([
            get(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            get(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        ])
    }

    fn compiled(&'static self, code: &KernelCode) -> Result<Function> {
        self.resident(code.key, if self.is_modern { code.sm_90 } else { code.sm_75 }, code.entry)
    }

    /// Loads a module of ours once for each key, and never unloads it.
    pub(super) fn resident(&'static self, key: u64, ptx: &str, entry: &str) -> Result<Function> {
        static LOADED: Lazy<Mutex<HashMap<(usize, u64), Function>>> = Lazy::new(Mutex::default);
        let key = (self.number, key);
        if let Some(&function) = lock(&LOADED).get(&key) {
            return Ok(function);
        }
        // Compiling takes long, so it is done outside the lock, at the risk of doing it twice.
        // SAFETY: it ends in a NUL.
        let function = unsafe { self.load_for_good(self.adapted(ptx).as_bytes(), entry) }?;
        Ok(*lock(&LOADED).entry(key).or_insert(function))
    }

    /// A module of ours as this GPU takes it, with a NUL at its end.
    fn adapted(&self, ptx: &str) -> String {
        let mut ptx = format!("{ptx}\0");
        if self.overlaps_launches {
            ptx = ptx.replacen(".target sm_75", ".target sm_90", 1);
            let body =
                ptx.find(".visible .entry").and_then(|at| Some(at + ptx[at..].find("\n{")? + 2));
            ptx.insert_str(body.expect("the module has its entry"), "\ngriddepcontrol.wait;");
        }
        ptx
    }

    /// # Safety
    ///
    /// That of [`Module::load`], and the image was [adapted](Self::adapted).
    unsafe fn load_for_good(&'static self, image: &[u8], entry: &str) -> Result<Function> {
        // SAFETY: the caller's promise.
        let module = ManuallyDrop::new(unsafe { Module::load(self, image) }?);
        let function = module.function(entry)?.expect("the module was made for this entry");
        Ok(Function { waits: self.overlaps_launches, ..function })
    }

    /// Compiles a module of ours. Loading its PTX would hold up every launch for as long as that takes.
    pub(crate) fn compile(&'static self, ptx: &str) -> Result<Cubin> {
        let (mut ptx, mut linker, mut image, mut len) =
            (self.adapted(ptx), null_mut(), null_mut(), 0);
        let (text, kind) = (ptx.as_mut_ptr().cast(), sys::CUjitInputType::CU_JIT_INPUT_PTX);
        self.enter()?;
        // SAFETY: the text has this length, and the image is the linker's until that is destroyed.
        unsafe {
            call!(cuLinkCreate_v2(0, null_mut(), null_mut(), &mut linker))?;
            let bytes = call!(cuLinkAddData_v2(
                linker,
                kind,
                text,
                ptx.len(),
                c"fused".as_ptr(),
                0,
                null_mut(),
                null_mut()
            ))
            .and_then(|()| call!(cuLinkComplete(linker, &mut image, &mut len)))
            .map(|()| std::slice::from_raw_parts(image.cast::<u8>(), len).to_vec());
            call!(cuLinkDestroy(linker)).and(bytes).map(|bytes| Cubin { gpu: self, bytes })
        }
    }

    fn deepen_stack(&self) -> Result<()> {
        let mut bytes = 0;
        self.enter()?;
        // SAFETY: the first call is given a place to write to.
        unsafe {
            call!(cuCtxGetLimit(&mut bytes, CUlimit::CU_LIMIT_STACK_SIZE))?;
            if bytes < DEEP_STACK {
                call!(cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, DEEP_STACK))
            } else {
                Ok(())
            }
        }
    }
}
