//! Prints a diagram as a Mermaid flowchart.
//!
//! The nodes are named `s0`, `s1` and so on. Text from the policy appears only in labels, where it
//! is escaped.

use std::io::{self, Write};

use super::diagram::{BoxColours, Diagram, FRAME_TITLE};
use super::label::{LabelLine, arrow_label, state_label};
use crate::base::diagnostic::printable;

/// The style that highlights a state or an arrow on the trace.
const TRACED_STYLE: &str = "stroke:#cf222e,stroke-width:3px";

pub(super) fn write_diagram(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    write_states(out, diagram)?;
    write_arrows(out, diagram)?;
    write_state_styles(out, diagram)?;

    // A flowchart has no caption, so a node without a border stands in for one.
    if !diagram.caption.is_empty() {
        let lines: Vec<String> = diagram.caption.iter().map(|line| escape(line)).collect();
        writeln!(out, r#"  caption["{}"]"#, lines.join("<br>"))?;
        writeln!(out, "  style caption fill:none,stroke:none,text-align:left")?;
    }
    Ok(())
}

fn write_states(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    if diagram.has_frame() {
        writeln!(out, r#"  subgraph frame ["{FRAME_TITLE}"]"#)?;
        for (index, state) in diagram.states.iter().enumerate() {
            if state.framed {
                writeln!(out, r#"    s{index}("{}")"#, format_label(&state_label(state)))?;
            }
        }
        writeln!(out, "  end")?;
        writeln!(out, "  style frame fill:none,stroke:#8c959f,stroke-dasharray:4")?;
    }

    for (index, state) in diagram.states.iter().enumerate() {
        if !state.framed {
            writeln!(out, r#"  s{index}("{}")"#, format_label(&state_label(state)))?;
        }
    }
    Ok(())
}

fn write_arrows(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    for (index, arrow) in diagram.arrows.iter().enumerate() {
        let from = match arrow.from {
            Some(state) => format!("s{state}"),
            None => "frame".to_owned(),
        };
        let label = format_label(&arrow_label(arrow));
        writeln!(out, r#"  {from} -->|"{label}"| s{}"#, arrow.to)?;

        if arrow.is_traced() {
            writeln!(out, "  linkStyle {index} {TRACED_STYLE}")?;
        }
    }
    Ok(())
}

fn write_state_styles(out: &mut impl Write, diagram: &Diagram<'_>) -> io::Result<()> {
    for (index, state) in diagram.states.iter().enumerate() {
        let BoxColours { fill, border } = state.colours();
        let stroke =
            if state.traced { TRACED_STYLE.to_owned() } else { format!("stroke:{border}") };
        writeln!(out, "  style s{index} fill:{fill},color:#1f2328,{stroke}")?;
    }
    Ok(())
}

fn format_label(lines: &[LabelLine]) -> String {
    lines.iter().map(|line| escape(&line.text)).collect::<Vec<_>>().join("<br>")
}

/// Escapes text for a label.
///
/// Mermaid reads HTML, Markdown, icons and formulas in a label. So everything is written as an
/// entity, such as `#60;`, except for a few kinds of character that are known to be safe.
fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_alphanumeric_at =
        |index: usize| characters.get(index).is_some_and(|character| character.is_alphanumeric());

    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_safe = match character {
            ' ' | ',' => true,
            // These are safe inside a word, as in `set-budget`, but `_word_` would be emphasis.
            '-' | '_' => {
                index > 0 && is_alphanumeric_at(index - 1) && is_alphanumeric_at(index + 1)
            }
            _ => character.is_alphanumeric(),
        };
        if is_safe {
            escaped.push(character);
        } else {
            escaped += &format!("#{};", u32::from(character));
        }
    }

    // Mermaid takes `direction` followed by a space for a statement, even inside a label.
    escaped.replace("direction ", "direction#32;")
}
