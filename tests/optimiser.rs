//! What the optimiser fuses, and what it must leave as it is.

mod common;
#[path = "common/timing.rs"]
mod timing;

#[path = "optimiser/copies.rs"]
mod copies;
#[path = "optimiser/random.rs"]
mod random;
#[path = "optimiser/settings.rs"]
mod settings;

use common::{device, expect_error};
use taskflow_rt::algorithms::{dot, filter, inclusive_scan, reduce, unique};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Optimiser, Result};

/// Long enough for tiles, and ragged.
const LONG: usize = 70_001;

#[kernel]
fn axpy(a: u32, x: &u32, y: &mut u32) {
    *y = y.wrapping_add(a.wrapping_mul(*x));
}

#[kernel]
fn rotate(at: Index, all: &[u32], y: &mut u32) {
    *y = all[(at.get() + 1) % all.len()];
}

/// It plans as a GPU does.
fn gpu_like() -> Device {
    if device().is_gpu() { device() } else { Device::emulator() }
}

fn numbers(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

fn run_fused<H>(flow: &mut Flow<'_, H>) -> Result<()> {
    flow.set_optimiser(Optimiser::Eager);
    Executor::new().run(flow)
}

#[track_caller]
fn expect_findings<H>(flow: &mut Flow<'_, H>, findings: &[&str]) -> Result<()> {
    flow.set_optimiser(Optimiser::Eager);
    let text = flow
        .explain()?
        .replace(&format!(" on {}", gpu_like()), "")
        .replace(&format!(" on {}", device()), "");
    for finding in findings {
        assert!(text.contains(finding), "`{finding}` is not in:\n{text}");
    }
    Ok(())
}

#[test]
fn chains_and_siblings_share_a_kernel() -> Result<()> {
    for len in common::LENGTHS.into_iter().skip(1) {
        let (x, mut y) = (device().upload(&numbers(len))?, device().zeros(len)?);
        let (mut z, mut t) = (device().zeros(len)?, device().temporary(len)?);
        let mut flow = flow! {
            ones = fill(&mut y, 1);
            twos = fill(&mut t, 2);
            first = axpy(3, &x, &mut y);
            second = axpy(5, &y, &mut t);
            square = transform(&t, &mut z, |t| t.wrapping_mul(t));
            ones -> first -> second -> square;
            twos -> second;
        }?;
        if len > 1 {
            expect_findings(&mut flow, &["fused: `ones`, `twos`, `first`, `second`, `square`\n"])?;
        }
        run_fused(&mut flow)?;
        assert!(y.to_vec()?.into_iter().eq((0..len as u32).map(|x| 1 + 3 * x)));
        assert!(z.to_vec()?.into_iter().eq((0..len as u32).map(|x| (7 + 15 * x).wrapping_pow(2))));
    }
    Ok(())
}

#[test]
fn branches_that_meet_share_a_kernel() -> Result<()> {
    let (x, mut y, mut z) = (device().upload(&numbers(9))?, device().zeros(9)?, device().zeros(9)?);
    let mut factor = device().scalar(0u32)?;
    let mut flow = flow! {
        set = fill(&mut factor, 10);
        left = axpy(&factor, &x, &mut y);
        right = axpy(1, &x, &mut z);
        meet = axpy(2, &y, &mut z);
        set -> left;
        left, right -> meet;
    }?;
    flow.set_optimiser(Optimiser::Eager);
    let text = flow.explain()?;
    let fused = text.lines().find(|line| line.starts_with("fused")).unwrap();
    assert!(["`left`", "`right`", "`meet`"].iter().all(|name| fused.contains(name)), "{text}");
    run_fused(&mut flow)?;
    assert!(z.to_vec()?.into_iter().eq((0..9).map(|x| 21 * x)));
    Ok(())
}

#[test]
fn each_refusal_has_its_reason() -> Result<()> {
    let zeros = |len| device().zeros::<u32>(len);
    let (mut x, mut y, mut short, wide) = (zeros(64)?, zeros(64)?, zeros(8)?, zeros(128)?);
    let (count, mut sum) = (device().scalar(3)?, device().scalar(0u32)?);
    let mut flow = flow! {
        set = fill(&mut x, 1);
        shift = rotate(&x, &mut y);
        brief = fill(&mut short, 1);
        gaps = fill(&mut wide.step_by(2)?, 1);
        some = fill(&mut x.prefix(&count)?, 2);
        talk = single(&mut sum, |sum| if *sum > 0 { println!("more") });
        set -> shift -> brief -> gaps -> some -> talk;
    }?;
    expect_findings(
        &mut flow,
        &[
            "not fused `set` and `shift`: one writes the buffer made at tests/optimiser.rs",
            "not fused `shift` and `brief`: they have 64 and 8 elements",
            "not fused `gaps`: its data is empty, has gaps",
            "not fused `some`: it takes a prefix",
            "not fused `talk`: its code prints",
        ],
    )?;
    flow.set_optimiser(Optimiser::Off);
    assert_eq!(flow.explain()?, "the optimiser is off\n");
    Ok(())
}

#[test]
fn algorithms_are_fed_from_registers() -> Result<()> {
    let on = gpu_like();
    let lengths: &[usize] = if on.is_gpu() { &[2, 777, LONG, 3_000_001] } else { &[2, 777] };
    for &len in lengths {
        let (x, mut y) = (on.upload(&numbers(len))?, on.filled(len, 1u32)?);
        let (mut t, mut sums) = (on.temporary::<u32>(len)?, on.zeros::<u32>(len)?);
        let (mut u, mut v) = (on.temporary::<u32>(len)?, on.temporary::<u64>(len)?);
        let (mut total, mut product) = (on.scalar(0u32)?, on.scalar(0u64)?);
        let mut flow = flow! {
            add = axpy(2, &x, &mut y);
            odd = transform(&y, &mut t, |y| y % 4);
            count = reduce(&t, &mut total, 0, u32::wrapping_add);
            shift = rotate(&y, &mut u);
            scan = inclusive_scan(&u, &mut sums, u32::wrapping_add);
            widen = transform(&sums, &mut v, |sum| u64::from(sum % 1000));
            dot = dot(&v, &v, &mut product);
            add -> odd -> count -> shift -> scan -> widen -> dot;
        }?;
        let fused = [
            "fused: `add`, `odd`, `count`\n",
            "fused: `shift`, `scan`\n",
            "fused: `widen`, `dot`\n",
        ];
        expect_findings(&mut flow, &fused)?;
        assert_eq!(flow.explain()?.matches("not stored: the temporary buffer").count(), 3);
        run_fused(&mut flow)?;

        let mut expected = Vec::from_iter((0..len as u32).map(|x| 1 + 2 * x));
        assert_eq!(y.to_vec()?, expected);
        assert_eq!(total.get()?, expected.iter().map(|y| y % 4).sum::<u32>());
        expected.rotate_left(1);
        (1..len).for_each(|at| expected[at] = expected[at].wrapping_add(expected[at - 1]));
        assert_eq!(sums.to_vec()?, expected);
        assert_eq!(
            product.get()?,
            expected.iter().map(|&sum| u64::from(sum % 1000).pow(2)).sum::<u64>()
        );
    }
    Ok(())
}

#[test]
fn a_filter_is_fed_but_unique_is_not() -> Result<()> {
    let on = gpu_like();
    let len = if on.is_gpu() { 1_000_003 } else { 12_345 };
    let (mut x, mut t) = (on.upload(&numbers(len))?, on.temporary::<u32>(len)?);
    let (mut kept, mut runs) = (on.zeros::<u32>(len)?, on.zeros::<u32>(len)?);
    let (mut kept_count, mut run_count) = (on.scalar(0)?, on.scalar(0)?);
    let mut flow = flow! {
        triple = transform(&x, &mut t, |x| 3 * x);
        even = filter(&t, &mut kept, &mut kept_count, |t| t % 2 == 0);
        tens = for_each(&mut x, |x| *x /= 10);
        once = unique(&x, &mut runs, &mut run_count);
        triple -> even -> tens -> once;
    }?;
    expect_findings(&mut flow, &["fused: `triple`, `even`\n", "not stored", "not fused `once`"])?;
    run_fused(&mut flow)?;
    assert!(kept.prefix(&kept_count)?.to_vec()?.into_iter().eq((0..3 * len as u32).step_by(6)));
    assert_eq!(runs.prefix(&run_count)?.to_vec()?, numbers(len.div_ceil(10)));
    Ok(())
}

#[test]
fn a_panic_names_its_own_task_line_and_element() -> Result<()> {
    let on = gpu_like();
    for len in [100, if on.is_gpu() { LONG } else { 1000 }] {
        let (mut x, mut y, mut sum) =
            (on.upload(&numbers(len))?, on.zeros::<u32>(len)?, on.scalar(0u32)?);
        let line = line!() + 3;
        let mut flow = flow! {
            first = for_each(&mut x, |x| *x += 1);
            second = transform(&x, &mut y, |x| 1000 / (x ^ 78));
            third = for_each(&mut y, |y| *y += 1);
            first -> second -> third;
        }?;
        expect_findings(&mut flow, &["fused: `first`, `second`, `third`\n"])?;
        let error =
            expect_error(run_fused(&mut flow), ErrorKind::Panic, &["divide by zero", "element"]);
        assert_eq!(
            (error.task(), error.location().map(|at| at.line)),
            (Some("second"), Some(line))
        );
        expect_error(y.to_vec(), ErrorKind::Poisoned, &[]);

        x.copy_from(&numbers(len))?;
        let mut flow = flow! {
            divide = transform(&x, &mut y, |x| 1000 / (x ^ 78));
            add = reduce(&y, &mut sum, 0, u32::wrapping_add);
            divide -> add;
        }?;
        expect_findings(&mut flow, &["fused: `divide`, `add`\n"])?;
        assert_eq!(
            expect_error(run_fused(&mut flow), ErrorKind::Panic, &[]).task(),
            Some("divide")
        );
        x.fill(79)?;
        run_fused(&mut flow)?;
        assert_eq!(sum.get()? as usize, 1000 * len);
    }
    Ok(())
}

#[test]
fn handles_and_lengths_change_a_fused_flow() -> Result<()> {
    let (mut x, mut y) = (device().filled(LONG, 1u32)?, device().zeros::<u32>(LONG)?);
    let (mut z, factor) = (device().zeros::<u32>(LONG + 1)?, device().scalar(100u32)?);
    let mut flow = flow! {
        set = fill(&mut z.slice(..LONG)?, 1);
        first = axpy(2, &x, &mut y);
        second = axpy(3, &z.slice(..LONG)?, &mut y);
        set -> first -> second;
    }?;
    let step = |flow: &mut Flow<'_, _>, y: &mut Buffer<u32>, last| {
        y.fill(0)?;
        run_fused(flow)?;
        let y = y.to_vec()?;
        assert_eq!(y.last(), Some(&last));
        Result::<_>::Ok(y[0])
    };
    step(&mut flow, &mut y, 5)?;
    flow.first.set_a(20);
    step(&mut flow, &mut y, 23)?;
    flow.second.set_a(&factor);
    step(&mut flow, &mut y, 120)?;

    // Now `second` reads its neighbour's element of what `set` writes.
    z.fill(7)?;
    flow.second.set_x(&z.slice(1..)?);
    expect_findings(&mut flow, &["fused: `set`, `first`\n", "and `second`: one writes"])?;
    assert_eq!(step(&mut flow, &mut y, 720)?, 120);

    flow.second.set_x(&x);
    for len in [5, 1, LONG] {
        x.set_len(len)?;
        y.set_len(len)?;
        step(&mut flow, &mut y, 120)?;
    }
    x.set_len(4)?;
    expect_error(run_fused(&mut flow), ErrorKind::Shape, &["`first`"]);
    Ok(())
}

