//! A *trace* is a path through the state graph as a person reads it: who does what, and what
//! changes. [`replay`](super::replay) makes traces.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::diagnostic::printable;
use crate::engine::eval::{NamedValues, show_values};

/// One move of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceStep {
    /// The role that makes the move. For a trip it is `engine`.
    pub role: String,
    /// The op that is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub op: Option<String>,
    /// The tool that is called. `*` stands for any tool that the policy doesn't declare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The trip that sends the op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip: Option<String>,
    /// The arguments. Those that are not a `bool` or an enum have a sample value.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub args: NamedValues,
    /// The state after the move.
    pub state: String,
    /// The `bool` and enum vars that the move changes, with their new values.
    #[serde(skip_serializing_if = "NamedValues::is_empty")]
    pub vars: NamedValues,
    /// Whether the move happens only for some data, or for some timing of the trips.
    #[serde(rename = "leans_on_data", skip_serializing_if = "std::ops::Not::not")]
    pub depends_on_data: bool,
}

impl TraceStep {
    /// The move as a policy's `test` would write it, such as `operator sends set-budget(turns: 1)`.
    fn describe_move(&self) -> String {
        let actor = match &self.trip {
            Some(trip) => format!("trip {trip}"),
            None if self.role.is_empty() => "the agent".to_owned(),
            None => self.role.clone(),
        };
        let action = match &self.tool {
            Some(tool) => format!("calls {tool}"),
            None => format!("sends {}", self.op.as_deref().unwrap_or_default()),
        };
        if self.args.is_empty() {
            return format!("{actor} {action}");
        }

        let arguments: Vec<String> =
            self.args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        format!("{actor} {action}({})", arguments.join(", "))
    }
}

/// Shows the move, and then what it leads to.
impl fmt::Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = format!("{} → {}", self.describe_move(), self.state);
        f.write_str(&printable(&line))?;

        if !self.vars.is_empty() {
            write!(f, ", {}", show_values(&self.vars))?;
        }
        if self.depends_on_data {
            f.write_str("  (for some data)")?;
        }
        Ok(())
    }
}
