//! The layout of a session as a JSON object, which saving, restoring and carrying all follow.
//!
//! ```json
//! {
//!   "state": "paused",
//!   "turn_limit": 20,
//!   "own_files": ["/repo/agent.opg"],
//!   "used": { "turns": 3 },
//!   "session": { "id": "a1", "engine": { "fired": ["over-budget"] } }
//! }
//! ```
//!
//! The state and the vars stand at the top level. A *fact* is something that the engine offers to
//! expressions, such as `used.turns`. It stands in the *group* that its name starts with, if any.
//! The key `session.engine` holds the engine's [`Bookkeeping`]. No var can have a group's name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::convert::parse_base_dir;
use super::error::{JsonError, JsonResult};
use crate::base::value::{Text, Value};
use crate::engine::eval::{Identity, RecentCalls, Session};
use crate::engine::policy::{Fact, Policy, TripId};

/// The key of the [`Bookkeeping`], within the `session` group.
pub(super) const BOOKKEEPING_KEY: &str = "engine";

/// What a key that names no var stands for.
#[derive(Clone, Copy)]
pub(super) enum BuiltInKey {
    Fact(Fact),
    Group(FactGroup),
    Bookkeeping,
}

impl BuiltInKey {
    /// Resolves a top-level key that is not the name of a var. As a shorthand, `id`, `lane`, `wave`
    /// and `labels` may stand there without `session` around them.
    pub fn at_top_level(policy: &Policy, key: &str) -> JsonResult<Self> {
        if let Some(group) = FactGroup::ALL.into_iter().find(|group| group.name() == key) {
            return Ok(Self::Group(group));
        }
        if key == Fact::OwnFiles.name() {
            return Ok(Self::Fact(Fact::OwnFiles));
        }
        if let Some(fact) = FactGroup::Session.find_fact(key) {
            return Ok(Self::Fact(fact));
        }

        let var_names = policy.vars.iter().map(|var| var.name.as_str());
        let group_names = FactGroup::ALL.map(FactGroup::name);
        Err(JsonError::unknown_name("var", key, var_names.chain(group_names)))
    }

    /// Resolves a key of the object that holds `group`.
    pub fn in_group(group: FactGroup, key: &str) -> JsonResult<Self> {
        if let Some(fact) = group.find_fact(key) {
            return Ok(Self::Fact(fact));
        }
        if group == FactGroup::Session && key == BOOKKEEPING_KEY {
            return Ok(Self::Bookkeeping);
        }

        let known_keys = group.facts().map(|(key, _)| key);
        Err(JsonError::unknown_name("key", key, known_keys).under_key(group.name()))
    }
}

/// The facts whose names have the same first word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FactGroup {
    Used,
    Session,
}

impl FactGroup {
    pub const ALL: [Self; 2] = [Self::Used, Self::Session];

    pub fn name(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::Session => "session",
        }
    }

    /// Each fact of the group with its key, such as `turns` for `used.turns`.
    pub fn facts(self) -> impl Iterator<Item = (&'static str, Fact)> {
        Fact::ALL.iter().filter_map(move |fact| {
            let key = fact.name().strip_prefix(self.name())?.strip_prefix('.')?;
            Some((key, *fact))
        })
    }

    fn find_fact(self, key: &str) -> Option<Fact> {
        self.facts().find(|(fact_key, _)| *fact_key == key).map(|(_, fact)| fact)
    }
}

/// Stores a fact that was read from JSON as a value of the fact's type.
pub(super) fn store_fact(session: &mut Session, fact: Fact, value: &Value) -> JsonResult<()> {
    if let Value::Duration(..0) = value {
        return Err(JsonError::new("it can't be negative"));
    }

    session.set_fact(fact, value);
    Ok(())
}

/// The parts of a session that no expression reads by name.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct Engine")]
pub(super) struct Bookkeeping {
    /// The folder that the policy's relative patterns start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    root: Option<String>,
    /// Whether a draining loop has no turn left to finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    turn_over: bool,
    /// The names of the trips that have fired and not yet re-armed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fired: Vec<Text>,
    /// When each counted tool was called, in milliseconds of `used.wall`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    calls: BTreeMap<Text, Vec<i64>>,
}

impl Bookkeeping {
    pub fn of_session(policy: &Policy, session: &Session) -> Self {
        let root = session.identity.as_ref().and_then(|prepared| prepared.identity.root.clone());
        let fired = session.fired_trips.iter().map(|trip| policy[*trip].name.clone()).collect();
        let calls = session
            .recent_calls
            .iter()
            .map(|calls| (policy[calls.tool].name().into(), calls.times.iter().copied().collect()))
            .collect();

        Self { root, turn_over: session.turn_over, fired, calls }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Resolves the names of the trips and tools, and writes everything to `session`.
    pub fn store(self, policy: &Policy, session: &mut Session) -> JsonResult<()> {
        let fired = self.fired.iter().map(|name| find_trip(policy, name));
        session.fired_trips = fired.collect::<JsonResult<_>>()?;

        let mut recent_calls = Vec::new();
        for (name, mut times) in self.calls {
            let Some(tool) = policy.names.tools.get(&name) else {
                return Err(JsonError::unknown_name("tool", &name, []));
            };
            times.sort_unstable();
            recent_calls.push(RecentCalls { tool: *tool, times: times.into() });
        }
        recent_calls.sort_unstable_by_key(|calls| calls.tool);
        session.recent_calls = recent_calls;

        session.turn_over = self.turn_over;
        if let Some(root) = self.root {
            let root = Some(parse_base_dir(&root)?.into());
            session.identify(Identity { root, ..session.identity() });
        }
        Ok(())
    }
}

fn find_trip(policy: &Policy, name: &str) -> JsonResult<TripId> {
    match policy.trips.iter().position(|trip| trip.name == name) {
        Some(index) => Ok(TripId(index as u32)),
        None => Err(JsonError::unknown_name("trip", name, [])),
    }
}
