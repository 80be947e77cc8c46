//! Starting a session.
//!
//! Starting has two steps. [`UnitOfWork::validate_new`] makes every check and builds the session,
//! and [`UnitOfWork::start_session`] adds it. They are separate so that a `fork` op can be refused
//! before it changes the parent.
//!
//! Most checks serve one rule: an agent must not escape a constraint by starting a child. So a
//! child under its parent's policy *inherits* the parent's state and vars, and only a trusted role
//! may give a child another policy or another lane.

use std::sync::Arc;

use serde_json::json;

use super::unit_of_work::{SessionIndex, UnitOfWork};
use crate::control::plane::api::name::{validate_name, validate_names};
use crate::control::plane::api::principal::Privilege;
use crate::control::plane::limits::{MAX_LABELS, MAX_OWN_FILES_BYTES, MAX_TREE_DEPTH};
use crate::control::plane::log::draft::RecordDraft;
use crate::control::plane::session::pinned::PinnedPolicy;
use crate::control::plane::session::stored::SessionState;
use crate::control::plane::session::{LoadedSession, RowState};
use crate::control::plane::{
    Error, Measure, NewSession, Principal, ReasonCode, RecordKind, SessionStatus, items,
};
use crate::engine::eval::{Session, Usage};
use crate::engine::policy::{Mark, Policy};

/// What each path counts for beside its length, so that many short paths are limited too.
const BYTES_PER_PATH: usize = 32;

