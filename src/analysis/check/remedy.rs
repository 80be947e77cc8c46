//! What would make a refused op pass.
//!
//! A sequence is found by a breadth-first search over real sessions, so it always works. That there
//! is none is shown on the state graph, with data unknown, so that is always true.

use std::fmt;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::examples::{Examples, rows};
use crate::analysis::explore::{Limits, Move, MoveKind, StateGraph};
use crate::base::diagnostic::printable;
use crate::base::value::{TypedFields, Value};
use crate::engine::eval::{DecisionCause, EvalError, Request, RequestKind, Session};
use crate::engine::policy::{Expr, OpId, Policy, Read, RoleId, VarId, Verdict};

/// States explored to show that there is no remedy.
const MOST_STATES: usize = 20_000;
/// Ops tried in one search.
const MOST_TRIES: usize = 50_000;
/// Combinations of one op's arguments that are tried in full.
const MOST_ARGUMENTS: usize = 64;

/// What would make a refused op pass. `Display` shows it to a person, on one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Remedy {
    /// The op passes after these.
    Found {
        /// In the order in which they are to be sent.
        steps: Vec<RemedyStep>,
    },
    /// No sequence of ops makes it pass.
    None,
    /// The search found no sequence, and one may exist all the same.
    Unknown,
}

/// One op of a remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RemedyStep {
    /// The op's name.
    pub op: String,
    /// Any one of these can send it.
    pub roles: Vec<String>,
    /// Arguments with which it works.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub args: serde_json::Map<String, serde_json::Value>,
    /// The state after it, and after the trips that it sets off.
    pub state: String,
}

impl Policy {
    /// The shortest sequence of ops after which `request` would pass. It gives nothing unless
    /// `request` is an op that `session` refuses.
    ///
    /// ```
    /// let policy = opgate::Policy::built_in("std/control")?;
    /// let redirect = policy.op("redirect").role("operator").args(r#"{"goal": "ship"}"#).build();
    /// let remedy = policy.remedy(&policy.session(), &redirect).map(|it| it.to_string());
    /// assert_eq!(remedy.as_deref(), Some(r#"operator sends set-objective(goal: "x")"#));
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn remedy(&self, session: &Session, request: &Request) -> Option<Remedy> {
        let RequestKind::Op(op) = request.intent else { return None };
        let decision = self.decide(session, request);
        if decision.verdict == Verdict::Pass {
            return None;
        }
        let is_lasting = matches!(
            decision.cause,
            DecisionCause::Role
                | DecisionCause::Flaw
                | DecisionCause::Fault(EvalError::OtherPolicy)
        );
        if is_lasting || self.never_passes(session, request, op) {
            return Some(Remedy::None);
        }
        // Ops that matter only by setting off a trip are many and seldom help, so they are tried
        // second, and only for a shorter sequence.
        let search = |through_trips, longest| {
            Search::new(self, session, request, self.influence(op, through_trips)).run(longest)
        };
        let direct = search(false, usize::MAX);
        let longest = direct.as_ref().map_or(usize::MAX, |steps| steps.len() - 1);
        let tripped = (longest > 0 && !self.trips.is_empty()).then(|| search(true, longest));
        Some(tripped.flatten().or(direct).map_or(Remedy::Unknown, |steps| Remedy::Found { steps }))
    }

    /// Whether the op is refused in every state that ops and trips can lead to.
    fn never_passes(&self, session: &Session, request: &Request, op: OpId) -> bool {
        let limits = Limits { max_states: MOST_STATES, progress: None };
        let is_op = |by: &Move| !matches!(by.act, MoveKind::Call(_));
        let Ok(graph) = StateGraph::from(self, session, is_op, limits) else { return false };
        let written: FxHashSet<VarId> =
            self.ops.iter().flat_map(|op| &op.effects).map(|effect| effect.var).collect();
        graph.nodes().all(|node| {
            let mut there = graph.session(node);
            for ((value, known), id) in there.vars.iter_mut().zip(&session.vars).zip(0..) {
                if value.is_unknown() && !written.contains(&VarId(id)) {
                    value.clone_from(known);
                }
            }
            let outcomes = self.op_outcomes(&there, op, request.role, &request.arguments);
            outcomes.is_some_and(|outcomes| outcomes.each.is_empty())
        })
    }

    /// All that can bear on the answer to `goal`, however indirectly.
    fn influence(&self, goal: OpId, through_trips: bool) -> Influence<'_> {
        let mut found = Influence { vars: vec![VarId::STATE], ..Influence::default() };
        found.read(self.op_expressions(goal));
        loop {
            let (ops, vars) = (found.ops.len(), found.vars.len());
            for (op, id) in self.ops.iter().zip((0..).map(OpId)) {
                let matters = op.transitions.iter().any(|transition| transition.to.is_some())
                    || op.effects.iter().any(|effect| found.vars.contains(&effect.var));
                if matters && !found.ops.contains(&id) {
                    found.ops.push(id);
                    found.read(self.op_expressions(id));
                    for trip in self.trips.iter().filter(|trip| through_trips && trip.op == id) {
                        found.read(trip.arguments.iter().chain([&trip.when]));
                    }
                }
            }
            if (ops, vars) == (found.ops.len(), found.vars.len()) {
                found.ops.sort_unstable();
                return found;
            }
        }
    }
}

