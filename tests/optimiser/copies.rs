//! Copies that are dropped, or become part of a kernel.

use crate::common::{device, run_task};
use crate::{LONG, axpy, expect_findings, gpu_like, numbers, run_fused};
use taskflow_rt::Result;
use taskflow_rt::prelude::*;

#[test]
fn the_first_program_is_one_kernel_and_x_does_not_come_back() -> Result<()> {
    let (mut hx, mut hy) = (Host::from(numbers(LONG)), Host::from(vec![1u32; LONG]));
    let (mut dx, mut dy) = (gpu_like().zeros(LONG)?, gpu_like().zeros(LONG)?);
    let mut flow = flow! {
        h2d_x = copy(&hx, &mut dx);
        h2d_y = copy(&hy, &mut dy);
        axpy = axpy(2, &dx, &mut dy);
        d2h_x = copy(&dx, &mut hx);
        d2h_y = copy(&dy, &mut hy);
        h2d_x, h2d_y -> axpy -> d2h_x, d2h_y;
    }?;
    expect_findings(&mut flow, &["fused: `h2d_x`, `h2d_y`, `axpy`, `d2h_y`\n", "dropped `d2h_x`"])?;
    run_fused(&mut flow)?;
    hx.write().fill(10);
    run_fused(&mut flow)?;
    assert!(hy.read().iter().copied().eq((0..LONG as u32).map(|x| 21 + 2 * x)));
    assert_eq!((dx.to_vec()?, dy.to_vec()?), (vec![10; LONG], hy.to_vec()?));
    let dump = flow.dump();
    assert!(dump.contains("label=fused; style=dashed") && dump.contains("label=dropped"), "{dump}");

    let mut one_way = flow! { up = copy(&hx, &mut dx); axpy = axpy(2, &dx, &mut dy); up -> axpy; }?;
    expect_findings(&mut one_way, &["not fused `up`: a copy engine does it better"])
}

#[test]
fn work_on_the_hosts_memory_takes_each_element_once_wherever_it_starts() -> Result<()> {
    let (host, mut x) = (Host::from(vec![0; LONG + 32]), gpu_like().zeros::<u32>(LONG)?);
    let mut expected = vec![0; LONG + 32];
    for start in (0..32).step_by(4) {
        let mut part = host.slice(start..start + LONG)?;
        let mut flow = flow! {
            up = copy(&part, &mut x);
            add = for_each((Indices, &mut x), |at, x| *x += at.get() as u32 + 1);
            down = copy(&x, &mut part);
            up -> add -> down;
        }?;
        expect_findings(&mut flow, &["fused: `up`, `add`, `down`"])?;
        run_fused(&mut flow)?;
        expected[start..].iter_mut().zip(1..=LONG as u32).for_each(|(sum, own)| *sum += own);
        assert!(*host.read() == expected, "from {start}");
    }
    Ok(())
}

#[test]
fn what_a_raw_kernel_has_seen_is_copied_anyway() -> Result<()> {
    #[kernel]
    unsafe fn look(_data: *const u32) {}

    let (mut host, mut x) = (Host::from(numbers(9)), device().zeros(9)?);
    let mut flow = flow! { up = copy(&host, &mut x); down = copy(&x, &mut host); up -> down; }?;
    expect_findings(&mut flow, &["dropped `down`"])?;
    // SAFETY: it does nothing.
    run_task(unsafe { look(Launch::new(1, 1), &x) })?;
    assert!(!flow.explain()?.contains("dropped"));
    Ok(())
}
