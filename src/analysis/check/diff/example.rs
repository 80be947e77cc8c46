//! Requests that tell two policies apart, and what each makes of them.

use std::fmt;

use serde::Serialize;

use crate::base::diagnostic::printable;
use crate::engine::eval::show_values;
use crate::engine::policy::Verdict;

pub(super) type Values = serde_json::Map<String, serde_json::Value>;

/// A run of both policies.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// How the session differs from a new one, as a request to `opgate decide` would give it.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub session: Values,
    /// Sent in order. If there are none, the trips that are due fire.
    pub requests: Vec<ExampleRequest>,
    /// What the old policy makes of the last request.
    pub old: ExampleResult,
    /// What the new one makes of it.
    pub new: ExampleResult,
}

/// A request, which serialises as `opgate decide` reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExampleRequest {
    /// Who sends it. A call may name no role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The op that it sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    /// The tool that it calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub args: Values,
    /// Who is behind the role, where that matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<ExampleSender>,
    /// The working folder.
    pub cwd: String,
    /// The home folder.
    pub home: String,
}

/// What a policy reads as `sender`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExampleSender {
    /// `sender.name`.
    pub name: String,
    /// `sender.groups`.
    pub groups: Vec<String>,
}

/// What came of an example under one policy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExampleResult {
    /// The answer, if there was a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The reason for a `review` or a `fail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The rule that decided, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The trips that fired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trips: Vec<String>,
    /// The state afterwards.
    pub state: String,
    /// The vars that the other policy leaves with another value.
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub vars: Values,
}

/// A line for the session, one for each request, and one for each outcome.
impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.session.iter().flat_map(|(name, value)| match value.as_object() {
            Some(facts) if ["used", "session"].contains(&name.as_str()) => {
                facts.iter().map(|(fact, it)| (format!("{name}.{fact}"), it.clone())).collect()
            }
            _ => vec![(name.clone(), value.clone())],
        });
        if !self.session.is_empty() {
            writeln!(f, "given {}", show_values(&given.collect()))?;
        }
        for same in self.requests.chunk_by(|a, b| a == b) {
            let times =
                if same.len() > 1 { format!(", {} times", same.len()) } else { String::new() };
            writeln!(f, "{}{times}", same[0])?;
        }
        let moved = self.old.state != self.new.state;
        write!(f, "old: {}\nnew: {}", self.old.show(moved), self.new.show(moved))
    }
}

/// As a step of a `test`.
impl fmt::Display for ExampleRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.role.as_deref().unwrap_or("the agent")))?;
        if let Some(ExampleSender { name, groups }) = &self.sender {
            write!(f, " (sender {name:?} in groups {groups:?})")?;
        }
        let verb = if self.op.is_some() { "sends" } else { "calls" };
        let name = self.op.iter().chain(&self.tool).map(String::as_str).collect::<String>();
        write!(f, " {verb} {}", printable(&name))?;
        let each = self.args.iter().map(|(name, value)| {
            show_values(&Values::from_iter([(name.clone(), value.clone())])).replacen(" =", ":", 1)
        });
        match each.collect::<Vec<_>>().join(", ") {
            args if args.is_empty() => Ok(()),
            args => write!(f, "({args})"),
        }
    }
}

impl ExampleResult {
    fn show(&self, with_state: bool) -> String {
        let mut words: Vec<String> = self.verdict.iter().map(Verdict::to_string).collect();
        words.extend(self.reason.clone());
        words.extend(self.rule.iter().map(|rule| format!("by rule {rule}")));
        words.extend(self.trips.iter().map(|trip| format!("(trip {trip})")));
        words.extend((with_state || words.is_empty()).then(|| format!("→ {}", self.state)));
        words.extend((!self.vars.is_empty()).then(|| format!("with {}", show_values(&self.vars))));
        words.join(" ")
    }
}