#[derive(Default)]
struct Influence<'p> {
    ops: Vec<OpId>,
    vars: Vec<VarId>,
    expressions: Vec<&'p Expr>,
}

impl<'p> Influence<'p> {
    fn read(&mut self, expressions: impl Iterator<Item = &'p Expr>) {
        for expr in expressions {
            self.expressions.push(expr);
            expr.for_each_read(|read| match read {
                Read::Var(var) if !self.vars.contains(&var) => self.vars.push(var),
                _ => {}
            });
        }
    }
}

struct Search<'a> {
    policy: &'a Policy,
    goal: &'a Request,
    /// Sessions that agree on these count as one.
    vars: Vec<VarId>,
    moves: Vec<(OpId, Request)>,
    /// Each session found, with the places of the session and the move that led to it.
    found: Vec<(Session, usize, usize)>,
}

impl<'a> Search<'a> {
    fn new(policy: &'a Policy, start: &Session, goal: &'a Request, scope: Influence<'_>) -> Self {
        let mut examples = Examples::of(scope.expressions);
        let held = scope.vars.iter().map(|var| &start.vars[var.index()]);
        goal.arguments.iter().chain(held).for_each(|value| examples.add(value));
        let mut moves = Vec::new();
        for op in scope.ops {
            let fields = policy[op].parameters.fields.iter();
            let columns: Vec<_> = fields.map(|(_, ty)| examples.values(ty)).collect();
            let tells_roles_apart =
                policy.op_expressions(op).any(|expr| expr.reads(|read| read == Read::Role));
            for role in policy.senders(op).take(if tells_roles_apart { usize::MAX } else { 1 }) {
                moves.extend(rows(&columns, MOST_ARGUMENTS).into_iter().map(|row| {
                    let request = Request::new(policy, RequestKind::Op(op), role, row.into());
                    (op, Request { cwd: goal.cwd.clone(), home: goal.home.clone(), ..request })
                }));
            }
        }
        Self { policy, goal, vars: scope.vars, moves, found: vec![(start.clone(), 0, 0)] }
    }

    fn run(mut self, longest: usize) -> Option<Vec<RemedyStep>> {
        let mut seen = FxHashSet::from_iter([self.key(&self.found[0].0)]);
        let (mut level, mut tries) = (0..1, 0);
        for _ in 0..longest {
            for from in level.clone() {
                for (by, (_, request)) in self.moves.iter().enumerate() {
                    let Some(next) = self.after(from, request) else { continue };
                    if self.policy.decide(&next, self.goal).verdict == Verdict::Pass {
                        self.found.push((next, from, by));
                        return Some(self.steps());
                    } else if seen.insert(self.key(&next)) {
                        self.found.push((next, from, by));
                    }
                }
                tries += self.moves.len();
                if tries > MOST_TRIES {
                    return None;
                }
            }
            level = Some(level.end..self.found.len()).filter(|next| !next.is_empty())?;
        }
        None
    }

    fn after(&self, from: usize, request: &Request) -> Option<Session> {
        let before = &self.found[from].0;
        (self.policy.decide(before, request).verdict == Verdict::Pass).then(|| {
            let mut session = before.clone();
            self.policy.apply(&mut session, request);
            session
        })
    }

    fn key(&self, session: &Session) -> Vec<Value> {
        self.vars.iter().map(|var| session.vars[var.index()].clone()).collect()
    }

    /// The way to the session that was found last.
    fn steps(&self) -> Vec<RemedyStep> {
        let (policy, mut steps, mut place) = (self.policy, Vec::new(), self.found.len() - 1);
        while place > 0 {
            let (session, from, by) = &self.found[place];
            let (op, request) = &self.moves[*by];
            let does_the_same = |role: &RoleId| {
                let request = Request { role: *role, ..request.clone() };
                self.after(*from, &request).as_ref() == Some(session)
            };
            let roles = policy.senders(*op).filter(does_the_same);
            let args =
                serde_json::to_value(TypedFields(&request.arguments, &policy[*op].parameters));
            steps.push(RemedyStep {
                op: policy[*op].name.to_string(),
                roles: roles.map(|role| policy.role_name(role).to_owned()).collect(),
                args: args.and_then(serde_json::from_value).unwrap_or_default(),
                state: session.state(policy).to_owned(),
            });
            place = *from;
        }
        steps.reverse();
        steps
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found { steps } => f.write_str(
                &steps.iter().map(ToString::to_string).collect::<Vec<_>>().join(", then "),
            ),
            Self::None => f.write_str("no sequence of ops makes it pass"),
            Self::Unknown => f.write_str("no sequence of ops was found that makes it pass"),
        }
    }
}

impl fmt::Display for RemedyStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<_> = self.args.iter().map(|(name, it)| format!("{name}: {it}")).collect();
        let args = if args.is_empty() { String::new() } else { format!("({})", args.join(", ")) };
        f.write_str(&printable(&format!("{} sends {}{args}", self.roles.join(" or "), self.op)))
    }
}
