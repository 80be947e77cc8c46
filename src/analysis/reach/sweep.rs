//! Reach for every node at once.
//!
//! Vertices that reach each other are condensed into one component (Tarjan, 1972). The targets are
//! then taken a block at a time: each component holds one bit for each target of the block, and
//! hands its bits to the components that lead to it. Memory is one block for each component.

use fixedbitset::FixedBitSet;

use super::graph::{Arc, Graph, Lists, Vertex, acts};
use super::{Gate, Gates, Impact};
use crate::topology::NodeId;

const WORDS: usize = 32;
const BLOCK: usize = 64 * WORDS;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(64))]
struct Row([u64; WORDS]);

impl Graph<'_> {
    /// How many nodes each node reaches through gates that are not closed, by [`NodeId::index`].
    pub fn counts(&self, gates: &Gates) -> Vec<u32> {
        self.condense(gates).counts(|_| true)
    }

    pub(crate) fn condense<'g>(&'g self, gates: &'g Gates) -> Condensed<'g> {
        let passes = |arc: &&Arc| arc.goes_on && gates[arc.edge as usize] != Gate::Closed;
        let arcs = self.out.items.iter().filter(passes);
        let next = Lists::new(self.out.len(), arcs.clone().map(|arc| (arc.from, arc.to)));
        let (component, size) = components(&next, self.topology.ids().map(acts));
        let links = arcs
            .map(|arc| (component[arc.to as usize], component[arc.from as usize]))
            .filter(|(to, from)| to != from && *from != UNSEEN);
        let leading_to = Lists::new(size, links);
        Condensed { graph: self, gates, component, leading_to }
    }
}

/// A graph without its cycles. A component leads only to those with lower numbers.
pub(crate) struct Condensed<'g> {
    graph: &'g Graph<'g>,
    gates: &'g Gates,
    component: Vec<u32>,
    leading_to: Lists<u32>,
}

