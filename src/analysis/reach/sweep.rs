//! Reach for every node at once, far faster than a search from each.
//!
//! Vertices that reach each other have the same reach, so the graph is first *condensed*: each
//! strongly connected component becomes one vertex of a graph without cycles.
//!
//! The *targets*, the nodes whose reachability is asked about, are then taken a *block* of 2,048
//! at a time. Each component has a *row* with one bit for each target of the block. A *sweep* sets
//! the bits of the components that reach a target directly, and then goes through the components
//! once, from the sinks upwards, adding each row to the rows of the component's predecessors. In
//! the chain `a → b → c`, for example, `c` hands `{c}` to `b`, which hands `{b, c}` to `a`.

use fixedbitset::FixedBitSet;
use petgraph::algo::kosaraju_scc;
use petgraph::csr::Csr;

use super::gates::Gates;
use super::graph::{
    Graph, Impact, control_vertex, csr_from_pairs, is_control_vertex, node_of, vertex_number,
};
use crate::topology::NodeId;

const WORDS_PER_ROW: usize = 32;
const TARGETS_PER_BLOCK: usize = 64 * WORDS_PER_ROW;

/// The number of a strongly connected component.
type Component = u32;

/// The component of a content vertex that no arc enters. Most content vertices are such, and no
/// path passes through them, so they are given no row.
const NO_COMPONENT: Component = Component::MAX;

impl Graph<'_> {
    /// Counts the nodes that each node reaches through gates that are not closed. The counts are in
    /// the order of [`NodeId::index`].
    pub fn counts(&self, gates: &Gates) -> Vec<u32> {
        self.condense(gates).count_reached(|_| true)
    }

    /// Merges the vertices that reach each other under `gates`.
    pub(crate) fn condense<'g>(&'g self, gates: &'g Gates) -> CondensedGraph<'g> {
        let (component_of, component_count) = self.number_components(gates);

        let mut links = Vec::new();
        for arc in self.all_arcs().filter(|arc| arc.continues && gates.is_passable(arc.edge)) {
            let from = component_of[arc.from as usize];
            let to = component_of[arc.to as usize];
            if from != to && from != NO_COMPONENT {
                links.push((to, from));
            }
        }

        let predecessors = csr_from_pairs(links, component_count);
        CondensedGraph { graph: self, gates, component_of, predecessors }
    }

    /// Returns the component of each vertex, and the number of components.
    ///
    /// Components are numbered by *height*, the length of the longest path out of them. So every
    /// arc leads to a lower number, and the rows that one sweep touches lie side by side.
    fn number_components(&self, gates: &Gates) -> (Vec<Component>, usize) {
        // Kosaraju's algorithm does not recurse, so a path may be as long as the topology. It
        // lists each component after all those that the component leads to.
        let mut components = kosaraju_scc(&self.continuing_arcs(gates));
        components.retain(|members| {
            let vertex = vertex_number(members[0]);
            is_control_vertex(vertex) || self.arcs_into(vertex).next().is_some()
        });

        // The members of the current component still have height 0, so arcs among them add nothing.
        let mut heights = vec![0_u32; self.vertex_count()];
        for members in &components {
            let mut height = 1;
            for &member in members {
                for arc in self.arcs_from(vertex_number(member)) {
                    if arc.continues && gates.is_passable(arc.edge) {
                        height = height.max(heights[arc.to as usize] + 1);
                    }
                }
            }
            for member in members {
                heights[member.index()] = height;
            }
        }
        components.sort_by_cached_key(|members| (heights[members[0].index()], members[0]));

        let mut component_of = vec![NO_COMPONENT; self.vertex_count()];
        for (component, members) in (0..).zip(&components) {
            for member in members {
                component_of[member.index()] = component;
            }
        }
        (component_of, components.len())
    }
}

/// A [`Graph`] under some gates, with each strongly connected component merged into one vertex.
pub(crate) struct CondensedGraph<'g> {
    graph: &'g Graph<'g>,
    gates: &'g Gates,
    /// The component of each vertex.
    component_of: Vec<Component>,
    /// Links each component to those that have an arc into it. They all have higher numbers.
    predecessors: Csr,
}

