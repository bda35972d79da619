//! Runs that are cancelled, dropped, detached or forgotten.

use crate::common::{device, expect_error};
use crate::timing::{Gate, eventually};
use crate::{GATED, gated, step, stepped, stepping};
use std::sync::Arc;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result};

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
