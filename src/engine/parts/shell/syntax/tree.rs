//! The syntax tree of a shell script.
//!
//! The levels are those of the POSIX grammar. A *list* holds *and-or lists*, which join *pipelines*
//! with `&&` and `||`. A pipeline joins *commands* with `|`. A command is either *simple*, such as
//! `ls -l > out`, or *compound*, such as a loop.
//!
//! The tree keeps only what affects a script's parts. For example, it doesn't tell `while` from
//! `until`, or `>` from `>>`.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::is_variable_name;
use crate::base::value::Text;

/// A parsed script, or the script inside a substitution.
#[derive(Debug)]
pub struct Script {
    pub commands: CommandList,
    /// The text to which the ranges in the tree refer.
    pub(super) source: Rc<str>,
}

/// Commands that are separated by `;`, `&` or line breaks.
pub type CommandList = Vec<AndOrList>;

/// Pipelines that are joined by `&&` and `||`.
#[derive(Debug)]
pub struct AndOrList {
    pub first: Pipeline,
    pub later: Vec<(AndOr, Pipeline)>,
    /// Whether `&` follows, so that the commands run in a subshell.
    pub in_background: bool,
}

/// The operator before a later pipeline of an [`AndOrList`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AndOr {
    And,
    Or,
}

/// Commands that are joined by `|` or `|&`.
#[derive(Debug)]
pub struct Pipeline {
    /// Whether `!` inverts the exit status.
    pub is_negated: bool,
    /// The commands, of which there are none if `!` or `time` stands alone.
    pub stages: Vec<PipedCommand>,
}

/// One command of a pipeline.
#[derive(Debug)]
pub enum PipedCommand {
    Simple(SimpleCommand),
    Compound(Box<RedirectedCompound>),
    /// The definition of a function, of which only the body is kept.
    Function(Box<RedirectedCompound>),
}

/// A program with its arguments, or only assignments and redirects.
///
/// `[[ … ]]` and `((…))` are stored as simple commands too, each as a single word.
#[derive(Debug, Default)]
pub struct SimpleCommand {
    /// The `NAME=VALUE` words before the program's name.
    pub assignments: Vec<ShellWord>,
    /// The program's name, and then its arguments.
    pub words: Vec<ShellWord>,
    pub redirects: Vec<Redirect>,
    /// The source text from the command's first word to its last.
    pub range: Range<usize>,
}

/// A compound command, with the redirects that follow it.
#[derive(Debug)]
pub struct RedirectedCompound {
    pub command: CompoundCommand,
    pub redirects: Vec<Redirect>,
}

/// A command that holds lists of other commands.
#[derive(Debug)]
pub enum CompoundCommand {
    /// `{ …; }`.
    Group(CommandList),
    /// `( … )`.
    Subshell(CommandList),
    /// `if`, with its `elif` and `else` branches.
    If(Vec<IfBranch>),
    Case {
        subject: ShellWord,
        arms: Vec<CaseArm>,
    },
    /// `for NAME in VALUES`. There are no values if `in` is left out.
    For {
        variable: ShellWord,
        values: Vec<ShellWord>,
        body: CommandList,
    },
    /// `for ((…; …; …))`, with all three expressions in one word.
    ArithmeticFor {
        expressions: Box<ShellWord>,
        body: CommandList,
    },
    /// `while` or `until`.
    While {
        condition: CommandList,
        body: CommandList,
    },
}

/// One branch of an `if`.
#[derive(Debug)]
pub struct IfBranch {
    /// The condition, which an `else` branch lacks.
    pub condition: Option<CommandList>,
    pub body: CommandList,
}

/// One `PATTERN) COMMANDS ;;` of a `case`.
#[derive(Debug)]
pub struct CaseArm {
    pub patterns: Vec<ShellWord>,
    pub body: CommandList,
    /// Whether the arm ends in `;&` or `;;&`, so that a later arm may run after it.
    pub falls_through: bool,
}

/// A redirect, such as `2> log`.
#[derive(Debug)]
pub struct Redirect {
    /// The file descriptor that is written before the operator, if any.
    pub descriptor: Option<u16>,
    pub kind: RedirectKind,
    /// A file's name, a descriptor to copy, or the text of a here-document or here-string.
    pub target: ShellWord,
}

