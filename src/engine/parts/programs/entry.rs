//! One entry of the program table: what is known about a program or a subcommand.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::error::ProgramEntryError;
use super::role::{ArgRole, ArgumentRoles, OperandRoles};
use crate::base::value::Text;

/// A longer filter is never taken to be safe, which bounds the time that the regexes take.
const MAX_FILTER_BYTES: usize = 4096;

/// How a program or a subcommand reads its arguments, and what it does with them.
#[derive(Clone, Debug, Default)]
pub(in crate::engine::parts) struct ProgramEntry {
    /// The entry's own name, and then the names of the entries that it inherits from.
    pub names: Vec<Text>,
    /// Each flag, under each of its spellings.
    flags: FxHashMap<Text, FlagSpec>,
    operands: OperandRoles,
    /// The flags that give the operands other roles, as `-e` does for `grep`.
    operands_by_flag: Vec<(Text, OperandRoles)>,
    /// The operand that the program assumes if none is given, such as `.` for `ls`.
    pub default_operand: Option<Text>,
    traits: Vec<ProgramTrait>,
    /// Why the program's effects can never be known, if that is so.
    pub unknown_reason: Option<Text>,
    /// A filter is safe only if it matches this regex.
    safe_filter: Option<Regex>,
    /// A filter is safe only if it doesn't match this regex.
    unsafe_filter: Option<Regex>,
}

/// One flag of a program.
#[derive(Clone, Debug)]
pub(in crate::engine::parts) struct FlagSpec {
    /// All the ways to write the flag, such as `-o` and `--output`.
    pub spellings: Arc<[Text]>,
    pub roles: ArgumentRoles,
}

/// A property of a program as a whole. The table lists these under `traits`, in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::engine::parts) enum ProgramTrait {
    /// The flags end at the first operand.
    Ordered,
    /// Versions of the program differ on whether the flags end at the first operand. So the value
    /// of a later flag may be an operand too.
    EitherOrder,
    /// `-abc` is one flag, and not short for `-a -b -c`.
    Unclustered,
    /// The first argument is a cluster of flags even without a dash, as in `tar xzf`.
    Bundled,
    /// A flag never takes a value that begins with a dash. Such a word is the next flag.
    Loose,
    /// Every argument is plain data, as for `echo`.
    Inert,
    /// The arguments are a conditional expression, as for `test`.
    Test,
    /// The program may be given flags that its entry doesn't list.
    Open,
    /// The program always goes down into folders.
    Recursive,
    /// The program skips dotfiles when it goes down into folders.
    SkipsHidden,
    /// The program shows no file's content, so `find` or `xargs` may give it any paths.
    Discreet,
    /// The program adds words from its input to the command that it runs, as `xargs` does.
    Supplies,
    /// The program is built into the shell, so what it runs or assigns affects the shell itself.
    Builtin,
    /// The program is a shell, which runs its input as a script if it has no operand.
    Shell,
    /// The program applies a patch, whose text is its operand or else its input.
    Patches,
    /// The program ends the shell.
    Exits,
    /// The program leaves the body of a loop, as `break` and `continue` do.
    Jumps,
}

/// An entry as it is written in the TOML file. What it leaves out is inherited.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawEntry {
    /// The name of the entry to inherit from.
    pub like: Option<Text>,
    operands: Option<OperandRoles>,
    /// For each set of roles, the flags that have it, written as in `-a|--all -l`.
    #[serde(default)]
    flags: BTreeMap<ArgumentRoles, String>,
    /// For each list of flags, the roles that the operands have if one of those flags is given.
    when: Option<BTreeMap<String, OperandRoles>>,
    default: Option<Text>,
    traits: Option<Vec<ProgramTrait>>,
    unknown: Option<Text>,
    #[serde(rename = "safe")]
    safe_filter: Option<String>,
    #[serde(rename = "unsafe")]
    unsafe_filter: Option<String>,
}

