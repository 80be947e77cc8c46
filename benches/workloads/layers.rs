//! A topology of twelve layers and five edges a node, mostly to the next layer, with a few small
//! cycles. Agents act through tools.

use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeKind, Topology};

use super::Random;

const NODES: usize = 100_000;
const LAYER: usize = NODES.div_ceil(12);

/// 100,000 nodes. One edge in five has the access `fifth`, and the rest write.
pub fn generate(fifth: Access) -> Topology {
    let mut random = Random(5);
    let mut topology = Topology::default();
    let ids: Vec<_> = (0..NODES).map(|at| topology.insert(node(at, random.below(100)))).collect();
    for (at, from) in ids.iter().enumerate().take(11 * LAYER) {
        let next_layer = (at / LAYER + 1) * LAYER;
        for _ in 0..5 {
            let to = match random.below(100) {
                0 => at ^ 1,
                1..10 => next_layer + random.below(NODES - next_layer),
                _ => next_layer + random.below(LAYER.min(NODES - next_layer)),
            };
            let access = if random.below(5) == 0 { fifth } else { Access::Write };
            let mut edge = Edge::new(*from, ids[to], access);
            let is_agent = topology[*from].kind == NodeKind::Agent;
            edge.tool = is_agent.then(|| format!("tool{}", random.below(20)));
            topology.connect(edge);
        }
    }
    topology
}

fn node(at: usize, percentile: usize) -> Node {
    let kind = match percentile {
        0..50 if at < LAYER => NodeKind::Agent,
        0..70 => NodeKind::Service,
        70..97 => NodeKind::Datastore,
        _ => NodeKind::Secret,
    };
    let mut node = Node::new(format!("{kind}-{at}"), kind);
    node.external = percentile == 69;
    if kind == NodeKind::Agent {
        node.permissions = vec!["orders-write".into(), "customers-read".into()];
        let mut stop = KillPath::new(KillLevel::HardStop);
        (stop.op, stop.tested) = (Some("terminate".into()), "2026-12-01".parse().ok());
        node.kill.push(stop);
    }
    node
}
