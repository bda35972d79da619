//! Panics, errors and faults: what is reported, what is poisoned, and what still works.

mod common;
#[path = "common/timing.rs"]
mod timing;

use common::{device, expect_error, is_alone, run_alone, run_task};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use taskflow_rt::algorithms::{filter, inclusive_scan, reduce};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Observer, Result, Span, SpanKind};
use timing::{Gate, linger};

#[kernel]
fn gather(at: &usize, table: &[u32], out: &mut u32) {
    *out = table[*at];
}
const GATHER_LINE: u32 = line!() - 2;

#[test]
fn a_kernels_panic_names_its_task_and_line_and_the_device_lives_on() -> Result<()> {
    let (device, executor) = (device(), Executor::new());
    let mut places = Host::from(vec![1; 100_000]);
    let (table, mut at, mut out) =
        (device.upload(&[7, 8])?, device.zeros(100_000)?, device.zeros(100_000)?);
    let mut flow = flow! {
        upload = copy(&places, &mut at);
        clear = fill(&mut out, 0);
        lookup = gather(&at, &table, &mut out);
        upload, clear -> lookup;
    }?;
    for _ in 0..2 {
        places.write()[77_777] = 2;
        let error = expect_error(
            executor.run(&mut flow),
            ErrorKind::Panic,
            &["`lookup`", "tests/failures.rs", " 7777", "index out of bounds"],
        );
        assert_eq!((error.task(), error.location().unwrap().line), (Some("lookup"), GATHER_LINE));
        expect_error(out.to_vec(), ErrorKind::Poisoned, &["`lookup`", "overwrite"]);
        assert_eq!(table.to_vec()?, [7, 8], "what was only read is intact");

        places.write()[77_777] = 1;
        executor.run(&mut flow)?;
        assert!(out.to_vec()? == [8; 100_000]);
    }
    Ok(())
}

#[test]
fn kernels_after_a_panic_do_nothing() -> Result<()> {
    let mut x = device().zeros::<u32>(1000)?;
    let mut flow = flow! {
        first = for_each(&mut x, |x| *x += 1);
        failing = for_each(&x, |&x| assert_eq!(x, 0, "x is {x:?}"));
        endless = for_each(&mut x, |x| while std::hint::black_box(*x) == 1 {});
        first -> failing -> endless;
    }?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &["`failing`"]);
    Ok(())
}

#[test]
fn every_kind_of_panic_reports_its_line() -> Result<()> {
    #[inline(never)]
    fn nested(case: u32) -> u32 {
        if case == 5 { panic!("{case} in a call") } else { case }
    }
    #[track_caller]
    #[inline(never)]
    fn blames_its_caller(case: u32) {
        assert!(case != 6);
    }
    let first = line!();
    let body = |&case: &u32| {
        assert!(case != 0, "a message with {case:#x}");
        assert_ne!(case, 1);
        Some(case).filter(|&case| case != 2).unwrap();
        std::hint::black_box(10 / (case ^ 3));
        u8::try_from(if case == 4 { 999 } else { case }).expect("it fits");
        std::hint::black_box(nested(case));
        blames_its_caller(case);
    };
    for (case, line) in
        [first + 2, first + 3, first + 4, first + 5, first + 6, first - 7, first + 8]
            .into_iter()
            .enumerate()
    {
        let outcome = run_task(for_each(&device().upload(&[9, case as u32, 9])?, body));
        let message = [
            "a message with ",
            "`left != right` failed",
            "on a `None` value",
            "divide by zero",
            "it fits",
            " in a call",
            "failed: case != 6",
        ][case];
        let error = expect_error(
            outcome,
            ErrorKind::Panic,
            &["tests/failures.rs", "for element 1", message],
        );
        assert_eq!(error.location().unwrap().line, line, "case {case}");
    }
    run_task(for_each(&device().upload(&[9])?, body))
}

#[test]
fn diverging_without_a_location_is_an_unknown_place() -> Result<()> {
    // On the CPU an abort is just that, so the CPU device gets an unwind with no place instead.
    let abort = device().is_gpu();
    let outcome = run_task(for_each(&device().upload(&[1])?, move |&x| match (x, abort) {
        (1, true) => std::process::abort(),
        (1, false) => unwind(),
        _ => {}
    }));
    assert!(expect_error(outcome, ErrorKind::Panic, &["unknown place"]).location().is_none());
    return Ok(());

    fn unwind() -> ! {
        std::panic::resume_unwind(Box::new(()))
    }
}

