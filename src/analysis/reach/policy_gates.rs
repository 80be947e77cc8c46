//! The gates that one policy gives its tools, in one session or at their mildest over many.
//!
//! A tool's gate in a session is the mildest verdict that any call of the tool could get there. To
//! find the mildest gate over many sessions, this module explores the policy's state graph. If the
//! graph is too large, every tool is taken as open, which can only overstate a reach.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::gates::Gate;
use crate::analysis::explore::{
    ExploreError, ExploreLimits, Move, MoveKind, StateGraph, StateIndex, TraceStep,
};
use crate::base::value::{Truth, Type, Value};
use crate::engine::eval::{AbstractOracle, EvalScope, Session};
use crate::engine::policy::{Expr, ExprInput, OpId, Policy, VarId, Verdict};

/// The state from which a state graph was explored.
const START_STATE: StateIndex = 0;

/// A policy, and the tools on the edges of the nodes that it governs.
///
/// Each `Vec<Gate>` that a method returns has one gate for each of `tools`, in the same order.
pub(crate) struct PolicyGates<'a> {
    pub policy: &'a Policy,
    pub(super) tools: Vec<&'a str>,
    /// The most states that one exploration may visit.
    pub(super) max_states: usize,
    state_graph: OnceCell<Result<StateGraph<'a>, ExploreError>>,
}

/// A policy whose states could not all be explored.
#[derive(Clone, Debug, thiserror::Error)]
#[error("in {policy}, {source}")]
pub(crate) struct UnexploredPolicy {
    /// The name of the policy.
    pub policy: String,
    pub source: ExploreError,
}

impl<'a> PolicyGates<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        let max_states = ExploreLimits::default().max_states;
        Self { policy, tools: Vec::new(), max_states, state_graph: OnceCell::new() }
    }

    /// The name of the policy's main file.
    pub fn policy_name(&self) -> &'a str {
        &self.policy.sources[0].name
    }

    pub(super) fn has_var(&self, name: &str) -> bool {
        self.policy.names.vars.contains_key(name)
    }

    /// Every state that a new session can come to. The graph is explored on the first call.
    pub fn state_graph(&self) -> Result<&StateGraph<'a>, ExploreError> {
        let graph = self.state_graph.get_or_init(|| StateGraph::new(self.policy, self.limits()));
        graph.as_ref().map_err(|error| *error)
    }

    /// Says why the policy's tools are taken as open, if they are.
    pub(super) fn unexplored(&self) -> Option<UnexploredPolicy> {
        if self.tools.is_empty() {
            return None;
        }
        let source = self.state_graph().err()?;
        Some(UnexploredPolicy { policy: self.policy_name().to_owned(), source })
    }

    /// The gates in a new session.
    pub(super) fn initial_gates(&self) -> Vec<Gate> {
        self.mildest_gates([self.policy.unknown_session()])
    }

    /// The mildest gates in any reachable state.
    pub fn widest_gates(&self) -> Vec<Gate> {
        if self.tools.is_empty() {
            return Vec::new();
        }
        match self.state_graph() {
            Ok(graph) => {
                self.mildest_gates(graph.state_indexes().map(|state| graph.session(state)))
            }
            Err(_) => self.all_open(),
        }
    }

    /// The mildest gates in the reachable states in which `condition` may hold, or `None` if there
    /// is no such state. The condition belongs to `condition_policy`, which may be another policy.
    pub fn gates_when(&self, condition_policy: &Policy, condition: &Expr) -> Option<Vec<Gate>> {
        let Ok(graph) = self.state_graph() else { return Some(self.all_open()) };

        let may_hold = |session: &Session| {
            let session = translate_session(session, self.policy, condition_policy);
            let oracle = AbstractOracle::default();
            let truth = EvalScope::of_session(&session, &oracle).truth(condition);
            oracle.could_fail() || !matches!(truth, Ok(Truth::False))
        };
        let mut sessions =
            graph.state_indexes().map(|state| graph.session(state)).filter(may_hold).peekable();
        if sessions.peek().is_some() { Some(self.mildest_gates(sessions)) } else { None }
    }

    /// The mildest gates in the states that follow from `session` by moves that need no trusted
    /// role. If `first_op` is given, a trusted role sends that op before those moves.
    pub(super) fn gates_after_own_moves(
        &self,
        session: &Session,
        first_op: Option<OpId>,
    ) -> Vec<Gate> {
        if self.tools.is_empty() {
            return Vec::new();
        }

        let policy = self.policy;
        let trusted_roles = policy.roles_where(|role| !role.untrusted);
        let sends_first_op = |candidate: &Move| match candidate.kind {
            MoveKind::Op(op, _) => {
                Some(op) == first_op && candidate.roles.intersects(trusted_roles)
            }
            _ => false,
        };
        let is_allowed =
            |candidate: &Move| candidate.needs_no_trusted_role(policy) || sends_first_op(candidate);
        let Ok(graph) = StateGraph::from_session(policy, session, is_allowed, self.limits()) else {
            return self.all_open();
        };

        // The own moves start wherever the op can lead. Unless the op is sure to be accepted, they
        // may also start from the session as it is.
        let mut pending = Vec::new();
        let mut is_surely_sent = false;
        for edge in graph.edges(START_STATE) {
            if sends_first_op(graph.move_of(&edge)) {
                pending.push(edge.to);
                is_surely_sent |= edge.is_certain;
            }
        }
        if !is_surely_sent {
            pending.push(START_STATE);
        }

        let mut visited = FixedBitSet::with_capacity(graph.len());
        while let Some(state) = pending.pop() {
            let was_visited = visited.put(state as usize);
            if was_visited {
                continue;
            }
            for edge in graph.edges(state) {
                if graph.move_of(&edge).needs_no_trusted_role(policy)
                    && !visited.contains(edge.to as usize)
                {
                    pending.push(edge.to);
                }
            }
        }

        let fixed_data = FixedData::new(&graph, session);
        let sessions = visited.ones().map(|state| fixed_data.session(&graph, state as StateIndex));
        self.mildest_gates(sessions)
    }

    /// Finds the fewest moves from `session`, none of which needs a trusted role, after which the
    /// gate of `tool` is `wanted` or milder.
    pub(super) fn moves_that_open(
        &self,
        session: &Session,
        tool: &str,
        wanted: Gate,
    ) -> Option<Vec<TraceStep>> {
        let is_allowed = |candidate: &Move| candidate.needs_no_trusted_role(self.policy);
        let graph =
            StateGraph::from_session(self.policy, session, is_allowed, self.limits()).ok()?;
        let fixed_data = FixedData::new(&graph, session);

        // States are numbered breadth first, so the first that fits is a nearest one.
        let opened_state = graph
            .state_indexes()
            .find(|&state| self.gate(&fixed_data.session(&graph, state), tool) <= wanted)?;
        Some(graph.trace(&graph.path_to(opened_state)))
    }

    /// The mildest gate that each tool has in any of `sessions`.
    pub(super) fn mildest_gates(&self, sessions: impl IntoIterator<Item = Session>) -> Vec<Gate> {
        let read_vars = vars_read_by_rules(self.policy);
        let mut gates = vec![Gate::Closed; self.tools.len()];
        let mut judged = FxHashSet::default();

        for session in sessions.into_iter().filter(|session| self.policy.admits_calls(session)) {
            // Sessions that agree on every var that a rule reads have the same gates.
            let values: Vec<_> = read_vars.ones().map(|var| session.vars[var].clone()).collect();
            if !judged.insert(values) {
                continue;
            }

            for (gate, tool) in gates.iter_mut().zip(&self.tools) {
                if *gate != Gate::Open {
                    *gate = self.gate(&session, tool).min(*gate);
                }
            }
            if gates.iter().all(|&gate| gate == Gate::Open) {
                break;
            }
        }
        gates
    }

    fn gate(&self, session: &Session, tool: &str) -> Gate {
        match self.policy.mildest_call_verdict(session, tool) {
            Verdict::Pass => Gate::Open,
            Verdict::Review => Gate::Review,
            Verdict::Fail => Gate::Closed,
        }
    }

    fn all_open(&self) -> Vec<Gate> {
        vec![Gate::Open; self.tools.len()]
    }

    fn limits(&self) -> ExploreLimits<'static> {
        ExploreLimits { max_states: self.max_states, progress: None }
    }
}

