//! Finds the copies whose two ends an earlier copy of the same graph has made equal.

use super::Stretch;
use crate::check;
use crate::data::{Layout, Region, Storage};
use crate::describe::{Arguments, Role};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Data, and how often its storage had been written at some point.
type Version = (*const Storage, Layout, usize);

/// For each task, whether it is such a copy.
///
/// Whatever writes either end is ordered with both copies, and no path leaves a graph and comes back.
/// So what lies between them in any one order of the graph's tasks is all that matters.
pub(super) fn needless(stretch: &Stretch<'_>) -> Vec<bool> {
    let mut writes = FxHashMap::<*const Storage, usize>::default();
    // What each copy left, and the version that it was first copied from.
    let mut origins = FxHashMap::<Version, Version>::default();
    let version = |writes: &FxHashMap<_, usize>, region: &Region| {
        let storage = Arc::as_ptr(&region.storage);
        (storage, region.layout(), writes.get(&storage).copied().unwrap_or(0))
    };
    let is_known = |region: &Region| region.count().is_none() && !region.storage.is_exposed();

    let judge = |&(task, arguments): &(u32, &Arguments)| {
        let ends = match (arguments.role, &arguments.bindings[..]) {
            (Role::Copy, [Some(from), Some(to)]) => Some([&from.region, &to.region]),
            _ => None,
        };
        let ends = ends
            .filter(|ends| ends.iter().all(|end| is_known(end)) && check::shape(arguments).is_ok());
        let origin = |end| {
            let version = version(&writes, end);
            origins.get(&version).copied().unwrap_or(version)
        };
        let before = ends.map(|ends| ends.map(origin));
        if before.is_some_and(|[from, to]| from == to) {
            return true;
        }
        (stretch.writes)(task, &mut |region| {
            *writes.entry(Arc::as_ptr(&region.storage)).or_default() += 1
        });
        if let Some(([_, to], [origin, _])) = ends.zip(before) {
            origins.insert(version(&writes, to), origin);
        }
        false
    };
    stretch.tasks.iter().map(judge).collect()
}
