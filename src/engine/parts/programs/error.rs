//! The mistakes that an entry of the program table (`policies/std/programs.toml`) can have. The
//! table gives each flag and operand of a program a *role*, such as `read` for a file that it
//! reads.

use crate::base::value::Text;

/// Why an entry of the table is invalid.
#[derive(Debug, thiserror::Error)]
pub(in crate::engine::parts) enum ProgramEntryError {
    #[error(transparent)]
    UnknownRole(#[from] serde::de::value::Error),
    #[error("`{0}` is a role of flags only")]
    FlagRoleOnOperand(String),
    #[error("only one operand, which doesn't repeat, can follow `...`")]
    TooManyAfterRepeat,
    #[error("`like` names `{0}`, which is not listed before this entry")]
    UnknownLike(Text),
    #[error("`when` names `{0}`, which is not among the flags")]
    UnknownWhenFlag(Text),
    #[error("`{0}` is not flags written as in `-a|--all -l`")]
    MalformedFlags(String),
    #[error("`{0}` is listed twice; give all its roles in one key")]
    DuplicateFlag(Text),
    #[error("bad regex: {0}")]
    BadRegex(#[from] regex_lite::Error),
    #[error("a `filter` needs `safe` or `unsafe`, or any text would be trusted")]
    UncheckedFilter,
}
