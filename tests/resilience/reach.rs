//! Compares the library's fast searches of a topology with a plain search that follows the manual's
//! rules word for word, and runs them on graphs that are large or deep.
//!
//! A *choke point* of a node is another node whose removal cuts off at least two nodes, itself
//! included, and at least half of the first node's reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use opgate::reach::{Analysis, Gate, Gates, Graph, Impact, NodeRoutes};
use opgate::risk::Scorer;
use opgate::topology::{Access, Edge, KillLevel, KillPath, Node, NodeId, NodeKind, Topology};
use proptest::prelude::{Strategy, any, proptest};
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection, sample};

static SCORER: LazyLock<Scorer> = LazyLock::new(Scorer::standard);

/// The plain search. Returns the strongest impact of `origin` on each node that it reaches, over
/// the edges whose gate is no stricter than `limit`.
fn plain_reach(
    topology: &Topology,
    gates: &Gates,
    limit: Gate,
    origin: NodeId,
) -> BTreeMap<NodeId, Impact> {
    let mut edges = Vec::new();
    for (index, edge) in topology.edges().iter().enumerate() {
        if gates[index] <= limit {
            edges.push(edge);
        }
    }

    // A node that is written or influenced goes on to use its own edges. One that is read does not.
    let mut impacts = BTreeSet::new();
    let mut pending = vec![origin];
    let mut visited = BTreeSet::new();
    while let Some(node) = pending.pop() {
        if !visited.insert(node) {
            continue;
        }
        for edge in usable_edges(topology, &edges, node) {
            if edge.access == Access::Read {
                impacts.insert((edge.to, Impact::Read));
                continue;
            }
            impacts.insert((edge.to, Impact::Write));
            pending.push(edge.to);

            // Writing to a node influences every agent that reads that node.
            for agent in topology.ids().filter(|id| topology[*id].kind == NodeKind::Agent) {
                let reads_target =
                    |other: &&Edge| other.access == Access::Read && other.to == edge.to;
                if usable_edges(topology, &edges, agent).iter().any(reads_target) {
                    impacts.insert((agent, Impact::Influence));
                    pending.push(agent);
                }
            }
        }
    }

    // The set is sorted, so each node's strongest impact comes last and is the one that is kept.
    impacts.into_iter().filter(|(node, _)| *node != origin).collect()
}

/// Returns the edges that `node` can use: its own, and those of every secret that it can read.
fn usable_edges<'t>(topology: &Topology, edges: &[&'t Edge], node: NodeId) -> Vec<&'t Edge> {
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

/// Generates a topology of up to 11 nodes and 23 random edges, with a gate for each edge. Three
/// gates in five are open.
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
        let mut ids = Vec::new();
        for (at, kind) in kinds.iter().enumerate() {
            ids.push(topology.insert(Node::new(format!("n{at}"), *kind)));
        }
        for (from, to, access, _) in &edges {
            topology.connect(Edge::new(*from.get(&ids), *to.get(&ids), *access));
        }

        let mut edge_gates = edges.iter().map(|&(_, _, _, gate)| gate);
        let gates = Gates::new(&topology, |_| edge_gates.next().unwrap());
        (topology, gates)
    })
}

/// Returns the strongest impact among the routes whose gate is no stricter than `limit`.
fn strongest_impact(reached: Option<&NodeRoutes>, limit: Gate) -> Option<Impact> {
    reached?.routes().filter(|route| route.gate <= limit).map(|route| route.impact).max()
}

/// Asserts that each hop of `path` follows an edge whose gate is no stricter than `limit`. A hop
/// may go against a read edge, because influence flows from what is read to its reader.
fn assert_path_follows_edges(topology: &Topology, gates: &Gates, limit: Gate, path: &[NodeId]) {
    for hop in path.windows(2) {
        let carries_hop = |(index, edge): (usize, &Edge)| {
            let goes_along = [edge.from, edge.to] == hop;
            let goes_against = edge.access == Access::Read && [edge.to, edge.from] == hop;
            gates[index] <= limit && (goes_along || goes_against)
        };
        assert!(topology.edges().iter().enumerate().any(carries_hop), "{path:?}");
    }
}

