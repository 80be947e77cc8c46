//! Named texts, and positions within them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// The text of one file, under the name that messages give it.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// A range of bytes in one of a policy's sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

/// A place in a file, as editors count it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
}

impl Source {
    /// A leading byte-order mark is not part of the text. A lone carriage return ends a line, as
    /// editors show it, so that no comment hides what follows one.
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        let given = text.trim_start_matches('\u{feff}');
        let mut text = given.to_owned();
        for at in memchr::memchr_iter(b'\r', given.as_bytes()) {
            if !given[at..].starts_with("\r\n") {
                text.replace_range(at..=at, "\n");
            }
        }
        Arc::new(Self { name: name.into(), text, line_starts: OnceLock::new() })
    }

    /// Whether it is built into the binary. Loaders give no file such a name.
    pub fn is_built_in(&self) -> bool {
        self.name.starts_with("std/")
    }

    /// The line, from 1, that holds `offset`, and the offset at which it starts.
    pub fn line_of(&self, offset: usize) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let after_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
            std::iter::once(0).chain(after_breaks).collect()
        });
        let line = starts.partition_point(|start| *start <= offset);
        (line, starts[line - 1])
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let (line, start) = self.line_of(offset);
        let column = self.text[start..offset].chars().count() + 1;
        Position { file: self.name.clone(), line, column }
    }
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", super::printable(&self.file), self.line, self.column)
    }
}
