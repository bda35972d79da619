//! Whole flows, written plainly with a task for each step. Their peers in `../../peers/flows` have
//! a kernel or a library call for each step, or are fused by hand.

mod adam;
mod cg;
mod chain;
pub(crate) mod costs;
mod frames;
mod jacobi;
mod kmeans;
mod pricing;
mod query;
mod saxpy;
mod trial;
mod waves;

use crate::measure::{Bench, Result};
use taskflow_rt::{Device, Executor};
use trial::{Setting, Trial, Workload};

/// What a row's name starts with, the peer's form, and the peer's name.
type Row = (&'static str, &'static str, &'static str);
const GRAPH: Row = ("flow", "steps", "CUDA graph");
const WHILE_NODE: Row = ("flow", "steps", "CUDA WHILE node");
const STREAMS: Row = ("flow", "steps", "Three CUDA streams");
const HOST_LOOP: Row = ("host-loop", "host-loop", "CUDA graph, host loop");
const FUSED: Row = ("fused", "fused", "CUDA, fused by hand");
const EXTRA: Row = ("extra-flow", "steps", "CUDA graph");

type Case = (&'static str, usize, Workload, &'static [Row]);

const CASES: &[Case] = &[
    ("chain-large", 1 << 26, chain::large, &[GRAPH, FUSED]),
    ("chain-small", 4096, chain::small, &[GRAPH, FUSED]),
    ("saxpy", 1 << 20, saxpy::trial, &[GRAPH, FUSED]),
    ("saxpy", 1 << 26, saxpy::trial, &[GRAPH, FUSED]),
    ("jacobi", 1 << 16, jacobi::trial, &[WHILE_NODE, HOST_LOOP, FUSED]),
    ("jacobi", 1 << 26, jacobi::trial, &[WHILE_NODE, FUSED]),
    ("cg", 10_000, cg::trial, &[WHILE_NODE, HOST_LOOP, FUSED]),
    ("cg", 1_000_000, cg::trial, &[WHILE_NODE, FUSED]),
    ("kmeans-2d", 100_000, kmeans::in_2d, &[WHILE_NODE, FUSED]),
    ("kmeans-16d", 1 << 22, kmeans::in_16d, &[WHILE_NODE, FUSED]),
    ("pricing", 1 << 22, pricing::trial, &[GRAPH, FUSED]),
    ("frames", 200, frames::trial, &[STREAMS, FUSED]),
    ("adam", 1 << 24, adam::trial, &[EXTRA]),
    ("query", 1 << 24, query::trial, &[EXTRA]),
    ("waves", 1 << 20, waves::trial, &[EXTRA]),
];

pub(crate) fn cases(bench: &Bench, device: &Device) {
    let (executor, mut program) = (&Executor::new(), None);
    for &(name, size, workload, rows) in CASES {
        let (setting, mut trial) = (Setting { device, executor, size }, None);
        for &(family, form, peer_name) in rows {
            let case = format!("{family}-{name}");
            // The rows of a case share a trial, and all share a program, unless a row fails.
            let mut compare = || -> Result {
                let mut ours = trial.take().map_or_else(|| Trial::start(&setting, workload), Ok)?;
                let mut peer =
                    program.take().map_or_else(|| bench.program("flows", "flows", "", 0), Ok)?;
                let answer = peer.switch(peer_name, &format!("{name} {form} {size}"))?.numbers()?;
                bench.compare_timed((&case, size, executor.threads()), &mut peer, || {
                    ours.time(executor)
                })?;
                program = Some(peer);
                ours.check(executor, answer)?;
                trial = Some(ours);
                Ok(())
            };
            if bench.wants(&case) {
                bench.note(&case, size, compare());
            }
        }
    }
}
