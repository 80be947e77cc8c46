//! Splits prose and identifiers into words, and gives the forms that a word can take.
//!
//! A word ends at punctuation or a space, between a letter and a digit, and where camel case starts
//! a new one. So `s3:DeleteObject` is `s`, `3`, `delete` and `object`.

use compact_str::CompactString;
use smallvec::SmallVec;

/// The words of `text`, in lower case.
pub(crate) fn split(text: &str) -> impl Iterator<Item = CompactString> {
    WordSplitter::new(text).map(CompactString::from_str_to_lowercase)
}

/// An iterator over the words of a text, as they are written.
pub(super) struct WordSplitter<'a> {
    remaining: &'a str,
}

impl<'a> WordSplitter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { remaining: text }
    }
}

impl<'a> Iterator for WordSplitter<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let is_separator = |character| CharClass::of(character) == CharClass::Separator;
        let text = self.remaining.trim_start_matches(is_separator);

        let mut chars = text.chars();
        let mut previous = CharClass::of(chars.next()?);
        let word_length = loop {
            let offset = text.len() - chars.as_str().len();
            let current = chars.next().map_or(CharClass::Separator, CharClass::of);
            if is_word_boundary(previous, current, chars.as_str()) {
                break offset;
            }
            previous = current;
        };

        let (word, following) = text.split_at(word_length);
        self.remaining = following;
        Some(word)
    }
}

/// Whether there is a word boundary between two characters. `following` is the text after both.
#[inline]
fn is_word_boundary(previous: CharClass, current: CharClass, following: &str) -> bool {
    use CharClass::{Digit, Lower, Separator, Upper};

    match (previous, current) {
        (Lower, Lower) | (Digit, Digit) => false,
        (_, Separator | Digit) | (Digit, _) | (Lower, Upper) => true,
        // In a sequence of capitals, the last starts a word if two lower-case letters follow it.
        // So `APIKey` is two words, and `APIs` is one.
        (Upper, Upper) => {
            let next_two = following.chars().take(2);
            next_two.filter(|character| CharClass::of(*character) == Lower).count() == 2
        }
        _ => false,
    }
}

/// The kinds of character that matter for splitting.
#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Lower,
    Upper,
    /// A letter of a script that has no capitals.
    Uncased,
    Digit,
    Separator,
}

impl CharClass {
    #[inline]
    fn of(character: char) -> Self {
        match character {
            // ASCII comes first, since it needs no Unicode table.
            'a'..='z' => Self::Lower,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            '\0'..='\x7f' => Self::Separator,
            _ if character.is_lowercase() => Self::Lower,
            _ if character.is_uppercase() => Self::Upper,
            _ if character.is_alphabetic() => Self::Uncased,
            _ if character.is_numeric() => Self::Digit,
            _ => Self::Separator,
        }
    }
}

/// Every form in which a text may hold `word`: the word itself, or one of its stems with an ending.
///
/// Every stem gets every ending, so some forms are not English. Those seldom match anything.
pub(super) fn inflections(word: &str) -> impl Iterator<Item = CompactString> {
    const ENDINGS: [&str; 7] = ["s", "es", "ed", "ing", "er", "ers", "ly"];
    let last_letter = word.char_indices().next_back().map_or("", |(offset, _)| &word[offset..]);

    // Each stem is given in two pieces, which saves building it.
    let stems = [
        Some([word, ""]),                               // read, read-ing
        Some([word, last_letter]),                      // drop, dropp-ed
        word.strip_suffix('e').map(|stem| [stem, ""]),  // delete, delet-ing
        word.strip_suffix('y').map(|stem| [stem, "i"]), // modify, modifi-es
    ];
    let inflected = stems.into_iter().flatten().flat_map(|[start, end]| {
        ENDINGS.into_iter().map(move |ending| [start, end, ending].into_iter().collect())
    });

    std::iter::once(word.into()).chain(inflected)
}

/// Phrases that match a text only if they are the whole of it, word for word.
#[derive(Debug)]
pub(super) struct PhraseSet {
    /// The words of each phrase, in lower case.
    phrases: Vec<Vec<CompactString>>,
    /// The length of the longest phrase, without separators.
    max_length: usize,
}

impl PhraseSet {
    pub fn new(texts: &[String]) -> Self {
        let phrases: Vec<Vec<_>> = texts.iter().map(|text| split(text).collect()).collect();
        let lengths = phrases.iter().map(|words| words.iter().map(CompactString::len).sum());

        Self { max_length: lengths.max().unwrap_or(0), phrases }
    }

    pub fn contains(&self, text: &str) -> bool {
        // Most texts are longer than any phrase, and need not be split.
        let mut letters_and_digits = text.bytes().filter(u8::is_ascii_alphanumeric);
        if letters_and_digits.nth(self.max_length).is_some() {
            return false;
        }

        let words: SmallVec<[CompactString; 4]> = split(text).collect();
        self.phrases.iter().any(|phrase| phrase[..] == words[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_at_case_and_digits() {
        for (text, words) in [
            ("s3:DeleteObject", "s 3 delete object"),
            ("APIKey", "api key"),
            ("APIs", "apis"),
            ("k8s_ADMIN", "k 8 s admin"),
            ("ÜberLöschen—删除logs", "über löschen 删除logs"),
            (" -*- ", ""),
        ] {
            assert_eq!(split(text).collect::<Vec<_>>().join(" "), words);
        }
    }
}