impl Condensed<'_> {
    /// How many of the `counted` nodes each node reaches.
    pub fn counts(&self, counted: impl Fn(NodeId) -> bool) -> Vec<u32> {
        let nodes = self.graph.topology.ids();
        let targets = self.in_order(nodes.clone().filter(|node| counted(*node)));
        // To act as a node is to have reached it, or to be it: only a path's dead ends are left.
        let dead_ends = self.last_steps(|arc| !arc.goes_on);
        let seeds = |target| dead_ends[list_of(target)].iter().copied().chain([self.of(target)]);
        let mut totals = vec![0; self.leading_to.len()];
        let mut sweep = Sweep::new(self);
        // Far above a block, in a deep graph, row after row is the same.
        let (mut last, mut ones) = (Row::default(), 0);
        for block in targets.chunks(BLOCK) {
            sweep.run(block.iter().copied().map(seeds), |component, row| {
                if row.0[0] != last.0[0] || *row != last {
                    (last, ones) = (*row, row.0.iter().map(|word| word.count_ones()).sum::<u32>());
                }
                totals[component] += ones;
            });
        }
        nodes.map(|node| totals[self.of(node) as usize] - u32::from(counted(node))).collect()
    }

    /// Those of `pairs` in which the first node can write or influence the second.
    pub fn changes(&self, pairs: &[(NodeId, NodeId)]) -> Vec<(NodeId, NodeId)> {
        let nodes = self.graph.topology.nodes().len();
        let askers =
            Lists::new(nodes, pairs.iter().map(|(from, to)| (list_of(*to), list_of(*from))));
        let ids = self.graph.topology.ids();
        let targets = self.in_order(ids.filter(|node| !askers[list_of(*node)].is_empty()));
        let changers = self.last_steps(|arc| arc.effect > Some(Impact::Read));
        let mut found = Vec::new();
        let mut sweep = Sweep::new(self);
        for block in targets.chunks(BLOCK) {
            sweep.run(block.iter().map(|to| changers[list_of(*to)].iter().copied()), |_, _| {});
            for (bit, to) in block.iter().enumerate() {
                let askers = askers[list_of(*to)].iter().map(|from| NodeId::new(*from as usize));
                let able = askers.filter(|from| sweep.has(self.of(*from) as usize, bit));
                found.extend(able.map(|from| (from, *to)));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    fn of(&self, node: NodeId) -> u32 {
        self.component[acts(node) as usize]
    }

    /// Targets of one height share most of what leads to them, so a block of them wakes few rows.
    fn in_order(&self, targets: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
        let mut targets: Vec<NodeId> = targets.collect();
        targets.sort_unstable_by_key(|node| self.of(*node));
        targets
    }

    /// For each node, the components from which one `wanted` arc arrives at it.
    fn last_steps(&self, wanted: impl Fn(&Arc) -> bool + Copy) -> Lists<u32> {
        let steps = (self.graph.out.items.iter())
            .filter(move |arc| wanted(arc) && self.gates[arc.edge as usize] != Gate::Closed)
            .map(|arc| (arc.to / 2, self.component[arc.from as usize]))
            .filter(|(_, from)| *from != UNSEEN);
        Lists::new(self.graph.topology.nodes().len(), steps)
    }
}

fn list_of(node: NodeId) -> u32 {
    node.index() as u32
}

/// The bits of one block. A row that is not awake holds nothing, whatever is left in it.
struct Sweep<'c> {
    leading_to: &'c Lists<u32>,
    rows: Vec<Row>,
    awake: FixedBitSet,
}

impl<'c> Sweep<'c> {
    fn new(condensed: &'c Condensed<'_>) -> Self {
        let leading_to = &condensed.leading_to;
        let size = leading_to.len();
        Self {
            leading_to,
            rows: vec![Row::default(); size],
            awake: FixedBitSet::with_capacity(size),
        }
    }

    /// Sets the nth bit in the nth list of components and in all that lead to them. `finished`
    /// sees each row that has any bit.
    fn run(
        &mut self,
        seeds: impl Iterator<Item = impl Iterator<Item = u32>>,
        mut finished: impl FnMut(usize, &Row),
    ) {
        self.awake.clear();
        for (bit, components) in seeds.enumerate() {
            for component in components {
                let row = &mut self.rows[component as usize];
                if !self.awake.put(component as usize) {
                    *row = Row::default();
                }
                row.0[bit / 64] |= 1 << (bit % 64);
            }
        }
        for component in self.awake.minimum().unwrap_or(usize::MAX)..self.rows.len() {
            if !self.awake.contains(component) {
                continue;
            }
            let row = self.rows[component];
            finished(component, &row);
            for earlier in &self.leading_to[component as u32] {
                let into = &mut self.rows[*earlier as usize];
                if self.awake.put(*earlier as usize) {
                    into.0.iter_mut().zip(&row.0).for_each(|(into, word)| *into |= word);
                } else {
                    *into = row;
                }
            }
        }
    }

    fn has(&self, component: usize, bit: usize) -> bool {
        self.awake.contains(component) && self.rows[component].0[bit / 64] >> (bit % 64) & 1 == 1
    }
}

const UNSEEN: u32 = u32::MAX;

/// The component of each vertex that `roots` lead to, and how many there are. It keeps its own
/// stack, since a path may be as long as the topology.
fn components(next: &Lists<Vertex>, roots: impl Iterator<Item = Vertex>) -> (Vec<u32>, usize) {
    let mut component = vec![UNSEEN; next.len()];
    // While a vertex is pending, the lowest place in `pending` that it is known to reach.
    let mut low = vec![UNSEEN; next.len()];
    let (mut pending, mut path, mut count) = (Vec::new(), Vec::new(), 0);
    for root in roots {
        let mut entering = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(vertex) = entering.take() {
                low[vertex as usize] = pending.len() as u32;
                path.push((vertex as usize, pending.len(), &next[vertex]));
                pending.push(vertex);
            }
            let Some((vertex, place, rest)) = path.last_mut() else { break };
            match rest.split_first() {
                Some((to, _)) if low[*to as usize] == UNSEEN => entering = Some(*to),
                Some((to, others)) => {
                    if component[*to as usize] == UNSEEN {
                        low[*vertex] = low[*vertex].min(low[*to as usize]);
                    }
                    *rest = others;
                }
                None => {
                    if low[*vertex] as usize == *place {
                        pending.drain(*place..).for_each(|done| component[done as usize] = count);
                        count += 1;
                    }
                    path.pop();
                }
            }
        }
    }
    renumber_by_height(&mut component, count as usize, next);
    (component, count as usize)
}

/// Orders the components by the longest path out of each, which keeps links pointing downwards
/// and puts the rows that one sweep touches side by side.
fn renumber_by_height(component: &mut [u32], count: usize, next: &Lists<Vertex>) {
    let seen = (0..).zip(component.iter()).filter(|(_, number)| **number != UNSEEN);
    let members = Lists::new(count, seen.map(|(vertex, number)| (*number, vertex)));
    let mut height = vec![0; count];
    for number in 0..count as u32 {
        let below = members[number].iter().flat_map(|vertex: &Vertex| &next[*vertex]);
        let below = below.map(|to| component[*to as usize]).filter(|other| *other != number);
        height[number as usize] = below.map(|other| height[other as usize] + 1).max().unwrap_or(0);
    }
    let mut order: Vec<u32> = (0..count as u32).collect();
    order.sort_by_key(|number| (height[*number as usize], members[*number][0]));
    for (new, old) in (0..).zip(order) {
        members[old].iter().for_each(|vertex| component[*vertex as usize] = new);
    }
}
