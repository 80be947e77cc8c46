//! A system as a question sets it up: its sessions in some state, and perhaps some parts removed.

use rustc_hash::FxHashSet;

use super::{Analysis, Gate, Gates, Opening};
use crate::base::diagnostic::closest;
use crate::engine::eval::Session;
use crate::engine::policy::Policy;
use crate::topology::{Level, Node, NodeId, listed};

const MOST_OPENINGS: usize = 10;

/// The circumstances to ask about. The default is new sessions in the whole topology.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scenario {
    /// `VAR=VALUE` or `state=NAME`, for the session of every node whose policy has that var.
    pub session: Vec<String>,
    /// What to take away: a `NODE`, or the edges `FROM:TO` (also written `FROM->TO`).
    pub without: Vec<String>,
}

/// Why a question doesn't fit its system.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct QuestionError(String);

/// A system in the circumstances of a [`Scenario`].
pub struct Scene<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    question: &'a Scenario,
    /// One for each governor.
    sessions: Vec<Session>,
    removed: Vec<bool>,
    pub(super) gates: Gates,
    /// The gates with nothing removed, if anything is.
    pub(super) whole: Option<Gates>,
}

impl<'a> Analysis<'a> {
    /// Sets the system up for a question.
    ///
    /// # Errors
    /// If it names a var, a value, a node or an edge that there isn't.
    pub fn scene(&'a self, question: &'a Scenario) -> Result<Scene<'a>, QuestionError> {
        let sessions = self.sessions(&question.session)?;
        let governed = self.governors.iter().zip(&sessions);
        let of_tools: Vec<_> =
            governed.map(|(governor, now)| governor.gates([now.clone()])).collect();
        let gates = self.gates(&of_tools);
        let whole = (!question.without.is_empty()).then(|| gates.clone());
        let removed = self.removed(&question.without)?;
        let mut scene = Scene { analysis: self, question, sessions, removed, gates, whole };
        scene.gates = scene.gates_from(&of_tools);
        Ok(scene)
    }

    /// The node with this name.
    ///
    /// # Errors
    /// If there is none, with the name that may have been meant.
    pub fn node(&self, name: &str) -> Result<NodeId, QuestionError> {
        let topology = self.topology();
        topology.find(name).ok_or_else(|| {
            let names = || topology.nodes().iter().map(Node::name);
            let hint = match closest(name, names()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the topology has {}", listed(names()).unwrap_or_default()),
            };
            QuestionError(format!("no node is called `{name}`; {hint}"))
        })
    }

    fn sessions(&self, assignments: &[String]) -> Result<Vec<Session>, QuestionError> {
        let policies = || self.governors.iter().map(|governor| governor.policy);
        let mut sessions: Vec<_> = policies().map(Policy::unknown_session).collect();
        for assignment in assignments {
            let name = assignment.split('=').next().unwrap_or_default();
            let has_it = |policy: &Policy| policy.names.vars.contains_key(name);
            let is_known = policies().any(has_it);
            if sessions.is_empty() {
                let why = "no node has a session: none is an agent, or names a policy";
                return Err(QuestionError(format!("can't set `{assignment}`, since {why}")));
            }
            for (governor, session) in self.governors.iter().zip(&mut sessions) {
                if has_it(governor.policy) || !is_known {
                    (governor.policy.assign(session, assignment))
                        .map_err(|why| QuestionError(format!("in {}: {why}", governor.name())))?;
                }
            }
        }
        Ok(sessions)
    }

    /// Whether each edge is taken away.
    fn removed(&self, without: &[String]) -> Result<Vec<bool>, QuestionError> {
        let topology = self.topology();
        let (mut nodes, mut pairs) = (FxHashSet::default(), FxHashSet::default());
        for text in without {
            // A node's name may itself hold a colon, so every cut is tried.
            let cuts = text.match_indices("->").chain(text.match_indices(':'));
            let mut ends =
                cuts.map(|(at, mark)| [text[..at].trim(), text[at + mark.len()..].trim()]);
            let pair =
                ends.clone().find_map(|[from, to]| topology.find(from).zip(topology.find(to)));
            match (topology.find(text), pair) {
                (Some(node), _) => nodes.extend([node]),
                (None, Some(pair))
                    if topology.edges().iter().any(|it| (it.from, it.to) == pair) =>
                {
                    pairs.extend([pair]);
                }
                (None, Some((from, to))) => {
                    let (from, to) = (topology[from].name(), topology[to].name());
                    return Err(QuestionError(format!("no edge goes from `{from}` to `{to}`")));
                }
                (None, None) => {
                    for name in ends.next().unwrap_or([text, text]) {
                        self.node(name)?;
                    }
                }
            }
        }
        let is_removed =
            |from, to| nodes.contains(&from) || nodes.contains(&to) || pairs.contains(&(from, to));
        Ok(topology.edges().iter().map(|edge| is_removed(edge.from, edge.to)).collect())
    }
}

