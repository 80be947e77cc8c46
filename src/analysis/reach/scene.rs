//! A system as a [`Scenario`] sets it up: its sessions in some state, and some parts removed.
//!
//! A *move* is an op, a call or a trip that changes a session. A session's *own moves* are those
//! that need no trusted role, so that an agent can make them without an operator's help.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::analysis::Analysis;
use super::gates::{Gate, Gates};
use super::scenario::{Removal, RemovalTarget, Scenario, ScenarioError, SettingValue, VarSetting};
use crate::analysis::explore::TraceStep;
use crate::engine::eval::Session;
use crate::engine::policy::Policy;
use crate::engine::wire::InvalidSession;
use crate::topology::{KillLevel, NodeId};

/// The most tools for which one answer shows the moves that open them.
const MAX_TOOL_OPENINGS: usize = 10;

/// A system in the circumstances of a [`Scenario`], ready for questions about reach.
pub struct Scene<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    scenario: Scenario,
    /// One session for each of the analysis's policies, in the same order.
    sessions: Vec<Session>,
    /// Whether each edge is taken away.
    is_removed: Vec<bool>,
    /// The gate of each edge. A removed edge is closed.
    pub(super) gates: Gates,
    /// The gates with nothing removed, if the scenario removes anything.
    pub(super) gates_before_removal: Option<Gates>,
}

/// How an agent can open a tool by itself.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolOpening<'a> {
    /// The name of the tool.
    pub tool: &'a str,
    /// The fewest moves that open it.
    pub moves: Vec<TraceStep>,
}

impl<'a> Analysis<'a> {
    /// Sets the system up in the circumstances of `scenario`.
    ///
    /// # Errors
    /// Fails if the scenario names a var, a value, a node or an edge that doesn't exist.
    pub fn scene(&'a self, scenario: &Scenario) -> Result<Scene<'a>, ScenarioError> {
        let sessions = self.sessions_with(&scenario.session)?;
        let is_removed = self.removed_edges(&scenario.without)?;

        let mut tool_gates = Vec::new();
        for (policy, session) in self.policies.iter().zip(&sessions) {
            tool_gates.push(policy.mildest_gates([session.clone()]));
        }
        let mut gates = self.edge_gates(&tool_gates);
        let gates_before_removal =
            if scenario.without.is_empty() { None } else { Some(gates.clone()) };
        close_removed_edges(&mut gates, &is_removed);

        let scenario = scenario.clone();
        Ok(Scene { analysis: self, scenario, sessions, is_removed, gates, gates_before_removal })
    }

    /// The name of the first policy that a setting of the var `name` is applied to.
    pub(crate) fn policy_name_for_var(&self, name: &str) -> Option<&'a str> {
        let declaring = self.policies.iter().find(|gates| gates.has_var(name));
        Some(declaring.or(self.policies.first())?.policy_name())
    }

    /// Makes a new session for each policy, and applies `settings` to them.
    fn sessions_with(&self, settings: &[VarSetting]) -> Result<Vec<Session>, ScenarioError> {
        let mut sessions: Vec<_> =
            self.policies.iter().map(|gates| gates.policy.unknown_session()).collect();

        for setting in settings {
            if sessions.is_empty() {
                return Err(ScenarioError::NoSessions { setting: setting.to_string() });
            }

            // If no policy has the var, the first is asked anyway, for its error and suggestion.
            let is_declared = self.policies.iter().any(|gates| gates.has_var(&setting.name));
            for (gates, session) in self.policies.iter().zip(&mut sessions) {
                if is_declared && !gates.has_var(&setting.name) {
                    continue;
                }
                apply_setting(gates.policy, session, setting).map_err(|source| {
                    ScenarioError::InvalidSetting { policy: gates.policy_name().to_owned(), source }
                })?;
            }
        }
        Ok(sessions)
    }

    /// Says for each edge whether `removals` take it away.
    fn removed_edges(&self, removals: &[Removal]) -> Result<Vec<bool>, ScenarioError> {
        let edges = self.topology().edges();
        let mut removed_nodes = FxHashSet::default();
        let mut removed_pairs = FxHashSet::default();
        for removal in removals {
            match &removal.target {
                RemovalTarget::Node(name) => {
                    removed_nodes.insert(self.node(name)?);
                }
                RemovalTarget::Edges { from, to } => {
                    let pair = (self.node(from)?, self.node(to)?);
                    if !edges.iter().any(|edge| (edge.from, edge.to) == pair) {
                        return Err(ScenarioError::NoSuchEdge {
                            from: from.clone(),
                            to: to.clone(),
                        });
                    }
                    removed_pairs.insert(pair);
                }
            }
        }

        let is_removed = edges.iter().map(|edge| {
            removed_nodes.contains(&edge.from)
                || removed_nodes.contains(&edge.to)
                || removed_pairs.contains(&(edge.from, edge.to))
        });
        Ok(is_removed.collect())
    }
}

