//! The roles that the program table can give to a flag or an operand.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::error::ProgramEntryError;

/// What a flag or an operand means to a program. The table writes the names in kebab case.
///
/// The order matters: the roles from [`ArgRole::Text`] on are those that take a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::engine::parts) enum ArgRole {
    // The roles of flags that take no value.
    /// The flag has no effect on what the program touches.
    Plain,
    /// Like `Plain`, but the flag may have a value attached, as in `--color=always`.
    Optional,
    /// The flag makes each operand stand for everything under it.
    Recursive,
    /// The flag includes the dotfiles that the program would otherwise skip.
    Hidden,
    /// The flag makes a recursive operation follow symbolic links.
    Follow,
    /// The flag makes the program write the operands that it reads, as in `sed -i`.
    InPlace,
    /// The flag makes the program write a copy of each operand, named with the attached suffix.
    Backup,
    /// The flag cancels the narrowing by `Include`, as `-o` does for `find`.
    Widen,
    /// The flag negates the next one. That cancels the narrowing by `Include`, unless the next flag
    /// has just the role `Text`.
    Negate,
    /// The flag deletes what a search finds, as in `find -delete`.
    DeleteFound,
    /// The flag runs the words up to `;` or `+` on what a search finds, as in `find -exec`.
    Each,
    /// Together with `Each`: the command runs in a folder that isn't known, as with `-execdir`.
    Elsewhere,
    /// The effect of the flag can't be known.
    Unknown,

    // The roles of operands, and of flags that take a value.
    /// The value is data, but it must be known.
    Text,
    /// The value is data, and may be anything, such as a commit message.
    Message,
    /// The value is a path of which the program shows only names and sizes.
    List,
    Read,
    Write,
    Delete,
    /// The program reads the path and everything under it.
    ReadTree,
    /// The program writes the path and everything under it.
    WriteTree,
    /// The program deletes the path and everything under it.
    DeleteTree,
    /// The value is a file, or a folder whose files are read one level deep, as for `diff`. A value
    /// that the entry's `safe` regex matches is taken to be a file.
    Compare,
    /// The value is where the other operands are put: either a new name or a folder.
    Destination,
    /// The value is a git pathspec: a path, a glob that the program expands, or `REVISION:PATH`.
    Pathspec,
    /// The meaning of the value isn't known. It counts as read if it looks like a path, and as
    /// fetched if it looks like a URL.
    Argument,
    /// The value is a URL that is fetched.
    Fetch,
    /// If the value is a URL or `HOST:PATH`, it is fetched, and its other roles don't apply.
    Remote,
    /// The value is data, or it names a file to send, as `@PATH` does for `curl`.
    Upload,
    /// The value is the folder that the program works in, as for `git -C`.
    Folder,
    /// The value is the folder that the shell moves to.
    ChangeFolder,
    Subcommand,
    /// The value is a program to run, and all the later words are its arguments.
    Command,
    /// The value is a script for bash.
    Script,
    /// The value is a script for a shell that may not be bash.
    PosixScript,
    /// The value is `NAME=VALUE`.
    Assign,
    /// The value is the name of a variable that the program sets.
    Variable,
    /// The value is in the program's own language, such as a `sed` script. The entry's `safe` and
    /// `unsafe` regexes decide whether it is harmless.
    Filter,
    /// The value is code, or the name of a program, and so can do anything.
    Code,
    /// The value is a glob that narrows a recursive operation to some names.
    Include,
    /// The value is a glob that leaves some names out. If it comes before every `Include`, all
    /// other names are included, as they are by `grep`.
    Exclude,
    /// The value is a text that is replaced by input in the command that is run, as for `xargs -I`.
    Placeholder,
    /// Together with another role: the flag takes a name before its value, as in `jq --arg`.
    Pair,
}

/// A set of roles, with one bit for each. The table writes it with spaces between the names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(in crate::engine::parts) struct ArgumentRoles(u64);

