//! Ways to run: repeatedly, in the background, and as a future.

mod common;
#[path = "common/timing.rs"]
mod timing;

#[path = "running/cancellation.rs"]
mod cancellation;
#[path = "running/conflicts.rs"]
mod conflicts;
#[path = "running/promises.rs"]
mod promises;

use common::{device, expect_cancel, expect_error, is_alone, run_alone};
use std::sync::Arc;
use std::task::{Context, Waker};
use taskflow_rt::prelude::*;
use taskflow_rt::{BoxError, ErrorKind, Result};
use timing::Gate;

fn stepped(x: u32, term: u32) -> u32 {
    x.wrapping_mul(31).wrapping_add(term)
}

/// Steps with different terms do not commute.
#[kernel]
fn step(term: u32, x: &mut u32) {
    *x = stepped(*x, term);
}

fn stepping(term: u32, x: &mut impl Data<Element = u32>) -> Result<Flow<'static>> {
    Ok(flow! { step = step(term, &mut *x).on(&device()); }?.with_handles(()))
}

/// Steps by 1, passes the gate, and steps by 2.
fn gated(gate: &Gate, x: &mut impl Data<Element = u32>) -> Result<Flow<'static>> {
    let flow = flow! {
        first = step(1, &mut *x).on(&device());
        gate = cpu((), gate.passer());
        second = step(2, &mut *x).on(&device());
        first -> gate -> second;
    };
    Ok(flow?.with_handles(()))
}

/// What [`gated`] makes of zero.
const GATED: u32 = 33;

#[test]
fn run_n_runs_that_often_or_until_a_failure() -> Result<()> {
    let (executor, mut x) = (Executor::new(), device().scalar(0)?);
    let mut flow = stepping(7, &mut x)?;
    for times in [0, 1, 20] {
        x.set(0)?;
        executor.run_n(&mut flow, times)?;
        assert_eq!(x.get()?, (0..times).fold(0, |x, _| stepped(x, 7)));
    }

    let mut runs = 0;
    let count = cpu((), || {
        runs += 1;
        if runs == 3 { Err("the third".into()) } else { Ok(()) }
    });
    let outcome = executor.run_n(&mut flow! { count = count; }?, 10);
    expect_error(outcome, ErrorKind::Task, &["`count`", "the third"]);
    assert_eq!(runs, 3);
    Ok(())
}

#[test]
fn run_until_asks_after_each_run() -> Result<()> {
    let (executor, mut x) = (Executor::new(), device().scalar(0)?);
    let (mut flow, mut term) = (flow! { step = step(1, &mut x); }?, 1);
    let runs = executor.run_until(&mut flow, |handles| {
        term += 1;
        handles.step.set_term(term);
        Ok(x.get()? > 100_000)
    })?;
    assert_eq!((runs, x.get()?), (5, (1..=5).fold(0, stepped)));
    assert_eq!(executor.run_until(&mut flow, |_| Ok(true))?, 1);

    let outcome = executor.run_until(&mut flow, |_| x.slice(..2).map(|_| false));
    expect_error(outcome, ErrorKind::Shape, &[]);
    Ok(())
}

#[test]
fn a_spawned_flow_comes_back_with_its_handles() -> Result<()> {
    let (executor, mut x) = (Executor::new(), device().scalar(0)?);
    let mut flow = flow! { step = step(0, &mut x); }?;
    for term in 0..100 {
        flow.step.set_term(term);
        let running = executor.spawn(flow);
        let (back, outcome) =
            if term % 2 == 0 { running.wait() } else { pollster::block_on(running) };
        flow = outcome.map(|()| back)?;
    }
    assert_eq!(x.get()?, (0..100).fold(0, stepped));
    executor.spawn(FlowBuilder::new().build()?).wait().1
}

#[test]
fn awaiting_leaves_the_thread_to_other_futures() -> Result<(), BoxError> {
    let (executor, gate, mut x) = (Executor::new(), Gate::default(), device().scalar(0)?);
    let mut running = executor.spawn(gated(&gate, &mut x)?);
    // The waker of the last poll is the one that counts.
    assert!(
        std::pin::pin!(&mut running).poll(&mut Context::from_waker(Waker::noop())).is_pending()
    );
    tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
        tokio::spawn(async move { gate.open() });
        running.await.1
    })?;
    assert_eq!(x.get()?, GATED);
    Ok(())
}

#[test]
fn tokio_tasks_share_an_executor() -> Result<(), BoxError> {
    let (executor, runtime) = (Arc::new(Executor::new()), tokio::runtime::Runtime::new()?);
    let serve = async |executor: Arc<Executor>, term| {
        let mut x = device().scalar(0)?;
        let mut flow = stepping(term, &mut x)?;
        for _ in 0..10 {
            let (back, outcome) = executor.spawn(flow).await;
            flow = outcome.map(|()| back)?;
        }
        x.get()
    };
    let tasks: Vec<_> = (0..20).map(|term| runtime.spawn(serve(executor.clone(), term))).collect();
    for (term, task) in (0..).zip(tasks) {
        assert_eq!(runtime.block_on(task)??, [term; 10].into_iter().fold(0, stepped));
    }
    Ok(())
}