impl<'a> Scene<'a> {
    /// The mildest gate that the sessions' own moves can give each edge.
    pub(super) fn gates_after_own_moves(&self) -> Gates {
        let mut tool_gates = Vec::new();
        for (policy, session) in self.analysis.policies.iter().zip(&self.sessions) {
            tool_gates.push(policy.gates_after_own_moves(session, None));
        }

        let mut gates = self.analysis.edge_gates(&tool_gates);
        close_removed_edges(&mut gates, &self.is_removed);
        gates
    }

    /// Finds an op of the policy of `node` that provides `level`. Returns the op's name, and the
    /// mildest gates that the policy's tools can have after the op.
    pub(super) fn gates_after_kill(
        &self,
        node: NodeId,
        level: KillLevel,
    ) -> Option<(&'a str, Vec<Gate>)> {
        let policy_index = self.analysis.policy_index_of(node)?;
        let policy_gates = &self.analysis.policies[policy_index];
        let policy = policy_gates.policy;

        // The op that the node declares as its kill path is preferred to the policy's other ops.
        let kill_paths = self.analysis.topology()[node].kill.iter();
        let declared_ops =
            kill_paths.filter(|path| path.level == level).filter_map(|path| path.op.as_deref());
        let all_ops = policy.ops.iter().map(|op| op.name.as_str());
        let op = declared_ops
            .chain(all_ops)
            .filter_map(|name| policy.names.ops.get(name).copied())
            .find(|&op| policy[op].provides.contains(&level))?;

        let gates = policy_gates.gates_after_own_moves(&self.sessions[policy_index], Some(op));
        Some((&policy[op].name, gates))
    }

    /// Finds the own moves that give `edges` the milder gates that they have in `later_gates`. Each
    /// tool is listed once.
    pub(super) fn tool_openings(
        &self,
        edges: impl Iterator<Item = usize>,
        later_gates: &Gates,
    ) -> Vec<ToolOpening<'a>> {
        let mut openings = Vec::new();
        let mut seen_tools = FxHashSet::default();
        for edge in edges.filter(|&edge| later_gates[edge] < self.gates[edge]) {
            let Some(edge_tool) = self.analysis.edge_tools[edge] else { continue };
            if !seen_tools.insert(edge_tool) {
                continue;
            }

            let policy = &self.analysis.policies[edge_tool.policy as usize];
            let session = &self.sessions[edge_tool.policy as usize];
            let tool = policy.tools[edge_tool.tool as usize];
            if let Some(moves) = policy.moves_that_open(session, tool, later_gates[edge]) {
                openings.push(ToolOpening { tool, moves });
            }
            if openings.len() == MAX_TOOL_OPENINGS {
                break;
            }
        }
        openings
    }

    /// Whether the scenario takes away the edge with this index.
    pub(super) fn is_removed(&self, edge: usize) -> bool {
        self.is_removed[edge]
    }

    /// What an answer in this scene takes for granted.
    pub(super) fn assumptions(&self) -> Vec<String> {
        let Scenario { session: settings, without: removals } = &self.scenario;
        let when = if settings.is_empty() {
            "in a new session".to_owned()
        } else {
            format!("with {}", join_with_commas(settings))
        };

        let mut assumptions = self.analysis.assumptions(&when);
        if !removals.is_empty() {
            assumptions.push(format!("These are taken away: {}.", join_with_commas(removals)));
        }
        assumptions
    }
}

fn apply_setting(
    policy: &Policy,
    session: &mut Session,
    setting: &VarSetting,
) -> Result<(), InvalidSession> {
    let name = &setting.name;
    match &setting.value {
        SettingValue::Json(json) => policy.carry_var(session, name, json),
        SettingValue::Text(text) => policy.assign_text(session, name, text).map(drop),
    }
}

fn close_removed_edges(gates: &mut Gates, is_removed: &[bool]) {
    for (gate, &is_removed) in gates.0.iter_mut().zip(is_removed) {
        if is_removed {
            *gate = Gate::Closed;
        }
    }
}

fn join_with_commas(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
