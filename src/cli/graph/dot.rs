//! A diagram for Graphviz. States go by number, so users' text stands only in labels.

use std::io::{self, Write};

use super::diagram::{Diagram, FRAME_TITLE, Line};
use crate::base::diagnostic::printable;
use crate::engine::policy::Mark;

const TRACED: &str = r##", color="#cf222e", penwidth=2.5"##;

pub(super) fn write(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    writeln!(out, "digraph lifecycle {{")?;
    writeln!(out, "  graph [rankdir=LR, compound=true, fontname=monospace, labeljust=l]")?;
    writeln!(out, r#"  node [shape=box, style="rounded,filled", fontname=monospace]"#)?;
    writeln!(out, "  edge [fontname=monospace, fontsize=12]")?;
    for (place, state) in diagram.states.iter().enumerate() {
        let (fill, edge) = state.colours();
        let edge = if state.traced { TRACED.to_owned() } else { format!(r#", color="{edge}""#) };
        let rings = if state.mark == Mark::Final { ", peripheries=2" } else { "" };
        let label = label(&state.label());
        writeln!(out, r#"  s{place} [label="{label}", fillcolor="{fill}"{edge}{rings}]"#)?;
    }
    let framed = || diagram.states.iter().enumerate().filter(|(_, state)| state.framed);
    if diagram.has_frame() {
        let members: String = framed().map(|(place, _)| format!(" s{place}")).collect();
        let look = format!(r#"label="{FRAME_TITLE}" style="rounded,dashed""#);
        writeln!(out, "  subgraph cluster_frame {{ {look}{members} }}")?;
    }
    let last_framed = framed().next_back().map_or(0, |(place, _)| place);
    for arrow in &diagram.arrows {
        let (from, to, label) =
            (arrow.from.unwrap_or(last_framed), arrow.to, label(&arrow.label()));
        let tail = if arrow.from.is_none() { ", ltail=cluster_frame" } else { "" };
        let traced = if arrow.steps.is_empty() { "" } else { TRACED };
        writeln!(out, r#"  s{from} -> s{to} [label="{label}"{tail}{traced}]"#)?;
    }
    if !diagram.caption.is_empty() {
        let lines: String = diagram.caption.iter().map(|line| escape(line) + "\\l").collect();
        writeln!(out, r#"  label="{lines}""#)?;
    }
    writeln!(out, "}}")
}

fn label(lines: &[Line]) -> String {
    lines.iter().map(|line| escape(&line.text)).collect::<Vec<_>>().join("\\n")
}

/// Graphviz reads both backslashes and HTML's entities in a label.
fn escape(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
