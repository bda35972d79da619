//! Scheduling: order, parallelism, nesting and idleness.

mod common;
#[path = "common/timing.rs"]
mod timing;

use common::{device, is_alone, run_alone};
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

#[test]
fn each_task_runs_once_and_after_its_predecessors() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    for (threads, tasks, runs) in
        [(1, 500, 3), (2, 5000, 5), (8, 5000, 5), (70, 300, 5), (4, 12, 3000)]
    {
        let predecessors: Vec<Vec<usize>> = (0..tasks)
            .map(|i| (0..rng.usize(..4).min(i)).map(|_| rng.usize(..i)).collect())
            .collect();
        let counts: Vec<_> = (0..tasks).map(|_| AtomicU32::new(0)).collect();
        let (mut builder, mut ids) = (FlowBuilder::new(), Vec::new());
        for (own, before) in counts.iter().zip(&predecessors) {
            let task = cpu((), || {
                let run = own.load(Relaxed) + 1;
                assert!(before.iter().all(|&other| counts[other].load(Relaxed) == run));
                own.store(run, Relaxed);
            });
            ids.push(builder.add("", task).id());
            before.iter().for_each(|&other| builder.precede(&ids[other], &ids[ids.len() - 1]));
        }
        let (executor, mut flow) = (Executor::with_threads(threads)?, builder.build()?);
        for run in 1..=runs {
            executor.run(&mut flow)?;
            assert!(counts.iter().all(|count| count.load(Relaxed) == run));
            // Now and then the helpers get time to leave.
            if run % 50 == 0 {
                std::thread::sleep(Duration::from_micros(rng.u64(..200)));
            }
        }
    }
    Ok(())
}

#[test]
fn independent_tasks_run_at_the_same_time() -> Result<()> {
    let (executor, all_four) = (Executor::with_threads(4)?, Barrier::new(4));
    let mut builder = FlowBuilder::new();
    for _ in 0..4 {
        builder.add("", cpu((), || _ = all_four.wait()));
    }
    let mut flow = builder.build()?;
    (0..200).try_for_each(|_| executor.run(&mut flow))
}

#[test]
fn a_chain_of_a_million_tasks_is_built_run_and_dropped() -> Result<()> {
    let (count, mut builder, mut last) = (AtomicU32::new(0), FlowBuilder::new(), None);
    for _ in 0..1_000_000 {
        let task = builder.add("", cpu((), || _ = count.fetch_add(1, Relaxed))).id();
        last.replace(task).into_iter().for_each(|last| builder.precede(&last, &task));
    }
    Executor::new().run(&mut builder.build()?)?;
    assert_eq!(count.into_inner(), 1_000_000);
    Ok(())
}

fn fibonacci(n: u32, sum: &AtomicU64) -> Result<Flow<'_>> {
    let mut builder = FlowBuilder::new();
    if n < 2 {
        builder.add("leaf", cpu((), move || _ = sum.fetch_add(n.into(), Relaxed)));
    } else {
        for smaller in [n - 1, n - 2] {
            builder.add("branch", subflow((), move || fibonacci(smaller, sum)));
        }
    }
    builder.build()
}

#[test]
fn subflows_nest_on_any_number_of_threads() -> Result<()> {
    for threads in [1, 4] {
        let sum = AtomicU64::new(0);
        Executor::with_threads(threads)?.run(&mut fibonacci(15, &sum)?)?;
        assert_eq!(sum.into_inner(), 610);
    }
    Ok(())
}

#[test]
fn nesting_takes_no_stack() -> Result<()> {
    fn nest(depth: u32, passes: bool) -> Result<Flow<'static>> {
        let mut builder = FlowBuilder::new();
        if depth > 0 {
            builder.add("deeper", subflow((), move || nest(depth - 1, passes)));
        } else {
            builder.add("last", cpu((), move || assert!(passes)));
        }
        builder.build()
    }
    let mut flow = nest(50_000, true)?;
    Executor::new().run(&mut flow)?;
    assert_eq!(flow.dump().matches("subflow of").count(), 3);

    let error = Executor::new().run(&mut nest(50_000, false)?).unwrap_err();
    assert_eq!(error.task().unwrap(), format!("…/{}last", "deeper/".repeat(146)));
    Ok(())
}

