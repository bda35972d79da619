//! Drivers that are absent, old or broken, played by a stand-in library.

use crate::project::{Project, Said, program};
use std::{collections::HashMap, process::Command};

/// With an argument, it makes so many flows, and tells what they leave behind.
const PROGRAM: &str = r#"
use std::env::var;
use taskflow_rt::{ForeignModule, Optimiser, Result, algorithms::reduce, capture, prelude::*};

fn work(device: &Device) -> Result<()> {
    let (mut host, mut x) = (Host::from(vec![1u32; 20_000]), device.zeros::<u32>(20_000)?);
    let (mut sum, executor) = (device.scalar(0)?, Executor::with_threads(1)?);
    let mut flag = device.scalar(0)?;
    let mut flow = flow! {
        #![infer_edges]
        up = copy(&host, &mut x);
        passes = repeat 2 {
            set = fill(&mut x, 2);
            sum = reduce(&x, &mut sum, 0, |a, b| a + b);
        };
        down = copy(&x, &mut host);
        // A second graph, which is launched while the first has the turn.
        pause = cpu((), || ());
        choose = if true { mark = fill(&mut flag, 1u8); };
        pause -> choose;
    }?;
    // Another thread's calls would come in any order.
    flow.set_optimiser(Optimiser::Off);
    executor.run(&mut flow)?;
    flow.mark.set_value(2);
    flow.set.set_value(3);
    executor.run(&mut flow)?;
    flow.set_optimiser(Optimiser::Eager);
    executor.run(&mut flow)?;
    flow.down.set_destination(&mut Host::zeros(20_000)?);
    executor.run(&mut flow)?;
    x.to_vec().map(drop)
}

fn share(device: &Device) -> Result<()> {
    let (owner, executor) = (device.zeros::<u32>(4)?, Executor::with_threads(1)?);
    let mut x = unsafe { device.import(owner.as_ptr()?.cast_mut(), 4, owner) }?;
    let module = ForeignModule::from_ptx(device, "")?;
    let mut flow = flow! {
        foreign = unsafe { module.kernel::<()>("foreign")?.task(Launch::covering(1, 1), ()) };
        library = unsafe { capture(&mut x, |_, _| Ok(())) };
    }?;
    flow.set_optimiser(Optimiser::Off);
    unsafe { executor.run_after_stream(&mut flow, device, std::ptr::null_mut()) }?;
    flow.library.set_args(&mut device.zeros(4)?);
    executor.run(&mut flow)?;
    flow.set_timed(true);
    executor.run(&mut flow)
}

fn main() -> Result<()> {
    let work = |gpu: Device| work(&gpu).and_then(|()| if var("OLDER").is_ok() { Ok(()) } else { share(&gpu) });
    println!("gpu: {:?}\nauto: {:?}", Device::gpu(0), Device::auto());
    println!("work: {:?}", Device::gpu(0).and_then(work).map_err(|error| (error.kind(), error)));
    let mut x = Device::cpu().zeros(1)?;
    Executor::new().run(&mut flow! { fill = fill(&mut x, 7u8); }?)?;
    println!("cpu: {:?}", x.to_vec()?);

    let driver = unsafe { libloading::Library::new("libcuda.so") }.unwrap();
    let read = |name: &str| unsafe { driver.get::<extern "C" fn() -> isize>(name) }.unwrap()();
    println!("live: {}", read("live"));
    if let Some(count) = std::env::args().nth(1) {
        let before = (read("live"), read("launches"));
        (0..count.parse().unwrap()).try_for_each(|_: u32| work(Device::gpu(0)?))?;
        println!("left: {}, launches: {}.", read("live") - before.0, read("launches") - before.1);
    }
    Ok(())
}
"#;

/// Builds the stand-in as the project's `libcuda.so`.
pub(crate) fn install(project: &Project, cfg: &str) {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--cfg", cfg, "stand_in.rs"]);
    project.write("stand_in.rs", include_str!("stand_in.rs"));
    project.run(rustc.args(["-o", "libcuda.so"])).expect(true, &[]);
}

struct Driven(Project);

impl Driven {
    /// Whatever the driver does, the program must end well, and its CPU device must work.
    #[track_caller]
    fn run(&self, settings: &[(&str, &str)], arguments: &[&str], parts: &[&str]) -> Said {
        let mut program = Command::new(self.0.debug_executable());
        program
            .env("LD_LIBRARY_PATH", self.0.path(""))
            .envs(settings.iter().copied())
            .args(arguments);
        let said = self.0.run(&mut program).expect(true, parts).expect(true, &["cpu: [7]"]);
        assert!(!said.text.contains("panicked"), "{}", said.text);
        said
    }
}

