//! The fast searches, held to a plain one that follows the manual's rules word for word.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use opgate::reach::{Analysis, Gate, Gates, Graph, Impact, NodeRoutes};
use opgate::risk::Scorer;
use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeId, NodeKind, Topology};
use proptest::prelude::{Strategy, any, proptest};
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection, sample};

static SCORER: LazyLock<Scorer> = LazyLock::new(Scorer::standard);

/// The edges that `node` can use: its own, and those of every secret that it can read.
fn usable<'t>(topology: &Topology, edges: &[&'t Edge], node: NodeId) -> Vec<&'t Edge> {
    let mut holders = vec![node];
    let mut found = Vec::new();
    let mut next = 0;
    while let Some(holder) = holders.get(next).copied() {
        for edge in edges.iter().filter(|edge| edge.from == holder) {
            found.push(*edge);
            let unlocks = edge.access == Access::Read && topology[edge.to].kind == NodeKind::Secret;
            if unlocks && !holders.contains(&edge.to) {
                holders.push(edge.to);
            }
        }
        next += 1;
    }
    found
}

/// The strongest effect on each node, over the edges whose gate is no stricter than `limit`.
fn plain(
    topology: &Topology,
    gates: &Gates,
    limit: Gate,
    origin: NodeId,
) -> BTreeMap<NodeId, Impact> {
    let numbered = topology.edges().iter().enumerate();
    let edges: Vec<_> = numbered.filter(|(at, _)| gates[*at] <= limit).map(|(_, e)| e).collect();
    let mut effects = BTreeSet::new();
    let (mut acting, mut acted) = (vec![origin], BTreeSet::new());
    while let Some(node) = acting.pop() {
        if !acted.insert(node) {
            continue;
        }
        for edge in usable(topology, &edges, node) {
            if edge.access == Access::Read {
                effects.insert((edge.to, Impact::Read));
                continue;
            }
            effects.insert((edge.to, Impact::Write));
            acting.push(edge.to);
            for agent in topology.ids().filter(|id| topology[*id].kind == NodeKind::Agent) {
                let reads = |read: &&Edge| read.access == Access::Read && read.to == edge.to;
                if usable(topology, &edges, agent).iter().any(reads) {
                    effects.insert((agent, Impact::Influence));
                    acting.push(agent);
                }
            }
        }
    }
    effects.into_iter().filter(|(node, _)| *node != origin).collect()
}

fn systems() -> impl Strategy<Value = (Topology, Gates)> {
    let kind = sample::select(vec![
        NodeKind::Agent,
        NodeKind::Secret,
        NodeKind::Service,
        NodeKind::Datastore,
    ]);
    let gate = sample::select(vec![Gate::Open, Gate::Open, Gate::Open, Gate::Review, Gate::Closed]);
    let edge = (any::<sample::Index>(), any::<sample::Index>(), sample::select(&Access::ALL), gate);
    (collection::vec(kind, 1..12), collection::vec(edge, 0..24)).prop_map(|(kinds, edges)| {
        let mut topology = Topology::default();
        let nodes = kinds.iter().enumerate().map(|(at, kind)| Node::new(format!("n{at}"), *kind));
        let ids: Vec<_> = nodes.map(|node| topology.insert(node)).collect();
        for (from, to, access, _) in &edges {
            topology.connect(Edge::new(*from.get(&ids), *to.get(&ids), *access));
        }
        let mut given = edges.iter().map(|edge| edge.3);
        let gates = Gates::new(&topology, |_| given.next().unwrap());
        (topology, gates)
    })
}

fn effect_within(reached: Option<&NodeRoutes>, limit: Gate) -> Option<Impact> {
    reached?.routes().filter(|route| route.gate <= limit).map(|route| route.impact).max()
}

