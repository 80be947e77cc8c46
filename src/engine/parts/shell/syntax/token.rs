//! The tokens that the lexer hands to the parser.

use super::tree::{RedirectKind, ShellWord};

/// One token of a script.
#[derive(Debug)]
pub(super) enum ShellToken {
    Word(ShellWord),
    /// The digits directly before a redirect operator, such as the `2` of `2> log`, both as a
    /// number and as a word.
    Descriptor(u16, ShellWord),
    /// A redirect operator. The next token is its target, which for `<<` is the body of the
    /// here-document.
    Redirect(RedirectKind),
    Symbol(ShellSymbol),
}

/// A control operator, or a reserved word in a position where the shell takes it for one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ShellSymbol {
    Newline,
    Semicolon,
    Ampersand,
    /// `&&`.
    And,
    /// `||`.
    Or,
    /// `|`, which also separates the patterns of a `case` arm.
    Pipe,
    /// `|&`.
    PipeBoth,
    /// `;;`.
    EndArm,
    /// `;&` or `;;&`.
    FallThrough,
    OpenParenthesis,
    CloseParenthesis,

    OpenBrace,
    CloseBrace,
    /// `!`.
    Bang,
    Time,
    /// The `-p` of `time -p`.
    TimeOption,
    Function,
    If,
    Then,
    Elif,
    Else,
    Fi,
    Case,
    Esac,
    For,
    In,
    /// `while` or `until`.
    While,
    Do,
    Done,
}

impl ShellToken {
    pub fn as_symbol(&self) -> Option<ShellSymbol> {
        match self {
            Self::Symbol(symbol) => Some(*symbol),
            _ => None,
        }
    }
}

impl ShellSymbol {
    /// Returns the reserved word that `text` is at the start of a command.
    pub fn from_reserved_word(text: &str) -> Option<Self> {
        Some(match text {
            "{" => Self::OpenBrace,
            "}" => Self::CloseBrace,
            "!" => Self::Bang,
            "time" => Self::Time,
            "function" => Self::Function,
            "if" => Self::If,
            "then" => Self::Then,
            "elif" => Self::Elif,
            "else" => Self::Else,
            "fi" => Self::Fi,
            "case" => Self::Case,
            "esac" => Self::Esac,
            "for" => Self::For,
            "while" | "until" => Self::While,
            "do" => Self::Do,
            "done" => Self::Done,
            _ => return None,
        })
    }

    /// Returns the symbol that ends the compound command which this symbol starts, if it starts
    /// one.
    pub fn closer(self) -> Option<Self> {
        match self {
            Self::OpenParenthesis => Some(Self::CloseParenthesis),
            Self::OpenBrace => Some(Self::CloseBrace),
            Self::If => Some(Self::Fi),
            Self::Case => Some(Self::Esac),
            Self::For | Self::While => Some(Self::Done),
            _ => None,
        }
    }
}
