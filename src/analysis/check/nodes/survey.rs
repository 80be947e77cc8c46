//! The facts about each node that requirements and audits read, each worked out at most once.

use std::cell::{OnceCell, RefCell};

use jiff::civil::Date;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::KillPathFinding;
use crate::analysis::reach::{Analysis, Gates};
use crate::analysis::risk::{Dependencies, Profile, Scorer};
use crate::base::value::Value;
use crate::engine::eval::{ConcreteOracle, EvalScope};
use crate::engine::policy::{Expr, Read};
use crate::topology::{Level, NodeId};

/// The place of `risk_score` among [`node_fields`](crate::engine::policy::node_fields).
const RISK_SCORE: Read = Read::Argument(5);

/// A system as it is on one day, with every session in whichever state allows most.
pub(crate) struct NodeFacts<'a, 's> {
    pub analysis: &'s Analysis<'a>,
    pub scorer: &'s Scorer,
    pub gates: Gates,
    today: Date,
    /// How many nodes each node reaches, and how many external ones.
    counts: OnceCell<[Vec<u32>; 2]>,
    /// Each node with a `via` of its own that it can change, in order.
    pub(super) changes: OnceCell<Vec<(NodeId, NodeId)>>,
    /// By governor, op and level.
    pub(super) rulings: RefCell<FxHashMap<(usize, &'a str, Level), KillPathFinding<'a>>>,
}

impl<'a, 's> NodeFacts<'a, 's> {
    pub fn new(analysis: &'s Analysis<'a>, scorer: &'s Scorer, today: Date) -> Self {
        Self {
            analysis,
            scorer,
            gates: analysis.widest_gates(),
            today,
            counts: OnceCell::new(),
            changes: OnceCell::new(),
            rulings: RefCell::default(),
        }
    }

    /// What `node` reaches, in counts alone.
    pub fn dependencies(&self, node: NodeId) -> Dependencies<'static> {
        let counts = self.counts.get_or_init(|| {
            let topology = self.analysis.topology();
            let condensed = self.analysis.graph.condense(&self.gates);
            [
                condensed.count_reached(|_| true),
                condensed.count_reached(|node| topology[node].external),
            ]
        });
        let [count, external] = counts.each_ref().map(|counts| counts[node.index()] as usize);
        Dependencies { count, external, ..Dependencies::default() }
    }

    pub fn profile(&self, node: NodeId) -> Profile<'a> {
        let node = &self.analysis.topology()[node];
        let limits = node.limits.iter().filter(|(_, value)| match value {
            Json::Null | Json::Bool(false) => false,
            Json::String(text) => self.scorer.is_limit(text),
            _ => true,
        });
        let permissions = node.permissions.iter().map(String::as_str);
        self.scorer.profile(permissions, limits.map(|(key, _)| key.as_str()))
    }

    pub fn days_since(&self, day: Date) -> u32 {
        (self.today.duration_since(day).as_hours() / 24).try_into().unwrap_or(0)
    }

    /// Whether each node meets `condition`.
    pub(super) fn matching(&self, condition: &Expr) -> Result<Vec<bool>, String> {
        let topology = self.analysis.topology();
        let needs_score = condition.reads(|read| read == RISK_SCORE);
        let texts = |texts: &[String]| match texts {
            [] => Value::empty_list(),
            texts => Value::texts(texts),
        };
        let meets = |id: NodeId| {
            let node = &topology[id];
            let score = || self.scorer.risk_score(&self.profile(id), &self.dependencies(id));
            let fields = [
                Value::text(node.name()),
                Value::Enum(node.kind as u32),
                texts(&node.tags),
                Value::Bool(node.external),
                texts(&node.permissions),
                Value::Int(needs_score.then(score).unwrap_or_default().into()),
            ];
            (EvalScope::of_arguments(&fields, &ConcreteOracle::default()).holds(condition))
                .map_err(|_| format!("a condition can't be worked out for {}", node.name()))
        };
        topology.ids().map(meets).collect()
    }
}
