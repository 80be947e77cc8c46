//! Text for the screen. All of it is made by [`span`], so none can act on the terminal.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::diagnostic::printable;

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

/// Rows in aligned columns. Where they don't fit, the widest column gives way.
pub(super) fn columns(rows: &[&Cells], width: usize) -> Vec<Line<'static>> {
    let widest = |column: usize| rows.iter().map(|row| row[column].width().min(width)).max();
    let count = rows.first().map_or(0, |row| row.len());
    let mut widths: Vec<usize> = (0..count).filter_map(widest).collect();
    let room = width.saturating_sub(GUTTER * count.saturating_sub(1));
    for _ in room..widths.iter().sum() {
        if let Some(widest) = widths.iter_mut().max() {
            *widest -= 1;
        }
    }
    let fit = |(cell, width): (&Span<'_>, &usize)| {
        let shown = match split(&cell.content, *width) {
            (whole, "") => whole.to_owned(),
            _ => format!("{}…", split(&cell.content, width.saturating_sub(1)).0),
        };
        let padding = (width + GUTTER).saturating_sub(Span::raw(&shown).width());
        Span::styled(shown + &" ".repeat(padding), cell.style)
    };
    rows.iter().map(|row| row.iter().zip(&widths).map(fit).collect()).collect()
}

/// Keys and what they do, on one line.
pub(super) fn hints<K: AsRef<str>>(keys: &[(K, &str)]) -> Line<'static> {
    let pair = |(key, does): &(K, &str)| [span(key, KEY), span(format!(" {does}  "), PLAIN)];
    keys.iter().flat_map(pair).collect()
}
