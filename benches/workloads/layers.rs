//! A generated topology of twelve layers, with five edges from each node outside the last. Most
//! edges go to the next layer, and a few make small cycles. Agents act through tools.

use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeKind, Topology};

use super::Random;

const NODES: usize = 100_000;
const LAYER_SIZE: usize = NODES.div_ceil(12);

/// Generates the topology, of 100,000 nodes. One edge in five has `minority_access`, and the rest
/// write.
pub fn generate(minority_access: Access) -> Topology {
    let mut random = Random(5);
    let mut topology = Topology::default();
    let ids: Vec<_> =
        (0..NODES).map(|index| topology.insert(new_node(index, random.below(100)))).collect();

    for (index, from) in ids.iter().enumerate().take(11 * LAYER_SIZE) {
        let next_layer_start = (index / LAYER_SIZE + 1) * LAYER_SIZE;
        let later_nodes = NODES - next_layer_start;
        for _ in 0..5 {
            let to = match random.below(100) {
                // The node's neighbour, which makes a cycle if it has an edge back.
                0 => index ^ 1,
                // A node of any later layer.
                1..10 => next_layer_start + random.below(later_nodes),
                // A node of the next layer.
                _ => next_layer_start + random.below(LAYER_SIZE.min(later_nodes)),
            };
            let access = if random.below(5) == 0 { minority_access } else { Access::Write };

            let mut edge = Edge::new(*from, ids[to], access);
            if topology[*from].kind == NodeKind::Agent {
                edge.tool = Some(format!("tool{}", random.below(20)));
            }
            topology.connect(edge);
        }
    }
    topology
}

/// Builds the node whose index is `at`. `percentile` is a random number below 100, which chooses
/// the node's kind. Only the first layer has agents.
fn new_node(at: usize, percentile: usize) -> Node {
    let kind = match percentile {
        0..50 if at < LAYER_SIZE => NodeKind::Agent,
        0..70 => NodeKind::Service,
        70..97 => NodeKind::Datastore,
        _ => NodeKind::Secret,
    };
    let mut node = Node::new(format!("{kind}-{at}"), kind);
    node.external = percentile == 69;

    if kind == NodeKind::Agent {
        node.permissions = vec!["orders-write".into(), "customers-read".into()];
        let mut stop = KillPath::new(KillLevel::HardStop);
        stop.op = Some("terminate".into());
        stop.tested = "2026-12-01".parse().ok();
        node.kill.push(stop);
    }
    node
}
