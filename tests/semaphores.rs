//! Semaphores and priorities.

mod common;
#[path = "common/timing.rs"]
mod timing;

use common::{device, expect_cancel, expect_error};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, Running};
use timing::{Crowd, Gate, eventually, linger};

#[kernel]
fn increment(x: &mut u32) {
    *x += 1;
}

/// A run that has a permit until the gate opens.
fn hold(executor: &Executor, semaphore: &Semaphore, gate: &Gate) -> Result<Running> {
    let flow = flow! { holder = cpu((), gate.passer()).holding(semaphore); }?;
    let running = executor.spawn(flow.with_handles(()));
    gate.wait_until_reached();
    Ok(running)
}

#[test]
fn the_limit_holds_across_runs_and_executors() -> Result<()> {
    let executors = [Executor::with_threads(4)?, Executor::with_threads(1)?];
    for permits in [1, 2, 3] {
        let (semaphore, crowd) = (Semaphore::new(permits), Crowd::default());
        let run = |executor: &Executor| -> Result<()> {
            let (mut builder, mut counts) = (FlowBuilder::new(), Vec::new());
            for _ in 0..8 {
                let mut count = device().scalar(0)?;
                let chain = flow! {
                    enter = cpu((), || crowd.enter());
                    kernel = increment(&mut count);
                    leave = cpu((), || crowd.leave());
                    enter -> kernel -> leave;
                }?;
                builder.add("chain", nest(chain).holding(&semaphore));
                builder.add("alone", cpu((), || crowd.visit()).holding(&semaphore));
                counts.push(count);
            }
            executor.run_n(&mut builder.build()?, 10)?;
            counts.iter().try_for_each(|count| count.get().map(|count| assert_eq!(count, 10)))
        };
        std::thread::scope(|scope| {
            let threads =
                [0, 0, 1, 1].map(|i| &executors[i]).map(|on| scope.spawn(move || run(on)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert!(crowd.most() <= permits);
        assert_eq!((crowd.visits(), semaphore.available()), (4 * 16 * 10, permits));
    }
    Ok(())
}

#[test]
fn every_permit_can_be_in_use_at_once() -> Result<()> {
    let (semaphore, crowd, mut builder) = (Semaphore::new(3), Crowd::default(), FlowBuilder::new());
    for _ in 0..9 {
        let task = cpu((), || {
            crowd.enter();
            eventually(|| crowd.most() >= 3);
            crowd.leave();
        });
        builder.add("", task.holding(&semaphore));
    }
    Executor::with_threads(6)?.run(&mut builder.build()?)?;
    assert_eq!(crowd.most(), 3);
    Ok(())
}

#[test]
fn a_device_task_waits_for_its_permit_and_keeps_no_thread() -> Result<()> {
    let (semaphore, gate, executor) =
        (Semaphore::new(1), Gate::default(), Executor::with_threads(1)?);
    let holder = hold(&Executor::new(), &semaphore, &gate)?;
    let (mut x, mut y) = (device().scalar(0)?, device().scalar(0)?);
    let (mut looped, free) = (device().scalar(0)?, Gate::default());
    let single = executor.spawn(flow! {
        before = increment(&mut x);
        guarded = increment(&mut x).holding(&semaphore);
        before -> guarded;
        beside = increment(&mut y);
        free = cpu((), free.passer());
        beside -> free;
    }?);
    let in_loop = executor.spawn(flow! {
        thrice = repeat 3 { pass = increment(&mut looped).holding(&semaphore); };
    }?);
    free.open();
    free.wait_until_reached();
    linger();
    assert!(!single.is_finished() && !in_loop.is_finished());
    gate.open();
    holder.wait().1.and(single.wait().1).and(in_loop.wait().1)?;
    assert_eq!([x.get()?, y.get()?, looped.get()?], [2, 1, 3]);
    assert_eq!(semaphore.available(), 1);
    Ok(())
}

/// Four chains that share a permit. Each calls `middle` with its number while it has that.
fn four_chains(
    semaphore: &Semaphore,
    crowd: &Arc<Crowd>,
    middle: impl Fn(usize) + Clone + Send + 'static,
) -> Result<Flow<'static>> {
    let mut builder = FlowBuilder::new();
    for number in 0..4 {
        let (first, last, middle) = (crowd.clone(), crowd.clone(), middle.clone());
        let chain = flow! {
            chain = {
                first = cpu((), move || first.visit());
                middle = cpu((), move || middle(number));
                last = cpu((), move || last.visit());
                first -> middle -> last;
            }.holding(semaphore);
        }?;
        builder.add(number.to_string(), nest(chain));
    }
    builder.build()
}

#[test]
fn a_panic_gives_the_permit_back() -> Result<()> {
    for (threads, culprit) in [1, 2, 4].into_iter().flat_map(|n| (0..4).map(move |i| (n, i))) {
        let (executor, semaphore) = (Executor::with_threads(threads)?, Semaphore::new(1));
        let (crowd, is_mended) = (Arc::<Crowd>::default(), Arc::<AtomicBool>::default());
        let mut flow = four_chains(&semaphore, &crowd, move |number| {
            assert!(number != culprit || is_mended.swap(true, SeqCst), "only once");
        })?;
        let error = expect_error(executor.run(&mut flow), ErrorKind::Panic, &["only once"]);
        assert_eq!(error.task(), Some(&*format!("{culprit}/chain/middle")));
        assert_eq!(semaphore.available(), 1);

        let before = crowd.visits();
        executor.run(&mut flow)?;
        assert_eq!((crowd.visits() - before, crowd.most(), semaphore.available()), (8, 1, 1));
    }
    Ok(())
}

#[test]
fn a_kernels_panic_gives_the_permit_back() -> Result<()> {
    let (semaphore, mut x) = (Semaphore::new(1), device().filled(3, 1u32)?);
    let mut flow = flow! { kernel = for_each(&mut x, |x| assert!(*x == 0)).holding(&semaphore); }?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &["`kernel`"]);
    assert_eq!(semaphore.available(), 1);
    Ok(())
}

#[test]
fn cancellation_gives_the_permit_back() -> Result<()> {
    for threads in [1, 2, 4] {
        let (executor, semaphore) = (Executor::with_threads(threads)?, Semaphore::new(1));
        let (crowd, gate) = (Arc::<Crowd>::default(), Gate::default());
        let middle = gate.clone();
        let running = executor.spawn(four_chains(&semaphore, &crowd, move |_| middle.pass())?);
        gate.wait_until_reached();
        linger();
        running.cancel();
        assert_eq!(semaphore.available(), 0);
        gate.open();
        let (mut flow, outcome) = running.wait();
        expect_error(outcome, ErrorKind::Cancelled, &[]);
        assert_eq!((crowd.visits(), semaphore.available()), (1, 1));

        executor.run(&mut flow)?;
        assert_eq!((crowd.visits(), crowd.most(), semaphore.available()), (9, 1, 1));
    }
    Ok(())
}

#[test]
fn a_stopped_run_does_not_wait_for_another_runs_permit() -> Result<()> {
    let (executor, semaphore) = (Executor::with_threads(1)?, Semaphore::new(1));
    let (crowd, gate) = (Arc::<Crowd>::default(), Gate::default());
    let holder = hold(&Executor::new(), &semaphore, &gate)?;
    let cancelled = executor.spawn(four_chains(&semaphore, &crowd, drop)?);
    let patient = executor.spawn(four_chains(&semaphore, &crowd, drop)?);
    linger();
    cancelled.cancel();
    eventually(|| cancelled.is_finished());
    expect_error(cancelled.wait().1, ErrorKind::Cancelled, &[]);

    let mut failing = flow! {
        waits = cpu((), || crowd.visit()).holding(&semaphore).priority(1);
        fails = cpu((), || Err::<(), _>("broken".into()));
    }?;
    expect_error(executor.run(&mut failing), ErrorKind::Task, &["`fails`"]);
    assert_eq!((crowd.visits(), semaphore.available(), holder.is_finished()), (0, 0, false));

    gate.open();
    holder.wait().1.and(patient.wait().1)?;
    assert_eq!((crowd.visits(), semaphore.available()), (8, 1));
    Ok(())
}

#[test]
fn a_holder_runs_a_nested_flow_while_siblings_want_the_permit() -> Result<()> {
    let (executor, semaphore) = (Executor::with_threads(2)?, Semaphore::new(1));
    let (holders, leaves) = (Crowd::default(), Crowd::default());
    let inner = || flow! { a = cpu((), || leaves.enter()); b = cpu((), || leaves.enter()); };
    let sibling = || cpu((), || (holders.enter(), holders.leave()).1).holding(&semaphore);
    let mut called = inner()?;
    let caller = cpu((), || {
        holders.enter();
        executor.run(&mut called)?;
        holders.leave();
        Ok(())
    });
    let mut flow = flow! {
        first = sibling();
        caller = caller.holding(&semaphore);
        second = sibling();
        built = subflow((), inner).holding(&semaphore);
        nested = nest(inner()?).holding(&semaphore);
        third = sibling();
    }?;
    executor.run_n(&mut flow, 10_000)?;
    assert_eq!((holders.most(), holders.visits(), leaves.now()), (1, 40_000, 60_000));
    Ok(())
}

#[test]
fn two_semaphores_may_be_named_in_either_order() -> Result<()> {
    let ([a, b], crowd) = ([(); 2].map(|()| Semaphore::new(1)), Crowd::default());
    let mut builder = FlowBuilder::new();
    for [first, second] in [[&a, &b], [&b, &a]].repeat(4) {
        builder.add("both", cpu((), || crowd.visit()).holding(first).holding(second));
        builder.add("one twice", cpu((), || ()).holding(first).holding(first));
    }
    Executor::with_threads(4)?.run_n(&mut builder.build()?, 200)?;
    assert_eq!((crowd.most(), crowd.visits(), a.available(), b.available()), (1, 1600, 1, 1));
    Ok(())
}

#[test]
fn an_order_that_could_deadlock_is_an_error() -> Result<()> {
    let (a, b, executor) = (Semaphore::new(1), Semaphore::new(1), Executor::with_threads(2)?);
    let within = |outer, inner| flow! { outer = { inner = cpu((), linger).holding(inner); }.holding(outer); };
    executor.run_n(&mut within(&a, &b)?, 2)?;
    expect_error(
        executor.run(&mut within(&b, &a)?),
        ErrorKind::Graph,
        &["`outer/inner`", "one order"],
    );

    let mut same = flow! { outer = subflow((), || flow! { inner = cpu((), linger).holding(&a); }).holding(&a); }?;
    expect_error(executor.run(&mut same), ErrorKind::Graph, &["`outer/inner`"]);
    assert_eq!((a.available(), b.available()), (1, 1));
    executor.run(&mut within(&a, &b)?)
}

#[test]
fn a_task_that_could_wait_for_ever_is_refused() {
    let (none, one) = (Semaphore::new(0), Semaphore::new(1));
    let flow = flow! { never = cpu((), || ()).holding(&none); };
    expect_error(flow, ErrorKind::Graph, &["`never`", "no permits"]);
    let flow = flow! {
        outer = { twice = repeat 2 { inner = cpu((), || ()).holding(&one); }; }.holding(&one);
    };
    expect_error(flow, ErrorKind::Graph, &["`outer`", "the same semaphore"]);
}

/// Runs tasks with these priorities and predecessors on one thread, and gives their order.
fn order_of(priorities: &[i32], predecessors: &[Vec<usize>]) -> Result<Vec<usize>> {
    let (order, mut builder, mut ids) = (Mutex::new(Vec::new()), FlowBuilder::new(), Vec::new());
    for (task, (&priority, before)) in priorities.iter().zip(predecessors).enumerate() {
        let order = &order;
        let note = cpu((), move || order.lock().unwrap().push(task));
        ids.push(builder.add("", note.priority(priority)).id());
        before.iter().for_each(|&other| builder.precede(&ids[other], &ids[task]));
    }
    Executor::with_threads(1)?.run_n(&mut builder.build()?, 2)?;
    Ok(order.into_inner().unwrap())
}

#[test]
fn the_ready_task_of_the_highest_priority_starts_first() -> Result<()> {
    assert_eq!(order_of(&[0, i32::MIN, i32::MAX, -1], &vec![vec![]; 4])?, [2, 0, 3, 1].repeat(2));
    let mut rng = fastrand::Rng::with_seed(1);
    for most_edges in (0..4).cycle().take(40) {
        let mut priorities: Vec<_> = (-20..20).collect();
        rng.shuffle(&mut priorities);
        let predecessors: Vec<Vec<_>> = (0..40)
            .map(|i| (0..rng.usize(..=most_edges).min(i)).map(|_| rng.usize(..i)).collect())
            .collect();
        let mut expected = Vec::new();
        while let Some(next) = (0..40)
            .filter(|task| !expected.contains(task))
            .filter(|&task| predecessors[task].iter().all(|other| expected.contains(other)))
            .max_by_key(|&task| priorities[task])
        {
            expected.push(next);
        }
        assert_eq!(order_of(&priorities, &predecessors)?, expected.repeat(2));
    }
    Ok(())
}

#[test]
fn a_device_graph_has_the_highest_priority_of_its_tasks() -> Result<()> {
    for device in [Device::cpu(), device()] {
        let (order, mut x) = (Mutex::new(Vec::new()), device.scalar(0)?);
        let note = |name| {
            let order = &order;
            cpu((), move || order.lock().unwrap().push(name))
        };
        Executor::with_threads(1)?.run(&mut flow! {
            low = note("low").priority(4);
            first = increment(&mut x).priority(-9);
            second = increment(&mut x).priority(5);
            graph = note("graph").priority(9);
            high = note("high").priority(6);
            first -> second -> graph;
        }?)?;
        let order = order.into_inner().unwrap();
        // The thread goes on to other tasks while a GPU works.
        let may_overtake = device.is_gpu() && order == ["high", "low", "graph"];
        assert!(order == ["high", "graph", "low"] || may_overtake, "{order:?}");
        assert_eq!(x.get()?, 2);
    }
    Ok(())
}

#[test]
fn a_loop_leaves_room_for_a_task_of_lower_priority() -> Result<()> {
    let (is_set, mut passes) = (AtomicBool::new(false), 0..1000);
    let is_unset = cpu((), || Ok(!is_set.load(SeqCst) && passes.next().is_some()));
    Executor::with_threads(1)?.run(&mut flow! {
        wait = repeat_while(is_unset, cpu((), || ())).priority(1);
        set = cpu((), || is_set.store(true, SeqCst));
    }?)?;
    assert!(!passes.is_empty());
    Ok(())
}

#[test]
fn a_spawned_loop_leaves_room_for_a_flow_that_has_priorities() -> Result<()> {
    let executor = Executor::with_threads(1)?;
    let endless = executor.spawn(flow! { spin = while true { idle = cpu((), || ()); } }?);
    executor.spawn(flow! { urgent = cpu((), || ()).priority(9); }?).wait().1?;
    expect_cancel(endless);
    Ok(())
}
