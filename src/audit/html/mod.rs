//! An audit as one page that needs no other file and no network.
//!
//! The page holds the report as JSON, and a script draws it. No user's text is ever markup.

use jiff::civil::Date;
use serde::Serialize;

use super::Report;
use crate::reach::{Effect, Gate};
use crate::risk::Audit;
use crate::topology::Access;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("layout.js"),
    include_str!("graph.js"),
    include_str!("table.js"),
    include_str!("detail.js"),
    include_str!("page.js"),
);

/// The page for the audit of a topology.
pub fn system(title: &str, report: &Report) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Data<'a, 'r> {
        title: &'a str,
        #[serde(flatten)]
        report: &'a Report<'r>,
        graph: Graph<'r>,
    }
    page(&Data { title, report, graph: Graph::of(report) })
}

/// The page for services that were described one by one, and so have no graph.
pub fn described(title: &str, audits: &[Audit], today: Date) -> serde_json::Result<String> {
    let ok = audits.iter().all(Audit::passes);
    page(&serde_json::json!({ "title": title, "ok": ok, "as_of": today, "nodes": audits }))
}

fn page(data: &impl Serialize) -> serde_json::Result<String> {
    // Only a `<` can end a script element early, and JSON has one only inside a string.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    Ok(format!(include_str!("page.html"), style = STYLE, script = SCRIPT, data = data))
}

/// What the drawing needs besides the report. Nodes and edges go by their places.
#[derive(Serialize)]
struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
    /// From, to, the edge, the effect, and whether a path goes on.
    arcs: Vec<(u32, u32, u32, Option<Effect>, bool)>,
}

#[derive(Serialize)]
struct Node<'a> {
    external: bool,
    tags: &'a [String],
}

#[derive(Serialize)]
struct Edge<'a> {
    from: usize,
    to: usize,
    access: Access,
    gate: Gate,
    tool: Option<&'a str>,
    evidence: Option<&'a str>,
}

impl<'a> Graph<'a> {
    fn of(report: &Report<'a>) -> Self {
        let topology = report.analysis.topology();
        let nodes = topology.nodes().iter();
        let edges = topology.edges().iter().enumerate().map(|(place, edge)| Edge {
            from: edge.from.index(),
            to: edge.to.index(),
            access: edge.access,
            gate: report.gates[place],
            tool: edge.tool.as_deref(),
            evidence: edge.evidence.as_deref(),
        });
        let arcs = report.analysis.graph.arcs().iter();
        Self {
            nodes: nodes.map(|node| Node { external: node.external, tags: &node.tags }).collect(),
            edges: edges.collect(),
            arcs: arcs.map(|arc| (arc.from, arc.to, arc.edge, arc.effect, arc.goes_on)).collect(),
        }
    }
}