#[test]
fn a_panic_in_a_chain_skips_the_rest_and_the_executor_lives_on() -> Result<()> {
    let (executor, ran) = (Executor::with_threads(1)?, AtomicUsize::new(0));
    let mut flow = flow! {
        first = cpu((), || _ = ran.fetch_add(1, Relaxed));
        second = cpu((), || assert!(ran.load(Relaxed) > 1, "too early"));
        third = cpu((), || _ = ran.fetch_add(100, Relaxed));
        first -> second -> third;
    }?;
    let error = expect_error(executor.run(&mut flow), ErrorKind::Panic, &["`second`", "too early"]);
    assert_eq!(error.location().unwrap().line, line!() - 5);
    assert_eq!(ran.load(Relaxed), 1);
    executor.run(&mut flow)?;
    assert_eq!(ran.load(Relaxed), 102);
    Ok(())
}

#[test]
fn a_tasks_error_is_the_source_and_only_started_writes_are_poisoned() -> Result<()> {
    let (mut parsed, mut untouched) = (Host::from(vec![0u32]), Host::from(vec![5u32]));
    let mut flow = flow! {
        parse = cpu(&mut parsed, |parsed| {
            parsed[0] = "many".parse()?;
            Ok(())
        });
        store = copy(&parsed, &mut untouched);
        parse -> store;
    }?;
    let error = expect_error(
        Executor::new().run(&mut flow),
        ErrorKind::Task,
        &["`parse`", "invalid digit"],
    );
    assert!(std::error::Error::source(&error).unwrap().is::<std::num::ParseIntError>());
    assert_eq!(*untouched.read(), [5]);
    expect_error(parsed.try_read(), ErrorKind::Poisoned, &["`parse`"]);
    expect_error(Executor::new().run(&mut flow), ErrorKind::Poisoned, &["`parse`"]);
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| parsed.read()[0])).is_err());
    Ok(())
}

#[test]
fn an_earlier_runs_output_does_not_pass_for_a_failed_ones() -> Result<()> {
    let mut texts = ["1", "one", "3"].into_iter();
    let mut flow = flow! {
        parse = cpu((), || Ok(texts.next().unwrap().parse::<u32>()?));
        scale = cpu(parse.output(), |number| Ok(number * 10));
    }?;
    Executor::new().run(&mut flow)?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Task, &[]);
    expect_error(flow.scale.output().take(), ErrorKind::Poisoned, &["`parse`"]);
    Executor::new().run(&mut flow)?;
    assert_eq!(flow.scale.output().take()?, 30);
    Ok(())
}

#[test]
fn only_overwriting_everything_heals_poison() -> Result<()> {
    let mut x = device().zeros::<u32>(8)?;
    let poison = |x: &mut Buffer<u32>| {
        expect_error(run_task(for_each(x, |_| panic!())), ErrorKind::Panic, &[])
    };
    poison(&mut x);
    x.slice(..4)?.fill(1)?;
    expect_error(run_task(fill(&mut x.slice(4..)?, 1)), ErrorKind::Poisoned, &["`task`"]);

    x.set_len(2)?;
    x.reshape([2, 1])?.copy_from(&[1, 2])?;
    assert_eq!(x.to_vec()?, [1, 2]);
    x.set_len(8)?;
    expect_error(x.to_vec(), ErrorKind::Poisoned, &[]);

    run_task(transform(&device().filled(8, 3)?, &mut x, |x| x))?;
    assert_eq!(x.to_vec()?, [3; 8]);
    Ok(())
}

#[test]
fn a_scan_and_a_reduction_heal_their_outputs_but_a_filter_does_not() -> Result<()> {
    let (x, mut y) = (device().upload(&[1u32, 2, 3])?, device().zeros::<u32>(3)?);
    let (mut sum, mut count) = (device().scalar(0u32)?, device().scalar(0)?);
    expect_error(run_task(single((&mut y, &mut sum), |_, _| panic!())), ErrorKind::Panic, &[]);
    expect_error(sum.get(), ErrorKind::Poisoned, &[]);
    expect_error(run_task(filter(&x, &mut y, &mut count, |_| true)), ErrorKind::Poisoned, &[]);
    run_task(inclusive_scan(&x, &mut y, u32::wrapping_add))?;
    run_task(reduce(&x, &mut sum, 0, u32::wrapping_add))?;
    assert_eq!((y.to_vec()?, sum.get()?), (vec![1, 3, 6], 6));
    Ok(())
}

