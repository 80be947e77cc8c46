//! Gives a policy's ops their shortcut keys, and lists the ops that a session can be sent now.
//!
//! Each policy declares its own ops, so the keys can't be fixed. An op gets a letter from its name.

use std::sync::Arc;

use crate::control::service::{Principal, SessionStatus};
use crate::engine::policy::{Action, OpDefinition, OpId, Policy};

/// The letters that no op gets, because the console uses them. `y` confirms a stop, and reserving
/// it means that pressing one key twice can never both start and confirm a stop.
const RESERVED_KEYS: &str = "gGjklnqyY";

/// The parameter in which an op that approves a call takes edited arguments for that call.
pub(super) const EDITED_ARGS_PARAMETER: &str = "args";

/// The shortcut keys for one policy's ops.
pub(super) struct OpShortcuts {
    policy: Arc<Policy>,
    /// Who the console acted as when it read the policy.
    principal: Principal,
    /// The keys, most important first. They don't depend on a session's state, so that a key never
    /// changes its meaning just before the user presses it.
    shortcuts: Vec<OpShortcut>,
}

struct OpShortcut {
    key: char,
    op: OpId,
}

/// An op that could be sent to one session when the console last saw that session.
#[derive(Clone)]
pub(super) struct AvailableOp {
    pub policy: Arc<Policy>,
    id: OpId,
    pub key: Option<char>,
    pub session: String,
    /// The session's revision at that time. It rises with each op that changes the session.
    revision: u64,
}

impl OpShortcuts {
    /// Assigns the keys. Ops that stop a session choose first, then other ops that change its
    /// state, then other ops that provide a kill level. The remaining ops get no key.
    pub fn new(policy: Arc<Policy>, principal: Principal) -> Self {
        let deserves_key = |op: &OpDefinition| {
            op.class.is_stop || op.class.changes_state || !op.provides.is_empty()
        };
        let mut ids: Vec<OpId> = op_ids(&policy).filter(|id| deserves_key(&policy[*id])).collect();
        ids.sort_by_key(|id| {
            let class = policy[*id].class;
            std::cmp::Reverse((class.is_stop, class.changes_state))
        });

        let mut shortcuts = Vec::new();
        for id in ids {
            if let Some(key) = first_free_key(&policy[id].name, &shortcuts) {
                shortcuts.push(OpShortcut { key, op: id });
            }
        }
        Self { policy, principal, shortcuts }
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Returns the name of the op that has this key, whether or not it can be sent now.
    pub fn op_name_for_key(&self, key: char) -> Option<&str> {
        let shortcut = self.shortcuts.iter().find(|shortcut| shortcut.key == key)?;
        Some(self.policy[shortcut.op].name.as_str())
    }

    /// Returns the ops that `status` lists as available, starting with those that have keys.
    pub fn available_ops(&self, status: &SessionStatus) -> Vec<AvailableOp> {
        let shortcut_index =
            |id: OpId| self.shortcuts.iter().position(|shortcut| shortcut.op == id);

        let mut ids: Vec<OpId> = status
            .available_ops
            .iter()
            .filter_map(|name| self.policy.names.ops.get(name.as_str()).copied())
            .collect();
        ids.sort_by_key(|id| shortcut_index(*id).unwrap_or(usize::MAX));

        ids.into_iter()
            .map(|id| AvailableOp {
                policy: Arc::clone(&self.policy),
                id,
                key: shortcut_index(id).map(|index| self.shortcuts[index].key),
                session: status.session.clone(),
                revision: status.revision,
            })
            .collect()
    }
}

fn op_ids(policy: &Policy) -> impl Iterator<Item = OpId> {
    (0..policy.ops.len() as u32).map(OpId)
}

/// Returns the first letter of `op_name` that is free. Each is tried in lower and then upper case.
fn first_free_key(op_name: &str, taken: &[OpShortcut]) -> Option<char> {
    let is_free = |key: &char| {
        !RESERVED_KEYS.contains(*key) && taken.iter().all(|shortcut| shortcut.key != *key)
    };
    op_name
        .chars()
        .filter(char::is_ascii_alphabetic)
        .flat_map(|letter| [letter.to_ascii_lowercase(), letter.to_ascii_uppercase()])
        .find(is_free)
}

impl AvailableOp {
    pub fn definition(&self) -> &OpDefinition {
        &self.policy[self.id]
    }

    /// Returns whether the pane of sessions offers this op. It leaves out ops that answer a call,
    /// which belong in the inbox, and ops that broadcast or only show a session.
    pub fn is_session_control(&self) -> bool {
        use Action::{Approve, Broadcast, Deny, Observe};
        !matches!(self.definition().does, Some(Approve | Broadcast | Deny | Observe))
    }

    /// Returns whether this op, which approves a call, can also replace the call's arguments.
    pub fn accepts_edited_args(&self) -> bool {
        self.definition().parameters.index_of(EDITED_ARGS_PARAMETER).is_some()
    }

    /// Returns the revision that the session must still have for the op to be accepted, if any.
    ///
    /// An op that only resumes a session is tied to the revision that the user saw, so that it
    /// can't undo a pause that someone else has sent since. An op that can stop a session, or that
    /// provides a kill level, must never be refused for being out of date.
    pub fn required_revision(&self) -> Option<u64> {
        let op = self.definition();
        let only_resumes = op.class.can_resume && !op.class.is_stop && op.provides.is_empty();
        if only_resumes { Some(self.revision) } else { None }
    }
}
