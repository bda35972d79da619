//! Devices, buffers, views, lengths and guards.

mod common;

use common::{LENGTHS, device, expect_error, is_alone, run_alone, run_task};
use std::sync::Barrier;
use std::time::Duration;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

#[test]
fn devices_describe_themselves() -> Result<()> {
    let (device, count) = (device(), Device::gpu_count()?);
    let info = device.info();
    assert_eq!(device.is_gpu(), cfg!(feature = "gpu"));
    assert_eq!(
        (info.compute_capability.is_some(), info.memory.is_some()),
        (device.is_gpu(), device.is_gpu())
    );
    assert!(
        !info.name.is_empty() && info.multiprocessors > 0 && info.max_threads_per_block == 1024
    );
    assert_eq!(Device::auto()?, if count > 0 { Device::gpu(0)? } else { Device::cpu() });
    assert!(Device::cpu() == Device::cpu() && Device::cpu() != Device::new_cpu());
    expect_error(Device::gpu(count), ErrorKind::NoGpu, &[]);
    Ok(())
}

#[test]
fn data_makes_the_round_trip_at_every_length() -> Result<()> {
    for len in LENGTHS {
        let source: Host<u16> = (0..len).map(|i| i as u16).collect();
        let (mut first, mut second) = (device().filled(len, 9)?, device().zeros(len)?);
        let (mut back, mut further) = (Host::zeros(len)?, Host::zeros(len)?);
        assert!(first.to_vec()? == vec![9; len] && second.to_vec()? == vec![0; len]);
        let mut flow = flow! {
            up = copy(&source, &mut first);
            across = copy(&first, &mut second);
            down = copy(&second, &mut back);
            on = copy(&back, &mut further);
            clear = fill(&mut first, 3);
            up -> across -> down, clear;
            down -> on;
        }?;
        Executor::new().run(&mut flow)?;
        assert!(
            *further.read() == *source.read() && first.to_vec()? == vec![3; len],
            "length {len}"
        );
    }
    Ok(())
}

#[test]
fn small_host_buffers_that_share_pages_can_all_be_used() -> Result<()> {
    let mut hosts: Vec<Host<u8>> = (0..200).map(|i| Host::from(vec![i; 24])).collect();
    let mut buffer = device().zeros(24)?;
    for round in 0..2 {
        for host in &hosts {
            run_task(copy(host, &mut buffer))?;
            // This copy goes to unpinned memory beside pinned memory.
            assert_eq!(buffer.to_vec()?, *host.read());
        }
        hosts.retain(|host| host.read()[0] % 2 == round);
    }
    Ok(())
}

/// A random view of 240 elements, and the positions that it selects.
fn random_view(
    data: &impl Data<Element = u32>,
    rng: &mut fastrand::Rng,
    [planes, rows, cols]: [usize; 3],
) -> Result<(View<u32>, Vec<usize>)> {
    let (step, first) = (rng.usize(1..=2), rng.usize(..=4 - (2 * planes - 1)));
    let (top, left) = (rng.usize(..=6 - rows), rng.usize(..=10 - cols));
    let view = data
        .reshape([4, 6, 10])?
        .slice(first..)?
        .step_by(step)?
        .slice(..planes)?
        .submatrix(top..top + rows, left..left + cols)?;
    let positions = (0..planes * rows * cols).map(|i| {
        (first + i / cols / rows * step) * 60 + (top + i / cols % rows) * 10 + left + i % cols
    });
    Ok((view, positions.collect()))
}

#[test]
fn copies_between_random_views_move_exactly_their_elements() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let source: Host<u32> = (1..=240).collect();
    for _ in 0..100 {
        let shape = [rng.usize(1..=2), rng.usize(1..=6), [1, 4, 10][rng.usize(..3)]];
        let target = device().zeros(240)?;
        let (from, read) = random_view(&source, &mut rng, shape)?;
        let (mut to, written) = random_view(&target, &mut rng, shape)?;
        run_task(copy(&from, &mut to))?;

        let mut expected = vec![0; 240];
        read.iter().zip(written).for_each(|(&read, written)| expected[written] = read as u32 + 1);
        assert_eq!(target.to_vec()?, expected);
        assert_eq!(to.to_vec()?, from.to_vec()?);
    }
    Ok(())
}