impl CondensedGraph<'_> {
    /// Counts, for each node, the other nodes that it reaches and that satisfy `is_target`.
    pub fn count_reached(&self, is_target: impl Fn(NodeId) -> bool) -> Vec<u32> {
        let nodes = self.graph.topology.ids();
        let targets = self.sort_by_component(nodes.clone().filter(|&node| is_target(node)));

        // A target is reached by its own component, and by those from which a read ends at it.
        let readers = self.final_readers();
        let reaching_directly = |target: &NodeId| {
            let readers = readers.neighbors_slice(target.index() as u32);
            readers.iter().copied().chain([self.component(*target)])
        };

        let mut totals = vec![0; self.predecessors.node_count()];
        let mut sweep = Sweep::new(&self.predecessors);
        // In a deep graph, row after row is the same far above a block. To compare a row with the
        // last one is cheaper than to count its bits, and the first word usually settles it.
        let mut last_row = Row::default();
        let mut last_count = 0;
        for block in targets.chunks(TARGETS_PER_BLOCK) {
            sweep.run(block.iter().map(reaching_directly), |component, row| {
                if row.0[0] != last_row.0[0] || *row != last_row {
                    last_row = *row;
                    last_count = row.count_ones();
                }
                totals[component] += last_count;
            });
        }

        // A target has been counted in its own component, but a node is not in its own reach.
        let count = |node| totals[self.component(node) as usize] - u32::from(is_target(node));
        nodes.map(count).collect()
    }

    /// Returns those of `pairs` in which the first node can write or influence the second, sorted
    /// and without repeats.
    pub fn pairs_that_can_change(&self, pairs: &[(NodeId, NodeId)]) -> Vec<(NodeId, NodeId)> {
        let topology = self.graph.topology;
        let reversed =
            pairs.iter().map(|(origin, target)| (target.index() as u32, origin.index() as u32));
        let origins_by_target = csr_from_pairs(reversed.collect(), topology.nodes().len());
        let origins_of = |target: NodeId| origins_by_target.neighbors_slice(target.index() as u32);
        let targets =
            self.sort_by_component(topology.ids().filter(|&node| !origins_of(node).is_empty()));

        let mut found = Vec::new();
        let mut sweep = Sweep::new(&self.predecessors);
        for block in targets.chunks(TARGETS_PER_BLOCK) {
            sweep.run(block.iter().map(|&target| self.changing_directly(target)), |_, _| {});
            for (bit, &target) in block.iter().enumerate() {
                for &origin in origins_of(target) {
                    let origin = NodeId::new(origin as usize);
                    if sweep.has_bit(self.component(origin), bit) {
                        found.push((origin, target));
                    }
                }
            }
        }

        found.sort_unstable();
        found
    }

    /// The component of the node's control vertex.
    fn component(&self, node: NodeId) -> Component {
        self.component_of[control_vertex(node) as usize]
    }

    /// Orders targets for cutting into blocks. Targets of one height share most of what leads to
    /// them, so a block of them touches few rows.
    fn sort_by_component(&self, targets: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
        let mut targets: Vec<NodeId> = targets.collect();
        targets.sort_unstable_by_key(|&node| self.component(node));
        targets
    }

    /// Links each node's index to the components that read the node by an arc at which paths end.
    /// Such arcs are not among the links between components.
    fn final_readers(&self) -> Csr {
        let mut pairs = Vec::new();
        for arc in self.graph.all_arcs() {
            if !arc.continues && self.gates.is_passable(arc.edge) {
                pairs.push((node_of(arc.to).index() as u32, self.component_of[arc.from as usize]));
            }
        }
        csr_from_pairs(pairs, self.graph.topology.nodes().len())
    }

    /// The components from which a single arc writes or influences `target`.
    fn changing_directly(&self, target: NodeId) -> impl Iterator<Item = Component> {
        self.graph
            .arcs_into(control_vertex(target))
            .filter(|arc| arc.impact > Some(Impact::Read) && self.gates.is_passable(arc.edge))
            .map(|arc| self.component_of[arc.from as usize])
            .filter(|&component| component != NO_COMPONENT)
    }
}

/// One bit for each target of a block. It is aligned to a cache line.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(64))]
struct Row([u64; WORDS_PER_ROW]);

impl Row {
    fn count_ones(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    fn union_with(&mut self, other: &Row) {
        for (word, other_word) in self.0.iter_mut().zip(&other.0) {
            *word |= other_word;
        }
    }
}

/// The rows of all components, which are used again for each block.
struct Sweep<'c> {
    predecessors: &'c Csr,
    rows: Vec<Row>,
    /// The rows that belong to the current block. Any other row counts as empty, whatever an
    /// earlier block left in it, which saves clearing them all.
    active: FixedBitSet,
}

impl<'c> Sweep<'c> {
    fn new(predecessors: &'c Csr) -> Self {
        let component_count = predecessors.node_count();
        Self {
            predecessors,
            rows: vec![Row::default(); component_count],
            active: FixedBitSet::with_capacity(component_count),
        }
    }

    /// Sweeps one block. `seeds` has, for each target, the components that reach it directly.
    /// `on_row` is called with the finished row of each component that reaches any target.
    fn run(
        &mut self,
        seeds: impl Iterator<Item = impl Iterator<Item = Component>>,
        mut on_row: impl FnMut(usize, &Row),
    ) {
        self.active.clear();
        for (bit, components) in seeds.enumerate() {
            for component in components {
                let row = &mut self.rows[component as usize];
                let was_active = self.active.put(component as usize);
                if !was_active {
                    *row = Row::default();
                }
                row.0[bit / 64] |= 1 << (bit % 64);
            }
        }

        // A row receives bits only from lower components, so it is finished when its turn comes.
        let Some(lowest) = self.active.minimum() else { return };
        for component in lowest..self.rows.len() {
            if !self.active.contains(component) {
                continue;
            }
            let row = self.rows[component];
            on_row(component, &row);

            for &predecessor in self.predecessors.neighbors_slice(component as Component) {
                let predecessor_row = &mut self.rows[predecessor as usize];
                let was_active = self.active.put(predecessor as usize);
                if was_active {
                    predecessor_row.union_with(&row);
                } else {
                    *predecessor_row = row;
                }
            }
        }
    }

    /// Whether `component` reaches the target with index `bit` in the block that was swept last.
    fn has_bit(&self, component: Component, bit: usize) -> bool {
        let word = self.rows[component as usize].0[bit / 64];
        self.active.contains(component as usize) && word & (1 << (bit % 64)) != 0
    }
}
