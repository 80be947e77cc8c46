//! Shell text, parsed.
//!
//! The grammar and the tree are `brush_parser`'s. The tokens are made here, because a gate must
//! agree with bash on where each word ends, and must be safe on any input. The library's own
//! tokenizer moves words out of a `$(…)` that follows `<<`, its word parser ends a substitution at
//! a `)` inside a here-document, and both recurse without bound. What bash and other shells read
//! in different ways is refused.

mod cursor;
mod document;
mod tokens;
mod word;

use std::ops::Range;
use std::rc::Rc;

use brush_parser::ast;
use smallvec::SmallVec;

use crate::base::value::Text;
use cursor::Cursor;

/// How deep compound commands, substitutions and wrappers may nest, all told.
pub(super) const DEEPEST: usize = 32;
pub(super) const TOO_DEEP: Refusal = "the command nests too deeply";

/// Why a text can't be read.
pub(super) type Refusal = &'static str;

/// A parsed script. The tree holds only stand-ins for its words.
#[derive(Debug)]
pub(super) struct Script {
    pub tree: ast::Program,
    words: Vec<Word>,
    source: Rc<str>,
}

#[derive(Debug, Default)]
pub(super) struct Word {
    pub pieces: SmallVec<[Piece; 1]>,
    pub range: Range<usize>,
}

#[derive(Debug)]
pub(super) enum Piece {
    /// Unquoted text, in which wildcards, braces and `~` have their meaning.
    Bare(Text),
    Quoted(Text),
    Variable {
        name: Text,
        quoted: bool,
        braced: bool,
    },
    /// Some number: `$?`, `${#name}`.
    Number,
    /// A value that is not worked out, such as `${name%.*}` or an array, and the words within it.
    Derived {
        name: Text,
        words: Vec<Word>,
        quoted: bool,
    },
    Substitution {
        script: Box<Script>,
        quoted: bool,
    },
    /// `<(…)`, or with `writes`, `>(…)`.
    Process {
        script: Box<Script>,
        writes: bool,
    },
    Arithmetic(Box<Word>),
    /// `((…))` as a command, or as the head of a loop.
    Calculation(Box<Word>),
    /// `[[ … ]]`, without its operators.
    Condition(Vec<Word>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Bash,
    /// A shell that may be bash or may lack its extensions.
    Posix,
}

impl Script {
    pub fn parse(text: &str, dialect: Dialect, depth: usize) -> Result<Self, Refusal> {
        if text.contains('\0') {
            return Err("the command holds a NUL character");
        }
        tokens::script(&mut Cursor::new(&text.into(), dialect, depth), false)
    }

    /// The word that `stand_in` stands for.
    pub fn word(&self, stand_in: &ast::Word) -> &Word {
        &self.words[stand_in.loc.as_ref().map_or(0, |span| span.start.index)]
    }

    /// The word after `for`, whose stand-in is its number.
    pub fn loop_head(&self, clause: &ast::ForClauseCommand) -> &Word {
        &self.words[clause.variable_name.parse().unwrap_or(0)]
    }

    pub fn source(&self, range: Range<usize>) -> &str {
        self.source.get(range).unwrap_or_default()
    }
}

impl Word {
    /// The word's text, if it has no quotes or expansions.
    pub fn bare(&self) -> Option<&str> {
        match &*self.pieces {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// Whether it is `>(…)`.
    pub fn takes_output(&self) -> bool {
        matches!(*self.pieces, [Piece::Process { writes: true, .. }])
    }

    /// The name in `NAME=…` or `NAME+=…`, and the length of all up to the value.
    pub fn assigns(&self) -> Option<(&str, usize)> {
        let Some(Piece::Bare(text)) = self.pieces.first() else { return None };
        let (target, _) = text.split_once('=')?;
        let name = target.strip_suffix('+').unwrap_or(target);
        is_name(name).then_some((name, target.len() + 1))
    }

    fn push_text(&mut self, text: &str, quoted: bool) {
        match (self.pieces.last_mut(), quoted) {
            (Some(Piece::Quoted(last)), true) | (Some(Piece::Bare(last)), false) => {
                last.push_str(text);
            }
            (_, true) => self.pieces.push(Piece::Quoted(text.into())),
            (_, false) => self.pieces.push(Piece::Bare(text.into())),
        }
    }
}

/// Whether `text` can name a variable.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.bytes().all(is_name_byte)
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