/// What a redirect does with its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RedirectKind {
    /// `<`.
    Read,
    /// `>`, `>>` or `>|`.
    Write,
    /// `&>` or `&>>`, which redirect both standard output and standard error.
    WriteBoth,
    /// `<>`.
    ReadWrite,
    /// `<&`.
    CopyInput,
    /// `>&`.
    CopyOutput,
    /// `<<`, `<<-` or `<<<`.
    HereText,
}

/// One word, as a sequence of quoted text, unquoted text and expansions. For example, `a"b"$c` has
/// three pieces.
#[derive(Debug, Default)]
pub struct ShellWord {
    pub pieces: SmallVec<[WordPiece; 1]>,
    /// Where the word is in the source text.
    pub range: Range<usize>,
}

/// A piece of a word. Where a piece has `quoted`, that says that its value stays one word. An
/// unquoted value is split at blanks, and its wildcards are expanded.
#[derive(Debug)]
pub enum WordPiece {
    /// Unquoted text, in which wildcards, braces and `~` have their meaning.
    Unquoted(Text),
    /// Quoted or escaped text, which stands for itself.
    Quoted(Text),
    /// `$name` or, if it is `braced`, `${name}`.
    Variable { name: Text, quoted: bool, braced: bool },
    /// An expansion that always gives a number, such as `$?` or `${#name}`.
    Number,
    /// A value that is not worked out, such as `${name%.*}` or an array. The words inside it are
    /// kept, because they may run commands.
    Opaque { name: Text, inner_words: Vec<ShellWord>, quoted: bool },
    /// `$(…)`, or the same in backquotes.
    CommandSubstitution { script: Box<Script>, quoted: bool },
    /// `<(…)` or, if it `is_output`, `>(…)`.
    ProcessSubstitution { script: Box<Script>, is_output: bool },
    /// `$((…))`.
    ArithmeticExpansion(Box<ShellWord>),
    /// `((…))`, as a command.
    ArithmeticCommand(Box<ShellWord>),
    /// The words of `[[ … ]]`, without operators such as `&&` and `<`.
    Condition(Vec<ShellWord>),
}

/// The left side of a word of the form `NAME=VALUE` or `NAME+=VALUE`.
pub struct AssignmentTarget<'a> {
    pub name: &'a str,
    /// Whether the operator is `+=`.
    pub appends: bool,
    /// The offset of the value in the word's first piece.
    pub value_start: usize,
}

impl Script {
    /// Returns the source text of a word or a command of this script.
    pub fn text(&self, range: &Range<usize>) -> &str {
        self.source.get(range.clone()).unwrap_or_default()
    }
}

impl ShellWord {
    /// Returns the word's text, if it has no quotes and no expansions.
    pub fn as_unquoted(&self) -> Option<&str> {
        match &*self.pieces {
            [WordPiece::Unquoted(text)] => Some(text),
            _ => None,
        }
    }

    /// Whether the whole word is `>(…)`.
    pub fn is_output_substitution(&self) -> bool {
        matches!(*self.pieces, [WordPiece::ProcessSubstitution { is_output: true, .. }])
    }

    /// Returns what the word assigns to, if it has the form of an assignment.
    pub fn assignment_target(&self) -> Option<AssignmentTarget<'_>> {
        let Some(WordPiece::Unquoted(text)) = self.pieces.first() else { return None };
        let (before_equals, _) = text.split_once('=')?;
        let name = before_equals.strip_suffix('+').unwrap_or(before_equals);
        if !is_variable_name(name) {
            return None;
        }

        let appends = name.len() < before_equals.len();
        Some(AssignmentTarget { name, appends, value_start: before_equals.len() + 1 })
    }

    /// Appends text that stands for itself.
    pub(super) fn push_quoted(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(WordPiece::Quoted(last)) => last.push_str(text),
            _ => self.pieces.push(WordPiece::Quoted(text.into())),
        }
    }

    pub(super) fn push_unquoted(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(WordPiece::Unquoted(last)) => last.push_str(text),
            _ => self.pieces.push(WordPiece::Unquoted(text.into())),
        }
    }
}
