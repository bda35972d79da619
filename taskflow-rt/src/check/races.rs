//! Finds two tasks that touch the same element, one of them writing, with no path between them.
//!
//! The uses of one view, taken in the flow's order, are all ordered if each is ordered with the
//! writes next to it. The same goes for the uses of two views that overlap. That turns the check
//! into a list of paths that must exist, about one for each use.

use super::paths::{Path, Paths};
use crate::data::{Layout, Storage};
use crate::describe::{Arguments, Outline};
use crate::error::{Result, fail};
use std::collections::HashMap;
use std::sync::Arc;

/// The uses of one view, by their tasks' positions in the flow's order.
struct Uses<'a> {
    storage: &'a Storage,
    /// The storage's number, in order of first use, which keeps the errors repeatable.
    number: usize,
    layout: Layout,
    reads: Vec<u32>,
    writes: Vec<u32>,
}

/// `arguments` gives each task's, if it has any.
pub(crate) fn races<'a>(
    outline: &Outline,
    arguments: impl Fn(u32) -> Option<&'a Arguments>,
) -> Result<()> {
    let mut views = collect(outline, arguments);
    views.sort_by_key(|view| (view.number, view.layout.offset));

    let mut paths = Vec::new();
    for (index, view) in views.iter().enumerate() {
        let end = view.layout.end();
        let near = views[index..]
            .iter()
            .take_while(|other| other.number == view.number && other.layout.offset < end);
        for other in near.filter(|other| !view.writes.is_empty() || !other.writes.is_empty()) {
            if view.layout.overlaps(&other.layout) {
                required_paths(view, other, &mut |from, to| {
                    paths.push(Path { from, to, about: index })
                });
            }
        }
    }

    if paths.is_empty() {
        return Ok(());
    }
    let Some(Path { from, to, about }) = Paths::new(outline).first_missing(paths) else {
        return Ok(());
    };
    let [a, b] = [from, to].map(|position| outline.name(outline.order[position as usize]));
    fail!(
        Race,
        "tasks `{a}` and `{b}` race on {}: one of them writes it, and no path orders them; add the \
         edge `{a} -> {b}` or `{b} -> {a}`",
        views[about].storage
    )
}

fn collect<'a>(
    outline: &Outline,
    arguments: impl Fn(u32) -> Option<&'a Arguments>,
) -> Vec<Uses<'a>> {
    let (mut views, mut storages, mut known) = (Vec::new(), HashMap::new(), HashMap::new());
    for (position, &task) in outline.order.iter().enumerate() {
        for (_, binding) in arguments(task).into_iter().flat_map(Arguments::data) {
            let (storage, layout, next) =
                (&binding.region.storage, binding.region.footprint(), storages.len());
            let number = *storages.entry(Arc::as_ptr(storage)).or_insert(next);
            let index = *known.entry((number, binding.region.view)).or_insert_with(|| {
                views.push(Uses { storage, number, layout, reads: Vec::new(), writes: Vec::new() });
                views.len() - 1
            });
            let view = &mut views[index];
            if binding.writes() { &mut view.writes } else { &mut view.reads }.push(position as u32);
        }
    }
    views
}

/// `a` and `b` overlap, or are the same.
fn required_paths(a: &Uses<'_>, b: &Uses<'_>, require: &mut impl FnMut(u32, u32)) {
    let count = |uses: &Uses<'_>| uses.reads.len() + uses.writes.len();
    let (few, many) = if count(a) <= count(b) { (a, b) } else { (b, a) };
    let same = std::ptr::eq(a, b);
    let reads = few.reads.iter().map(|&position| (position, false));
    for (position, writes) in reads.chain(few.writes.iter().map(|&position| (position, true))) {
        let previous =
            many.writes[..many.writes.partition_point(|&other| other < position)].last().copied();
        let next =
            many.writes.get(many.writes.partition_point(|&other| other <= position)).copied();
        previous.into_iter().for_each(|previous| require(previous, position));
        // Within one view, the other use asks for the rest itself.
        if writes && same {
            continue;
        }
        next.into_iter().for_each(|next| require(position, next));
        if writes {
            let first = many.reads.partition_point(|&read| Some(read) < previous);
            for &read in
                many.reads[first..].iter().take_while(|&&read| next.is_none_or(|next| read < next))
            {
                require(read.min(position), read.max(position));
            }
        }
    }
}