/// The roles of a program's operands, by position.
///
/// The table writes them as a list, in which one item may end in `...` to stand for any number of
/// operands. For example, a program that copies files has `["read", "read...", "destination"]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(in crate::engine::parts) struct OperandRoles {
    /// The items before the one that repeats.
    leading: Vec<ArgumentRoles>,
    repeated: Option<ArgumentRoles>,
    /// The item after the one that repeats.
    last: Option<ArgumentRoles>,
}

impl ArgumentRoles {
    pub fn has(self, role: ArgRole) -> bool {
        self.0 & Self::from(role).0 != 0
    }

    pub fn has_any(self, roles: &[ArgRole]) -> bool {
        roles.iter().any(|role| self.has(*role))
    }

    /// Whether `role` is the only role in the set.
    pub fn is_only(self, role: ArgRole) -> bool {
        self == role.into()
    }

    /// Returns the union with another role or set.
    pub fn with(self, other: impl Into<Self>) -> Self {
        Self(self.0 | other.into().0)
    }

    /// Whether any of the roles takes a value. Those roles have the highest bits.
    pub fn takes_value(self) -> bool {
        self.0 >= Self::from(ArgRole::Text).0
    }

    /// Parses the names of one or more roles.
    fn parse(text: &str) -> Result<Self, Error> {
        let parse_role = |name| ArgRole::deserialize(StrDeserializer::<Error>::new(name));

        let mut names = text.split_whitespace();
        let mut roles = Self::from(parse_role(names.next().unwrap_or(""))?);
        for name in names {
            roles = roles.with(parse_role(name)?);
        }
        Ok(roles)
    }
}

impl From<ArgRole> for ArgumentRoles {
    fn from(role: ArgRole) -> Self {
        Self(1 << role as u8)
    }
}

impl TryFrom<String> for ArgumentRoles {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Self::parse(&text)
    }
}

impl OperandRoles {
    /// Gives the same roles to any number of operands.
    pub fn repeating(roles: impl Into<ArgumentRoles>) -> Self {
        Self { repeated: Some(roles.into()), ..Self::default() }
    }

    /// Returns the roles that the operand at `index` has if it is not the last one.
    pub fn non_final(&self, index: usize) -> Option<ArgumentRoles> {
        self.leading.get(index).copied().or(self.repeated)
    }

    /// Returns the roles of the operand at `index`, out of `count` operands.
    ///
    /// `may_shift` says that this operand, or one before it, may expand to several words, as a glob
    /// does. The operand may then really be at a later position, so it gets those roles too.
    pub fn for_operand(
        &self,
        index: usize,
        count: usize,
        may_shift: bool,
    ) -> Option<ArgumentRoles> {
        // The leading items and one repeat are filled before the last item is.
        let is_last = index + 1 == count && (index > self.leading.len() || may_shift);
        let mut roles = match self.last {
            Some(last) if is_last => last,
            _ => self.non_final(index)?,
        };

        if may_shift && (index < self.leading.len() || !is_last) {
            for later in self.leading.iter().skip(index).chain(&self.repeated) {
                roles = roles.with(*later);
            }
        }
        Some(roles)
    }

    /// Whether a leading or repeated operand has `role`.
    pub fn has(&self, role: ArgRole) -> bool {
        self.leading.iter().chain(&self.repeated).any(|roles| roles.has(role))
    }
}

impl TryFrom<Vec<String>> for OperandRoles {
    type Error = ProgramEntryError;

    fn try_from(items: Vec<String>) -> Result<Self, ProgramEntryError> {
        let mut operands = Self::default();
        for item in &items {
            let repeats = item.ends_with("...");
            let names = item.strip_suffix("...").unwrap_or(item);
            let roles = ArgumentRoles::parse(names)?;
            if !roles.takes_value() {
                return Err(ProgramEntryError::FlagRoleOnOperand(names.to_owned()));
            }

            match (repeats, operands.repeated, operands.last) {
                (false, None, _) => operands.leading.push(roles),
                (true, None, _) => operands.repeated = Some(roles),
                (false, Some(_), None) => operands.last = Some(roles),
                _ => return Err(ProgramEntryError::TooManyAfterRepeat),
            }
        }
        Ok(operands)
    }
}
