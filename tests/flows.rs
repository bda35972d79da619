//! Building flows: edges, handles, outputs, subflows and dumps.

mod common;

use common::{device, expect_error};
use std::sync::Mutex;
use taskflow_rt::prelude::*;
use taskflow_rt::{CopyHandle, ErrorKind, Result, Task};

#[kernel]
fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

#[test]
fn the_first_program_is_one_graph() -> Result<()> {
    const N: usize = 1 << 20;
    let device = device();
    let (mut hx, mut hy) = (Host::from(vec![1.0f32; N]), Host::from(vec![2.0f32; N]));
    let (mut dx, mut dy) = (device.zeros::<f32>(N)?, device.zeros::<f32>(N)?);
    let mut flow = flow! {
        h2d_x = copy(&hx, &mut dx);
        h2d_y = copy(&hy, &mut dy);
        saxpy = saxpy(2.0, &dx, &mut dy);
        d2h_x = copy(&dx, &mut hx);
        d2h_y = copy(&dy, &mut hy);
        h2d_x, h2d_y -> saxpy -> d2h_x, d2h_y;
    }?;
    let executor = Executor::new();
    executor.run(&mut flow)?;
    assert!(hy.read().iter().all(|&y| y == 4.0) && hx.read().iter().all(|&x| x == 1.0));
    flow.saxpy.set_a(3.0);
    executor.run(&mut flow)?;
    assert!(hy.read().iter().all(|&y| y == 7.0));

    let dump = flow.dump();
    assert_eq!(
        (
            dump.matches("subgraph cluster_t_graph").count(),
            dump.matches("shape=box").count(),
            dump.matches("->").count()
        ),
        (1, 5, 4),
        "{dump}"
    );
    assert!(dump.contains(&device.to_string()), "{dump}");
    Ok(())
}

