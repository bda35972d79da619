//! What raw kernels have from `cuda_std`: barriers, warps, shared memory, atomics and printing.

mod common;

use common::{device, expect_error, is_alone, ptx_of, run_alone, run_task};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use taskflow_rt::atomic::{AtomicF32, AtomicF64, BlockAtomicU32, SystemAtomicI64, mid};
use taskflow_rt::prelude::*;
use taskflow_rt::warp::{self, WarpReductionOp};
use taskflow_rt::{ErrorKind, Result, ThreadId, misc, shared};

const ANY_TEST: &str = "indices_in_every_shape";

/// # Safety
///
/// `out` has an element for each thread.
#[kernel]
unsafe fn each_thread<T, F: Fn() -> T>(out: *mut T, function: F) {
    // SAFETY: the element is this thread's own.
    unsafe { *out.add(thread::index() as usize) = function() };
}

/// What `function` gives in each of `count` threads.
fn in_threads<T: DeviceCopy>(
    launch: Launch,
    count: usize,
    function: impl Fn() -> T + Copy + Send + Sync + 'static,
) -> Result<Vec<T>> {
    let mut out = device().filled(count, None)?;
    // SAFETY: every caller passes the launch's number of threads.
    run_task(unsafe { each_thread(launch, &mut out, move || Some(function())) })?;
    Ok(out.to_vec()?.into_iter().map(Option::unwrap).collect())
}

#[test]
fn indices_in_every_shape() -> Result<()> {
    let got = in_threads(Launch::new((2, 1, 3), (2, 2, 2)), 48, || {
        let (flat, deep, grid) = (thread::index_2d(), thread::index_3d(), thread::grid_dim());
        ([flat.x, flat.y, deep.z, grid.z * thread::warp_size()], thread::first())
    })?;
    let expected =
        (0..48).map(|i| ([i / 8 % 2 * 2 + i % 2, i / 2 % 2, i / 16 * 2 + i / 4 % 2, 96], i == 0));
    assert!(got.into_iter().eq(expected));
    Ok(())
}

#[test]
fn barriers_count_votes() -> Result<()> {
    let got = in_threads(Launch::new(2, 70), 140, || {
        let me = thread::thread_idx_x();
        let votes = [me % 3, me + 1, me, 0, me / 69];
        [
            thread::sync_threads_count(votes[0]),
            thread::sync_threads_and(votes[1]),
            thread::sync_threads_and(votes[2]),
            thread::sync_threads_or(votes[3]),
            thread::sync_threads_or(votes[4]),
        ]
    })?;
    assert_eq!(got, [[46, 1, 0, 0, 1]; 140]);
    Ok(())
}

#[test]
fn shuffles_move_any_type_within_groups() -> Result<()> {
    let value = |lane: u32| (f64::from(lane) + 0.5, lane as u8, f16::from_f32(lane as f32));
    for (by, width) in [(1, 32), (5, 8), (19, 16), (0, 1)] {
        // SAFETY: the whole warp takes part.
        let got = in_threads(Launch::new(1, 64), 64, move || unsafe {
            let own = value(warp::lane_id());
            [
                warp::warp_shuffle_idx(!0, own, by, width),
                warp::warp_shuffle_up(!0, own, by, width),
                warp::warp_shuffle_down(!0, own, by, width),
                warp::warp_shuffle_xor(!0, own, by, width),
            ]
        })?;
        for (lane, got) in (0..32).cycle().zip(got) {
            let (first, at) = (lane / width * width, lane % width);
            let from = |readable: bool, source: u32| {
                (value(if readable { source } else { lane }), readable)
            };
            let expected = [
                from(true, first + by % width),
                from(at >= by, lane.wrapping_sub(by)),
                from(at + by < width, lane + by),
                from(lane ^ by < first + width, lane ^ by),
            ];
            assert_eq!(got, expected, "lane {lane}, by {by} in {width}");
        }
    }
    expect_error(
        in_threads(Launch::new(1, 32), 32, || unsafe_shuffle(3)),
        ErrorKind::Panic,
        &["power of two"],
    );
    return Ok(());

    fn unsafe_shuffle(width: u32) -> u8 {
        // SAFETY: the whole warp takes part.
        unsafe { warp::warp_shuffle_idx(!0, 0, 0, width).0 }
    }
}

