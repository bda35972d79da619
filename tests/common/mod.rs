//! What the tests share.

#![allow(dead_code, reason = "each test program uses a part")]

use std::fmt::Debug;
use std::process::{Command, Output};
use taskflow_rt::prelude::*;
use taskflow_rt::{Error, ErrorKind, Result, Running, Task};

/// The device under test. With the `gpu` feature, having no GPU is a failure.
#[cfg(feature = "gpu")]
pub(crate) fn device() -> Device {
    use std::sync::OnceLock;
    use taskflow_rt_suite::turn::Holder;

    static HOLDER: OnceLock<Holder> = OnceLock::new();
    let device = Device::gpu(0).expect("the `gpu` feature needs a GPU");
    if std::env::var_os(WITHOUT_TURN.0).is_some() {
        HOLDER.get_or_init(|| Holder::new(&device).unwrap());
    }
    device
}

#[cfg(not(feature = "gpu"))]
pub(crate) fn device() -> Device {
    Device::cpu()
}

/// With this in the environment, no graph of a test gets the GPU's turn, so the host steers them all.
pub(crate) const WITHOUT_TURN: (&str, &str) = ("TASKFLOW_TEST_WITHOUT_TURN", "1");

/// Runs a flow of this one task, which is named `task`.
pub(crate) fn run_task<H>(task: Task<'_, H>) -> Result<()> {
    let mut builder = FlowBuilder::new();
    builder.add("task", task.on(&device()));
    Executor::new().run(&mut builder.build()?)
}

/// Asserts that `result` is an error of this kind, whose message has all these parts.
#[track_caller]
pub(crate) fn expect_error<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected an error of the kind {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "`{part}` is not in: {error}");
    }
    error
}

/// Cancels a run, and asserts that this is what ends it.
#[track_caller]
pub(crate) fn expect_cancel<H>(running: Running<H>) {
    running.cancel();
    expect_error(running.wait().1, ErrorKind::Cancelled, &[]);
}

/// Lengths around every warp, block and tile, and around the switch to vectors.
pub(crate) const LENGTHS: [usize; 14] =
    [0, 1, 31, 33, 255, 256, 257, 4097, 65_535, 65_536, 65_537, 66_559, 70_001, 300_007];

/// Whether this process was started by [`run_alone`].
pub(crate) fn is_alone() -> bool {
    std::env::var_os("TASKFLOW_TEST_ALONE").is_some()
}

/// Runs one test of this program in a process of its own, and asserts that it passes.
#[track_caller]
pub(crate) fn run_alone(test: &str, environment: &[(&str, &str)]) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env("TASKFLOW_TEST_ALONE", "1");
    let output = command.envs(environment.iter().copied()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    output
}

/// The sm_90 PTX of each instance of a kernel in this program. `test` is any test that builds a flow.
pub(crate) fn ptx_of(kernel: &str, test: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    run_alone(test, &[("TASKFLOW_DUMP_PTX", folder.path().to_str().unwrap())]);
    let is_instance = |name: &str| {
        name.rsplit_once('_')
            .and_then(|(rest, _)| rest.rsplit_once('_'))
            .is_some_and(|(name, _)| name == kernel)
    };
    let modules: Vec<_> = std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap())
        .filter(|entry| {
            entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.ends_with(".sm_90.ptx") && is_instance(name))
        })
        .map(|entry| std::fs::read_to_string(entry.path()).unwrap())
        .collect();
    assert!(!modules.is_empty(), "no PTX for `{kernel}`");
    modules
}

/// Applies `function` on the device and on the host.
#[track_caller]
pub(crate) fn agrees<T, U, F>(inputs: &[T], function: F) -> Result<()>
where
    T: DeviceCopy + Debug,
    U: DeviceCopy + PartialEq + Debug,
    F: Fn(T) -> U + Copy + Send + Sync + 'static,
{
    let mut outputs = device().filled(inputs.len(), None)?;
    run_task(transform(&device().upload(inputs)?, &mut outputs, move |input| {
        Some(function(input))
    }))?;
    for (&input, output) in inputs.iter().zip(outputs.to_vec()?) {
        assert_eq!(output, Some(function(input)), "for {input:?}");
    }
    Ok(())
}

/// Seeded numbers of every magnitude.
pub(crate) fn words() -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..500).map(|i| rng.u64(..) >> (i % 64)).chain([0, 1, u64::MAX]).collect()
}