#[test]
fn a_temporary_is_stored_if_anything_reads_it() -> Result<()> {
    let on = gpu_like();
    let (mut t, mut x, mut y) =
        (on.temporary::<u32>(9)?, on.upload(&numbers(9))?, on.zeros::<u32>(9)?);
    expect_error(t.to_vec(), ErrorKind::Graph, &["cannot read the temporary buffer", "`zeros`"]);
    let mut early = flow! { out = copy(&t, &mut y); }?;
    expect_error(
        run_fused(&mut early),
        ErrorKind::Graph,
        &["`out`", "before any task has written it"],
    );

    let mut inner = flow! {
        set = transform(&x, &mut t, |x| x + 1);
        add = axpy(1, &t, &mut x);
        set -> add;
    }?;
    expect_findings(&mut inner, &["not stored"])?;
    run_fused(&mut inner)?;
    let mut outer = flow! { inner = nest(&inner); shift = rotate(&t, &mut y); inner -> shift; }?;
    expect_findings(&mut outer, &["fused: `inner/set`, `inner/add`\n"])?;
    run_fused(&mut outer)?;
    assert_eq!(y.to_vec()?, [4, 6, 8, 10, 12, 14, 16, 18, 2]);

    // A run within a task does not know what follows that task.
    let mut outer = flow! {
        inner = subflow((&mut x, &mut t), |x, t| {
            let mut inner = flow! { set = fill(&mut *t, 5); add = axpy(1, &*t, x); set -> add; }?;
            inner.set_optimiser(Optimiser::Eager);
            Ok::<_, taskflow_rt::Error>(inner)
        });
        shift = rotate(&t, &mut y);
        inner -> shift;
    }?;
    run_fused(&mut outer)?;
    assert_eq!(y.to_vec()?, [5; 9]);
    Ok(())
}

