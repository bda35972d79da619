//! Reports on the driver, the GPUs, cuBLAS and this program's kernels, and says what to do about each
//! problem. It fails only if something is broken: having no GPU is a warning.

use std::process::ExitCode;

/// Something for the report to list. Call `doctor` in your own program to see your kernels.
#[taskflow_rt::kernel]
pub fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

fn main() -> ExitCode {
    let diagnosis = taskflow_rt::doctor();
    println!("{diagnosis}");
    if diagnosis.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
