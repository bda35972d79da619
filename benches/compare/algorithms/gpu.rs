//! The algorithms on a GPU. Each side replays a graph that chains several calls, so that the launch
//! of the graph does not hide their time.

use super::elements::Pattern::{Bytes, Skewed, SkewedBytes, Uniform};
use super::elements::Triple;
use super::trial::{Setting, Workload};
use super::workloads::*;
use crate::measure::{Bench, Program, Result};
use std::collections::HashMap;
use taskflow_rt::{Device, Executor};

const SIZES: &[usize] = &[1 << 10, 100_000, 1_234_567, 1 << 24, 1 << 28];
const EXTRA_SIZES: &[usize] = &[1 << 24];
/// No tile's size was chosen at these.
const OTHER_SIZES: &[usize] = &[12_345, 333_333, 3_000_017, 50_000_017];

/// A graph has as many calls as take this many elements in all, from one to [`MOST_CALLS`].
const CHAIN_ELEMENTS: usize = 1 << 27;
const MOST_CALLS: usize = 32;

/// A library, and its program in `../../peers`.
type Library = (&'static str, &'static str);
const CUB: Library = ("CUB", "algorithms");
const THRUST: Library = ("Thrust", "algorithms");
const CUBLAS: Library = ("cuBLAS", "dot_cublas");

type Case = (&'static str, Library, Workload);

/// No name starts with another, so a prefix can select any one.
const CASES: &[Case] = &[
    ("scan-int-u32", CUB, scan::<u32>),
    ("scan-int-u64", CUB, scan::<u64>),
    ("scan-float-f32", CUB, scan::<f32>),
    ("scan-float-f64", CUB, scan::<f64>),
    ("reduce-u32", CUB, reduce::<u32>),
    ("reduce-f32", CUB, reduce::<f32>),
    ("reduce-f64", CUB, reduce::<f64>),
    ("dot-cub-f32", CUB, dot::<f32>),
    ("dot-cub-f64", CUB, dot::<f64>),
    ("dot-cublas-f32", CUBLAS, dot::<f32>),
    ("dot-cublas-f64", CUBLAS, dot::<f64>),
    ("filter-u32", CUB, filter::<u32>),
    ("filter-u64", CUB, filter::<u64>),
    ("histogram-u8", CUB, |s| histogram::<u8>(s, Bytes)),
    ("histogram-f32-uniform", CUB, |s| histogram::<f32>(s, Bytes)),
    ("histogram-f32-skewed", CUB, |s| histogram::<f32>(s, SkewedBytes)),
    ("histogram-f64", CUB, |s| histogram::<f64>(s, Bytes)),
    ("merge-u32", CUB, merge::<u32>),
    ("merge-u64", CUB, merge::<u64>),
    ("sort-radix-u32-uniform", CUB, |s| sort::<u32>(s, Uniform)),
    ("sort-radix-u32-skewed", CUB, |s| sort::<u32>(s, Skewed)),
    ("sort-radix-u64-uniform", CUB, |s| sort::<u64>(s, Uniform)),
    ("sort-radix-u64-skewed", CUB, |s| sort::<u64>(s, Skewed)),
    ("sort-by-u32-uniform", CUB, |s| sort_by::<u32>(s, Uniform)),
    ("sort-by-u32-skewed", CUB, |s| sort_by::<u32>(s, Skewed)),
    ("sort-by-u64-uniform", CUB, |s| sort_by::<u64>(s, Uniform)),
    ("sort-by-u64-skewed", CUB, |s| sort_by::<u64>(s, Skewed)),
];

const EXTRA_CASES: &[Case] = &[
    ("extra-algo-fill", THRUST, fill),
    ("extra-algo-iota", THRUST, iota),
    ("extra-algo-map", CUB, transform),
    ("extra-algo-gather", THRUST, gather),
    ("extra-algo-scatter", THRUST, scatter),
    ("extra-algo-transpose", CUBLAS, transpose),
    ("extra-algo-transform-reduce", CUB, transform_reduce),
    ("extra-algo-min-element", CUB, min_element),
    ("extra-algo-max-element", CUB, max_element),
    ("extra-algo-find-if", CUB, find_if),
    ("extra-algo-count-if", CUB, count_if),
    ("extra-algo-exclusive-scan", CUB, exclusive_scan),
    ("extra-algo-transform-inclusive-scan", CUB, transform_inclusive_scan),
    ("extra-algo-transform-exclusive-scan", CUB, transform_exclusive_scan),
    ("extra-algo-partition", CUB, partition),
    ("extra-algo-unique", CUB, unique),
    ("extra-algo-reduce-by-key", CUB, reduce_by_key),
    ("extra-algo-sort-pairs-radix", CUB, sort_by_key),
    ("extra-algo-sort-pairs-by", CUB, sort_by_key_with),
    ("extra-algo-merge-by-key", CUB, merge_by_key),
    ("extra-algo-struct-scan", CUB, scan::<Triple>),
    ("extra-algo-struct-sort", CUB, sort_triples),
];

/// Those that are also timed at [`OTHER_SIZES`], with `other-` before their names.
const OTHER_CASES: &[&str] = &[
    "scan-int-u32",
    "scan-int-u64",
    "reduce-f32",
    "reduce-f64",
    "dot-cub-f32",
    "filter-u32",
    "filter-u64",
    "histogram-u8",
    "histogram-f32-uniform",
    "merge-u32",
    "sort-radix-u32-uniform",
    "sort-by-u32-uniform",
    "extra-algo-unique",
    "extra-algo-reduce-by-key",
    "extra-algo-sort-pairs-radix",
];

pub(crate) fn cases(bench: &Bench, device: &Device) {
    let (executor, mut programs) = (&Executor::new(), HashMap::new());
    let others = CASES.iter().chain(EXTRA_CASES).filter(|(name, ..)| OTHER_CASES.contains(name));
    let others = Vec::from_iter(others.copied());
    for (family, cases, sizes) in
        [("", CASES, SIZES), ("", EXTRA_CASES, EXTRA_SIZES), ("other-", &others, OTHER_SIZES)]
    {
        for case in cases {
            let row = format!("{family}{}", case.0);
            for &size in sizes.iter().filter(|_| bench.wants(&row)) {
                let calls = (CHAIN_ELEMENTS / size).clamp(1, MOST_CALLS);
                let setting = Setting { device, executor, size, calls };
                bench.note(&row, size, compare(bench, &setting, (&row, case), &mut programs));
            }
        }
    }
}

/// `programs` has those that are running, by file. One that fails is not put back.
fn compare(
    bench: &Bench,
    setting @ &Setting { executor, size, calls, .. }: &Setting<'_>,
    (row, &(name, (library, file), workload)): (&str, &Case),
    programs: &mut HashMap<&str, Program>,
) -> Result {
    let mut trial = workload(setting)?;
    let mut peer = programs.remove(file).map_or_else(|| bench.program(library, file, "", 0), Ok)?;
    let [scratch, digest] = peer.switch(library, &format!("{name} {size} {calls}"))?.numbers()?;
    peer.rename(&format!("{library}, {scratch} B of scratch"));

    let case = (row, size, executor.threads());
    bench.compare_chains(case, calls, &mut peer, || executor.run(&mut trial.flow))?;
    programs.insert(file, peer);
    trial.check(executor, digest)
}