#[test]
fn scalar_steps_see_each_other() -> Result<()> {
    let (mut data, mut n) = (device().zeros::<u32>(4)?, device().scalar(0u32)?);
    let (mut m, mut host) = (device().scalar(0u32)?, Host::from(vec![0u32]));
    let mut flow = flow! {
        #![infer_edges]
        start = fill(&mut n, 2);
        steps = repeat 3 {
            look = single((&data, &mut m), |data, m| *m = data[2]);
            put = single((&n, &m, &mut data), |n, m, data| data[n as usize] = m + 10);
            again = single((&data, &mut m), |data, m| *m += data[2]);
        };
        out = copy(&m, &mut host);
    }?;
    expect_findings(&mut flow, &["fused: `steps/look`, `steps/put`, `steps/again`"])?;
    run_fused(&mut flow)?;
    assert_eq!((host.read()[0], data.to_vec()?), (50, vec![0, 0, 30, 0]));
    Ok(())
}

#[test]
fn a_pass_ends_in_one_kernel_for_its_scalar_steps_and_its_test() -> Result<()> {
    let on = gpu_like();
    let (mut x, mut n, mut go) = (on.zeros::<u32>(9)?, on.scalar(0u32)?, on.scalar(true)?);
    let mut flow = flow! {
        all = while &go {
            count = single((&mut n, &mut go), |n, go| (*n, *go) = (*n + 1, *n < 6));
            add = for_each((&n, &mut x), |n, x| *x += n);
            look = single(&x, |x| assert!(x[0] < 50, "too much"));
            count -> add -> look;
        }
    }?;
    expect_findings(&mut flow, &["fused: `all/look`, and the loop's test"])?;
    run_fused(&mut flow)?;
    assert_eq!((n.get()?, x.to_vec()?), (7, vec![28; 9]));
    n.set(0)?;
    go.set(true)?;
    let error = expect_error(run_fused(&mut flow), ErrorKind::Panic, &["too much"]);
    assert_eq!(error.task(), Some("all/look"));
    Ok(())
}