#[test]
fn votes_matches_and_reductions_within_a_mask() -> Result<()> {
    use WarpReductionOp::{Add, And, Max, Min, Or, Xor};
    let masks = |lane: u32| if lane.is_multiple_of(3) { 0x4924_9249 } else { !0x4924_9249u32 };
    let value = |lane: u32| (lane as i32 - 20) * 77;
    // SAFETY: each lane takes part with all those of its own mask.
    let got = in_threads(Launch::new(1, 32), 32, move || unsafe {
        let (lane, active) = (warp::lane_id(), warp::activemask());
        let mask = masks(lane);
        warp::sync_warp(mask);
        let votes = [
            warp::warp_vote_all(mask, lane != 1),
            warp::warp_vote_any(mask, lane == 3),
            active >> lane & 1 == 1,
        ];
        let matches = (
            warp::warp_match_any(mask, u64::from(lane % 2) << 40),
            warp::warp_match_all(mask, (lane % 3) as f32),
        );
        (
            votes,
            matches,
            [Add, Min, Max, And, Or, Xor].map(|op| warp::warp_reduce(mask, value(lane), op)),
            warp::warp_reduce(mask, value(lane) as u32, Max),
        )
    })?;
    for (lane, got) in (0..32).zip(got) {
        let (mask, third) = (masks(lane), lane % 3 == 0);
        let all = |op: fn(i32, i32) -> i32| {
            (0..32).filter(|other| mask >> other & 1 == 1).map(value).reduce(op).unwrap()
        };
        let reduced = [
            all(|a, b| a + b),
            all(i32::min),
            all(i32::max),
            all(|a, b| a & b),
            all(|a, b| a | b),
            all(|a, b| a ^ b),
        ];
        let matches = (mask & 0x5555_5555 << (lane % 2), third.then_some(mask));
        assert_eq!(
            got,
            (
                [third, third, true],
                matches,
                reduced,
                all(|a, b| (a as u32).max(b as u32) as i32) as u32
            )
        );
    }
    Ok(())
}

/// # Safety
///
/// Both buffers have an element for each thread, and so has the dynamic shared memory.
#[kernel(max_threads = 128, min_blocks = 2)]
unsafe fn reverse_blocks(from: *const Aligned<[u32; 4]>, to: *mut Aligned<[u32; 4]>) {
    let (me, last) = (thread::thread_idx_x() as usize, thread::block_dim_x() as usize - 1);
    let (at, room) = (thread::index_1d() as usize, shared::dynamic_smem_size() as usize / 16);
    // SAFETY: the tile is the end of the shared memory. The barrier follows each thread's wait.
    unsafe {
        let tile = shared::dynamic_shared_mem::<Aligned<[u32; 4]>>().add(room - 1 - last);
        shared::copy_async(tile.add(me), from.add(at));
        shared::commit_async();
        shared::wait_async::<0>();
        thread::sync_threads();
        *to.add(at) = *tile.add(last - me);
    }
}

#[test]
fn dynamic_shared_memory_takes_asynchronous_copies() -> Result<()> {
    let values: Vec<_> = (0..200).map(|i| Aligned([i, i + 1, i + 2, i + 3])).collect();
    let (from, mut to) = (device().upload(&values)?, device().zeros(200)?);
    let most = device().info().max_shared_bytes as usize;
    let mut run = |launch: Launch, bytes| {
        // SAFETY: those launches that are not refused have 200 threads.
        run_task(unsafe { reverse_blocks(launch.shared_bytes(bytes), &from, &mut to) })
    };
    run(Launch::new(2, 100), 1600)?;
    run(Launch::new(2, 100), most - 1024)?;
    expect_error(
        run(Launch::new(2, 100), most + 1),
        ErrorKind::Launch,
        &["shared memory", &most.to_string()],
    );
    expect_error(run(Launch::new(1, 200), 3200), ErrorKind::Launch, &["200 threads", "128"]);
    assert!(to.to_vec()?.iter().eq(values.chunks(100).flat_map(|block| block.iter().rev())));
    Ok(())
}

