//! Ways to run: repeatedly, in the background, as a future, and as one-off tasks.

mod common;
#[path = "common/timing.rs"]
mod timing;

use common::{device, expect_error, is_alone, run_alone};
use std::hint::black_box;
use std::sync::Arc;
use std::task::{Context, Waker};
use taskflow_rt::prelude::*;
use taskflow_rt::{BoxError, ErrorKind, Promise, Result};
use timing::{Gate, eventually, linger};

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
fn conflicting_runs_happen_in_spawn_order() -> Result<()> {
    let executors = [Executor::with_threads(4)?, Executor::with_threads(1)?];
    let (gate, mut x) = (Gate::default(), device().scalar(0)?);
    let mut runs = vec![executors[0].spawn(gated(&gate, &mut x)?)];
    for term in 0..100 {
        runs.push(executors[term as usize % 2].spawn(stepping(term, &mut x)?));
    }
    assert!(runs.iter().all(|run| !run.is_finished()));
    gate.open();
    runs.into_iter().rev().try_for_each(|run| run.wait().1)?;
    assert_eq!(x.get()?, (0..100).fold(GATED, stepped));
    Ok(())
}

#[test]
fn a_guard_waits_behind_spawned_runs() -> Result<()> {
    let (executor, gate, mut x) = (Executor::new(), Gate::default(), Host::from(vec![0; 5]));
    let runs = [executor.spawn(gated(&gate, &mut x)?), executor.spawn(stepping(3, &mut x)?)];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            linger();
            gate.open();
        });
        assert_eq!(*x.read(), [stepped(GATED, 3); 5]);
    });
    runs.into_iter().try_for_each(|run| run.wait().1)
}

#[test]
fn a_guard_refuses_a_spawned_run_which_gives_its_flow_back() -> Result<()> {
    let (executor, mut x) = (Executor::new(), Host::from(vec![0; 5]));
    let flow = stepping(3, &mut x)?;
    let guard = x.read();
    let (flow, outcome) = executor.spawn(flow).wait();
    expect_error(outcome, ErrorKind::Busy, &["guard", file!()]);
    drop(guard);
    executor.spawn(flow).wait().1?;
    assert_eq!(*x.read(), [3; 5]);
    Ok(())
}

#[test]
fn the_host_takes_a_prefix_and_its_count_at_once() -> Result<()> {
    let (executor, gate) = (Executor::new(), Gate::default());
    let (mut count, mut x) = (device().scalar(0)?, device().filled(4, 1u32)?);
    let prefix = x.prefix(&count)?;
    let first = flow! { count = fill(&mut count, 2); gate = cpu((), gate.passer()); }?;
    let second = flow! { count = fill(&mut count, 3); x = fill(&mut x, 7); }?;
    let first = executor.spawn(first);
    let seen = std::thread::scope(|scope| {
        let reader = scope.spawn(|| prefix.to_vec());
        linger();
        executor.spawn(second).detach();
        gate.open();
        reader.join().unwrap()
    })?;
    assert!(seen == [1, 1] || seen == [7, 7, 7], "no run left {seen:?}");

    let mut own = count.prefix(&count)?;
    count.set(1)?;
    own.fill(0)?;
    assert_eq!(own.to_vec()?, []);
    first.wait().1
}

#[test]
fn a_panic_in_dropping_a_refused_run_holds_up_no_other() -> Result<(), BoxError> {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("it was dropped");
        }
    }
    let (executor, gate, bomb) = (Executor::new(), Gate::default(), Bomb);
    let (mut x, mut y) = (Host::from(vec![0; 5]), Host::from(vec![0; 5]));
    let first = executor.spawn(gated(&gate, &mut x)?);
    let refused = flow! { both = cpu((&mut x, &mut y), move |_, _| _ = black_box(&bomb)); }?;
    executor.spawn(refused).detach();
    let last = executor.spawn(stepping(3, &mut x)?);
    // A rayon thread's guard overtakes the run that is waiting, which is then refused.
    let _guard = rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| y.read());
    gate.open();
    eventually(|| first.is_finished() && last.is_finished());
    assert_eq!(*x.read(), [stepped(GATED, 3); 5]);
    Ok(())
}

