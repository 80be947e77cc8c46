//! Splits prose and identifiers into words: `s3:DeleteObject` is s, 3, delete, object.

use compact_str::CompactString;

/// The words of `text`, in lower case.
pub(crate) fn split(text: &str) -> impl Iterator<Item = CompactString> {
    Words { rest: text }.map(CompactString::from_str_to_lowercase)
}

/// The words of a text, as they are written.
pub(super) struct Words<'a> {
    pub rest: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Lower,
    Upper,
    /// A letter of a script that has no capitals.
    Uncased,
    Digit,
    Separator,
}

impl Class {
    #[inline]
    fn of(c: char) -> Self {
        match c {
            'a'..='z' => Self::Lower,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Digit,
            '\0'..='\x7f' => Self::Separator,
            _ if c.is_lowercase() => Self::Lower,
            _ if c.is_uppercase() => Self::Upper,
            _ if c.is_alphabetic() => Self::Uncased,
            _ if c.is_numeric() => Self::Digit,
            _ => Self::Separator,
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start_matches(|c| Class::of(c) == Class::Separator);
        let mut chars = text.chars();
        let mut previous = Class::of(chars.next()?);
        let length = loop {
            let at = text.len() - chars.as_str().len();
            let class = chars.next().map_or(Class::Separator, Class::of);
            let goes_on = match (previous, class) {
                (Class::Lower, Class::Lower) | (Class::Digit, Class::Digit) => true,
                (_, Class::Separator | Class::Digit) | (Class::Digit, _) => false,
                (Class::Lower, Class::Upper) => false,
                // `APIKey` is two words, and `APIs` one.
                (Class::Upper, Class::Upper) => {
                    chars.clone().take(2).filter(|c| Class::of(*c) == Class::Lower).count() < 2
                }
                _ => true,
            };
            if !goes_on {
                break at;
            }
            previous = class;
        };
        let (word, rest) = text.split_at(length);
        self.rest = rest;
        Some(word)
    }
}

/// Every form in which a text may hold `word`: itself, or one of its stems with an ending.
pub(super) fn inflections(word: &str) -> impl Iterator<Item = CompactString> {
    const ENDINGS: [&str; 7] = ["s", "es", "ed", "ing", "er", "ers", "ly"];
    let last = word.char_indices().next_back().map_or("", |(at, _)| &word[at..]);
    let stems = [
        Some((word, "")),
        Some((word, last)),
        word.strip_suffix('e').map(|stem| (stem, "")),
        word.strip_suffix('y').map(|stem| (stem, "i")),
    ];
    let inflected = stems.into_iter().flatten().flat_map(|(stem, link)| {
        ENDINGS.into_iter().map(move |ending| [stem, link, ending].into_iter().collect())
    });
    std::iter::once(word.into()).chain(inflected)
}

/// Phrases that count only when they are the whole of a text, word for word.
#[derive(Debug)]
pub(super) struct Phrases {
    each: Vec<Vec<CompactString>>,
    /// The most letters and digits in any of them, which rules most texts out at a glance.
    longest: usize,
}

impl Phrases {
    pub fn new(phrases: &[String]) -> Self {
        let each: Vec<Vec<_>> = phrases.iter().map(|phrase| split(phrase).collect()).collect();
        let lengths = each.iter().map(|words| words.iter().map(CompactString::len).sum());
        Self { longest: lengths.max().unwrap_or(0), each }
    }

    pub fn contains(&self, text: &str) -> bool {
        if text.bytes().filter(u8::is_ascii_alphanumeric).nth(self.longest).is_some() {
            return false;
        }
        let words: smallvec::SmallVec<[_; 4]> = split(text).collect();
        self.each.iter().any(|phrase| phrase[..] == words[..])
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
