//! Loads a kernel's PTX, the first time that it is needed on a GPU.

use super::Gpu;
use super::driver::call;
use crate::error::{Error, Result};
use crate::sync::lock;
use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUjit_option};
use gpu_kernels::registry::KernelCode;
use once_cell::sync::Lazy;
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Mutex;

/// A loaded kernel. Its module is never unloaded.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(super) raw: CUfunction,
    /// The most threads in a block that its registers allow.
    pub(crate) max_threads: u32,
}

// SAFETY: any thread may use a function's handle.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Gpu {
    /// The kernel of a graph's signal node. It takes the address of the flag to set.
    pub(super) fn signal(&self) -> Result<Function> {
        const PTX: &str = include_str!("signal.ptx");
        self.function(&KernelCode {
            key: 0,
            type_name: "",
            size: 8,
            align: 8,
            entry: "signal",
            sm_75: PTX,
            sm_90: PTX,
        })
    }

    pub(crate) fn function(&self, code: &KernelCode) -> Result<Function> {
        static LOADED: Lazy<Mutex<HashMap<(usize, u64), Function>>> = Lazy::new(Mutex::default);
        let key = (self.number, code.key);
        if let Some(&function) = lock(&LOADED).get(&key) {
            return Ok(function);
        }
        // Compiling takes long, so it is done outside the lock, at the risk of doing it twice.
        let function = self.load(code)?;
        Ok(*lock(&LOADED).entry(key).or_insert(function))
    }

    fn load(&self, code: &KernelCode) -> Result<Function> {
        let baseline = std::env::var_os("TASKFLOW_BASELINE_PTX").is_some_and(|value| value == "1");
        let ptx = if self.capability >= (9, 0) && !baseline { code.sm_90 } else { code.sm_75 };
        let [ptx, entry] =
            [ptx, code.entry].map(|text| CString::new(text).expect("PTX holds no NUL"));

        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        let (mut module, mut raw, mut max_threads) = (null_mut(), null_mut(), 0);
        self.enter()?;
        // SAFETY: the texts end in NUL, and the options describe `log`.
        unsafe {
            call!(cuModuleLoadDataEx(
                &mut module,
                ptx.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
            .map_err(|error| {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Error::new(error.kind(), format!("cannot load `{}`: {error}\n{log}", code.entry))
            })?;
            call!(cuModuleGetFunction(&mut raw, module, entry.as_ptr()))?;
            call!(cuFuncGetAttribute(
                &mut max_threads,
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                raw
            ))?;
        }
        Ok(Function { raw, max_threads: max_threads as u32 })
    }
}
