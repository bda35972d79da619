//! One GPU and its context.

use super::driver::{self, call};
use crate::error::{Result, fail};
use crate::sync::lock;
use cudarc::driver::sys::{CUcontext, CUdevice_attribute as Attribute};
use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::sync::Mutex;

const OLDEST_CAPABILITY: (u32, u32) = (7, 5);

/// An open GPU. It stays open until the process ends.
pub(crate) struct Gpu {
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) capability: (u32, u32),
    pub(crate) memory: usize,
    pub(crate) multiprocessors: u32,
    /// The most shared memory of a block.
    pub(crate) max_shared_bytes: u32,
    /// Whether its graphs may have loops and branches.
    pub(crate) steers: bool,
    /// Whether it is given the PTX for compute capability 9.0.
    pub(crate) is_modern: bool,
    /// Whether a kernel of ours can be launched while the one before it ends.
    pub(super) overlaps_launches: bool,
    pub(super) context: CUcontext,
}

// SAFETY: any number of threads may use a context at once.
unsafe impl Sync for Gpu {}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Gpu {}

impl Hash for Gpu {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

impl Gpu {
    pub(crate) fn open(number: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());
        let count = driver::gpu_count()?;
        if number >= count {
            fail!(NoGpu, "there is no GPU {number}: the driver sees {count}");
        }
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.iter().find(|gpu| gpu.number == number) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(Self::query(number)?));
        open.push(gpu);
        Ok(gpu)
    }

    fn query(number: usize) -> Result<Self> {
        let (mut device, mut name, mut memory, mut context) =
            (0, [0u8; 256], 0, std::ptr::null_mut());
        // SAFETY: the driver has started, and each call is given a place of the size it writes.
        unsafe {
            call!(cuDeviceGet(&mut device, number as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
            call!(cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }
                .map(|()| value as u32)
        };
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let capability @ (major, minor) = (
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        if capability < OLDEST_CAPABILITY {
            fail!(
                Driver,
                "{name} has compute capability {major}.{minor}, but 7.5 is the least; use `Device::cpu()`"
            );
        }
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let max_shared_bytes =
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        // SAFETY: as above.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        let is_modern = capability >= (9, 0) && !is_set("TASKFLOW_BASELINE_PTX");
        let has_newer_graphs = driver::has_newer_graphs()?;
        Ok(Self {
            number,
            name,
            capability,
            memory,
            multiprocessors,
            max_shared_bytes,
            steers: has_newer_graphs && !is_set("TASKFLOW_HOST_CONTROL"),
            is_modern,
            overlaps_launches: has_newer_graphs && is_modern,
            context,
        })
    }

    /// Makes this GPU's context the current thread's.
    pub(super) fn enter(&self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }
}
