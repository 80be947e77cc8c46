//! The grounds for an answer, as data and as text for a person. [`explain`](super::explain) finds
//! them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::{Position, printable};
use crate::engine::parts::{Part, PartKind};

/// Values by the names under which a policy reads them, such as `args.amount`.
pub(crate) type NamedValues = serde_json::Map<String, serde_json::Value>;

/// What decided a request. `Display` shows it to a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Explanation {
    /// The text of the reason, or a sentence on why the request passed.
    pub message: String,
    /// The clause that decided, or the first line of the rule that did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
    /// Where the clause stands in the policy's source.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// For a call, the part that decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<DecidingPart>,
    /// The values that the deciding condition read, by name.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub values: NamedValues,
}

/// The part of a call that decided its verdict. A part is one thing that the call does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecidingPart {
    /// `read`, `write`, `delete`, `fetch`, `run`, `call` or `unknown`.
    pub kind: String,
    /// The path that is read, written or deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The URL that is fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Why an `unknown` part could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The word of the shell command that names the path or the URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operand: Option<String>,
    /// The simple shell command that the part comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl DecidingPart {
    pub(super) fn new(part: &Part) -> Self {
        let mut deciding = Self {
            kind: part.kind.name().to_owned(),
            path: None,
            url: None,
            why: None,
            operand: None,
            command: part.command.as_ref().map(|command| command.text.to_string()),
        };

        let subject = part.subject.as_str().map(str::to_owned);
        match part.kind {
            PartKind::Read | PartKind::Write | PartKind::Delete => deciding.path = subject,
            PartKind::Fetch => deciding.url = subject,
            PartKind::Unknown => deciding.why = subject,
            PartKind::Run | PartKind::Call => {}
        }
        if !part.operand.is_empty() {
            deciding.operand = Some(truncate(&part.operand));
        }
        deciding
    }

    /// What follows the kind in an explanation, as in `` /etc/x, from `x` in `cat x` ``.
    fn details(&self) -> String {
        let mut details = String::new();
        for subject in [&self.path, &self.url, &self.why].into_iter().flatten() {
            details += &format!(" {subject}");
        }
        if let Some(operand) = &self.operand {
            details += &format!(", from `{operand}`");
        }
        if let Some(command) = &self.command {
            details += &format!(" in `{}`", truncate(command));
        }
        details
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))?;

        if let (Some(position), Some(clause)) = (&self.position, &self.clause) {
            write!(f, "\n  by   {} ({position})", printable(clause))?;
        }
        // The `call` part is the call as a whole, which the reader already knows.
        if let Some(part) = &self.part
            && part.kind != PartKind::Call.name()
        {
            write!(f, "\n  on   {}{}", part.kind, printable(&part.details()))?;
        }
        if !self.values.is_empty() {
            write!(f, "\n  with {}", show_values(&self.values))?;
        }
        Ok(())
    }
}

/// Formats values for a person, as in `count = 3, note = none`.
pub(crate) fn show_values(values: &NamedValues) -> String {
    let mut assignments = Vec::new();
    for (name, value) in values {
        let shown = if value.is_null() { "none".to_owned() } else { truncate(&value.to_string()) };
        assignments.push(format!("{name} = {}", printable(&shown)));
    }
    assignments.join(", ")
}

/// Cuts a long text short, and marks the cut with an ellipsis.
pub(super) fn truncate(text: &str) -> String {
    const MAX_BYTES: usize = 200;

    if text.len() <= MAX_BYTES {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(MAX_BYTES)])
}
