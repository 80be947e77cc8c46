//! What a policy knows of one running agent.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::usage::{Counter, Usage, saturating_millis as millis};
use crate::base::value::{TypedValue, Value, path};
use crate::engine::policy::{Fact, Mark, Policy, StateId, ToolId, TripId, VarId};

/// One agent's state and vars, and what it has used. It belongs to the policy that made it.
#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    /// What policies read as `used`. After changing it, call [`Policy::run_trips`].
    pub used: Usage,
    pub(crate) policy: u64,
    /// The state, then each var.
    pub(crate) vars: Vec<Value>,
    pub(crate) identity: Option<Arc<PreparedIdentity>>,
    /// Whether a draining loop has no turn left to finish.
    pub(crate) turn_over: bool,
    /// The trips that have fired and not yet re-armed.
    pub(crate) fired: Vec<TripId>,
    /// When each tool that some `calls(…)` counts was called, by `used.wall`, oldest first.
    pub(crate) recent: Vec<(ToolId, VecDeque<i64>)>,
}

/// Which session this is, and where it works.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// `session.id`.
    pub id: String,
    /// `session.lane`.
    pub lane: String,
    /// `session.wave`.
    pub wave: String,
    /// `session.labels`.
    pub labels: Vec<String>,
    /// `own_files`: the absolute paths of the policy's sources and of the store.
    pub own_files: Vec<String>,
    /// The absolute folder that the policy's relative patterns start from. Without it, they start
    /// from each request's `cwd`.
    pub root: Option<String>,
}

/// An identity, with its lists ready for expressions.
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

    /// A session as the declarations give it, before any trip.
    pub(crate) fn blank_session(&self) -> Session {
        Session {
            used: Usage::default(),
            policy: self.id,
            vars: self.vars.iter().map(|var| var.initial.clone()).collect(),
            identity: None,
            turn_over: false,
            fired: Vec::new(),
            recent: Vec::new(),
        }
    }

    /// A blank session in which all data is unknown, for analyses.
    pub(crate) fn unknown_session(&self) -> Session {
        let vars = self
            .vars
            .iter()
            .map(|var| if var.is_finite() { var.initial.clone() } else { Value::Unknown });
        Session { vars: vars.collect(), ..self.blank_session() }
    }
}