/// Returns a copy of `gates` in which every edge to or from `node` is closed.
fn close_edges_of(topology: &Topology, gates: &Gates, node: NodeId) -> Gates {
    let mut without_node = gates.clone();
    for (index, edge) in topology.edges().iter().enumerate() {
        if edge.from == node || edge.to == node {
            without_node[index] = Gate::Closed;
        }
    }
    without_node
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 400, ..Config::default() })]

    /// Compares the reach count of every node of a random system with the plain search's.
    #[test]
    fn counts_agree_with_a_plain_search((topology, gates) in systems()) {
        let plain_count = |id| plain_reach(&topology, &gates, Gate::Review, id).len() as u32;
        let expected: Vec<_> = topology.ids().map(plain_count).collect();

        assert_eq!(Graph::new(&topology).counts(&gates), expected);
    }

    /// For every pair of nodes of a random system, compares the impact that `reach` and
    /// `reached_by` find with the plain search's, and checks that each path is a real one.
    #[test]
    fn searches_in_both_directions_agree_with_a_plain_one((topology, gates) in systems()) {
        let graph = Graph::new(&topology);
        let backward: Vec<_> = topology.ids().map(|id| graph.reached_by(id, &gates)).collect();

        for (origin, limit) in topology.ids().flat_map(|id| [(id, Gate::Open), (id, Gate::Review)]) {
            let expected = plain_reach(&topology, &gates, limit, origin);
            let forward = graph.reach(origin, &gates);

            for target in topology.ids() {
                for (reach, far_end) in [(&forward, target), (&backward[target.index()], origin)] {
                    let routes = reach.get(far_end);
                    assert_eq!(strongest_impact(routes, limit), expected.get(&target).copied());

                    for route in routes.into_iter().flat_map(NodeRoutes::routes) {
                        let path = reach.path(&route);
                        assert_eq!((path[0], path[route.hops()]), (origin, target));
                        assert_path_follows_edges(&topology, &gates, route.gate, &path);
                    }
                }
            }
        }
    }

    /// Gives each node of a random system a kill path via the node `shift` further on, and makes
    /// every third node external. The audit's violations and scores must match the plain search.
    #[test]
    fn audits_agree_with_a_plain_search((mut topology, _) in systems(), shift in 1..12_usize) {
        let ids: Vec<_> = topology.ids().collect();
        let via = |id: NodeId| ids[(id.index() + shift) % ids.len()];
        for id in topology.ids() {
            let mut path = KillPath::new(KillLevel::Isolate);
            path.how = Some("firewall".into());
            path.via = Some(via(id));
            topology[id].kill.push(path);
            topology[id].external = id.index() % 3 == 1;
        }
        let policy = crate::compile(
            "require a: node where true cannot reach its kill paths
             require b: node where true cannot reach node where external default fail NO_RULE",
        );

        let system = crate::build_system(&topology.to_string());
        let analysis = Analysis::new(&system, &policy);
        let report = opgate::audit::audit(&analysis, &policy, &SCORER, crate::TODAY);

        for id in topology.ids() {
            let reach = plain_reach(&topology, &Gates::open(&topology), Gate::Open, id);
            let external = reach.keys().filter(|other| topology[**other].external).count();
            let violates = |requirement: usize| {
                let violations = &report.requirements[requirement].violations;
                violations.iter().any(|violation| violation.node == topology[id].name())
            };
            assert_eq!(violates(0), via(id) == id || reach.get(&via(id)) > Some(&Impact::Read));
            assert_eq!(violates(1), external > 0);

            // A reached node scores 6 points, and 4 more if it is external, up to a cap of 30.
            let points = report.nodes[id.index()].blast_radius.factors.dependencies as usize;
            assert_eq!(points, (6 * reach.len() + 4 * external).min(30));
        }
    }

    /// Compares the choke points of a random system's first node with what the plain search loses
    /// when each other node is removed.
    #[test]
    fn choke_points_are_the_greatest_cuts((topology, gates) in systems()) {
        let origin = topology.ids().next().unwrap();
        let reach_size = plain_reach(&topology, &gates, Gate::Review, origin).len();
        let count_cut_off = |node: NodeId| {
            let without_node = close_edges_of(&topology, &gates, node);
            reach_size - plain_reach(&topology, &without_node, Gate::Review, origin).len()
        };
        let mut expected: Vec<_> = topology
            .ids()
            .skip(1)
            .map(count_cut_off)
            .filter(|cuts| *cuts > 1 && 2 * cuts >= reach_size)
            .collect();
        expected.sort_by(|a, b| b.cmp(a));
        expected.truncate(5);

        let found = Graph::new(&topology).choke_points(origin, &gates);

        assert_eq!(found.iter().map(|point| point.cuts).collect::<Vec<_>>(), expected);
        assert!(found.iter().all(|point| count_cut_off(point.node) == point.cuts));
    }
}

/// `counts` works through a large graph in blocks of nodes, and must add them up correctly.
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
    let ids: Vec<_> = (0..SIZE)
        .map(|index| topology.insert(Node::new(index.to_string(), kinds[index % 5])))
        .collect();
    for index in 0..2 * SIZE {
        // A multiplicative hash scatters each node's two edges over the graph.
        let scattered = index.wrapping_mul(2_654_435_761) >> 7;
        let access = if scattered % 3 == 0 { Access::Read } else { Access::Write };
        topology.connect(Edge::new(ids[index / 2], ids[scattered % SIZE], access));
    }
    let graph = Graph::new(&topology);
    let gates = Gates::open(&topology);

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
        .map(|index| topology.insert(Node::new(index.to_string(), NodeKind::Service)))
        .collect();
    for hop in ids.windows(2) {
        topology.connect(Edge::new(hop[0], hop[1], Access::Write));
    }
    let graph = Graph::new(&topology);
    let gates = Gates::open(&topology);

    assert!(graph.counts(&gates).into_iter().eq((0..LENGTH).rev()));
    assert_eq!(graph.choke_points(ids[0], &gates)[0].node, ids[1]);
}

