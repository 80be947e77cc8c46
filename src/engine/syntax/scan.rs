//! Finds where declarations start without the grammar, so it also works on text that has errors.

use crate::base::diagnostic::Source;

/// The words that a declaration can start with.
pub(super) const DECLARATION_KEYWORDS: [&str; 15] = [
    "use", "reason", "role", "state", "group", "enum", "var", "const", "op", "trip", "tool",
    "rule", "default", "require", "test",
];

/// The bytes of the longest of those words, and of any one character after it.
pub(super) const MAX_KEYWORD_BYTES: usize = "require".len() + 4;

/// The first offset, from `offset` on, that is in neither white space nor a comment.
pub(super) fn skip_blank(text: &str, offset: usize) -> usize {
    let mut remaining = &text[offset..];
    loop {
        remaining = remaining.trim_start_matches(|c| matches!(c, ' ' | '\t'..='\r'));
        if !remaining.starts_with('#') {
            return text.len() - remaining.len();
        }

        let comment_end = remaining.find('\n').unwrap_or(remaining.len());
        remaining = &remaining[comment_end..];
    }
}

/// Guesses where the declaration after the one at `start` begins, or returns the end of the text.
///
/// The guess is the next line that opens with a declaration's keyword and is indented no further
/// than `start`. A line that is indented further, such as `  state == paused`, continues the
/// current declaration.
pub(super) fn next_declaration(source: &Source, start: usize) -> usize {
    let max_indent = start - source.line_at(start).start;

    let mut offset = start;
    for line in source.text[start..].split_inclusive('\n') {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        let is_later_line = offset > start;
        if is_later_line
            && indent <= max_indent
            && DECLARATION_KEYWORDS.contains(&first_token(code))
        {
            return offset + indent;
        }
        offset += line.len();
    }
    offset
}

/// The word that `text` starts with, or else its first character. A very long word is cut short.
pub(super) fn first_token(text: &str) -> &str {
    const MAX_TOKEN_BYTES: usize = 60;

    let word_end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    &text[..text.ceil_char_boundary(word_end.clamp(1, MAX_TOKEN_BYTES))]
}
