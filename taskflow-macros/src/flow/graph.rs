//! Resolves task names, and finds cycles.

use super::parse::Flow;
use crate::errors::all_or;
use proc_macro2::Span;
use quote::format_ident;
use std::collections::{HashMap, VecDeque};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Expr, ExprClosure, ExprMethodCall, Ident, Result, parse_quote};

/// The variable that holds a task's handle. The user's code cannot name it, so a task shadows
/// nothing.
pub(super) fn handle_variable(task: usize) -> Ident {
    format_ident!("task{task}", span = Span::mixed_site())
}

/// The edges between tasks, which are numbered as written.
pub(super) struct Graph {
    pub(super) successors: Vec<Vec<usize>>,
}

impl Graph {
    /// Also points each `name.output()` at that task's handle. Reports every mistake at once.
    pub(super) fn resolve(flow: &mut Flow) -> Result<Self> {
        let names: Vec<_> = flow.tasks.iter().map(|task| task.name.clone()).collect();
        let mut errors = Vec::new();
        let mut numbers = HashMap::new();
        for (number, name) in names.iter().enumerate() {
            if *numbers.entry(name).or_insert(number) != number {
                errors.push(Error::new_spanned(
                    name,
                    format!("this flow already has a task `{name}`"),
                ));
            }
        }

        let mut graph = Self { successors: vec![Vec::new(); names.len()] };
        for (consumer, task) in flow.tasks.iter_mut().enumerate() {
            let mut outputs = Outputs { numbers: &numbers, found: Vec::new() };
            outputs.visit_expr_mut(&mut task.expression);
            for (name, producer) in outputs.found {
                if producer < consumer {
                    graph.successors[producer].push(consumer);
                } else {
                    let message = format!("declare `{name}` above the task that takes its output");
                    errors.push(Error::new_spanned(name, message));
                }
            }
        }

        for chain in &flow.chains {
            let mut previous = Vec::new();
            for stage in &chain.stages {
                let mut current = Vec::new();
                for name in stage {
                    let Some(&to) = numbers.get(name) else {
                        let message =
                            format!("no task `{name}` in this flow; declare it or remove the edge");
                        errors.push(Error::new_spanned(name, message));
                        continue;
                    };
                    current.push(to);
                    errors.extend(graph.add_edges(&previous, to).err().map(|cycle| {
                        let path: Vec<_> =
                            cycle.iter().map(|&task| names[task].to_string()).collect();
                        Error::new_spanned(
                            name,
                            format!("this edge closes a cycle: {}", path.join(" -> ")),
                        )
                    }));
                }
                previous = current;
            }
        }
        all_or(errors, graph)
    }

    /// Fails with the cycle that one of the edges would close.
    fn add_edges(&mut self, sources: &[usize], to: usize) -> std::result::Result<(), Vec<usize>> {
        let parents = self.reach(to);
        if let Some(&from) = sources.iter().find(|&&from| parents[from].is_some()) {
            let back = |&task: &usize| parents[task].filter(|_| task != to);
            let mut cycle: Vec<_> = std::iter::successors(Some(from), back).collect();
            cycle.reverse();
            cycle.push(to);
            return Err(cycle);
        }
        sources.iter().for_each(|&from| self.successors[from].push(to));
        Ok(())
    }

    /// For each task that `start` reaches, itself included, the one before it on a shortest path.
    pub(super) fn reach(&self, start: usize) -> Vec<Option<usize>> {
        let mut parents = vec![None; self.successors.len()];
        parents[start] = Some(start);
        let mut queue = VecDeque::from([start]);
        while let Some(task) = queue.pop_front() {
            for &next in &self.successors[task] {
                if parents[next].is_none() {
                    parents[next] = Some(task);
                    queue.push_back(next);
                }
            }
        }
        parents
    }
}

struct Outputs<'a> {
    numbers: &'a HashMap<&'a Ident, usize>,
    found: Vec<(Ident, usize)>,
}

impl VisitMut for Outputs<'_> {
    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        if call.method == "output"
            && call.args.is_empty()
            && let Expr::Path(receiver) = &*call.receiver
            && let Some(name) = receiver.path.get_ident()
            && let Some(&producer) = self.numbers.get(name)
        {
            self.found.push((name.clone(), producer));
            let mut handle = handle_variable(producer);
            handle.set_span(handle.span().located_at(name.span()));
            *call.receiver = parse_quote!(#handle);
        }
        visit_mut::visit_expr_method_call_mut(self, call);
    }

    /// A closure runs later, and its names are its own.
    fn visit_expr_closure_mut(&mut self, _: &mut ExprClosure) {}
}