#[test]
fn newer_instructions_are_only_in_the_newer_ptx() {
    let ptx = ptx_of("reverse_blocks", ANY_TEST).concat();
    assert!(
        ["cp.async.cg", ".maxntid 128", ".minnctapersm 2"].iter().all(|part| ptx.contains(part)),
        "{ptx}"
    );
    assert!(ptx.contains("st.global.v4") || ptx.contains("st.global.v2.b64"), "{ptx}");
    for test in [
        "dynamic_shared_memory_takes_asynchronous_copies",
        "votes_matches_and_reductions_within_a_mask",
    ] {
        run_alone(test, &[("TASKFLOW_BASELINE_PTX", "1")]);
    }
}

/// # Safety
///
/// `wide` has three elements, and `count` one.
#[kernel]
unsafe fn tally(singles: &[AtomicF32], doubles: &[AtomicF64], wide: *mut i64, count: *mut u32) {
    let me = thread::index_1d();
    singles[0].fetch_add(0.5, Relaxed);
    doubles[0].fetch_sub(f64::from(me), AcqRel);
    // SAFETY: all accesses that can overlap are atomic, and within their scopes.
    unsafe {
        let in_block = shared_array![u32; 1];
        if thread::thread_idx_x() == 0 {
            *in_block = 0;
        }
        thread::sync_threads();
        if BlockAtomicU32::from_ptr(in_block).fetch_add(1, AcqRel) == thread::block_dim_x() - 1 {
            mid::atomic_fetch_add_u32_device(
                count,
                Release,
                mid::atomic_load_32_block(in_block, Acquire),
            );
        }
        SystemAtomicI64::from_ptr(wide).fetch_min(-i64::from(me), SeqCst);
        mid::atomic_fetch_sub_i64_system(wide.add(1), Relaxed, 2);
        mid::atomic_compare_and_swap_i64_system(wide.add(2), i64::from(me) - 7, 1000, Relaxed);
    }
}

#[test]
fn atomics_of_every_scope() -> Result<()> {
    let (mut single, mut double, mut count) =
        (device().scalar(1.0f32)?, device().scalar(0.0f64)?, device().scalar(0)?);
    let mut wide = device().zeros(3)?;
    // SAFETY: as the kernel demands.
    run_task(unsafe {
        tally(Launch::new(5, 100), &mut single, &mut double, &mut wide, &mut count)
    })?;
    assert_eq!((single.get()?, double.get()?, count.get()?), (251.0, -124_750.0, 500));
    assert_eq!(wide.to_vec()?, [-499, -1000, 1000]);

    let ptx = ptx_of("tally", ANY_TEST).concat();
    for part in [
        "sys.min.s64",
        "sys.add.u64",
        "sys.cas.b64",
        "fence.sc.sys",
        "fence.acq_rel.cta",
        "fence.acq_rel.gpu",
        "ld.acquire.cta",
        "add.f32",
    ] {
        assert!(ptx.contains(part), "no `{part}` in {ptx}");
    }
    Ok(())
}

#[test]
fn a_thread_that_sleeps_can_wait_for_a_later_one() -> Result<()> {
    // SAFETY: the flag is written before the barrier, and atomically after it.
    let got = in_threads(Launch::new(1, 64), 64, || unsafe {
        let (flag, me, start) = (shared_array![u32; 1], thread::thread_idx_x(), misc::clock());
        if me == 0 {
            *flag = 0;
        }
        thread::sync_threads();
        let flag = BlockAtomicU32::from_ptr(flag);
        if me == 63 {
            flag.swap(9, Release);
        }
        while flag.fetch_or(0, Acquire) == 0 {
            thread::nanosleep(20);
        }
        (flag.fetch_or(0, Relaxed), misc::clock() >= start)
    })?;
    assert_eq!(got, [(9, true); 64]);
    Ok(())
}

