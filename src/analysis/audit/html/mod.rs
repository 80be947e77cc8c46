//! An audit as one page that needs no other file and no network.
//!
//! The page holds the report as JSON, and a script draws it. No user's text is ever markup.

use std::io::{self, Write};

use jiff::civil::Date;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::AuditReport;
use crate::analysis::reach::{Gate, Impact};
use crate::analysis::risk::ServiceAudit;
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

/// Writes the page for the audit of a topology.
pub fn system(out: impl Write, title: &str, report: &AuditReport) -> io::Result<()> {
    #[derive(Serialize)]
    struct Data<'a, 'r> {
        title: &'a str,
        #[serde(flatten)]
        report: &'a AuditReport<'r>,
        graph: Graph<'r>,
    }
    page(out, &Data { title, report, graph: Graph::of(report) })
}

/// Writes the page for services that were described one by one, and so have no graph.
pub fn described(
    out: impl Write,
    title: &str,
    audits: &[ServiceAudit],
    today: Date,
) -> io::Result<()> {
    let ok = audits.iter().all(ServiceAudit::passes);
    page(out, &serde_json::json!({ "title": title, "ok": ok, "as_of": today, "nodes": audits }))
}

fn page(mut out: impl Write, data: &impl Serialize) -> io::Result<()> {
    const DATA: &str = "\0";
    let page = format!(include_str!("page.html"), style = STYLE, script = SCRIPT, data = DATA);
    let (before, after) = page.split_once(DATA).unwrap_or_default();
    out.write_all(before.as_bytes())?;
    data.serialize(&mut Serializer::with_formatter(&mut out, InScript))?;
    out.write_all(after.as_bytes())?;
    out.flush()
}

/// Only a `<` can end a script element early, and JSON has one only inside a string.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        match text.contains('<') {
            true => out.write_all(text.replace('<', "\\u003c").as_bytes()),
            false => out.write_all(text.as_bytes()),
        }
    }
}

/// What the drawing needs besides the report. Nodes and edges go by their places.
#[derive(Serialize)]
struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
    /// From, to, the edge, the effect, and whether a path goes on.
    arcs: Vec<(u32, u32, u32, Option<Impact>, bool)>,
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
    fn of(report: &AuditReport<'a>) -> Self {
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