impl ProgramEntry {
    /// Builds an entry from what is written in `raw`, on top of the entry that it inherits from.
    pub(super) fn new(
        name: &str,
        raw: RawEntry,
        base: Option<&Self>,
    ) -> Result<Self, ProgramEntryError> {
        let mut entry = base.cloned().unwrap_or_default();
        entry.names.insert(0, name.into());
        entry.flags.extend(parse_flags(&raw.flags)?);

        if let Some(when) = raw.when {
            entry.operands_by_flag.clear();
            for (flags, operands) in &when {
                for flag in flags.split_whitespace() {
                    entry.operands_by_flag.push((flag.into(), operands.clone()));
                }
            }
        }
        for (flag, _) in &entry.operands_by_flag {
            if entry.flag(flag).is_none() {
                return Err(ProgramEntryError::UnknownWhenFlag(flag.clone()));
            }
        }

        if let Some(regex) = raw.safe_filter {
            entry.safe_filter = Some(Regex::new(&regex)?);
        }
        if let Some(regex) = raw.unsafe_filter {
            entry.unsafe_filter = Some(Regex::new(&regex)?);
        }
        entry.operands = raw.operands.unwrap_or(entry.operands);
        entry.traits = raw.traits.unwrap_or(entry.traits);

        // An empty text cancels the inherited one.
        let is_set = |text: &Text| !text.is_empty();
        entry.default_operand = raw.default.or(entry.default_operand).filter(is_set);
        entry.unknown_reason = raw.unknown.or(entry.unknown_reason).filter(is_set);

        let takes_filter = entry.operands.has(ArgRole::Filter)
            || entry.operands_by_flag.iter().any(|(_, operands)| operands.has(ArgRole::Filter))
            || raw.flags.keys().any(|roles| roles.has(ArgRole::Filter));
        if takes_filter && entry.safe_filter.is_none() && entry.unsafe_filter.is_none() {
            return Err(ProgramEntryError::UncheckedFilter);
        }
        Ok(entry)
    }

    /// Returns what is assumed about a program or subcommand that has no entry.
    pub fn unlisted() -> &'static Self {
        static UNLISTED: LazyLock<ProgramEntry> = LazyLock::new(|| ProgramEntry {
            operands: OperandRoles::repeating(ArgRole::Argument),
            traits: vec![ProgramTrait::Open],
            ..ProgramEntry::default()
        });
        &UNLISTED
    }

    /// Creates the stand-in for a built-in entry that can't be parsed. Every use of it is unknown.
    pub(super) fn unreadable() -> Self {
        let unknown_reason = Some("has an entry that can't be read".into());
        Self { unknown_reason, ..Self::unlisted().clone() }
    }

    pub fn has_trait(&self, wanted: ProgramTrait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn flag(&self, spelling: &str) -> Option<&FlagSpec> {
        self.flags.get(spelling)
    }

    /// Returns the flag that `abbreviation` is short for. Of several, it returns the first in
    /// alphabetical order.
    pub fn flag_with_prefix(&self, abbreviation: &str) -> Option<&FlagSpec> {
        let candidates = self.flags.iter().filter(|(name, _)| name.starts_with(abbreviation));
        candidates.min_by_key(|(name, _)| *name).map(|(_, flag)| flag)
    }

    /// Returns the roles that the operands have when the program is given these flags.
    pub fn operand_roles(&self, given_flags: &[Text]) -> &OperandRoles {
        match self.operands_by_flag.iter().find(|(flag, _)| given_flags.contains(flag)) {
            Some((_, operands)) => operands,
            None => &self.operands,
        }
    }

    /// Whether this is a builtin such as `export`, whose `NAME=VALUE` arguments the shell expands
    /// as it does assignments.
    pub fn is_declaration_builtin(&self) -> bool {
        self.has_trait(ProgramTrait::Builtin) && self.operands.has(ArgRole::Assign)
    }

    /// Whether `filter`, such as a `sed` script, only turns the program's input into output, and
    /// neither touches files nor runs programs.
    pub fn is_safe_filter(&self, filter: &str) -> bool {
        filter.len() <= MAX_FILTER_BYTES
            && self.safe_filter.as_ref().is_none_or(|regex| regex.is_match(filter))
            && self.unsafe_filter.as_ref().is_none_or(|regex| !regex.is_match(filter))
    }
}

/// Turns the `flags` of a [`RawEntry`] into a map from each spelling to its flag.
fn parse_flags(
    lists: &BTreeMap<ArgumentRoles, String>,
) -> Result<FxHashMap<Text, FlagSpec>, ProgramEntryError> {
    let mut flags = FxHashMap::default();
    for (roles, list) in lists {
        for written_flag in list.split_whitespace() {
            let spellings: Arc<[Text]> = written_flag.split('|').map(Text::from).collect();
            for spelling in spellings.iter() {
                // This catches `-a | --all` and `-a, --all`. A lone comma is an operator of `find`.
                if spelling.is_empty() || (spelling.len() > 1 && spelling.contains(',')) {
                    return Err(ProgramEntryError::MalformedFlags(list.clone()));
                }

                let flag = FlagSpec { spellings: Arc::clone(&spellings), roles: *roles };
                if flags.insert(spelling.clone(), flag).is_some() {
                    return Err(ProgramEntryError::DuplicateFlag(spelling.clone()));
                }
            }
        }
    }
    Ok(flags)
}
