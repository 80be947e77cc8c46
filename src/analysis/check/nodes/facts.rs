//! The facts about each node that requirements and audits read.
//!
//! The costly facts are worked out for all nodes together, when the first of them is asked for.

use std::cell::{OnceCell, RefCell};

use jiff::civil::Date;
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::kill_paths::{KillOpKey, KillPathFinding};
use crate::analysis::reach::{Analysis, Gates};
use crate::analysis::risk::{DependencySummary, Scorer, ServiceProfile};
use crate::topology::NodeId;

/// A system as it is on one day, with each edge at the mildest gate that any state gives it.
pub(crate) struct NodeFacts<'a, 's> {
    pub analysis: &'s Analysis<'a>,
    pub scorer: &'s Scorer,
    /// The mildest gate of each edge.
    pub gates: Gates,
    today: Date,
    reach_counts: OnceCell<ReachCounts>,
    /// Each pair of a node and a `via` of its kill paths that the node can change, sorted.
    tamperable_vias: OnceCell<Vec<(NodeId, NodeId)>>,
    /// The kill ops that have been judged. Many nodes share one policy, and so one finding.
    pub(super) op_findings: RefCell<FxHashMap<KillOpKey<'a>, KillPathFinding<'a>>>,
}

/// How many nodes each node reaches, by [`NodeId::index`].
struct ReachCounts {
    all: Vec<u32>,
    external: Vec<u32>,
}

impl<'a, 's> NodeFacts<'a, 's> {
    pub fn new(analysis: &'s Analysis<'a>, scorer: &'s Scorer, today: Date) -> Self {
        Self {
            analysis,
            scorer,
            gates: analysis.widest_gates(),
            today,
            reach_counts: OnceCell::new(),
            tamperable_vias: OnceCell::new(),
            op_findings: RefCell::default(),
        }
    }

    /// How many nodes `node` reaches, and how many external ones. The lists of names are empty.
    pub fn dependencies(&self, node: NodeId) -> DependencySummary<'static> {
        let counts = self.reach_counts.get_or_init(|| {
            let topology = self.analysis.topology();
            let condensed = self.analysis.graph.condense(&self.gates);
            ReachCounts {
                all: condensed.count_reached(|_| true),
                external: condensed.count_reached(|node| topology[node].external),
            }
        });
        DependencySummary {
            count: counts.all[node.index()] as usize,
            external_count: counts.external[node.index()] as usize,
            ..DependencySummary::default()
        }
    }

    /// The permissions and resource limits of `node`, in the form that the scorer takes.
    pub fn profile(&self, node: NodeId) -> ServiceProfile<'a> {
        let node = &self.analysis.topology()[node];
        // A limit whose value says that there is none, such as `false`, does not count.
        let real_limits = node.limits.iter().filter(|(_, value)| match value {
            Json::Null | Json::Bool(false) => false,
            Json::String(text) => self.scorer.is_real_limit(text),
            _ => true,
        });
        let permissions = node.permissions.iter().map(String::as_str);
        self.scorer.service_profile(permissions, real_limits.map(|(name, _)| name.as_str()))
    }

    /// The number of days from `day` to today, or 0 for a day in the future.
    pub fn days_since(&self, day: Date) -> u32 {
        (self.today.duration_since(day).as_hours() / 24).try_into().unwrap_or(0)
    }

    /// Whether `node` can write or influence `via`. One of the node's kill paths must go via it.
    pub(super) fn can_tamper_with(&self, node: NodeId, via: NodeId) -> bool {
        let tamperable = self.tamperable_vias.get_or_init(|| {
            let topology = self.analysis.topology();
            let mut pairs = Vec::new();
            for id in topology.ids() {
                pairs.extend(topology[id].kill.iter().filter_map(|path| Some((id, path.via?))));
            }
            self.analysis.graph.condense(&self.gates).pairs_that_can_change(&pairs)
        });
        node == via || tamperable.binary_search(&(node, via)).is_ok()
    }
}
