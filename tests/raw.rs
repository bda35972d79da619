//! Raw kernels: launch shapes, barriers, warps, shared memory and ordered atomics.

mod common;

use common::{device, expect_error, ptx_of, run_task};
use std::sync::atomic::{AtomicU32, Ordering};
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, warp};

/// # Safety
///
/// `x` has `len` elements, and the launch is one-dimensional.
#[kernel]
unsafe fn dscal(a: f64, x: *mut f64, len: usize) {
    let step = (thread::grid_dim_x() * thread::block_dim_x()) as usize;
    for i in (thread::index_1d() as usize..len).step_by(step) {
        // SAFETY: `i` is below `len`, and this thread's alone.
        unsafe { *x.add(i) *= a };
    }
}

#[test]
fn any_grid_covers_any_length() -> Result<()> {
    for (len, blocks, threads) in
        [(0, 1, 1), (4, 1, 16), (256, 1, 256), (1000, 3, 33), (5000, 70, 1024)]
    {
        let mut x = device().upload(&(0..len).map(|i| i as f64).collect::<Vec<_>>())?;
        // SAFETY: as the kernel demands.
        run_task(unsafe { dscal(Launch::new(blocks, threads), 2.0, &mut x, len) })?;
        assert!(x.to_vec()?.into_iter().eq((0..len).map(|i| 2.0 * i as f64)));
    }
    Ok(())
}

#[test]
fn a_raw_handle_changes_the_launch_and_the_arguments() -> Result<()> {
    let mut x = device().filled(100, 1.0)?;
    // SAFETY: as the kernel demands.
    let mut flow = flow! { scale = unsafe { dscal(Launch::covering(0, 32), 2.0, &mut x, 100) }; }?;
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [1.0; 100], "an empty grid does nothing");

    // SAFETY: the length only shrinks.
    unsafe {
        flow.scale.set_launch(Launch::covering(40, 32));
        flow.scale.set_len(40);
    }
    Executor::new().run(&mut flow)?;
    assert_eq!(x.to_vec()?, [[2.0; 40].as_slice(), &[1.0; 60]].concat());

    // SAFETY: the run is refused.
    unsafe { flow.scale.set_launch(Launch::new(1, 2000)) };
    expect_error(Executor::new().run(&mut flow), ErrorKind::Launch, &["`scale`", "2000", "1024"]);
    assert_eq!(x.to_vec()?[0], 2.0, "a refused run poisons nothing");
    Ok(())
}

#[test]
fn a_bad_launch_names_its_limit() -> Result<()> {
    let mut x = device().zeros(1)?;
    for (launch, limit) in [
        (Launch::new(1, 0), "1 to 1024"),
        (Launch::covering(5, 0), "1 to 1024"),
        (Launch::new(1, (32, 33)), "1 to 1024"),
        (Launch::new(1, (u32::MAX, u32::MAX, u32::MAX)), "1 to 1024"),
        (Launch::new(1, (1, 1, 65)), "64"),
        (Launch::new((1, 65_536), 1), "65535"),
        (Launch::covering(usize::MAX, 1), "2147483647"),
    ] {
        // SAFETY: the length is zero.
        expect_error(
            run_task(unsafe { dscal(launch, 2.0, &mut x, 0) }),
            ErrorKind::Launch,
            &["`task`", limit],
        );
    }
    Ok(())
}

/// # Safety
///
/// `out` has an element for each thread.
#[kernel]
unsafe fn positions(out: *mut [u32; 7]) {
    use thread::*;
    let block = block_idx_x() + grid_dim_x() * (block_idx_y() + grid_dim_y() * block_idx_z());
    let rank = thread_idx_x() + block_dim_x() * (thread_idx_y() + block_dim_y() * thread_idx_z());
    let at = block * block_dim_x() * block_dim_y() * block_dim_z() + rank;
    let position = [
        block_idx_x(),
        block_idx_y(),
        block_idx_z(),
        thread_idx_x(),
        thread_idx_y(),
        thread_idx_z(),
        warp::lane_id(),
    ];
    assert!(block_idx_z() < grid_dim_z());
    // SAFETY: `at` is this thread's number.
    unsafe { *out.add(at as usize) = position };
}

#[test]
fn threads_know_their_place_in_three_dimensions() -> Result<()> {
    let mut out = device().zeros(24 * 70)?;
    // SAFETY: there are 24 blocks of 70.
    run_task(unsafe { positions(Launch::new((2, 3, 4), (7, 5, 2)), &mut out) })?;
    let expected = (0..24).flat_map(|b| {
        (0..70).map(move |t| [b % 2, b / 2 % 3, b / 6, t % 7, t / 7 % 5, t / 35, t % 32])
    });
    assert!(out.to_vec()?.into_iter().eq(expected));
    Ok(())
}

/// The same test stands before and after each exchange, which invites rustc to copy the exchange
/// into both arms.
///
/// # Safety
///
/// There is one block of 64 threads, and `out` has 64 elements.
#[kernel]
unsafe fn diverge(flags: &[bool], out: *mut [u32; 3]) {
    let (me, tile) = (thread::thread_idx_x() as usize, shared_array![u32; 64]);
    let flag = flags[me];
    // SAFETY: each thread writes its own slots, and reads another's only after the barrier.
    unsafe {
        let mut value = me as u32;
        if flag {
            value *= 3;
        }
        *tile.add(me) = value;
        thread::sync_threads();
        if flag {
            value += 1;
        }
        let (swapped, _) = warp::warp_shuffle_xor(u32::MAX, value, 1, 32);
        if flag {
            value += 1;
        }
        let votes = warp::warp_vote_ballot(u32::MAX, value.is_multiple_of(2));
        *out.add(me) = [*tile.add(63 - me), swapped, if flag { votes } else { !votes }];
    }
}