#[test]
fn views_that_do_not_fit_are_errors() -> Result<()> {
    let mut x = device().zeros::<u8>(12)?;
    expect_error(x.slice(4..13), ErrorKind::Shape, &["4..13", "length 12"]);
    expect_error(x.slice(..=usize::MAX), ErrorKind::Shape, &["length 12"]);
    expect_error(x.step_by(0), ErrorKind::Shape, &["step"]);
    expect_error(x.reshape([5, 2]), ErrorKind::Shape, &["[5, 2]"]);
    expect_error(x.reshape([usize::MAX, 2, 0]), ErrorKind::Shape, &[]);
    expect_error(x.submatrix(.., ..), ErrorKind::Shape, &["reshape"]);
    let mut corner = x.reshape([3, 4])?.submatrix(..2, ..2)?;
    expect_error(corner.reshape([4]), ErrorKind::Shape, &["gaps"]);
    expect_error(corner.fill(1), ErrorKind::Shape, &["contiguous"]);
    expect_error(run_task(single(&corner, |_| ())), ErrorKind::Shape, &["`task`", "contiguous"]);
    expect_error(x.copy_from(&[1]), ErrorKind::Shape, &["1 values", "12"]);
    assert_eq!((x.step_by(usize::MAX)?.len(), x.slice(12..)?.to_vec()?), (1, vec![]));
    Ok(())
}

#[kernel]
fn add(x: &u32, sum: &mut u32) {
    *sum += x;
}

#[test]
fn shapes_that_disagree_are_never_truncated() -> Result<()> {
    let (x, mut y) = (device().zeros(6)?, device().zeros(4)?);
    expect_error(
        run_task(add(&x, &mut y)),
        ErrorKind::Shape,
        &["`task`", "`x` has length 6", "`sum` has length 4"],
    );
    expect_error(
        run_task(copy(&x, &mut y)),
        ErrorKind::Shape,
        &["`source` has length 6", "`destination` has length 4"],
    );
    let mut other = device().zeros(6)?.reshape([3, 2])?;
    expect_error(
        run_task(add(&x.reshape([2, 3])?, &mut other)),
        ErrorKind::Shape,
        &["[2, 3]", "[3, 2]"],
    );
    run_task(add(&x.slice(..4)?, &mut y))
}

#[test]
fn data_on_the_wrong_device_is_an_error() -> Result<()> {
    let other = Device::new_cpu();
    let (here, mut there) = (device().zeros(4)?, other.zeros(4)?);
    let names = [device().to_string(), other.to_string()];
    expect_error(
        run_task(add(&here, &mut there)),
        ErrorKind::WrongDevice,
        &["`task`", &names[0], &names[1]],
    );
    expect_error(run_task(fill(&mut there, 1)), ErrorKind::WrongDevice, &[&names[0], &names[1]]);
    expect_error(run_task(cpu(&here.slice(..)?, |_| ())), ErrorKind::WrongDevice, &["`Host`"]);
    Ok(())
}

#[test]
fn an_allocation_that_is_too_large_is_an_error() -> Result<()> {
    for len in [1 << 48, usize::MAX] {
        expect_error(device().zeros::<u64>(len), ErrorKind::OutOfMemory, &[&len.to_string()]);
        expect_error(device().filled(len, 1u8), ErrorKind::OutOfMemory, &[&device().to_string()]);
        expect_error(Host::<u64>::zeros(len), ErrorKind::OutOfMemory, &["host"]);
    }
    run_task(fill(&mut device().zeros(4)?, 1u8))
}

#[test]
fn a_new_length_reaches_every_task_of_a_built_flow() -> Result<()> {
    let capacity = 70_000;
    let (mut input, mut output) = (Host::from(vec![1u32; capacity]), Host::zeros(capacity)?);
    let (mut x, mut sum) = (device().zeros(capacity)?, device().zeros(capacity)?);
    let mut flow = flow! {
        up = copy(&input, &mut x);
        add = add(&x, &mut sum);
        down = copy(&sum, &mut output);
        count = cpu(&output, |output| Ok(output.len()));
        up -> add -> down -> count;
    }?;
    let mut expected = vec![0; capacity];
    for len in [capacity, 5, 0, 1, 66_000, 0, capacity] {
        input.set_len(len)?;
        output.set_len(len)?;
        x.set_len(len)?;
        sum.set_len(len)?;
        Executor::new().run(&mut flow)?;
        expected[..len].iter_mut().for_each(|count| *count += 1);
        assert!(
            *output.read() == expected[..len] && flow.count.output().take()? == len,
            "length {len}"
        );
    }

    let view = x.slice(10..20)?;
    x.set_len(15)?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Shape, &["`up`", "length 15"]);
    expect_error(view.to_vec(), ErrorKind::Shape, &["20", "15"]);
    expect_error(x.set_len(capacity + 1), ErrorKind::Shape, &["capacity"]);
    x.set_len(x.capacity())?;
    Executor::new().run(&mut flow)
}

