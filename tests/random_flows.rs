//! Seeded random flows, against a brute-force race check and a sequential interpreter.

mod common;

use common::device;
use fastrand::Rng;
use taskflow_rt::prelude::*;
use taskflow_rt::{ErrorKind, Result, TaskId};

const LEN: usize = 48;

/// A view, and the elements that it selects as bits.
fn random_view(data: &Host<u32>, rng: &mut Rng) -> Result<(View<u32>, u64)> {
    let mut range = |len: usize| {
        let start = rng.usize(..len);
        start..rng.usize(start..=len)
    };
    let (whole, rows, cols, choice) = (range(LEN), range(3), range(4), range(60).start);
    let view = match choice % 6 {
        0 => data.slice(..)?,
        1 => data.slice(whole)?,
        2 => data.slice(whole)?.step_by(2 + choice / 12)?,
        3 => data.reshape([4, 12])?.submatrix(rows, cols.start * 3..cols.end * 3)?,
        4 => data.reshape([4, 3, 4])?.slice(choice / 30..)?.step_by(2)?.submatrix(rows, cols)?,
        _ => data.slice(choice / 30..)?.step_by(2)?.reshape([6, 4])?.submatrix(.., cols)?,
    };
    // Each element holds its own position.
    let bits = view.to_vec()?.iter().map(|&position| 1 << position).sum();
    Ok((view, bits))
}

/// Edges between shuffled tasks, and for each task the bits of those that it reaches.
fn random_edges(tasks: usize, density: f64, rng: &mut Rng) -> (Vec<(usize, usize)>, Vec<u128>) {
    let mut order: Vec<_> = (0..tasks).collect();
    rng.shuffle(&mut order);
    let (mut edges, mut reach) = (Vec::new(), vec![0u128; tasks]);
    for (at, &from) in order.iter().enumerate().rev() {
        for &to in order[at + 1..].iter().filter(|_| rng.f64() < density) {
            edges.push((from, to));
            reach[from] |= 1 << to | reach[to];
        }
    }
    (edges, reach)
}

#[test]
fn the_race_check_is_exact() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut refused = 0;
    for round in 0..3000 {
        let large = round % 30 == 0;
        let (tasks, buffers) = if large { (120, 25) } else { (rng.usize(2..7), 1) };
        let data: Vec<Host<u32>> = (0..buffers).map(|_| (0..LEN as u32).collect()).collect();
        let (edges, reach) =
            random_edges(tasks, if large { 0.5 + rng.f64() / 2.0 } else { rng.f64() }, &mut rng);

        let (mut builder, mut uses) = (FlowBuilder::new(), Vec::new());
        for _ in 0..tasks {
            let (buffer, writes) = (rng.usize(..buffers), rng.bool());
            let (mut view, bits) = random_view(&data[buffer], &mut rng)?;
            let id = match writes {
                true => builder.add("", subflow(&mut view, |_| flow! {})).id(),
                false => builder.add("", subflow(&view, |_| flow! {})).id(),
            };
            uses.push((id, buffer, bits, writes));
        }
        edges.iter().for_each(|&(from, to)| builder.precede(&uses[from].0, &uses[to].0));

        let races = |a: usize, b: usize| {
            let ((_, buffer, bits, writes), other) = (uses[a], uses[b]);
            buffer == other.1
                && bits & other.2 != 0
                && (writes || other.3)
                && (reach[a] >> b | reach[b] >> a) & 1 == 0
        };
        let racing: Vec<_> = (0..tasks)
            .flat_map(|a| (0..tasks).map(move |b| (a, b)))
            .filter(|&(a, b)| a != b && races(a, b))
            .collect();
        match builder.build() {
            Ok(_) => assert_eq!(racing, [], "round {round}"),
            Err(error) => {
                let named = |&(a, b): &(usize, usize)| {
                    error.to_string().contains(&format!("`#{a}` and `#{b}`"))
                };
                assert!(
                    error.kind() == ErrorKind::Race && racing.iter().any(named),
                    "round {round}: {error}"
                );
                refused += 1;
            }
        }
    }
    assert!((500..2500).contains(&refused), "both outcomes are common: {refused}");
    Ok(())
}

#[kernel]
fn mix(salt: u32, x: &u32, y: &mut u32) {
    *y = mixed(salt, *x, *y);
}

fn mixed(salt: u32, x: u32, y: u32) -> u32 {
    (x ^ y.rotate_left(5)).wrapping_mul(0x9e37_79b1).wrapping_add(salt)
}

#[test]
fn mixed_flows_agree_with_running_their_tasks_in_order() -> Result<()> {
    const HOSTS: usize = 3;
    let (mut rng, executor) = (Rng::with_seed(2), Executor::with_threads(4)?);
    for round in 0..40 {
        let mut model: Vec<Vec<u32>> =
            (0..7).map(|_| (0..LEN).map(|_| rng.u32(..)).collect()).collect();
        let make = |(i, values): (usize, &Vec<u32>)| {
            if i < HOSTS {
                Host::from(values.clone()).slice(..)
            } else {
                device().upload(values)?.slice(..)
            }
        };
        let data = model.iter().enumerate().map(make).collect::<Result<Vec<_>>>()?;

        let (mut builder, mut steps) =
            (FlowBuilder::new(), Vec::<(TaskId, usize, usize, Option<u32>)>::new());
        for _ in 0..rng.usize(1..30) {
            let (from, salt) = (rng.usize(..7), rng.u32(..));
            let to = (from + rng.usize(1..7)) % 7;
            let (x, mut y) = (&data[from], data[to].slice(..)?);
            let on_cpu = move |x: &[u32], y: &mut [u32]| {
                y.iter_mut().zip(x).for_each(|(y, &x)| *y = mixed(salt, x, *y))
            };
            let (id, salt) = match rng.u8(..4) {
                _ if from < HOSTS && to < HOSTS && rng.bool() => {
                    (builder.add("", cpu((x, &mut y), on_cpu)).id(), Some(salt))
                }
                0 => (builder.add("", copy(x, &mut y)).id(), None),
                1 => (
                    builder
                        .add(
                            "",
                            subflow(
                                (x, &mut y),
                                move |x, y| flow! { mix = mix(salt, x, y).on(&device()); },
                            ),
                        )
                        .id(),
                    Some(salt),
                ),
                _ => (builder.add("", mix(salt, x, &mut y).on(&device())).id(), Some(salt)),
            };
            for &(earlier, read, written, _) in &steps {
                if written == from || written == to || read == to {
                    builder.precede(&earlier, &id);
                }
            }
            steps.push((id, from, to, salt));
        }

        let mut flow = builder.build()?;
        for _ in 0..3 {
            executor.run(&mut flow)?;
            for &(_, from, to, salt) in &steps {
                model[to] = model[from]
                    .iter()
                    .zip(&model[to])
                    .map(|(&x, &y)| salt.map_or(x, |salt| mixed(salt, x, y)))
                    .collect();
            }
            assert_eq!(
                data.iter().map(Data::to_vec).collect::<Result<Vec<_>>>()?,
                model,
                "round {round}"
            );
        }
    }
    Ok(())
}
