//! What `doctor` says of drivers, GPUs and cuBLAS, played by a stand-in library.

use crate::project::Project;
use std::collections::BTreeSet;
use std::process::Command;
use taskflow_rt::prelude::*;

/// Each variable has the default of a healthy machine.
const STAND_IN: &str = r#"
fn setting(name: &str, default: i32) -> i32 { std::env::var(name).map_or(default, |value| value.parse().unwrap()) }
#[no_mangle] extern "C" fn cuInit(_: u32) -> i32 { setting("INIT", 0) }
#[no_mangle] extern "C" fn cuDriverGetVersion(version: &mut i32) -> i32 { *version = setting("VERSION", 13000); 0 }
#[no_mangle] extern "C" fn cuGetErrorName(_: i32, _: usize) -> i32 { 1 }
#[no_mangle] extern "C" fn cuGetErrorString(_: i32, _: usize) -> i32 { 1 }
#[no_mangle] extern "C" fn cuDeviceGetCount(count: &mut i32) -> i32 { *count = setting("GPUS", 1); 0 }
#[no_mangle] extern "C" fn cuDeviceGet(device: &mut i32, number: i32) -> i32 { *device = number; 0 }
#[no_mangle] extern "C" fn cuDeviceGetName(name: &mut [u8; 5], _: i32, _: i32) -> i32 { *name = *b"Mock\0"; 0 }
#[no_mangle] extern "C" fn cuDeviceTotalMem_v2(bytes: &mut usize, _: i32) -> i32 { *bytes = 1 << 30; 0 }
#[no_mangle] extern "C" fn cuDeviceGetAttribute(value: &mut i32, which: i32, device: i32) -> i32 {
    *value = match (which, device) { (75, 0) => setting("MAJOR", 9), (75, _) => 8, (76, _) => 0, _ => 64 };
    0
}
#[no_mangle] extern "C" fn cuModuleLoadDataEx() -> i32 { setting("LOAD", 0) }
#[no_mangle] extern "C" fn cuFuncGetAttribute(value: &mut i32, which: i32, _: usize) -> i32 {
    *value = match which { 3 => 24, 4 => 37, _ => 0 };
    0
}
#[no_mangle] extern "C" fn cublasGetProperty(which: i32, value: &mut i32) -> i32 {
    *value = if which == 0 { setting("CUBLAS", 13) } else { which };
    0
}
#[no_mangle] extern "C" fn cublasCreate_v2() -> i32 { setting("CREATE", 0) }
#[no_mangle] extern "C" fn cublasGetStatusName(_: i32) -> *const u8 { b"NOT_INITIALIZED\0".as_ptr() }
"#;

/// The stand-in, in which every other function that the runtime names, but `lacking`, does nothing.
fn stand_in(lacking: &str) -> String {
    let words = include_str!("../../taskflow-rt/src/cuda/driver.rs")
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_wanted = |word: &&str| {
        word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
            && !STAND_IN.contains(&format!("fn {word}("))
            && *word != lacking
    };
    BTreeSet::from_iter(words.filter(is_wanted)).iter().fold(STAND_IN.to_owned(), |text, name| {
        text + &format!("#[no_mangle] extern \"C\" fn {name}() -> i32 {{ 0 }}\n")
    })
}

#[kernel]
fn patient(x: &mut u32) {
    *x += 1;
}

/// The test below runs this one with each stand-in.
#[test]
fn prints_its_report() -> taskflow_rt::Result<()> {
    let _task = patient(&mut Device::cpu().zeros(1)?);
    let diagnosis = taskflow_rt::doctor();
    println!("{diagnosis}\nhealthy: {}", diagnosis.is_healthy());
    Ok(())
}

#[test]
fn each_problem_is_a_finding_with_advice() {
    let [new, old] =
        [("doctor_new", ""), ("doctor_old", "cuFuncGetParamInfo")].map(|(name, lacking)| {
            let project = Project::new(name, "");
            let mut rustc = Command::new("rustc");
            rustc.args(["--crate-type=cdylib", "stand_in.rs", "-o", "libcuda.so"]);
            project.write("stand_in.rs", &stand_in(lacking)).run(&mut rustc).expect(true, &[]);
            project
        });
    let examine = |project: &Project, settings: &str, healthy: bool, parts: &[&str]| {
        let mut program = Command::new(std::env::current_exe().unwrap());
        program.args(["doctor::prints_its_report", "--exact", "--nocapture"]);
        program.env_clear().env("LD_LIBRARY_PATH", project.path(""));
        program.env("TASKFLOW_CUBLAS", project.path("libcuda.so"));
        program.envs(settings.split(' ').filter_map(|setting| setting.split_once('=')));
        project
            .run(&mut program)
            .expect(true, &[&format!("healthy: {healthy}")])
            .expect(true, parts)
    };

    let (counted, uncounted) = ("37      24       0  patient", "-       -       0  patient");
    let gpu = "GPU 0: Mock, compute capability 9.0, 1024 MiB, 64 multiprocessors";
    let said = examine(&new, "", true, &["driver: CUDA 13.0", gpu, "cuBLAS: 13.1.2", counted]);
    assert!(!said.text.contains("->"), "{}", said.text);

    for no_gpu in ["INIT=100", "INIT=34", "GPUS=0"] {
        examine(
            &new,
            no_gpu,
            true,
            &["warning  driver", "-> `Device::auto()` is the CPU", uncounted],
        );
    }
    examine(&new, "INIT=803", false, &["error    driver: cuInit failed", "reboot", uncounted]);
    examine(&new, "VERSION=11080", false, &["error    driver", "too old: it has CUDA 11.8"]);
    let lacks = ["CUDA 12.2", "`ForeignModule::kernel`", "host drives loops", "570", counted];
    examine(&old, "VERSION=12020", true, &lacks);

    let second = ["error    GPU 0: Mock has compute capability 6.0", "compiled for GPU 1", counted];
    examine(&new, "GPUS=2 MAJOR=6", false, &second);
    examine(&new, "LOAD=221", false, &["error    kernels", "`patient", "(221)", uncounted]);
    let switches = ["unset `TASKFLOW_HOST_CONTROL`", "unset `TASKFLOW_BASELINE_PTX`"];
    examine(&new, "TASKFLOW_HOST_CONTROL=1 TASKFLOW_BASELINE_PTX=1", true, &switches);

    examine(&new, "TASKFLOW_CUBLAS=absent.so", true, &["warning  cuBLAS", "absent.so"]);
    examine(&new, "CUBLAS=11", false, &["error    cuBLAS: 11.1.2", "too old"]);
    examine(&new, "CREATE=1", false, &["error    cuBLAS", "NOT_INITIALIZED", "no newer than"]);
}
