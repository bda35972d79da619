//! A graph cut at its conditional nodes, so that the host can do their work.
//!
//! The conditional nodes of a body are in a row. So they cut its other nodes into a row of pieces, and
//! a node goes into the first piece that its edges allow. The kernel that steers a conditional node lies
//! in the piece before it, and that which ends a loop's trip in the last piece of the body.

use crate::cuda::{Conditional, Graph};
use crate::run::gpu_node::{Kind, Node, Position};
use rustc_hash::FxHashMap;

/// Which piece: its body, and the conditional node that it follows there. The default is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    within: Option<(u32, u32)>,
    after: Option<u32>,
}

impl From<&Position> for Cut {
    fn from(at: &Position) -> Self {
        Self { within: at.within, after: at.conditional }
    }
}

#[derive(Default)]
pub(super) struct Piece {
    /// In the layout's order.
    pub(super) nodes: Vec<u32>,
    /// The next conditional node of its body.
    then: Option<u32>,
    /// `None` until it is first reached, and again once a node could not be updated.
    pub(super) graph: Option<Graph>,
}

/// Those that do anything.
pub(super) struct Pieces(FxHashMap<Cut, Piece>);

impl Pieces {
    pub(super) fn of(nodes: &[Node]) -> Self {
        let mut pieces = FxHashMap::<_, Piece>::default();
        for (Node { at, kind, .. }, number) in nodes.iter().zip(0..) {
            let piece = pieces.entry(at.into()).or_default();
            match kind {
                Kind::Conditional(_) => piece.then = Some(number),
                _ => piece.nodes.push(number),
            }
        }
        let works = |&node: &u32| !matches!(nodes[node as usize].kind, Kind::Join);
        pieces.retain(|_, piece| piece.nodes.iter().any(works));
        Self(pieces)
    }

    pub(super) fn get(&mut self, cut: Cut) -> Option<&mut Piece> {
        self.0.get_mut(&cut)
    }

    /// The piece to launch once this one is over, given the last `choice` of a steering kernel.
    pub(super) fn after(&self, nodes: &[Node], mut cut: Cut, choice: u32) -> Option<Cut> {
        let mut then = self.0[&cut].then;
        loop {
            let number = then.or(cut.within.map(|(around, _)| around))?;
            let Node { at, kind: Kind::Conditional(kind), .. } = &nodes[number as usize] else {
                unreachable!("only a conditional node has bodies")
            };
            // Only a loop decides again at the end of its body.
            let body = match (*kind, then.take()) {
                (Conditional::While, _) | (Conditional::If, Some(_)) => (choice != 0).then_some(0),
                (Conditional::Switch(arms), Some(_)) => (choice < arms).then_some(choice),
                (_, None) => None,
            };
            cut = match body {
                Some(body) => Cut { within: Some((number, body)), after: None },
                None => Cut { within: at.within, after: Some(number) },
            };
            if self.0.contains_key(&cut) {
                return Some(cut);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::gpu_node::{Cycle, Layout, Site};
    use crate::run::gpu_steering::Source;

    /// Only a GPU's graphs are cut, and no program can see the pieces.
    #[test]
    fn the_choices_lead_through_the_pieces() {
        let (mut layout, site) = (Layout::default(), Site { scope: 0, task: 0 });
        let task = |layout: &mut Layout, at| layout.task(site, at, 0, (false, false), None);
        let cycle = Cycle { counts: true, passes: 2, unrolled: None };
        let arm = &mut |layout: &mut Layout, _, at| Ok(task(layout, at));
        let pass = &mut |layout: &mut Layout, _, at| {
            layout.switch(site, at, Source::None, (&[], 2), &mut *arm)
        };
        layout.cycle(site, Position::default(), Source::None, cycle, pass).unwrap();
        task(&mut layout, Position::default());
        layout.switch(site, Position::default(), Source::None, (&[], 1), arm).unwrap();

        // WHILE 1 has SWITCH 3, then IF 7 around SWITCH 9. Task 13 is beside it, and SWITCH 15 after.
        let (pieces, mut cut) = (Pieces::of(&layout.nodes), Some(Cut::default()));
        let mut ran = Vec::<u32>::new();
        for choice in [1, 1, 1, 1, 0, 0, 1, 2, 0, 0, 0, 0] {
            let present = cut.unwrap();
            ran.extend(&pieces.0[&present].nodes);
            cut = pieces.after(&layout.nodes, present, choice);
        }
        assert_eq!(ran, [0, 13, 2, 5, 6, 8, 10, 12, 2, 6, 12, 14, 16]);
        assert_eq!(cut, None);
    }
}
