//! What `doctor` says of drivers, GPUs and cuBLAS, played by a stand-in library.

use crate::drivers::install;
use crate::project::Project;
use std::process::Command;
use taskflow_rt::prelude::*;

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
    let [new, old] = ["whole", "older"].map(|cfg| {
        let project = Project::new(&format!("doctor_{cfg}"), "");
        install(&project, cfg);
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
    let gpu = "GPU 0: Mock, compute capability 9.0, 1024 MiB, 65536 multiprocessors";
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
    let lacks = ["CUDA 12.2", "`ForeignModule::kernel`", "executor drives loops", "570", counted];
    examine(&old, "VERSION=12020", true, &lacks);

    let second = ["error    GPU 0: Mock has compute capability 6.0", "compiled for GPU 1", counted];
    examine(&new, "GPUS=2 FIRST_MAJOR=6", false, &second);
    examine(&new, "LOAD=221", false, &["error    kernels", "`patient", "(221)", uncounted]);
    let switches = ["unset `TASKFLOW_HOST_CONTROL`", "unset `TASKFLOW_BASELINE_PTX`"];
    examine(&new, "TASKFLOW_HOST_CONTROL=1 TASKFLOW_BASELINE_PTX=1", true, &switches);

    examine(&new, "TASKFLOW_CUBLAS=absent.so", true, &["warning  cuBLAS", "absent.so"]);
    examine(&new, "CUBLAS=11", false, &["error    cuBLAS: 11.1.2", "too old"]);
    examine(&new, "CREATE=1", false, &["error    cuBLAS", "NOT_INITIALIZED", "no newer than"]);
}
