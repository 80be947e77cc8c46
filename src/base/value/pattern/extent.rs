//! The many paths that one operand of a command can stand for, and how they compare with a pattern.
//!
//! `cat src/*.rs` and `rm -r build` each touch a set of paths that depends on what is on the disk.
//! Such a set is described by a *root*, here `src` or `build`, and an [`Extent`] below the root,
//! here `*.rs` or `**`. The caller keeps the root, and passes it to the methods that need it.
//!
//! A rule's pattern can match all of the set, none of it, or some of it. So the comparison is
//! between two globs, and its result is three-valued.

use std::sync::Arc;

use smallvec::SmallVec;

use super::name::{GlobTokens, NamePattern};
use super::path_glob::{GlobSegment, PathGlob, components, strip_folder};
use super::{Alternatives, MatchInput, Pattern, any_true, sequence};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Text, Truth};

/// The paths at or under a root that a glob or a recursive operation could reach, whatever is on
/// the disk. The default extent is the root alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    levels: Vec<ExtentLevel>,
    /// Whether the operation follows the symbolic links that it meets on the way down.
    pub follows_links: bool,
    /// The paths of the extent that really exist, if the folders have been listed.
    pub existing_paths: Option<Arc<[Text]>>,
}

/// Whether wildcards match the names that begin with a dot. In a shell's globs they don't.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dotfiles {
    Skipped,
    Included,
}

/// How one path relates to an extent, for a caller that walks down the folders.
pub(crate) struct ExtentPosition {
    /// Whether the path is in the extent.
    pub is_member: bool,
    /// Whether paths under it may be in the extent.
    pub may_hold_members: bool,
}

/// One step down from the root of an extent.
#[derive(Clone, Debug, PartialEq)]
struct ExtentLevel {
    segment: GlobSegment,
    dotfiles: Dotfiles,
}

/// A borrowed segment of a path, an extent or a glob, so that all three can be compared alike.
#[derive(Clone, Copy)]
struct SegmentView<'a> {
    /// The pattern for one component, or `None` for `**`.
    name: Option<GlobTokens<'a>>,
    dotfiles: Dotfiles,
}

impl Dotfiles {
    pub fn included_if(condition: bool) -> Self {
        if condition { Self::Included } else { Self::Skipped }
    }
}

impl Extent {
    /// Goes one level down, to the names that `glob` matches.
    pub fn then_name(mut self, glob: &str, mut dotfiles: Dotfiles) -> Self {
        let name = NamePattern::parse_lenient(glob);
        // A glob that spells out the dot asks for dotfiles, and a class such as `[.]` may do so.
        if name.tokens().starts_with_dot() || glob.starts_with('[') {
            dotfiles = Dotfiles::Included;
        }

        self.levels.push(ExtentLevel { segment: GlobSegment::Name(name), dotfiles });
        self
    }

    /// Goes any number of levels down, or none, as `**` does.
    pub fn then_any_depth(mut self, dotfiles: Dotfiles) -> Self {
        self.levels.push(ExtentLevel { segment: GlobSegment::AnyDepth, dotfiles });
        self
    }

    /// Removes the last level, as `..` does. Returns `false` if there is none, or if it is `**`.
    pub fn pop_name(&mut self) -> bool {
        self.levels.pop_if(|level| level.segment != GlobSegment::AnyDepth).is_some()
    }

    /// Whether the extent is just its root.
    pub fn is_root_only(&self) -> bool {
        self.levels.is_empty()
    }

    pub fn is_recursive(&self) -> bool {
        self.levels.iter().any(|level| level.segment == GlobSegment::AnyDepth)
    }

    /// Returns the number of levels before the first `**`.
    pub fn fixed_depth(&self) -> usize {
        self.levels.iter().take_while(|level| level.segment != GlobSegment::AnyDepth).count()
    }

    /// Whether any level can match a name that begins with a dot.
    pub fn includes_dotfiles(&self) -> bool {
        self.levels.iter().any(|level| level.dotfiles == Dotfiles::Included)
    }