#[test]
fn a_run_cancelled_before_it_starts_touches_nothing() -> Result<()> {
    let (executor, gate, mut x) =
        (Executor::with_threads(1)?, Gate::default(), device().scalar(0)?);
    let blocker = executor.submit("blocker", (), gate.passer());
    gate.wait_until_reached();
    let running = executor.spawn(stepping(3, &mut x)?);
    running.cancel();
    gate.open();
    let (mut flow, outcome) = running.wait();
    expect_error(outcome, ErrorKind::Cancelled, &[]);
    assert_eq!(x.get()?, 0);
    executor.run(&mut flow)?;
    assert_eq!(x.get()?, 3);
    blocker.wait().copied()
}

#[test]
fn a_run_cancelled_in_the_queue_for_data_leaves_it_at_once() -> Result<()> {
    let (executor, gate, mut x) = (Executor::new(), Gate::default(), device().scalar(0)?);
    let [first, second, third] =
        [gated(&gate, &mut x)?, stepping(3, &mut x)?, stepping(4, &mut x)?]
            .map(|flow| executor.spawn(flow));
    second.cancel();
    let (mut flow, outcome) = second.wait();
    expect_error(outcome, ErrorKind::Cancelled, &[]);
    gate.open();
    first.wait().1.and(third.wait().1)?;
    executor.run(&mut flow)?;
    assert_eq!(x.get()?, [4, 3].into_iter().fold(GATED, stepped));
    Ok(())
}

#[test]
fn a_run_cancelled_midway_poisons_only_what_it_wrote() -> Result<()> {
    let (executor, gate) = (Executor::new(), Gate::default());
    let (mut early, mut late) = (device().scalar(0)?, device().scalar(0)?);
    let running = executor.spawn(flow! {
        early = step(1, &mut early);
        gate = cpu((), gate.passer());
        late = step(2, &mut late);
        early -> gate -> late;
    }?);
    gate.wait_until_reached();
    running.cancel();
    assert!(!running.is_finished());
    gate.open();
    let (flow, outcome) = running.wait();
    expect_error(outcome, ErrorKind::Cancelled, &[]);
    expect_error(early.get(), ErrorKind::Poisoned, &["cancelled"]);
    assert_eq!(late.get()?, 0);

    let (flow, outcome) = executor.spawn(flow).wait();
    expect_error(outcome, ErrorKind::Poisoned, &["`early`"]);
    early.set(0)?;
    let running = executor.spawn(flow);
    eventually(|| running.is_finished());
    // Too late to matter.
    running.cancel();
    running.wait().1?;
    assert_eq!((early.get()?, late.get()?), (1, 2));
    Ok(())
}

#[test]
fn dropping_a_run_cancels_it_without_waiting() -> Result<()> {
    let (executor, gate, mut x) = (Executor::new(), Gate::default(), device().scalar(0)?);
    let running = executor.spawn(gated(&gate, &mut x)?);
    gate.wait_until_reached();
    drop(running);
    gate.open();
    expect_error(x.get(), ErrorKind::Poisoned, &["cancelled"]);
    Ok(())
}

