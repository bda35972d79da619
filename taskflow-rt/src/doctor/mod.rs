//! Examines the machine and the program.

mod diagnosis;

pub use diagnosis::{Diagnosis, Finding, KernelReport, Severity};

use crate::cuda::{self, Gpu};
use crate::error::{ErrorKind, Result};
use crate::flow::FlowBuilder;
use crate::profile;
use gpu_kernels::registry;
use std::collections::BTreeMap;
use std::fmt::Display;

const GET_A_GPU: &str = "`Device::auto()` is the CPU device. For a GPU, see that `nvidia-smi` lists it, that \
    `CUDA_VISIBLE_DEVICES` does not hide it, and that a container is given it (`--gpus all`)";
const MEND_THE_DRIVER: &str = "install NVIDIA's driver 570 or later and reboot, and see that no other \
    libcuda is on `LD_LIBRARY_PATH`. Until then use `Device::cpu()`";

/// Examines the driver, the GPUs, cuBLAS, the environment variables and this program's kernels, and
/// says what to do about each problem.
///
/// It never fails: whatever is missing or broken is a finding. It opens every GPU, and has the first
/// usable one compile every kernel, which takes a while unless the driver has them in its cache.
///
/// ```
/// println!("{}", taskflow_rt::doctor());
/// ```
pub fn doctor() -> Diagnosis {
    let mut diagnosis = Diagnosis { findings: Vec::new(), kernels: Vec::new() };
    let count = diagnosis.examine_driver().unwrap_or_else(|error| {
        match error.kind() {
            ErrorKind::NoGpu => diagnosis.warn("driver", error, GET_A_GPU),
            _ => diagnosis.fail("driver", error, MEND_THE_DRIVER),
        }
        0
    });
    let gpus = Vec::from_iter((0..count).filter_map(|number| diagnosis.examine_gpu(number)));
    diagnosis.examine_cublas(gpus.first().copied());
    diagnosis.examine_kernels(gpus.first().copied());
    // Building a flow reads the other variables that can be wrong.
    for error in [FlowBuilder::new().build().err(), profile::check_trace().err()].iter().flatten() {
        diagnosis.fail("settings", error, "mend or unset that variable: no flow can run");
    }
    diagnosis
}

impl Diagnosis {
    fn add(
        &mut self,
        severity: Severity,
        subject: &str,
        message: impl Display,
        advice: Option<&str>,
    ) {
        let (subject, message) = (subject.to_owned(), message.to_string());
        self.findings.push(Finding {
            severity,
            subject,
            message,
            advice: advice.map(str::to_owned),
        });
    }

    fn note(&mut self, subject: &str, message: impl Display) {
        self.add(Severity::Ok, subject, message, None);
    }

    fn warn(&mut self, subject: &str, message: impl Display, advice: &str) {
        self.add(Severity::Warning, subject, message, Some(advice));
    }

    fn fail(&mut self, subject: &str, message: impl Display, advice: &str) {
        self.add(Severity::Error, subject, message, Some(advice));
    }

    /// Counts the GPUs.
    fn examine_driver(&mut self) -> Result<usize> {
        let count = cuda::gpu_count()?;
        self.note("driver", cuda::cuda_release()?);
        if let Err(error) = cuda::require_parameter_sizes() {
            self.warn("driver", error, "only `ForeignModule::kernel` needs it");
        }
        if !cuda::has_newer_graphs()? {
            self.warn(
                "driver",
                "it lacks some kinds of graph node and edge, so the executor drives loops and branches, \
                 and no launch overlaps the kernel before it",
                "update it to 570 (CUDA 12.8) or later for speed; results are the same",
            );
        }
        if count == 0 {
            self.warn("driver", "it sees no GPU", GET_A_GPU);
        }
        Ok(count)
    }