    /// Whether the resolved `path` is in the extent.
    pub fn contains(&self, root: &str, path: &str) -> bool {
        let Some(below_root) = strip_folder(path, root.trim_end_matches('/'), false) else {
            return false;
        };
        let levels: SmallVec<[SegmentView<'_>; 8]> = self.segments().collect();
        segments_overlap(literal_segments(below_root), &levels, false)
    }

    /// Relates `path`, which is under `root`, to the extent. Letter case is ignored, because the
    /// file system may ignore it.
    pub fn locate(&self, root: &str, path: &str) -> ExtentPosition {
        let below_root = literal_segments(path.strip_prefix(root).unwrap_or(path));
        let levels: SmallVec<[SegmentView<'_>; 8]> = self.segments().collect();
        // These two segments are `*/**`, which matches everything strictly under a folder.
        let descendants = [
            SegmentView { name: Some(GlobTokens::glob("*")), dotfiles: Dotfiles::Included },
            SegmentView::ANY_DEPTH,
        ];

        ExtentPosition {
            is_member: segments_overlap(below_root.clone(), &levels, true),
            may_hold_members: segments_overlap(below_root.chain(descendants), &levels, true),
        }
    }

    /// Returns true if `pattern` certainly matches every path of the extent, false if it can match
    /// none of them, and unknown otherwise.
    pub fn matched_by(
        &self,
        root: &MatchInput<'_>,
        pattern: &Pattern,
        bases: BaseDirs<'_>,
    ) -> Truth {
        let Alternatives::Paths(globs) = &pattern.alternatives else { return Truth::Unknown };

        // Two cheap tests rule out most globs. If the extent skips dotfiles, any dotfile that a
        // glob names must already be in the root. And the last names must be able to end alike.
        let includes_dotfiles = self.includes_dotfiles();
        let candidates = globs.iter().filter(|glob| {
            (includes_dotfiles || root.may_contain(glob.dotfile_bigrams))
                && !self.has_different_ending(glob)
        });

        let ignore_case = pattern.ignore_case;
        any_true(candidates.map(|glob| self.matched_by_glob(root.text, glob, bases, ignore_case)))
    }

    /// Returns a path of the extent that `pattern` spells out with no wildcard. For example,
    /// `~/.ssh/**` spells out `~/.ssh`, which is in the extent of `rm -r ~`.
    pub fn path_named_by(
        &self,
        root: &str,
        pattern: &Pattern,
        bases: BaseDirs<'_>,
    ) -> Option<Text> {
        let Alternatives::Paths(globs) = &pattern.alternatives else { return None };
        globs
            .iter()
            .filter(|glob| matches!(*glob.segments, [] | [GlobSegment::AnyDepth]))
            .filter_map(|glob| Some(path::join(glob.base_folder(bases)?, &glob.prefix)))
            .find(|named| self.contains(root, named))
    }

    /// Makes up a path of the extent, with `filler` for each `*` and nothing for each `**`.
    pub fn sample(&self, root: &str, filler: &str) -> Option<Text> {
        let mut sample = Text::from(root);
        for name in self.segments().filter_map(|segment| segment.name) {
            sample = path::join(&sample, &name.sample(filler)?);
        }

        if self.contains(root, &sample) { Some(sample) } else { None }
    }

    #[inline]
    fn has_different_ending(&self, glob: &PathGlob) -> bool {
        let last_level = self.levels.last().and_then(|level| level.segment.name());
        let last_segment = glob.segments.last().and_then(GlobSegment::name);
        match (last_level, last_segment) {
            (Some(level), Some(segment)) => level.has_different_ending(segment),
            _ => false,
        }
    }

    /// Compares the extent with one alternative of a pattern.
    fn matched_by_glob(
        &self,
        root: &str,
        glob: &PathGlob,
        bases: BaseDirs<'_>,
        ignore_case: bool,
    ) -> Truth {
        let base = glob.base_folder(bases);
        if let Some(base) = base
            && let Some(truth) = decide_by_prefix(root, base, glob, ignore_case)
        {
            return truth;
        }

        // Both sides are spelled out from the root folder. A missing base could be any folder.
        let mut glob_segments = SmallVec::<[SegmentView<'_>; 12]>::new();
        match base {
            Some(base) => glob_segments.extend(literal_segments(base)),
            None => glob_segments.push(SegmentView::ANY_DEPTH),
        }
        glob_segments.extend(literal_segments(&glob.prefix));
        glob_segments.extend(
            glob.segments.iter().map(|segment| SegmentView::new(segment, Dotfiles::Included)),
        );
        let extent_segments = literal_segments(root).chain(self.segments());

        if !segments_overlap(extent_segments.clone(), &glob_segments, ignore_case) {
            return Truth::False;
        }

        let covers_extent = base.is_some()
            && sequence::matches(
                glob_segments.iter(),
                extent_segments,
                |segment| segment.name.is_none(),
                |wider, narrower| wider.covers(narrower, ignore_case),
            );
        if covers_extent { Truth::True } else { Truth::Unknown }
    }

    fn segments(&self) -> impl Iterator<Item = SegmentView<'_>> + Clone {
        self.levels.iter().map(|level| SegmentView::new(&level.segment, level.dotfiles))
    }
}

/// Compares an extent with a glob by their literal beginnings alone, if those settle the matter.
#[inline]
fn decide_by_prefix(root: &str, base: &str, glob: &PathGlob, ignore_case: bool) -> Option<Truth> {
    // The glob begins with `base` and then its prefix. The two are compared with the root one after
    // the other, to avoid joining them.
    let mut root = root.trim_end_matches('/');
    let mut literal = base;
    if let Some(below_base) = strip_folder(root, base, ignore_case) {
        root = below_base;
        literal = &glob.prefix;
    }

    match strip_folder(root, literal, ignore_case) {
        // The glob is `folder/**`, and the root is in that folder.
        Some(_) if *glob.segments == [GlobSegment::AnyDepth] => Some(Truth::True),
        // Neither begins inside the other.
        None if strip_folder(literal, root, ignore_case).is_none() => Some(Truth::False),
        _ => None,
    }
}

impl<'a> SegmentView<'a> {
    const ANY_DEPTH: Self = Self { name: None, dotfiles: Dotfiles::Included };

    fn new(segment: &'a GlobSegment, dotfiles: Dotfiles) -> Self {
        Self { name: segment.name().map(NamePattern::tokens), dotfiles }
    }

    fn literal(name: &'a str) -> Self {
        Self { name: Some(GlobTokens::literal(name)), dotfiles: Dotfiles::Included }
    }

    /// Whether both segments match one component, and this one matches all that `other` does.
    fn covers(self, other: Self, ignore_case: bool) -> bool {
        match (self.name, other.name) {
            (Some(wider), Some(narrower)) => wider.covers(narrower, ignore_case),
            _ => false,
        }
    }

    /// Whether some component may match both segments.
    fn overlaps(self, other: Self, ignore_case: bool) -> bool {
        if self.skips(other) || other.skips(self) {
            return false;
        }
        match (self.name, other.name) {
            (Some(left), Some(right)) => left.overlaps(right, ignore_case),
            _ => true,
        }
    }

    /// Whether this segment skips dotfiles, and `other` matches nothing else.
    fn skips(self, other: Self) -> bool {
        self.dotfiles == Dotfiles::Skipped && other.name.is_some_and(GlobTokens::starts_with_dot)
    }
}

fn literal_segments(path: &str) -> impl Iterator<Item = SegmentView<'_>> + Clone {
    components(path).map(SegmentView::literal)
}

/// Whether some path may match both sequences of segments.
fn segments_overlap<'a>(
    left: impl Iterator<Item = SegmentView<'a>>,
    right: &[SegmentView<'a>],
    ignore_case: bool,
) -> bool {
    sequence::overlaps(
        left,
        right,
        |segment| segment.name.is_none(),
        |left, right| left.overlaps(right, ignore_case),
    )
}