#[test]
fn a_task_can_run_a_flow_or_a_parallel_iterator() -> Result<()> {
    for executor in [Executor::with_threads(1)?, Executor::new()] {
        let (total, mut builder) = (AtomicU64::new(0), FlowBuilder::new());
        for len in 0..20 {
            let (executor, total) = (&executor, &total);
            let task = cpu((), move || {
                let mut x = device().zeros(len)?;
                executor.run(&mut flow! { fill = fill(&mut x, 2u64); }?)?;
                total.fetch_add(x.to_vec()?.par_iter().sum(), Relaxed);
                Ok(())
            });
            builder.add("", task);
        }
        executor.run(&mut builder.build()?)?;
        assert_eq!(total.into_inner(), 380);
    }
    Ok(())
}

#[test]
fn a_caller_never_picks_up_another_runs_tasks() -> Result<()> {
    let executor = Executor::with_threads(1)?;
    let (started, release) = (Barrier::new(2), mpsc::channel());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let released = release.1;
            let mut blocked = flow! {
                second = cpu((), move || released.recv().unwrap());
                first = cpu((), || _ = started.wait());
                first -> second;
            }?;
            executor.run(&mut blocked)
        });
        started.wait();
        executor.run(&mut flow! { quick = cpu((), || ()); }?)?;
        release.0.send(()).unwrap();
        Ok(())
    })
}

/// Goes on until the flag is set, which only a CPU task can do.
///
/// # Safety
///
/// `flag` is the address of an `AtomicU32` that the device can reach.
#[cfg(feature = "gpu")]
#[kernel]
unsafe fn wait_for(flag: *const u32) {
    // SAFETY: the caller's promise.
    while unsafe { flag.read_volatile() } == 0 {}
}

/// The kernel ends `delay` after the CPU task has run.
#[cfg(feature = "gpu")]
fn run_beside_a_kernel(executor: &Executor, delay: Duration) -> Result<()> {
    let mut memory = vec![0u32];
    let address = memory.as_mut_ptr().expose_provenance();
    let flag = Host::from(memory);
    std::thread::scope(|scope| {
        let release = move || {
            std::thread::sleep(delay);
            // SAFETY: `flag` keeps the memory, and the host reaches it only here.
            unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(address)) }
                .store(1, Relaxed);
        };
        let mut flow = flow! {
            // SAFETY: the device can reach a `Host`.
            kernel = unsafe { wait_for(Launch::new(1, 1), &flag).on(&device()) };
            release = cpu((), move || _ = scope.spawn(release));
            after = cpu((), || ());
            kernel -> after;
        }?;
        executor.run(&mut flow)
    })
}

#[test]
#[cfg(feature = "gpu")]
fn the_only_worker_does_not_wait_for_the_gpu() -> Result<()> {
    if !is_alone() {
        run_alone("the_only_worker_does_not_wait_for_the_gpu", &[]);
        return Ok(());
    }
    [0, 3, 4, 5, 30].into_iter().try_for_each(|delay| {
        run_beside_a_kernel(&Executor::with_threads(1)?, Duration::from_millis(delay))
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_waiting_executor_uses_no_cpu() -> Result<()> {
    if !is_alone() {
        run_alone("a_waiting_executor_uses_no_cpu", &[]);
        return Ok(());
    }
    let (executor, second) = (Executor::with_threads(8)?, Duration::from_secs(1));
    let mut flow = flow! {
        quick = cpu((), || std::thread::sleep(second / 100));
        slow = cpu((), || std::thread::sleep(second));
    }?;
    #[cfg(feature = "gpu")]
    run_beside_a_kernel(&executor, Duration::ZERO)?;

    let before = timing::cpu_ticks();
    executor.run(&mut flow)?;
    #[cfg(feature = "gpu")]
    run_beside_a_kernel(&executor, second)?;
    assert!(timing::cpu_ticks() - before < 10);
    Ok(())
}