#[test]
fn many_steps_on_one_large_element_are_fused() -> Result<()> {
    let (mut x, mut builder) = (device().zeros::<[f64; 16]>(1)?, FlowBuilder::new());
    builder.infer_edges();
    (0..70).for_each(|_| _ = builder.add("", for_each(&mut x, |x| x[0] += 1.0)));
    run_fused(&mut builder.build()?)?;
    assert_eq!(x.to_vec()?[0][0], 70.0);
    Ok(())
}

#[test]
fn loose_floats_are_not_contracted_across_tasks() -> Result<()> {
    #[kernel(fma)]
    fn square(x: &mut f32) {
        *x *= *x;
    }
    #[kernel(fma)]
    fn lower(x: &mut f32) {
        *x -= 1.0;
    }
    let values = Vec::from_iter((0..LONG).map(|i| 1.0 + i as f32 / 1e7));
    let mut x = device().upload(&values)?;
    run_fused(&mut flow! { square = square(&mut x); lower = lower(&mut x); square -> lower; }?)?;
    assert!(x.to_vec()?.into_iter().eq(values.iter().map(|x| x * x - 1.0)));
    Ok(())
}

#[test]
fn a_long_chain_is_cut_into_kernels() -> Result<()> {
    let (x, mut y, mut builder) =
        (device().filled(99, 1u32)?, device().zeros(99)?, FlowBuilder::new());
    builder.infer_edges();
    (1..=1000).for_each(|a| _ = builder.add("", axpy(a, &x, &mut y)));
    let mut flow = builder.build()?;
    expect_findings(&mut flow, &["the kernel is as large as it may be"])?;
    let kernels = flow.explain()?.matches("fused on").count();
    assert!((4..10).contains(&kernels), "{kernels} kernels");
    run_fused(&mut flow)?;
    assert_eq!(y.to_vec()?, [500_500; 99]);
    Ok(())
}