#[test]
fn a_tasks_name_shadows_nothing_and_helpers_can_make_tasks() -> Result<()> {
    fn twice(calls: &mut u32, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Task<'static, SaxpyHandle> {
        *calls += 1;
        saxpy(2.0, x, y)
    }
    let (x, mut y, mut z) = (device().filled(3, 1.0)?, device().zeros(3)?, device().zeros(3)?);
    let (mut calls, builder) = (0, 10.0);
    let mut flow = flow! {
        saxpy = saxpy(builder, &x, &mut y);
        x = saxpy(100.0, &x, &mut y);
        // Both take `&mut calls`, which is no race.
        y = twice(&mut calls, &x, &mut y);
        z = twice(&mut calls, &x, &mut z);
        saxpy -> x -> y;
        saxpy -> x;
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!((y.to_vec()?, z.to_vec()?, calls), (vec![112.0; 3], vec![2.0; 3], 2));
    Executor::new().run(&mut flow! {}?)
}

struct Scaler {
    flow: Flow<'static>,
    upload: CopyHandle<f32>,
    saxpy: SaxpyHandle,
    download: CopyHandle<f32>,
}

fn scaler(device: &Device, input: &Host<f32>, output: &mut Host<f32>) -> Result<Scaler> {
    let (mut x, mut y) = (device.zeros(input.len())?, device.zeros(input.len())?);
    let (flow, handles) = flow! {
        upload = copy(input, &mut x);
        clear = fill(&mut y, 0.0);
        saxpy = saxpy(1.0, &x, &mut y);
        download = copy(&y, output);
        upload, clear -> saxpy -> download;
    }?
    .into_parts();
    Ok(Scaler { flow, upload: handles.upload, saxpy: handles.saxpy, download: handles.download })
}

#[test]
fn a_struct_holds_a_flow_and_rebinds_it() -> Result<()> {
    let mut first = Host::zeros(3)?;
    let mut scaler = scaler(&device(), &Host::from(vec![1.0, 2.0, 3.0]), &mut first)?;
    let executor = Executor::new();
    executor.run(&mut scaler.flow)?;

    for round in 1..20 {
        let (input, mut output) = (Host::from(vec![round as f32; 6]), Host::zeros(3)?);
        // The source is by turns contiguous, strided, and already on the device.
        match round % 3 {
            0 => scaler.upload.set_source(&input.slice(..3)?),
            1 => scaler.upload.set_source(&input.step_by(2)?),
            _ => scaler.upload.set_source(&device().filled(3, round as f32)?),
        }
        scaler.saxpy.set_a(-1.0);
        scaler.saxpy.set_a(2.0);
        scaler.download.set_destination(&mut output);
        drop(input);
        executor.run(&mut scaler.flow)?;
        assert_eq!(*output.read(), [2.0 * round as f32; 3]);
    }
    assert_eq!(*first.read(), [1.0, 2.0, 3.0]);
    Ok(())
}

#[test]
fn a_bad_rebinding_is_an_error_until_it_is_mended() -> Result<()> {
    let (x, mut y, mut z) = (device().filled(4, 1.0)?, device().zeros(4)?, device().zeros(4)?);
    let executor = Executor::new();
    let mut flow = flow! {
        left = saxpy(1.0, &x, &mut y);
        right = saxpy(2.0, &x, &mut z);
    }?;
    flow.right.set_y(&mut y);
    expect_error(
        executor.run(&mut flow),
        ErrorKind::Race,
        &["`left`", "`right`", "tests/flows.rs"],
    );
    expect_error(executor.run(&mut flow), ErrorKind::Race, &[]);
    flow.right.set_y(&mut x.slice(..)?);
    expect_error(executor.run(&mut flow), ErrorKind::Race, &["`right`", "`x` and `y` overlap"]);
    flow.right.set_y(&mut z.slice(1..)?);
    expect_error(executor.run(&mut flow), ErrorKind::Shape, &["`right`"]);
    flow.right.set_y(&mut z);
    executor.run(&mut flow)?;
    assert_eq!((y.to_vec()?, z.to_vec()?), (vec![1.0; 4], vec![2.0; 4]));

    let other = Device::new_cpu();
    let mut moved = other.zeros(4)?;
    flow.right.set_y(&mut moved);
    expect_error(executor.run(&mut flow), ErrorKind::WrongDevice, &["`right`"]);
    flow.right.set_x(&other.filled(4, 5.0)?);
    executor.run(&mut flow)?;
    assert_eq!((y.to_vec()?, moved.to_vec()?), (vec![2.0; 4], vec![10.0; 4]));
    Ok(())
}

#[test]
fn fills_transforms_and_cpu_tasks_can_be_rebound() -> Result<()> {
    let (mut x, mut y, mut spare) =
        (device().zeros::<u32>(2)?, Host::<u32>::zeros(2)?, Host::zeros(2)?);
    let mut flow = flow! {
        set = fill(&mut x, 1);
        square = transform(&x, &mut y, |x| x * x);
        total = cpu(&y, |y| Ok(y.iter().sum::<u32>()));
        set -> square -> total;
    }?;
    flow.set.set_value(&device().scalar(3)?);
    flow.set.set_destination(&mut x.slice(..)?);
    flow.square.set_output(&mut spare);
    flow.total.set_args(&spare);
    Executor::new().run(&mut flow)?;
    assert_eq!((flow.total.output().take()?, y.to_vec()?), (18, vec![0, 0]));
    Ok(())
}

#[test]
fn the_builder_reports_cycles_and_foreign_tasks() {
    let mut builder = FlowBuilder::new();
    let [start, a, b, c] =
        ["start", "a", "b", ""].map(|name| builder.add(name, cpu((), || ())).id());
    for (before, after) in [(start, a), (a, b), (b, c), (c, a)] {
        builder.precede(&before, &after);
    }
    expect_error(builder.build(), ErrorKind::Graph, &["cycle", "a -> b -> #3 -> a"]);

    let mut builder = FlowBuilder::new();
    let own = builder.add("own", cpu((), || ()));
    builder.precede(&start, &own);
    expect_error(builder.build(), ErrorKind::Graph, &["another flow"]);
}

#[test]
fn outputs_reach_their_successors_with_their_types() -> Result<()> {
    let mut flow = flow! {
        a = cpu((), || Ok(6u32));
        b = cpu((), || Ok(vec!["x".to_owned()]));
        extend = cpu(&mut b.output(), |words| words.push("y".to_owned()));
        c = cpu((&a.output(), b.output()), |count, words| Ok(format!("{count}{}", words.concat())));
        extend -> c;
    }?;
    expect_error(flow.c.output().take(), ErrorKind::NoOutput, &[]);
    for _ in 0..2 {
        Executor::new().run(&mut flow)?;
        assert_eq!((flow.a.output().take()?, flow.c.output().take()?), (6, "6xy".to_owned()));
        expect_error(flow.b.output().take(), ErrorKind::NoOutput, &["taken"]);
    }

    let unordered = flow! {
        a = cpu((), || Ok(1));
        look = cpu(&a.output(), |_| ());
        take = cpu(a.output(), drop);
    };
    expect_error(unordered, ErrorKind::Race, &["`look`", "`take`", "output"]);
    Ok(())
}

#[test]
fn a_subflow_is_built_anew_from_what_earlier_tasks_made() -> Result<()> {
    let (device, mut len) = (device(), 0);
    let mut total = device.scalar(0.0f32)?;
    let mut flow = flow! {
        allocate = cpu((), || {
            len += 10;
            Ok((device.filled(len, 1.0f32)?, device.zeros(len)?))
        });
        compute = subflow((allocate.output(), &mut total), |(x, mut y), total| flow! {
            saxpy = saxpy(2.0, &x, &mut y);
            sum = single((&y, total), |y, total| *total += y.iter().sum::<f32>());
            saxpy -> sum;
        });
    }?;
    assert!(!flow.dump().contains("saxpy"));
    Executor::with_threads(1)?.run(&mut flow)?;
    Executor::new().run(&mut flow)?;
    assert_eq!(total.get()?, 60.0);
    assert!(flow.dump().contains("subflow of compute") && flow.dump().contains("saxpy"));
    Ok(())
}

#[test]
fn a_subflow_inherits_only_what_its_task_declared() -> Result<()> {
    let x = device().zeros::<u8>(16)?;
    let square = x.reshape([4, 4])?;
    let mut flow = flow! {
        left = subflow(&mut square.submatrix(.., ..2)?, |half| flow! { fill = fill(&mut half.slice(1..3)?, 1); });
        right = subflow(&mut square.submatrix(.., 2..)?, |half| flow! { fill = fill(half, 2); });
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [0, 0, 2, 2, 1, 1, 2, 2, 1, 1, 2, 2, 0, 0, 2, 2]);

    let mut writes_what_it_may_read =
        flow! { outer = subflow(&x, |x| flow! { fill = fill(&mut x.slice(..)?, 3); }); }?;
    expect_error(
        Executor::new().run(&mut writes_what_it_may_read),
        ErrorKind::Busy,
        &["`outer`", "argument"],
    );
    let mut reaches_too_far = flow! { outer = subflow(&mut x.slice(..8)?, |_| flow! { fill = fill(&mut x.slice(7..9)?, 3); }); }?;
    expect_error(Executor::new().run(&mut reaches_too_far), ErrorKind::Busy, &["`outer`"]);
    Ok(())
}

#[test]
fn subflows_can_share_out_a_buffer_that_a_task_allocated() -> Result<()> {
    let mut flow = flow! {
        allocate = cpu((), || Ok(device().zeros::<u8>(4)?));
        even = subflow(&allocate.output(), |x| flow! { fill = fill(&mut x.step_by(2)?, 1); });
        odd = subflow(&allocate.output(), |x| flow! { fill = fill(&mut x.slice(1..)?.step_by(2)?, 2); });
    }?;
    Executor::with_threads(1)?.run(&mut flow)?;
    assert_eq!(flow.allocate.output().take()?.to_vec()?, [1, 2, 1, 2]);
    Ok(())
}

#[test]
fn a_subflows_closure_can_read_its_arguments_and_run_flows_on_them() -> Result<()> {
    let (mut count, mut x, executor) =
        (device().scalar(0usize)?, device().zeros::<u8>(4)?, Executor::new());
    let mut flow = flow! {
        set = fill(&mut count, 3);
        sized = subflow((&count, &mut x), |count, x| {
            executor.run(&mut flow! { fill = fill(&mut *x, 1); }?)?;
            expect_error(x.set_len(1), ErrorKind::Busy, &[]);
            expect_error(count.slice(..)?.fill(0), ErrorKind::Busy, &[]);
            flow! { add = for_each(&mut x.slice(..count.get()?)?, |x| *x += 1); }
        });
        set -> sized;
    }?;
    executor.run(&mut flow)?;
    assert_eq!(x.to_vec()?, [2, 2, 2, 1]);
    Ok(())
}

#[test]
fn an_output_that_a_subflows_closure_borrows_is_not_lent_too() -> Result<()> {
    let (executor, mut builder) = (&Executor::new(), FlowBuilder::new());
    let make = builder.add("make", cpu((), || Ok(vec![7u8])));
    let mut again = make.output();
    let task = subflow(&mut make.output(), move |borrowed| {
        let mut replace = || flow! { replace = cpu(&mut again, |made| *made = vec![8]); };
        expect_error(executor.run(&mut replace()?), ErrorKind::Busy, &[]);
        assert_eq!(borrowed, &[7]);
        replace()
    });
    builder.add("borrow", task);
    executor.run(&mut builder.build()?)?;
    assert_eq!(make.output().take()?, [8]);
    Ok(())
}

#[test]
fn a_cpu_task_between_kernels_cuts_the_graph() -> Result<()> {
    let (mut x, mut host, order) =
        (device().zeros::<u32>(2)?, Host::zeros(2)?, Mutex::new(Vec::new()));
    let (mut lone, mut lonelier) = (device().zeros::<u32>(1)?, device().zeros::<u32>(1)?);
    let mut flow = flow! {
        set = fill(&mut x, 1);
        down = copy(&x, &mut host);
        edit = cpu(&mut host, |host| {
            order.lock().unwrap().push(host[0]);
            host[0] = 5;
        });
        up = copy(&host, &mut x);
        double = for_each(&mut x, |x| *x *= 2);
        lone = fill(&mut lone, 1);
        lonelier = fill(&mut lonelier, 2);
        set -> down -> edit -> up -> double;
        // This edge stays on the device, but its ends cannot share a graph.
        down -> double;
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!((x.to_vec()?, lone.to_vec()?, lonelier.to_vec()?), (vec![10, 2], vec![1], vec![2]));
    assert_eq!(*order.lock().unwrap(), [1]);
    assert_eq!(flow.dump().matches("subgraph cluster_t_graph").count(), 3, "{}", flow.dump());
    Ok(())
}

#[test]
fn names_stay_text_in_a_dump() -> Result<()> {
    let mut builder = FlowBuilder::new();
    builder.add("a\"]; evil -> \\N\n<b>&amp;\0é\\", cpu((), || ()));
    let expected = r#"t0 [label="a\"]; evil -> \\N\n<b>&amp;amp;\\0é\\"];"#;
    assert_eq!(builder.build()?.dump(), format!("digraph flow {{\n  {expected}\n}}\n"));
    Ok(())
}

#[test]
fn what_users_hold_while_building_can_be_printed() {
    let mut builder = FlowBuilder::new();
    let task = cpu((), || Ok(1));
    assert_eq!(format!("{task:?}"), "Task { .. }");
    let output = builder.add("one", task).output();
    assert!(format!("{output:?}").contains(file!()));
    assert_eq!(format!("{builder:?}"), "FlowBuilder { tasks: 1, edges: 0, .. }");
    assert_eq!(format!("{:?}", Arm::new(0..1, builder)), "Arm { .. }");
    let pipeline = Pipeline::new([(); 2], "read", |_| Ok(Some(1)));
    assert_eq!(format!("{pipeline:?}"), r#"Pipeline { lanes: 2, stages: ["read"], .. }"#);
}
