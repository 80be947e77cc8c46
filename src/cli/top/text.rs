//! Text for the screen. All of it is made by [`span`], so none can act on the terminal.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::base::diagnostic::printable;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(super) const FAINT: Style = PLAIN.add_modifier(Modifier::DIM);
pub(super) const CHOSEN: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub(super) const KEY: Style = STRONG.fg(Color::Cyan);
pub(super) const GOOD: Style = PLAIN.fg(Color::Green);
pub(super) const DOUBTFUL: Style = PLAIN.fg(Color::Yellow);
pub(super) const BAD: Style = STRONG.fg(Color::Red);

/// What begins the rest of a line that was too long, so that it can't pass for a line of its own.
const CONTINUED: &str = "  ┆ ";
/// Between columns.
const GUTTER: usize = 2;
/// The width in which ids can still be told apart.
const SHORT_ID: usize = 17;

pub(super) type Cells = Vec<Span<'static>>;

pub(super) fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()).into_owned(), style)
}

/// As much of `text` as a row could ever show.
pub(super) fn cell(text: impl AsRef<str>, style: Style) -> Span<'static> {
    let text = text.as_ref();
    span(&text[..text.floor_char_boundary(1_000)], style)
}

/// `text` in two, the first as long as fits in `width` columns.
fn split(text: &str, width: usize) -> (&str, &str) {
    let (whole, mut taken) = (Span::raw(text), 0);
    let fitting = whole.styled_graphemes(PLAIN).take_while(|grapheme| {
        taken += Span::raw(grapheme.symbol).width();
        taken <= width
    });
    text.split_at(fitting.map(|grapheme| grapheme.symbol.len()).sum())
}

/// Breaks lines that are wider than `width`, and drops nothing.
pub(super) fn wrap(lines: &[Span<'static>], width: usize) -> Vec<Line<'static>> {
    let (indent, mut wrapped) = (Span::styled(CONTINUED, FAINT), Vec::new());
    for line in lines {
        let piece = |text: &str| Span::styled(text.to_owned(), line.style);
        let (first, mut rest) = split(&line.content, width);
        wrapped.push(Line::from(piece(first)));
        while !rest.is_empty() {
            let fits = split(rest, width.saturating_sub(indent.width())).0.len();
            let (next, left) = rest.split_at(fits.max(rest.ceil_char_boundary(1)));
            wrapped.push(Line::from(vec![indent.clone(), piece(next)]));
            rest = left;
        }
    }
    wrapped
}

/// Rows in aligned columns. Where they don't fit, the column of `ids` gives way first, and then the
/// widest.
pub(super) fn columns(rows: &[&Cells], ids: Option<usize>, width: usize) -> Vec<Line<'static>> {
    let widest = |column: usize| rows.iter().map(|row| row[column].width().min(width)).max();
    let count = rows.first().map_or(0, |row| row.len());
    let mut widths: Vec<usize> = (0..count).filter_map(widest).collect();
    let room = width.saturating_sub(GUTTER * count.saturating_sub(1));
    for _ in room..widths.iter().sum() {
        let long_ids = ids.filter(|ids| widths.get(*ids).is_some_and(|it| *it > SHORT_ID));
        if let Some(column) = long_ids.or_else(|| (0..count).max_by_key(|it| widths[*it])) {
            widths[column] -= 1;
        }
    }
    let fit = |(column, cell): (usize, &Span<'_>)| {
        let shown = shorten(&cell.content, widths[column], ids == Some(column));
        let padding = (widths[column] + GUTTER).saturating_sub(Span::raw(&shown).width());
        Span::styled(shown + &" ".repeat(padding), cell.style)
    };
    rows.iter().map(|row| row.iter().enumerate().map(fit).collect()).collect()
}

/// An id loses its middle, since those of a session and its children differ only at their ends.
fn shorten(text: &str, width: usize, is_id: bool) -> String {
    if split(text, width).1.is_empty() {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    if !is_id {
        return format!("{}…", split(text, room).0);
    }
    let tails = text.char_indices().rev().map(|(at, _)| &text[at..]);
    let tail = tails.take_while(|tail| Span::raw(*tail).width() <= room / 2).last();
    format!("{}…{}", split(text, room.div_ceil(2)).0, tail.unwrap_or_default())
}

/// Keys and what they do, on one line.
pub(super) fn hints<K: AsRef<str>>(keys: &[(K, &str)]) -> Line<'static> {
    let pair = |(key, does): &(K, &str)| [span(key, KEY), span(format!(" {does}  "), PLAIN)];
    keys.iter().flat_map(pair).collect()
}
