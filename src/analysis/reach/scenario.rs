//! The circumstances in which reach is asked about: the state of the sessions, and what is removed.
//!
//! ```
//! use opgate::reach::{Removal, Scenario, VarSetting};
//!
//! let mut scenario = Scenario::default();
//! scenario.session.push(VarSetting::new("isolated", true));
//! scenario.without.push(Removal::edges("gateway", "host"));
//! ```

use std::fmt;

use crate::engine::wire::InvalidSession;

/// The circumstances to ask about. The default is new sessions in the whole topology.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scenario {
    /// The values to set, each in the session of every node whose policy has that var.
    pub session: Vec<VarSetting>,
    /// The nodes and edges to take away.
    pub without: Vec<Removal>,
}

/// A value for one var of a session, or for its `state`.
#[derive(Clone, Debug)]
pub struct VarSetting {
    pub(super) name: String,
    pub(super) value: SettingValue,
}

/// The value of a [`VarSetting`]. Each policy reads it according to its own type for the var.
#[derive(Clone, Debug)]
pub(super) enum SettingValue {
    Json(serde_json::Value),
    /// Text as a person types it: `5` is a number for a numeric var, and a string for a text var.
    Text(String),
}

impl VarSetting {
    /// Sets the var `name` to `value`, which has the form that it has in a session's JSON.
    pub fn new(name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        Self { name: name.into(), value: SettingValue::Json(value.into()) }
    }

    /// Sets the var `name` to a value that a person typed, in which strings need no quotes.
    pub(crate) fn from_text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), value: SettingValue::Text(text.into()) }
    }
}

impl fmt::Display for VarSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            SettingValue::Json(json) => write!(f, "{}={json}", self.name),
            SettingValue::Text(text) => write!(f, "{}={text}", self.name),
        }
    }
}

/// A part of the topology to take away. `Display` gives the words that answers use for it.
#[derive(Clone, Debug)]
pub struct Removal {
    pub(super) target: RemovalTarget,
    description: String,
}

/// What a [`Removal`] takes away, by the names of nodes.
#[derive(Clone, Debug)]
pub(super) enum RemovalTarget {
    Node(String),
    Edges { from: String, to: String },
}

impl Removal {
    /// Takes away the node with this name, and all its edges.
    pub fn node(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { description: name.clone(), target: RemovalTarget::Node(name) }
    }

    /// Takes away every edge from the node named `from` to the node named `to`.
    pub fn edges(from: impl Into<String>, to: impl Into<String>) -> Self {
        let from = from.into();
        let to = to.into();
        let description = format!("the edges from {from} to {to}");
        Self { target: RemovalTarget::Edges { from, to }, description }
    }

    /// Sets the words with which an answer's assumptions name this removal.
    #[must_use]
    pub fn described_as(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }
}

impl fmt::Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// Why a scenario, or the name of a node, doesn't fit a system.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScenarioError {
    /// The topology has no node with this name.
    #[error("no node is called `{name}`; {hint}")]
    UnknownNode {
        /// The name that was given.
        name: String,
        /// A phrase with the name that may have been meant, or with the names that there are.
        hint: String,
    },
    /// Edges are to be removed between two nodes that have none.
    #[error("no edge goes from `{from}` to `{to}`")]
    NoSuchEdge {
        /// The name of the node at which the edges would start.
        from: String,
        /// The name of the node at which they would end.
        to: String,
    },
    /// A var is to be set, but no node is under a policy.
    #[error(
        "can't set `{setting}`, since no node has a session: none is an agent, or names a policy"
    )]
    NoSessions {
        /// The var and its value.
        setting: String,
    },
    /// No policy has the var, or the value doesn't fit the var's type.
    #[error("in {policy}: {source}")]
    InvalidSetting {
        /// The name of the policy that refused the setting.
        policy: String,
        /// What is wrong with the setting.
        source: InvalidSession,
    },
}
