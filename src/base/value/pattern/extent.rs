//! The many paths that one operand can stand for, and how they lie against a pattern.

use std::sync::Arc;

use smallvec::SmallVec;

use super::name::{Name, Tokens};
use super::{Choices, MatchInput, Pattern, Route, Step, best, components, sequence, strip_folder};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Text, Truth};

/// A set of paths at or under some path, which is kept beside it: what a glob or a recursive
/// operation can take in, whatever is on the disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extent {
    levels: Vec<Level>,
    /// Whether it goes on through the symbolic links that it meets on the way down.
    pub follows_links: bool,
    /// Those of its paths that exist, if a runtime has looked.
    pub members: Option<Arc<[Text]>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Level {
    step: Step,
    /// Whether it takes names that begin with a dot.
    hidden: bool,
}

/// A component of either side of a comparison. Without a name, it is any number of components.
#[derive(Clone, Copy)]
struct Piece<'a> {
    name: Option<Tokens<'a>>,
    hidden: bool,
}

impl Extent {
    /// Goes one level down, to the names that `glob` takes. Unless `hidden` is set, a leading dot
    /// must be spelled out, as in a shell.
    pub fn then_name(mut self, glob: &str, hidden: bool) -> Self {
        let name = Name::lenient(glob);
        let hidden = hidden || name.tokens().is_hidden() || glob.starts_with('[');
        self.levels.push(Level { step: Step::Name(name), hidden });
        self
    }

    /// Goes any number of levels down, or none.
    pub fn then_descend(mut self, hidden: bool) -> Self {
        self.levels.push(Level { step: Step::Deep, hidden });
        self
    }

    /// Goes back up the last level, as `..` does. False if that isn't one name.
    pub fn pop_name(&mut self) -> bool {
        self.levels.pop_if(|level| level.step != Step::Deep).is_some()
    }

    /// Whether it is just the path that it is kept beside.
    pub fn is_single(&self) -> bool {
        self.levels.is_empty()
    }

    pub fn is_recursive(&self) -> bool {
        self.levels.iter().any(|level| level.step == Step::Deep)
    }

    /// How many levels of names come before any recursion.
    pub fn depth(&self) -> usize {
        self.levels.iter().take_while(|level| level.step != Step::Deep).count()
    }

    pub fn takes_hidden(&self) -> bool {
        self.levels.iter().any(|level| level.hidden)
    }

