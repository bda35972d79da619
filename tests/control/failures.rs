//! How loops end early, and which are refused.

use crate::add;
use crate::common::{device, expect_cancel, expect_error, is_alone, run_alone};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

/// Usually enough for a loop to get going. The tests pass if it is not.
const HEAD_START: Duration = Duration::from_millis(30);

/// Runs `body` in a process of its own, because an endless loop on a GPU blocks other threads'
/// frees. A loop that never ends fails the test.
fn alone(test: &str, body: fn() -> Result<()>) -> Result<()> {
    if !is_alone() {
        run_alone(&format!("failures::{test}"), &[]);
        return Ok(());
    }
    let (sender, outcome) = mpsc::channel();
    thread::spawn(move || sender.send(body()));
    outcome.recv_timeout(Duration::from_secs(60)).expect("the test ends, and does not panic")
}

/// Unlike a plain `true`, it leaves an endless loop to the GPU.
fn yes() -> Result<Scalar<bool>> {
    device().scalar(true)
}

#[test]
pub(crate) fn a_kernels_panic_ends_an_endless_loop() -> Result<()> {
    alone("a_kernels_panic_ends_an_endless_loop", || {
        let (mut x, mut spare) = (device().zeros::<u32>(100)?, device().zeros::<u32>(100)?);
        let (mut go, limit) = (device().scalar(true)?, device().scalar(5)?);
        let mut flow = flow! {
            #![infer_edges]
            outer = while &go {
                inner = for_each((&x, &mut spare, &limit), |&x, next, limit| {
                    assert!(x < limit, "too far");
                    *next = x + 1;
                });
                swap = swap(&mut x, &mut spare);
                test = single((&x, &mut go, Value(u32::MAX)), |x, go, end| *go = x[0] != end);
            }
        }?;
        let executor = Executor::new();
        for start in [0, 1, 5] {
            x.fill(start)?;
            let error = expect_error(executor.run(&mut flow), ErrorKind::Panic, &["too far"]);
            assert_eq!(error.task(), Some("outer/inner"));
            expect_error(x.to_vec(), ErrorKind::Poisoned, &["`outer/inner`"]);
            expect_error(spare.to_vec(), ErrorKind::Poisoned, &[]);
            expect_error(executor.run(&mut flow), ErrorKind::Poisoned, &[]);
            assert_eq!(limit.get()?, 5, "what was only read is intact");
            spare.fill(0)?;
            go.set(true)?;
        }
        x.fill(0)?;
        flow.test.set_args((&x, &mut go, Value(3)));
        executor.run(&mut flow)?;
        assert_eq!((x.to_vec()?, spare.to_vec()?), (vec![3; 100], vec![2; 100]));
        Ok(())
    })
}

#[test]
fn a_panic_ends_the_loops_around_it_after_it_and_beside_it() -> Result<()> {
    alone("a_panic_ends_the_loops_around_it_after_it_and_beside_it", || {
        let (mut x, mut y) = (device().scalar(0)?, device().scalar(0)?);
        let mut flow = flow! {
            #![infer_edges]
            outer = while &yes()? {
                middle = repeat u64::MAX {
                    count = add(1, &mut x);
                    choose = match &x { 7 => { inner = single(&x, |x| assert!(x != 7)); } }
                }
            }
            after = while &yes()? { again = fill(&mut x, 0); }
            beside = while &yes()? { spin = fill(&mut y, 0); }
        }?;
        let outcome = Executor::with_threads(4)?.run(&mut flow);
        expect_error(outcome, ErrorKind::Panic, &["`outer/middle/choose/inner`"]);
        Ok(())
    })
}

#[test]
pub(crate) fn a_kernels_panic_ends_an_endless_loop_beside_it() -> Result<()> {
    alone("a_kernels_panic_ends_an_endless_loop_beside_it", || {
        let (mut x, y) = (device().scalar(0)?, device().scalar(0)?);
        let mut flow = flow! {
            endless = while &yes()? { spin = fill(&mut x, 1); }
            failing = single(&y, |y| assert!(y != 0));
        }?;
        expect_error(Executor::with_threads(4)?.run(&mut flow), ErrorKind::Panic, &["`failing`"]);
        Ok(())
    })
}

