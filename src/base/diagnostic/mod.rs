//! Messages about users' files, each tied to a place in a source.

mod render;
mod source;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

pub(crate) use render::printable;
pub use source::Position;
pub(crate) use source::{Source, Span};

/// One finding about a file. `Display` shows it with its source line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// A stable name for the kind of finding, such as `unknown-name`.
    pub code: &'static str,
    /// Whether the finding stops the file from being used.
    pub severity: Severity,
    /// What is wrong, in one line.
    pub message: String,
    /// Where it is.
    #[serde(flatten)]
    pub position: Position,
    /// How to mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(skip)]
    pub(crate) place: SourceSpan,
    #[serde(skip)]
    pub(crate) related: Vec<(SourceSpan, String)>,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The file works, but probably not as its author meant.
    Warning,
    /// The file can't be accepted.
    Error,
}

/// A range of bytes in a source.
#[derive(Clone, Debug)]
pub(crate) struct SourceSpan {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Diagnostic {
    pub(crate) fn error(code: &'static str, message: impl Into<String>, place: SourceSpan) -> Self {
        Self {
            code,
            severity: Severity::Error,
            message: message.into(),
            position: place.position(),
            help: None,
            place,
            related: Vec::new(),
        }
    }

    pub(crate) fn warning(
        code: &'static str,
        message: impl Into<String>,
        place: SourceSpan,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message, place) }
    }

    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Points at a second place that bears on the finding.
    pub(crate) fn related(&mut self, place: SourceSpan, label: impl Into<String>) -> &mut Self {
        self.related.push((place, label.into()));
        self
    }

    /// Adds a "did you mean", if one of `known` is close to `name`.
    pub(crate) fn suggest<'a>(
        &mut self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        match closest(name, known) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }
}

impl SourceSpan {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        Self { source: Arc::clone(source), range }
    }

    pub fn position(&self) -> Position {
        self.source.position(self.range.start)
    }
}

/// The name among `known` that `name` most likely misspells.
pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 100;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let tolerated = (name.len() / 3).max(1);
    known
        .into_iter()
        .filter(|other| other.len().abs_diff(name.len()) <= tolerated)
        .map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other))
        .filter(|(distance, _)| *distance <= tolerated)
        .min()
        .map(|(_, other)| other)
}

/// Every error that kept a file from being accepted, in source order.
#[derive(Clone, Debug)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(only: Diagnostic) -> Self {
        Self(vec![only])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&each.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