#[test]
fn a_failed_assertion_names_its_message_place_and_thread() {
    let (check, line) = (|| assert_ne!(thread::index_1d(), 777, "no luck here"), line!());
    let outcome = in_threads(Launch::new(4, 256), 1024, check);
    let error = expect_error(
        outcome,
        ErrorKind::Panic,
        &["tests/cuda_std.rs", "assertion `left != right` failed: no luck here"],
    );
    assert_eq!(error.location().unwrap().line, line);
    assert_eq!(error.thread(), Some(ThreadId { block: [3, 0, 0], thread: [9, 0, 0] }));
}

#[test]
fn kernels_print_with_rusts_formatting() -> Result<()> {
    let line = |x: f64| {
        format!("{x:>8.3} {:?} {:#06x} {}|{x:e}", Some([x as u8; 2]), x as u32, "é".repeat(200))
    };
    if !is_alone() {
        let output =
            String::from_utf8(run_alone("kernels_print_with_rusts_formatting", &[]).stdout)
                .unwrap();
        assert!(output.contains(&line(12.3456)) && output.contains("100% from 1\n"), "{output}");
        return Ok(());
    }
    run_task(single(&device().scalar(12.3456f64)?, |x| {
        println!("{x:>8.3} {:?} {:#06x} {:é<200}|{x:e}", Some([x as u8; 2]), x as u32, "")
    }))?;
    run_task(for_each(&device().upload(&[0, 1])?, |x| println!("100% from {x}")))
}

/// What only the CPU device can see.
#[cfg(debug_assertions)]
mod diagnosed {
    use super::{
        ErrorKind, Launch, Result, each_thread, expect_error, shared, shared_array, thread, warp,
    };
    use taskflow_rt::{Device, Executor, flow};

    fn on_cpu(function: impl Fn() + Copy + Send + Sync + 'static) -> Result<()> {
        let mut out = Device::cpu().zeros(64)?;
        // SAFETY: the mistakes below are caught before they can do harm.
        Executor::new().run(&mut flow! { task = unsafe { each_thread(Launch::new(1, 64).shared_bytes(40), &mut out, function) }; }?)
    }

    #[test]
    fn barrier_divergence() {
        let line = line!() + 3;
        let outcome = on_cpu(|| {
            if thread::thread_idx_x() < 16 {
                thread::sync_threads();
            }
        });
        let error = expect_error(
            outcome,
            ErrorKind::Panic,
            &["barrier divergence: 16 of 64", "have ended"],
        );
        assert_eq!(error.location().unwrap().line, line);

        let line = line!() + 3;
        let outcome = on_cpu(|| match thread::thread_idx_x() {
            ..60 => thread::sync_threads(),
            _ => _ = thread::sync_threads_count(0),
        });
        expect_error(
            outcome,
            ErrorKind::Panic,
            &["60 of 64", &format!("at the one at tests/cuda_std.rs:{line}")],
        );

        let outcome = on_cpu(|| {
            if warp::lane_id() == 5 {
                thread::sync_threads()
            } else {
                // SAFETY: see `on_cpu`.
                unsafe { warp::sync_warp(!0) }
            }
        });
        expect_error(outcome, ErrorKind::Panic, &["deadlock", "tests/cuda_std.rs"]);
    }

    #[test]
    fn a_mask_that_lacks_its_lane() {
        // SAFETY: see `on_cpu`.
        let (outcome, line) = (on_cpu(|| _ = unsafe { warp::warp_vote_any(1, true) }), line!());
        let error = expect_error(outcome, ErrorKind::Panic, &["lane 1 is not in the warp mask"]);
        assert_eq!(error.location().unwrap().line, line);
    }

    #[test]
    fn shared_memory_overruns() {
        let (tile, line) = (|| shared_array![u32; 60], line!());
        // SAFETY: see `on_cpu`.
        let outcome = on_cpu(move || unsafe { *tile().add(thread::thread_idx_x() as usize) = 1 });
        let error = expect_error(
            outcome,
            ErrorKind::Panic,
            &["outside the 240 bytes", "thread [60, 0, 0]"],
        );
        assert_eq!(error.location().unwrap().line, line);
        // SAFETY: see `on_cpu`.
        let outcome = on_cpu(|| unsafe { *shared::dynamic_shared_mem::<u8>().sub(1) = 1 });
        expect_error(outcome, ErrorKind::Panic, &["outside the 40 bytes"]);
    }
}
