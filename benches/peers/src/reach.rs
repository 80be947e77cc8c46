//! Compares two ways to count how many other nodes each node of a topology reaches: opgate counts
//! for all nodes at once, and petgraph makes a depth-first search from each.

use anyhow::{Result, bail, ensure};
use opgate::reach::{Gates, Graph};
use opgate::topology::{Access, Topology};
use petgraph::csr::Csr;
use petgraph::visit::{Dfs, Walker};

use crate::table;
use crate::timing::fastest_of;
use crate::workloads::layers;

/// petgraph searches from one node in this many, evenly over the layers, and its time is scaled up.
const SAMPLE_STRIDE: usize = 100;

/// Prints the time that each takes, and checks that their counts agree.
pub fn compare() -> Result<()> {
    // When every edge writes, opgate's reach is plain reachability, which petgraph can compute.
    let topology = layers::generate(Access::Write);
    let by_opgate = fastest_of(3, || Ok(Graph::new(&topology).counts(&Gates::open(&topology))))?;
    let counts = by_opgate.output;
    let node_count = counts.len();

    let graph = to_petgraph(&topology, node_count)?;
    // A search also visits the node that it starts from, which does not count.
    let count_reached = |node: usize| Dfs::new(&graph, node as u32).iter(&graph).count() as u32 - 1;
    let by_petgraph = fastest_of(3, || {
        Ok((0..node_count).step_by(SAMPLE_STRIDE).map(count_reached).collect::<Vec<_>>())
    })?;
    ensure!(
        counts.iter().step_by(SAMPLE_STRIDE).eq(&by_petgraph.output),
        "petgraph counts otherwise than opgate"
    );

    let petgraph_seconds = by_petgraph.seconds * SAMPLE_STRIDE as f64;
    let columns = ["Nodes", "opgate", "petgraph, scaled from 1%", "petgraph ÷ opgate"];
    table::heading("The reach count of every node", &columns);
    table::row([
        node_count.to_string(),
        table::time(by_opgate.seconds),
        table::time(petgraph_seconds),
        table::ratio(petgraph_seconds / by_opgate.seconds),
    ]);
    Ok(())
}

/// Copies the edges of `topology` into petgraph's compressed sparse row graph.
fn to_petgraph(topology: &Topology, node_count: usize) -> Result<Csr<(), ()>> {
    let mut edges: Vec<(u32, u32)> = topology
        .edges()
        .iter()
        .map(|edge| (edge.from.index() as u32, edge.to.index() as u32))
        .collect();

    // The graph ends at the highest node that has an edge, so the last node gets a loop.
    let last_node = node_count as u32 - 1;
    edges.push((last_node, last_node));
    edges.sort_unstable();
    edges.dedup();

    let Ok(graph) = Csr::<(), ()>::from_sorted_edges(&edges) else {
        bail!("petgraph refuses the edges");
    };
    Ok(graph)
}
