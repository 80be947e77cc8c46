//! A session: all that a policy knows about one running agent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::usage::{Counter, Usage, saturating_millis};
use crate::base::value::{TypedValue, Value, path};
use crate::engine::policy::{Fact, Mark, Policy, StateId, ToolId, TripId, VarId};

/// One agent's state and vars, and what it has used.
///
/// A session belongs to the policy that made it, or to any that is compiled from the same texts.
/// Another policy refuses every request in it, and reads no state or var from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    /// What policies read as `used`. After changing it, call [`Policy::run_trips`].
    pub used: Usage,
    policy_id: u64,
    /// The value of each of the policy's vars, by `VarId`. The first is the state.
    pub(crate) vars: Vec<Value>,
    pub(crate) identity: Option<Arc<PreparedIdentity>>,
    /// Whether a draining loop has no turn left to finish, so that no call passes.
    pub(crate) turn_over: bool,
    /// The trips that have fired. A trip can fire again only after its condition has been false.
    pub(crate) fired_trips: Vec<TripId>,
    /// The recent calls of each tool that some `calls(…)` expression counts.
    pub(crate) recent_calls: Vec<RecentCalls>,
}

/// When one tool was last called.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RecentCalls {
    pub tool: ToolId,
    /// The value of `used.wall` at each call, in milliseconds, oldest first.
    pub times: VecDeque<i64>,
}

/// Which session this is, and where it works. Give it to [`Session::identify`].
///
/// It may gain fields, so start from [`Identity::new`] or from the default.
///
/// ```
/// let policy = opgate::Policy::built_in("std/control")?;
/// let mut identity = opgate::Identity::new("agent-7");
/// identity.labels.push("nightly".to_owned());
/// policy.session().identify(identity);
/// # Ok::<(), opgate::Diagnostics>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Identity {
    /// The session's name, which policies read as `session.id`.
    pub id: String,
    /// A label that groups sessions, which policies read as `session.lane`.
    pub lane: String,
    /// A second label that groups sessions, which policies read as `session.wave`.
    pub wave: String,
    /// Any other labels, which policies read as `session.labels`.
    pub labels: Vec<String>,
    /// The absolute paths of the policy's sources and of the store, which policies read as
    /// `own_files` in order to protect them.
    pub own_files: Vec<String>,
    /// The absolute folder that the policy's relative patterns start from. Without it, they start
    /// from each request's `cwd`.
    pub root: Option<String>,
}

impl Identity {
    /// An identity that has this id, and nothing else.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

/// An identity whose lists are also held as values, so that reading one does not allocate.
#[derive(Debug, PartialEq)]
pub(crate) struct PreparedIdentity {
    pub identity: Identity,
    labels: Value,
    own_files: Value,
}

impl Policy {
    /// A new session, after any trips that are due at once.
    pub fn session(&self) -> Session {
        let mut session = self.blank_session();
        self.run_trips(&mut session);
        session
    }

    /// A session in which every var has its declared initial value, before any trip has run.
    pub(crate) fn blank_session(&self) -> Session {
        Session {
            used: Usage::default(),
            policy_id: self.id,
            vars: self.vars.iter().map(|var| var.initial.clone()).collect(),
            identity: None,
            turn_over: false,
            fired_trips: Vec::new(),
            recent_calls: Vec::new(),
        }
    }

