//! Where kernels run.

use crate::cuda::{self, Gpu};
use crate::error::{ErrorKind, Result};
use crate::ptx;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A GPU, or the CPU standing in for one. A task runs on the device that its buffers are on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Device(pub(crate) Backend);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Backend {
    Cpu(usize),
    /// A CPU device that runs the algorithms' kernels.
    Emulator,
    Gpu(&'static Gpu),
}

/// What a device is and can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product name, or `CPU`.
    pub name: String,
    /// Major and minor; `None` for the CPU.
    pub compute_capability: Option<(u32, u32)>,
    /// Bytes of the device's own memory; `None` for the CPU.
    pub memory: Option<usize>,
    /// Streaming multiprocessors, or the CPU's hardware threads.
    pub multiprocessors: u32,
    /// The most threads in a block of a raw kernel.
    pub max_threads_per_block: u32,
    /// The most bytes of shared memory in a block, static and dynamic together.
    pub max_shared_bytes: u32,
}

/// The same on every GPU that we support. The CPU device keeps to it too.
pub(crate) const MAX_THREADS_PER_BLOCK: u32 = 1024;

/// That of compute capability 9.0.
pub(crate) const CPU_SHARED_BYTES: u32 = 227 << 10;

impl Device {
    /// GPU 0, or the CPU device where there is no NVIDIA driver or no GPU.
    ///
    /// # Errors
    ///
    /// If there is a driver, but it is broken or too old.
    pub fn auto() -> Result<Self> {
        Self::gpu(0).or_else(|error| {
            if error.kind() == ErrorKind::NoGpu { Ok(Self::cpu()) } else { Err(error) }
        })
    }

    /// The GPU with this number, as CUDA counts them.
    ///
    /// # Errors
    ///
    /// If there is no such GPU, or it or its driver is unusable.
    pub fn gpu(number: usize) -> Result<Self> {
        ptx::dump_if_asked()?;
        Gpu::open(number).map(|gpu| Self(Backend::Gpu(gpu)))
    }

    /// The number of GPUs; zero where there is no NVIDIA driver.
    ///
    /// # Errors
    ///
    /// If there is a driver, but it is broken or too old.
    pub fn gpu_count() -> Result<usize> {
        cuda::gpu_count()
            .or_else(|error| if error.kind() == ErrorKind::NoGpu { Ok(0) } else { Err(error) })
    }

    /// The CPU device, which runs kernels on the executor's threads.
    pub fn cpu() -> Self {
        Self(Backend::Cpu(0))
    }

    /// A further CPU device, whose buffers are kept apart as those of a second GPU would be.
    pub fn new_cpu() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Self(Backend::Cpu(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// A CPU device for tests. It runs the [algorithms](crate::algorithms) with the kernels of a
    /// GPU, thread by thread, so it is very slow, and they group their operands as on a GPU.
    pub fn emulator() -> Self {
        Self(Backend::Emulator)
    }

    pub(crate) fn emulates(&self) -> bool {
        self.0 == Backend::Emulator
    }

    /// An emulator shows, with no GPU, what the optimiser does on one.
    pub(crate) fn plans_as_gpu(&self) -> bool {
        self.is_gpu() || self.emulates()
    }

    /// Whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.as_gpu().is_some()
    }

    /// What this device is and can do.
    pub fn info(&self) -> DeviceInfo {
        let gpu = self.as_gpu();
        let cpu_threads =
            || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        DeviceInfo {
            name: gpu.map_or("CPU", |gpu| &gpu.name).to_owned(),
            compute_capability: gpu.map(|gpu| gpu.capability),
            memory: gpu.map(|gpu| gpu.memory),
            multiprocessors: gpu.map_or_else(cpu_threads, |gpu| gpu.multiprocessors),
            max_threads_per_block: MAX_THREADS_PER_BLOCK,
            max_shared_bytes: gpu.map_or(CPU_SHARED_BYTES, |gpu| gpu.max_shared_bytes),
        }
    }

    pub(crate) fn as_gpu(&self) -> Option<&'static Gpu> {
        match self.0 {
            Backend::Cpu(_) | Backend::Emulator => None,
            Backend::Gpu(gpu) => Some(gpu),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Backend::Cpu(number) => write!(f, "CPU device {number}"),
            Backend::Emulator => f.write_str("the emulator"),
            Backend::Gpu(gpu) => write!(f, "GPU {} ({})", gpu.number, gpu.name),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