/// Opens its gate once the task `download` is under way.
struct Downloading(Gate);

impl Observer for Downloading {
    fn started(&self, span: &Span) {
        if span.kind() == SpanKind::Cpu && span.name() == "download" {
            self.0.open();
        }
    }

    fn ended(&self, span: &Span, _: Range<Instant>) {
        if span.kind() == SpanKind::Launch {
            self.0.open();
        }
    }

    fn wants_gpu_times(&self) -> bool {
        false
    }
}

#[test]
fn a_failed_run_returns_only_after_its_download_has_ended() -> Result<()> {
    let (len, gate, mut executor) = (1 << 24, Gate::default(), Executor::with_threads(2)?);
    executor.add_observer(Arc::new(Downloading(gate.clone())));
    let (source, mut target) = (device().filled(len, 7u32)?, Host::zeros(len)?);
    let mut flow = flow! {
        failing = cpu((), || {
            gate.pass();
            Result::<(), _>::Err("no".into())
        });
        download = copy(&source, &mut target);
    }?;
    expect_error(executor.run(&mut flow), ErrorKind::Task, &["`failing`"]);
    expect_error(target.try_read(), ErrorKind::Poisoned, &["`failing`"]);
    // A copy that was still going would undo this.
    target.fill(1)?;
    linger();
    assert!(target.read().iter().all(|&x| x == 1));
    Ok(())
}

#[test]
fn a_panic_in_dropping_what_was_rebound_fails_the_run_and_frees_its_data() -> Result<()> {
    struct Value(bool);
    impl Drop for Value {
        fn drop(&mut self) {
            assert!(!self.0, "not now");
        }
    }
    let executor = Executor::new();
    let output = |panics| {
        let mut flow = flow! { make = cpu((), move || Ok(Value(panics))); }?;
        executor.run(&mut flow).map(|()| flow.make.output())
    };
    let mut flow = flow! { look = cpu(&output(true)?, |_| {}); }?;
    let harmless = output(false)?;
    flow.look.set_args(&harmless);
    expect_error(executor.run(&mut flow), ErrorKind::Panic, &["not now"]);
    assert!(!harmless.take()?.0);
    Ok(())
}

#[test]
fn an_error_in_a_subflow_names_both_tasks() -> Result<()> {
    let mut x = device().zeros::<u32>(4)?;
    let mut flow =
        flow! { outer = subflow(&mut x, |x| flow! { inner = for_each(x, |x| *x = 1 / *x); }); }?;
    assert_eq!(
        expect_error(Executor::new().run(&mut flow), ErrorKind::Panic, &[]).task(),
        Some("outer/inner")
    );
    expect_error(x.to_vec(), ErrorKind::Poisoned, &[]);
    Ok(())
}

#[test]
fn a_subflows_closure_must_mend_what_a_failed_run_has_left() -> Result<()> {
    for mending in 0..4 {
        let (mut x, mut y) = (device().zeros::<u32>(4)?, device().zeros::<u32>(4)?);
        // This poison is older than the run, which starts by overwriting it.
        expect_error(run_task(for_each(&mut x, |_| panic!())), ErrorKind::Panic, &[]);
        let mut flow = flow! {
            #![infer_edges]
            clear = fill(&mut x, 0);
            attempt = subflow(&mut x, |x| {
                assert_eq!(x.to_vec()?, [0; 4]);
                expect_error(run_task(for_each(&mut *x, |x| *x = 1 / *x)), ErrorKind::Panic, &[]);
                expect_error(x.to_vec(), ErrorKind::Poisoned, &["divide by zero"]);
                expect_error(run_task(for_each(&*x, |_| ())), ErrorKind::Poisoned, &[]);
                match mending {
                    0 => {}
                    1 => x.fill(7)?,
                    2 => run_task(fill(x, 7))?,
                    _ => return flow! { mend = fill(x, 7); }.map(|flow| flow.with_handles(())),
                }
                FlowBuilder::new().build()
            });
            keep = copy(&x, &mut y);
        }?;
        let outcome = Executor::new().run(&mut flow);
        if mending == 0 {
            expect_error(outcome, ErrorKind::Poisoned, &["`attempt`", "divide by zero"]);
            expect_error(x.to_vec(), ErrorKind::Poisoned, &[]);
        } else {
            assert_eq!((outcome.and(x.to_vec())?, y.to_vec()?), (vec![7; 4], vec![7; 4]));
        }
    }
    Ok(())
}

