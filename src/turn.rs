//! Has the host steer a GPU's loops and branches, as it does while another graph runs its own.

use std::sync::mpsc;
use std::thread;
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

/// Takes the GPU's turn, which must be free, and keeps it until the result is dropped.
///
/// A graph keeps its turn until its executor sees it end. This one's only thread is busy, so the GPU is idle.
pub fn take_turn(device: &Device) -> Result<impl Sized + use<>> {
    let ((taken, is_taken), (keep, kept)) = (mpsc::channel(), mpsc::channel::<()>());
    let (mut x, executor) = (device.scalar(0)?, Executor::with_threads(1)?);
    let mut flow = flow! {
        branch = if true { mark = fill(&mut x, 1u8); };
        busy = cpu((), move || {
            taken.send(()).expect("the caller waits");
            kept.recv().expect_err("nothing is sent");
        });
    }?;
    thread::spawn(move || executor.run(&mut flow));
    is_taken.recv().expect("the branch was launched");
    Ok(keep)
}
