//! Proves or refutes a policy's requirements, which are its `require` declarations.
//!
//! A requirement about sessions is checked on the state graph, by looking for a counterexample. The
//! graph takes data as unknown, and so has every move that a real session can make, and perhaps
//! more. Hence a requirement that has no counterexample there holds of every real session.
//!
//! A requirement about the nodes of a topology is checked by `nodes`.

use jiff::civil::Date;
use serde::Serialize;

use super::{NodeFacts, Violation};
use crate::analysis::explore::{
    ExploreError, ExploreLimits, StateEdge, StateGraph, StateIndex, TraceStep,
};
use crate::analysis::reach::{Analysis, System};
use crate::analysis::risk::Scorer;
use crate::base::diagnostic::Position;
use crate::engine::policy::{Claim, Expr, Policy, Requirement, RoleId};

/// The settings of a check. Start from `CheckOptions::default()`, and set the fields that you need.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct CheckOptions<'a> {
    /// How large the state graph may grow.
    pub limits: ExploreLimits<'a>,
    /// The system on which requirements about nodes are judged. Without one, they are unknown.
    pub system: Option<DatedSystem<'a>>,
}

/// A system, and the day on which it is judged.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct DatedSystem<'a> {
    /// The topology, and the policies that it names.
    pub system: &'a System,
    /// Gives each node its `risk_score`.
    pub scorer: &'a Scorer,
    /// The day from which the age of a kill path's last test is counted.
    pub today: Date,
}

/// The result of [`Policy::prove`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proofs {
    /// The number of states in the state graph, or `None` if the graph was too large to build.
    pub states: Option<usize>,
    /// The result for each requirement, in the order of the source.
    pub requirements: Vec<Proof>,
}

/// The result of checking one requirement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// The requirement's name.
    pub name: String,
    /// Whether the requirement holds. Only `proved` passes a check.
    pub status: ProofStatus,
    /// Where the requirement stands in the source.
    #[serde(flatten)]
    pub position: Position,
    /// What goes wrong at the end of the trace, or why nothing is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A shortest sequence of moves, from a new session, that refutes the requirement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<TraceStep>>,
    /// How nodes break the requirement, if it is about nodes. For a very large topology, the list
    /// has only the first violations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<Violation>,
    /// Whether the requirement holds only because nothing meets one of its conditions.
    ///
    /// That is a mistake of its author's, so a built-in requirement is never marked so. Unless the
    /// requirement is about nodes, only [`Policy::check`] sets this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub vacuous: bool,
}

/// Whether a requirement holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    /// The requirement holds, whatever the data.
    Proved,
    /// There is a counterexample.
    Refuted,
    /// A limit was passed, or there is no topology to judge the requirement on.
    Unknown,
}

/// Why a requirement can be neither proved nor refuted.
#[derive(Debug, thiserror::Error)]
enum ProofError {
    #[error(transparent)]
    Explore(#[from] ExploreError),
    #[error("it is about nodes, and no topology is given")]
    NoTopology,
}

/// A shortest path from a new session that refutes a claim.
struct Counterexample {
    path: Vec<StateEdge>,
    /// What is wrong at the end of the path.
    message: String,
}

impl<'a> DatedSystem<'a> {
    /// Puts together `system`, the scorer of its nodes, and the day on which it is judged.
    pub fn new(system: &'a System, scorer: &'a Scorer, today: Date) -> Self {
        Self { system, scorer, today }
    }
}

impl Proof {
    /// Makes a result that says "proved", for the caller to change if it finds anything wrong.
    pub(super) fn new(policy: &Policy, requirement: &Requirement) -> Self {
        Self {
            name: requirement.name.to_string(),
            status: ProofStatus::Proved,
            position: policy.position(requirement.span),
            message: None,
            trace: None,
            violations: Vec::new(),
            vacuous: false,
        }
    }

    /// Tells whether the requirement is proved, and is not vacuous.
    pub fn passes(&self) -> bool {
        self.status == ProofStatus::Proved && !self.vacuous
    }
}

impl Proofs {
    /// Tells whether every requirement is proved, and none is vacuous.
    pub fn all_proved(&self) -> bool {
        self.requirements.iter().all(Proof::passes)
    }
}

impl Policy {
    /// Proves or refutes each requirement.
    ///
    /// ```
    /// let policy = opgate::Policy::built_in("std/control")?;
    /// assert!(policy.prove(&opgate::check::CheckOptions::default()).all_proved());
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn prove(&self, options: &CheckOptions<'_>) -> Proofs {
        self.prove_on_graph(&StateGraph::new(self, options.limits), options)
    }

    /// Does what [`Policy::prove`] does, given the result of building the state graph.
    pub(super) fn prove_on_graph(
        &self,
        graph: &Result<StateGraph<'_>, ExploreError>,
        options: &CheckOptions<'_>,
    ) -> Proofs {
        // Analysing the topology is costly, so it is done only if a requirement needs it.
        let is_about_nodes =
            |requirement: &Requirement| matches!(requirement.claim, Claim::Nodes(..));
        let analysis;
        let node_facts = match options.system {
            Some(dated) if self.requirements.iter().any(is_about_nodes) => {
                analysis =
                    Analysis::new(dated.system, self).with_max_states(options.limits.max_states);
                Some(NodeFacts::new(&analysis, dated.scorer, dated.today))
            }
            _ => None,
        };

        let mut requirements = Vec::new();
        for requirement in &self.requirements {
            let node_proof =
                node_facts.as_ref().and_then(|facts| facts.prove_requirement(self, requirement));
            requirements
                .push(node_proof.unwrap_or_else(|| self.prove_requirement(graph, requirement)));
        }
        Proofs { states: graph.as_ref().ok().map(StateGraph::len), requirements }
    }

