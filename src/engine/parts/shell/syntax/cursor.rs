//! A place in shell text.

use std::rc::Rc;

use super::{DEEPEST, Dialect, Refusal, TOO_DEEP};
use crate::base::value::Text;

pub(super) struct Cursor<'a> {
    pub source: &'a Rc<str>,
    pub at: usize,
    pub dialect: Dialect,
    pub depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Rc<str>, dialect: Dialect, depth: usize) -> Self {
        Self { source, at: 0, dialect, depth }
    }

    /// What is left, line continuations included.
    pub fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    /// The next byte. A shell drops a line continuation wherever it stands, even inside `$(`.
    pub fn peek(&mut self) -> Option<u8> {
        while self.source.as_bytes()[self.at..].starts_with(b"\\\n") {
            self.at += 2;
        }
        self.source.as_bytes().get(self.at).copied()
    }

    /// Steps over `text`, which is ASCII, if it comes next.
    pub fn eat(&mut self, text: &str) -> bool {
        let start = self.at;
        let found = text.bytes().all(|byte| {
            let same = self.peek() == Some(byte);
            self.at += usize::from(same);
            same
        });
        if !found {
            self.at = start;
        }
        found
    }

    pub fn sees(&mut self, text: &str) -> bool {
        let start = self.at;
        let found = self.eat(text);
        self.at = start;
        found
    }

    /// Takes ASCII characters for as long as `wanted` holds.
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Text {
        let mut text = Text::default();
        while let Some(byte) = self.peek().filter(|byte| wanted(*byte)) {
            text.push(char::from(byte));
            self.at += 1;
        }
        text
    }

    /// Takes one character as it stands.
    pub fn take_char(&mut self) -> &'a str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// Takes the text as it stands, up to an ASCII character for which `stop` holds.
    pub fn take_until(&mut self, stop: impl Fn(u8) -> bool) -> &'a str {
        let rest = self.rest();
        self.take(rest.bytes().position(stop).unwrap_or(rest.len()))
    }

    /// Steps over blanks, and a comment up to its line's end.
    pub fn skip_blanks(&mut self) {
        while let Some(b' ' | b'\t') = self.peek() {
            self.at += 1;
        }
        if self.peek() == Some(b'#') {
            self.take_until(|byte| byte == b'\n');
        }
    }

    pub fn descend(&mut self, levels: usize) -> Result<(), Refusal> {
        self.depth += levels;
        if self.depth > DEEPEST { Err(TOO_DEEP) } else { Ok(()) }
    }

    /// Refuses what a plain POSIX shell would read as something else.
    pub fn needs_bash(&self) -> Result<(), Refusal> {
        match self.dialect {
            Dialect::Bash => Ok(()),
            Dialect::Posix => Err("the script's meaning depends on which shell runs it"),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }
}
