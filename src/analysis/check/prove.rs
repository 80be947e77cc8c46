//! Proves a policy's requirements on its state graph.

use jiff::civil::Date;
use serde::Serialize;

use super::{NodeFacts, Violation};
use crate::analysis::explore::{
    ExploreError, Limits, StateEdge, StateGraph, StateIndex, TraceStep,
};
use crate::analysis::reach::{Analysis, System};
use crate::analysis::risk::Scorer;
use crate::base::diagnostic::Position;
use crate::engine::policy::{Claim, Expr, Policy, Requirement};

/// What a check works with.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct CheckOptions<'a> {
    /// How far it may go.
    pub limits: Limits<'a>,
    /// What requirements about nodes are judged on. Without it, they are unknown.
    pub subject: Option<DatedSystem<'a>>,
}

/// A system, as it is on one day.
#[derive(Clone, Copy)]
pub struct DatedSystem<'a> {
    /// The topology, and the policies that it names.
    pub system: &'a System,
    /// What gives a node its `risk_score`.
    pub scorer: &'a Scorer,
    /// The day against which tests of kill paths are dated.
    pub today: Date,
}

/// What could be proved of a policy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proofs {
    /// The reachable combinations of the finite part, unless there are too many to count.
    pub states: Option<usize>,
    /// In the order of the source.
    pub requirements: Vec<Proof>,
}

/// What came of one requirement.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proof {
    /// The requirement's name.
    pub name: String,
    /// Only `proved` passes.
    pub status: ProofStatus,
    /// Where it stands.
    #[serde(flatten)]
    pub position: Position,
    /// What goes wrong at the end of the trace, or why nothing is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A shortest sequence of moves, from a new session, that refutes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Vec<TraceStep>>,
    /// How nodes break it, if it is about nodes. In a vast topology, only the first of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<Violation>,
    /// Whether it holds only because nothing meets one of its conditions. That is a slip of its
    /// author's, so it is never said of a built-in requirement. Of one that is not about nodes,
    /// only [`Policy::check`] finds it out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub vacuous: bool,
}

/// Whether a requirement holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    /// It holds, whatever the data.
    Proved,
    /// There is a counterexample.
    Refuted,
    /// A limit was passed, or there is no topology to judge it on.
    Unknown,
}

impl Proof {
    /// Proved, until something is found against it.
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

    /// Whether it is proved, and is not vacuous.
    pub fn passes(&self) -> bool {
        self.status == ProofStatus::Proved && !self.vacuous
    }
}

impl Proofs {
    /// Whether every requirement is proved.
    pub fn all_proved(&self) -> bool {
        self.requirements.iter().all(Proof::passes)
    }
}

impl Policy {
    /// Proves or refutes each requirement.
    ///
    /// ```
    /// let policy = opgate::Policy::built_in("std/control")?;
    /// assert!(policy.prove(&opgate::check::Options::default()).all_proved());
    /// # Ok::<(), opgate::Diagnostics>(())
    /// ```
    pub fn prove(&self, options: &CheckOptions<'_>) -> Proofs {
        self.prove_on(StateGraph::new(self, options.limits).as_ref().map_err(|why| *why), options)
    }

    pub(super) fn prove_on(
        &self,
        graph: Result<&StateGraph<'_>, ExploreError>,
        options: &CheckOptions<'_>,
    ) -> Proofs {
        let is_about_nodes = |it: &Requirement| matches!(it.claim, Claim::Nodes(..));
        let subject = options.subject.filter(|_| self.requirements.iter().any(is_about_nodes));
        let max_states = options.limits.max_states;
        let analysis = subject.map(|it| Analysis::new(it.system, self).with_max_states(max_states));
        let survey = (analysis.as_ref().zip(subject))
            .map(|(analysis, subject)| NodeFacts::new(analysis, subject.scorer, subject.today));
        let prove = |requirement: &Requirement| {
            if let Some(proof) = survey.as_ref().and_then(|it| it.requirement(self, requirement)) {
                return proof;
            }
            let found = graph
                .map_err(|why| why.to_string())
                .and_then(|graph| counterexample(graph, &requirement.claim));
            let (status, message, trace) = match found {
                Ok(None) => (ProofStatus::Proved, None, None),
                Ok(Some((path, message))) => (
                    ProofStatus::Refuted,
                    Some(message),
                    graph.ok().map(|graph| graph.trace(&path)),
                ),
                Err(why) => (ProofStatus::Unknown, Some(why), None),
            };
            Proof { status, message, trace, ..Proof::new(self, requirement) }
        };
        Proofs {
            states: graph.ok().map(StateGraph::len),
            requirements: self.requirements.iter().map(prove).collect(),
        }
    }
}

/// A shortest path that refutes `claim`, and what is wrong at its end. A condition whose truth is
/// not known counts against the claim.
fn counterexample(
    graph: &StateGraph<'_>,
    claim: &Claim,
) -> Result<Option<(Vec<StateEdge>, String)>, String> {
    let policy = graph.policy;
    Ok(match claim {
        Claim::Never(condition) => {
            let nearest = graph.may_hold(condition).minimum();
            nearest.map(|node| {
                (graph.path(node as StateIndex), "the condition holds there".to_owned())
            })
        }
        Claim::OnceNever(first, then) => once_then(graph, first, then).map(|path| {
            (path, "the second condition holds there, and the first has held".to_owned())
        }),
        Claim::CannotCause(role, condition) => {
            let (before, after) = (graph.must_hold(condition), graph.may_hold(condition));
            let causes = |edge: &StateEdge| {
                edge.from != edge.to && !before[edge.from as usize] && after[edge.to as usize]
            };
            let message = format!(
                "the last move makes the condition true, and `{}` answers for it",
                policy[*role].name
            );
            graph.path_through_move_of(*role, causes).map(|path| (path, message))
        }
        Claim::CanForce(role, condition, within) => {
            let ops = if *within == 1 { "1 op".to_owned() } else { format!("{within} ops") };
            let message = format!(
                "from there `{}` can't be sure to make the condition true in {ops}",
                policy[*role].name
            );
            graph
                .trap(*role, &graph.must_hold(condition), *within)
                .map_err(|why| why.to_string())?
                .map(|node| (graph.path(node), message))
        }
        Claim::Nodes(..) => return Err("it is about nodes, and no topology is given".to_owned()),
    })
}

fn once_then(graph: &StateGraph<'_>, first: &Expr, then: &Expr) -> Option<Vec<StateEdge>> {
    let (first, then) = (graph.may_hold(first), graph.may_hold(then));
    if first[0] && then[0] {
        return Some(Vec::new());
    }
    graph.search(usize::from(first[0]), |has_held, edge, next| {
        let has_held = has_held == 1 || first[edge.to as usize];
        next.push(usize::from(has_held));
        has_held && then[edge.to as usize]
    })
}
