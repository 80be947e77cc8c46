//! The reach count of every node, beside a petgraph search from each.

use anyhow::{Result, bail, ensure};
use opgate::reach::{Gates, Graph};
use opgate::topology::Access;
use petgraph::csr::Csr;
use petgraph::visit::{Dfs, Walker};

use crate::race::quickest;
use crate::table;
use crate::workloads::layers;

/// petgraph searches from one node in this many, evenly over the layers, and its time is scaled up.
const STRIDE: usize = 100;

/// Every edge writes, which makes reach plain reachability.
pub fn compare() -> Result<()> {
    let topology = layers::generate(Access::Write);
    let (own, counts) = quickest(3, || Ok(Graph::new(&topology).counts(&Gates::open(&topology))))?;

    let ends =
        topology.edges().iter().map(|edge| (edge.from.index() as u32, edge.to.index() as u32));
    let mut edges: Vec<_> = ends.collect();
    // A loop on the last node makes the graph include it.
    edges.push((counts.len() as u32 - 1, counts.len() as u32 - 1));
    edges.sort_unstable();
    edges.dedup();
    let Ok(graph) = Csr::<(), ()>::from_sorted_edges(&edges) else {
        bail!("petgraph refuses the edges");
    };
    let count = |node| Dfs::new(&graph, node as u32).iter(&graph).count() as u32 - 1;
    let sample = || Ok((0..counts.len()).step_by(STRIDE).map(count).collect::<Vec<_>>());
    let (sampled, searched) = quickest(3, sample)?;
    ensure!(counts.iter().step_by(STRIDE).eq(&searched), "petgraph counts otherwise than opgate");

    let other = sampled * STRIDE as f64;
    let columns = ["Nodes", "opgate", "petgraph, scaled from 1%", "petgraph ÷ opgate"];
    table::heading("The reach count of every node", &columns);
    let nodes = counts.len().to_string();
    table::row([nodes, table::time(own), table::time(other), table::ratio(other / own)]);
    Ok(())
}
