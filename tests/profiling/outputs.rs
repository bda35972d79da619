//! What other programs read. Each test runs its flows in a process of its own.

use crate::common::{device, expect_error, is_alone, run_alone};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Optimiser, Result};

const AWKWARD: &str = "a \"quoted\" \\ <b>&amp;</b>\nline\0\u{2028}é";

/// A task with an awkward name, and then two branches on the device.
fn run_sample() -> Result<()> {
    let (mut x, mut y) = (device().zeros::<u32>(1)?, device().zeros::<u32>(1)?);
    let mut builder = FlowBuilder::new();
    let first = builder.add(AWKWARD, cpu((), || tracing::info!("from the task")));
    let passes = flow! { passes = repeat 3 { add = for_each(&mut x, |x| *x += 1); }; }?;
    let (inner, set) = (builder.add("inner", nest(&passes)), builder.add("set", fill(&mut y, 1)));
    builder.precede(&first, &inner);
    builder.precede(&first, &set);
    let mut flow = builder.build()?;
    flow.set_optimiser(Optimiser::Off);
    Executor::with_threads(2)?.run(&mut flow)
}

fn events(path: &Path) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn traced(test: &str, path: &Path) -> String {
    let output = run_alone(test, &[("TASKFLOW_TRACE", path.to_str().unwrap())]);
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Each span's row has a name and so has its group, and no two spans of a row overlap.
#[track_caller]
fn check_rows(events: &[Value]) {
    let is_named = |what: &str, key: &str, span: &Value| {
        events.iter().any(|event| event["name"] == what && event[key] == span[key])
    };
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for span in events.iter().filter(|event| event["ph"] == "X") {
        let [start, length] =
            ["ts", "dur"].map(|key| (span[key].as_f64().unwrap() * 1000.0).round() as u64);
        let row = rows.entry(span["tid"].as_u64().unwrap()).or_insert_with(|| {
            assert!(is_named("process_name", "pid", span) && is_named("thread_name", "tid", span));
            Vec::new()
        });
        row.extend([start, start + length]);
    }
    assert!(!rows.is_empty() && rows.values().all(|row| row.is_sorted()));
}

#[test]
fn the_trace_has_each_task_under_its_name_on_its_threads_or_its_gpus_rows() -> Result<()> {
    if is_alone() {
        return run_sample().and_then(|()| run_sample());
    }
    let folder = tempfile::tempdir().unwrap();
    let test = "outputs::the_trace_has_each_task_under_its_name_on_its_threads_or_its_gpus_rows";
    traced(test, &folder.path().join("trace-%p.json"));
    let path = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    assert!(path.file_stem().unwrap().to_str().unwrap()[6..].parse::<u32>().is_ok());

    let events = events(&path);
    check_rows(&events);
    let groups_of = |name: &str| -> Vec<&str> {
        let group = |span: &Value| {
            let names = |event: &&Value| event["name"] == "process_name";
            let group = events.iter().filter(names).find(|event| event["pid"] == span["pid"]);
            group.unwrap()["args"]["name"].as_str().unwrap()
        };
        events.iter().filter(|event| event["name"] == name).map(group).collect()
    };
    let on_device = if device().is_gpu() { device().to_string() } else { "CPU".to_owned() };
    assert_eq!(groups_of("run"), ["Runs"; 2]);
    assert_eq!(groups_of(AWKWARD), ["CPU"; 2]);
    assert_eq!(groups_of("inner/passes/add"), [&on_device; 6]);
    assert_eq!(groups_of("set"), [&on_device; 2]);
    assert_eq!(groups_of("inner/passes").len(), 2);
    Ok(())
}

/// Some 200 MB of trace, in one run.
fn run_at_length() -> Result<()> {
    let mut body = FlowBuilder::new();
    body.add("x".repeat(10_000), cpu((), || ()));
    let body = body.build()?;
    Executor::new().run(&mut flow! { long = repeat 20_000 { pass = nest(&body); }; }?)
}

#[test]
fn a_long_trace_keeps_to_two_files_that_are_each_whole() -> Result<()> {
    if is_alone() {
        return run_at_length();
    }
    let folder = tempfile::tempdir().unwrap();
    let [new, old] = ["trace.json", "trace.old.json"].map(|name| folder.path().join(name));
    traced("outputs::a_long_trace_keeps_to_two_files_that_are_each_whole", &new);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
    for path in [&new, &old] {
        assert!(path.metadata().unwrap().len() < 65 << 20);
        check_rows(&events(path));
    }
    assert_eq!(events(&new).last().unwrap()["name"], "run");
    Ok(())
}

#[test]
fn a_trace_that_cannot_be_created_fails_each_run_with_the_reason() -> Result<()> {
    if is_alone() {
        let executor = Executor::new();
        let (path, cause) =
            (std::env::var("TASKFLOW_TRACE").unwrap(), std::env::var("CAUSE").unwrap());
        let parts = [&*path, &*cause, "set TASKFLOW_TRACE to a file that can be written"];
        let mut flow = flow! { nothing = cpu((), || ()); }?;
        expect_error(executor.run(&mut flow), ErrorKind::Io, &parts);
        expect_error(executor.spawn(flow).wait().1, ErrorKind::Io, &parts);
        expect_error(executor.submit("six", (), || Ok(6)).wait(), ErrorKind::Io, &parts);
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    for (name, cause) in [("missing/trace.json", "No such file"), ("", "not a regular file")] {
        run_alone(
            "outputs::a_trace_that_cannot_be_created_fails_each_run_with_the_reason",
            &[("TASKFLOW_TRACE", folder.path().join(name).to_str().unwrap()), ("CAUSE", cause)],
        );
    }
    Ok(())
}

#[test]
fn a_trace_that_fails_later_says_so_once_and_the_runs_go_on() -> Result<()> {
    if is_alone() {
        return run_at_length().and_then(|()| run_sample());
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("trace.old.json")).unwrap();
    let path = folder.path().join("trace.json");
    let said = traced("outputs::a_trace_that_fails_later_says_so_once_and_the_runs_go_on", &path);
    assert_eq!(said.matches("trace.json` ends here: Is a directory").count(), 1, "{said}");
    check_rows(&events(&path));
    Ok(())
}

#[test]
fn tracing_has_the_tasks_within_the_callers_span() -> Result<()> {
    if is_alone() {
        let level: tracing::Level = std::env::var("LEVEL").unwrap().parse().unwrap();
        tracing_subscriber::fmt().with_max_level(level).without_time().with_ansi(false).init();
        return tracing::info_span!("request").in_scope(run_sample);
    }
    let [info, debug, trace] = ["info", "debug", "trace"].map(|level| {
        let test = "outputs::tracing_has_the_tasks_within_the_callers_span";
        String::from_utf8(run_alone(test, &[("LEVEL", level)]).stdout).unwrap()
    });
    assert!(info.contains("from the task") && !info.contains("run:"), "{info}");
    let from_the_task = format!("request:run:cpu{{task={AWKWARD:?}}}: profiling::outputs: from");
    assert!(debug.contains(&from_the_task) && !debug.contains(": gpu"), "{debug}");
    assert!(trace.contains(r#"request:run: taskflow_rt: nested task="inner/passes""#), "{trace}");
    let passes = trace.matches(r#"gpu task="inner/passes/add" device=GPU 0"#).count();
    assert_eq!(passes, if device().is_gpu() { 3 } else { 0 }, "{trace}");
    Ok(())
}

/// Attaches itself to NVTX as Nsight does, and prints each range.
const NVTX_TOOL: &str = r#"
use std::ffi::{CStr, c_char};
type Table = *const *mut usize;
#[repr(C)] struct Callbacks { size: usize, table: extern "C" fn(u32, &mut Table, &mut u32) -> i32 }
unsafe extern "C" fn push(name: *const c_char) -> i32 { println!("push {:?}", CStr::from_ptr(name).to_str().unwrap()); 0 }
extern "C" fn pop() -> i32 { println!("pop!"); 0 }
#[no_mangle] unsafe extern "C" fn InitializeInjectionNvtx2(export: extern "C" fn(u32) -> *const Callbacks) -> i32 {
    let mut table = std::ptr::null();
    ((*export(1)).table)(1, &mut table, &mut 0);
    **table.add(9) = push as *const () as usize;
    **table.add(11) = pop as *const () as usize;
    1
}
"#;

#[test]
#[cfg_attr(feature = "gpu", ignore = "it needs rustc, which a GPU's machine may lack")]
fn an_nvtx_tool_gets_a_range_for_each_span_of_a_thread() -> Result<()> {
    if is_alone() {
        return run_sample();
    }
    let folder = tempfile::tempdir().unwrap();
    let [source, tool] = ["tool.rs", "libtool.so"].map(|name| folder.path().join(name));
    std::fs::write(&source, NVTX_TOOL).unwrap();
    let mut rustc = Command::new("rustc");
    assert!(
        rustc
            .args(["--crate-type=cdylib", "-o"])
            .args([&tool, &source])
            .status()
            .unwrap()
            .success()
    );
    let output = run_alone(
        "outputs::an_nvtx_tool_gets_a_range_for_each_span_of_a_thread",
        &[("NVTX_INJECTION64_PATH", tool.to_str().unwrap())],
    );
    let said = String::from_utf8(output.stdout).unwrap();
    let count = |name: &str| said.matches(&format!("push {name:?}")).count();
    let counts = [&AWKWARD.replace('\0', "\\0"), "set", "inner/passes/add"].map(count);
    assert_eq!((counts, said.matches("pop!").count()), ([1, 1, 3], 5), "{said}");
    Ok(())
}