#[test]
fn a_run_that_meets_a_guard_says_where_it_was_taken() -> Result<()> {
    let (mut input, mut output) = (Host::from(vec![1u8; 4]), Host::zeros(4)?);
    let mut flow = flow! { copy = copy(&input, &mut output); }?;
    let (guard, place) = (output.read(), format!("tests/data.rs:{}", line!()));
    expect_error(Executor::new().run(&mut flow), ErrorKind::Busy, &[&place]);
    drop(guard);

    let reading = input.read();
    Executor::new().run(&mut flow)?;
    drop(reading);
    let mut alias = input.slice(..)?;
    let _writing = input.write();
    expect_error(Executor::new().run(&mut flow), ErrorKind::Busy, &["guard"]);
    expect_error(alias.fill(0), ErrorKind::Busy, &["guard"]);
    Ok(())
}

#[test]
fn reading_waits_for_a_run_that_writes() -> Result<()> {
    let (mut x, started) = (Host::from(vec![0u8]), Barrier::new(2));
    let mut flow = flow! {
        slow = cpu(&mut x, |x| {
            started.wait();
            std::thread::sleep(Duration::from_millis(30));
            x[0] = 1;
        });
    }?;
    std::thread::scope(|scope| {
        scope.spawn(|| Executor::new().run(&mut flow).unwrap());
        started.wait();
        assert_eq!(*x.read(), [1]);
    });
    Ok(())
}

#[test]
fn runs_that_conflict_queue_up_whatever_their_order_of_buffers() -> Result<()> {
    let (a, b, executor) =
        (device().zeros::<u32>(64)?, device().zeros::<u32>(64)?, Executor::new());
    let bump = |first: &Buffer<u32>, second: &Buffer<u32>| -> Result<()> {
        let (mut first, mut second) = (first.slice(..)?, second.slice(..)?);
        let mut flow = flow! {
            bump = for_each((&mut first, &mut second), |a, b| (*a, *b) = (*b + 1, *a + 1));
        }?;
        (0..200).try_for_each(|_| executor.run(&mut flow))
    };
    std::thread::scope(|scope| {
        for (first, second) in [(&a, &b), (&b, &a), (&a, &b)] {
            scope.spawn(move || bump(first, second).unwrap());
        }
    });
    assert_eq!((a.to_vec()?, b.to_vec()?), (vec![600; 64], vec![600; 64]));
    Ok(())
}

#[test]
fn a_task_cannot_wait_for_its_own_run() -> Result<()> {
    let (x, free) = (Host::from(vec![1u8]), Host::from(vec![2u8]));
    let mut flow = flow! {
        write = cpu(&mut x.slice(..)?, |_| ());
        peek = cpu((), || {
            expect_error(x.try_read(), ErrorKind::Busy, &["argument"]);
            Ok(free.read()[0])
        });
    }?;
    Executor::new().run(&mut flow)?;
    assert_eq!(flow.peek.output().take()?, 2);
    Ok(())
}

#[test]
fn a_tasks_parallel_iterator_cannot_wait_for_the_run_either() -> Result<()> {
    let x = Host::from(vec![1u8]);
    let mut flow = flow! {
        write = cpu(&mut x.slice(..)?, |_| ());
        peek = cpu((), || rayon::scope(|scope| scope.spawn(|_| _ = expect_error(x.to_vec(), ErrorKind::Busy, &["rayon"]))));
    }?;
    Executor::with_threads(1)?.run(&mut flow)
}

#[test]
fn things_can_be_dropped_in_any_order() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..20 {
        let (device, executor) = (device(), Executor::with_threads(2)?);
        let (input, mut x, mut output) =
            (Host::from(vec![4u32; 999]), device.zeros(999)?, Host::zeros(999)?);
        let view = x.slice(1..)?;
        let (mut flow, handles) = flow! {
            up = copy(&input, &mut x);
            down = copy(&x, &mut output);
            up -> down;
        }?
        .into_parts();
        let mut things: Vec<Box<dyn std::any::Any>> =
            vec![Box::new(device), Box::new(input), Box::new(x), Box::new(view), Box::new(handles)];
        rng.shuffle(&mut things);
        things.truncate(rng.usize(..=5));
        executor.run(&mut flow)?;
        things.extend([Box::new(flow) as Box<dyn std::any::Any>, Box::new(executor)]);
        rng.shuffle(&mut things);
        drop(things);
        assert!(*output.read() == [4; 999]);
    }
    Ok(())
}

#[test]
fn a_dump_folder_that_cannot_be_made_is_an_error() {
    if is_alone() {
        expect_error(
            FlowBuilder::new().build(),
            ErrorKind::Io,
            &["TASKFLOW_DUMP_PTX", "/dev/null/ptx"],
        );
    } else {
        run_alone(
            "a_dump_folder_that_cannot_be_made_is_an_error",
            &[("TASKFLOW_DUMP_PTX", "/dev/null/ptx")],
        );
    }
}