impl UnitOfWork<'_> {
    pub(super) fn create(&mut self, new: &NewSession) -> Result<SessionStatus, Error> {
        let parent = match &new.parent {
            Some(id) => Some(self.open_for(Privilege::Create, id)?),
            None => None,
        };

        let session = self.validate_new(new, parent)?;
        session.authorize(self.principal, Privilege::Create)?;

        let index = self.start_session(session, parent)?;
        Ok(self.sessions[index].status(self.principal, self.now))
    }

    /// Checks a new session and builds it. The only change that this makes is to store its policy.
    pub(super) fn validate_new(
        &mut self,
        new: &NewSession,
        parent: Option<SessionIndex>,
    ) -> Result<LoadedSession, Error> {
        let id = new.id.clone().unwrap_or_else(|| self.generated_id.clone());
        validate_name("a session's id", &id)?;
        validate_names("a lane", &new.lane)?;
        validate_names("a wave", &new.wave)?;
        validate_names("a label", &new.labels)?;
        if self.load_if_exists(&id)?.is_some() {
            let message = format!("session `{id}` exists already");
            return Err(Error::refusal(ReasonCode::SessionExists, message));
        }

        let pinned = self.pin_policy(new, parent)?;
        let parent = parent.map(|index| &self.sessions[index]);
        if let Some(parent) = parent {
            check_parent_allows(parent, new, &pinned, self.principal)?;
        }

        let engine_session = match parent {
            Some(parent) if has_policy(parent, &pinned) => inherited_engine_session(parent, new)?,
            _ => fresh_engine_session(parent, new, &pinned, self.principal)?,
        };
        let stored = self.initial_state(parent, new, &pinned)?;

        let inherited_lane = parent.map(|parent| &parent.lane).or(self.principal.lane.as_ref());
        let inherited_wave = parent.map(|parent| &parent.wave);
        let mut session = LoadedSession {
            id,
            lane: new.lane.as_ref().or(inherited_lane).cloned().unwrap_or_default(),
            wave: new.wave.as_ref().or(inherited_wave).cloned().unwrap_or_default(),
            record_count: 0,
            stored,
            pinned,
            engine_session: Some(engine_session),
            row_state: RowState::New,
            is_dirty: true,
        };
        session.set_identity(self.store_files);
        session.sync_state();
        Ok(session)
    }

    /// Adds a validated session, writes its first record, and fires the trips that are due at once.
    pub(super) fn start_session(
        &mut self,
        session: LoadedSession,
        parent: Option<SessionIndex>,
    ) -> Result<SessionIndex, Error> {
        if let Some(parent) = parent {
            let parent = &mut self.sessions[parent];
            parent.stored.has_children = true;
            parent.is_dirty = true;
        }

        // A replay rebuilds the session from this record.
        let id = session.id.clone();
        let stored = &session.stored;
        let own_files = [stored.own_files.as_slice(), self.store_files].concat();
        let mut draft =
            RecordDraft::new(RecordKind::Created, &id, format!("started in {}", stored.state));
        draft.trigger = json!({
            "lane": session.lane,
            "wave": session.wave,
            "labels": stored.labels,
            "parent": stored.ancestors.last(),
            "own_files": own_files,
            "root": stored.root_folder,
        });
        draft.knowledge = json!({ "vars": session.vars_as_json() });

        let index = self.sessions.add(session);
        self.record(index, draft)?;
        self.run_trips(index)?;
        Ok(index)
    }

    /// The new session's policy, which is added to the store if the store lacks it.
    fn pin_policy(
        &mut self,
        new: &NewSession,
        parent: Option<SessionIndex>,
    ) -> Result<Arc<PinnedPolicy>, Error> {
        match (&new.policy, parent) {
            (Some(policy), _) => {
                let policy = policy.compile()?;
                let pinned = self.policies.pin(&policy);
                if self.shared_item(items::POLICY, &pinned.digest)?.is_none() {
                    self.put_shared_item(items::POLICY, &pinned.digest, policy.to_stored_json());
                }
                Ok(pinned)
            }
            (None, Some(parent)) => Ok(Arc::clone(&self.sessions[parent].pinned)),
            (None, None) => Err(Error::malformed("a session needs a policy or a parent")),
        }
    }

    fn initial_state(
        &self,
        parent: Option<&LoadedSession>,
        new: &NewSession,
        pinned: &PinnedPolicy,
    ) -> Result<SessionState, Error> {
        // The labels are counted before they are merged too, since merging takes quadratic time.
        check_label_count(&new.labels)?;
        check_path_bytes(new)?;

        let mut state = SessionState {
            policy_digest: pinned.digest.clone(),
            root_folder: new.root.clone(),
            created_at: self.now,
            clock: self.now,
            supervised: new.supervised,
            ..SessionState::default()
        };
        if let Some(parent) = parent {
            state.ancestors.clone_from(&parent.stored.ancestors);
            state.ancestors.push(parent.id.clone());
            state.labels.clone_from(&parent.stored.labels);
            state.own_files.clone_from(&parent.stored.own_files);
            state.owner.clone_from(&parent.stored.owner);
            state.unmeasured.clone_from(&parent.stored.unmeasured);
            // Another root would change what the inherited policy's relative patterns cover.
            if has_policy(parent, pinned) {
                state.root_folder.clone_from(&parent.stored.root_folder);
            }
        } else if self.principal.token.is_some() {
            state.owner = Some(self.principal.name.clone());
        }

        append_missing(&mut state.labels, &new.labels);
        append_missing(&mut state.own_files, &new.own_files);
        if let Some(measures) = &new.measures {
            state.unmeasured = Measure::all_except(measures);
        }

        if state.ancestors.len() >= MAX_TREE_DEPTH {
            let message = format!("a tree of sessions is at most {MAX_TREE_DEPTH} deep");
            return Err(Error::refusal(ReasonCode::TooDeep, message));
        }
        check_label_count(&state.labels)?;
        Ok(state)
    }
}

fn has_policy(session: &LoadedSession, policy: &PinnedPolicy) -> bool {
    session.pinned.digest == policy.digest
}

