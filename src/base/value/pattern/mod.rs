//! Globs and folders: the right-hand side of `matches`, `imatches` and `under` in a policy.
//!
//! A [`Pattern`] is built in three layers.
//!
//! - [`braces`] expands `{a,b}` first. Each resulting glob is an *alternative* of the pattern.
//! - [`path_glob`] splits an alternative at its slashes, and handles `~`, `..` and `**`.
//! - [`name`] matches `*`, `?` and `[a-z]` against one component of a path, or against a text.
//!
//! [`sequence`] has the wildcard algorithms that the last two share, and [`bigrams`] has a filter
//! that rules out most patterns before they are tried. [`compare`] relates two patterns, for the
//! analyses. [`extent`] relates a pattern to all the paths that an operand such as `src/*.rs` can
//! stand for.

mod bigrams;
mod braces;
mod compare;
mod error;
mod extent;
mod name;
mod path_glob;
mod sequence;

use smallvec::{SmallVec, smallvec};

use super::Truth;
use super::path::{BaseDirs, is_under};
use bigrams::BigramSet;
pub(crate) use bigrams::MatchInput;
pub(crate) use braces::expand as expand_braces;
pub(crate) use error::PatternError;
pub(crate) use extent::{Dotfiles, Extent};
use name::NamePattern;
pub(crate) use name::{escape, has_wildcard, unescape};
use path_glob::{GlobAnchor, PathGlob, parent};

/// A set of texts or of paths.
///
/// Matching allocates nothing. At worst, it takes time in proportion to the length of the pattern
/// times the length of the input.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern {
    alternatives: Alternatives,
    ignore_case: bool,
}

/// The globs to which a pattern's braces expand. The pattern matches if any of them does.
#[derive(Clone, Debug, PartialEq)]
enum Alternatives {
    Texts(Box<[TextGlob]>),
    Paths(SmallVec<[PathGlob; 1]>),
}

/// A glob over any text, without braces.
#[derive(Clone, Debug, PartialEq)]
struct TextGlob {
    /// The bigrams that every matching text contains.
    bigrams: BigramSet,
    name: NamePattern,
}

impl Pattern {
    /// Parses a glob over paths, in which `*` stops at a `/`.
    pub fn parse_path_glob(text: &str, ignore_case: bool) -> Result<Self, PatternError> {
        let expanded = braces::expand(text)?;
        let globs = expanded.iter().map(|glob| PathGlob::parse(glob)).collect::<Result<_, _>>()?;
        Ok(Self { alternatives: Alternatives::Paths(globs), ignore_case })
    }

    /// Parses a glob over any text, in which `/` is an ordinary character.
    pub fn parse_text_glob(text: &str, ignore_case: bool) -> Result<Self, PatternError> {
        let expanded = braces::expand(text)?;
        let mut globs = Vec::with_capacity(expanded.len());
        for glob in &expanded {
            let name = NamePattern::parse_strict(glob)?;
            globs.push(TextGlob { bigrams: name.tokens().bigrams(), name });
        }

        Ok(Self { alternatives: Alternatives::Texts(globs.into()), ignore_case })
    }

    /// Builds the pattern for a folder and everything in it. No character of `text` is a wildcard.
    pub fn parse_folder(text: &str) -> Result<Self, PatternError> {
        let glob = PathGlob::for_folder(text)?;
        Ok(Self { alternatives: Alternatives::Paths(smallvec![glob]), ignore_case: false })
    }

    /// Whether the pattern matches `input`, which must be resolved if it is a path.
    ///
    /// The result is unknown only if it depends on a base folder that `bases` lacks.
    pub fn matches(&self, input: &MatchInput<'_>, bases: BaseDirs<'_>) -> Truth {
        match &self.alternatives {
            Alternatives::Texts(globs) => {
                let mut candidates = globs.iter().filter(|glob| input.may_contain(glob.bigrams));
                candidates.any(|glob| glob.name.matches(input.text, self.ignore_case)).into()
            }
            Alternatives::Paths(globs) => {
                let candidates = globs.iter().filter(|glob| input.may_contain(glob.bigrams));
                any_true(candidates.map(|glob| glob.matches(input.text, bases, self.ignore_case)))
            }
        }
    }

    /// Returns the number of globs to which the braces expand.
    pub fn alternative_count(&self) -> usize {
        match &self.alternatives {
            Alternatives::Texts(globs) => globs.len(),
            Alternatives::Paths(globs) => globs.len(),
        }
    }

    /// Returns a resolved folder, other than the root, that holds every matching path. For example,
    /// `/a/{b,c}/*` gives `/a`.
    pub fn literal_folder(&self) -> Option<&str> {
        let Alternatives::Paths(globs) = &self.alternatives else { return None };
        if self.ignore_case || globs.iter().any(|glob| glob.anchor != GlobAnchor::Root) {
            return None;
        }

        let mut folder = globs.first()?.prefix.as_str();
        while !globs.iter().all(|glob| is_under(&glob.prefix, folder)) {
            folder = parent(folder);
        }
        if folder.is_empty() { None } else { Some(folder) }
    }
}

/// Whether `glob` matches `name` in some letter case. A glob that can't be parsed may match
/// anything.
pub(crate) fn may_match(glob: &str, name: &str) -> bool {
    match Pattern::parse_text_glob(glob, true) {
        Ok(pattern) => pattern.matches(&MatchInput::new(name), BaseDirs::default()) == Truth::True,
        Err(_) => true,
    }
}

/// Computes the three-valued `or` of `truths`, and stops at the first that is true.
#[inline]
fn any_true(truths: impl Iterator<Item = Truth>) -> Truth {
    let mut result = Truth::False;
    for truth in truths {
        if truth == Truth::True {
            return Truth::True;
        }
        result = result.max(truth);
    }
    result
}

#[cfg(test)]
mod tests;
