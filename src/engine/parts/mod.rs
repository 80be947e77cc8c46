//! Splits a tool call into its *parts*: the separate things that the call does.
//!
//! For example, the shell command `cat .env > out` has three parts: it runs `cat`, reads `.env` and
//! writes `out`. Rules are written about parts, so one rule on a path holds for a file tool, a
//! shell command and a patch alike. Nothing in this module knows about rules.
//!
//! Splitting never guesses in the call's favour. Whatever can't be worked out becomes a part of the
//! kind [`PartKind::Unknown`], on which a policy can ask a person or refuse.
//!
//! Each kind of argument has its own splitter: [`shell`] for commands, [`patch`] for patches,
//! [`search`] for search tools, and [`urls`] for text that holds URLs. [`programs`] is the table
//! that tells the shell splitter what each program does. Afterwards, [`file_system`] can refine the
//! parts with what is really on the disk.

mod file_system;
mod patch;
mod path_set;
mod programs;
mod search;
mod shell;
mod urls;

use std::sync::Arc;

use compact_str::ToCompactString;

pub(crate) use crate::base::value::pattern::Extent;
use crate::base::value::{Text, Value};
pub use file_system::FsSnapshot;
pub(crate) use file_system::{FileSystem, refine_with_file_system};
pub(crate) use patch::split_patch;
pub(crate) use programs::ProgramTable;
pub(crate) use search::split_search;
pub(crate) use shell::split_command;
pub(crate) use urls::{parse_url, split_prose};

/// The text of a command is cut to this length for explanations.
const MAX_SHOWN_COMMAND_BYTES: usize = 400;

/// One thing that a call does.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub kind: PartKind,
    /// What the part acts on: the path of a `read`, `write` or `delete`, or the URL of a `fetch`.
    /// For an `unknown` part it is a text that says what couldn't be worked out. Otherwise it is
    /// `none`.
    pub subject: Value,
    /// The paths at or under `subject` that the part stands for, if it is not that path alone. A
    /// glob such as `src/*.rs` gives the subject `src` and the extent `*.rs`.
    pub extent: Option<Box<Extent>>,
    /// Whether the part comes from an operation that goes down into folders, such as `rm -r`.
    pub recursive: bool,
    /// The word that names the subject, as the program receives it. It is empty unless the part
    /// comes from a shell command.
    pub operand: Text,
    /// The simple command that the part comes from, if it comes from a shell command.
    pub command: Option<Arc<ShellCommand>>,
}

/// What a part does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PartKind {
    Read,
    Write,
    Delete,
    /// Contacts a URL.
    Fetch,
    /// Runs a program.
    Run,
    /// Stands for the tool call as a whole.
    Call,
    /// Does something that can't be worked out from the call.
    Unknown,
}

/// One simple command, such as `git commit -m fix`, as rules see it.
///
/// The fields that rules can read are stored as [`Value`]s, so that the evaluator can borrow them.
#[derive(Debug)]
pub(crate) struct ShellCommand {
    /// The command as it was written, cut short if it is long.
    pub text: Text,
    /// The name of the program, as a text. It is empty for an assignment or a bare redirect.
    pub program: Value,
    /// The subcommand, such as `commit`, as a text. It is empty if there is none.
    pub subcommand: Value,
    /// A list of every spelling of each flag that is given, such as both `-m` and `--message`.
    pub flags: Value,
    /// A list of the arguments that are neither flags nor the values of flags.
    pub operands: Value,
    /// A list of the names of the variables that the command assigns.
    pub env: Value,
    /// A list of the programs whose output reaches this command, as `curl` does in `curl … | sh`.
    pub fed_by: Value,
    /// The folder that the command runs in, or `none` if that isn't known.
    pub cwd: Value,
}

impl Part {
    pub const fn new(kind: PartKind, subject: Value) -> Self {
        let operand = Text::const_new("");
        Self { kind, subject, extent: None, recursive: false, operand, command: None }
    }

    /// Creates an `unknown` part. The message says what couldn't be worked out.
    pub fn unknown(message: impl Into<Text>) -> Self {
        Self::new(PartKind::Unknown, Value::text(message))
    }

    /// Creates an `unknown` part with the message of `error`.
    pub fn from_error(error: impl std::error::Error) -> Self {
        Self::unknown(error.to_compact_string())
    }

    /// Returns the same part for just one of the paths that it stands for.
    pub fn narrowed_to(&self, path: Text) -> Self {
        Self {
            recursive: self.recursive,
            operand: self.operand.clone(),
            command: self.command.clone(),
            ..Self::new(self.kind, Value::Text(path))
        }
    }
}

impl ShellCommand {
    /// Creates a command that has no subcommand, and whose lists are all empty.
    fn new(text: &str, program: &str, cwd: Option<&str>) -> Self {
        let shown = &text[..text.floor_char_boundary(MAX_SHOWN_COMMAND_BYTES)];
        let ellipsis = if shown.len() < text.len() { "…" } else { "" };

        Self {
            text: Text::from_iter([shown, ellipsis]),
            program: Value::text(program),
            subcommand: Value::text(""),
            flags: Value::empty_list(),
            operands: Value::empty_list(),
            env: Value::empty_list(),
            fed_by: Value::empty_list(),
            cwd: cwd.map_or(Value::None, Value::text),
        }
    }
}

impl PartKind {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Delete, Self::Fetch, Self::Run, Self::Call, Self::Unknown];

    /// Returns the word for the kind in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Fetch => "fetch",
            Self::Run => "run",
            Self::Call => "call",
            Self::Unknown => "unknown",
        }
    }

    /// Whether the subject of such a part is a path.
    pub fn has_path(self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Delete)
    }
}
