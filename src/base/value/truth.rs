//! Kleene's three-valued logic: true, false and unknown.
//!
//! A condition is unknown when it depends on something that the evaluator can't see, such as a
//! value that an analysis leaves open, or which files a glob will match.

use std::ops::Not;

/// The result of a condition. The variants are ordered so that `min` computes `and`, and `max`
/// computes `or`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Truth {
    False,
    Unknown,
    True,
}

impl From<bool> for Truth {
    #[inline]
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl Not for Truth {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
            Self::True => Self::False,
        }
    }
}
