//! The reasons for which shell text is refused.

/// Why a script can't be parsed with certainty. The message becomes that of an `unknown` part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(in crate::engine::parts::shell) enum ShellSyntaxError {
    /// The tokens don't follow the grammar.
    #[error("the command doesn't parse")]
    Invalid,
    #[error("the command holds a NUL character")]
    NulCharacter,
    #[error("the command nests too deeply")]
    TooDeep,
    #[error("the construct is not supported")]
    UnsupportedConstruct,
    #[error("the script's meaning depends on which shell runs it")]
    NeedsBash,
    /// The redirect has the form `{name}>file`.
    #[error("a redirect assigns a variable")]
    RedirectAssignsVariable,

    #[error("a substitution is never closed")]
    UnclosedSubstitution,
    #[error("a quote or an expansion is never closed")]
    UnclosedQuote,
    #[error("a `[[` is not closed on its line")]
    UnclosedCondition,
    #[error("an expansion is of a kind that can run or assign anything")]
    UnsupportedExpansion,
    #[error("an array is not a plain list of words")]
    UnsupportedArray,
    #[error("an escape in `$'…'` is not supported")]
    UnsupportedEscape,
    #[error("shells differ on `\\\"` in backquotes")]
    EscapedQuoteInBackquotes,

    #[error("a here-document's tag is not plain text")]
    UnsupportedHereDocumentTag,
    #[error("a here-document never ends")]
    UnclosedHereDocument,
    #[error("shells differ on where the here-document ends")]
    AmbiguousHereDocumentEnd,
    #[error("a word runs over the line on which a here-document starts")]
    WordSpansHereDocument,
}
