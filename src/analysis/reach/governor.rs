//! The gates that one policy gives its tools, in one session or at their mildest over many.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::Gate;
use crate::analysis::explore::{
    ExploreError, Limits, Move, MoveKind, StateGraph, StateIndex, TraceStep,
};
use crate::base::value::{Truth, Type, Value};
use crate::engine::eval::{AbstractOracle, EvalScope, Session};
use crate::engine::policy::{Expr, OpId, Policy, Read, VarId, Verdict};

/// A policy, and the tools on the edges of the nodes that it governs. A list of gates has one for
/// each of those tools. Where there are too many states to explore, every gate is open.
pub(crate) struct Governor<'a> {
    pub policy: &'a Policy,
    pub(super) tools: Vec<&'a str>,
    pub(super) max_states: usize,
    graph: OnceCell<Result<StateGraph<'a>, ExploreError>>,
}

impl<'a> Governor<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        let max_states = Limits::default().max_states;
        Self { policy, tools: Vec::new(), max_states, graph: OnceCell::new() }
    }

    pub fn name(&self) -> &'a str {
        &self.policy.sources[0].name
    }

    /// Every state that a new session can come to.
    pub fn graph(&self) -> Result<&StateGraph<'a>, ExploreError> {
        let graph = self.graph.get_or_init(|| StateGraph::new(self.policy, self.limits()));
        graph.as_ref().map_err(|why| *why)
    }

    /// Why its tools are taken as open, if they are.
    pub fn unexplored(&self) -> Option<ExploreError> {
        if self.tools.is_empty() { None } else { self.graph().err() }
    }

    /// The gates in a new session.
    pub(super) fn first_gates(&self) -> Vec<Gate> {
        self.gates([self.policy.unknown_session()])
    }

    /// The mildest gates in any reachable state.
    pub fn widest_gates(&self) -> Vec<Gate> {
        if self.tools.is_empty() {
            return Vec::new();
        }
        match self.graph() {
            Ok(graph) => self.gates(graph.nodes().map(|node| graph.session(node))),
            Err(_) => self.all_open(),
        }
    }

    /// The mildest gates in the reachable states that may meet a condition of `author`'s, unless
    /// there are no such states.
    pub fn gates_when(&self, author: &Policy, condition: &Expr) -> Option<Vec<Gate>> {
        let Ok(graph) = self.graph() else { return Some(self.all_open()) };
        let may_hold = |session: &Session| {
            let (session, oracle) =
                (translated(session, self.policy, author), AbstractOracle::default());
            let truth = EvalScope::of_session(&session, &oracle).truth(condition);
            oracle.could_fail() || !matches!(truth, Ok(Truth::False))
        };
        let mut sessions =
            graph.nodes().map(|node| graph.session(node)).filter(may_hold).peekable();
        sessions.peek().is_some().then(|| self.gates(sessions))
    }

    /// The mildest gates that moves which need no trusted role lead to, from `now`. With `op`, a
    /// trusted role sends that first.
    pub(super) fn gates_after_own_moves(&self, now: &Session, op: Option<OpId>) -> Vec<Gate> {
        if self.tools.is_empty() {
            return Vec::new();
        }
        let policy = self.policy;
        let trusted = policy.roles_where(|role| !role.untrusted);
        let is_sent = |by: &Move| matches!(by.act, MoveKind::Op(sent, _) if Some(sent) == op && by.roles.meets(trusted));
        let allowed = |by: &Move| by.is_unaided(policy) || is_sent(by);
        let Ok(graph) = StateGraph::from(policy, now, allowed, self.limits()) else {
            return self.all_open();
        };
        let sent: Vec<_> =
            graph.edges(0).into_iter().filter(|edge| is_sent(graph.by(edge))).collect();
        let may_stay = !sent.iter().any(|edge| edge.sure);
        let mut open: Vec<StateIndex> =
            sent.iter().map(|edge| edge.to).chain(may_stay.then_some(0)).collect();
        let mut seen = FixedBitSet::with_capacity(graph.len());
        while let Some(node) = open.pop() {
            if !seen.put(node as usize) {
                let own =
                    graph.edges(node).into_iter().filter(|edge| graph.by(edge).is_unaided(policy));
                open.extend(own.map(|edge| edge.to).filter(|to| !seen.contains(*to as usize)));
            }
        }
        let kept = kept_data(&graph, now);
        self.gates(seen.ones().map(|node| session_with(&graph, node as StateIndex, &kept)))
    }

    /// The fewest such moves from `now` after which `tool` has the gate `wanted`.
    pub(super) fn opening(
        &self,
        now: &Session,
        tool: &str,
        wanted: Gate,
    ) -> Option<Vec<TraceStep>> {
        let allowed = |by: &Move| by.is_unaided(self.policy);
        let graph = StateGraph::from(self.policy, now, allowed, self.limits()).ok()?;
        let kept = kept_data(&graph, now);
        let opens =
            |node: &StateIndex| self.gate(&session_with(&graph, *node, &kept), tool) <= wanted;
        Some(graph.trace(&graph.path(graph.nodes().find(opens)?)))
    }

    /// The mildest gates in any of `sessions`. Of those that no rule can tell apart, one is judged.
    pub(super) fn gates(&self, sessions: impl IntoIterator<Item = Session>) -> Vec<Gate> {
        let policy = self.policy;
        let mut is_read = vec![false; policy.vars.len()];
        is_read[VarId::STATE.index()] = true;
        for condition in policy.rules.iter().map(|rule| &rule.when).chain(&policy.default.unless) {
            condition.for_each_read(|read| {
                if let Read::Var(var) = read {
                    is_read[var.index()] = true;
                }
            });
        }
        let (mut gates, mut seen) = (vec![Gate::Closed; self.tools.len()], FxHashSet::default());
        for session in sessions.into_iter().filter(|session| policy.admits_calls(session)) {
            let read = session.vars.iter().zip(&is_read).filter(|(_, is_read)| **is_read);
            if !seen.insert(read.map(|(value, _)| value.clone()).collect::<Vec<_>>()) {
                continue;
            }
            for (gate, tool) in
                gates.iter_mut().zip(&self.tools).filter(|(gate, _)| **gate != Gate::Open)
            {
                *gate = self.gate(&session, tool).min(*gate);
            }
            if gates.iter().all(|gate| *gate == Gate::Open) {
                break;
            }
        }
        gates
    }

    fn gate(&self, session: &Session, tool: &str) -> Gate {
        match self.policy.gate(session, tool) {
            Verdict::Pass => Gate::Open,
            Verdict::Review => Gate::Review,
            Verdict::Fail => Gate::Closed,
        }
    }

    fn all_open(&self) -> Vec<Gate> {
        vec![Gate::Open; self.tools.len()]
    }

    fn limits(&self) -> Limits<'static> {
        Limits { max_states: self.max_states, progress: None }
    }
}

