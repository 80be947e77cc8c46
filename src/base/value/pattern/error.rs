//! The ways in which the text of a pattern can be invalid.

use crate::base::value::path::PathError;

/// Why a glob or a folder can't be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PatternError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("`..` can't follow `**`")]
    ParentAfterAnyDepth,
    #[error("a `\\` has nothing to escape")]
    TrailingBackslash,
    #[error("a `[` is never closed; write `\\[` for the character itself")]
    UnclosedClass,
    #[error("named classes are not supported; write a range, as `[a-z]`")]
    NamedClass,
    #[error("a range in `[{class}]` runs backwards")]
    BackwardRange { class: Box<str> },
    #[error("a `{{` is never closed; write `\\{{` for the character itself")]
    UnclosedBrace,
    #[error("a pattern can hold at most {limit} `{{`")]
    TooManyBraces { limit: usize },
    #[error("a pattern with braces can have at most {limit} bytes")]
    TooLongForBraces { limit: usize },
    #[error("the braces give more than {limit} patterns")]
    TooManyAlternatives { limit: usize },
}