    /// Whether `other`, which is under `path`, is in the extent, and whether what lies under
    /// `other` may be. Letter case is ignored, as the file system may ignore it.
    pub fn meets(&self, path: &str, other: &str) -> (bool, bool) {
        let rest = literals(other.strip_prefix(path).unwrap_or(other));
        let own: SmallVec<[Piece<'_>; 8]> = self.pieces().collect();
        let below = [Piece { name: Some(Tokens::glob("*")), hidden: true }, Piece::ANY];
        (overlap(rest.clone(), &own, true), overlap(rest.chain(below), &own, true))
    }

    /// True if `pattern` surely matches every path of the extent from `path`, and false if it can
    /// match none.
    pub fn relation(&self, path: &MatchInput<'_>, pattern: &Pattern, bases: BaseDirs<'_>) -> Truth {
        let Choices::Paths(routes) = &pattern.choices else { return Truth::Unknown };
        let takes_hidden = self.takes_hidden();
        let is_likely = |route: &&Route| {
            let ends_unlike = match (self.levels.last().map(|last| &last.step), route.steps.last())
            {
                (Some(Step::Name(own)), Some(Step::Name(wanted))) => own.ends_unlike(wanted),
                _ => false,
            };
            (takes_hidden || path.may_hold(route.hidden_pairs)) && !ends_unlike
        };
        let likely = routes.iter().filter(is_likely);
        best(likely.map(|route| self.route_relation(path.text, route, bases, pattern.ignore_case)))
    }

    /// A path of the extent that `pattern` names outright.
    pub fn witness(&self, path: &str, pattern: &Pattern, bases: BaseDirs<'_>) -> Option<Text> {
        let Choices::Paths(routes) = &pattern.choices else { return None };
        let outright = routes.iter().filter(|route| matches!(*route.steps, [] | [Step::Deep]));
        outright
            .filter_map(|route| Some(path::join(route.base(bases)?, &route.prefix)))
            .find(|named| self.contains(path, named))
    }

    /// Whether the resolved path `other` is in the extent from `path`.
    pub fn contains(&self, path: &str, other: &str) -> bool {
        strip_folder(other, path.trim_end_matches('/'), false).is_some_and(|rest| {
            let own: SmallVec<[Piece<'_>; 8]> = self.pieces().collect();
            overlap(literals(rest), &own, false)
        })
    }

    /// One of the shallowest paths of the extent, with `filler` for each star.
    pub fn sample(&self, path: &str, filler: &str) -> Option<Text> {
        let mut sample = Text::from(path);
        for name in self.pieces().filter_map(|piece| piece.name) {
            sample = path::join(&sample, &name.sample(filler)?);
        }
        self.contains(path, &sample).then_some(sample)
    }

    fn route_relation(&self, path: &str, route: &Route, bases: BaseDirs<'_>, fold: bool) -> Truth {
        let base = route.base(bases);
        if let Some(base) = base {
            let path = path.trim_end_matches('/');
            let (rest, fixed) =
                strip_folder(path, base, fold).map_or((path, base), |rest| (rest, &route.prefix));
            match strip_folder(rest, fixed, fold) {
                Some(_) if *route.steps == [Step::Deep] => return Truth::True,
                None if strip_folder(fixed, rest, fold).is_none() => return Truth::False,
                _ => {}
            }
        }
        let fixed = components(base.unwrap_or("")).chain(components(&route.prefix));
        let mut wanted = SmallVec::<[Piece<'_>; 12]>::new();
        wanted.extend(base.is_none().then_some(Piece::ANY));
        wanted.extend(fixed.map(Piece::literal));
        wanted.extend(route.steps.iter().map(|step| Piece::new(step, true)));
        let own = literals(path).chain(self.pieces());
        let takes = |wanted: &Piece<'_>, own: Piece<'_>| {
            wanted.name.zip(own.name).is_some_and(|(wanted, own)| wanted.covers(own, fold))
        };
        if !overlap(own.clone(), &wanted, fold) {
            Truth::False
        } else if base.is_some()
            && sequence::covers(wanted.iter(), own, |piece| piece.name.is_none(), takes)
        {
            Truth::True
        } else {
            Truth::Unknown
        }
    }

    fn pieces(&self) -> impl Iterator<Item = Piece<'_>> + Clone {
        self.levels.iter().map(|level| Piece::new(&level.step, level.hidden))
    }
}

impl<'a> Piece<'a> {
    const ANY: Self = Self { name: None, hidden: true };

    fn new(step: &'a Step, hidden: bool) -> Self {
        match step {
            Step::Name(name) => Self { name: Some(name.tokens()), hidden },
            Step::Deep => Self { name: None, hidden },
        }
    }

    fn literal(name: &'a str) -> Self {
        Self { name: Some(Tokens::literal(name)), hidden: true }
    }

    fn skips(self, other: Self) -> bool {
        !self.hidden && other.name.is_some_and(Tokens::is_hidden)
    }
}

fn literals(path: &str) -> impl Iterator<Item = Piece<'_>> + Clone {
    components(path).map(Piece::literal)
}

fn overlap<'a>(left: impl Iterator<Item = Piece<'a>>, right: &[Piece<'a>], fold: bool) -> bool {
    let meet = |a: Piece<'_>, b: Piece<'_>| {
        !a.skips(b) && !b.skips(a) && a.name.zip(b.name).is_none_or(|(a, b)| a.overlaps(b, fold))
    };
    sequence::overlap(left, right, |piece| piece.name.is_none(), meet)
}
