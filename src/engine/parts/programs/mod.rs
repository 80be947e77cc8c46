//! The table that says what each program does with its flags and operands.
//!
//! The table is written in TOML, with one *entry* for each program or subcommand:
//!
//! ```toml
//! [render]
//! operands = ["read..."]
//! flags.write = "-o|--output"
//! ```
//!
//! An entry gives each flag and operand one or more *roles*, such as `read` and `write` above. It
//! only says what a command touches. Whether the command may do so is for the policy's rules.
//!
//! The built-in table is `policies/std/programs.toml`. A policy can add entries of its own.

mod entry;
mod error;
mod role;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use toml::Spanned;

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};
use crate::base::value::Text;
use entry::RawEntry;
pub(super) use entry::{FlagSpec, ProgramEntry, ProgramTrait};
use error::ProgramEntryError;
pub(super) use role::{ArgRole, ArgumentRoles};

/// The built-in table, together with the entries that a policy adds to it.
#[derive(Debug, Default)]
pub(crate) struct ProgramTable {
    /// A stored copy of the built-in table, to use instead of the one in this binary.
    pinned: Option<Arc<Source>>,
    /// The entries of the built-in table, by name. A process that judges a single call needs only a
    /// few of them, so each is parsed when it is first used.
    built_in: OnceLock<FxHashMap<Text, LazyEntry>>,
    /// The policy's own entries, which take precedence.
    added: FxHashMap<Text, ProgramEntry>,
}

/// An entry of the built-in table, which may not have been parsed yet.
#[derive(Debug)]
struct LazyEntry {
    /// Where the lines after the entry's header are in the text of the table.
    body: Range<usize>,
    parsed: OnceLock<Box<ProgramEntry>>,
}

impl ProgramTable {
    /// The text of the built-in table.
    pub const BUILT_IN: &str = include_str!("../../../../policies/std/programs.toml");

    /// Creates a table that uses `source` instead of the built-in text.
    pub fn from_pinned_copy(source: &Arc<Source>) -> Self {
        Self { pinned: Some(Arc::clone(source)), ..Self::default() }
    }

    /// Adds the entries of a user's table. An entry for a program that is already listed keeps
    /// whatever the user doesn't restate.
    pub fn extend(&mut self, source: &Arc<Source>) -> Result<(), Diagnostics> {
        let diagnostic = |message: &str, range| {
            Diagnostic::error("bad-program", message, SourceSpan::new(source, range))
        };
        let table: BTreeMap<Spanned<Text>, RawEntry> = toml::from_str(&source.text)
            .map_err(|error| diagnostic(error.message(), error.span().unwrap_or(0..0)))?;

        // The entries are added in the order of the file, because `like` names an earlier one.
        let mut entries: Vec<_> = table.into_iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);

        let mut errors = Vec::new();
        for (name, raw) in entries {
            if let Err(error) = self.add_entry(name.get_ref(), raw) {
                errors.push(diagnostic(&error.to_string(), name.span()));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
    }

    fn add_entry(&mut self, name: &str, raw: RawEntry) -> Result<(), ProgramEntryError> {
        let base = match &raw.like {
            Some(like) => {
                Some(self.get(like).ok_or_else(|| ProgramEntryError::UnknownLike(like.clone()))?)
            }
            None => self.get(name),
        };

        let entry = ProgramEntry::new(name, raw, base)?;
        self.added.insert(name.into(), entry);
        Ok(())
    }

    /// Whether there is an entry for `program`, which may be a path.
    pub fn has_entry_for(&self, program: &str) -> bool {
        self.get(file_name(program)).is_some()
    }

    /// Returns the entry for `program`, which may be a path, or the entry for unlisted programs.
    pub(super) fn entry_for(&self, program: &str) -> &ProgramEntry {
        let name = file_name(program);
        // On a file system that ignores case, `CAT` runs `cat`.
        let entry = self.get(name).or_else(|| self.get(&name.to_ascii_lowercase()));
        entry.unwrap_or(ProgramEntry::unlisted())
    }

    /// Returns the entry with exactly this name.
    pub(super) fn get(&self, name: &str) -> Option<&ProgramEntry> {
        self.added.get(name).or_else(|| self.built_in_entry(name))
    }

    /// Returns the entry for a subcommand, which has a name such as `git commit`. A program also
    /// has the subcommands of the programs that it is `like`.
    pub(super) fn subcommand(&self, parent: &ProgramEntry, word: &str) -> Option<&ProgramEntry> {
        parent.names.iter().find_map(|name| self.get(&Text::from_iter([name, " ", word])))
    }

    fn built_in_entry(&self, name: &str) -> Option<&ProgramEntry> {
        let lazy = self.built_in_entries().get(name)?;
        Some(lazy.parsed.get_or_init(|| {
            Box::new(self.parse_built_in(name, lazy).unwrap_or_else(ProgramEntry::unreadable))
        }))
    }

    fn parse_built_in(&self, name: &str, lazy: &LazyEntry) -> Option<ProgramEntry> {
        let raw: RawEntry = toml::from_str(&self.built_in_text()[lazy.body.clone()]).ok()?;

        let mut base = None;
        if let Some(like) = &raw.like {
            // `like` may only name an earlier entry, which rules out a cycle.
            if self.built_in_entries().get(like)?.body.start >= lazy.body.start {
                return None;
            }
            base = self.built_in_entry(like);
        }
        ProgramEntry::new(name, raw, base).ok()
    }

    fn built_in_entries(&self) -> &FxHashMap<Text, LazyEntry> {
        self.built_in.get_or_init(|| find_entries(self.built_in_text()))
    }

    fn built_in_text(&self) -> &str {
        self.pinned.as_ref().map_or(Self::BUILT_IN, |source| &source.text)
    }
}

/// Finds the entries of the built-in table without parsing it. That works because, in this table,
/// only the header of an entry starts a line with `[`.
fn find_entries(table: &str) -> FxHashMap<Text, LazyEntry> {
    let line_breaks = memchr::memmem::find_iter(table.as_bytes(), "\n[");
    let header_starts: Vec<_> = line_breaks.map(|line_break| line_break + 1).collect();

    let mut entries = FxHashMap::default();
    for (index, &start) in header_starts.iter().enumerate() {
        let end = header_starts.get(index + 1).copied().unwrap_or(table.len());
        let Some((header, body)) = table[start + 1..end].split_once('\n') else { continue };
        let Some(name) = header.trim_end().strip_suffix(']') else { continue };

        let entry = LazyEntry { body: end - body.len()..end, parsed: OnceLock::new() };
        entries.insert(name.trim_matches('"').into(), entry);
    }
    entries
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_table_reads_the_same_whole_as_entry_by_entry() {
        let lazy = ProgramTable::default();
        let mut whole = ProgramTable::from_pinned_copy(&Source::new("", ""));
        let source = Source::new("programs.toml", ProgramTable::BUILT_IN);
        whole.extend(&source).map_err(|errors| errors.to_string()).unwrap();

        assert_eq!(lazy.built_in_entries().len(), whole.added.len());
        for (name, entry) in &whole.added {
            assert_eq!(format!("{:?}", lazy.get(name).unwrap()), format!("{entry:?}"));
        }
    }
}
