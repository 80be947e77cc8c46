//! Diagnostics, and users' text, as a terminal shows them.

use std::borrow::Cow;
use std::fmt;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Severity, SourceSpan};

impl Diagnostic {
    /// The message above its source lines, with or without colours.
    pub(crate) fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = level
            .primary_title(printable(&self.message))
            .id(self.code)
            .elements(snippet(&self.place, AnnotationKind::Primary, None));
        for (place, label) in &self.related {
            group = group.elements(snippet(place, AnnotationKind::Context, Some(label)));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

/// Only the first line of the place is handed over, and of a vast one only what stands near, so
/// the cost is the same in a file of any size.
fn snippet<'a>(
    place: &'a SourceSpan,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Vec<Element<'a>> {
    const NEAR: usize = 2_000;
    let text = &place.source.text;
    let start = text.floor_char_boundary(place.range.start);
    let (line, line_start) = place.source.line_of(start);
    let from = text.floor_char_boundary(start.saturating_sub(NEAR)).max(line_start);
    let after = &text[start..text.floor_char_boundary(start + NEAR)];
    let to = start + after.find(['\r', '\n']).unwrap_or(after.len());
    let end = text.floor_char_boundary(place.range.end).clamp(start, to);
    let snippet = Snippet::source(text[from..to].replace(is_c1_control, "??"))
        .line_start(line)
        .annotation(kind.span(start - from..end - from).label(label.map(printable)));
    let path = printable(&place.source.name);
    if from == line_start {
        return vec![snippet.path(path).into()];
    }
    vec![Origin::path(path).line(line).char_column(place.position().column).into(), snippet.into()]
}

/// The renderer replaces every other control character itself. These take two bytes each.
fn is_c1_control(c: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&c)
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Whether it could move a terminal's cursor, reorder its line, or not be seen: the controls, the
/// separators of lines, and what Unicode calls default ignorable.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// `text` with every such character escaped.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}