#[test]
fn barriers_shuffles_and_votes_survive_divergence() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let flags: Vec<_> = (0..64).map(|_| rng.bool()).collect();
    let mut out = device().zeros(64)?;
    // SAFETY: as the kernel demands.
    run_task(unsafe { diverge(Launch::new(1, 64), &device().upload(&flags)?, &mut out) })?;

    let value = |t: usize, more| if flags[t] { t as u32 * 3 + more } else { t as u32 };
    let votes = |t: usize| {
        (0..32).map(|lane| u32::from(value(t / 32 * 32 + lane, 2) % 2 == 0) << lane).sum::<u32>()
    };
    let expected = (0..64)
        .map(|t| [value(63 - t, 0), value(t ^ 1, 1), if flags[t] { votes(t) } else { !votes(t) }]);
    assert!(out.to_vec()?.into_iter().eq(expected));

    let ptx = ptx_of("diverge", "any_grid_covers_any_length").concat();
    assert!(
        ["barrier.sync", "shfl.sync", "vote.sync"].iter().all(|good| ptx.contains(good)),
        "{ptx}"
    );
    assert!(["bar.sync", ".aligned", "activemask"].iter().all(|bad| !ptx.contains(bad)), "{ptx}");
    Ok(())
}

/// With `noalias` on `mine`, LLVM would delete the first store.
#[inline]
fn show_then_hide(mine: &mut u32, value: u32, look: impl FnOnce() -> u32) -> u32 {
    *mine = value;
    thread::sync_threads();
    let seen = look();
    thread::sync_threads();
    *mine = 0;
    seen
}

/// # Safety
///
/// There is one block of 64 threads, and `out` has 64 elements.
#[kernel]
unsafe fn peek(out: *mut u32) {
    let (me, tile) = (thread::thread_idx_x() as usize, shared_array![u32; 64]);
    // SAFETY: the barriers separate each slot's writes from the neighbour's read.
    unsafe {
        *out.add(me) = show_then_hide(&mut *tile.add(me), me as u32 + 100, || *tile.add(me ^ 33))
    };
}

#[test]
fn a_store_through_a_reference_stays_before_the_barrier() -> Result<()> {
    let mut out = device().zeros(64)?;
    // SAFETY: as the kernel demands.
    run_task(unsafe { peek(Launch::new(1, 64), &mut out) })?;
    assert!(out.to_vec()?.into_iter().eq((0..64).map(|t| (t ^ 33) + 100)));

    let ptx = ptx_of("peek", "any_grid_covers_any_length").concat();
    let entry = &ptx[ptx.find(".entry").unwrap()..];
    assert!(entry[..entry.find("barrier.sync").unwrap()].contains("st.shared"), "{ptx}");
    Ok(())
}

/// Each block sums its part. The block that ends last adds up the parts, which only works if the
/// counter orders the others' writes.
///
/// # Safety
///
/// Blocks have 128 threads, and `parts` has an element for each block and one more.
#[kernel]
unsafe fn sum<T: Copy + Default + std::ops::Add<Output = T>>(
    values: &[T],
    parts: *mut T,
    done: &[AtomicU32],
) {
    let (me, blocks) = (thread::thread_idx_x() as usize, thread::grid_dim_x());
    let tile = shared_array![T; 128];
    // SAFETY: within a round no slot is both read and written by different threads.
    unsafe {
        *tile.add(me) = values.get(thread::index_1d() as usize).copied().unwrap_or_default();
        for half in [64, 32, 16, 8, 4, 2, 1] {
            thread::sync_threads();
            if me < half {
                *tile.add(me) = *tile.add(me) + *tile.add(me + half);
            }
        }
        if me == 0 {
            *parts.add(1 + thread::block_idx_x() as usize) = *tile;
            if done[0].fetch_add(1, Ordering::AcqRel) == blocks - 1 {
                *parts =
                    (1..=blocks as usize).fold(T::default(), |sum, block| sum + *parts.add(block));
            }
        }
    }
}

#[test]
fn an_ordered_atomic_publishes_earlier_writes() -> Result<()> {
    let values: Vec<u64> = (0..20_001).map(|i| i * i).collect();
    let (mut parts, mut done) =
        (device().zeros(1 + values.len().div_ceil(128))?, device().scalar(0u32)?);
    // SAFETY: as the kernel demands.
    run_task(unsafe {
        sum(Launch::covering(values.len(), 128), &device().upload(&values)?, &mut parts, &mut done)
    })?;
    assert_eq!(parts.to_vec()?[0], values.iter().sum());

    let ptx = ptx_of("sum", "any_grid_covers_any_length").concat();
    let is_step =
        |line: &&str| line.contains("fence") || line.contains("atom") && line.contains(".add");
    let steps: Vec<_> = ptx.lines().filter(is_step).map(str::trim).collect();
    assert!(
        matches!(steps[..], ["fence.acq_rel.gpu;", atom, "fence.acq_rel.gpu;"] if atom.starts_with("atom")),
        "{steps:?}"
    );
    Ok(())
}

/// # Safety
///
/// None is needed.
#[kernel]
unsafe fn fail_before_barrier(culprit: u32) {
    assert!(thread::index_1d() != culprit);
    thread::sync_threads();
}
const FAILING_LINE: u32 = line!() - 3;

#[test]
fn a_panic_does_not_leave_its_block_waiting() -> Result<()> {
    // SAFETY: the kernel demands nothing.
    let task = |culprit| unsafe { fail_before_barrier(Launch::new(4, 256), culprit) };
    let error = expect_error(run_task(task(777)), ErrorKind::Panic, &["`task`", "tests/raw.rs"]);
    assert_eq!(error.location().unwrap().line, FAILING_LINE);
    run_task(task(5000))
}
