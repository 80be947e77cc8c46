//! Lays a policy out. Only the space between its tokens changes.
//!
//! Each declaration, clause and test step gets a line of its own. Within one, the author's line
//! breaks stay, and only spacing and indentation are set, as gofmt does it.

mod lines;
mod tokens;

use std::sync::Arc;

use super::Rule;
use crate::base::diagnostic::{Diagnostics, Source};
use lines::Line;

/// The width past which a block is not kept on one line, and columns are not aligned.
const WIDTH: usize = 100;

/// A policy's text as `opgate fmt` lays it out. It keeps its byte-order mark, and the line ending
/// of its first line.
///
/// # Errors
/// Its syntax errors, which call the file `name`.
pub fn format(name: &str, text: &str) -> Result<String, Diagnostics> {
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let is_crlf = text.split('\n').next().is_some_and(|first| first.ends_with('\r'));
    let plain = laid_out(&Source::new(name, text))?;
    Ok(mark.to_owned() + &if is_crlf { plain.replace('\n', "\r\n") } else { plain })
}

fn laid_out(source: &Arc<Source>) -> Result<String, Diagnostics> {
    let errors = super::parse(source, 0).errors;
    if !errors.is_empty() {
        return Err(Diagnostics(errors));
    }
    let mut lines = lines::lay_out(&source.text, &tokens::read(&source.text));
    for run in lines.chunk_by_mut(|a, b| a.aligned.is_some() && a.aligned == b.aligned) {
        align(run);
    }
    let mut text = String::with_capacity(source.text.len());
    for line in &lines {
        let cells: Vec<&str> =
            line.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
        text.extend(std::iter::repeat_n(' ', line.indent));
        text.push_str(&cells.join(" "));
        text.push_str(if line.comment.is_empty() || cells.is_empty() { "" } else { "  " });
        text.push_str(line.comment);
        text.push('\n');
    }
    Ok(text)
}

/// Pads the cells of like declarations that stand together, so that they form columns.
fn align(run: &mut [Line<'_>]) {
    let padded = |line: &Line<'_>| line.cells.len().saturating_sub(1);
    let width = |column: usize| {
        let cells = run
            .iter()
            .filter(|line| column < padded(line))
            .map(|line| line.cells[column].chars().count());
        cells.max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..run.iter().map(padded).max().unwrap_or(0)).map(width).collect();
    let fits = |line: &Line<'_>| {
        let last = line.cells.last().map_or(0, |cell| cell.chars().count());
        widths[..padded(line)].iter().map(|width| width + 1).sum::<usize>() + last <= WIDTH
    };
    // A message can't be wrapped, so a long one is no cause to give up the columns.
    if run.iter().all(|line| line.aligned == Some(Rule::reason) || fits(line)) {
        for line in run {
            let count = padded(line);
            line.cells[..count]
                .iter_mut()
                .zip(&widths)
                .for_each(|(cell, width)| *cell = format!("{cell:width$}"));
        }
    }
}

/// Whether the token at `place` in a declaration of this kind opens a column.
fn opens_column(kind: Rule, place: usize) -> bool {
    match kind {
        Rule::reason | Rule::role | Rule::group | Rule::state => place == 2,
        Rule::rule_decl | Rule::require => place == 3,
        _ => false,
    }
}