    fn prove_requirement(
        &self,
        graph: &Result<StateGraph<'_>, ExploreError>,
        requirement: &Requirement,
    ) -> Proof {
        let unknown = |error: ProofError| Proof {
            status: ProofStatus::Unknown,
            message: Some(error.to_string()),
            ..Proof::new(self, requirement)
        };
        let graph = match graph {
            Ok(graph) => graph,
            Err(error) => return unknown(ProofError::Explore(*error)),
        };

        match find_counterexample(graph, &requirement.claim) {
            Ok(None) => Proof::new(self, requirement),
            Ok(Some(Counterexample { path, message })) => Proof {
                status: ProofStatus::Refuted,
                message: Some(message),
                trace: Some(graph.trace(&path)),
                ..Proof::new(self, requirement)
            },
            Err(error) => unknown(error),
        }
    }
}

/// Looks for a counterexample to `claim`. Wherever data leaves the truth of a condition unknown, it
/// is taken to be the one that counts against the claim.
fn find_counterexample(
    graph: &StateGraph<'_>,
    claim: &Claim,
) -> Result<Option<Counterexample>, ProofError> {
    match claim {
        Claim::Never(condition) => Ok(refute_never(graph, condition)),
        Claim::OnceNever(first, then) => Ok(refute_once_never(graph, first, then)),
        Claim::CannotCause(role, condition) => Ok(refute_cannot_cause(graph, *role, condition)),
        Claim::CanForce(role, condition, max_ops) => {
            Ok(refute_can_force(graph, *role, condition, *max_ops)?)
        }
        Claim::Nodes(..) => Err(ProofError::NoTopology),
    }
}

/// Refutes `never CONDITION` by a state in which the condition may hold.
fn refute_never(graph: &StateGraph<'_>, condition: &Expr) -> Option<Counterexample> {
    // States are numbered in breadth-first order, so the lowest is the nearest.
    let nearest = graph.may_hold(condition).minimum()?;
    let path = graph.path_to(nearest as StateIndex);
    Some(Counterexample { path, message: "the condition holds there".to_owned() })
}

/// Refutes `once FIRST never THEN` by a path on which `then` holds at or after a state where
/// `first` holds.
fn refute_once_never(graph: &StateGraph<'_>, first: &Expr, then: &Expr) -> Option<Counterexample> {
    const START: usize = 0;
    // The search carries one of these tags along each path.
    const FIRST_HAS_NOT_HELD: usize = 0;
    const FIRST_HAS_HELD: usize = 1;
    let tag_for = |has_held| if has_held { FIRST_HAS_HELD } else { FIRST_HAS_NOT_HELD };

    let first_holds = graph.may_hold(first);
    let then_holds = graph.may_hold(then);
    let path = if first_holds[START] && then_holds[START] {
        Vec::new()
    } else {
        graph.search_with_tags(tag_for(first_holds[START]), |tag, edge, next_tags| {
            let has_held = tag == FIRST_HAS_HELD || first_holds[edge.to as usize];
            next_tags.push(tag_for(has_held));
            has_held && then_holds[edge.to as usize]
        })?
    };

    let message = "the second condition holds there, and the first has held".to_owned();
    Some(Counterexample { path, message })
}

/// Refutes `ROLE cannot cause CONDITION` by a move of the role's that may make the condition true.
fn refute_cannot_cause(
    graph: &StateGraph<'_>,
    role: RoleId,
    condition: &Expr,
) -> Option<Counterexample> {
    let must_hold = graph.must_hold(condition);
    let may_hold = graph.may_hold(condition);
    let makes_true = |edge: &StateEdge| {
        edge.from != edge.to && !must_hold[edge.from as usize] && may_hold[edge.to as usize]
    };
    let path = graph.path_through_move_of(role, makes_true)?;

    let role = &graph.policy[role].name;
    let message = format!("the last move makes the condition true, and `{role}` answers for it");
    Some(Counterexample { path, message })
}

/// Refutes `ROLE can force CONDITION` by a state from which `max_ops` ops may not be enough.
fn refute_can_force(
    graph: &StateGraph<'_>,
    role: RoleId,
    condition: &Expr,
    max_ops: u64,
) -> Result<Option<Counterexample>, ExploreError> {
    let Some(state) = graph.find_trap(role, &graph.must_hold(condition), max_ops)? else {
        return Ok(None);
    };

    let role = &graph.policy[role].name;
    let ops = if max_ops == 1 { "1 op".to_owned() } else { format!("{max_ops} ops") };
    let message = format!("from there `{role}` can't be sure to make the condition true in {ops}");
    Ok(Some(Counterexample { path: graph.path_to(state), message }))
}
