//! What a flag or an operand can mean.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::engine::parts) enum Role {
    // Flags that take no value.
    /// Changes nothing that a part tells of.
    Plain,
    /// Likewise, with a value only if it is attached.
    Optional,
    /// Makes the operands stand for all that lies under them.
    Recursive,
    /// Takes in the hidden files that the program would skip.
    Hidden,
    /// Makes a recursive operation go on through symbolic links.
    Follow,
    /// Writes the operands that are read.
    InPlace,
    /// Writes a copy of each operand too, named with the attached suffix.
    Backup,
    /// Undoes the narrowing of `include`.
    Widen,
    /// Negates what follows, and so undoes `include`, unless that is a flag that takes `text`.
    Negate,
    /// Deletes what a search finds.
    DeleteFound,
    /// Runs the words up to `;` or `+` on what a search finds.
    Each,
    /// With `each`: does so in a folder that isn't known.
    Elsewhere,
    /// Does what can't be known.
    Unknown,

    // Operands, and flags that take a value.
    /// Data, which must be known.
    Text,
    /// Data, which may be anything.
    Message,
    /// A path of which only names and sizes are shown.
    List,
    Read,
    Write,
    Delete,
    ReadTree,
    WriteTree,
    DeleteTree,
    /// A file or, unless the entry's `safe` takes it, a folder whose own files are read.
    Compare,
    /// Where the other operands are put: a new name, or a folder.
    Destination,
    /// A path, a glob that the program expands, or `REVISION:PATH`.
    Pathspec,
    /// A word of unknown meaning, which is read or fetched if it looks like a path or a URL.
    Argument,
    Fetch,
    /// Fetched in place of its other roles, if it is a URL or `HOST:PATH`.
    Remote,
    /// Data, or `@PATH`.
    Upload,
    /// The folder that the program works in.
    Folder,
    /// The folder that the shell moves to.
    ChangeFolder,
    Subcommand,
    /// The first word of a command, to which the rest belong.
    Command,
    /// Text for bash.
    Script,
    /// Text for a shell that may not be bash.
    PosixScript,
    /// `NAME=VALUE`.
    Assign,
    /// The name of a variable that is set.
    Variable,
    /// Text in the program's own language, which the entry's `safe` and `unsafe` sort.
    Filter,
    /// Code, or the name of a program, that can do anything.
    Code,
    /// A glob that narrows a recursive operation to some names.
    Include,
    /// A glob that leaves names out. Coming first, it undoes `include`.
    Exclude,
    /// Text that the wrapped command has replaced by what is read from the input.
    Placeholder,
    /// With another role: the flag takes a name before its value.
    Pair,
}

/// A set of roles, written with spaces between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(in crate::engine::parts) struct Roles(u64);

/// The roles of a program's operands, in order. One may end in `...`, and takes any number.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(in crate::engine::parts) struct Slots {
    first: Vec<Roles>,
    repeated: Option<Roles>,
    last: Option<Roles>,
}

impl Roles {
    pub fn has(self, role: Role) -> bool {
        self.0 & Self::from(role).0 != 0
    }

    pub fn with(self, other: impl Into<Self>) -> Self {
        Self(self.0 | other.into().0)
    }

    pub fn takes_value(self) -> bool {
        self.0 >= Self::from(Role::Text).0
    }
}

impl From<Role> for Roles {
    fn from(role: Role) -> Self {
        Self(1 << role as u8)
    }
}

impl TryFrom<String> for Roles {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let role = |name| Role::deserialize(StrDeserializer::<Error>::new(name));
        let mut names = text.split_whitespace();
        let first = Self::from(role(names.next().unwrap_or(""))?);
        names.try_fold(first, |roles, name| Ok(roles.with(role(name)?)))
    }
}

impl Slots {
    pub fn repeating(roles: impl Into<Roles>) -> Self {
        Self { repeated: Some(roles.into()), ..Self::default() }
    }

    /// The roles of the operand at `index`, if more follow it.
    pub fn at(&self, index: usize) -> Option<Roles> {
        self.first.get(index).copied().or(self.repeated)
    }

    /// The roles of the operand at `index` of `count`. `shifts` says that a glob before it, or
    /// the operand itself, may be several words.
    pub fn of(&self, index: usize, count: usize, shifts: bool) -> Option<Roles> {
        let is_last = index + 1 == count && (index > self.first.len() || shifts);
        let mut roles = self.last.filter(|_| is_last).or(self.at(index))?;
        if shifts && (index < self.first.len() || !is_last) {
            let later = self.first.iter().skip(index).chain(&self.repeated);
            roles = later.fold(roles, |roles, later| roles.with(*later));
        }
        Some(roles)
    }

    pub fn has(&self, role: Role) -> bool {
        self.first.iter().chain(&self.repeated).any(|roles| roles.has(role))
    }
}

impl TryFrom<Vec<String>> for Slots {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let mut slots = Self::default();
        for text in written {
            let (names, repeats) = text.strip_suffix("...").map_or((&*text, false), |n| (n, true));
            let roles = Roles::try_from(names.to_owned()).map_err(|error| error.to_string())?;
            match (repeats, slots.repeated, slots.last) {
                _ if !roles.takes_value() => {
                    return Err(format!("`{names}` is a role of flags only"));
                }
                (false, None, _) => slots.first.push(roles),
                (true, None, _) => slots.repeated = Some(roles),
                (false, Some(_), None) => slots.last = Some(roles),
                _ => return Err("only one operand, which doesn't repeat, can follow `...`".into()),
            }
        }
        Ok(slots)
    }
}
