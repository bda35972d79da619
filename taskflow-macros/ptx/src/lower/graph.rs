//! Which globals refer to which.

use crate::llvm::{Function, Global, Instruction, Module, Value, Variable};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

/// One global's mention of another.
#[derive(Clone, Copy)]
pub(super) struct Link<'m> {
    pub(super) from: Global<'m>,
    /// `None` if `from` is not a function.
    pub(super) at: Option<Instruction<'m>>,
}

/// Where `value` is mentioned, looking through constant expressions.
fn mentions<'m>(value: Value<'m>, links: &mut Vec<Link<'m>>) {
    for user in value.users() {
        match (user.as_instruction(), user.as_global()) {
            (Some(at), _) => links.push(Link { from: *at.function(), at: Some(at) }),
            (None, Some(from)) => links.push(Link { from, at: None }),
            (None, None) => mentions(user, links),
        }
    }
}

/// Everything from which one of some targets can be reached.
pub(super) struct Ancestors<'m> {
    /// The next step on a shortest way to a target; `None` at a target.
    next: HashMap<Global<'m>, Option<(Link<'m>, Global<'m>)>>,
}

impl<'m> Ancestors<'m> {
    pub(super) fn of(targets: impl IntoIterator<Item = Global<'m>>) -> Self {
        let mut queue: VecDeque<_> = targets.into_iter().collect();
        let mut next: HashMap<_, _> = queue.iter().map(|&target| (target, None)).collect();
        while let Some(global) = queue.pop_front() {
            let mut links = Vec::new();
            mentions(*global, &mut links);
            for link in links {
                if let Entry::Vacant(entry) = next.entry(link.from) {
                    entry.insert(Some((link, global)));
                    queue.push_back(link.from);
                }
            }
        }
        Self { next }
    }

    pub(super) fn contains(&self, global: Global<'m>) -> bool {
        self.next.contains_key(&global)
    }

    /// The links from `start` to a target.
    pub(super) fn path(&self, start: Global<'m>) -> Vec<Link<'m>> {
        let step = |global| self.next.get(&global).copied().flatten();
        std::iter::successors(step(start), |&(_, to)| step(to)).map(|(link, _)| link).collect()
    }
}

/// A node that lies on a cycle.
fn on_cycle<N: Copy + Eq + Hash>(nodes: Vec<N>, next: impl Fn(N) -> Vec<N>) -> Option<N> {
    fn visit<N: Copy + Eq + Hash>(
        node: N,
        next: &impl Fn(N) -> Vec<N>,
        active: &mut Vec<N>,
        seen: &mut HashSet<N>,
    ) -> Option<N> {
        if !seen.insert(node) {
            return active.contains(&node).then_some(node);
        }
        active.push(node);
        let found = next(node).into_iter().find_map(|node| visit(node, next, active, seen));
        active.pop();
        found
    }
    let mut seen = HashSet::new();
    nodes.into_iter().find_map(|node| visit(node, &next, &mut Vec::new(), &mut seen))
}

/// A function that can call itself by direct calls.
pub(super) fn recursive_function(module: &Module) -> Option<Function<'_>> {
    on_cycle(module.functions(), |function| {
        function.calls().into_iter().map(Instruction::function).collect()
    })
}

/// Whether a function other than the entry makes an indirect call, which could lead back to it.
pub(super) fn may_recurse_indirectly(module: &Module, entry: &str) -> bool {
    let mut others = module.functions().into_iter().filter(|function| function.name() != entry);
    others.any(|function| function.instructions().into_iter().any(Instruction::is_indirect_call))
}

/// A static whose value leads back to itself.
pub(super) fn cyclic_static(module: &Module) -> Option<Variable<'_>> {
    fn referrers<'m>(variable: Variable<'m>) -> Vec<Variable<'m>> {
        let mut links = Vec::new();
        mentions(**variable, &mut links);
        links.into_iter().filter_map(|link| link.from.as_variable()).collect()
    }
    on_cycle(module.variables(), referrers)
}
