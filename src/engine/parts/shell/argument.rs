//! An argument as a program receives it, after the shell's expansions, as far as that is known.

use super::state::VariableValue;
use crate::base::value::Text;
use crate::engine::parts::path_set::PathSet;

/// The glob that stands for a number whose value isn't known, such as `$?`.
pub(super) const ANY_NUMBER: &str = "[-0-9]*";
/// The path that stands for a process substitution, which is a pipe and not a file.
pub(super) const PIPE_PATH: &str = "/dev/fd/pipe";

/// One argument of a command, or a run of arguments whose number isn't known.
#[derive(Clone, Debug)]
pub(super) struct ExpandedArg {
    /// The argument's text, in which `$NAME` or `$(…)` stands for whatever isn't known.
    pub text: Text,
    pub shape: ArgShape,
}

/// How much is known about an argument.
#[derive(Clone, Debug)]
pub(super) enum ArgShape {
    /// The argument is exactly its text.
    Literal,
    /// The argument is some text that `pattern` matches.
    Glob { pattern: Text, may_be_several: bool },
    /// The argument is one of the paths that a search finds, as `{}` is for `find -exec`.
    Found(Box<PathSet>),
    /// The argument is any number of words from a program's input, as `xargs` adds them.
    FromInput,
    /// Only the first `known_length` bytes of the text are known.
    Unknown { known_length: usize, may_be_several: bool },
}

impl ExpandedArg {
    pub fn literal(text: impl Into<Text>) -> Self {
        Self { text: text.into(), shape: ArgShape::Literal }
    }

    /// Creates the stand-in for text that comes from a program's input or from a file.
    pub fn from_input() -> Self {
        Self { text: "…".into(), shape: ArgShape::FromInput }
    }

    pub fn as_literal(&self) -> Option<&str> {
        match self.shape {
            ArgShape::Literal => Some(&self.text),
            _ => None,
        }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.shape, ArgShape::Literal)
    }

    /// Whether the values that the argument can have are known, even if there are many of them.
    pub fn is_known(&self) -> bool {
        !matches!(self.shape, ArgShape::Unknown { .. } | ArgShape::FromInput)
    }

    /// Whether the program may receive any number of words here, as for an unquoted glob.
    pub fn may_be_several(&self) -> bool {
        match self.shape {
            ArgShape::Glob { may_be_several, .. } | ArgShape::Unknown { may_be_several, .. } => {
                may_be_several
            }
            ArgShape::FromInput => true,
            ArgShape::Literal | ArgShape::Found(_) => false,
        }
    }

    /// Whether the argument is a path that may lie at any depth.
    pub fn is_at_any_depth(&self) -> bool {
        match &self.shape {
            ArgShape::Glob { pattern, .. } => pattern.contains("**"),
            ArgShape::Found(_) => true,
            _ => false,
        }
    }

    /// Returns the text that the argument certainly begins with.
    pub fn known_prefix(&self) -> &str {
        match &self.shape {
            ArgShape::Literal => &self.text,
            ArgShape::Glob { pattern, .. } => {
                pattern.split(['*', '?', '[', '\\']).next().unwrap_or("")
            }
            ArgShape::Found(_) | ArgShape::FromInput => "",
            ArgShape::Unknown { known_length, .. } => &self.text[..*known_length],
        }
    }

    /// Returns the argument from the byte offset `start` on, such as the value of `--out=VALUE`.
    /// The offset must lie within the known prefix.
    pub fn suffix_from(&self, start: usize) -> Self {
        let shape = match &self.shape {
            ArgShape::Glob { pattern, .. } => {
                ArgShape::Glob { pattern: pattern[start..].into(), may_be_several: false }
            }
            ArgShape::Unknown { known_length, may_be_several } => ArgShape::Unknown {
                known_length: known_length - start,
                may_be_several: *may_be_several,
            },
            other => other.clone(),
        };
        Self { text: self.text[start..].into(), shape }
    }

    /// Returns what a variable holds once it is assigned this argument. `feeders` are the programs
    /// whose output went into the argument.
    pub fn into_variable_value(self, feeders: &[Text]) -> VariableValue {
        match self.shape {
            ArgShape::Literal => VariableValue::Known(self.text),
            ArgShape::Glob { pattern, .. } if pattern == ANY_NUMBER => VariableValue::Number,
            ArgShape::Glob { pattern, may_be_several: false } => VariableValue::GlobMatch(pattern),
            _ => VariableValue::Unknown { feeders: feeders.to_vec() },
        }
    }
}
