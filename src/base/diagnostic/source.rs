//! The text of a file, and three ways to point into it.
//!
//! A [`Span`] is small and can be copied, but means something only beside its policy. A
//! [`SourceSpan`] holds on to its file, so it can outlive the policy. A [`Position`] is the line
//! and column that users see.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// The text of one file, under the name that messages give it.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// The offset at which each line starts. It is computed when a line is first asked for.
    line_starts: OnceLock<Vec<usize>>,
}

/// One line of a [`Source`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct SourceLine {
    /// The line's number, counted from 1.
    pub number: usize,
    /// The offset of the line's first byte.
    pub start: usize,
}

/// A range of bytes in one of a policy's sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    /// The index of the source among the policy's sources. The main file is 0.
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

/// A range of bytes, together with the source that it is in.
#[derive(Clone, Debug)]
pub(crate) struct SourceSpan {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

/// A line and a column in a file, as editors count them.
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
    /// Makes a source from a file's contents, without any leading byte-order mark.
    ///
    /// A carriage return that no line feed follows becomes a line feed. Editors show it as a line
    /// break, so otherwise a comment could hide text that looks like code on the next line.
    pub fn new(name: impl Into<String>, contents: &str) -> Arc<Self> {
        let contents = contents.trim_start_matches('\u{feff}');

        let mut text = contents.to_owned();
        for offset in memchr::memchr_iter(b'\r', contents.as_bytes()) {
            if !contents[offset..].starts_with("\r\n") {
                text.replace_range(offset..=offset, "\n");
            }
        }
        Arc::new(Self { name: name.into(), text, line_starts: OnceLock::new() })
    }

    /// Whether the source is built into the binary. Loaders give no other file such a name.
    pub fn is_built_in(&self) -> bool {
        self.name.starts_with("std/")
    }

    /// The line that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> SourceLine {
        let line_starts = self.line_starts.get_or_init(|| {
            let line_feeds = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0).chain(line_feeds.map(|line_feed| line_feed + 1)).collect()
        });

        // The first line starts at 0, so the count is at least 1.
        let number = line_starts.partition_point(|start| *start <= offset);
        SourceLine { number, start: line_starts[number - 1] }
    }

    /// The position of the character that holds the byte at `offset`.
    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line_at(offset);
        let column = self.text[line.start..offset].chars().count() + 1;

        Position { file: self.name.clone(), line: line.number, column }
    }
}

impl Span {
    /// The span from the start of this one to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl SourceSpan {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        Self { source: Arc::clone(source), range }
    }

    /// The position at which the range starts.
    pub fn position(&self) -> Position {
        self.source.position(self.range.start)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", super::printable(&self.file), self.line, self.column)
    }
}
