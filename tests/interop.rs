//! Data that comes from other libraries, or goes to them, and `doctor` on the machine as it is.

#[path = "interop/arrays.rs"]
mod arrays;
mod common;
#[path = "interop/pointers.rs"]
mod pointers;

use common::{LENGTHS, device, expect_error, is_alone, run_alone, run_task};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Plain, Result, Severity, doctor};

#[kernel]
fn triple(x: &mut u32) {
    *x *= 3;
}

fn numbers(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

fn tripled(values: &[u32]) -> Vec<u32> {
    values.iter().map(|x| x * 3).collect()
}

#[test]
fn a_vector_moves_in_and_out_without_a_copy() -> Result<()> {
    for len in LENGTHS {
        let mut values = numbers(len);
        values.reserve(7);
        let (start, capacity) = (values.as_ptr(), values.capacity());
        // A GPU can pin the memory a second time only if the first `Host` unpinned it.
        for _ in 0..2 {
            let mut host = Host::from(values);
            run_task(triple(&mut host))?;
            values = host.take_vec()?;
            assert_eq!((values.as_ptr(), values.capacity()), (start, capacity));
            assert_eq!((host.len(), host.capacity(), host.take_vec()?), (0, 0, vec![]));
        }
        assert_eq!(values, tripled(&tripled(&numbers(len))));
    }
    Ok(())
}

#[test]
fn any_host_gives_a_vector_of_its_present_length() -> Result<()> {
    for mut host in [Host::zeros(5)?, Host::from(vec![0u16; 5])] {
        host.write()[1] = 7;
        host.set_len(3)?;
        assert_eq!(host.take_vec()?, [0, 7, 0]);
        assert_eq!(host.capacity(), 0);
    }
    assert_eq!(Host::from(vec![(); 9]).take_vec()?, [(); 9]);
    Ok(())
}

#[test]
fn a_host_that_is_shared_or_poisoned_keeps_its_elements() -> Result<()> {
    let (mut host, executor) = (Host::from(numbers(4)), Executor::new());
    let view = host.slice(1..)?;
    expect_error(host.take_vec(), ErrorKind::Busy, &["interop.rs", "drop the flows", "`to_vec`"]);
    drop(view);

    let running = executor.spawn(flow! { triple = triple(&mut host).on(&device()); }?);
    expect_error(host.take_vec(), ErrorKind::Busy, &[]);
    running.wait().1?;
    assert_eq!(host.take_vec()?, [0, 3, 6, 9]);

    let mut host = Host::from(numbers(4));
    let failed = run_task(for_each(&mut host, |x| *x = 6 / *x));
    expect_error(failed, ErrorKind::Panic, &[]);
    expect_error(host.take_vec(), ErrorKind::Poisoned, &["overwrite"]);
    host.fill(1)?;
    assert_eq!(host.take_vec()?, [1; 4]);
    Ok(())
}

#[test]
fn a_run_that_waited_its_turn_lets_go_of_the_vector() -> Result<()> {
    let executor = Executor::new();
    for _ in 0..200 {
        let mut host = Host::from(numbers(2));
        let mut spawn =
            || flow! { add = cpu(&mut host, |x| x[1] += 1); }.map(|flow| executor.spawn(flow));
        [spawn()?, spawn()?].into_iter().try_for_each(|running| running.wait().1)?;
        assert_eq!(host.take_vec()?, [0, 3]);
    }
    Ok(())
}

/// It stands for another crate's type, so it is not `DeviceCopy`.
#[derive(Clone, Copy, PartialEq, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Vertex {
    at: [f32; 3],
    colour: [u8; 4],
}

#[kernel]
fn paint(brush: Plain<Vertex>, from: &Plain<Vertex>, to: &mut Plain<Vertex>) {
    to.at[1] += from.at[0] * brush.at[0];
    to.colour = brush.colour;
}

#[test]
fn pod_types_are_elements_and_arguments() -> Result<()> {
    let vertex = |x, y, colour| Vertex { at: [x, y, 0.0], colour };
    let vertices = Vec::from_iter((0..1000).map(|i| vertex(i as f32, 1.0, [0; 4])));
    let from = device().upload(bytemuck::cast_slice(&vertices))?;
    let mut to = device().zeros(1000)?;
    run_task(paint(Plain(vertex(2.0, 0.0, [1, 2, 3, 4])), &from, &mut to))?;
    let expected =
        Vec::from_iter(vertices.iter().map(|v| vertex(0.0, v.at[0] * 2.0, [1, 2, 3, 4])));
    assert_eq!(bytemuck::cast_slice::<_, Vertex>(&to.to_vec()?), expected);
    Ok(())
}

#[kernel]
fn mirror(block: &Block<64>, x: &mut Tile<u32, 1, 64>, tile: &mut SharedTile<u32, 1, 64>) {
    let tile = block.share(tile, |_, at| at.col as u32);
    block.write(x, |_, at, x| *x = tile[0][63 - at.col]);
}

#[test]
fn doctor_lists_the_device_and_the_kernels() -> Result<()> {
    run_task(mirror(&mut device().zeros(64)?))?;
    let diagnosis = doctor();
    assert!(diagnosis.is_healthy(), "{diagnosis}");
    for finding in &diagnosis.findings {
        assert_eq!(finding.advice.is_none(), finding.severity == Severity::Ok, "{finding}");
    }
    let kernel = diagnosis.kernels.iter().find(|kernel| kernel.name.starts_with("mirror")).unwrap();
    assert_eq!(kernel.shared_bytes, 64 * 4);
    assert_eq!(kernel.registers.is_some(), Device::gpu_count()? > 0);
    assert!(kernel.registers.is_none_or(|registers| (1..256).contains(&registers)));
    if device().is_gpu() {
        assert!(diagnosis.to_string().contains(&format!("GPU 0: {}", device().info().name)));
    }
    Ok(())
}

#[test]
fn doctor_finds_a_bad_setting() {
    if !is_alone() {
        run_alone(
            "doctor_finds_a_bad_setting",
            &[
                ("TASKFLOW_OPTIMISER", "on"),
                ("TASKFLOW_TRACE", "no such folder/trace.json"),
                ("CUDA_VISIBLE_DEVICES", "-1"),
            ],
        );
        return;
    }
    let diagnosis = doctor();
    let report = diagnosis.to_string();
    assert!(!diagnosis.is_healthy(), "{report}");
    assert!(report.contains("error    settings: TASKFLOW_OPTIMISER is `on`"), "{report}");
    assert!(report.contains("error    settings: cannot write the trace"), "{report}");
    assert!(report.contains("warning  driver: ") && report.contains("nvidia-smi"), "{report}");
}

#[test]
fn doctor_leaves_a_trace_as_it_is() {
    if is_alone() {
        return assert!(!doctor().to_string().contains("settings: "));
    }
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trace, "[{}]").unwrap();
    let path = trace.path().to_str().unwrap();
    run_alone("doctor_leaves_a_trace_as_it_is", &[("TASKFLOW_TRACE", path)]);
    assert_eq!(std::fs::read_to_string(&trace).unwrap(), "[{}]");
}
