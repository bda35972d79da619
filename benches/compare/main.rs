//! Times taskflow-rt and its peers in turn, and prints the ratios. `benches/run` starts it.
//!
//! Usage: `compare [--json] [--peers FOLDER] [CASE_PREFIX..]`

mod algorithms;
mod blas;
mod costs;
mod cpu;
mod fibonacci;
mod flows;
mod gpu;
mod graph;
mod kernels;
mod loops;
mod measure;
mod pipeline;
mod pool;
mod report;
mod scale;
mod shapes;
mod startup;
mod work;

use measure::Bench;
use std::process::ExitCode;
use taskflow_rt::{BoxError, Device};

fn run() -> Result<(), BoxError> {
    let (mut json, mut peers, mut prefixes) = (false, "target/peers".to_owned(), Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--json" => json = true,
            "--peers" => peers = arguments.next().ok_or("`--peers` needs a folder")?,
            "--first-launch" => {
                let kernels = arguments.next().ok_or("`--first-launch` needs a count")?.parse()?;
                return startup::first_launch(&Device::auto()?, kernels);
            }
            "--bench" => {} // Cargo adds it.
            option if option.starts_with('-') => {
                return Err(format!("unknown option `{option}`").into());
            }
            _ => prefixes.push(argument),
        }
    }

    let device = if cfg!(feature = "gpu") { Device::gpu(0)? } else { Device::auto()? };
    let bench = Bench {
        report: report::Report::start(json, device.info().name),
        peers: peers.into(),
        prefixes,
        failures: Default::default(),
    };
    if device.is_gpu() {
        gpu::cases(&bench, &device)?;
        kernels::cases(&bench, &device)?;
        loops::cases(&bench, &device)?;
        flows::cases(&bench, &device);
        algorithms::gpu::cases(&bench, &device);
        blas::cases(&bench, &device)?;
        startup::cases(&bench)?;
    } else {
        eprintln!("There is no GPU, so only the CPU cases run.");
    }
    cpu::cases(&bench)?;
    algorithms::cpu::cases(&bench);
    shapes::cases(&bench)?;
    fibonacci::cases(&bench)?;
    pipeline::cases(&bench)?;
    if bench.wants("cost") || bench.wants("scale") {
        bench.report.start_figures();
    }
    costs::cases(&bench, &device)?;
    flows::costs::cases(&bench, &device)?;
    scale::cases(&bench)?;
    bench.verdict()
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
