//! The paths that one operand names: a single path, or all that a glob or a recursive operation
//! could reach.
//!
//! A [`PathSet`] may hold more paths than a program would really touch, but never fewer. Where
//! shells or programs disagree about a glob, the set covers every reading.

use super::{Extent, Part, PartKind};
use crate::base::value::pattern::{self, Dotfiles, has_wildcard, unescape};
use crate::base::value::{Text, Value, path};

const MAX_NAME_BYTES: usize = 255;
const MAX_GLOB_LEVELS: usize = 64;

/// A resolved path, and the paths at or under it that are meant.
#[derive(Clone, Debug)]
pub(super) struct PathSet {
    pub root: Text,
    pub extent: Extent,
}

/// Why the paths that an operand names can't be worked out.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum PathSetError {
    #[error("the path is not known")]
    UnknownPath,
    #[error("the path is relative, and the folder that it starts from is not known")]
    UnknownCwd,
    #[error("`~` is not known")]
    UnknownHome,
    #[error("the glob has too many levels")]
    TooManyLevels,
    #[error("a name in the glob is too long")]
    NameTooLong,
    #[error("`..` follows `**`")]
    ParentAfterAnyDepth,
    #[error("in some shells the glob matches `..`")]
    MayMatchParent,
}

impl PathSet {
    /// Creates the set that holds just the resolved `path`.
    pub fn single(path: Text) -> Self {
        Self { root: path, extent: Extent::default() }
    }

    /// Creates the set for a path in which `~` and wildcards are ordinary characters.
    pub fn from_literal(text: &str, cwd: Option<&str>) -> Result<Self, PathSetError> {
        let base = if text.starts_with('/') { "" } else { cwd.ok_or(PathSetError::UnknownCwd)? };
        Ok(Self::single(path::join(base, text)))
    }

    /// Creates the set of paths that a shell's `glob` can match.
    pub fn from_glob(glob: &str, cwd: Option<&str>) -> Result<Self, PathSetError> {
        let start = if glob.starts_with('/') { "/" } else { "" };
        Self::from_literal(start, cwd)?.join_glob(glob, Dotfiles::Skipped)
    }

    /// Returns the paths that `glob` can match when it starts from a path of this set.
    pub fn join_glob(mut self, glob: &str, dotfiles: Dotfiles) -> Result<Self, PathSetError> {
        if glob.matches('/').count() > MAX_GLOB_LEVELS {
            return Err(PathSetError::TooManyLevels);
        }

        let mut names = glob.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        while let Some(name) = names.next() {
            if name.len() > MAX_NAME_BYTES {
                return Err(PathSetError::NameTooLong);
            }

            if self.extent.is_root_only() && !has_wildcard(name) {
                // The names before the first wildcard belong to the root.
                self.root = path::join(&self.root, &unescape(name));
            } else if name == ".." {
                if !self.extent.pop_name() {
                    return Err(PathSetError::ParentAfterAnyDepth);
                }
            } else if name == "**" {
                self.extent = self.extent.then_any_depth(dotfiles);
                // A final `**` matches what is in the folder, and not the folder itself.
                if names.peek().is_none() {
                    self.extent = self.extent.then_name("*", dotfiles);
                }
            } else if dotfiles == Dotfiles::Skipped && may_match_parent(name) {
                return Err(PathSetError::MayMatchParent);
            } else {
                // A leading class may match a dot, even if it is widened to `*`.
                let dotfiles = if name.starts_with('[') { Dotfiles::Included } else { dotfiles };
                self.extent = self.extent.then_name(&widen_unportable_class(name), dotfiles);
            }
        }
        Ok(self)
    }

    /// Returns these paths together with everything under them.
    pub fn with_descendants(&self, dotfiles: Dotfiles) -> Self {
        Self { root: self.root.clone(), extent: self.extent.clone().then_any_depth(dotfiles) }
    }

    /// Returns the files, at any depth under these paths, that a search's `filter` selects, as in
    /// `rg -g '*.rs'`. Only the last component of the filter narrows them, and it can select
    /// dotfiles.
    pub fn descendants_matching(&self, filter: &str) -> Vec<Self> {
        let alternatives = pattern::expand_braces(filter).unwrap_or_else(|_| ["*".into()].into());

        let mut sets = Vec::new();
        for alternative in &alternatives {
            let name = match alternative.rsplit('/').next() {
                Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) => name,
                _ => "*",
            };

            let Self { root, extent } = self.with_descendants(Dotfiles::Included);
            let extent = extent.then_name(&widen_unportable_class(name), Dotfiles::Included);
            sets.push(Self { root, extent });

            // The reason for this second set is given at `without_recursion`.
            if is_specific_name(name)
                && let Ok(direct_children) = self.clone().join_glob(name, Dotfiles::Included)
            {
                sets.push(direct_children);
            }
        }
        sets
    }

    /// Creates the part that reads, writes or deletes these paths.
    pub fn into_part(self, kind: PartKind) -> Part {
        let recursive = self.extent.is_recursive();
        let extent = if self.extent.is_root_only() { None } else { Some(Box::new(self.extent)) };
        Part { extent, recursive, ..Part::new(kind, Value::Text(self.root)) }
    }
}

/// Returns `glob` without its `**` components, if it searches recursively for a specific name.
///
/// A rule may excuse a recursive operation for the names that it meets by chance, but not for a
/// name that it asks for. So `**/.env` is also judged as `.env`, which is not recursive.
pub(super) fn without_recursion(glob: &str) -> Option<String> {
    if !glob.contains("**/") || !glob.rsplit('/').next().is_some_and(is_specific_name) {
        return None;
    }

    let names: Vec<_> = glob.split('/').filter(|name| *name != "**").collect();
    Some(names.join("/"))
}

/// Whether a glob asks for particular names, as `.env*` does and `*.rs` does not.
fn is_specific_name(name: &str) -> bool {
    !name.starts_with('*') && !matches!(name, "" | "." | "..")
}

/// Whether a glob such as `.*` matches `..`, as it does in some shells.
fn may_match_parent(name: &str) -> bool {
    name.starts_with('.') && pattern::may_match(name, "..")
}

/// Replaces a character class that isn't portable, and all that follows it, by `*`.
///
/// Shells, programs and locales agree on plain classes such as `[abc]`. They differ on negated and
/// named classes, and on backslashes.
fn widen_unportable_class(name: &str) -> Text {
    const UNPORTABLE: [&str; 6] = ["[!", "[^", "[:", "[=", "[.", "\\"];

    let Some(bracket) = name.find('[') else { return name.into() };
    if !UNPORTABLE.iter().any(|syntax| name.contains(syntax)) {
        return name.into();
    }

    if !name[..bracket].ends_with('\\') {
        Text::from_iter([&name[..bracket], "*"])
    } else if has_wildcard(name) {
        // The first bracket may be escaped, so only the text before any backslash is certain.
        let backslash = name.find('\\').unwrap_or(0);
        Text::from_iter([&name[..backslash], "*"])
    } else {
        name.into()
    }
}
