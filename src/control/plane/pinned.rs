//! Policies as sessions pin them: stored whole under their digest, and compiled once a process.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::json::digest;
use super::usage::Limits;
use super::{Error, TransactionRows};
use crate::engine::compile::Bundle;
use crate::engine::policy::{Action, Mark, OpDefinition, Policy};
use crate::topology::Level;

pub(super) const BUNDLE: &str = "bundle";
const MOST_CACHED: usize = 64;

#[derive(Debug)]
pub(super) struct Pinned {
    pub digest: String,
    /// The policy, or why this version of opgate can't compile it.
    pub policy: Result<Arc<Policy>, String>,
    pub limits: Limits,
    pub brake: Brake,
    pub available_ops: super::available_ops::AvailableOpsCache,
}

/// Enough of a policy to stop and end its sessions without compiling it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Brake {
    pub stops: Vec<Stop>,
    /// The state in which a finished session is.
    pub end: Option<String>,
    roles: Vec<String>,
}

/// An op that provides `hard_stop`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stop {
    pub op: String,
    pub senders: Vec<String>,
    pub state: String,
    pub witness: Option<String>,
    pub cascades: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    brake: Brake,
    bundle: Bundle,
}

#[derive(Debug, Default)]
pub(super) struct Policies(Mutex<Vec<Arc<Pinned>>>);

impl Policies {
    pub fn find(&self, rows: &mut dyn TransactionRows, wanted: &str) -> Result<Arc<Pinned>, Error> {
        if let Some(known) = self.cached().iter().find(|pinned| pinned.digest == wanted) {
            return Ok(Arc::clone(known));
        }
        let text = rows.item("", BUNDLE, wanted)?;
        let text =
            text.ok_or_else(|| Error::Damaged(format!("the store lacks policy {wanted}")))?;
        let Stored { brake, bundle } = serde_json::from_str(&text)?;
        let policy = bundle.compile().map(Arc::new).map_err(|errors| errors.to_string());
        Ok(self.keep(wanted.to_owned(), policy, brake))
    }

    /// Pins a policy. With it comes the text to store, if the store lacks it.
    pub fn pin(
        &self,
        rows: &mut dyn TransactionRows,
        policy: &Arc<Policy>,
    ) -> Result<(Arc<Pinned>, Option<String>), Error> {
        let is_same = |pinned: &&Arc<Pinned>| {
            pinned.policy.as_ref().is_ok_and(|other| Arc::ptr_eq(other, policy))
        };
        let known = self.cached().iter().find(is_same).cloned();
        if let Some(known) = known
            && rows.item("", BUNDLE, &known.digest)?.is_some()
        {
            return Ok((known, None));
        }
        let stored = Stored { brake: Brake::of(policy), bundle: policy.bundle() };
        let text = serde_json::to_string(&stored)?;
        let pinned = self.keep(digest(&text), Ok(Arc::clone(policy)), stored.brake);
        let is_new = rows.item("", BUNDLE, &pinned.digest)?.is_none();
        Ok((pinned, is_new.then_some(text)))
    }

    fn keep(
        &self,
        digest: String,
        policy: Result<Arc<Policy>, String>,
        brake: Brake,
    ) -> Arc<Pinned> {
        let limits = policy.as_deref().map(Limits::of).unwrap_or_default();
        let pinned =
            Arc::new(Pinned { digest, policy, limits, brake, available_ops: Default::default() });
        let mut cached = self.cached();
        cached.retain(|other| other.digest != pinned.digest);
        cached.truncate(MOST_CACHED - 1);
        cached.insert(0, Arc::clone(&pinned));
        pinned
    }

    fn cached(&self) -> MutexGuard<'_, Vec<Arc<Pinned>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Brake {
    fn of(policy: &Policy) -> Self {
        let target = |op: &OpDefinition, mark: Mark| {
            let mut targets = op.transitions.iter().filter_map(|transition| transition.to);
            targets.find(|to| policy[*to].mark == mark).map(|to| policy[to].name.to_string())
        };
        let stop = |op: &OpDefinition| {
            let senders = op.senders.iter().filter(|role| *role != policy.engine_role());
            Some(Stop {
                op: op.name.to_string(),
                senders: senders.map(|role| policy.role_name(role).to_owned()).collect(),
                state: target(op, Mark::Aborts).or_else(|| target(op, Mark::Final))?,
                witness: op.delivery.as_ref().map(|(_, witness)| witness.to_string()),
                cascades: op.cascades,
            })
        };
        let stops = policy.ops.iter().filter(|op| op.provides.contains(&Level::HardStop));
        let mut ends = policy.ops.iter().filter(|op| op.does == Some(Action::Finish));
        Self {
            stops: stops.filter_map(stop).collect(),
            end: ends.find_map(|op| target(op, Mark::Final)),
            roles: policy.roles.iter().map(|role| role.name.to_string()).collect(),
        }
    }

    /// Whether the role may stop a session, which is all that is known of trust here.
    pub fn trusts(&self, role: Option<&str>) -> bool {
        self.stops.iter().flat_map(|stop| &stop.senders).any(|known| Some(known.as_str()) == role)
    }

    pub fn knows(&self, role: Option<&str>) -> bool {
        self.roles.iter().any(|known| Some(known.as_str()) == role)
    }
}

/// A policy travels as its sources.
pub(super) mod as_bundle {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use crate::engine::compile::Bundle;
    use crate::engine::policy::Policy;

    pub fn serialize<S: Serializer>(policy: &Arc<Policy>, to: S) -> Result<S::Ok, S::Error> {
        policy.bundle().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<Policy>, D::Error> {
        Bundle::deserialize(from)?.compile().map(Arc::new).map_err(de::Error::custom)
    }

    pub fn serialize_some<S: Serializer>(
        policy: &Option<Arc<Policy>>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        policy.as_ref().map(|policy| policy.bundle()).serialize(to)
    }

    pub fn deserialize_some<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Arc<Policy>>, D::Error> {
        let compile = |bundle: Bundle| bundle.compile().map(Arc::new).map_err(de::Error::custom);
        Option::deserialize(from)?.map(compile).transpose()
    }
}
