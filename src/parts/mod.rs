//! A tool call, split into the things that it does. Nothing here knows of rules.

mod link;
mod patch;
mod programs;
mod shell;

use std::sync::Arc;

pub(crate) use crate::value::pattern::Extent;
use crate::value::{Text, Value};
pub(crate) use link::parse_url;
pub(crate) use patch::split_patch;
pub(crate) use programs::Programs;
pub(crate) use shell::split_command;

/// One thing that a call does.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub kind: Kind,
    /// The path of a `read`, `write` or `delete`; the URL of a `fetch`; why an `unknown` part
    /// can't be read, as text; otherwise `none`.
    pub subject: Value,
    /// The paths at or under `subject` that the part stands for, if it is not that path alone.
    pub extent: Option<Box<Extent>>,
    /// Where a part of a shell command comes from. Other parts have none.
    pub command: Option<Arc<Command>>,
}

/// What a part does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Read,
    Write,
    Delete,
    Fetch,
    Run,
    Call,
    Unknown,
}

/// One simple command, as rules see it.
#[derive(Debug)]
pub(crate) struct Command {
    /// The command as it was written.
    pub text: Text,
    /// Text.
    pub program: Value,
    /// Text, empty if there is none.
    pub subcommand: Value,
    /// A list of texts, as are the rest.
    pub flags: Value,
    pub operands: Value,
    pub env: Value,
    pub fed_by: Value,
}

impl Part {
    pub fn new(kind: Kind, subject: Value) -> Self {
        Self { kind, subject, extent: None, command: None }
    }

    pub fn unknown(why: impl Into<Text>) -> Self {
        Self::new(Kind::Unknown, Value::text(why))
    }
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Delete, Self::Fetch, Self::Run, Self::Call, Self::Unknown];

    pub fn name(self) -> &'static str {
        ["read", "write", "delete", "fetch", "run", "call", "unknown"][self as usize]
    }

    pub fn has_path(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Delete)
    }
}