#[test]
pub(crate) fn a_failing_cpu_task_ends_an_endless_loop_beside_it() -> Result<()> {
    alone("a_failing_cpu_task_ends_an_endless_loop_beside_it", || {
        let mut x = device().scalar(0u32)?;
        let mut flow = flow! {
            endless = while &yes()? { spin = fill(&mut x, 1); }
            failing = cpu((), || {
                thread::sleep(HEAD_START);
                Ok("many".parse::<u32>()?)
            });
        }?;
        let executor = Executor::with_threads(4)?;
        for _ in 0..2 {
            x.set(0)?;
            expect_error(executor.run(&mut flow), ErrorKind::Task, &["`failing`"]);
        }
        Ok(())
    })
}

#[test]
pub(crate) fn cancelling_ends_an_endless_loop() -> Result<()> {
    alone("cancelling_ends_an_endless_loop", || {
        let (mut x, executor) = (device().scalar(0u32)?, Executor::new());
        let mut flow = flow! {
            outer = repeat u64::MAX {
                inner = repeat u64::MAX { count = single(&mut x, |x| *x = x.wrapping_add(1)); }
            }
        }?;
        for head_start in [HEAD_START, Duration::ZERO, HEAD_START] {
            let running = executor.spawn(flow);
            thread::sleep(head_start);
            running.cancel();
            let outcome;
            (flow, outcome) = running.wait();
            expect_error(outcome, ErrorKind::Cancelled, &[]);
            x.set(0)?;
        }
        flow.outer.set(2);
        flow.inner.set(3);
        executor.run(&mut flow)?;
        assert_eq!(x.get()?, 6);

        let running = executor.spawn(flow! { empty = while true {} }?);
        thread::sleep(HEAD_START);
        expect_cancel(running);
        Ok(())
    })
}

#[test]
fn dropping_its_future_ends_an_endless_loop() -> Result<()> {
    alone("dropping_its_future_ends_an_endless_loop", || {
        let (mut x, executor) = (device().scalar(0u32)?, Executor::new());
        let running =
            executor.spawn(flow! { endless = while &yes()? { spin = fill(&mut x, 1); } }?);
        thread::sleep(HEAD_START);
        drop(running);
        // This waits for the run.
        x.set(7)?;
        assert_eq!(x.get()?, 7);
        Ok(())
    })
}

#[test]
fn a_fill_that_may_not_run_does_not_lift_poison() -> Result<()> {
    let (mut x, executor) = (device().zeros::<u32>(2)?, Executor::new());
    let mut fails = flow! { fail = for_each(&mut x, |x| assert!(*x != 0)); }?;
    expect_error(executor.run(&mut fails), ErrorKind::Panic, &[]);
    let mut maybe = flow! { maybe = if false { fill = fill(&mut x, 1); } }?;
    expect_error(executor.run(&mut maybe), ErrorKind::Poisoned, &["`maybe"]);
    executor.run(&mut flow! { surely = { fill = fill(&mut x, 1); } }?)?;
    assert_eq!(x.to_vec()?, [1, 1]);
    Ok(())
}

#[test]
fn races_are_found_within_and_across_bodies() -> Result<()> {
    let (x, go) = (device().zeros::<u32>(4)?, device().scalar(false)?);
    let (write, mut y) = (|range| add(1, &mut x.slice(range).unwrap()), device().zeros(4)?);
    let within = flow! { outer = repeat 2 { a = write(0..2); b = write(1..3); } };
    expect_error(within, ErrorKind::Race, &["`outer`", "`a`", "`b`"]);
    let across = flow! {
        left = repeat 2 { a = write(0..2); }
        right = if &go {} else { deep = { b = write(1..3); } }
    };
    expect_error(across, ErrorKind::Race, &["`left`", "`right`"]);
    let condition = flow! { test = while &go {} set = fill(&mut go.slice(..)?, false); };
    expect_error(condition, ErrorKind::Race, &["`test`", "`set`"]);

    let mut flow = flow! {
        arms = if &go { a = write(0..2); } else { b = write(0..2); }
        disjoint = repeat 2 { c = write(2..4); }
    }?;
    flow.a.set_x(&mut x.slice(..3)?);
    expect_error(Executor::new().run(&mut flow), ErrorKind::Race, &["`arms`", "`disjoint`"]);
    flow.a.set_x(&mut y);
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [1, 1, 2, 2]);
    Ok(())
}

