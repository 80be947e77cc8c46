//! Finds a *remedy* for a refused op: a shortest sequence of other ops after which it would pass.
//!
//! For example, `redirect` is refused in a session that has no objective, and its remedy is
//! "operator sends `set-objective`".
//!
//! Both definite answers can be trusted. A sequence is found by trying ops on real sessions (see
//! `search`), so it always works. That there is none is shown on the state graph, which has every
//! move that a real session can make. If neither succeeds, the answer is [`Remedy::Unknown`].

mod search;

use std::fmt;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::analysis::explore::{ExploreLimits, Move, MoveKind, StateGraph};
use crate::base::diagnostic::printable;
use crate::engine::eval::{DecisionCause, EvalError, Request, RequestKind, Session};
use crate::engine::policy::{OpId, Policy, VarId, Verdict};
use search::{OpDependencies, RemedySearch, TripDependence};

/// The most states that are explored to show that there is no remedy.
const MAX_STATES_EXPLORED: usize = 20_000;

/// What would make a refused op pass. `Display` shows it to a person, on one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Remedy {
    /// The op passes after a sequence of other ops.
    Found {
        /// The other ops, in the order in which they are to be sent.
        steps: Vec<RemedyStep>,
    },
    /// No sequence of ops makes the op pass.
    None,
    /// The search found no sequence, but one may exist.
    Unknown,
}

/// One op of a remedy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RemedyStep {
    /// The op's name.
    pub op: String,
    /// The roles that can send the op. Any one of them will do.
    pub roles: Vec<String>,
    /// Arguments with which the op works.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = Object))]
    pub args: serde_json::Map<String, serde_json::Value>,
    /// The state after the op, and after the trips that it sets off.
    pub state: String,
}

impl Policy {
    /// Finds a shortest sequence of ops after which `request` would pass. Returns `None` unless
    /// `request` is an op that is refused in `session`.
    ///
    /// ```
    /// let policy = opgate::Policy::built_in("std/control")?;
    /// let redirect = policy.op("redirect").role("operator").args(r#"{"goal": "ship"}"#).build();
    /// let remedy = policy.remedy(&policy.session(), &redirect).map(|remedy| remedy.to_string());
    /// assert_eq!(remedy.as_deref(), Some(r#"operator sends set-objective(goal: "x")"#));
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn remedy(&self, session: &Session, request: &Request) -> Option<Remedy> {
        let RequestKind::Op(op) = request.kind else { return None };
        let decision = self.decide(session, request);
        if decision.verdict == Verdict::Pass {
            return None;
        }

        // No change to the session helps a request that is itself at fault.
        let is_fault_of_request = matches!(
            decision.cause,
            DecisionCause::Role
                | DecisionCause::BadRequest
                | DecisionCause::Error(EvalError::OtherPolicy)
        );
        if is_fault_of_request || self.is_always_refused(session, request, op) {
            return Some(Remedy::None);
        }

        let search = |trips, max_steps| {
            let dependencies = OpDependencies::of(self, op, trips);
            RemedySearch::new(self, session, request, dependencies).run(max_steps)
        };
        let mut steps = search(TripDependence::Ignored, usize::MAX);

        // Ops that matter only by setting off a trip are many and seldom help. So they are tried
        // second, and only for a sequence that is shorter than the one already found.
        let max_steps = steps.as_ref().map_or(usize::MAX, |steps| steps.len() - 1);
        if max_steps > 0 && !self.trips.is_empty() {
            steps = search(TripDependence::Followed, max_steps).or(steps);
        }

        match steps {
            Some(steps) => Some(Remedy::Found { steps }),
            None => Some(Remedy::Unknown),
        }
    }

    /// Tells whether `request` is surely refused in every state to which ops and trips can take
    /// `session`.
    fn is_always_refused(&self, session: &Session, request: &Request, op: OpId) -> bool {
        let limits = ExploreLimits { max_states: MAX_STATES_EXPLORED, ..ExploreLimits::default() };
        let is_op_or_trip = |candidate: &Move| !matches!(candidate.kind, MoveKind::Call(_));
        let Ok(graph) = StateGraph::from_session(self, session, is_op_or_trip, limits) else {
            return false;
        };

        let written_by_ops: FxHashSet<VarId> =
            self.ops.iter().flat_map(|op| &op.effects).map(|effect| effect.var).collect();
        graph.state_indexes().all(|state| {
            // The graph has forgotten all data, but a var that no op writes keeps its value.
            let mut reached = graph.session(state);
            for (index, value) in reached.vars.iter_mut().enumerate() {
                if value.is_unknown() && !written_by_ops.contains(&VarId(index as u32)) {
                    value.clone_from(&session.vars[index]);
                }
            }

            let outcomes = self.op_outcomes(&reached, op, request.role, &request.arguments);
            outcomes.is_some_and(|outcomes| outcomes.possible.is_empty())
        })
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found { steps } => {
                let steps: Vec<String> = steps.iter().map(RemedyStep::to_string).collect();
                f.write_str(&steps.join(", then "))
            }
            Self::None => f.write_str("no sequence of ops makes it pass"),
            Self::Unknown => f.write_str("no sequence of ops was found that makes it pass"),
        }
    }
}

impl fmt::Display for RemedyStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{} sends {}", self.roles.join(" or "), self.op);
        if !self.args.is_empty() {
            let arguments: Vec<String> =
                self.args.iter().map(|(name, value)| format!("{name}: {value}")).collect();
            text += &format!("({})", arguments.join(", "));
        }
        f.write_str(&printable(&text))
    }
}
