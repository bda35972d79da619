//! Observers, and what is made of them: the trace, a dump's times, `tracing` and NVTX.

mod common;
#[path = "profiling/outputs.rs"]
mod outputs;

use common::{device, expect_error};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Instant;
use taskflow_rt::algorithms::reduce;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Observer, Optimiser, Result, Span, SpanKind};

/// The kind of a kernel's span on the device under test.
const KERNEL: SpanKind = if cfg!(feature = "gpu") { SpanKind::Gpu } else { SpanKind::Cpu };

#[derive(Clone, Debug)]
struct Seen {
    kind: SpanKind,
    name: String,
    tasks: Vec<String>,
    device: Option<Device>,
    time: Range<Instant>,
}

#[derive(Default)]
struct Recorder {
    open: Mutex<Vec<(ThreadId, String)>>,
    ended: Mutex<Vec<Seen>>,
    spares_gpus: AtomicBool,
}

impl Observer for Recorder {
    fn started(&self, span: &Span) {
        self.open.lock().unwrap().push((thread::current().id(), span.name()));
    }

    fn ended(&self, span: &Span, time: Range<Instant>) {
        let (kind, name) = (span.kind(), span.name());
        if let SpanKind::Cpu | SpanKind::Launch = kind {
            let mut open = self.open.lock().unwrap();
            let own = open.iter().rposition(|open| open.0 == thread::current().id()).unwrap();
            assert_eq!(open.remove(own).1, name);
        }
        let (tasks, device) = (span.tasks().collect(), span.device().cloned());
        self.ended.lock().unwrap().push(Seen { kind, name, tasks, device, time });
    }

    fn wants_gpu_times(&self) -> bool {
        !self.spares_gpus.load(Relaxed)
    }
}

impl Recorder {
    /// The spans of one run, which has them all within it and ends last.
    #[track_caller]
    fn take(&self) -> Spans {
        assert_eq!(*self.open.lock().unwrap(), []);
        let mut spans = std::mem::take(&mut *self.ended.lock().unwrap());
        let run = spans.pop().unwrap();
        assert_eq!((run.kind, &*run.name, run.tasks.len()), (SpanKind::Run, "run", 0));
        for span in &spans {
            assert!(span.kind != SpanKind::Run && run.contains(span), "{span:?} in {run:?}");
        }
        spans.sort_by_key(|span| span.time.start);
        Spans(spans)
    }
}

impl Seen {
    fn contains(&self, other: &Self) -> bool {
        [self.time.start, other.time.start, other.time.end, self.time.end].is_sorted()
    }
}

/// In the order of their starts.
struct Spans(Vec<Seen>);

impl Spans {
    fn names(&self, kind: SpanKind) -> Vec<&str> {
        self.0.iter().filter(|span| span.kind == kind).map(|span| &*span.name).collect()
    }

    #[track_caller]
    fn find(&self, kind: SpanKind, name: &str) -> &Seen {
        let found = self.0.iter().find(|span| span.kind == kind && span.name == name);
        found.unwrap_or_else(|| panic!("no {kind:?} `{name}` in {:#?}", self.0))
    }
}

/// With one thread, a kernel on the CPU device is one span.
fn observed(threads: usize) -> (Executor, Arc<Recorder>) {
    let (mut executor, recorder) = (Executor::with_threads(threads).unwrap(), Arc::default());
    executor.add_observer(Arc::<Recorder>::clone(&recorder));
    (executor, recorder)
}

#[test]
fn tasks_are_reported_in_their_order_with_their_devices() -> Result<()> {
    let (executor, recorder) = observed(1);
    let (mut x, mut host) = (device().zeros::<u32>(1000)?, Host::zeros(1000)?);
    let mut flow = flow! {
        before = cpu((), || ());
        set = fill(&mut x, 3);
        down = copy(&x, &mut host);
        after = cpu(&host, |host| assert_eq!(host[999], 3));
        before -> set -> down -> after;
    }?;
    flow.set_optimiser(Optimiser::Off);
    for _ in 0..3 {
        executor.run(&mut flow)?;
        let spans = recorder.take();
        let order = [
            (SpanKind::Cpu, "before"),
            (KERNEL, "set"),
            (KERNEL, "down"),
            (SpanKind::Cpu, "after"),
        ]
        .map(|(kind, name)| spans.find(kind, name));
        assert!(order.windows(2).all(|pair| pair[0].time.end <= pair[1].time.start), "{order:#?}");
        assert_eq!(order.map(|span| span.device.is_some()), [false, true, true, false]);
        assert_eq!(order[1].device, Some(device()));
        let launches = if device().is_gpu() { &["set + down"][..] } else { &[] };
        assert_eq!(spans.names(SpanKind::Launch), launches);
        assert_eq!(spans.0.len(), 4 + launches.len());
    }
    Ok(())
}