#[test]
fn bodies_lie_at_most_64_deep() -> Result<()> {
    let mut x = device().scalar(0)?;
    let mut nested = |depth| {
        let task = (1..depth).fold(repeat(1, add(1, &mut x)), |inner, _| repeat(1, inner));
        flow! { outer = task; }
    };
    Executor::new().run(&mut nested(64)?)?;
    for depth in [65, 10_000] {
        expect_error(nested(depth), ErrorKind::Graph, &["64 deep"]);
    }
    assert_eq!(x.get()?, 1);
    Ok(())
}

#[test]
fn loops_whose_copies_would_be_too_many_are_refused_before_they_are_made() -> Result<()> {
    let (mut a, mut b) = (device().zeros::<u32>(1)?, device().zeros::<u32>(1)?);
    let innermost = repeat(1, swap(&mut a, &mut b));
    let nested = (0..40).fold(innermost, |inner, _| {
        let mut body = FlowBuilder::new();
        body.infer_edges();
        body.add("inner", inner);
        body.add("swap", swap(&mut a, &mut b));
        repeat(1, body)
    });
    expect_error(flow! { outer = nested; }, ErrorKind::Graph, &["67108864 tasks in all"]);
    Ok(())
}

#[test]
fn too_many_uses_of_a_flow_are_refused_before_they_are_walked() -> Result<()> {
    let (x, mut inner, mut outer) = (Host::from(vec![0u8]), FlowBuilder::new(), FlowBuilder::new());
    (0..20_000).for_each(|_| _ = inner.add("", cpu(&x, |_| ())));
    let inner = inner.build()?;
    outer.infer_edges();
    (0..50_000).for_each(|_| _ = outer.add("", nest(&inner)));
    expect_error(outer.build(), ErrorKind::Graph, &["67108864 tasks in all"]);
    Ok(())
}

/// Loading a kernel or replacing a graph waits for the whole GPU, and would hang here.
#[test]
fn the_optimiser_does_not_wait_for_an_endless_loop() -> Result<()> {
    alone("the_optimiser_does_not_wait_for_an_endless_loop", || {
        let (executor, go) = (Executor::new(), device().scalar(true)?);
        let (mut x, mut sum, mut turns) =
            (device().zeros(99)?, device().scalar(0)?, device().scalar(0)?);
        let mut flow = flow! {
            twice = repeat 2 {
                one = add(1, &mut x);
                two = add(2, &mut x);
                sum = taskflow_rt::algorithms::reduce(&x, &mut sum, 0, |a, b| a + b);
                one -> two -> sum;
            }
        }?;
        flow.set_optimiser(taskflow_rt::Optimiser::Deferred);
        executor.run(&mut flow)?;
        let endless = executor.spawn(flow! { spin = while &go { turn = add(0, &mut turns); } }?);
        for runs in 2..300 {
            thread::sleep(Duration::from_millis(1));
            executor.run(&mut flow)?;
            assert_eq!(sum.get()?, runs * 6 * 99);
        }
        expect_cancel(endless);
        while !flow.dump().contains("label=fused") {
            executor.run(&mut flow)?;
        }
        Ok(())
    })
}

/// Their graphs are cut into pieces only once the endless one is running, which must not wait for it.
#[test]
fn loops_of_several_threads_run_beside_an_endless_one() -> Result<()> {
    alone("loops_of_several_threads_run_beside_an_endless_one", || {
        let (mut y, executor) = (device().scalar(0)?, Executor::new());
        let mut counts = (0..4).map(|_| device().scalar(0)).collect::<Result<Vec<_>>>()?;
        let count_up = |x: &mut Scalar<u32>| {
            let mut flow = flow! { passes = repeat 3 { one = add(1, x); } }?;
            executor.run(&mut flow).map(|()| flow)
        };
        let mut flows = counts.iter_mut().map(count_up).collect::<Result<Vec<_>>>()?;
        let running =
            executor.spawn(flow! { endless = while &yes()? { spin = fill(&mut y, 1); } }?);
        thread::sleep(HEAD_START);
        let outcome = thread::scope(|scope| {
            let run = |flow| scope.spawn(|| Executor::with_threads(1)?.run_n(flow, 50));
            let threads = Vec::from_iter(flows.iter_mut().map(run));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        });
        expect_cancel(running);
        outcome?;
        counts.iter().try_for_each(|count| count.get().map(|count| assert_eq!(count, 51 * 3)))
    })
}