#[test]
fn a_detached_or_forgotten_run_goes_on() -> Result<()> {
    for let_go in [taskflow_rt::Running::detach, std::mem::forget] {
        let (executor, gate, mut x) = (Executor::new(), Gate::default(), device().scalar(0)?);
        let_go(executor.spawn(gated(&gate, &mut x)?));
        gate.open();
        assert_eq!(x.get()?, GATED);
    }

    let token = Arc::new(());
    let kept = token.clone();
    Executor::new().spawn(flow! { keep = cpu((), move || drop(kept.clone())); }?).detach();
    eventually(|| Arc::strong_count(&token) == 1);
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
fn one_off_tasks_get_the_results_of_their_dependencies() -> Result<()> {
    let (executor, gate) = (Executor::with_threads(4)?, Gate::default());
    let start = executor.submit("start", (), gate.passer());
    let word = executor.submit("word", &start, |()| Ok("ab".to_owned()));
    let times = executor.submit("times", (), || Ok(3));
    let text = executor.submit("text", (&word, &times), |word, times| Ok(word.repeat(*times)));
    assert!(times.wait().is_ok() && !text.is_finished());
    gate.open();
    assert_eq!(pollster::block_on(text)?, "ababab");

    let mut rng = fastrand::Rng::with_seed(1);
    let (mut promises, mut expected) = (Vec::<Promise<u32>>::new(), Vec::new());
    for own in 0..1000 {
        let first = rng.usize(..=promises.len());
        let range = first..promises.len().min(first + rng.usize(..6));
        expected.push(expected[range.clone()].iter().copied().fold(own, stepped));
        promises.push(executor.submit("fold", &promises[range], move |terms| {
            Ok(terms.into_iter().copied().fold(own, stepped))
        }));
    }
    for (promise, expected) in promises.iter().zip(&expected) {
        assert_eq!(promise.wait()?, expected);
    }
    Ok(())
}

#[test]
fn one_off_tasks_pass_errors_on() -> Result<()> {
    let executor = Executor::with_threads(1)?;
    let sources = [
        executor.submit("good", (), || Ok(1)),
        executor.submit("parse", (), || Ok("x".parse::<u32>()?)),
        executor.submit("panic", (), || Ok("y".parse::<u32>().expect("no number"))),
    ];
    let pair = executor.submit("pair", (&sources[0], &sources[2]), |a, b| Ok(a + b));
    let slice = executor.submit("slice", &sources[..2], |all| Ok(all.len()));
    let last = executor.submit("last", &slice, |len| Ok(*len));
    assert_eq!(expect_error(pair.wait(), ErrorKind::Panic, &["no number"]).task(), Some("panic"));
    assert_eq!(expect_error(last.wait(), ErrorKind::Task, &["digit"]).task(), Some("parse"));
    assert_eq!(executor.submit("after", &sources[0], |one| Ok(one + 1)).wait()?, &2);
    Ok(())
}

#[test]
fn a_long_chain_of_one_off_tasks_takes_no_stack() -> Result<()> {
    for start in [Ok(0), Err("broken")] {
        let (executor, gate) = (Executor::new(), Gate::default());
        let opened = executor.submit("gate", (), gate.passer());
        let mut last = executor.submit("start", &opened, move |()| Ok(start?));
        for _ in 0..100_000 {
            last = executor.submit("next", &last, |count| Ok(count + 1));
        }
        gate.open();
        let expected = start.map(|_| 100_000).map_err(|_| ErrorKind::Task);
        assert_eq!(last.wait().copied().map_err(|error| error.kind()), expected);
    }
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn an_executor_uses_no_cpu_during_or_after_spawned_waits() -> Result<()> {
    /// User and system time, in hundredths of a second.
    fn ticks() -> u64 {
        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        let fields = stat.rsplit(") ").next().unwrap().split(' ');
        fields.skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
    }
    if !is_alone() {
        run_alone("an_executor_uses_no_cpu_during_or_after_spawned_waits", &[]);
        return Ok(());
    }
    let (executor, mut x) = (Executor::with_threads(8)?, device().scalar(0)?);
    executor.spawn(stepping(1, &mut x)?).wait().1?;
    let sleep = || std::thread::sleep(std::time::Duration::from_secs(1));
    let flow = flow! { quick = step(1, &mut x); slow = cpu((), sleep); }?;
    let queued = stepping(2, &mut x)?;

    let before = ticks();
    executor.spawn(flow).detach();
    executor.spawn(queued).wait().1?;
    sleep();
    assert!(ticks() - before < 10);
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
    for running in endless {
        running.cancel();
        expect_error(running.wait().1, ErrorKind::Cancelled, &[]);
    }
    Ok(())
}

#[test]
fn a_rayon_thread_does_not_wait_behind_a_run_that_may_need_it() -> Result<()> {
    let (executor, gate, mut x) =
        (Executor::with_threads(1)?, Gate::default(), device().zeros::<u8>(3)?);
    let set = flow! { set = fill(&mut x, 1); }?;
    executor.submit("block", (), gate.passer());
    gate.wait_until_reached();
    let running = executor.spawn(set);
    expect_error(rayon::join(|| x.to_vec(), || ()).0, ErrorKind::Busy, &[]);
    gate.open();
    running.wait().1
}
