//! Starting a session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::live::{LoadedSession, SessionState};
use super::pinned::{self, Pinned, as_bundle};
use super::principal::Privilege;
use super::record::{Draft, RecordKind};
use super::work::UnitOfWork;
use super::{Error, Measure, Ruling, SessionStatus, limits};
use crate::engine::eval::{Session, Usage};
use crate::engine::policy::{Mark, Policy};

/// What a session starts with. Only `policy` is needed, and a child needs not even that.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewSession {
    /// Its id. Without one, one is made up.
    pub id: Option<String>,
    /// The policy that it keeps for life. A child without one, or with its parent's, starts with
    /// the parent's present state and vars. On a server, any other session without one takes the
    /// server's.
    #[serde(serialize_with = "as_bundle::serialize_some")]
    #[serde(deserialize_with = "as_bundle::deserialize_some")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>, default = json!(null)))]
    pub policy: Option<Arc<Policy>>,
    /// Whether `policy` is only what stands in where there is no server with one of its own.
    pub fallback: bool,
    /// The session whose budget it draws on, and whose cascading ops reach it.
    pub parent: Option<String>,
    /// Its lane. A child without one has its parent's.
    pub lane: Option<String>,
    /// Its wave. A child without one has its parent's.
    pub wave: Option<String>,
    /// Its labels. A child has its parent's too.
    pub labels: Vec<String>,
    /// First values of the policy's vars, for a session that inherits none.
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub vars: Map<String, Value>,
    /// The absolute folder in which it begins: the var `workspace`, where the policy has one.
    pub workspace: Option<String>,
    /// The absolute paths of the policy's sources. The store's are added.
    pub own_files: Vec<String>,
    /// The absolute folder that the policy's relative patterns start from.
    pub root: Option<String>,
    /// What its host can count, if not everything. A limit on anything else is refused.
    pub measures: Option<Vec<Measure>>,
    /// Whether a supervisor watches its process. Only that can then witness an abort, or end it.
    pub supervised: bool,
}

impl NewSession {
    /// A session under `policy`, with a made-up id.
    pub fn new(policy: impl Into<Arc<Policy>>) -> Self {
        Self { policy: Some(policy.into()), ..Self::default() }
    }

    /// A child of `parent`, under its policy.
    pub fn child_of(parent: impl Into<String>) -> Self {
        Self { parent: Some(parent.into()), ..Self::default() }
    }

    /// Gives it an id.
    #[must_use]
    pub fn named(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

pub(super) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let is_plain = !name.contains(char::is_control) && name.trim() == name;
    if is_plain && (1..=limits::MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::malformed(format!(
        "{what} is 1 to {} bytes, with no control character and no space at either end",
        limits::MAX_NAME_BYTES
    )))
}

impl UnitOfWork<'_> {
    pub(super) fn create(&mut self, new: &NewSession) -> Result<SessionStatus, Error> {
        let parent =
            new.parent.as_deref().map(|id| self.open_for(Privilege::Create, id)).transpose()?;
        let live = self.conceive(new, parent)?;
        self.by.must(Privilege::Create, &live)?;
        let place = self.begin(live, parent)?;
        Ok(self.sessions[place].status(self.now, self.by))
    }

