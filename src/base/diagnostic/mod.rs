//! Errors and warnings about users' files.
//!
//! Every part of the crate that reads a file reports what is wrong with it as a [`Diagnostic`]: the
//! compiler, the lints, and the readers of topologies, settings and Compose files. A diagnostic
//! holds on to its [`Source`], so it can show the offending line without reading the file again.

mod render;
mod source;

use std::fmt;

use serde::Serialize;

pub(crate) use render::printable;
pub use source::Position;
pub(crate) use source::{Source, SourceSpan, Span};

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
    /// Where the offending text starts.
    #[serde(flatten)]
    pub position: Position,
    /// Advice on how to fix the problem.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The offending text.
    #[serde(skip)]
    pub(crate) span: SourceSpan,
    /// Other text that bears on the finding, each with a label that says how.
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

impl Diagnostic {
    pub(crate) fn error(code: &'static str, message: impl Into<String>, span: SourceSpan) -> Self {
        Self {
            code,
            severity: Severity::Error,
            message: message.into(),
            position: span.position(),
            help: None,
            span,
            related: Vec::new(),
        }
    }

    pub(crate) fn warning(
        code: &'static str,
        message: impl Into<String>,
        span: SourceSpan,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message, span) }
    }

    /// Sets the advice, replacing any that was there.
    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Points at other text that bears on the finding, such as an earlier declaration of a name.
    pub(crate) fn related(&mut self, span: SourceSpan, label: impl Into<String>) -> &mut Self {
        self.related.push((span, label.into()));
        self
    }

    /// Sets the advice to a "did you mean", if one of `known` is close to `name`.
    pub(crate) fn suggest<'a>(
        &mut self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        match closest_name(name, known) {
            Some(suggestion) => self.help(format!("did you mean `{suggestion}`?")),
            None => self,
        }
    }
}

/// The name among `known` that `name` most likely misspells.
///
/// Names are compared by edit distance, without regard to case, and swapping two neighbouring
/// letters counts as one edit. One edit is allowed for every three bytes. A tie goes to the name
/// that sorts first, so the order of `known` does not matter.
pub(crate) fn closest_name<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // The cost of an edit distance grows with the square of the length.
    const MAX_NAME_BYTES: usize = 100;
    if name.len() > MAX_NAME_BYTES {
        return None;
    }

    let name = name.to_lowercase();
    let max_distance = (name.len() / 3).max(1);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= max_distance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= max_distance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Every error that kept a file from being accepted, in source order.
#[derive(Clone, Debug)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
