//! Keeps secrets out of the source lines that errors show, since those end up in CI logs.

use super::clues::{CLUES, Holds};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};

/// Masks the values on the error's line, unless it is plainly a setting of Compose's own.
pub(super) fn mask_values(error: &mut Diagnostic) {
    let SourceSpan { source, range } = &error.place;
    let start = source.text.floor_char_boundary(range.start);
    let (number, line_start) = source.line_of(start);
    let line = source.text[line_start..].lines().next().unwrap_or_default();
    let is_secret = |word| CLUES.holds(word) == Holds::Secret;
    if !line.contains(|c: char| c.is_uppercase() || "=@$".contains(c))
        && !line.split([' ', ':', ',']).any(is_secret)
    {
        return;
    }
    let is_of_key = |c: char| c.is_alphanumeric() || " \t\"'-_.".contains(c);
    let key = line.find(|c| !is_of_key(c)).filter(|end| line[*end..].starts_with([':', '=']));
    let (key, values) = line.split_at(key.map_or(0, |end| end + 1));
    // Only that line is shown, so those above it need only be counted.
    let above = number - 1;
    let text = format!("{}{key}{}", "\n".repeat(above), masked(values));
    let moved = |at: usize| (above + at.saturating_sub(line_start)).min(text.len());
    error.place =
        SourceSpan::new(&Source::new(&source.name, &text), moved(start)..moved(range.end));
}

/// Each byte in its place, but none of them legible.
pub(super) fn masked(text: &str) -> String {
    text.bytes().map(|byte| if byte.is_ascii_whitespace() { byte.into() } else { '*' }).collect()
}
