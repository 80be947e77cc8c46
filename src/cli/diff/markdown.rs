//! Prints the result of `opgate diff` as Markdown, for a comment on a pull request.
//!
//! The author of the pull request controls the names and strings in the policy. They are escaped,
//! so that they can't add links, mentions or headings to the comment.

use std::io::{self, Write};

use super::report::{DiffItem, DiffReport};
use crate::base::diagnostic::printable;

/// How many items of a section are listed. The limit keeps the report short enough for a comment.
const MAX_ITEMS: usize = 25;
/// The characters that have a meaning in GitHub's Markdown.
const SPECIAL_CHARACTERS: &str = r"\`*_[]<>&|~@#!$";

pub(super) fn write_report(out: &mut impl Write, report: &DiffReport<'_>) -> io::Result<()> {
    let sections = report.sections();
    writeln!(out, "## Policy change: {}", report.summary(&sections))?;

    for section in &sections {
        writeln!(out, "\n### {}", section.title)?;
        for item in section.items.iter().take(MAX_ITEMS) {
            write_item(out, item)?;
        }

        let omitted = section.items.len().saturating_sub(MAX_ITEMS);
        if omitted > 0 {
            writeln!(out, "\n- and {omitted} more")?;
        }
    }
    out.flush()
}

fn write_item(out: &mut impl Write, item: &DiffItem) -> io::Result<()> {
    write!(out, "\n- {}", escape_outside_backticks(&item.headline))?;
    if let Some(position) = &item.position {
        write!(out, " ({})", escape(&position.to_string()))?;
    }
    writeln!(out)?;

    // The details go in an indented code block, because their text could close a fenced one.
    if !item.details.is_empty() {
        writeln!(out)?;
    }
    for line in &item.details {
        writeln!(out, "      {}", printable(line))?;
    }
    Ok(())
}

/// Escapes a headline, but keeps the names in backticks as code.
fn escape_outside_backticks(headline: &str) -> String {
    // After the split, the pieces with odd indexes are those inside backticks.
    let pieces: Vec<&str> = headline.split('`').collect();

    // Either of these means that a name contains a backtick, so the pairs can't be trusted.
    let has_unpaired_backtick = pieces.len().is_multiple_of(2);
    let has_empty_name = pieces.iter().skip(1).step_by(2).any(|name| name.is_empty());
    if has_unpaired_backtick || has_empty_name {
        return escape(headline);
    }

    let mut markdown = String::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        if index.is_multiple_of(2) {
            markdown += &escape(piece);
        } else {
            markdown += &format!("`{}`", printable(piece));
        }
    }
    markdown
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if SPECIAL_CHARACTERS.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
