//! Writes an audit as one HTML page that needs no other file and no network.
//!
//! The page holds the report as JSON, and a script builds the visible content from that. The script
//! inserts a user's text only as text nodes, so that it can never become markup.
//!
//! `page.html` is a `format!` template, with `{style}`, `{data}` and `{script}` filled in here. The
//! scripts are joined into one, so they share a global scope, and `page.js` starts the work.

use std::io::{self, Write};

use jiff::civil::Date;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::AuditReport;
use crate::analysis::reach::{Gate, Impact};
use crate::analysis::risk::ServiceAudit;
use crate::topology::Access;

const STYLE_SHEET: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("reach.js"),
    include_str!("layout.js"),
    include_str!("drawing.js"),
    include_str!("table.js"),
    include_str!("detail.js"),
    include_str!("explorer.js"),
    include_str!("page.js"),
);

/// The JSON in the page about a whole system.
#[derive(Serialize)]
struct SystemPageData<'a, 'r> {
    title: &'a str,
    #[serde(flatten)]
    report: &'a AuditReport<'r>,
    graph: PageGraph<'r>,
}

/// The JSON in the page about services that were described one by one, and so have no graph.
#[derive(Serialize)]
struct ServicesPageData<'a> {
    title: &'a str,
    ok: bool,
    as_of: Date,
    nodes: &'a [ServiceAudit],
}

/// What the script needs, besides the report, to draw the system and to find a node's reach.
/// Nodes and edges are in the topology's order, and are referred to by index.
#[derive(Serialize)]
struct PageGraph<'a> {
    nodes: Vec<PageNode<'a>>,
    edges: Vec<PageEdge<'a>>,
    arcs: Vec<PageArc>,
}

#[derive(Serialize)]
struct PageNode<'a> {
    external: bool,
    tags: &'a [String],
}

#[derive(Serialize)]
struct PageEdge<'a> {
    from: usize,
    to: usize,
    access: Access,
    gate: Gate,
    tool: Option<&'a str>,
    evidence: Option<&'a str>,
}

/// One arc of the graph that `reach` searches. It is written as an array to keep the page small.
/// `reach.js` explains the fields.
#[derive(Serialize)]
struct PageArc(
    /// The vertex that the arc leaves.
    u32,
    /// The vertex that the arc enters.
    u32,
    /// The index of the topology's edge that the arc comes from.
    u32,
    /// What following the arc does to the node that it enters.
    Option<Impact>,
    /// Whether a path can continue after the arc.
    bool,
);

/// Writes the page for the audit of a whole system.
pub fn write_system_page(out: impl Write, title: &str, report: &AuditReport) -> io::Result<()> {
    write_page(out, &SystemPageData { title, report, graph: PageGraph::new(report) })
}

/// Writes the page for services that were described one by one.
pub fn write_services_page(
    out: impl Write,
    title: &str,
    audits: &[ServiceAudit],
    today: Date,
) -> io::Result<()> {
    let ok = audits.iter().all(ServiceAudit::passes);
    write_page(out, &ServicesPageData { title, ok, as_of: today, nodes: audits })
}

fn write_page(mut out: impl Write, data: &impl Serialize) -> io::Result<()> {
    // The data can be large, so it is streamed into the gap that this marker leaves.
    const DATA_MARKER: &str = "\0";
    let page = format!(
        include_str!("page.html"),
        style = STYLE_SHEET,
        script = SCRIPT,
        data = DATA_MARKER
    );
    let (before_data, after_data) = page.split_once(DATA_MARKER).unwrap_or_default();

    out.write_all(before_data.as_bytes())?;
    data.serialize(&mut Serializer::with_formatter(&mut out, ScriptSafeFormatter))?;
    out.write_all(after_data.as_bytes())?;
    out.flush()
}

/// Writes JSON that is safe inside a `<script>` element.
///
/// Only text that starts with `<` can end the element early. In JSON that character occurs only
/// inside strings, where it can be written as an escape.
struct ScriptSafeFormatter;

impl Formatter for ScriptSafeFormatter {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.contains('<') {
            out.write_all(text.replace('<', "\\u003c").as_bytes())
        } else {
            out.write_all(text.as_bytes())
        }
    }
}

impl<'a> PageGraph<'a> {
    fn new(report: &AuditReport<'a>) -> Self {
        let topology = report.analysis.topology();
        let nodes = topology
            .nodes()
            .iter()
            .map(|node| PageNode { external: node.external, tags: &node.tags })
            .collect();

        let edges = topology
            .edges()
            .iter()
            .enumerate()
            .map(|(index, edge)| PageEdge {
                from: edge.from.index(),
                to: edge.to.index(),
                access: edge.access,
                gate: report.gates[index],
                tool: edge.tool.as_deref(),
                evidence: edge.evidence.as_deref(),
            })
            .collect();

        let arcs = report.analysis.graph.all_arcs();
        let arcs = arcs.map(|arc| PageArc(arc.from, arc.to, arc.edge, arc.impact, arc.continues));

        Self { nodes, edges, arcs: arcs.collect() }
    }
}
