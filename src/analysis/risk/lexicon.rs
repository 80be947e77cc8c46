//! Finds which word lists a text matches, in one pass and with one look-up for each word.
//!
//! A list has *entries*, such as `drop` or `roll back`. A text matches an entry if it holds the
//! entry's words in a row, each in any of its *forms*: `dropped` and `Drops` match `drop`, but
//! `dropdown` does not. All the forms are generated when a list is added, so the words of a text
//! never need stemming.

use std::ops::{BitAnd, BitOrAssign, Range};

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::words::{self, WordSplitter};

/// Word lists, indexed by the forms of their words.
#[derive(Debug, Default)]
pub(super) struct Lexicon {
    /// The keys are in lower case.
    forms: FxHashMap<CompactString, FormUses>,
    phrases: Vec<PhraseEntry>,
    list_count: u32,
}

/// The entries in which one form of a word is used.
#[derive(Debug, Default)]
struct FormUses {
    /// The lists that have the word as an entry by itself.
    lists: ListSet,
    /// Where the word stands in entries of several words.
    phrase_positions: Vec<PhrasePosition>,
}

/// An entry of several words.
#[derive(Debug)]
struct PhraseEntry {
    list: ListSet,
    word_count: usize,
}

/// One word of a [`PhraseEntry`].
#[derive(Clone, Copy, Debug, PartialEq)]
struct PhrasePosition {
    phrase_index: usize,
    word_index: usize,
}

impl Lexicon {
    /// Adds a list, and returns the set that holds only that list. The settings allow fewer lists
    /// than a [`ListSet`] has bits.
    pub fn add_list<'a>(&mut self, entries: impl Iterator<Item = &'a str>) -> ListSet {
        let list = ListSet(1 << self.list_count);
        self.list_count += 1;

        for entry in entries {
            let words: Vec<CompactString> = words::split(entry).collect();
            match &words[..] {
                [word] => self.add_word(word, list),
                phrase => self.add_phrase(phrase, list),
            }
        }
        list
    }

    fn add_word(&mut self, word: &str, list: ListSet) {
        for form in words::inflections(word) {
            self.forms.entry(form).or_default().lists |= list;
        }
    }

    fn add_phrase(&mut self, phrase: &[CompactString], list: ListSet) {
        let phrase_index = self.phrases.len();
        self.phrases.push(PhraseEntry { list, word_count: phrase.len() });

        for (word_index, word) in phrase.iter().enumerate() {
            for form in words::inflections(word) {
                let uses = self.forms.entry(form).or_default();
                uses.phrase_positions.push(PhrasePosition { phrase_index, word_index });
            }
        }
    }

    /// The lists that have an entry which `text` matches.
    pub fn lists_matching(&self, text: &str) -> ListSet {
        let mut matched = ListSet::default();
        self.for_each_match(WordSplitter::new(text), |lists, _| matched |= lists);
        matched
    }

    /// Calls `on_match` for each match among `words`, with the lists that match and the indexes of
    /// the words that do. The set of lists may be empty.
    ///
    /// Phrases are matched as by a nondeterministic automaton. After each word, `reached` holds
    /// every position in a phrase up to which that phrase matches the latest words.
    pub fn for_each_match<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        mut on_match: impl FnMut(ListSet, Range<usize>),
    ) {
        let mut reached: SmallVec<[PhrasePosition; 4]> = SmallVec::new();

        for (index, word) in words.enumerate() {
            let Some(uses) = self.find_form(word) else {
                reached.clear();
                continue;
            };
            on_match(uses.lists, index..index + 1);

            let reached_before = std::mem::take(&mut reached);
            for &position in &uses.phrase_positions {
                let is_reached = match position.word_index.checked_sub(1) {
                    None => true,
                    Some(word_index) => {
                        reached_before.contains(&PhrasePosition { word_index, ..position })
                    }
                };
                if !is_reached {
                    continue;
                }

                reached.push(position);
                let phrase = &self.phrases[position.phrase_index];
                if position.word_index + 1 == phrase.word_count {
                    on_match(phrase.list, index - position.word_index..index + 1);
                }
            }
        }
    }

    fn find_form(&self, word: &str) -> Option<&FormUses> {
        // Most words are in lower case already, and need no copy.
        if word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
            return self.forms.get(word);
        }
        self.forms.get(&CompactString::from_str_to_lowercase(word))
    }
}

/// A set of a lexicon's lists, as one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ListSet(u64);

impl ListSet {
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }
}

impl BitOrAssign for ListSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for ListSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Collects the union of some sets.
impl FromIterator<ListSet> for ListSet {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        Self(sets.into_iter().fold(0, |union, set| union | set.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Whether `text` matches `entry`, found by trying every run of its words.
    fn matches_naively(entry: &str, text: &str) -> bool {
        let entry_words: Vec<_> = words::split(entry).collect();
        let text_words: Vec<_> = words::split(text).collect();

        text_words.windows(entry_words.len()).any(|run| {
            run.iter().zip(&entry_words).all(|(text_word, entry_word)| {
                words::inflections(entry_word).any(|form| form == *text_word)
            })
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
            let lists: Vec<ListSet> =
                entries.iter().map(|entry| lexicon.add_list([entry.as_str()].into_iter())).collect();

            let matched = lexicon.lists_matching(&text);
            for (entry, list) in entries.iter().zip(lists) {
                prop_assert_eq!(matched.intersects(list), matches_naively(entry, &text));
            }
        }
    }
}