    /// A blank session for analyses, in which every var that is not a `bool` or an enum is unknown.
    pub(crate) fn unknown_session(&self) -> Session {
        let mut session = self.blank_session();
        for (value, var) in session.vars.iter_mut().zip(&self.vars) {
            if !var.is_finite() {
                *value = Value::Unknown;
            }
        }
        session
    }
}

impl Session {
    /// The name of the state. It is empty if the session belongs to another policy.
    pub fn state<'p>(&self, policy: &'p Policy) -> &'p str {
        match policy.states.get(self.state_id().index()) {
            Some(state) if self.belongs_to(policy) => &state.name,
            _ => "",
        }
    }

    /// What the agent's loop should be doing. If the session belongs to another policy, it should
    /// abort.
    pub fn mark(&self, policy: &Policy) -> Mark {
        if self.belongs_to(policy) { policy[self.state_id()].mark } else { Mark::Aborts }
    }

    /// The value of a var, if the policy has it and made this session. An optional that is absent
    /// is `null`.
    pub fn var(&self, policy: &Policy, name: &str) -> Option<serde_json::Value> {
        if !self.belongs_to(policy) {
            return None;
        }
        let var = *policy.names.vars.get(name)?;
        Some(TypedValue(&self.vars[var.index()], &policy[var].ty).to_json())
    }

    /// Says which session this is. The paths in `identity` are normalised.
    pub fn identify(&mut self, mut identity: Identity) {
        for written_path in identity.own_files.iter_mut().chain(&mut identity.root) {
            *written_path = path::join("/", written_path).into();
        }

        let labels = Value::texts(&identity.labels);
        let own_files = Value::texts(&identity.own_files);
        self.identity = Some(Arc::new(PreparedIdentity { identity, labels, own_files }));
    }

    /// Lets time pass. Call [`Policy::run_trips`] afterwards.
    pub fn advance(&mut self, elapsed: Duration) {
        self.used.wall = self.used.wall.saturating_add(elapsed);
        self.used.in_state = self.used.in_state.saturating_add(elapsed);
    }

    /// Records that a draining loop has finished its turn, after which no call passes.
    pub fn finish_turn(&mut self, policy: &Policy) {
        // Another policy can't tell whether the session is draining. To assume that it is can only
        // refuse more calls.
        self.turn_over = !self.belongs_to(policy) || self.mark(policy) == Mark::Drains;
    }

    #[inline]
    pub(crate) fn belongs_to(&self, policy: &Policy) -> bool {
        self.policy_id == policy.id
    }

    #[inline]
    pub(crate) fn state_id(&self) -> StateId {
        state_of(&self.vars)
    }

    /// A copy of the identity, which is empty if none was given.
    pub(crate) fn identity(&self) -> Identity {
        self.identity.as_ref().map(|prepared| prepared.identity.clone()).unwrap_or_default()
    }

    /// Moves to `state`, and resets what a change of state resets.
    pub(super) fn enter_state(&mut self, policy: &Policy, state: StateId) {
        let old_state = self.state_id();
        if old_state == state {
            return;
        }
        let old_mark = policy[old_state].mark;
        self.vars[VarId::STATE.index()] = Value::Enum(state.0);

        // A draining loop may finish the turn that it is in. One that was paused is in no turn.
        let has_turn_to_finish = old_mark.can_allow_calls() && !self.turn_over;
        self.turn_over = policy[state].mark == Mark::Drains && !has_turn_to_finish;

        self.used.in_state = Duration::ZERO;
        if old_mark == Mark::Waits {
            self.used.refusals_in_row = 0;
        }
    }

    /// Counts a call that went ahead. `tool` is `None` for a tool that is not declared.
    pub(super) fn count_call(&mut self, policy: &Policy, tool: Option<ToolId>) {
        self.used.calls = self.used.calls.saturating_add(1);
        self.used.refusals_in_row = 0;

        // The time of the call is kept only if some `calls(…)` expression could ask for it.
        let Some(tool) = tool else { return };
        let Some(window) = policy[tool].window else { return };

        let now = saturating_millis(self.used.wall);
        match self.recent_calls.iter_mut().find(|calls| calls.tool == tool) {
            Some(calls) => {
                calls.times.drain(..calls.count_expired(now, window));
                calls.times.push_back(now);
            }
            None => self.recent_calls.push(RecentCalls { tool, times: VecDeque::from([now]) }),
        }
    }

    pub(super) fn count_refusal(&mut self) {
        self.used.refusals_in_row = self.used.refusals_in_row.saturating_add(1);
    }

    /// How many calls of `tool` went ahead in the last `window` milliseconds.
    pub(super) fn calls_within(&self, tool: ToolId, window: i64) -> i64 {
        let Some(calls) = self.recent_calls.iter().find(|calls| calls.tool == tool) else {
            return 0;
        };
        let now = saturating_millis(self.used.wall);
        (calls.times.len() - calls.count_expired(now, window)) as i64
    }

    /// The value of a fact. The facts about the sender belong to a request, and are empty here.
    pub(crate) fn fact(&self, fact: Fact) -> Value {
        if let Some(counter) = Counter::of_fact(fact) {
            return self.used.get(counter);
        }

        match (fact, self.identity.as_deref()) {
            (Fact::Id, Some(prepared)) => Value::text(prepared.identity.id.as_str()),
            (Fact::Lane, Some(prepared)) => Value::text(prepared.identity.lane.as_str()),
            (Fact::Wave, Some(prepared)) => Value::text(prepared.identity.wave.as_str()),
            (Fact::Labels, Some(prepared)) => prepared.labels.clone(),
            (Fact::OwnFiles, Some(prepared)) => prepared.own_files.clone(),
            (Fact::Labels | Fact::OwnFiles | Fact::SenderGroups, _) => Value::empty_list(),
            _ => Value::text(""),
        }
    }

    /// Sets a fact about the session to `value`, which has the fact's type. A fact about the
    /// sender is ignored.
    pub(crate) fn set_fact(&mut self, fact: Fact, value: &Value) {
        if let Some(counter) = Counter::of_fact(fact) {
            self.used.set(counter, value);
            return;
        }

        let to_string = |text: &Value| text.as_str().unwrap_or_default().to_owned();
        let mut identity = self.identity();
        match fact {
            Fact::Id => identity.id = to_string(value),
            Fact::Lane => identity.lane = to_string(value),
            Fact::Wave => identity.wave = to_string(value),
            Fact::Labels => identity.labels = value.items().iter().map(to_string).collect(),
            Fact::OwnFiles => identity.own_files = value.items().iter().map(to_string).collect(),
            _ => return,
        }
        self.identify(identity);
    }

    /// Makes this session a copy of `other`, reusing the memory that it already holds.
    pub(crate) fn reset_to(&mut self, other: &Self) {
        self.used = other.used;
        self.policy_id = other.policy_id;
        self.vars.clone_from(&other.vars);
        self.identity.clone_from(&other.identity);
        self.turn_over = other.turn_over;
        self.fired_trips.clone_from(&other.fired_trips);
        self.recent_calls.clone_from(&other.recent_calls);
    }
}

impl RecentCalls {
    /// How many of the oldest calls lie outside the `window` milliseconds that end at `now`.
    fn count_expired(&self, now: i64, window: i64) -> usize {
        self.times.partition_point(|time| now.saturating_sub(*time) >= window)
    }
}

/// The state that the first of a session's vars holds.
#[inline]
pub(super) fn state_of(vars: &[Value]) -> StateId {
    match vars.first() {
        Some(Value::Enum(state)) => StateId(*state),
        _ => StateId(0),
    }
}