/// The data of `now` that none of the graph's moves can change, by its place among the vars.
fn kept_data<'s>(graph: &StateGraph<'_>, now: &'s Session) -> Vec<(usize, &'s Value)> {
    let policy = graph.policy;
    let of_ops = graph.moves().iter().filter_map(|by| by.op(policy)).map(|op| &policy[op].effects);
    let effects = of_ops.chain(policy.rules.iter().map(|rule| &rule.effects)).flatten();
    let changed: FxHashSet<usize> = effects.map(|effect| effect.var.index()).collect();
    let vars = now.vars.iter().enumerate();
    vars.filter(|(var, _)| !policy.vars[*var].is_finite() && !changed.contains(var)).collect()
}

fn session_with(graph: &StateGraph<'_>, node: StateIndex, data: &[(usize, &Value)]) -> Session {
    let mut session = graph.session(node);
    data.iter().for_each(|(var, value)| session.vars[*var].clone_from(value));
    session
}

/// A session of one policy as one of another. Vars and enum values go by their names, and what has
/// no counterpart is unknown.
fn translated(session: &Session, from: &Policy, to: &Policy) -> Session {
    let mut other = to.unknown_session();
    for (value, var) in other.vars.iter_mut().zip(&to.vars) {
        let own =
            from.names.vars.get(&var.name).map(|id| (&session.vars[id.index()], &from[*id].ty));
        *value = match (own, &var.ty) {
            (Some((same @ Value::Bool(_), _)), Type::Bool) => same.clone(),
            (Some((Value::Enum(n), Type::Enum(own))), Type::Enum(theirs)) => {
                theirs.find(&own.values[*n as usize]).map_or(Value::Unknown, Value::Enum)
            }
            _ => Value::Unknown,
        };
    }
    other
}
