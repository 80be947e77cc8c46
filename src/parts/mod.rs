//! A tool call, split into the things that it does. Nothing here knows of rules.

use std::sync::Arc;

use crate::value::{Text, Value};

/// One thing that a call does.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub kind: Kind,
    /// The path of a `read`, `write` or `delete`; the URL of a `fetch`; why an `unknown` part
    /// can't be read, as text; otherwise `none`.
    pub subject: Value,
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
        Self { kind, subject, command: None }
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
