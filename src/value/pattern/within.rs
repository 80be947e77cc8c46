//! How two patterns stand to each other, whatever the bases. `false` also means "not known".

use super::{Choices, Pattern, Route, Step};
use crate::value::path;

impl Pattern {
    /// Whether `other` matches all that this does.
    pub fn lies_within(&self, other: &Self) -> bool {
        (other.ignore_case || !self.ignore_case)
            && match (&self.choices, &other.choices) {
                (Choices::Texts(own), Choices::Texts(others)) => {
                    own.iter().all(|name| others.contains(name))
                }
                (Choices::Paths(own), Choices::Paths(others)) => {
                    own.iter().all(|route| others.iter().any(|other| route.lies_within(other)))
                }
                _ => false,
            }
    }

    /// Whether no path matches both.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let (Choices::Paths(own), Choices::Paths(others)) = (&self.choices, &other.choices) else {
            return false;
        };
        let is_apart =
            |a: &Route, b: &Route| a.has_base_of(b) && !a.starts_under(b) && !b.starts_under(a);
        !self.ignore_case
            && !other.ignore_case
            && own.iter().all(|route| others.iter().all(|other| is_apart(route, other)))
    }
}

impl Route {
    fn lies_within(&self, other: &Self) -> bool {
        let takes_in_rest = match &*other.steps {
            [Step::Deep] => true,
            [Step::Deep, rest @ ..] => self.steps.ends_with(rest),
            _ => false,
        };
        self == other || (self.has_base_of(other) && self.starts_under(other) && takes_in_rest)
    }

    fn has_base_of(&self, other: &Self) -> bool {
        (self.anchor, self.ups) == (other.anchor, other.ups)
    }

    fn starts_under(&self, other: &Self) -> bool {
        path::is_under(&self.prefix, &other.prefix)
    }
}
