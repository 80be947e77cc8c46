//! Aligns neighbouring one-line declarations of the same kind in columns:
//!
//! ```text
//! role operator can control
//! role agent    can report untrusted
//! ```

use super::line::{MAX_WIDTH, OutputLine};
use crate::engine::syntax::grammar::Rule;

/// The index of the token that starts the second column, in a kind of declaration that has columns.
pub(super) fn second_column_start(kind: Rule) -> Option<usize> {
    match kind {
        // The first column holds the keyword and the name.
        Rule::reason | Rule::role | Rule::group | Rule::state => Some(2),
        // Here it also holds the colon after the name.
        Rule::rule_decl | Rule::require => Some(3),
        _ => None,
    }
}

/// Pads the cells in each run of lines that have the same kind of declaration.
pub(super) fn align(lines: &mut [OutputLine<'_>]) {
    let runs = lines.chunk_by_mut(|line, next| {
        line.aligned_kind.is_some() && line.aligned_kind == next.aligned_kind
    });
    for run in runs {
        align_run(run);
    }
}

fn align_run(run: &mut [OutputLine<'_>]) {
    let mut widths: Vec<usize> = Vec::new();
    for line in run.iter() {
        let cells = &line.cells[..padded_cell_count(line)];
        widths.resize(widths.len().max(cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = (*width).max(cell.chars().count());
        }
    }

    // A reason's message can't be wrapped, so a long one is no cause to give up the columns.
    let is_acceptable = |line: &OutputLine<'_>| {
        line.aligned_kind == Some(Rule::reason) || aligned_width(line, &widths) <= MAX_WIDTH
    };
    if !run.iter().all(is_acceptable) {
        return;
    }

    for line in run {
        let count = padded_cell_count(line);
        for (cell, &width) in line.cells[..count].iter_mut().zip(&widths) {
            *cell = format!("{cell:width$}");
        }
    }
}

/// Every cell is padded but the last, which nothing follows.
fn padded_cell_count(line: &OutputLine<'_>) -> usize {
    line.cells.len().saturating_sub(1)
}

/// How wide the line's code would be with its cells padded to `widths`.
fn aligned_width(line: &OutputLine<'_>, widths: &[usize]) -> usize {
    let padded: usize = widths[..padded_cell_count(line)].iter().map(|width| width + 1).sum();
    padded + line.cells.last().map_or(0, |cell| cell.chars().count())
}
