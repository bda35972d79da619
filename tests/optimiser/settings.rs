//! When the optimiser acts, and what sets that.

use crate::common::{device, expect_error, is_alone, run_alone};
use crate::timing::{eventually, linger};
use crate::{LONG, axpy, rotate};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Optimiser, Result};

#[test]
fn by_default_the_first_run_is_as_written_and_a_later_one_is_fused() -> Result<()> {
    let (x, mut y) = (device().filled(LONG, 1u32)?, device().zeros(LONG)?);
    let mut flow = flow! { a = axpy(1, &x, &mut y); b = rotate(&x, &mut y); c = axpy(2, &x, &mut y); a -> b -> c; }?;
    flow.set_optimiser(Optimiser::Deferred);
    let (executor, is_fused) = (Executor::new(), |dump: String| dump.contains("label=fused"));
    executor.run(&mut flow)?;
    assert!(!is_fused(flow.dump()));
    eventually(|| {
        executor.run(&mut flow).unwrap();
        assert_eq!(y.to_vec().unwrap(), [3; LONG]);
        is_fused(flow.dump())
    });
    flow.set_optimiser(Optimiser::Off);
    executor.run(&mut flow)?;
    assert!(!is_fused(flow.dump()));
    Ok(())
}

#[test]
fn a_process_may_end_while_its_kernels_are_compiled() -> Result<()> {
    if !is_alone() {
        let uncached = [("CUDA_CACHE_DISABLE", "1"), ("TASKFLOW_OPTIMISER", "deferred")];
        run_alone("settings::a_process_may_end_while_its_kernels_are_compiled", &uncached);
        return Ok(());
    }
    let (mut x, mut builder) = (device().zeros::<f32>(99)?, FlowBuilder::new());
    builder.infer_edges();
    (0..150).for_each(|_| _ = builder.add("", for_each(&mut x, |x| *x = x.sin().abs())));
    Executor::new().run_n(&mut builder.build()?, 2)?;
    linger();
    assert_eq!(x.to_vec()?, [0.0; 99]);
    Ok(())
}

#[test]
fn the_environment_sets_the_default() -> Result<()> {
    let name = "settings::the_environment_sets_the_default";
    if !is_alone() {
        ["off", "on"]
            .iter()
            .for_each(|value| _ = run_alone(name, &[("TASKFLOW_OPTIMISER", value)]));
        return Ok(());
    }
    let flow = flow! { set = fill(&mut device().zeros::<u32>(1)?, 1); };
    match std::env::var("TASKFLOW_OPTIMISER").as_deref() {
        Ok("off") => assert_eq!(flow?.explain()?, "the optimiser is off\n"),
        _ => _ = expect_error(flow, ErrorKind::Graph, &["TASKFLOW_OPTIMISER is `on`", "`eager`"]),
    }
    Ok(())
}
