//! A word as a program receives it, so far as that is known.

use super::state::Variable;
use crate::base::value::Text;
use crate::engine::parts::place::Place;

#[derive(Clone, Debug)]
pub(super) struct Argument {
    /// With `$NAME` or `$(…)` standing for what isn't known.
    pub text: Text,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Literal,
    /// Text that `pattern` matches. With `many`, any number of such words.
    Glob {
        pattern: Text,
        many: bool,
    },
    /// A path that a search comes upon.
    Found(Box<Place>),
    /// Words that a wrapper reads from its input.
    Supplied,
    /// Only the first `known` bytes are. With `many`, it may be any number of words.
    Unknown {
        known: usize,
        many: bool,
    },
}

impl Argument {
    pub fn literal(text: impl Into<Text>) -> Self {
        Self { text: text.into(), shape: Shape::Literal }
    }

    /// What comes from the input, or from a file.
    pub fn supplied() -> Self {
        Self { text: "…".into(), shape: Shape::Supplied }
    }

    pub fn as_literal(&self) -> Option<&str> {
        matches!(self.shape, Shape::Literal).then_some(&self.text)
    }

    pub fn is_known(&self) -> bool {
        !matches!(self.shape, Shape::Unknown { .. } | Shape::Supplied)
    }

    pub fn is_many(&self) -> bool {
        use Shape::{Glob, Supplied, Unknown};
        matches!(self.shape, Glob { many: true, .. } | Unknown { many: true, .. } | Supplied)
    }

    pub fn is_at_any_depth(&self) -> bool {
        match &self.shape {
            Shape::Glob { pattern, .. } => pattern.contains("**"),
            shape => matches!(shape, Shape::Found(_)),
        }
    }

    /// The text that the word surely begins with.
    pub fn known_start(&self) -> &str {
        match &self.shape {
            Shape::Literal => &self.text,
            Shape::Glob { pattern, .. } => {
                pattern.split(['*', '?', '[', '\\']).next().unwrap_or("")
            }
            Shape::Found(_) | Shape::Supplied => "",
            Shape::Unknown { known, .. } => &self.text[..*known],
        }
    }

    /// The word without its first `length` bytes, which lie within its known start.
    pub fn after(&self, length: usize) -> Self {
        let shape = match &self.shape {
            Shape::Glob { pattern, .. } => {
                Shape::Glob { pattern: pattern[length..].into(), many: false }
            }
            Shape::Unknown { known, many } => Shape::Unknown { known: known - length, many: *many },
            other => other.clone(),
        };
        Self { text: self.text[length..].into(), shape }
    }

    /// What a variable holds once it is assigned this, as made by the programs `feeders`.
    pub fn into_variable(self, feeders: &[Text]) -> Variable {
        match self.shape {
            Shape::Literal => Variable::Known(self.text),
            Shape::Glob { pattern, .. } if pattern == super::expand::ANY_NUMBER => Variable::Number,
            Shape::Glob { pattern, many: false } => Variable::Match(pattern),
            _ => Variable::Unknown(feeders.to_vec()),
        }
    }
}
