//! Finds which word lists a text hits, in one pass and with one look-up a word.
//!
//! Entries are inflected when they are added, so a text's words are never stemmed.

use std::ops::{BitAnd, BitOr, Range};

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::words::{Words, inflections, split};

/// Every list of a scorer, indexed by the forms that its words can take.
#[derive(Debug, Default)]
pub(super) struct Lexicon {
    forms: FxHashMap<CompactString, Form>,
    phrases: Vec<Phrase>,
    list_count: u32,
}

/// A set of the lexicon's lists.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Lists(u64);

/// What it means to meet one word in a text.
#[derive(Debug, Default)]
struct Form {
    /// The lists that have it as an entry by itself.
    lists: Lists,
    /// Where it fits in entries of several words.
    steps: Vec<Step>,
}

/// An entry of several words.
#[derive(Debug)]
struct Phrase {
    list: Lists,
    length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    phrase: usize,
    position: usize,
}

impl Lexicon {
    /// Adds a list. The settings allow fewer of them than [`Lists`] has bits.
    pub fn add<'a>(&mut self, entries: impl Iterator<Item = &'a str>) -> Lists {
        let list = Lists(1 << self.list_count);
        self.list_count += 1;
        for entry in entries {
            let words: Vec<_> = split(entry).collect();
            if let [word] = &words[..] {
                for form in inflections(word) {
                    let form = self.forms.entry(form).or_default();
                    form.lists = form.lists | list;
                }
                continue;
            }
            let phrase = self.phrases.len();
            self.phrases.push(Phrase { list, length: words.len() });
            for (position, word) in words.iter().enumerate() {
                for form in inflections(word) {
                    self.forms.entry(form).or_default().steps.push(Step { phrase, position });
                }
            }
        }
        list
    }

    /// The lists that `text` hits.
    pub fn hits(&self, text: &str) -> Lists {
        let mut all = Lists::default();
        self.scan(Words { rest: text }, |lists, _| all = all | lists);
        all
    }

    /// Calls `found` with each hit among `words`, and the run of them that makes it.
    pub fn scan<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        mut found: impl FnMut(Lists, Range<usize>),
    ) {
        // The steps of phrases that the last word took.
        let mut taken: SmallVec<[Step; 4]> = SmallVec::new();
        for (at, word) in words.enumerate() {
            let Some(form) = self.form(word) else {
                taken.clear();
                continue;
            };
            found(form.lists, at..at + 1);
            let before = std::mem::take(&mut taken);
            for &step in &form.steps {
                let follows = |position| before.contains(&Step { position, ..step });
                if step.position.checked_sub(1).is_none_or(follows) {
                    taken.push(step);
                    let phrase = &self.phrases[step.phrase];
                    if step.position + 1 == phrase.length {
                        found(phrase.list, at - step.position..at + 1);
                    }
                }
            }
        }
    }

    fn form(&self, word: &str) -> Option<&Form> {
        if word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
            self.forms.get(word)
        } else {
            self.forms.get(&CompactString::from_str_to_lowercase(word))
        }
    }
}

impl Lists {
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }
}

impl BitOr for Lists {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Lists {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Lists> for Lists {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::default(), Self::bitor)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The word rule, as it is stated.
    fn plainly_hits(entry: &str, text: &str) -> bool {
        let (entry, text): (Vec<_>, Vec<_>) = (split(entry).collect(), split(text).collect());
        text.windows(entry.len()).any(|run| {
            run.iter().zip(&entry).all(|(met, word)| inflections(word).any(|form| form == *met))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_index_finds_what_a_plain_search_finds(
            entries in prop::collection::vec("(ab|abe|by|8)( (ab|abe|by|8)){0,2}", 1..6),
            text in "((ab|Ab|abe|abb|by|bi|8)(s|ed|ing|x)?[ -]?){0,8}",
        ) {
            let mut lexicon = Lexicon::default();
            let lists: Vec<_> =
                entries.iter().map(|entry| lexicon.add([entry.as_str()].into_iter())).collect();
            for (entry, list) in entries.iter().zip(lists) {
                prop_assert_eq!(lexicon.hits(&text).meets(list), plainly_hits(entry, &text));
            }
        }
    }
}
