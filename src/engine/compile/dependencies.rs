//! Orders declarations that may refer to others of their kind, as constants and groups do.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Compiler;
use crate::engine::syntax::tree::NameNode;

/// A declaration that may be defined in terms of others in the same list.
pub(super) struct Definition<'a> {
    pub name: &'a NameNode,
    /// The indexes of the definitions that this one refers to.
    pub depends_on: Vec<usize>,
}

impl Compiler<'_> {
    /// The indexes of `definitions`, each after all that it depends on. Definitions that depend on
    /// each other in a circle are left out, and the circle is reported at its first member.
    pub(super) fn dependency_order(&mut self, definitions: &[Definition<'_>]) -> Vec<usize> {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = definitions.iter().map(|_| graph.add_node(())).collect();
        for (definition, &node) in definitions.iter().zip(&nodes) {
            for &dependency in &definition.depends_on {
                graph.add_edge(node, nodes[dependency], ());
            }
        }

        // Kosaraju's algorithm gives the strongly connected components in reverse topological
        // order, which puts dependencies first. It does not recurse, so a long chain is safe.
        let mut order = Vec::new();
        for component in kosaraju_scc(&graph) {
            let Some(first) = component.iter().map(|node| node.index()).min() else { continue };
            let Definition { name, depends_on } = &definitions[first];

            if component.len() > 1 || depends_on.contains(&first) {
                let message = format!("`{}` is defined in terms of itself", name.text);
                self.error("circular", message, name.span);
            } else {
                order.push(first);
            }
        }
        order
    }
}