#[test]
fn each_of_many_tasks_is_reported_once() -> Result<()> {
    let ((executor, recorder), mut builder) = (observed(4), FlowBuilder::new());
    for _ in 0..5000 {
        builder.add("", cpu((), || ()));
    }
    executor.run(&mut builder.build()?)?;
    let spans = recorder.take();
    let mut numbers: Vec<u32> =
        spans.names(SpanKind::Cpu).iter().map(|name| name[1..].parse().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..5000));
    Ok(())
}

#[test]
fn fused_tasks_share_a_span() -> Result<()> {
    let ((executor, recorder), mut x) = (observed(1), device().zeros::<u32>(1000)?);
    let mut flow = flow! {
        both = {
            set = fill(&mut x, 3);
            square = for_each(&mut x, |x| *x *= *x);
            set -> square;
        };
    }?;
    flow.set_optimiser(Optimiser::Eager);
    flow.set_timed(true);
    executor.run(&mut flow)?;
    let spans = recorder.take();
    assert_eq!(spans.names(KERNEL), ["both/set + square"]);
    assert_eq!(spans.find(KERNEL, "both/set + square").tasks, ["both/set", "both/square"]);
    let dump = flow.dump();
    assert!(dump.contains(r#"label="fused\n"#) && dump.contains(r#"label="set","#), "{dump}");
    assert_eq!(x.to_vec()?, [9; 1000]);
    Ok(())
}

#[test]
fn a_loop_has_a_span_for_each_pass_and_only_the_arm_that_ran() -> Result<()> {
    for optimiser in [Optimiser::Off, Optimiser::Eager] {
        let (executor, recorder) = observed(1);
        let (mut n, mut odd) = (device().scalar(0u32)?, device().scalar(false)?);
        let (mut a, mut b) = (device().zeros::<u32>(64)?, device().zeros::<u32>(64)?);
        let mut sum = device().scalar(0u32)?;
        let mut flow = flow! {
            outer = repeat 3 {
                step = if &odd {
                    ten = single(&mut n, |n| *n += 10);
                } else {
                    one = single(&mut n, |n| *n += 1);
                };
                flip = single(&mut odd, |odd| *odd = !*odd);
                step -> flip;
            };
            turns = repeat 5 {
                next = transform(&a, &mut b, |a| a + 1);
                turn = swap(&mut a, &mut b);
                next -> turn;
            };
            add = reduce(&a, &mut sum, 0, |a, b| a + b);
            outer -> turns -> add;
        }?;
        flow.set_optimiser(optimiser);
        executor.run(&mut flow)?;
        assert_eq!((n.get()?, sum.get()?), (12, 5 * 64));

        let spans = recorder.take();
        let (one, ten, flip) = ("outer/step/one", "outer/step/ten", "outer/flip");
        let passes = [&[one, flip, ten, flip, one, flip][..], &["turns/next"; 5]].concat();
        assert_eq!(spans.names(KERNEL), [passes, vec!["turns/turn", "add"]].concat());
        let step = "outer/step";
        assert_eq!(spans.names(SpanKind::Nested), ["outer", step, step, step, "turns"]);
        let outer = spans.find(SpanKind::Nested, "outer");
        let mut inner = spans.0.iter().filter(|span| span.name.starts_with("outer/"));
        assert!(inner.all(|span| outer.contains(span)));
    }
    Ok(())
}

#[test]
fn a_long_loop_keeps_its_whole_time() -> Result<()> {
    let ((executor, recorder), mut n) = (observed(1), device().scalar(0u32)?);
    executor.run(&mut flow! {
        long = repeat 40_000 { add = single(&mut n, |n| *n += 1); };
        last = single(&mut n, |n| *n += 1);
        long -> last;
    }?)?;
    assert_eq!(n.get()?, 40_001);
    let spans = recorder.take();
    let names = spans.names(KERNEL);
    assert!(names.len() > 32_000 && names.last() == Some(&"last"), "{}", names.len());
    assert!(spans.find(SpanKind::Nested, "long").contains(spans.find(KERNEL, "long/add")));
    Ok(())
}

#[test]
fn timing_can_start_and_stop_between_runs() -> Result<()> {
    let ((executor, recorder), mut x) = (observed(1), device().zeros::<u32>(100)?);
    let mut flow = flow! { passes = repeat 3 { add = for_each(&mut x, |x| *x += 1); }; }?;
    for spares_gpus in [false, true, false, false] {
        recorder.spares_gpus.store(spares_gpus, Relaxed);
        executor.run(&mut flow)?;
        let expected = if spares_gpus && device().is_gpu() { 0 } else { 3 };
        assert_eq!(recorder.take().names(KERNEL).len(), expected);
        Executor::new().run(&mut flow)?;
        assert!(recorder.ended.lock().unwrap().is_empty());
    }
    assert_eq!(x.to_vec()?, [24; 100]);
    drop(executor);
    assert_eq!(Arc::strong_count(&recorder), 1, "the flow keeps no observer");
    Ok(())
}

#[test]
fn subflows_and_pipelines_are_reported_under_their_paths() -> Result<()> {
    let (executor, recorder) = observed(3);
    let lane = || Ok(flow! { set = fill(&mut device().zeros::<u8>(1)?, 1); }?.with_handles(()));
    let (lanes, mut items): ([Result<Flow>; 2], _) = ([lane(), lane()], 0..3);
    let pipeline = Pipeline::new(lanes.map(Result::unwrap), "next", |_| Ok(items.next()))
        .parallel_flow("work", |lane, _| Ok(lane));
    executor.run(&mut flow! {
        sub = subflow((), || flow! { leaf = cpu((), || ()); });
        never = while cpu((), || Ok(false)) { skipped = cpu((), || ()); };
        pipe = pipeline.into_task();
    }?)?;
    let spans = recorder.take();
    assert!(spans.find(SpanKind::Nested, "sub").contains(spans.find(SpanKind::Cpu, "sub/leaf")));
    assert!(spans.find(SpanKind::Nested, "never").contains(spans.find(SpanKind::Cpu, "never")));
    let count = |kind, name| spans.names(kind).iter().filter(|&&own| own == name).count();
    assert_eq!(count(SpanKind::Cpu, "never/skipped"), 0);
    assert_eq!(count(SpanKind::Cpu, "pipe/next"), 4);
    assert_eq!(count(SpanKind::Nested, "pipe/work"), 3);
    assert_eq!(count(KERNEL, "pipe/work/set"), 3);
    assert_eq!(count(SpanKind::Nested, "pipe"), 1);
    Ok(())
}

#[test]
fn the_paths_of_a_deep_recursion_stop_growing() -> Result<()> {
    fn deep(depth: u32) -> Result<Flow<'static>> {
        let mut builder = FlowBuilder::new();
        if depth > 0 {
            builder.add("deeper", subflow((), move || deep(depth - 1)));
        }
        builder.build()
    }
    let (executor, recorder) = observed(1);
    executor.run(&mut deep(2000)?)?;
    let spans = recorder.take();
    let names = spans.names(SpanKind::Nested);
    assert!(names.len() == 2000 && names.iter().all(|name| name.len() < 1100));
    assert!(names[1999].ends_with("deeper/…/deeper"));
    Ok(())
}

#[test]
fn spawned_and_submitted_work_is_reported_before_it_is_handed_back() -> Result<()> {
    let (executor, recorder) = observed(2);
    let running = executor.spawn(flow! { set = fill(&mut device().zeros::<u8>(1)?, 1); }?);
    let (_flow, outcome) = running.wait();
    outcome?;
    assert_eq!(recorder.take().names(KERNEL), ["set"]);
    assert_eq!(executor.submit("six", (), || Ok(6)).wait()?, &6);
    assert_eq!(recorder.take().names(SpanKind::Cpu), ["six"]);
    Ok(())
}

#[test]
fn a_task_that_panics_still_ends_and_keeps_its_place() -> Result<()> {
    let (executor, recorder) = observed(2);
    let stages = Pipeline::new([()], "next", |_| Ok(Some(())))
        .serial("bad", |_, ()| -> Result<(), _> { panic!("broken") });
    let mut flow = flow! { pipe = stages.into_task(); later = cpu((), || ()); pipe -> later; }?;
    expect_error(executor.run(&mut flow), ErrorKind::Panic, &["pipe/bad", file!(), "broken"]);
    assert_eq!(recorder.take().names(SpanKind::Cpu), ["pipe", "pipe/next", "pipe/bad"]);

    let mut x = device().filled(1, 1u32)?;
    let mut flow = flow! { check = for_each(&mut x, |x| assert!(*x == 0)); }?;
    expect_error(executor.run(&mut flow), ErrorKind::Panic, &["check"]);
    assert_eq!(recorder.take().names(SpanKind::Gpu), [""; 0]);
    x.fill(0)?;
    executor.run(&mut flow)?;
    assert_eq!(recorder.take().names(KERNEL), ["check"]);
    Ok(())
}

#[test]
fn an_observer_that_panics_harms_neither_the_run_nor_other_observers() -> Result<()> {
    struct Broken;

    impl Observer for Broken {
        fn started(&self, _: &Span) {
            panic!("in started");
        }

        fn ended(&self, _: &Span, _: Range<Instant>) {
            panic!("in ended");
        }

        fn wants_gpu_times(&self) -> bool {
            panic!("in wants_gpu_times");
        }
    }

    let (mut executor, recorder) = (Executor::with_threads(3)?, Arc::<Recorder>::default());
    executor.add_observer(Arc::new(Broken));
    executor.add_observer(recorder.clone());
    let mut n = device().scalar(0u32)?;
    let mut flow = flow! {
        passes = repeat 2 { add = single(&mut n, |n| *n += 1); };
        seven = cpu((), || Ok(7));
    }?;
    executor.run(&mut flow)?;
    assert_eq!((n.get()?, flow.seven.output().take()?), (2, 7));
    recorder.take().find(KERNEL, "passes/add");
    executor.spawn(flow).wait().1?;
    assert_eq!(executor.submit("six", (), || Ok(6)).wait()?, &6);
    Ok(())
}

#[test]
fn a_timed_dump_has_the_last_runs_times_on_the_tasks_that_ran() -> Result<()> {
    let (executor, mut n) = (Executor::with_threads(1)?, device().scalar(0u32)?);
    let mut flow = flow! {
        passes = repeat 7 { add = single(&mut n, |n| *n += 1); };
        choice = if false { skipped = cpu((), || ()); } else { taken = cpu((), || ()); };
        sub = subflow((), || flow! { leaf = cpu((), || ()); });
    }?;
    flow.set_optimiser(Optimiser::Off);
    executor.run(&mut flow)?;
    let plain = flow.dump();
    flow.set_timed(true);
    assert_eq!(flow.dump(), plain);
    executor.run_n(&mut flow, 2)?;
    let dump = flow.dump();
    let time = |name: &str| {
        let (_, rest) = dump.split_once(&format!(r#"[label="{name}\n"#))?;
        rest.split('"').next()
    };
    assert!(time("add").is_some_and(|time| time.ends_with("s in 7 spans")), "{dump}");
    for name in ["passes", "choice", "taken", "sub", "leaf"] {
        assert!(time(name).is_some_and(|time| !time.contains("spans")), "{name}: {dump}");
    }
    assert!(time("skipped").is_none() && dump.contains("label=\"run: "), "{dump}");
    flow.set_timed(false);
    assert_eq!(flow.dump(), plain);
    Ok(())
}

#[test]
fn a_long_kernel_whose_first_elements_are_cheap_stays_shared_out() -> Result<()> {
    let (mut executor, recorder) = (Executor::with_threads(4)?, Arc::<Recorder>::default());
    executor.add_observer(recorder.clone());
    let steps = Vec::from_iter((0..1024).map(|i| if i < 512 { 0 } else { 2000 }));
    let mix = |steps: u32| (0..steps).fold(1u32, |x, i| (x ^ x >> 7).wrapping_mul(31) ^ i);
    let (x, mut y) = (Device::cpu().upload(&steps)?, Device::cpu().zeros::<u32>(1024)?);
    let mut flow = flow! { uneven = for_each((&x, &mut y), move |x, y| *y = mix(*x)); }?;
    let mut runs_in_one_piece = 0;
    for _ in 0..10 {
        executor.run(&mut flow)?;
        runs_in_one_piece += usize::from(recorder.take().names(SpanKind::Cpu).len() == 1);
    }
    assert!(runs_in_one_piece <= 1, "{runs_in_one_piece} runs");
    assert_eq!(y.to_vec()?, Vec::from_iter(steps.into_iter().map(mix)));
    Ok(())
}
