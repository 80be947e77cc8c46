//! Examples: requests that tell two policies apart, with what each policy makes of them.
//!
//! An example is shown to a person in this form:
//!
//! ```text
//! given used.turns = 3
//! the agent calls refund(amount: 51)
//! old: fail NO_RULE
//! new: pass by rule small
//! ```

use std::fmt;

use serde::Serialize;

use crate::analysis::solver::{EXAMPLE_CWD, EXAMPLE_HOME};
use crate::base::diagnostic::printable;
use crate::engine::eval::{NamedValues, Request, show_values};
use crate::engine::policy::{Policy, Verdict};

/// One run of the same requests under both policies.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// How the session differs from a new one, as a request to `opgate decide` would give it.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub session: NamedValues,
    /// The requests, in the order in which they are sent. If there are none, the due trips fire.
    pub requests: Vec<ExampleRequest>,
    /// What the old policy makes of the last request.
    pub old: ExampleResult,
    /// What the new policy makes of the last request.
    pub new: ExampleResult,
}

/// An op or a call of an example. It serialises to the form that `opgate decide` reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExampleRequest {
    /// The role that sends the request. A call may name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The op's name, if the request is an op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    /// The tool's name, if the request is a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The arguments of the op or the call.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub args: NamedValues,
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
    /// The value of `sender.name`.
    pub name: String,
    /// The value of `sender.groups`.
    pub groups: Vec<String>,
}

/// How an example ends under one policy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExampleResult {
    /// The verdict on the last request, if there was a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The reason for a `review` or a `fail`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The rule that decided, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The names of the trips that fired.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trips: Vec<String>,
    /// The lifecycle state afterwards.
    pub state: String,
    /// The vars that the other policy leaves with another value.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub vars: NamedValues,
}

impl Example {
    /// Returns the session's values under the names that a policy uses, such as `used.turns`.
    fn flattened_session(&self) -> NamedValues {
        let mut flattened = NamedValues::new();
        for (name, value) in &self.session {
            match value.as_object() {
                Some(facts) if name == "used" || name == "session" => {
                    for (fact, value) in facts {
                        flattened.insert(format!("{name}.{fact}"), value.clone());
                    }
                }
                _ => _ = flattened.insert(name.clone(), value.clone()),
            }
        }
        flattened
    }
}

impl ExampleRequest {
    /// Makes a request that has only its working folder and its home folder filled in.
    pub(super) fn blank() -> Self {
        Self { cwd: EXAMPLE_CWD.to_owned(), home: EXAMPLE_HOME.to_owned(), ..Self::default() }
    }

    /// Has `policy` read the request from JSON, exactly as it would read one from a user.
    pub(super) fn parse_for(&self, policy: &Policy) -> Request {
        policy.request(serde_json::to_vec(self).unwrap_or_default())
    }
}

impl ExampleResult {
    /// Describes the result on one line. The state is shown if it differs from that of `other`, the
    /// result under the other policy, or if there is nothing else to say.
    fn describe(&self, other: &Self) -> String {
        let mut words: Vec<String> = self.verdict.iter().map(Verdict::to_string).collect();
        words.extend(self.reason.clone());
        words.extend(self.rule.iter().map(|rule| format!("by rule {rule}")));
        words.extend(self.trips.iter().map(|trip| format!("(trip {trip})")));

        if self.state != other.state || words.is_empty() {
            words.push(format!("→ {}", self.state));
        }
        if !self.vars.is_empty() {
            words.push(format!("with {}", show_values(&self.vars)));
        }
        words.join(" ")
    }
}

/// Shows a line for the session, one for each request, and one for each policy's result.
impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.session.is_empty() {
            writeln!(f, "given {}", show_values(&self.flattened_session()))?;
        }

        for repeats in self.requests.chunk_by(|a, b| a == b) {
            match repeats.len() {
                1 => writeln!(f, "{}", repeats[0])?,
                count => writeln!(f, "{}, {count} times", repeats[0])?,
            }
        }

        writeln!(f, "old: {}", self.old.describe(&self.new))?;
        write!(f, "new: {}", self.new.describe(&self.old))
    }
}

/// Shows the request as a step of a `test` would write it.
impl fmt::Display for ExampleRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.role.as_deref().unwrap_or("the agent")))?;
        if let Some(ExampleSender { name, groups }) = &self.sender {
            write!(f, " (sender {name:?} in groups {groups:?})")?;
        }

        let verb = if self.op.is_some() { "sends" } else { "calls" };
        let name: String = self.op.iter().chain(&self.tool).map(String::as_str).collect();
        write!(f, " {verb} {}", printable(&name))?;
        if self.args.is_empty() {
            return Ok(());
        }

        // `show_values` writes `name = value`, and an argument is written `name: value`.
        let arguments: Vec<String> = (self.args.iter())
            .map(|(name, value)| {
                let argument = NamedValues::from_iter([(name.clone(), value.clone())]);
                show_values(&argument).replacen(" =", ":", 1)
            })
            .collect();
        write!(f, "({})", arguments.join(", "))
    }
}