#[test]
fn one_thread_has_room_for_work_beside_endless_loops() -> Result<()> {
    alone("one_thread_has_room_for_work_beside_endless_loops", || {
        let executor = Executor::with_threads(1)?;
        let endless = |_| {
            let mut x = device().scalar(0)?;
            flow! { endless = while &yes()? { spin = fill(&mut x, 1); } }
        };
        let flows = (0..6).map(endless).collect::<Result<Vec<_>>>()?;
        let running = Vec::from_iter(flows.into_iter().map(|flow| executor.spawn(flow)));
        for number in 0..100 {
            assert_eq!(executor.submit("", (), move || Ok(number)).wait()?, &number);
        }
        // Dropping a flow waits for the GPU.
        running.iter().for_each(|running| running.cancel());
        for running in running {
            expect_error(running.wait().1, ErrorKind::Cancelled, &[]);
        }
        Ok(())
    })
}

/// On the GPU it would hold up the kernel's loading, the drops, and the flows that share its queue.
#[test]
fn a_while_true_holds_nothing_up() -> Result<()> {
    alone("a_while_true_holds_nothing_up", || {
        let (mut y, executor) = (device().scalar(0)?, Executor::new());
        let running = executor.spawn(flow! { endless = while true { spin = fill(&mut y, 1); } }?);
        thread::sleep(HEAD_START);
        let count_up = |passes: u32| {
            let mut x = device().scalar(0)?;
            let mut flow = flow! { passes = repeat passes { one = add(1, &mut x); } }?;
            executor.run(&mut flow)?;
            assert_eq!(x.get()?, passes);
            Ok(flow)
        };
        drop((0..40).map(count_up).collect::<Result<Vec<_>>>()?);
        expect_cancel(running);
        Ok(())
    })
}

/// A driver's fault here would end the whole process's context.
#[test]
fn a_graph_may_have_many_loops_side_by_side() -> Result<()> {
    alone("a_graph_may_have_many_loops_side_by_side", || {
        let (executor, mut passes) = (Executor::new(), device().scalar(0u32)?);
        let mut counts = (0..8).map(|_| device().scalar(0)).collect::<Result<Vec<_>>>()?;
        for _ in 0..100 {
            let mut builder = FlowBuilder::new();
            builder.infer_edges();
            let mut start = builder.add("start", fill(&mut passes, 0));
            for count in &mut counts {
                builder.add("", repeat(&passes, add(1, count)));
            }
            let mut flow = builder.build()?;
            for passes in [3, 0, 1, 0, 0] {
                start.set_value(passes);
                executor.run(&mut flow)?;
            }
        }
        counts.iter().try_for_each(|count| count.get().map(|count| assert_eq!(count, 400)))
    })
}

/// A driver's fault here would end the whole process's context.
#[test]
fn loops_of_several_threads_run_at_once() -> Result<()> {
    fn count_up() -> Result<()> {
        let (executor, mut x) = (Executor::with_threads(1)?, device().scalar(0)?);
        for _ in 0..100 {
            let mut flow = flow! {
                first = repeat 3 { one = add(1, &mut x); }
                second = repeat 0 { ten = add(10, &mut x); }
                first -> second;
            }?;
            for passes in [3, 0, 1, 4, 2] {
                flow.second.set(passes);
                executor.run(&mut flow)?;
            }
        }
        assert_eq!(x.get()?, 100 * 5 * (3 + 2 * 10));
        Ok(())
    }
    alone("loops_of_several_threads_run_at_once", || {
        let threads = [(); 8].map(|()| thread::spawn(count_up));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
