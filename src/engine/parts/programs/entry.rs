//! What the table says of one program, or of one subcommand.

use std::collections::BTreeMap;
use std::sync::Arc;

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::{Role, Roles, Slots};
use crate::base::value::Text;

#[derive(Clone, Debug, Default)]
pub(in crate::engine::parts) struct Entry {
    /// Its own name, then those of the entries that it is like.
    pub names: Vec<Text>,
    flags: FxHashMap<Text, Flag>,
    operands: Slots,
    /// The operands' roles where a flag is given.
    when: Vec<(Text, Slots)>,
    /// The operand that is assumed where there is none.
    pub default: Option<Text>,
    traits: Vec<Trait>,
    /// Why nothing can be known of what it does, if that is so.
    pub unknown: Option<Text>,
    safe: Option<Regex>,
    unsafe_: Option<Regex>,
}

#[derive(Clone, Debug)]
pub(in crate::engine::parts) struct Flag {
    pub spellings: Arc<[Text]>,
    pub roles: Roles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::engine::parts) enum Trait {
    /// No flag follows an operand.
    Ordered,
    /// Versions differ on whether a flag can follow an operand, so its value may be one too.
    EitherOrder,
    /// `-abc` is one flag.
    Unclustered,
    /// The first word is a cluster of flags, even without its dash.
    Bundled,
    /// A flag takes no value that begins with a dash, which is then a flag itself.
    Loose,
    /// Its words are data, whatever they are.
    Inert,
    /// Its words are the expression of a test.
    Test,
    /// Any flag may be given, as to a program that isn't listed.
    Open,
    /// It always goes down into folders.
    Recursive,
    SkipsHidden,
    /// It shows no content, so may be given paths that aren't known.
    Discreet,
    /// It adds words from its input to the command that it wraps.
    Supplies,
    /// What it wraps or assigns acts on the shell itself.
    Builtin,
    /// It runs its input as a script where it has no operand.
    Shell,
    /// Its operand, or else its input, is the text of a patch that it applies.
    Patches,
    /// It ends the shell.
    Exits,
    /// It leaves the body of a loop.
    Jumps,
}

/// An entry as the table has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    pub like: Option<Text>,
    operands: Option<Slots>,
    #[serde(default)]
    flags: BTreeMap<Roles, String>,
    when: Option<BTreeMap<String, Slots>>,
    default: Option<Text>,
    traits: Option<Vec<Trait>>,
    unknown: Option<Text>,
    safe: Option<String>,
    #[serde(rename = "unsafe")]
    unsafe_: Option<String>,
}

impl Entry {
    /// What is `written`, over whatever `model` says.
    pub(super) fn new(name: &str, written: Written, model: Option<&Self>) -> Result<Self, String> {
        let mut entry = model.cloned().unwrap_or_default();
        entry.names.insert(0, name.into());
        entry.flags.extend(flags(&written.flags)?);
        if let Some(when) = written.when {
            entry.when.clear();
            for (flags, slots) in &when {
                entry
                    .when
                    .extend(flags.split_whitespace().map(|flag| (flag.into(), slots.clone())));
            }
        }
        if let Some((flag, _)) = entry.when.iter().find(|(flag, _)| entry.flag(flag).is_none()) {
            return Err(format!("`when` names `{flag}`, which is not among the flags"));
        }
        let regex = |text: Option<String>| {
            text.map(|text| Regex::new(&text).map_err(|why| format!("bad regex: {why}")))
                .transpose()
        };
        entry.safe = regex(written.safe)?.or(entry.safe);
        entry.unsafe_ = regex(written.unsafe_)?.or(entry.unsafe_);
        entry.operands = written.operands.unwrap_or(entry.operands);
        entry.default = written.default.or(entry.default).filter(|text| !text.is_empty());
        entry.traits = written.traits.unwrap_or(entry.traits);
        entry.unknown = written.unknown.or(entry.unknown).filter(|text| !text.is_empty());
        let filters = entry.operands.has(Role::Filter)
            || entry.when.iter().any(|(_, slots)| slots.has(Role::Filter))
            || written.flags.keys().any(|roles| roles.has(Role::Filter));
        if filters && entry.safe.is_none() && entry.unsafe_.is_none() {
            return Err("a `filter` needs `safe` or `unsafe`, or any text would be trusted".into());
        }
        Ok(entry)
    }

    /// What is assumed of a program or subcommand that isn't listed.
    pub fn unlisted() -> &'static Self {
        static UNLISTED: std::sync::LazyLock<Entry> = std::sync::LazyLock::new(|| Entry {
            operands: Slots::repeating(Role::Argument),
            traits: vec![Trait::Open],
            ..Entry::default()
        });
        &UNLISTED
    }

    pub(super) fn unreadable() -> Self {
        Self { unknown: Some("has an entry that can't be read".into()), ..Self::unlisted().clone() }
    }

    pub fn is(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    pub fn flag(&self, spelling: &str) -> Option<&Flag> {
        self.flags.get(spelling)
    }

    /// The long flag that `start` is most likely short for.
    pub fn abbreviated(&self, start: &str) -> Option<&Flag> {
        let longer = self.flags.iter().filter(|(name, _)| name.starts_with(start));
        longer.min_by_key(|(name, _)| *name).map(|(_, flag)| flag)
    }

    pub fn slots(&self, given: &[Text]) -> &Slots {
        let chosen = self.when.iter().find(|(flag, _)| given.contains(flag));
        chosen.map_or(&self.operands, |(_, slots)| slots)
    }

    /// Whether the shell treats its `NAME=VALUE` words as assignments.
    pub fn declares(&self) -> bool {
        self.is(Trait::Builtin) && self.operands.has(Role::Assign)
    }

    /// Whether `filter` does nothing but turn the program's input into output.
    pub fn is_safe(&self, filter: &str) -> bool {
        const LONGEST_FILTER: usize = 4096;
        filter.len() <= LONGEST_FILTER
            && self.safe.as_ref().is_none_or(|safe| safe.is_match(filter))
            && self.unsafe_.as_ref().is_none_or(|unsafe_| !unsafe_.is_match(filter))
    }
}

/// Each flag under each of its spellings.
fn flags(written: &BTreeMap<Roles, String>) -> Result<FxHashMap<Text, Flag>, String> {
    let mut flags = FxHashMap::default();
    for (roles, listed) in written {
        for flag in listed.split_whitespace() {
            let spellings: Arc<[Text]> = flag.split('|').map(Text::from).collect();
            for name in spellings.iter() {
                let flag = Flag { spellings: Arc::clone(&spellings), roles: *roles };
                if name.is_empty() || (name.len() > 1 && name.contains(',')) {
                    return Err(format!("`{listed}` is not flags written as in `-a|--all -l`"));
                } else if flags.insert(name.clone(), flag).is_some() {
                    return Err(format!("`{name}` is listed twice; give all its roles in one key"));
                }
            }
        }
    }
    Ok(flags)
}
