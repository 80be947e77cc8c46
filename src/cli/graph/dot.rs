//! Prints a diagram in the DOT language of Graphviz.
//!
//! The nodes are named `s0`, `s1` and so on. Text from the policy appears only in labels, where it
//! is escaped.

use std::io::{self, Write};

use super::diagram::{BoxColours, Diagram, DiagramState, FRAME_TITLE};
use super::label::{LabelLine, arrow_label, state_label};
use crate::base::diagnostic::printable;

/// The attributes that highlight a state or an arrow on the trace.
const TRACED_ATTRIBUTES: &str = r##", color="#cf222e", penwidth=2.5"##;

pub(super) fn write_diagram(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    writeln!(out, "digraph lifecycle {{")?;
    writeln!(out, "  graph [rankdir=LR, compound=true, fontname=monospace, labeljust=l]")?;
    writeln!(out, r#"  node [shape=box, style="rounded,filled", fontname=monospace]"#)?;
    writeln!(out, "  edge [fontname=monospace, fontsize=12]")?;

    let mut framed_states = Vec::new();
    for (index, state) in diagram.states.iter().enumerate() {
        write_state(out, index, state)?;
        if state.framed {
            framed_states.push(index);
        }
    }

    if !framed_states.is_empty() {
        let members: String = framed_states.iter().map(|index| format!(" s{index}")).collect();
        let attributes = format!(r#"label="{FRAME_TITLE}" style="rounded,dashed""#);
        writeln!(out, "  subgraph cluster_frame {{ {attributes}{members} }}")?;
    }

    // In DOT an edge can't start at a cluster. It starts at a node inside the cluster instead, and
    // `ltail` hides the part of it that is inside.
    let stand_in_for_frame = framed_states.last().copied().unwrap_or(0);
    for arrow in &diagram.arrows {
        let from = arrow.from.unwrap_or(stand_in_for_frame);
        let label = format_label(&arrow_label(arrow));
        let tail = if arrow.from.is_none() { ", ltail=cluster_frame" } else { "" };
        let highlight = if arrow.is_traced() { TRACED_ATTRIBUTES } else { "" };
        writeln!(out, r#"  s{from} -> s{} [label="{label}"{tail}{highlight}]"#, arrow.to)?;
    }

    if !diagram.caption.is_empty() {
        // `\l` ends a line and aligns it to the left.
        let caption: String = diagram.caption.iter().map(|line| escape(line) + "\\l").collect();
        writeln!(out, r#"  label="{caption}""#)?;
    }
    writeln!(out, "}}")
}

fn write_state(out: &mut impl Write, index: usize, state: &DiagramState<'_>) -> io::Result<()> {
    let label = format_label(&state_label(state));
    let BoxColours { fill, border } = state.colours();
    write!(out, r#"  s{index} [label="{label}", fillcolor="{fill}""#)?;

    if state.traced {
        write!(out, "{TRACED_ATTRIBUTES}")?;
    } else {
        write!(out, r#", color="{border}""#)?;
    }
    if state.mark.has_ended() {
        write!(out, ", peripheries=2")?;
    }
    writeln!(out, "]")
}

fn format_label(lines: &[LabelLine]) -> String {
    lines.iter().map(|line| escape(&line.text)).collect::<Vec<_>>().join("\\n")
}

/// Escapes text for a quoted label, in which Graphviz reads both backslashes and HTML entities.
fn escape(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