impl<'a> Scene<'a> {
    /// The mildest gate that each edge can be given by moves that untrusted roles make alone.
    pub(super) fn after_own_moves(&self) -> Gates {
        let governed = self.analysis.governors.iter().zip(&self.sessions);
        let of_tools = governed.map(|(governor, now)| governor.gates_after_own_moves(now, None));
        self.gates_from(&of_tools.collect::<Vec<_>>())
    }

    /// The op that gives `node` this level, and the mildest gates of its policy's tools after it.
    pub(super) fn after_kill(&self, node: NodeId, level: Level) -> Option<(&'a str, Vec<Gate>)> {
        let place = self.analysis.governor_of(node)?;
        let governor = &self.analysis.governors[place];
        let policy = governor.policy;
        let declared = self.analysis.topology()[node].kill.iter().filter(|it| it.level == level);
        let names = (declared.filter_map(|path| path.op.as_deref()))
            .chain(policy.ops.iter().map(|op| op.name.as_str()));
        let mut ops = names.filter_map(|name| policy.names.ops.get(name).copied());
        let op = ops.find(|op| policy[*op].provides.contains(&level))?;
        Some((&policy[op].name, governor.gates_after_own_moves(&self.sessions[place], Some(op))))
    }

    /// The moves that give the tools of `edges` the gates that they have `later`, once a tool.
    pub(super) fn openings(
        &self,
        edges: impl Iterator<Item = usize>,
        later: &Gates,
    ) -> Vec<Opening<'a>> {
        let mut seen = FxHashSet::default();
        let opening = |edge: usize| {
            let (place, tool) =
                self.analysis.judged_by[edge].filter(|judge| seen.insert(*judge))?;
            let (governor, now) =
                (&self.analysis.governors[place as usize], &self.sessions[place as usize]);
            let tool = governor.tools[tool as usize];
            Some(Opening { tool, moves: governor.opening(now, tool, later[edge])? })
        };
        edges
            .filter(|edge| later[*edge] < self.gates[*edge])
            .filter_map(opening)
            .take(MOST_OPENINGS)
            .collect()
    }

    pub(super) fn unless_removed(&self, edge: usize, gate: Gate) -> Gate {
        if self.removed[edge] { Gate::Closed } else { gate }
    }

    fn gates_from(&self, of_tools: &[Vec<Gate>]) -> Gates {
        let gates = self.analysis.gates(of_tools).0.into_iter().enumerate();
        Gates(gates.map(|(edge, gate)| self.unless_removed(edge, gate)).collect())
    }

    pub(super) fn assumptions(&self) -> Vec<String> {
        let Scenario { session, without } = self.question;
        let mut all = self.analysis.assumptions(&match &session[..] {
            [] => "in a new session".to_owned(),
            given => format!("with {}", given.join(", ")),
        });
        if !without.is_empty() {
            all.push(format!("These are taken away: {}.", without.join(", ")));
        }
        all
    }
}