    /// Checks a new session, and changes nothing but to keep its policy.
    pub(super) fn conceive(
        &mut self,
        new: &NewSession,
        parent: Option<usize>,
    ) -> Result<LoadedSession, Error> {
        let id = new.id.clone().unwrap_or_else(|| self.fresh_name.clone());
        check_name("a session's id", &id)?;
        new.lane.iter().try_for_each(|lane| check_name("a lane", lane))?;
        new.wave.iter().try_for_each(|wave| check_name("a wave", wave))?;
        new.labels.iter().try_for_each(|label| check_name("a label", label))?;
        if self.find(&id)?.is_some() {
            return Err(Error::refused("SESSION_EXISTS", format!("session `{id}` exists already")));
        }
        let pinned = self.policy_for(new, parent)?;
        let parent = parent.map(|place| &self.sessions[place]);
        if let Some(parent) = parent.filter(|parent| parent.is_stopping()) {
            return Err(Ruling::of_state(parent).into_error());
        }
        // Another lane has other approvers, and the parent's operators would lose sight of it.
        if let Some((parent, lane)) = parent.zip(new.lane.as_ref())
            && self.by.proved
            && !(parent.lane.is_empty() || parent.lane == *lane || self.by.is_trusted_in(parent))
        {
            return Err(Error::not_permitted("an agent's child stays in its parent's lane"));
        }
        let heir_of = parent.filter(|parent| parent.pinned.digest == pinned.digest);
        // Under another policy it would not inherit a hold, and a program runs before it is frozen.
        if let Some(parent) = parent
            && (heir_of.is_none() || (new.supervised && parent.mark() == Mark::Waits))
            && let Some(ruling) = parent.standstill()
        {
            return Err(ruling.into_error());
        }
        let session = match (heir_of, &pinned.policy) {
            (Some(parent), _) => inherit(new, parent)?,
            (None, _) if self.by.proved && self.by.session.is_some() && parent.is_none() => {
                return Err(Error::not_permitted("a session's agent can start only its children"));
            }
            (None, _) if self.by.proved && parent.is_some_and(|it| !self.by.is_trusted_in(it)) => {
                return Err(Error::not_permitted("an agent's child keeps its parent's policy"));
            }
            (None, Ok(policy))
                if self.by.proved && !new.vars.is_empty() && !self.by.is_trusted_by(policy) =>
            {
                return Err(Error::not_permitted("an agent can't choose its session's vars"));
            }
            (None, Ok(policy)) => first_session(policy, new)?,
            (None, Err(why)) => return Err(Error::refused("POLICY_ERROR", why)),
        };
        let mut body = self.first_body(new, parent, heir_of)?;
        body.policy.clone_from(&pinned.digest);
        let lane =
            new.lane.as_ref().or(parent.map(|parent| &parent.lane)).or(self.by.lane.as_ref());
        let wave = new.wave.as_ref().or(parent.map(|parent| &parent.wave));
        let mut live = LoadedSession {
            id,
            lane: lane.cloned().unwrap_or_default(),
            wave: wave.cloned().unwrap_or_default(),
            records: 0,
            body,
            pinned,
            session: Some(session),
            stored_due: None,
            changed: true,
        };
        live.identify(self.plane);
        live.note_state();
        Ok(live)
    }

    pub(super) fn begin(
        &mut self,
        live: LoadedSession,
        parent: Option<usize>,
    ) -> Result<usize, Error> {
        if let Some(parent) = parent.map(|place| &mut self.sessions[place]) {
            (parent.body.has_children, parent.changed) = (true, true);
        }
        let SessionState { labels, own_files, folder, ancestors, state, .. } = &live.body;
        let (id, own_files) = (live.id.clone(), [&own_files[..], &self.plane.store_files].concat());
        let mut draft = Draft::new(RecordKind::Created, &id, format!("started in {state}"));
        draft.trigger = json!({
            "lane": live.lane, "wave": live.wave, "labels": labels, "parent": ancestors.last(),
            "own_files": own_files, "root": folder,
        });
        draft.knowledge = json!({ "vars": live.vars() });
        let place = self.add(live);
        self.record(place, draft)?;
        self.run_trips(place)?;
        Ok(place)
    }

    fn policy_for(
        &mut self,
        new: &NewSession,
        parent: Option<usize>,
    ) -> Result<Arc<Pinned>, Error> {
        let Some(policy) = &new.policy else {
            let inherited = parent.map(|place| Arc::clone(&self.sessions[place].pinned));
            return inherited
                .ok_or_else(|| Error::malformed("a session needs a policy or a parent"));
        };
        let (pinned, text) = self.plane.policies.pin(self.rows, policy)?;
        if text.is_some() {
            self.put_item(None, pinned::BUNDLE, &pinned.digest, text);
        }
        Ok(pinned)
    }

