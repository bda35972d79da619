//! Has the host steer a GPU's loops and branches, as it does while another graph runs its own.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

/// A graph that has the GPU's turn. It keeps that until its executor sees it end, and that one's only
/// thread is busy, so the GPU is idle.
pub struct Holder {
    keep: Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Holder {
    /// The turn must be free.
    pub fn new(device: &Device) -> Result<Self> {
        let ((taken, is_taken), (keep, kept)) = (mpsc::channel(), mpsc::channel::<()>());
        let (mut x, executor) = (device.scalar(0)?, Executor::with_threads(1)?);
        // One thread starts them in this order, and polls only when it has nothing else to do.
        let mut flow = flow! {
            branch = if true { mark = fill(&mut x, 1u8); };
            busy = cpu((), move || {
                taken.send(()).expect("the caller waits");
                kept.recv().expect_err("nothing is sent");
            });
        }?;
        let thread = thread::spawn(move || executor.run(&mut flow));
        is_taken.recv().expect("the branch was launched");
        Ok(Self { keep, thread })
    }

    /// Returns once the turn is free.
    pub fn end(self) -> Result<()> {
        drop(self.keep);
        self.thread.join().expect("a run does not panic")
    }
}