fn assert_joined(topology: &Topology, gates: &Gates, limit: Gate, path: &[NodeId]) {
    for hop in path.windows(2) {
        let joins = |(at, edge): (usize, &Edge)| {
            let against = edge.access == Access::Read && [edge.to, edge.from] == hop;
            gates[at] <= limit && ([edge.from, edge.to] == hop || against)
        };
        assert!(topology.edges().iter().enumerate().any(joins), "{path:?}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 400, ..Config::default() })]

    #[test]
    fn counts_agree_with_a_plain_search((topology, gates) in systems()) {
        let each = topology.ids().map(|id| plain(&topology, &gates, Gate::Review, id).len() as u32);
        assert_eq!(Graph::new(&topology).counts(&gates), each.collect::<Vec<_>>());
    }

    #[test]
    fn searches_in_both_directions_agree_with_a_plain_one((topology, gates) in systems()) {
        let graph = Graph::new(&topology);
        let backward: Vec<_> = topology.ids().map(|id| graph.reached_by(id, &gates)).collect();
        for (origin, limit) in topology.ids().flat_map(|id| [(id, Gate::Open), (id, Gate::Review)]) {
            let expected = plain(&topology, &gates, limit, origin);
            let forward = graph.reach(origin, &gates);
            for target in topology.ids() {
                for (reach, far) in [(&forward, target), (&backward[target.index()], origin)] {
                    assert_eq!(effect_within(reach.get(far), limit), expected.get(&target).copied());
                    for route in reach.get(far).into_iter().flat_map(NodeRoutes::routes) {
                        let path = reach.path(&route);
                        assert_eq!((path[0], path[route.hops()]), (origin, target));
                        assert_joined(&topology, &gates, route.gate, &path);
                    }
                }
            }
        }
    }

    #[test]
    fn audits_agree_with_a_plain_search((mut topology, _) in systems(), shift in 1..12_usize) {
        let ids: Vec<_> = topology.ids().collect();
        let via = |id: NodeId| ids[(id.index() + shift) % ids.len()];
        for id in topology.ids() {
            let mut path = KillPath::new(KillLevel::Isolate);
            (path.how, path.via) = (Some("firewall".into()), Some(via(id)));
            topology[id].kill.push(path);
            topology[id].external = id.index() % 3 == 1;
        }
        let policy = crate::compile(
            "require a: node where true cannot reach its kill paths
             require b: node where true cannot reach node where external default fail NO_RULE",
        );
        let system = crate::system(&topology.to_string());
        let analysis = Analysis::new(&system, &policy);
        let report = opgate::audit::audit(&analysis, &policy, &SCORER, crate::TODAY);
        for id in topology.ids() {
            let reach = plain(&topology, &Gates::open(&topology), Gate::Open, id);
            let breaks = |at: usize| {
                report.requirements[at].violations.iter().any(|it| it.node == topology[id].name())
            };
            let external = reach.keys().filter(|other| topology[**other].external).count();
            assert_eq!(breaks(0), via(id) == id || reach.get(&via(id)) > Some(&Impact::Read));
            assert_eq!(breaks(1), external > 0);
            let points = report.nodes[id.index()].blast_radius.factors.dependencies as usize;
            assert_eq!(points, (6 * reach.len() + 4 * external).min(30));
        }
    }

    #[test]
    fn choke_points_are_the_greatest_cuts((topology, gates) in systems()) {
        let origin = topology.ids().next().unwrap();
        let whole = plain(&topology, &gates, Gate::Review, origin).len();
        let cuts = |node: NodeId| {
            let mut without = gates.clone();
            for (at, edge) in topology.edges().iter().enumerate() {
                if edge.from == node || edge.to == node {
                    without[at] = Gate::Closed;
                }
            }
            whole - plain(&topology, &without, Gate::Review, origin).len()
        };
        let mut expected: Vec<_> =
            topology.ids().skip(1).map(cuts).filter(|cuts| *cuts > 1 && 2 * cuts >= whole).collect();
        expected.sort_by(|a, b| b.cmp(a));
        expected.truncate(5);
        let found = Graph::new(&topology).choke_points(origin, &gates);
        assert_eq!(found.iter().map(|point| point.cuts).collect::<Vec<_>>(), expected);
        assert!(found.iter().all(|point| cuts(point.node) == point.cuts));
    }
}

#[test]
fn counts_agree_with_a_search_across_several_blocks() {
    const SIZE: usize = 5_000;
    let mut topology = Topology::default();
    let kinds = [
        NodeKind::Agent,
        NodeKind::Secret,
        NodeKind::Service,
        NodeKind::Datastore,
        NodeKind::Queue,
    ];
    let ids: Vec<_> =
        (0..SIZE).map(|at| topology.insert(Node::new(at.to_string(), kinds[at % 5]))).collect();
    for at in 0..2 * SIZE {
        let scattered = at.wrapping_mul(2_654_435_761) >> 7;
        let access = if scattered % 3 == 0 { Access::Read } else { Access::Write };
        topology.connect(Edge::new(ids[at / 2], ids[scattered % SIZE], access));
    }
    let (graph, gates) = (Graph::new(&topology), Gates::open(&topology));
    let counts = graph.counts(&gates);
    assert!(counts.iter().any(|count| *count > 2_048));
    for id in ids.into_iter().step_by(23) {
        assert_eq!(counts[id.index()] as usize, graph.reach(id, &gates).nodes().len());
    }
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: u32 = 20_000;
    let mut topology = Topology::default();
    let ids: Vec<_> = (0..LENGTH)
        .map(|at| topology.insert(Node::new(at.to_string(), NodeKind::Service)))
        .collect();
    ids.windows(2).for_each(|hop| topology.connect(Edge::new(hop[0], hop[1], Access::Write)));
    let (graph, gates) = (Graph::new(&topology), Gates::open(&topology));
    assert!(graph.counts(&gates).into_iter().eq((0..LENGTH).rev()));
    assert_eq!(graph.choke_points(ids[0], &gates)[0].node, ids[1]);
}

#[test]
fn a_choke_point_is_found_behind_thousands_that_can_be_got_around() {
    const RUNGS: usize = 20_000;
    const NECK: usize = RUNGS / 3;
    let mut topology = Topology::default();
    let mut rung = |at: usize| {
        let sides = if at == 0 || at == NECK { 1 } else { 2 };
        let node = |side| topology.insert(Node::new(format!("{at}/{side}"), NodeKind::Service));
        (0..sides).map(node).collect::<Vec<_>>()
    };
    let rungs: Vec<_> = (0..RUNGS).map(&mut rung).collect();
    for pair in rungs.windows(2) {
        for from in &pair[0] {
            pair[1].iter().for_each(|to| topology.connect(Edge::new(*from, *to, Access::Write)));
        }
    }
    let found = Graph::new(&topology).choke_points(rungs[0][0], &Gates::open(&topology));
    let found: Vec<_> = found.iter().map(|point| (point.node, point.cuts)).collect();
    assert_eq!(found, [(rungs[NECK][0], 2 * (RUNGS - NECK) - 1)]);
}

/// The choke points of the first node, found by removing each other node in turn.
fn choke_points_by_removal(topology: &Topology, gates: &Gates) -> Vec<(NodeId, usize)> {
    let graph = Graph::new(topology);
    let origin = topology.ids().next().unwrap();
    let reach_size = graph.reach(origin, gates).nodes().len();

    let mut points = Vec::new();
    for node in topology.ids().skip(1) {
        let mut without_node = gates.clone();
        for (index, edge) in topology.edges().iter().enumerate() {
            if edge.from == node || edge.to == node {
                without_node[index] = Gate::Closed;
            }
        }
        let cuts = reach_size - graph.reach(origin, &without_node).nodes().len();
        if cuts > 1 && 2 * cuts >= reach_size {
            points.push((node, cuts));
        }
    }

    points.sort_by_key(|&(_, cuts)| std::cmp::Reverse(cuts));
    points.truncate(5);
    points
}

fn assert_exact_choke_points(topology: &Topology, gates: &Gates) {
    let origin = topology.ids().next().unwrap();
    let found = Graph::new(topology).choke_points(origin, gates);
    let found: Vec<_> = found.iter().map(|point| (point.node, point.cuts)).collect();
    assert_eq!(found, choke_points_by_removal(topology, gates));
}

/// Systems whose edges join nodes that are close in the list. They are long and narrow, so they
/// have many choke points, and many nodes that paths enter in more than one way.
fn narrow_systems() -> impl Strategy<Value = Topology> {
    let kind = sample::select(vec![NodeKind::Agent, NodeKind::Secret, NodeKind::Service]);
    let edge = (0..4_usize, sample::select(&Access::ALL), any::<bool>());
    let node = (kind, collection::vec(edge, 2..6));
    collection::vec(node, 2..16).prop_map(|nodes| {
        let mut topology = Topology::default();
        for (index, (kind, _)) in nodes.iter().enumerate() {
            topology.insert(Node::new(format!("n{index}"), *kind));
        }

        let ids: Vec<_> = topology.ids().collect();
        for (index, (_, edges)) in nodes.iter().enumerate() {
            for &(distance, access, is_forward) in edges {
                let Some(&later) = ids.get(index + distance) else { continue };
                let earlier = ids[index];
                if is_forward {
                    topology.connect(Edge::new(earlier, later, access));
                } else {
                    topology.connect(Edge::new(later, earlier, access));
                }
            }
        }
        topology
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 3_000, ..Config::default() })]

    #[test]
    fn choke_points_agree_with_removing_each_node((topology, gates) in systems()) {
        assert_exact_choke_points(&topology, &gates);
    }

    #[test]
    fn choke_points_of_narrow_systems_agree_with_removing_each_node(topology in narrow_systems()) {
        assert_exact_choke_points(&topology, &Gates::open(&topology));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 10, ..Config::default() })]

    /// A chain of 300 nodes makes the graph too deep for dominators.
    #[test]
    fn choke_points_of_deep_systems_agree_with_removing_each_node(mut topology in narrow_systems()) {
        let mut previous = topology.ids().nth(1).unwrap();
        topology.connect(Edge::new(topology.ids().next().unwrap(), previous, Access::Write));
        for index in 0..300 {
            let next = topology.insert(Node::new(format!("link{index}"), NodeKind::Service));
            topology.connect(Edge::new(previous, next, Access::Write));
            previous = next;
        }
        assert_exact_choke_points(&topology, &Gates::open(&topology));
    }
}
