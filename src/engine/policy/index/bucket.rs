//! The rules of one target, with hash tables that skip those which cannot match.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::CandidateRule;
use super::key::{LookupKey, LookupKind, RequiredTexts};
use crate::base::value::{Text, host};
use crate::engine::policy::{ExprInput, Field};

/// Fewer rules than this are quicker to try one by one than to look up.
const MIN_RULES_PER_TABLE: usize = 6;

/// The rules of one target.
#[derive(Debug, Default)]
pub(crate) struct RuleBucket {
    /// First the rules that are in no table, then the rules of each table in turn.
    candidates: Vec<CandidateRule>,
    /// How many rules are in no table. They are tried for every part.
    always_tried: usize,
    tables: Vec<LookupTable>,
}

/// The rules of a bucket that share a [`LookupKey`], by the texts that they require.
#[derive(Debug)]
struct LookupTable {
    key: LookupKey,
    /// For each text, the indexes of its rules in the bucket's `candidates`.
    by_text: FxHashMap<Text, SmallVec<[u32; 2]>>,
    /// The length of the shortest text. A shorter one need not be hashed.
    min_length: usize,
    /// The length of the longest text.
    max_length: usize,
    /// Where all the table's rules lie in the bucket's `candidates`.
    members: Range<usize>,
}

/// A rule on its way into the index. It is prepared once for all of the rule's targets.
pub(super) struct IndexEntry<'a> {
    pub candidate: CandidateRule,
    pub required: Option<RequiredTexts<'a>>,
}

impl RuleBucket {
    pub(super) const fn empty() -> Self {
        Self { candidates: Vec::new(), always_tried: 0, tables: Vec::new() }
    }

    pub(super) fn new(entries: Vec<&IndexEntry<'_>>) -> Self {
        // Each key that enough rules share gets a table.
        let mut groups: FxHashMap<LookupKey, Vec<&IndexEntry<'_>>> = FxHashMap::default();
        if entries.len() >= MIN_RULES_PER_TABLE {
            for entry in &entries {
                if let Some(required) = &entry.required {
                    groups.entry(required.key).or_default().push(entry);
                }
            }
            groups.retain(|_, members| members.len() >= MIN_RULES_PER_TABLE);
        }

        let mut candidates = Vec::with_capacity(entries.len());
        for entry in &entries {
            let is_in_table =
                entry.required.as_ref().is_some_and(|required| groups.contains_key(&required.key));
            if !is_in_table {
                candidates.push(entry.candidate.clone());
            }
        }
        let always_tried = candidates.len();

        // The order of the tables must not depend on the order of the hash map.
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_unstable_by_key(|(_, members)| members[0].candidate.rule);

        let mut tables = Vec::new();
        for (key, members) in groups {
            tables.push(LookupTable::new(key, &members, candidates.len()));
            candidates.extend(members.iter().map(|entry| entry.candidate.clone()));
        }
        Self { candidates, always_tried, tables }
    }

    /// All the rules in the bucket.
    #[inline]
    pub fn candidates(&self) -> &[CandidateRule] {
        &self.candidates
    }

    /// Visits every rule that could match, some perhaps twice, and stops at the first error.
    ///
    /// `text_of` gives the value of an input, or `None` if that value is not one known text.
    pub fn try_for_each_candidate<'a, 't, E>(
        &'a self,
        text_of: impl Fn(ExprInput) -> Option<&'t str>,
        mut visit: impl FnMut(&'a CandidateRule) -> Result<(), E>,
    ) -> Result<(), E> {
        self.try_for_each_candidate_slice(text_of, |slice| slice.iter().try_for_each(&mut visit))
    }

    /// Does the same as the method above, but visits rules that lie side by side as one slice.
    #[inline]
    pub fn try_for_each_candidate_slice<'a, 't, E>(
        &'a self,
        text_of: impl Fn(ExprInput) -> Option<&'t str>,
        mut visit: impl FnMut(&'a [CandidateRule]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.always_tried > 0 {
            visit(&self.candidates[..self.always_tried])?;
        }

        for table in &self.tables {
            let Some(subject) = text_of(table.key.input).filter(|text| table.can_look_up(text))
            else {
                visit(&self.candidates[table.members.clone()])?;
                continue;
            };

            let mut visit_rules_under = |text: &str| {
                for &index in table.rules_under(text) {
                    visit(std::slice::from_ref(&self.candidates[index as usize]))?;
                }
                Ok(())
            };
            match table.key.kind {
                LookupKind::Exact => visit_rules_under(subject)?,
                LookupKind::Domain => host::domains(subject).try_for_each(visit_rules_under)?,
                LookupKind::Folder => {
                    // Each `/` ends one of the folders that the path is in.
                    let bytes = subject.bytes().enumerate();
                    for (end, byte) in bytes.take(table.max_length + 1).skip(table.min_length) {
                        if byte == b'/' {
                            visit_rules_under(&subject[..end])?;
                        }
                    }
                    visit_rules_under(subject)?;
                }
            }
        }
        Ok(())
    }
}

impl LookupTable {
    /// Makes the table for `members`, which will lie in the bucket from `first_index` on.
    fn new(key: LookupKey, members: &[&IndexEntry<'_>], first_index: usize) -> Self {
        let mut table = Self {
            key,
            by_text: FxHashMap::default(),
            min_length: usize::MAX,
            max_length: 0,
            members: first_index..first_index + members.len(),
        };

        for (entry, index) in members.iter().zip(first_index as u32..) {
            for &text in entry.required.iter().flat_map(|required| &required.texts) {
                table.by_text.entry(Text::from(text)).or_default().push(index);
                table.min_length = table.min_length.min(text.len());
                table.max_length = table.max_length.max(text.len());
            }
        }
        table
    }

    /// Whether a look-up of `subject` finds all the rules that could match it.
    ///
    /// Domains are stored in the canonical spelling of a host. A part's `host` has that spelling,
    /// but another text, such as `EXAMPLE.com`, may not.
    #[inline]
    fn can_look_up(&self, subject: &str) -> bool {
        self.key.kind != LookupKind::Domain
            || self.key.input == ExprInput::Part(Field::Host)
            || host::is_canonical_name(subject)
    }

    /// The indexes of the rules that are stored under exactly this text.
    #[inline]
    fn rules_under(&self, text: &str) -> &[u32] {
        if !(self.min_length..=self.max_length).contains(&text.len()) {
            return &[];
        }
        self.by_text.get(text).map_or(&[], SmallVec::as_slice)
    }
}