/// The indexes of the vars that a call's verdict can depend on. The state is always among them.
fn vars_read_by_rules(policy: &Policy) -> FixedBitSet {
    let mut read_vars = FixedBitSet::with_capacity(policy.vars.len());
    read_vars.insert(VarId::STATE.index());
    for condition in policy.rules.iter().map(|rule| &rule.when).chain(&policy.default.unless) {
        condition.for_each_read(|read| {
            if let ExprInput::Var(var) = read {
                read_vars.insert(var.index());
            }
        });
    }
    read_vars
}

/// The data vars of a session that no move of a state graph can change.
///
/// A state graph tracks only the vars with finitely many values, and takes the rest (the *data*,
/// such as lists and numbers) as unknown. Data that no move changes is known to keep its value.
struct FixedData<'s> {
    /// The index and the value of each such var.
    values: Vec<(usize, &'s Value)>,
}

impl<'s> FixedData<'s> {
    /// `graph` must have been explored from `session`.
    fn new(graph: &StateGraph<'_>, session: &'s Session) -> Self {
        let policy = graph.policy;
        let ops = graph.moves().iter().filter_map(|possible| possible.op(policy));
        let op_effects = ops.flat_map(|op| &policy[op].effects);
        let rule_effects = policy.rules.iter().flat_map(|rule| &rule.effects);
        let changed_vars: FxHashSet<usize> =
            op_effects.chain(rule_effects).map(|effect| effect.var.index()).collect();

        let is_fixed = |var: usize| !policy.vars[var].is_finite() && !changed_vars.contains(&var);
        Self { values: session.vars.iter().enumerate().filter(|&(var, _)| is_fixed(var)).collect() }
    }

    /// The session that `state` stands for, with the fixed data filled in.
    fn session(&self, graph: &StateGraph<'_>, state: StateIndex) -> Session {
        let mut session = graph.session(state);
        for &(var, value) in &self.values {
            session.vars[var].clone_from(value);
        }
        session
    }
}

/// Turns a session of the policy `from` into one of the policy `to`. Booleans and enum values are
/// matched by their names, and every other var is unknown.
fn translate_session(session: &Session, from: &Policy, to: &Policy) -> Session {
    let mut translated = to.unknown_session();
    for (new_value, new_var) in translated.vars.iter_mut().zip(&to.vars) {
        let Some(&old_var) = from.names.vars.get(&new_var.name) else {
            *new_value = Value::Unknown;
            continue;
        };
        *new_value = match (&session.vars[old_var.index()], &from[old_var].ty, &new_var.ty) {
            (Value::Bool(flag), _, Type::Bool) => Value::Bool(*flag),
            (Value::Enum(index), Type::Enum(old_enum), Type::Enum(new_enum)) => new_enum
                .index_of(&old_enum.values[*index as usize])
                .map_or(Value::Unknown, Value::Enum),
            _ => Value::Unknown,
        };
    }
    translated
}