/// Checks that `parent` may have this child now. `pinned` is the child's policy.
fn check_parent_allows(
    parent: &LoadedSession,
    new: &NewSession,
    pinned: &PinnedPolicy,
    creator: &Principal,
) -> Result<(), Error> {
    if parent.is_stopping_or_ended() {
        return Err(parent.state_refusal().into_error());
    }

    // Another lane has other approvers, and the parent's operators would lose sight of the child.
    let leaves_lane =
        !parent.lane.is_empty() && new.lane.as_ref().is_some_and(|lane| *lane != parent.lane);
    if leaves_lane && creator.proved && !parent.trusts(creator) {
        return Err(Error::not_permitted("an agent's child stays in its parent's lane"));
    }

    // A parent that may make no calls can have a child only if the child is bound in the same way.
    // A child under another policy would not be. A supervised child inherits a hold, but its
    // process would run for a moment before the supervisor could freeze it.
    let could_escape =
        !has_policy(parent, pinned) || (new.supervised && parent.mark() == Mark::Waits);
    if could_escape && let Some(refusal) = parent.blanket_refusal() {
        return Err(refusal.into_error());
    }
    Ok(())
}

/// A copy of the parent's state and vars, with nothing used yet.
fn inherited_engine_session(parent: &LoadedSession, new: &NewSession) -> Result<Session, Error> {
    if !new.vars.is_empty() {
        return Err(Error::malformed("a child has its parent's vars, and can be given none"));
    }
    let Some(mut engine_session) = parent.engine_session.clone() else {
        return Err(parent.broken_policy_refusal().into_error());
    };

    engine_session.used = Usage::default();
    engine_session.fired_trips.clear();
    engine_session.recent_calls.clear();
    Ok(engine_session)
}

/// The engine session for a root, or for a child under another policy than its parent's.
fn fresh_engine_session(
    parent: Option<&LoadedSession>,
    new: &NewSession,
    pinned: &PinnedPolicy,
    creator: &Principal,
) -> Result<Session, Error> {
    if creator.proved {
        match parent {
            None if creator.session.is_some() => {
                return Err(Error::not_permitted("a session's agent can start only its children"));
            }
            Some(parent) if !parent.trusts(creator) => {
                return Err(Error::not_permitted("an agent's child keeps its parent's policy"));
            }
            _ => {}
        }
    }

    let policy = match &pinned.policy {
        Ok(policy) => policy,
        Err(errors) => return Err(Error::refusal(ReasonCode::PolicyError, errors.to_string())),
    };
    if creator.proved && !new.vars.is_empty() && !creator.is_trusted_by(policy) {
        return Err(Error::not_permitted("an agent can't choose its session's vars"));
    }
    session_with_initial_vars(policy, new)
}

fn session_with_initial_vars(policy: &Policy, new: &NewSession) -> Result<Session, Error> {
    let has_var = |name: &str| policy.names.vars.contains_key(name);
    if let Some(name) = new.vars.keys().find(|name| !has_var(name)) {
        return Err(Error::malformed(format!("the policy has no var `{name}`")));
    }

    let mut vars = new.vars.clone();
    if let Some(folder) = &new.workspace
        && has_var("workspace")
    {
        vars.entry("workspace").or_insert_with(|| folder.as_str().into());
    }
    policy.session_with(&vars).map_err(|error| Error::malformed(error.to_string()))
}

fn check_label_count(labels: &[String]) -> Result<(), Error> {
    if labels.len() > MAX_LABELS {
        return Err(Error::malformed(format!("a session has at most {MAX_LABELS} labels")));
    }
    Ok(())
}

fn check_path_bytes(new: &NewSession) -> Result<(), Error> {
    let paths = new.own_files.iter().chain(&new.root).chain(&new.workspace);
    let total_bytes: usize = paths.map(|path| path.len() + BYTES_PER_PATH).sum();
    if total_bytes > MAX_OWN_FILES_BYTES {
        let message = format!("a session's paths take at most {MAX_OWN_FILES_BYTES} bytes");
        return Err(Error::malformed(message));
    }
    Ok(())
}

/// Appends each of `additions` that `list` doesn't have yet.
fn append_missing(list: &mut Vec<String>, additions: &[String]) {
    for addition in additions {
        if !list.contains(addition) {
            list.push(addition.clone());
        }
    }
}