#[test]
fn a_bad_driver_is_an_error_and_the_cpu_device_still_runs() {
    let project = Project::new("driven", "libloading = '0.9'");
    project.write("src/main.rs", PROGRAM);
    project.cargo("build").expect(true, &[]);
    let driven = Driven(project);

    install(&driven.0, "broken");
    let (the_cpu, an_error) = ("auto: Ok(CPU device 0)", "auto: Err(");
    for (setting, cause, auto) in [
        (("INIT", "100"), "(100)", the_cpu),
        (("INIT", "34"), "stub", the_cpu),
        (("INIT", "803"), "cuInit failed", an_error),
        (("VERSION", "11080"), "too old: it has CUDA 11.8; update it", an_error),
        (("VERSION", "13000"), "lacks `cuDeviceGetCount`", an_error),
    ] {
        driven.run(&[setting], &[], &["gpu: Err(", cause, auto]);
    }

    // Without the newer functions, the executor drives the loop.
    install(&driven.0, "older");
    driven.run(&[("OLDER", "1")], &[], &["work: Ok"]);

    install(&driven.0, "whole");
    // Each of the four runs launches the first graph whole, and the second in two pieces. Sharing
    // has three runs of one graph.
    driven.run(&[], &["100"], &["work: Ok", "left: 0, launches: 1500."]);
    let no_room = [("FAIL", "cuMemHostRegister_v2"), ("NTH", "0"), ("STATUS", "2")];
    driven.run(&no_room, &["1"], &["work: Err((OutOfMemory, task `", "launches: 15."]);
    each_call_fails_in_turn(&driven);
}

/// What the driver still had after the work. Some of that is kept for the next flow.
fn live(said: &Said) -> isize {
    said.text.lines().find_map(|line| line.strip_prefix("live: ")?.parse().ok()).unwrap()
}

/// Calls are counted by function, since a slow run adds those of a thread that sleeps on a graph.
fn each_call_fails_in_turn(driven: &Driven) {
    let (all, mut counts) = (driven.run(&[("LIST", "1")], &[], &[]), HashMap::new());
    let calls = Vec::from_iter(all.text.lines().filter_map(|line| line.strip_prefix("calling ")));
    assert!(calls.len() > 100, "{}", all.text);
    for name in calls {
        let number = counts.entry(name).and_modify(|count| *count += 1).or_insert(0).to_string();
        let said = driven.run(&[("FAIL", name), ("NTH", &number)], &[], &[]);
        // An update that fails makes the graph anew, as does a captured kernel that cannot be
        // identified. A drop has nobody to tell.
        let absorbed =
            ["SetParams", "KernelNodeGet", "Destroy", "Free", "Unregister", "SetCurrent", "Unload"];
        let is_absorbed = absorbed.iter().any(|part| name.contains(part));
        // The first compilation only wakes the driver's compiler, and nothing uses its result.
        let is_warm_up = name.starts_with("cuLink") && number == "0";
        let named = format!(
            "{} failed",
            name.trim_end_matches("_v2").replace("cuStreamQuery", "the graph")
        );
        let is_named = said.text.replace("_v2", "").contains(&named);
        assert!(is_absorbed || is_warm_up || is_named, "{name}: {}", said.text);
        assert!(is_absorbed || live(&said) <= live(&all), "{name} leaks: {}", said.text);
        if name.starts_with("cuMemHostRegister") {
            said.expect(true, &["task `", "cannot pin 80000 bytes"]);
        }

        let said = driven.run(&[("FAIL", name), ("NTH", &number), ("STICKY", "1")], &[], &[]);
        assert!(is_absorbed || said.text.contains("work: Err("), "{}", said.text);
    }
}

/// It stands for any platform that cannot make PTX.
#[test]
fn without_a_back_end_for_ptx_only_the_cpu_device_runs_kernels() {
    const NO_TARGETS: &str = r#"
        #[unsafe(no_mangle)]
        extern "C" fn LLVMGetTargetFromTriple(_: usize, _: usize, why: &mut *const i8) -> i32 {
            *why = c"no such target".as_ptr().cast();
            1
        }"#;
    let mut project = Project::new("unsupported", "");
    project.write("src/main.rs", &program("x0 + 1").replace("cpu()", "auto()?"));
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "llvm.rs"]);
    project.write("llvm.rs", NO_TARGETS).run(&mut rustc).expect(true, &[]);
    project.wrap_rustc(r#"LD_PRELOAD=./libllvm.so exec "$@""#).cargo("build").expect(true, &[]);

    install(&project, "whole");
    for (gpus, parts) in
        [("0", ["Ok([2, 3])"; 2]), ("1", ["`bump` has no PTX", "no NVPTX back end"])]
    {
        let mut program = Command::new(project.debug_executable());
        program.env("LD_LIBRARY_PATH", project.path("")).env("GPUS", gpus);
        project.run(&mut program).expect(true, &parts);
    }
}