    fn first_body(
        &self,
        new: &NewSession,
        parent: Option<&LoadedSession>,
        heir_of: Option<&LoadedSession>,
    ) -> Result<SessionState, Error> {
        let from_parent = |field: fn(&SessionState) -> &Vec<String>, own: &[String]| {
            let mut all = parent.map(|parent| field(&parent.body).clone()).unwrap_or_default();
            for item in own {
                if !all.contains(item) {
                    all.push(item.clone());
                }
            }
            all
        };
        let too_many =
            || Error::malformed(format!("a session has at most {} labels", limits::MAX_LABELS));
        if new.labels.len() > limits::MAX_LABELS {
            return Err(too_many());
        }
        let paths = new.own_files.iter().chain(&new.root).chain(&new.workspace);
        if paths.map(|path| path.len() + 32).sum::<usize>() > limits::MAX_OWN_FILES_BYTES {
            let most = limits::MAX_OWN_FILES_BYTES;
            return Err(Error::malformed(format!("a session's paths take at most {most} bytes")));
        }
        let unmeasured = match &new.measures {
            Some(measures) => Measure::all_but(measures),
            None => parent.map(|parent| parent.body.unmeasured.clone()).unwrap_or_default(),
        };
        let parent_id = Vec::from_iter(parent.map(|parent| parent.id.clone()));
        let body = SessionState {
            ancestors: from_parent(|body| &body.ancestors, &parent_id),
            labels: from_parent(|body| &body.labels, &new.labels),
            own_files: from_parent(|body| &body.own_files, &new.own_files),
            folder: heir_of.map_or(&new.root, |parent| &parent.body.folder).clone(),
            owner: match parent {
                Some(parent) => parent.body.owner.clone(),
                None => self.by.token.is_some().then(|| self.by.name.clone()),
            },
            created: self.now,
            at: self.now,
            unmeasured,
            supervised: new.supervised,
            ..SessionState::default()
        };
        if body.ancestors.len() >= limits::MAX_TREE_DEPTH {
            let message = format!("a tree of sessions is at most {} deep", limits::MAX_TREE_DEPTH);
            return Err(Error::refused("TOO_DEEP", message));
        }
        if body.labels.len() > limits::MAX_LABELS { Err(too_many()) } else { Ok(body) }
    }
}

/// Delegating is no way out of a constraint, so a child is its parent with nothing used.
fn inherit(new: &NewSession, parent: &LoadedSession) -> Result<Session, Error> {
    if !new.vars.is_empty() {
        return Err(Error::malformed("a child has its parent's vars, and can be given none"));
    }
    let mut session =
        parent.session.clone().ok_or_else(|| Ruling::of_broken(parent).into_error())?;
    session.used = Usage::default();
    session.fired.clear();
    session.recent.clear();
    Ok(session)
}

fn first_session(policy: &Policy, new: &NewSession) -> Result<Session, Error> {
    let mut vars = new.vars.clone();
    if let Some(folder) =
        new.workspace.as_ref().filter(|_| policy.names.vars.contains_key("workspace"))
    {
        vars.entry("workspace").or_insert_with(|| folder.as_str().into());
    }
    with_vars(policy, vars).map_err(Error::malformed)
}

/// A session before any trip, with some of its vars given.
pub(super) fn with_vars(policy: &Policy, vars: Map<String, Value>) -> Result<Session, String> {
    if let Some(name) = vars.keys().find(|name| !policy.names.vars.contains_key(name.as_str())) {
        return Err(format!("the policy has no var `{name}`"));
    }
    policy.restore(&Value::Object(vars).to_string()).map_err(|why| why.to_string())
}
