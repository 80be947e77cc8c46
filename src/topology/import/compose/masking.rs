//! Keeps secrets out of the source lines that errors quote, since errors end up in CI logs.

use super::heuristics::{HEURISTICS, ValueHint};
use crate::base::diagnostic::{Diagnostic, Source, SourceSpan};

/// Makes `error` quote its line with the values masked, if the line may hold a secret. For example,
/// `DB_PASSWORD: hunter2` becomes `DB_PASSWORD: *******`.
pub(super) fn mask_quoted_line(error: &mut Diagnostic) {
    let SourceSpan { source, range } = &error.span;
    let error_start = source.text.floor_char_boundary(range.start);
    let error_line = source.line_at(error_start);
    let line = source.text[error_line.start..].lines().next().unwrap_or_default();
    if !may_hold_secret(line) {
        return;
    }

    // The error gets a source of its own. Only one line is shown, so those above it can be empty.
    let (key, values) = line.split_at(key_length(line));
    let lines_above = error_line.number - 1;
    let text = format!("{}{key}{}", "\n".repeat(lines_above), mask(values));

    let to_new_offset =
        |offset: usize| (lines_above + offset.saturating_sub(error_line.start)).min(text.len());
    let new_range = to_new_offset(error_start)..to_new_offset(range.end);
    error.span = SourceSpan::new(&Source::new(&source.name, &text), new_range);
}

/// Replaces every byte other than white space by `*`, so that all offsets stay the same.
pub(super) fn mask(text: &str) -> String {
    text.bytes().map(|byte| if byte.is_ascii_whitespace() { byte.into() } else { '*' }).collect()
}

/// Whether `line` may be more than one of Compose's own settings, which are all in lower case.
fn may_hold_secret(line: &str) -> bool {
    let names_secret = |word| HEURISTICS.hint_for_key(word) == ValueHint::Secret;
    line.contains(|c: char| c.is_uppercase() || "=@$".contains(c))
        || line.split([' ', ':', ',']).any(names_secret)
}

/// The length of the key that `line` starts with, including its `:` or `=`. It is 0 with no key.
fn key_length(line: &str) -> usize {
    let is_key_char = |c: char| c.is_alphanumeric() || " \t\"'-_.".contains(c);
    match line.find(|c| !is_key_char(c)) {
        Some(end) if line[end..].starts_with([':', '=']) => end + 1,
        _ => 0,
    }
}
