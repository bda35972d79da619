//! Directed graphs in compact form.

/// Nodes are numbered from zero. All successor lists share one array.
pub(crate) struct Dag {
    starts: Vec<u32>,
    successors: Vec<u32>,
    pub(crate) in_degrees: Vec<u32>,
    pub(crate) sources: Vec<u32>,
    /// Every edge leads to a higher number.
    forward: bool,
}

impl Dag {
    /// Edges may repeat. [`order`](Self::order) tells whether they form a cycle.
    pub(crate) fn new(nodes: usize, edges: &[(u32, u32)]) -> Self {
        let (mut starts, mut in_degrees) = (vec![0; nodes + 1], vec![0; nodes]);
        let mut forward = true;
        for &(from, to) in edges {
            starts[from as usize] += 1;
            in_degrees[to as usize] += 1;
            forward &= from < to;
        }
        // Each entry first marks its list's end, and moves to the start as the list is filled.
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut successors = vec![0; edges.len()];
        for &(from, to) in edges.iter().rev() {
            starts[from as usize] -= 1;
            successors[starts[from as usize] as usize] = to;
        }
        let sources = (0..nodes as u32).filter(|&node| in_degrees[node as usize] == 0).collect();
        Self { starts, successors, in_degrees, sources, forward }
    }

    /// Like [`new`](Self::new), with each edge once.
    pub(crate) fn simple(nodes: usize, mut edges: Vec<(u32, u32)>) -> Self {
        edges.sort_unstable();
        edges.dedup();
        Self::new(nodes, &edges)
    }

    pub(crate) fn len(&self) -> usize {
        self.in_degrees.len()
    }

    #[inline]
    pub(crate) fn successors(&self, node: u32) -> &[u32] {
        &self.successors
            [self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.len() as u32)
            .flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }

    /// The same nodes with every edge turned round, and each once.
    pub(crate) fn reversed(&self) -> Self {
        Self::simple(self.len(), self.edges().map(|(from, to)| (to, from)).collect())
    }

    /// The nodes, each after its predecessors; or else a cycle, with its first node again last.
    pub(crate) fn order(&self) -> Result<Vec<u32>, Vec<u32>> {
        if self.forward {
            return Ok((0..self.len() as u32).collect());
        }
        let (mut waiting, mut order) = (self.in_degrees.clone(), self.sources.clone());
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for &next in self.successors(node) {
                waiting[next as usize] -= 1;
                if waiting[next as usize] == 0 {
                    order.push(next);
                }
            }
        }
        if order.len() == self.len() { Ok(order) } else { Err(self.cycle(&waiting)) }
    }

    /// Every node that still waits has a predecessor that does, so walking back must loop.
    fn cycle(&self, waiting: &[u32]) -> Vec<u32> {
        let reversed = self.reversed();
        let stuck = |node: &u32| waiting[*node as usize] > 0;
        let back = |node| {
            reversed.successors(node).iter().copied().find(stuck).expect("a stuck predecessor")
        };
        let mut seen = vec![false; self.len()];
        let mut start = (0..self.len() as u32).find(stuck).expect("a stuck node");
        while !std::mem::replace(&mut seen[start as usize], true) {
            start = back(start);
        }
        let mut cycle = vec![start, back(start)];
        while cycle[cycle.len() - 1] != start {
            cycle.push(back(cycle[cycle.len() - 1]));
        }
        cycle.reverse();
        cycle
    }
}
