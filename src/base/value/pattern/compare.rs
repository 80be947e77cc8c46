//! How patterns lie against each other. Each test says yes only where that is sure.

use std::hash::{Hash, Hasher};

use super::name::Name;
use super::{Anchor, Choices, MatchInput, Pattern, Route, Step, strip_folder};
use crate::base::value::path::{self, BaseDirs};
use crate::base::value::{Text, Truth};

impl Pattern {
    /// One pattern for each way through the braces. The other methods here expect one of these.
    pub fn alternatives(&self) -> Vec<Self> {
        let alone = |choices| Self { choices, ignore_case: self.ignore_case };
        match &self.choices {
            Choices::Texts(all) => {
                all.chunks(1).map(|it| alone(Choices::Texts(it.into()))).collect()
            }
            Choices::Paths(all) => all
                .chunks(1)
                .map(|it| alone(Choices::Paths(it.iter().cloned().collect())))
                .collect(),
        }
    }

    /// Whether `other` matches all that this does, whatever the bases.
    pub fn is_within(&self, other: &Self) -> bool {
        let fold = other.ignore_case;
        if self.ignore_case && !fold {
            return false;
        }
        if let Some((own, other)) = self.name().zip(other.name()) {
            return own == other || other.tokens().covers(own.tokens(), fold);
        }
        self.routes_from_one_base(other).is_some_and(|(own, other)| {
            let is_below = strip_folder(&own.prefix, &other.prefix, fold).is_some();
            let starts_deep = other.steps.first() == Some(&Step::Deep);
            (own.prefix == other.prefix && own.steps == other.steps)
                || (is_below && starts_deep && own.steps.ends_with(&other.steps[1..]))
        })
    }

    /// Whether nothing matches both.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let fold = self.ignore_case || other.ignore_case;
        if let Some((own, other)) = self.name().zip(other.name()) {
            return !own.tokens().overlaps(other.tokens(), fold);
        }
        self.routes_from_one_base(other).is_some_and(|(a, b)| {
            let is_below =
                |a: &Route, b: &Route| strip_folder(&a.prefix, &b.prefix, fold).is_some();
            !is_below(a, b) && !is_below(b, a)
        })
    }

    /// Something that it matches. A `**` stands for `depth` folders.
    pub fn example(&self, bases: BaseDirs<'_>, depth: usize) -> Option<Text> {
        let example = match self.route() {
            None => self.name()?.tokens().sample("x")?,
            Some(route) => {
                let start = path::join(route.base(bases)?, &route.prefix);
                route.steps.iter().try_fold(start, |path, step| match step {
                    Step::Name(name) => Some(path::join(&path, &name.tokens().sample("x")?)),
                    Step::Deep => Some(path::join(&path, &"x/".repeat(depth))),
                })?
            }
        };
        (self.matches(&MatchInput::new(&example), bases) == Truth::True).then_some(example)
    }

    fn routes_from_one_base<'a>(&'a self, other: &'a Self) -> Option<(&'a Route, &'a Route)> {
        let both = self.route().zip(other.route());
        both.filter(|(a, b)| a.anchor == b.anchor && (a.anchor == Anchor::Root || a.ups == b.ups))
    }

    fn route(&self) -> Option<&Route> {
        if let Choices::Paths(all) = &self.choices
            && let [only] = &**all
        {
            Some(only)
        } else {
            None
        }
    }

    fn name(&self) -> Option<&Name> {
        if let Choices::Texts(all) = &self.choices
            && let [(_, only)] = &**all
        {
            Some(only)
        } else {
            None
        }
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let route = self.route();
        route.map(|route| &route.prefix).hash(state);
        let steps = route.into_iter().flat_map(|route| &route.steps);
        let names =
            steps.filter_map(|step| if let Step::Name(it) = step { Some(it) } else { None });
        for Name::Literal(text) | Name::Glob(text) in names.chain(self.name()) {
            text.hash(state);
        }
    }
}
