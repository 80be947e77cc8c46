//! The ops that a session's policy lets the user send to it now, and the key of each.

use std::sync::Arc;

use crate::base::value::Value;
use crate::control::service::{Principal, SessionStatus};
use crate::engine::policy::{Action, Mark, OpDefinition, OpId, Policy};
use crate::topology::Level;

/// The letters that the console keeps. `y` is among them so that no key pressed twice is a stop.
const TAKEN: &str = "gGjklnqyY";

/// A policy, as one principal may use it.
pub(super) struct Controls {
    policy: Arc<Policy>,
    by: Principal,
    /// The same in every state, so that a key never turns into another op's.
    keys: Vec<(char, OpId)>,
}

/// An op for one session, as that was seen.
#[derive(Clone)]
pub(super) struct Offer {
    pub policy: Arc<Policy>,
    id: OpId,
    pub key: Option<char>,
    pub session: String,
    revision: u64,
}

impl Controls {
    /// Stops choose their letters first, then ops that change the state, then kill paths.
    pub fn new(policy: Arc<Policy>, by: Principal) -> Self {
        let rank = |op: &OpDefinition| {
            [stops(&policy, op), moves(op), !op.provides.is_empty()].map(|it| !it)
        };
        let mut ops: Vec<(&OpDefinition, u32)> = policy.ops.iter().zip(0..).collect();
        ops.retain(|(op, _)| rank(op).contains(&false));
        ops.sort_by_key(|(op, _)| (rank(op)[0], rank(op)[1]));
        let mut keys: Vec<(char, OpId)> = Vec::new();
        for (op, id) in ops {
            let letters = op.name.chars().filter(char::is_ascii_alphabetic);
            let mut cases =
                letters.flat_map(|it| [it.to_ascii_lowercase(), it.to_ascii_uppercase()]);
            let is_free = |it: &char| !TAKEN.contains(*it) && keys.iter().all(|(key, _)| key != it);
            let free = cases.find(is_free);
            keys.extend(free.map(|key| (key, OpId(id))));
        }
        Self { policy, by, keys }
    }

    pub fn principal(&self) -> &Principal {
        &self.by
    }

    /// The op that has this key, whether it is offered or not.
    pub fn named_by(&self, key: char) -> Option<&str> {
        self.keys.iter().find(|(it, _)| *it == key).map(|(_, id)| self.policy[*id].name.as_str())
    }

    /// Every op that could pass with some arguments and do something. Those with keys come first.
    /// The evaluator says which, with the arguments unknown; the plane still has the last word.
    pub fn offers(&self, status: &SessionStatus) -> Vec<Offer> {
        let policy = &self.policy;
        let mut vars = status.vars.clone();
        vars.insert("state".to_owned(), status.state.as_str().into());
        let session = policy.restore(&serde_json::Value::Object(vars).to_string());
        let role = match &self.by.role {
            Some(name) => policy.find_role(name),
            None => Some(policy.default_caller()),
        };
        let (Ok(session), Some(role)) = (session, role) else { return Vec::new() };
        let could_pass = |id: &OpId| {
            let unknown = policy[*id].parameters.fields.iter().map(|_| Value::Unknown).collect();
            let outcomes = policy.op_outcomes(&session, *id, role, &unknown);
            outcomes.is_none_or(|outcomes| outcomes.each.iter().any(|outcome| !outcome.noop))
        };
        let place = |id: OpId| self.keys.iter().position(|(_, keyed)| *keyed == id);
        let offer = |id: OpId| Offer {
            policy: Arc::clone(policy),
            id,
            key: place(id).map(|place| self.keys[place].0),
            session: status.session.clone(),
            revision: status.revision,
        };
        let mut ids: Vec<OpId> =
            (0..policy.ops.len() as u32).map(OpId).filter(could_pass).collect();
        ids.sort_by_key(|id| place(*id).unwrap_or(usize::MAX));
        ids.into_iter().map(offer).collect()
    }
}

impl Offer {
    pub fn op(&self) -> &OpDefinition {
        &self.policy[self.id]
    }

    /// Whether it is sent to a session as such. Calls are answered in the inbox, and the console
    /// itself shows sessions.
    pub fn is_for_session(&self) -> bool {
        use Action::{Approve, Broadcast, Deny, Observe};
        !matches!(self.op().does, Some(Approve | Broadcast | Deny | Observe))
    }

    pub fn stops(&self) -> bool {
        stops(&self.policy, self.op())
    }

    /// An op that sets a session going must not undo what happened since the user looked. No
    /// brake is ever stale.
    pub fn if_revision(&self) -> Option<u64> {
        let releases = enters(&self.policy, self.op()).any(|mark| mark == Mark::Runs);
        (releases && !self.stops() && self.op().provides.is_empty()).then_some(self.revision)
    }
}

fn enters(policy: &Policy, op: &OpDefinition) -> impl Iterator<Item = Mark> {
    op.transitions.iter().filter_map(|transition| Some(policy[transition.to?].mark))
}

fn moves(op: &OpDefinition) -> bool {
    op.transitions.iter().any(|transition| transition.to.is_some())
}

/// Whether it is a stop in any state, since the session may have moved on by the time it is sent.
fn stops(policy: &Policy, op: &OpDefinition) -> bool {
    op.provides.contains(&Level::HardStop)
        || op.does == Some(Action::Finish)
        || enters(policy, op).any(|mark| !matches!(mark, Mark::Runs | Mark::Waits))
}
