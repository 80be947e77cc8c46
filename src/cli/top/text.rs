//! Styles, wrapping and columns for the console's text.
//!
//! Much of the text comes from agents. All of it goes through [`span`], which escapes control
//! characters, so that none of it can act on the terminal. Widths are in terminal columns.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::base::diagnostic::printable;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(super) const FAINT: Style = PLAIN.add_modifier(Modifier::DIM);
pub(super) const SELECTED: Style = PLAIN.add_modifier(Modifier::REVERSED);
/// The style of the name of a key that the user can press.
pub(super) const KEY: Style = STRONG.fg(Color::Cyan);
pub(super) const GOOD: Style = PLAIN.fg(Color::Green);
pub(super) const WARNING: Style = PLAIN.fg(Color::Yellow);
pub(super) const BAD: Style = STRONG.fg(Color::Red);

/// This starts each continuation of a wrapped line, so that it can't pass for a line of its own.
const CONTINUATION_PREFIX: &str = "  ┆ ";
const COLUMN_GAP: usize = 2;
/// Session ids can still be told apart in a column of this width.
const MIN_USEFUL_ID_WIDTH: usize = 17;
/// No screen is wide enough to show more of a cell than this.
const MAX_CELL_BYTES: usize = 1_000;

/// The cells of one row of a table.
pub(super) type Cells = Vec<Span<'static>>;

/// Makes styled text that is safe to draw.
pub(super) fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()).into_owned(), style)
}

/// Makes a table's cell. A huge text is cut, so that it doesn't slow down every frame.
pub(super) fn cell(text: impl AsRef<str>, style: Style) -> Span<'static> {
    let text = text.as_ref();
    span(&text[..text.floor_char_boundary(MAX_CELL_BYTES)], style)
}

/// Makes a line that lists keys and what they do, from `(key, action)` pairs.
pub(super) fn key_hints<K: AsRef<str>>(hints: &[(K, &str)]) -> Line<'static> {
    let mut line = Line::default();
    for (key, action) in hints {
        line.push_span(span(key, KEY));
        line.push_span(span(format!(" {action}  "), PLAIN));
    }
    line
}

/// Breaks each line that is wider than `width` into several, without dropping any text.
pub(super) fn wrap(lines: &[Span<'static>], width: usize) -> Vec<Line<'static>> {
    let prefix = Span::styled(CONTINUATION_PREFIX, FAINT);
    let continuation_width = width.saturating_sub(prefix.width());

    let mut wrapped = Vec::new();
    for line in lines {
        let styled = |text: &str| Span::styled(text.to_owned(), line.style);
        let first_piece = fitting_prefix(&line.content, width);
        wrapped.push(Line::from(styled(first_piece)));

        let mut remaining = &line.content[first_piece.len()..];
        while !remaining.is_empty() {
            // Taking at least one character ends the loop even if nothing fits.
            let fitting_bytes = fitting_prefix(remaining, continuation_width).len();
            let piece_end = fitting_bytes.max(remaining.ceil_char_boundary(1));
            wrapped.push(Line::from(vec![prefix.clone(), styled(&remaining[..piece_end])]));
            remaining = &remaining[piece_end..];
        }
    }
    wrapped
}

/// Aligns rows in columns, and shortens cells so that each row fits in `width`. Every row must have
/// the same number of cells. `id_column` is the column that holds session ids, if one does.
pub(super) fn align_columns(
    rows: &[&Cells],
    id_column: Option<usize>,
    width: usize,
) -> Vec<Line<'static>> {
    let widths = column_widths(rows, id_column, width);

    let mut lines = Vec::new();
    for row in rows {
        let mut line = Line::default();
        for (column, cell) in row.iter().enumerate() {
            let text = if id_column == Some(column) {
                truncate_middle(&cell.content, widths[column])
            } else {
                truncate_end(&cell.content, widths[column])
            };
            let padding = (widths[column] + COLUMN_GAP).saturating_sub(display_width(&text));
            line.push_span(Span::styled(text + &" ".repeat(padding), cell.style));
        }
        lines.push(line);
    }
    lines
}

/// Gives each column the width of its widest cell, and then narrows columns until all of them fit.
/// Long ids are narrowed first, and after that whichever column is widest.
fn column_widths(rows: &[&Cells], id_column: Option<usize>, total_width: usize) -> Vec<usize> {
    let column_count = rows.first().map_or(0, |row| row.len());
    let mut widths = vec![0; column_count];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row.iter()) {
            *width = cell.width().min(total_width).max(*width);
        }
    }

    let available = total_width.saturating_sub(COLUMN_GAP * column_count.saturating_sub(1));
    let excess = widths.iter().sum::<usize>().saturating_sub(available);
    for _ in 0..excess {
        if let Some(id_width) = id_column.and_then(|column| widths.get_mut(column))
            && *id_width > MIN_USEFUL_ID_WIDTH
        {
            *id_width -= 1;
        } else if let Some(widest) = widths.iter_mut().max() {
            *widest -= 1;
        }
    }
    widths
}

fn truncate_end(text: &str, width: usize) -> String {
    if fits(text, width) {
        return text.to_owned();
    }
    format!("{}…", fitting_prefix(text, width.saturating_sub(1)))
}

/// Shortens an id by cutting out its middle. The ids of a session and of its children often differ
/// only at their ends.
fn truncate_middle(text: &str, width: usize) -> String {
    if fits(text, width) {
        return text.to_owned();
    }

    let width_without_ellipsis = width.saturating_sub(1);
    let start = fitting_prefix(text, width_without_ellipsis.div_ceil(2));
    let end = fitting_suffix(text, width_without_ellipsis / 2);
    format!("{start}…{end}")
}

fn fits(text: &str, width: usize) -> bool {
    fitting_prefix(text, width).len() == text.len()
}

/// Returns the longest start of `text` that fits in `width`, without splitting a grapheme.
fn fitting_prefix(text: &str, width: usize) -> &str {
    let mut used_width = 0;
    let mut end = 0;
    for grapheme in Span::raw(text).styled_graphemes(PLAIN) {
        used_width += display_width(grapheme.symbol);
        if used_width > width {
            break;
        }
        end += grapheme.symbol.len();
    }
    &text[..end]
}

/// Returns the longest end of `text` that fits in `width`.
fn fitting_suffix(text: &str, width: usize) -> &str {
    let mut start = text.len();
    for (offset, _) in text.char_indices().rev() {
        if display_width(&text[offset..]) > width {
            break;
        }
        start = offset;
    }
    &text[start..]
}

fn display_width(text: &str) -> usize {
    Span::raw(text).width()
}
