//! Has a GPU run one graph with conditional nodes at a time.
//!
//! With driver 580 on an H100, several such graphs in flight at once can end the context with
//! `CUDA_ERROR_LAUNCH_FAILED`, in plain CUDA too. It does not help to launch or to upload them in turn.

use super::Gpu;
use crate::sync::lock;
use std::sync::Mutex;

/// The numbers of the GPUs whose turn is taken.
static TAKEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// The right to have such a graph in flight on the GPU of this number.
pub(crate) struct Turn(usize);

impl Turn {
    /// `None` if another graph has it. That may be for ever, so there is no way to wait.
    pub(crate) fn take(gpu: &Gpu) -> Option<Self> {
        let mut taken = lock(&TAKEN);
        (!taken.contains(&gpu.number)).then(|| {
            taken.push(gpu.number);
            Self(gpu.number)
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&TAKEN).retain(|&gpu| gpu != self.0);
    }
}
