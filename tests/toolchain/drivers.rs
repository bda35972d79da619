//! Drivers that are absent, old or broken, played by a stand-in library.

use crate::project::Project;
use std::process::Command;

const STAND_IN: &str = r#"
fn setting(name: &str) -> i32 { std::env::var(name).unwrap().parse().unwrap() }
#[no_mangle] extern "C" fn cuInit(_: u32) -> i32 { setting("INIT") }
#[no_mangle] extern "C" fn cuDriverGetVersion(version: &mut i32) -> i32 { *version = setting("VERSION"); 0 }
#[no_mangle] extern "C" fn cuGetErrorName(_: i32, _: usize) -> i32 { 1 }
#[no_mangle] extern "C" fn cuGetErrorString(_: i32, _: usize) -> i32 { 1 }
"#;

const PROGRAM: &str = r#"
use taskflow_rt::prelude::*;
fn main() -> taskflow_rt::Result<()> {
    println!("gpu: {:?}\nauto: {:?}", Device::gpu(0), Device::auto());
    let mut x = Device::cpu().zeros(1)?;
    Executor::new().run(&mut flow! { fill = fill(&mut x, 7u8); }?)?;
    println!("cpu: {:?}", x.to_vec()?);
    Ok(())
}
"#;

#[test]
fn a_bad_driver_is_an_error_and_the_cpu_device_still_runs() {
    let project = Project::new("driven", "");
    project
        .write("src/main.rs", PROGRAM)
        .write("stand_in.rs", STAND_IN)
        .cargo("build")
        .expect(true, &[]);
    project
        .run(Command::new("rustc").args(["--crate-type=cdylib", "stand_in.rs", "-o", "libcuda.so"]))
        .expect(true, &[]);

    let (the_cpu, an_error) = ("auto: Ok(CPU device 0)", "auto: Err(");
    for (init, version, cause, auto) in [
        ("100", "13000", "(100)", the_cpu),
        ("34", "13000", "stub", the_cpu),
        ("803", "13000", "cuInit failed", an_error),
        ("0", "11080", "too old: it has CUDA 11.8; update it", an_error),
        ("0", "13000", "lacks `cuDeviceGetCount`", an_error),
    ] {
        let mut program = Command::new(project.debug_executable());
        program.env("LD_LIBRARY_PATH", project.path("")).env("INIT", init).env("VERSION", version);
        project.run(&mut program).expect(true, &["gpu: Err(", cause, auto, "cpu: [7]"]);
    }
}