    /// `None` if it is unusable.
    fn examine_gpu(&mut self, number: usize) -> Option<&'static Gpu> {
        let subject = &format!("GPU {number}");
        let advice = "if it is not too old, see in `nvidia-smi` whether it is full, reserved or has \
            failed; `CUDA_VISIBLE_DEVICES` can leave it out";
        let gpu = Gpu::open(number).inspect_err(|error| self.fail(subject, error, advice)).ok()?;
        let Gpu { name, capability: (major, minor), memory, multiprocessors, .. } = gpu;
        self.note(
            subject,
            format_args!(
                "{name}, compute capability {major}.{minor}, {} MiB, {multiprocessors} multiprocessors",
                memory >> 20
            ),
        );
        if !gpu.steers && matches!(cuda::has_newer_graphs(), Ok(true)) {
            let message = "the executor drives its loops and branches";
            self.warn(subject, message, "unset `TASKFLOW_HOST_CONTROL` for speed");
        }
        if !gpu.is_modern && *major >= 9 {
            let message = "it is given the PTX for older GPUs";
            self.warn(subject, message, "unset `TASKFLOW_BASELINE_PTX` for speed");
        }
        Some(gpu)
    }

    #[cfg(not(feature = "blas"))]
    fn examine_cublas(&mut self, _: Option<&'static Gpu>) {
        self.note("cuBLAS", "not needed, since the feature `blas` is off");
    }

    #[cfg(feature = "blas")]
    fn examine_cublas(&mut self, gpu: Option<&'static Gpu>) {
        let (file, [major, minor, patch]) = match cuda::Cublas::version() {
            Ok(found) => found,
            Err(error) => return self.warn("cuBLAS", error, "only `blas` tasks on a GPU need it"),
        };
        let found = format!("{major}.{minor}.{patch}, from `{file}`");
        let advice = "install cuBLAS 12 or 13, no newer than the driver's CUDA, or set \
            `TASKFLOW_CUBLAS` to such a file";
        if major < 12 {
            return self.fail("cuBLAS", format_args!("{found}, is too old"), advice);
        }
        match gpu.map(cuda::Cublas::new) {
            Some(Err(error)) => {
                self.fail("cuBLAS", format_args!("{found}, does not start: {error}"), advice);
            }
            _ => self.note("cuBLAS", found),
        }
    }

    fn examine_kernels(&mut self, gpu: Option<&'static Gpu>) {
        for code in registry::crates().filter(|code| !code.missing.is_empty()) {
            let message = format!("crate `{}` was built without PTX: {}", code.name, code.missing);
            if code.supported {
                self.fail("kernels", message, "mend that and build again: its kernels cannot run");
            } else {
                self.warn(
                    "kernels",
                    message,
                    "use `Device::cpu()`, or build on and for 64-bit Linux",
                );
            }
        }
        // Several crates may have the same instance.
        let kernels = registry::crates().flat_map(|code| code.kernels);
        let kernels = BTreeMap::from_iter(kernels.map(|code| ((code.entry, code.key), code)));
        let mut refusals = Vec::new();
        for code in kernels.into_values() {
            let needs = gpu.and_then(|gpu| {
                gpu.thread_needs(code).map_err(|error| refusals.push((code.entry, error))).ok()
            });
            self.kernels.push(KernelReport {
                name: code.entry.to_owned(),
                type_name: code.type_name.to_owned(),
                shared_bytes: code.shared_bytes,
                registers: needs.map(|[registers, _]| registers),
                local_bytes: needs.map(|[_, local_bytes]| local_bytes),
            });
        }

        let count = self.kernels.len();
        match (gpu, refusals.first()) {
            (_, Some((entry, error))) => self.fail(
                "kernels",
                format_args!("{} of {count} do not compile, among them `{entry}`: {error}", refusals.len()),
                "see that the driver's libnvidia-ptxjitcompiler is installed and `CUDA_DISABLE_PTX_JIT` \
                 is unset; otherwise report it, with the file that `TASKFLOW_DUMP_PTX` writes",
            ),
            _ if registry::crates().next().is_none() => self.warn(
                "kernels",
                "no crate in this program has made PTX",
                "if it has kernel tasks, write `taskflow_rt::kernels!();` once in the crate that makes them",
            ),
            (Some(gpu), None) => {
                self.note("kernels", format_args!("{count} embedded, and compiled for GPU {}", gpu.number));
            }
            (None, None) => {
                self.note("kernels", format_args!("{count} embedded; counting their registers needs a GPU"));
            }
        }
    }
}
