//! The table of what each program does with its flags and operands.

mod entry;
mod role;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use toml::Spanned;

use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};
use crate::base::value::Text;
use entry::Written;
pub(super) use entry::{Entry, Flag, Trait};
pub(super) use role::{Role, Roles, Slots};

/// The built-in table, and the entries that a policy lays over it.
#[derive(Debug, Default)]
pub(crate) struct ProgramTable {
    /// A copy of the built-in table to use in its stead.
    pinned: Option<Arc<Source>>,
    /// A process that judges one call needs few entries, so each is parsed when first used.
    sections: OnceLock<FxHashMap<Text, Section>>,
    added: FxHashMap<Text, Entry>,
}

#[derive(Debug)]
struct Section {
    body: Range<usize>,
    entry: OnceLock<Box<Entry>>,
}

impl ProgramTable {
    pub const BUILT_IN: &str = include_str!("../../../../policies/std/programs.toml");

    /// A pinned copy of the built-in table.
    pub fn from_source(source: &Arc<Source>) -> Self {
        Self { pinned: Some(Arc::clone(source)), ..Self::default() }
    }

    /// Adds a user's entries. One that is already listed keeps what the user doesn't restate.
    pub fn extend(&mut self, source: &Arc<Source>) -> Result<(), Diagnostics> {
        let error = |message: &str, range| {
            Diagnostic::error("bad-program", message, SourceSpan::new(source, range))
        };
        let table: BTreeMap<Spanned<Text>, Written> = toml::from_str(&source.text)
            .map_err(|failure| error(failure.message(), failure.span().unwrap_or(0..0)))?;
        let mut table: Vec<_> = table.into_iter().collect();
        table.sort_by_key(|(name, _)| name.span().start);
        let mut errors = Vec::new();
        for (name, written) in table {
            let model = match &written.like {
                Some(like) => self.get(like).map(Some).ok_or_else(|| {
                    format!("`like` names `{like}`, which is not listed before this entry")
                }),
                None => Ok(self.get(name.get_ref())),
            };
            match model.and_then(|model| Entry::new(name.get_ref(), written, model)) {
                Ok(entry) => drop(self.added.insert(name.into_inner(), entry)),
                Err(message) => errors.push(error(&message, name.span())),
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Diagnostics(errors)) }
    }

    /// Whether there is an entry for `program`, in whatever folder it lies.
    pub fn lists(&self, program: &str) -> bool {
        self.get(file_name(program)).is_some()
    }

    /// A file system that ignores case finds a program under any spelling, and so does this.
    pub(super) fn of_program(&self, program: &str) -> &Entry {
        let name = file_name(program);
        self.get(name).or_else(|| self.get(&name.to_ascii_lowercase())).unwrap_or(Entry::unlisted())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Entry> {
        self.added.get(name).or_else(|| self.built_in(name))
    }

    /// The entry for `word` after `parent`, or after any entry that `parent` is like.
    pub(super) fn subcommand(&self, parent: &Entry, word: &str) -> Option<&Entry> {
        parent.names.iter().find_map(|name| self.get(&Text::from_iter([name, " ", word])))
    }

    fn built_in(&self, name: &str) -> Option<&Entry> {
        let section = self.sections().get(name)?;
        let parse = || {
            let written: Written = toml::from_str(&self.text()[section.body.clone()]).ok()?;
            let model = match &written.like {
                // Looking only backwards rules out a cycle.
                Some(like) if self.sections().get(like)?.body.start < section.body.start => {
                    self.built_in(like)
                }
                Some(_) => return None,
                None => None,
            };
            Entry::new(name, written, model).ok()
        };
        Some(section.entry.get_or_init(|| Box::new(parse().unwrap_or_else(Entry::unreadable))))
    }

    /// In the built-in table, only the header of an entry starts a line with `[`.
    fn sections(&self) -> &FxHashMap<Text, Section> {
        self.sections.get_or_init(|| {
            let text = self.text();
            let starts: Vec<_> = memchr::memmem::find_iter(text.as_bytes(), "\n[").collect();
            let ends = starts.iter().skip(1).map(|start| start + 1).chain([text.len()]);
            let section = |(start, end): (&usize, usize)| {
                let (header, body) = text[start + 2..end].split_once('\n')?;
                let name = header.trim_end().strip_suffix(']')?.trim_matches('"');
                Some((name.into(), Section { body: end - body.len()..end, entry: OnceLock::new() }))
            };
            starts.iter().zip(ends).filter_map(section).collect()
        })
    }

    fn text(&self) -> &str {
        self.pinned.as_ref().map_or(Self::BUILT_IN, |source| &source.text)
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_table_reads_the_same_whole_as_by_sections() {
        let (lazy, mut whole) =
            (ProgramTable::default(), ProgramTable::from_source(&Source::new("", "")));
        whole
            .extend(&Source::new("programs.toml", ProgramTable::BUILT_IN))
            .map_err(|e| e.to_string())
            .unwrap();
        assert_eq!(lazy.sections().len(), whole.added.len());
        for (name, entry) in &whole.added {
            assert_eq!(format!("{:?}", lazy.get(name).unwrap()), format!("{entry:?}"));
        }
    }
}
