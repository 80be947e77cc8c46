//! A diagram as a Mermaid flowchart. States go by number, so users' text stands only in labels.

use std::io::{self, Write};

use super::diagram::{Diagram, FRAME_TITLE, Line};
use crate::base::diagnostic::printable;

const TRACED: &str = "stroke:#cf222e,stroke-width:3px";

pub(super) fn write(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    let states = || diagram.states.iter().enumerate();
    if diagram.has_frame() {
        writeln!(out, r#"  subgraph frame ["{FRAME_TITLE}"]"#)?;
        for (place, state) in states().filter(|(_, state)| state.framed) {
            writeln!(out, r#"    s{place}("{}")"#, label(&state.label()))?;
        }
        writeln!(out, "  end\n  style frame fill:none,stroke:#8c959f,stroke-dasharray:4")?;
    }
    for (place, state) in states().filter(|(_, state)| !state.framed) {
        writeln!(out, r#"  s{place}("{}")"#, label(&state.label()))?;
    }
    for (place, arrow) in diagram.arrows.iter().enumerate() {
        let from = arrow.from.map_or_else(|| "frame".to_owned(), |from| format!("s{from}"));
        writeln!(out, r#"  {from} -->|"{}"| s{}"#, label(&arrow.label()), arrow.to)?;
        if !arrow.steps.is_empty() {
            writeln!(out, "  linkStyle {place} {TRACED}")?;
        }
    }
    for (place, state) in states() {
        let (fill, edge) = state.colours();
        let edge = if state.traced { TRACED.to_owned() } else { format!("stroke:{edge}") };
        writeln!(out, "  style s{place} fill:{fill},color:#1f2328,{edge}")?;
    }
    if !diagram.caption.is_empty() {
        let lines: Vec<String> = diagram.caption.iter().map(|line| escape(line)).collect();
        writeln!(out, r#"  caption["{}"]"#, lines.join("<br>"))?;
        writeln!(out, "  style caption fill:none,stroke:none,text-align:left")?;
    }
    Ok(())
}

fn label(lines: &[Line]) -> String {
    lines.iter().map(|line| escape(&line.text)).collect::<Vec<_>>().join("<br>")
}

/// Mermaid reads HTML, Markdown, icons and formulas in a label, so nearly all punctuation is
/// written as an entity. It also takes `direction` and a space for a statement, wherever they are.
fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_word = |at: usize| characters.get(at).is_some_and(|it| it.is_alphanumeric());
    let each = characters.iter().enumerate().map(|(at, c)| match c {
        ' ' | ',' => c.to_string(),
        '-' | '_' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => c.to_string(),
        _ if is_word(at) => c.to_string(),
        _ => format!("#{};", u32::from(*c)),
    });
    each.collect::<String>().replace("direction ", "direction#32;")
}
