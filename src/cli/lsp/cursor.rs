//! Finds the words around the cursor.
//!
//! The declaration that is being typed seldom parses, so this looks only at the text. A *word* is a
//! run of letters, digits and underscores. Some names also hold *joiners*: the dot in `used.turns`,
//! or the hyphen in `set-budget`. Each function is told which joiners count.

/// A piece of text at the cursor that may be a name.
pub(super) struct WordAtCursor<'t> {
    /// The offset of the word, or of the quote before it.
    pub start: usize,
    pub text: &'t str,
}

/// The ways to read the name at `offset`, in the order in which they should be tried.
///
/// In `a-b` the hyphen may be part of one name or a minus sign, so the longest reading is first.
/// The last is the text between the nearest quotes.
pub(super) fn readings_at(text: &str, offset: usize) -> Vec<WordAtCursor<'_>> {
    let mut readings = Vec::new();
    for joiners in [".-", ".", ""] {
        let start = word_start(text, offset, joiners);
        let length_after = text[offset..].find(|c| !is_word_char(c, joiners));
        let end = length_after.map_or(text.len(), |length| offset + length);
        readings.push(WordAtCursor { start, text: &text[start..end] });
    }

    if let Some(opening) = text[..offset].rfind('"')
        && let Some(length_after) = text[offset..].find('"')
    {
        let quoted = &text[opening + 1..offset + length_after];
        readings.push(WordAtCursor { start: opening, text: quoted });
    }
    readings
}

/// The offset of the word that ends at `end`.
pub(super) fn word_start(text: &str, end: usize, joiners: &str) -> usize {
    text[..end].trim_end_matches(|c| is_word_char(c, joiners)).len()
}

/// The word before `offset`, if only white space stands between them. Otherwise it is empty.
pub(super) fn previous_word(text: &str, offset: usize) -> &str {
    let before = text[..offset].trim_end();
    &before[word_start(before, before.len(), "")..]
}

/// The words that may name the ops and tools whose arguments can be read at `offset`.
///
/// They come from the nearest line above that starts with `op` or `rule`. For an op, that is its
/// name. For a rule, it is every word between the rule's name and its `when`.
pub(super) fn argument_owners(text: &str, offset: usize) -> Vec<&str> {
    let before = &text[..offset];
    let line_starts = before.rmatch_indices('\n').map(|(line_feed, _)| line_feed + 1);
    let mut from_each_line = line_starts.map(|start| &before[start..]);
    let declaration = from_each_line
        .find(|following| following.starts_with("op ") || following.starts_with("rule "))
        .unwrap_or(before);

    let words = declaration.split(|c| !is_word_char(c, "-")).filter(|word| !word.is_empty());
    if declaration.starts_with("op ") {
        words.skip(1).take(1).collect()
    } else {
        words.skip(2).take_while(|word| *word != "when").collect()
    }
}

fn is_word_char(c: char, joiners: &str) -> bool {
    c.is_alphanumeric() || c == '_' || joiners.contains(c)
}
