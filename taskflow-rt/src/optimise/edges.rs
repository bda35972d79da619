//! Removes the edges that short paths imply.

use crate::dag::Dag;

/// Every edge leads to a higher number. Paths that span more than 128 nodes go unseen, which keeps
/// the time linear.
pub(super) fn thinned(dag: &Dag) -> Dag {
    // Bit `d` of a node's word is for the node that is `d + 1` before it.
    let (predecessors, mut ancestors) = (dag.reversed(), vec![0u128; dag.len()]);
    let mut edges = Vec::new();
    for node in 0..dag.len() as u32 {
        let mut known = 0u128;
        for &before in predecessors.successors(node).iter().rev() {
            let (distance, own) = (node - before, ancestors[before as usize]);
            let bit = 1u128.unbounded_shl(distance - 1);
            if known & bit == 0 {
                edges.push((before, node));
            }
            known |= bit | own.unbounded_shl(distance);
        }
        ancestors[node as usize] = known;
    }
    Dag::simple(dag.len(), edges)
}
