//! A glob over paths, after its braces have been expanded.
//!
//! The glob is split into an anchor, a literal prefix and the segments that follow. For example,
//! `~/src/app/**/*.rs` has the anchor `~`, the prefix `/src/app`, and the segments `**` and `*.rs`.
//! Most paths already differ in the prefix, which costs one comparison of strings.
//!
//! Throughout this file the root folder is the empty text, so that a folder and a prefix can be
//! joined without doubling a slash.

use super::bigrams::BigramSet;
use super::error::PatternError;
use super::name::{self, GlobTokens, NamePattern};
use super::sequence;
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Text, Truth};

/// A parsed glob over paths, without braces.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PathGlob {
    pub anchor: GlobAnchor,
    /// How many folders above the anchor the glob starts: 2 for `../../a`.
    pub levels_up: usize,
    /// The leading components that have no wildcard, each after a `/`.
    pub prefix: Text,
    /// The components from the first wildcard on.
    pub segments: Box<[GlobSegment]>,
    /// The bigrams that every matching path contains.
    pub bigrams: BigramSet,
    /// Those of `bigrams` that come from names that begin with a dot.
    pub dotfile_bigrams: BigramSet,
}

/// The folder that a glob starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum GlobAnchor {
    Root,
    Cwd,
    Home,
}

/// What stands between two slashes of a glob.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum GlobSegment {
    /// Matches exactly one component.
    Name(NamePattern),
    /// `**`, which matches any number of components, or none.
    AnyDepth,
}

impl PathGlob {
    /// Parses a glob. A leading `**` starts at the root, and `**.pem` is short for `**/*.pem`.
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        let parse_segment = |component: &str| match component {
            "**" => Ok(GlobSegment::AnyDepth),
            name => NamePattern::parse_strict(name).map(GlobSegment::Name),
        };