#[test]
fn a_temporary_is_poisoned_only_within_a_run() -> Result<()> {
    let (mut scratch, mut y) = (device().temporary::<u32>(4)?, device().zeros::<u32>(4)?);
    let mut divisors = [0, 2].into_iter();
    let mut flow = flow! {
        attempt = subflow(&mut scratch, |scratch| {
            _ = run_task(for_each((Value(divisors.next().unwrap()), scratch), |by: u32, x| *x = 8 / by));
            FlowBuilder::new().build()
        });
        keep = copy(&scratch, &mut y);
        attempt -> keep;
    }?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Poisoned, &["divide by zero"]);
    Executor::new().run(&mut flow)?;
    assert_eq!(y.to_vec()?, [4; 4]);
    Ok(())
}

#[test]
fn a_run_that_fails_before_it_overwrites_leaves_the_poison() -> Result<()> {
    let mut x = device().zeros::<u32>(4)?;
    expect_error(run_task(for_each(&mut x, |_| panic!("first"))), ErrorKind::Panic, &[]);
    let mut flow = flow! {
        failing = cpu((), || Result::<(), _>::Err("second".into()));
        clear = fill(&mut x, 0);
        failing -> clear;
    }?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Task, &["second"]);
    expect_error(x.to_vec(), ErrorKind::Poisoned, &["first"]);
    Ok(())
}

/// # Safety
///
/// It cannot be had: this writes to an address that is not mapped.
#[cfg(feature = "gpu")]
#[kernel]
unsafe fn wild(x: *mut u32) {
    // SAFETY: none; the GPU catches it.
    unsafe { *x.wrapping_add(1 << 44) = 1 };
}

#[test]
#[cfg(feature = "gpu")]
fn a_device_fault_is_an_error_and_everything_can_be_dropped() -> Result<()> {
    if !is_alone() {
        run_alone("a_device_fault_is_an_error_and_everything_can_be_dropped", &[]);
        return Ok(());
    }
    let (mut x, mut host) = (device().zeros::<u32>(4)?, Host::zeros(4)?);
    let mut flow = flow! {
        // SAFETY: the fault is the point, and this process is expendable.
        wild = unsafe { wild(Launch::new(1, 1), &mut x) };
        download = copy(&x, &mut host);
        wild -> download;
    }?;
    expect_error(Executor::new().run(&mut flow), ErrorKind::Driver, &["`wild`", "CUDA_ERROR"]);
    expect_error(host.try_read(), ErrorKind::Poisoned, &[]);
    expect_error(device().zeros::<u8>(1), ErrorKind::Driver, &["has ended the CUDA context"]);
    expect_error(x.fill(0), ErrorKind::Driver, &["has ended the CUDA context"]);
    let again = Host::<u32>::zeros(4).and_then(|mut host| common::run_task(fill(&mut host, 1)));
    expect_error(again, ErrorKind::Driver, &["has ended the CUDA context"]);
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
#[ignore = "it takes most of the GPU's memory"]
fn a_task_that_runs_out_of_memory_is_named_and_runs_once_there_is_room() -> Result<()> {
    const LEN: usize = 1 << 28;
    if !is_alone() {
        run_alone("a_task_that_runs_out_of_memory_is_named_and_runs_once_there_is_room", &[]);
        return Ok(());
    }
    let mut keys = device().filled(LEN, 3u32)?;
    keys.set_len(LEN / 16)?;
    let mut flow = flow! { order = taskflow_rt::algorithms::sort(&mut keys); }?;
    // The sort needs as much again as its keys, and has only what it took when it was built.
    keys.set_len(LEN)?;
    let ballast = Vec::from_iter(std::iter::from_fn(|| device().zeros::<u16>(LEN).ok()));
    expect_error(Executor::new().run(&mut flow), ErrorKind::OutOfMemory, &["`order`"]);
    drop(ballast);
    keys.fill(5)?;
    Executor::new().run(&mut flow)?;
    assert_eq!(keys.slice(LEN - 2..)?.to_vec()?, [5, 5]);
    Ok(())
}

#[test]
fn a_kernels_panic_prints_nothing() -> Result<()> {
    if !is_alone() {
        assert!(run_alone("a_kernels_panic_prints_nothing", &[]).stderr.is_empty());
        return Ok(());
    }
    expect_error(
        run_task(for_each(&device().zeros::<u8>(9999)?, |_| panic!())),
        ErrorKind::Panic,
        &[],
    );
    Ok(())
}
