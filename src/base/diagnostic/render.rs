//! Renders diagnostics for a terminal, in the style of rustc, with the crate annotate-snippets.
//!
//! A message quotes text from a user's file, and that text may hold escape sequences or invisible
//! characters. [`printable`] makes such text safe to show, here and wherever else it is printed.

use std::borrow::Cow;
use std::fmt;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Severity, SourceSpan};

impl Diagnostic {
    /// Renders the message above its source lines, with ANSI colours if `colour` is set.
    pub(crate) fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };

        let mut group = level
            .primary_title(printable(&self.message))
            .id(self.code)
            .elements(excerpt(&self.span, AnnotationKind::Primary, None));
        for (span, label) in &self.related {
            group = group.elements(excerpt(span, AnnotationKind::Context, Some(label)));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }

        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// The line on which `span` starts, with the span underlined.
///
/// Of a very long line, only the text near the span is taken. Rendering therefore costs the same
/// in a file of any size.
fn excerpt<'a>(
    span: &'a SourceSpan,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Vec<Element<'a>> {
    const CONTEXT_BYTES: usize = 2_000;

    let text = &span.source.text;
    let start = text.floor_char_boundary(span.range.start);
    let line = span.source.line_at(start);

    let shown_start = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES)).max(line.start);
    let following = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
    let shown_end = start + following.find(['\r', '\n']).unwrap_or(following.len());
    let end = text.floor_char_boundary(span.range.end).clamp(start, shown_end);

    // The renderer replaces every control character but those of the C1 range. Each of those takes
    // two bytes, so two question marks leave the offsets as they are.
    let shown = text[shown_start..shown_end].replace(is_c1_control, "??");
    let underline = kind.span(start - shown_start..end - shown_start).label(label.map(printable));
    let snippet = Snippet::source(shown).line_start(line.number).annotation(underline);

    let path = printable(&span.source.name);
    if shown_start == line.start {
        return vec![snippet.path(path).into()];
    }

    // The renderer would count the column from the start of the excerpt, so it is given here.
    let origin = Origin::path(path).line(line.number).char_column(span.position().column);
    vec![origin.into(), snippet.into()]
}

fn is_c1_control(c: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&c)
}

/// Returns `text` with an escape such as `\u{1b}` for each character that is unsafe to print.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_to_print) {
        return Cow::Borrowed(text);
    }

    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe_to_print(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// Whether a character could move a terminal's cursor, reorder its line, or go unseen.
///
/// These are the control characters, the separators of lines and paragraphs, and the code points
/// that Unicode calls default ignorable.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}