        let mut glob = match text.strip_prefix("**") {
            Some(suffix) if suffix.is_empty() || suffix.starts_with('/') => {
                Self::from_components(&format!("/{text}"), parse_segment)?
            }
            Some(suffix) => Self::from_components(&format!("/**/*{suffix}"), parse_segment)?,
            None => Self::from_components(text, parse_segment)?,
        };
        glob.collect_bigrams();
        Ok(glob)
    }

    /// Builds the glob `FOLDER/**`, in which no character of the folder is a wildcard.
    pub fn for_folder(folder: &str) -> Result<Self, PatternError> {
        let literal = |name: &str| Ok(GlobSegment::Name(NamePattern::Literal(name.into())));
        let mut glob = Self::from_components(folder, literal)?;
        glob.segments = Box::new([GlobSegment::AnyDepth]);
        Ok(glob)
    }

    /// Splits `text` at its slashes, resolves `.` and `..`, and parses each other component.
    fn from_components(
        text: &str,
        parse_segment: impl Fn(&str) -> Result<GlobSegment, PatternError>,
    ) -> Result<Self, PatternError> {
        // A text that is not a valid path, even with both base folders known, is not a valid glob.
        path::to_absolute(text, BaseDirs { cwd: Some("/"), home: Some("/") })?;

        let anchor = match text.as_bytes() {
            [b'/', ..] => GlobAnchor::Root,
            [b'~'] | [b'~', b'/', ..] => GlobAnchor::Home,
            _ => GlobAnchor::Cwd,
        };
        let after_anchor = if anchor == GlobAnchor::Home { &text[1..] } else { text };

        let mut levels_up = 0;
        let mut prefix = Text::default();
        let mut segments = Vec::new();
        for component in components(after_anchor) {
            match component {
                "." => {}
                ".." => match segments.pop() {
                    Some(GlobSegment::AnyDepth) => return Err(PatternError::ParentAfterAnyDepth),
                    Some(GlobSegment::Name(_)) => {}
                    None if prefix.is_empty() => levels_up += 1,
                    None => prefix.truncate(parent(&prefix).len()),
                },
                _ => match parse_segment(component)? {
                    GlobSegment::Name(NamePattern::Literal(name)) if segments.is_empty() => {
                        prefix.push('/');
                        prefix.push_str(&name);
                    }
                    segment => segments.push(segment),
                },
            }
        }

        Ok(Self {
            anchor,
            levels_up,
            prefix,
            segments: segments.into(),
            bigrams: BigramSet::default(),
            dotfile_bigrams: BigramSet::default(),
        })
    }

    fn collect_bigrams(&mut self) {
        let prefix_names = components(&self.prefix).map(GlobTokens::literal);
        let segment_names = self.segments.iter().filter_map(GlobSegment::name);

        for name in prefix_names.chain(segment_names.map(NamePattern::tokens)) {
            let bigrams = name.bigrams();
            self.bigrams = self.bigrams.union(bigrams);
            if name.starts_with_dot() {
                self.dotfile_bigrams = self.dotfile_bigrams.union(bigrams);
            }
        }
    }

    /// Returns the folder that the prefix starts from, or `None` if `bases` lacks the anchor.
    #[inline]
    pub fn base_folder<'a>(&self, bases: BaseDirs<'a>) -> Option<&'a str> {
        let anchor_folder = match self.anchor {
            GlobAnchor::Root => return Some(""),
            GlobAnchor::Cwd => bases.cwd?,
            GlobAnchor::Home => bases.home?,
        };

        let mut folder = anchor_folder.trim_end_matches('/');
        for _ in 0..self.levels_up {
            folder = parent(folder);
        }
        Some(folder)
    }

    /// Whether the glob matches the resolved `path`.
    #[inline]
    pub fn matches(&self, path: &str, bases: BaseDirs<'_>, ignore_case: bool) -> Truth {
        let matches_below_base = |below_base| {
            strip_folder(below_base, &self.prefix, ignore_case)
                .is_some_and(|below_prefix| self.segments_match(below_prefix, ignore_case))
        };

        let Some(base) = self.base_folder(bases) else {
            // The missing base could be any ancestor of the path, or the path itself.
            let mut suffixes = path.match_indices('/').map(|(slash, _)| &path[slash..]).chain([""]);
            return if suffixes.any(matches_below_base) { Truth::Unknown } else { Truth::False };
        };
        strip_folder(path, base, ignore_case).is_some_and(matches_below_base).into()
    }

    #[inline]
    fn segments_match(&self, below_prefix: &str, ignore_case: bool) -> bool {
        match &*self.segments {
            // The two commonest forms, `folder/**` and `**/name`, need no search.
            [GlobSegment::AnyDepth] => true,
            [GlobSegment::AnyDepth, GlobSegment::Name(name)] => components(below_prefix)
                .next_back()
                .is_some_and(|last| name.matches(last, ignore_case)),
            segments => sequence::matches(
                segments.iter(),
                components(below_prefix),
                |segment| matches!(segment, GlobSegment::AnyDepth),
                |segment, component| {
                    segment.name().is_some_and(|name| name.matches(component, ignore_case))
                },
            ),
        }
    }
}

impl GlobSegment {
    /// Returns the pattern of the one component, or `None` for `**`.
    #[inline]
    pub fn name(&self) -> Option<&NamePattern> {
        match self {
            Self::Name(name) => Some(name),
            Self::AnyDepth => None,
        }
    }
}

/// Returns what follows `folder` in `path`, if `path` is that folder or lies inside it.
#[inline]
pub(super) fn strip_folder<'a>(path: &'a str, folder: &str, ignore_case: bool) -> Option<&'a str> {
    let suffix = if ignore_case {
        name::strip_prefix_ignoring_case(path, folder)?
    } else {
        path.strip_prefix(folder)?
    };
    if suffix.is_empty() || suffix.starts_with('/') { Some(suffix) } else { None }
}

/// Returns the names between the slashes of `path`.
#[inline]
pub(super) fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    // Splitting at an array makes a plain scan. Splitting at a `char` would set up a search, which
    // is slower for names this short.
    path.split(['/']).filter(|component| !component.is_empty())
}

/// Returns `folder` without its last component.
pub(super) fn parent(folder: &str) -> &str {
    &folder[..folder.rfind('/').unwrap_or(0)]
}
