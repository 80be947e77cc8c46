//! A position in shell text, with the basic ways to move forward from it.
//!
//! A backslash before a line break is a *line continuation*. The shell drops it almost anywhere,
//! even between the two characters of `&&`. So [`Cursor::peek`] and the methods built on it skip
//! line continuations. The methods with `raw` in their names don't, and serve for single quotes,
//! comments and here-documents.

use std::rc::Rc;

use super::{Dialect, MAX_DEPTH, ShellSyntaxError};
use crate::base::value::Text;

/// The state that the lexer shares with the readers of words and here-documents.
pub(super) struct Cursor<'a> {
    pub source: &'a Rc<str>,
    /// The byte offset in `source` of the next character.
    pub offset: usize,
    pub dialect: Dialect,
    /// The number of levels of nesting around the position.
    pub depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Rc<str>, dialect: Dialect, depth: usize) -> Self {
        Self { source, offset: 0, dialect, depth }
    }

    /// Skips any line continuations, and returns the next byte.
    pub fn peek(&mut self) -> Option<u8> {
        while self.source.as_bytes()[self.offset..].starts_with(b"\\\n") {
            self.offset += 2;
        }
        self.source.as_bytes().get(self.offset).copied()
    }

    /// Moves past the ASCII character that [`Cursor::peek`] has just returned.
    pub fn advance(&mut self) {
        self.offset += 1;
    }

    /// Moves past the ASCII `text` if it comes next, and returns whether it did.
    pub fn eat(&mut self, text: &str) -> bool {
        let start = self.offset;
        for byte in text.bytes() {
            if self.peek() != Some(byte) {
                self.offset = start;
                return false;
            }
            self.advance();
        }
        true
    }

    /// Whether the ASCII `text` comes next.
    pub fn is_at(&mut self, text: &str) -> bool {
        let start = self.offset;
        let is_next = self.eat(text);
        self.offset = start;
        is_next
    }

    pub fn is_at_process_substitution(&mut self) -> bool {
        self.is_at("<(") || self.is_at(">(")
    }

    /// Takes characters for as long as `is_wanted` holds, which it may only do for ASCII.
    pub fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> Text {
        let mut text = Text::default();
        while let Some(byte) = self.peek()
            && is_wanted(byte)
        {
            text.push(char::from(byte));
            self.advance();
        }
        text
    }

    pub fn skip_blanks(&mut self) {
        while let Some(b' ' | b'\t') = self.peek() {
            self.advance();
        }
    }

    /// Skips blanks, and then a comment up to, but not including, its line break.
    pub fn skip_blanks_and_comment(&mut self) {
        self.skip_blanks();
        if self.peek() == Some(b'#') {
            self.take_raw_until(|byte| byte == b'\n');
        }
    }

    /// Returns all the text that has not been read.
    pub fn raw_remainder(&self) -> &'a str {
        &self.source[self.offset..]
    }

    /// Takes one character. The result is empty at the end of the text.
    pub fn take_raw_char(&mut self) -> &'a str {
        let length = self.raw_remainder().chars().next().map_or(0, char::len_utf8);
        self.take_raw(length)
    }

    /// Takes the text before the first byte for which `is_end` holds, or else all of the text.
    pub fn take_raw_until(&mut self, is_end: impl Fn(u8) -> bool) -> &'a str {
        let remainder = self.raw_remainder();
        self.take_raw(remainder.bytes().position(is_end).unwrap_or(remainder.len()))
    }

    pub fn take_raw(&mut self, length: usize) -> &'a str {
        let taken = &self.raw_remainder()[..length];
        self.offset += length;
        taken
    }

    /// Adds `levels` to the depth of nesting, unless that exceeds the limit.
    pub fn descend(&mut self, levels: usize) -> Result<(), ShellSyntaxError> {
        self.depth += levels;
        if self.depth > MAX_DEPTH { Err(ShellSyntaxError::TooDeep) } else { Ok(()) }
    }

    /// Calls `read` one level of nesting deeper.
    pub fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, ShellSyntaxError>,
    ) -> Result<T, ShellSyntaxError> {
        self.descend(1)?;
        let result = read(self)?;
        self.depth -= 1;
        Ok(result)
    }

    /// Fails unless the shell is known to be bash. The caller has met syntax that a plain POSIX
    /// shell would read as something else.
    pub fn require_bash(&self) -> Result<(), ShellSyntaxError> {
        match self.dialect {
            Dialect::Bash => Ok(()),
            Dialect::Posix => Err(ShellSyntaxError::NeedsBash),
        }
    }
}
