//! Compares patterns with each other, and makes up examples of them, for the offline analyses.
//!
//! The comparisons are conservative: `true` is certain, and `false` may only mean that the test
//! can't tell. They expect patterns with a single alternative, as [`Pattern::alternatives`] returns
//! them, and are `false` for any other.

use std::hash::{Hash, Hasher};

use smallvec::smallvec;

use super::name::NamePattern;
use super::path_glob::{GlobAnchor, GlobSegment, PathGlob, strip_folder};
use super::{Alternatives, MatchInput, Pattern};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Text, Truth};

impl Pattern {
    /// Splits the pattern into one pattern for each glob to which its braces expand.
    pub fn alternatives(&self) -> Vec<Self> {
        let to_pattern = |alternatives| Self { alternatives, ignore_case: self.ignore_case };
        match &self.alternatives {
            Alternatives::Texts(globs) => globs
                .iter()
                .map(|glob| to_pattern(Alternatives::Texts(Box::new([glob.clone()]))))
                .collect(),
            Alternatives::Paths(globs) => globs
                .iter()
                .map(|glob| to_pattern(Alternatives::Paths(smallvec![glob.clone()])))
                .collect(),
        }
    }

    /// Whether `other` matches everything that this pattern matches, whatever the base folders are.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        let ignore_case = other.ignore_case;
        if self.ignore_case && !ignore_case {
            return false;
        }
        if let (Some(inner), Some(outer)) = (self.only_text_glob(), other.only_text_glob()) {
            return inner == outer || outer.tokens().covers(inner.tokens(), ignore_case);
        }

        let Some((inner, outer)) = self.path_globs_with_same_base(other) else { return false };
        if inner.prefix == outer.prefix && inner.segments == outer.segments {
            return true;
        }

        // `/a/b/*/*.rs` is within `/a/**/*.rs`: it starts under `/a`, and ends in the same way.
        let [GlobSegment::AnyDepth, outer_ending @ ..] = &*outer.segments else { return false };
        strip_folder(&inner.prefix, &outer.prefix, ignore_case).is_some()
            && inner.segments.ends_with(outer_ending)
    }

    /// Whether nothing matches both patterns.
    pub fn is_disjoint_from(&self, other: &Self) -> bool {
        let ignore_case = self.ignore_case || other.ignore_case;
        if let (Some(left), Some(right)) = (self.only_text_glob(), other.only_text_glob()) {
            return !left.tokens().overlaps(right.tokens(), ignore_case);
        }

        // Two globs are disjoint if neither starts inside the folder where the other starts.
        let Some((left, right)) = self.path_globs_with_same_base(other) else { return false };
        strip_folder(&left.prefix, &right.prefix, ignore_case).is_none()
            && strip_folder(&right.prefix, &left.prefix, ignore_case).is_none()
    }

    /// Makes up a text or a path that the pattern matches, with `depth` folders for each `**`.
    pub fn example(&self, bases: BaseDirs<'_>, depth: usize) -> Option<Text> {
        let guess = match self.only_path_glob() {
            Some(glob) => sample_path(glob, bases, depth)?,
            None => self.only_text_glob()?.tokens().sample("x")?,
        };

        let is_match = self.matches(&MatchInput::new(&guess), bases) == Truth::True;
        if is_match { Some(guess) } else { None }
    }

    /// Returns the path glob of each pattern, if both start from the same folder.
    fn path_globs_with_same_base<'a>(
        &'a self,
        other: &'a Self,
    ) -> Option<(&'a PathGlob, &'a PathGlob)> {
        let left = self.only_path_glob()?;
        let right = other.only_path_glob()?;

        // Going up from the root stays at the root.
        let has_same_base = left.anchor == right.anchor
            && (left.anchor == GlobAnchor::Root || left.levels_up == right.levels_up);
        if has_same_base { Some((left, right)) } else { None }
    }

    fn only_path_glob(&self) -> Option<&PathGlob> {
        match &self.alternatives {
            Alternatives::Paths(globs) if globs.len() == 1 => globs.first(),
            _ => None,
        }
    }

    fn only_text_glob(&self) -> Option<&NamePattern> {
        match &self.alternatives {
            Alternatives::Texts(globs) if globs.len() == 1 => globs.first().map(|glob| &glob.name),
            _ => None,
        }
    }
}

/// Makes up a path that probably matches `glob`, with `depth` folders for each `**`.
fn sample_path(glob: &PathGlob, bases: BaseDirs<'_>, depth: usize) -> Option<Text> {
    let mut sample = path::join(glob.base_folder(bases)?, &glob.prefix);
    for segment in &glob.segments {
        sample = match segment {
            GlobSegment::Name(name) => path::join(&sample, &name.tokens().sample("x")?),
            GlobSegment::AnyDepth => path::join(&sample, &"x/".repeat(depth)),
        };
    }
    Some(sample)
}

impl Eq for Pattern {}

/// Only the text of a single alternative is hashed. Equal patterns still have equal hashes, and the
/// analyses split a pattern into its alternatives before they use it as a key.
impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let path_glob = self.only_path_glob();
        path_glob.map(|glob| &glob.prefix).hash(state);

        let segments = path_glob.into_iter().flat_map(|glob| &glob.segments);
        for name in segments.filter_map(GlobSegment::name).chain(self.only_text_glob()) {
            name.text().hash(state);
        }
    }
}