#[test]
fn work_outlives_its_executor() -> Result<()> {
    for threads in [1, 4] {
        let (executor, gate) = (Executor::with_threads(threads)?, Gate::default());
        let mut x = device().scalar(0)?;
        let runs = [executor.spawn(gated(&gate, &mut x)?), executor.spawn(stepping(3, &mut x)?)];
        let first = executor.submit("first", (), gate.passer());
        let second = executor.submit("second", &first, |()| Ok(2));
        gate.wait_until_reached();
        drop(executor);
        gate.open();
        runs.into_iter().try_for_each(|run| run.wait().1)?;
        assert_eq!((x.get()?, second.wait()?), (stepped(GATED, 3), &2));
    }
    Ok(())
}

#[test]
fn several_threads_have_hundreds_of_runs_in_flight() -> Result<()> {
    for threads in [1, 4] {
        let (executor, gate) = (Executor::with_threads(threads)?, Gate::default());
        let total = Host::from(vec![0u32]);
        let spawn_many = || -> Result<Vec<_>> {
            let spawn = |term| {
                let (mut own, mut total) = (device().scalar(0)?, total.slice(..)?);
                let mut builder = FlowBuilder::new();
                builder.add("own", nest(gated(&gate, &mut own)?));
                if term % 2 == 0 {
                    builder.add("shared", cpu(&mut total, move |total| total[0] += term));
                }
                Ok((executor.spawn(builder.build()?), own))
            };
            (0..100).map(spawn).collect()
        };
        let batches = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(spawn_many)).map(|thread| thread.join().unwrap())
        });
        gate.open();
        for batch in batches {
            for (running, own) in batch? {
                running.wait().1?;
                assert_eq!(own.get()?, GATED);
            }
        }
        assert_eq!(*total.read(), [4 * (0..100).step_by(2).sum::<u32>()]);
    }
    Ok(())
}

#[test]
fn a_panic_names_its_task_and_leaves_the_executor_usable() -> Result<()> {
    let (executor, mut x) = (Executor::with_threads(1)?, device().scalar(0)?);
    let mut is_first = true;
    let flow = flow! {
        before = cpu((), || ());
        middle = cpu((), move || assert!(!std::mem::take(&mut is_first), "only once"));
        after = step(3, &mut x);
        before -> middle -> after;
    }?;
    let (flow, outcome) = executor.spawn(flow).wait();
    expect_error(outcome, ErrorKind::Panic, &["`middle`", "only once", file!()]);
    assert_eq!(x.get()?, 0);
    executor.spawn(flow).wait().1?;
    assert_eq!(x.get()?, 3);

    let mut y = device().filled(3, 1u32)?;
    let flow = flow! { kernel = for_each(&mut y, |y| assert!(*y == 0)); }?;
    expect_error(executor.spawn(flow).wait().1, ErrorKind::Panic, &["`kernel`"]);
    executor.spawn(stepping(3, &mut x)?).wait().1
}

#[test]
fn waiting_inside_a_task_is_an_error() -> Result<()> {
    let executor = Executor::with_threads(1)?;
    let for_run = cpu((), || Ok(executor.spawn(FlowBuilder::new().build()?).wait().1?));
    let outcome = executor.run(&mut flow! { waiter = for_run; }?);
    expect_error(outcome, ErrorKind::Panic, &["`waiter`", "cannot wait", file!()]);

    let promise = executor.submit("first", (), || Ok(1));
    let waiter = executor.submit("waiter", (), move || Ok(*promise.wait()?));
    expect_error(waiter.wait(), ErrorKind::Panic, &["`waiter`", "cannot wait", file!()]);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn an_executor_uses_no_cpu_during_or_after_spawned_waits() -> Result<()> {
    if !is_alone() {
        run_alone("an_executor_uses_no_cpu_during_or_after_spawned_waits", &[]);
        return Ok(());
    }
    let (executor, mut x) = (Executor::with_threads(8)?, device().scalar(0)?);
    executor.spawn(stepping(1, &mut x)?).wait().1?;
    let sleep = || std::thread::sleep(std::time::Duration::from_secs(1));
    let flow = flow! { quick = step(1, &mut x); slow = cpu((), sleep); }?;
    let queued = stepping(2, &mut x)?;

    let before = timing::cpu_ticks();
    executor.spawn(flow).detach();
    executor.spawn(queued).wait().1?;
    sleep();
    assert!(timing::cpu_ticks() - before < 10);
    Ok(())
}

#[test]
fn endless_loops_and_pipelines_leave_room_for_other_work() -> Result<()> {
    let (executor, mut endless) = (Executor::with_threads(1)?, Vec::new());
    for lanes in [1, 4, 2] {
        let stream = Pipeline::new(vec![(); lanes], "source", |_| Ok(Some(())))
            .serial("sink", |_, ()| Ok(()));
        let both = flow! {
            stream = stream.into_task();
            spin = while true { idle = cpu((), || ()); };
        }?;
        endless.push(executor.spawn(both.with_handles(())));
    }
    let mut x = device().zeros::<u8>(3)?;
    executor.spawn(flow! { set = fill(&mut x, 1); }?).wait().1?;
    assert_eq!((executor.submit("one", (), || Ok(1)).wait()?, x.to_vec()?), (&1, vec![1; 3]));
    endless.into_iter().for_each(expect_cancel);
    Ok(())
}