impl Session {
    /// The name of the state.
    pub fn state<'p>(&self, policy: &'p Policy) -> &'p str {
        policy.states.get(self.state_id().index()).map_or("", |state| &state.name)
    }

    /// What the agent's loop should be doing.
    pub fn mark(&self, policy: &Policy) -> Mark {
        if self.policy == policy.id { policy[self.state_id()].mark } else { Mark::Aborts }
    }

    /// The value of a var, if the policy has it. An absent optional is `null`.
    pub fn var(&self, policy: &Policy, name: &str) -> Option<serde_json::Value> {
        let id = *policy.names.vars.get(name).filter(|_| self.policy == policy.id)?;
        Some(TypedValue(&self.vars[id.index()], &policy[id].ty).to_json())
    }

    /// Says which session this is.
    pub fn identify(&mut self, mut identity: Identity) {
        for written in identity.own_files.iter_mut().chain(&mut identity.root) {
            *written = path::join("/", written).into();
        }
        let (labels, own_files) =
            (Value::texts(&identity.labels), Value::texts(&identity.own_files));
        self.identity = Some(Arc::new(PreparedIdentity { identity, labels, own_files }));
    }

    pub(crate) fn identity(&self) -> Identity {
        self.identity.as_ref().map(|known| known.identity.clone()).unwrap_or_default()
    }

    /// Lets time pass. Call [`Policy::run_trips`] afterwards.
    pub fn advance(&mut self, elapsed: Duration) {
        self.used.wall = self.used.wall.saturating_add(elapsed);
        self.used.in_state = self.used.in_state.saturating_add(elapsed);
    }

    /// Records that a draining loop has finished its turn, after which no call passes.
    pub fn finish_turn(&mut self, policy: &Policy) {
        self.turn_over = self.mark(policy) == Mark::Drains;
    }

    #[inline]
    pub(crate) fn state_id(&self) -> StateId {
        state_of(&self.vars)
    }

    pub(super) fn enter(&mut self, policy: &Policy, state: StateId) {
        let left = self.state_id();
        if left == state {
            return;
        }
        let was = policy[left].mark;
        self.vars[VarId::STATE.index()] = Value::Enum(state.0);
        self.turn_over = policy[state].mark == Mark::Drains
            && (self.turn_over || !matches!(was, Mark::Runs | Mark::Drains));
        self.used.in_state = Duration::ZERO;
        if was == Mark::Waits {
            self.used.refusals_in_row = 0;
        }
    }

    pub(super) fn count_call(&mut self, policy: &Policy, tool: Option<ToolId>) {
        self.used.calls = self.used.calls.saturating_add(1);
        self.used.refusals_in_row = 0;
        let Some((tool, window)) = tool.and_then(|tool| Some((tool, policy[tool].window?))) else {
            return;
        };
        let now = millis(self.used.wall);
        match self.recent.iter_mut().find(|(other, _)| *other == tool) {
            Some((_, times)) => {
                times.drain(..expired(times, now, window));
                times.push_back(now);
            }
            None => self.recent.push((tool, VecDeque::from([now]))),
        }
    }

    pub(super) fn count_refusal(&mut self) {
        self.used.refusals_in_row = self.used.refusals_in_row.saturating_add(1);
    }

    /// How many calls of `tool` went ahead in the last `window` milliseconds.
    pub(super) fn calls(&self, tool: ToolId, window: i64) -> i64 {
        let times = self.recent.iter().find(|(other, _)| *other == tool).map(|(_, times)| times);
        times.map_or(0, |times| times.len() - expired(times, millis(self.used.wall), window)) as i64
    }

    /// The value of a fact. Those about the sender belong to a request, and are empty here.
    pub(crate) fn fact(&self, fact: Fact) -> Value {
        let (used, known) = (&self.used, self.identity.as_deref());
        let text = |field: fn(&Identity) -> &String| {
            Value::text(known.map_or("", |known| field(&known.identity)))
        };
        let list = |field: fn(&PreparedIdentity) -> &Value| {
            known.map_or_else(Value::empty_list, |known| field(known).clone())
        };
        match fact {
            Fact::SenderName => Value::text(""),
            Fact::SenderGroups => Value::empty_list(),
            Fact::Id => text(|identity| &identity.id),
            Fact::Lane => text(|identity| &identity.lane),
            Fact::Wave => text(|identity| &identity.wave),
            Fact::Labels => list(|known| &known.labels),
            Fact::OwnFiles => list(|known| &known.own_files),
            _ => Counter::of_fact(fact).map_or(Value::Unknown, |counter| used.get(counter)),
        }
    }

    /// Sets a fact about the session to a value of the fact's type.
    pub(crate) fn set_fact(&mut self, fact: Fact, value: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let texts = || value.items().iter().map(text).collect();
        match fact {
            Fact::SenderName | Fact::SenderGroups => {}
            Fact::Id => self.identify(Identity { id: text(value), ..self.identity() }),
            Fact::Lane => self.identify(Identity { lane: text(value), ..self.identity() }),
            Fact::Wave => self.identify(Identity { wave: text(value), ..self.identity() }),
            Fact::Labels => self.identify(Identity { labels: texts(), ..self.identity() }),
            Fact::OwnFiles => self.identify(Identity { own_files: texts(), ..self.identity() }),
            _ => {
                if let Some(counter) = Counter::of_fact(fact) {
                    self.used.set(counter, value);
                }
            }
        }
    }

    /// As `clone_from`, keeping the memory that this session already holds.
    pub(crate) fn reset_to(&mut self, other: &Self) {
        self.vars.clone_from(&other.vars);
        self.identity.clone_from(&other.identity);
        self.fired.clone_from(&other.fired);
        self.recent.clone_from(&other.recent);
        (self.used, self.policy, self.turn_over) = (other.used, other.policy, other.turn_over);
    }
}

#[inline]
pub(super) fn state_of(vars: &[Value]) -> StateId {
    StateId(if let Some(Value::Enum(state)) = vars.first() { *state } else { 0 })
}

/// How many of the oldest `times` lie outside the window that ends `now`.
fn expired(times: &VecDeque<i64>, now: i64, window: i64) -> usize {
    times.partition_point(|time| now.saturating_sub(*time) >= window)
}
