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
use std::ops::Range;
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
    views.sort_by_key(|view| view.number);

    let mut paths = Vec::new();
    for views in views.chunk_by(|a, b| a.number == b.number) {
        near_pairs(views, |a, b| {
            if (!a.writes.is_empty() || !b.writes.is_empty()) && a.layout.overlaps(&b.layout) {
                required_paths(a, b, &mut |from, to| {
                    paths.push(Path { from, to, about: a.number })
                });
            }
        });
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
        views[views.partition_point(|view| view.number < about)].storage
    )
}

/// Visits every pair of one storage's views that may overlap, each view with itself too.
///
/// Views that overlap also do so in their spans of elements, and in their spans of columns. A sweep
/// takes whichever leaves fewer pairs, so that neither rows nor columns of a matrix all meet.
fn near_pairs<'a>(views: &'a [Uses<'a>], mut visit: impl FnMut(&Uses<'a>, &Uses<'a>)) {
    if let [only] = views {
        return visit(only, only);
    }
    let sweep = |span: &dyn Fn(&Layout) -> Range<usize>| {
        let mut spans: Vec<_> = views.iter().map(|view| (span(&view.layout), view)).collect();
        spans.sort_by_key(|(span, _)| span.start);
        let near = |(at, (span, view)): (usize, &(Range<usize>, &'a Uses<'a>))| {
            (*view, spans[at..].partition_point(|(other, _)| other.start < span.end))
        };
        spans.iter().enumerate().map(near).collect::<Vec<_>>()
    };
    let width = views.iter().find_map(|view| view.layout.row_stride());
    let by_columns = width.map(|width| sweep(&|layout| layout.columns(width)));
    let sweeps = [sweep(&|layout| layout.offset..layout.end())].into_iter().chain(by_columns);
    let best = sweeps
        .min_by_key(|sweep| sweep.iter().map(|(_, near)| near).sum::<usize>())
        .unwrap_or_default();
    for (at, &(view, near)) in best.iter().enumerate() {
        best[at..at + near].iter().for_each(|(other, _)| visit(view, other));
    }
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
