//! A tool call, split into the things that it does. Nothing here knows of rules.

mod link;
mod patch;
mod place;
mod programs;
mod search;
mod shell;
mod survey;

use std::sync::Arc;

pub(crate) use crate::base::value::pattern::Extent;
use crate::base::value::{Text, Value};
pub(crate) use link::{parse_url, split_prose};
pub(crate) use patch::split_patch;
pub(crate) use programs::ProgramTable;
pub(crate) use search::split_search;
pub(crate) use shell::split_command;
pub use survey::FsSnapshot;
pub(crate) use survey::{FileSystem, consult};

/// One thing that a call does.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub kind: PartKind,
    /// The path of a `read`, `write` or `delete`; the URL of a `fetch`; why an `unknown` part
    /// can't be read, as text; otherwise `none`.
    pub subject: Value,
    /// The paths at or under `subject` that the part stands for, if it is not that path alone.
    pub extent: Option<Box<Extent>>,
    /// Whether it comes from an operation that goes down into folders.
    pub recursive: bool,
    /// The operand that names the path, as the program receives it. Empty if no shell gave it.
    pub operand: Text,
    /// Where a part of a shell command comes from. Other parts have none.
    pub command: Option<Arc<ShellCommand>>,
}

/// What a part does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PartKind {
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
pub(crate) struct ShellCommand {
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
    /// The folder that it runs in, or `none` if that isn't known.
    pub cwd: Value,
}

impl Part {
    pub const fn new(kind: PartKind, subject: Value) -> Self {
        let operand = Text::const_new("");
        Self { kind, subject, extent: None, recursive: false, operand, command: None }
    }

    /// The same part, narrowed to one of the paths that it stands for.
    pub fn at(&self, path: Text) -> Self {
        Self {
            recursive: self.recursive,
            operand: self.operand.clone(),
            command: self.command.clone(),
            ..Self::new(self.kind, Value::Text(path))
        }
    }

    pub fn unknown(why: impl Into<Text>) -> Self {
        Self::new(PartKind::Unknown, Value::text(why))
    }
}

impl ShellCommand {
    /// A command with no subcommand, and with nothing in any of its lists.
    fn new(text: &str, program: &str, cwd: Option<&str>) -> Self {
        const LONGEST_TEXT: usize = 400;
        let shown = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        let none = Value::empty_list;
        Self {
            text: Text::from_iter([shown, if shown.len() < text.len() { "…" } else { "" }]),
            program: Value::text(program),
            subcommand: Value::text(""),
            flags: none(),
            operands: none(),
            env: none(),
            fed_by: none(),
            cwd: cwd.map_or(Value::None, Value::text),
        }
    }
}

impl PartKind {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Delete, Self::Fetch, Self::Run, Self::Call, Self::Unknown];

    pub fn name(self) -> &'static str {
        ["read", "write", "delete", "fetch", "run", "call", "unknown"][self as usize]
    }

    pub fn has_path(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Delete)
    }
}
