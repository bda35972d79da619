//! Has the driver compile a flow's kernels side by side. One at a time, each takes tens of
//! milliseconds until the driver has it in its cache.

use super::tasks::Bound;
use crate::cuda::Gpu;
use crate::describe::Code;
use crate::ptx;
use crate::sync::lock;
use gpu_kernels::registry::KernelCode;
use std::collections::HashMap;
use std::sync::Mutex;
use std::thread;

fn unloaded(bound: &Bound) -> Option<(&'static Gpu, &'static KernelCode)> {
    let gpu = bound.device.as_ref()?.as_gpu()?;
    let Code::Rust(info) = &bound.arguments.kernel.as_ref()?.code else { return None };
    let code = ptx::find(info, true).ok()??;
    (!gpu.has_loaded(code)).then_some((gpu, code))
}

/// Errors are left for the tasks to meet again, under their own names.
pub(super) fn kernels(tasks: &[Bound]) {
    let keyed =
        tasks.iter().filter_map(unloaded).map(|(gpu, code)| ((gpu.number, code.key), (gpu, code)));
    let kernels: HashMap<_, _> = keyed.collect();
    if kernels.len() < 2 {
        return;
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(kernels.len());
    let queue = Mutex::new(kernels.into_values());
    let next = || lock(&queue).next();
    thread::scope(|scope| {
        for _ in 0..threads {
            let work = || std::iter::from_fn(next).for_each(|(gpu, code)| _ = gpu.function(code));
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
    });
}
