//! Who waits and who is refused when spawned runs and the host want the same data.

use crate::common::{device, expect_error};
use crate::timing::{Gate, eventually, linger};
use crate::{GATED, gated, stepped, stepping};
use std::hint::black_box;
use taskflow_rt::prelude::*;
use taskflow_rt::{BoxError, ErrorKind, Result};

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