/// The graph is a ladder, in which each node has an edge to every node of the next rung. A rung has
/// two nodes, so a path can avoid either. Only the first rung and the one at `NECK` have one node.
#[test]
fn a_choke_point_is_found_behind_thousands_that_can_be_got_around() {
    const RUNGS: usize = 20_000;
    const NECK: usize = RUNGS / 3;
    let mut topology = Topology::default();
    let mut add_rung = |at: usize| {
        let sides = if at == 0 || at == NECK { 1 } else { 2 };
        let add_node = |side| topology.insert(Node::new(format!("{at}/{side}"), NodeKind::Service));
        (0..sides).map(add_node).collect::<Vec<_>>()
    };
    let rungs: Vec<_> = (0..RUNGS).map(&mut add_rung).collect();
    for pair in rungs.windows(2) {
        for from in &pair[0] {
            for to in &pair[1] {
                topology.connect(Edge::new(*from, *to, Access::Write));
            }
        }
    }

    let found = Graph::new(&topology).choke_points(rungs[0][0], &Gates::open(&topology));

    let found: Vec<_> = found.iter().map(|point| (point.node, point.cuts)).collect();
    assert_eq!(found, [(rungs[NECK][0], 2 * (RUNGS - NECK) - 1)]);
}

/// Each half of a long chain has a bypass, so only the chain's end is a choke point. Almost any
/// group of its nodes cuts the graph all the same, which makes removing groups useless here.
#[test]
fn a_choke_point_is_found_at_the_end_of_a_chain_with_two_bypasses() {
    const HALF: usize = 2_000;

    let mut topology = Topology::default();
    let mut add_nodes = |prefix: &str, count: usize| -> Vec<NodeId> {
        let names = (0..count).map(|number| format!("{prefix}{number}"));
        names.map(|name| topology.insert(Node::new(name, NodeKind::Service))).collect()
    };
    let chain = add_nodes("chain", 2 * HALF + 2);
    let first_bypass = add_nodes("first", HALF + 2);
    let second_bypass = add_nodes("second", HALF + 2);
    let leaves = add_nodes("leaf", 4 * HALF + 10);
    let end = chain[2 * HALF + 1];

    let first_detour = [&[chain[0]], &first_bypass[..], &[chain[HALF + 1]]].concat();
    let second_detour = [&[chain[HALF]], &second_bypass[..], &[end]].concat();
    for path in [&chain, &first_detour, &second_detour] {
        for pair in path.windows(2) {
            topology.connect(Edge::new(pair[0], pair[1], Access::Write));
        }
    }
    for leaf in &leaves {
        topology.connect(Edge::new(end, *leaf, Access::Write));
    }

    let found = Graph::new(&topology).choke_points(chain[0], &Gates::open(&topology));

    let found: Vec<_> = found.iter().map(|point| (point.node, point.cuts)).collect();
    assert_eq!(found, [(end, leaves.len() + 1)]);
}

/// Finds the choke points of the first node by removing each other node in turn. Returns the five
/// greatest, each with the number of nodes that it cuts off.
fn choke_points_by_removal(topology: &Topology, gates: &Gates) -> Vec<(NodeId, usize)> {
    let graph = Graph::new(topology);
    let origin = topology.ids().next().unwrap();
    let reach_size = graph.reach(origin, gates).nodes().len();

    let mut points = Vec::new();
    for node in topology.ids().skip(1) {
        let without_node = close_edges_of(topology, gates, node);
        let cuts = reach_size - graph.reach(origin, &without_node).nodes().len();
        if cuts > 1 && 2 * cuts >= reach_size {
            points.push((node, cuts));
        }
    }

    points.sort_by_key(|&(_, cuts)| std::cmp::Reverse(cuts));
    points.truncate(5);
    points
}

/// Asserts that the library finds the same choke points as [`choke_points_by_removal`].
fn assert_exact_choke_points(topology: &Topology, gates: &Gates) {
    let origin = topology.ids().next().unwrap();
    let found = Graph::new(topology).choke_points(origin, gates);

    let found: Vec<_> = found.iter().map(|point| (point.node, point.cuts)).collect();
    assert_eq!(found, choke_points_by_removal(topology, gates));
}

/// Generates topologies whose edges join nodes that are close in the list. They are long and narrow,
/// so they have many choke points, and many nodes that paths enter in more than one way.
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

    /// Compares the choke points of a random system with those found by removing each node.
    #[test]
    fn choke_points_agree_with_removing_each_node((topology, gates) in systems()) {
        assert_exact_choke_points(&topology, &gates);
    }

    /// Compares the choke points of a narrow system with those found by removing each node.
    #[test]
    fn choke_points_of_narrow_systems_agree_with_removing_each_node(topology in narrow_systems()) {
        assert_exact_choke_points(&topology, &Gates::open(&topology));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), cases: 10, ..Config::default() })]

    /// Adds a chain of 300 nodes to a narrow system, which makes the graph too deep for the
    /// library's dominator algorithm, and compares its choke points with those found by removal.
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
