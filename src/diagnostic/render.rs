//! Diagnostics, and users' text, as a terminal shows them.

use std::borrow::Cow;
use std::fmt;

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};

use super::{Diagnostic, Place, Severity};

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
            .element(snippet(&self.place, AnnotationKind::Primary, None));
        for (place, label) in &self.related {
            group = group.element(snippet(place, AnnotationKind::Context, Some(label)));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

/// Only the first line of the place is handed over, so the cost is the same in a file of any size.
fn snippet<'a>(
    place: &'a Place,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Snippet<'a, Annotation<'a>> {
    let text = &place.source.text;
    let start = text.floor_char_boundary(place.range.start);
    let (line, line_start) = place.source.line_of(start);
    let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |at| start + at);
    let end = text.floor_char_boundary(place.range.end).clamp(start, line_end);
    let shown = text[line_start..line_end].replace(is_c1_control, "??");
    Snippet::source(shown)
        .line_start(line)
        .path(printable(&place.source.name))
        .annotation(kind.span(start - line_start..end - line_start).label(label.map(printable)))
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

/// `text` with everything escaped that could move a terminal's cursor or reorder its line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}
