//! Loops and branches, against plain Rust.

mod common;

#[path = "control/bodies.rs"]
mod bodies;
#[path = "control/conditions.rs"]
mod conditions;
#[path = "control/failures.rs"]
mod failures;
#[path = "control/swaps.rs"]
mod swaps;

use common::{WITHOUT_TURN, device, is_alone, run_alone};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

/// Appends a decimal digit, so that a number tells which tasks ran, and in which order.
#[kernel]
fn note(digit: u64, trace: &mut u64) {
    *trace = *trace * 10 + digit;
}

#[kernel]
fn add(amount: u32, x: &mut u32) {
    *x += amount;
}

/// Runs the flow from an empty trace, and returns what it noted.
fn traced<H>(flow: &mut Flow<'_, H>, trace: &mut Scalar<u64>) -> Result<u64> {
    trace.set(0)?;
    Executor::new().run(flow)?;
    trace.get()
}

/// The device graphs in a dump.
fn graphs(dump: &str) -> usize {
    dump.lines().filter(|line| line.contains("subgraph") && line.contains("_graph")).count()
}

#[test]
fn a_device_loop_lies_within_one_graph_in_the_dump() -> Result<()> {
    let (mut trace, mut go) = (device().scalar(0)?, device().scalar(false)?);
    let flow = flow! {
        start = fill(&mut go, true);
        solve = while &go {
            stop = fill(&mut go, false);
            choose = if &go { yes = note(1, &mut trace); } else { no = note(2, &mut trace); }
            stop -> choose;
        }
        end = note(3, &mut trace);
        start -> solve -> end;
    }?;
    let dump = flow.dump();
    for label in ["while of solve", "if of choose", "else of choose", "stop", "yes", "no"] {
        assert_eq!(dump.matches(&format!("label=\"{label}\"")).count(), 1, "{label}: {dump}");
    }
    assert_eq!(dump.matches("shape=hexagon").count(), 2, "{dump}");
    assert_eq!(dump.matches('{').count(), dump.matches('}').count(), "{dump}");
    let host_control = std::env::var_os("TASKFLOW_HOST_CONTROL").is_some_and(|value| value == "1");
    assert_eq!(graphs(&dump), if device().is_gpu() && !host_control { 1 } else { 5 }, "{dump}");
    Ok(())
}

#[test]
fn a_cpu_task_in_a_loop_cuts_the_graph_in_the_dump() -> Result<()> {
    let mut trace = device().scalar(0)?;
    let flow = flow! {
        passes = repeat 2 {
            before = note(1, &mut trace);
            pause = cpu((), || ());
            after = note(2, &mut trace);
            before -> pause -> after;
        }
    }?;
    let dump = flow.dump();
    assert!(dump.contains("repeat of passes") && graphs(&dump) == 2, "{dump}");
    Ok(())
}

#[test]
fn the_executor_drives_the_same_flows_as_on_an_older_driver() -> Result<()> {
    let test = "the_executor_drives_the_same_flows_as_on_an_older_driver";
    flows_of_each_kind_pass(test, ("TASKFLOW_HOST_CONTROL", "1"))
}

#[test]
fn the_host_steers_the_same_flows_while_another_graph_has_the_turn() -> Result<()> {
    let test = "the_host_steers_the_same_flows_while_another_graph_has_the_turn";
    flows_of_each_kind_pass(test, WITHOUT_TURN)
}

/// In a process of `test`'s own, which has this setting.
fn flows_of_each_kind_pass(test: &str, setting: (&str, &str)) -> Result<()> {
    if !is_alone() {
        run_alone(test, &[setting]);
        return Ok(());
    }
    a_device_loop_lies_within_one_graph_in_the_dump()?;
    conditions::a_while_loop_tests_before_each_pass()?;
    conditions::integers_of_every_width_and_sign_count_and_choose()?;
    conditions::constant_conditions_change_through_their_handles()?;
    conditions::a_branch_that_changes_its_own_condition_runs_one_arm()?;
    bodies::empty_bodies_and_arms_keep_the_order_around_them()?;
    bodies::inner_loops_start_anew_on_every_outer_pass()?;
    bodies::copies_in_a_body_run_on_every_pass()?;
    bodies::handles_reach_the_tasks_within_bodies()?;
    swaps::a_swap_in_a_loop_leaves_each_buffer_with_its_own_contents()?;
    swaps::buffers_rotate_through_a_loop()?;
    swaps::nested_loops_both_swap()?;
    failures::a_kernels_panic_ends_an_endless_loop()?;
    failures::a_kernels_panic_ends_an_endless_loop_beside_it()?;
    failures::a_failing_cpu_task_ends_an_endless_loop_beside_it()?;
    failures::cancelling_ends_an_endless_loop()
}
