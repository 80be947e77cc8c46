//! What the lints share.

use std::cell::OnceCell;

use fixedbitset::FixedBitSet;

use super::allow::Allows;
use super::conditions::Conditions;
use super::rules::Rules;
use crate::analysis::check::Proofs;
use crate::analysis::explore::{StateEdge, StateGraph};
use crate::base::diagnostic::Span;
use crate::base::value::Value;
use crate::engine::policy::{Comparison, Expr, Policy, Read, StateId, VarId};

pub(super) struct Context<'a> {
    pub policy: &'a Policy,
    /// `None` if it is too large to build.
    pub graph: Option<&'a StateGraph<'a>>,
    pub proofs: &'a Proofs,
    pub logic: Conditions<'a>,
    pub allows: Allows,
    rules: OnceCell<Rules>,
    states: OnceCell<Vec<StateId>>,
}

impl<'a> Context<'a> {
    pub fn new(policy: &'a Policy, graph: Option<&'a StateGraph<'a>>, proofs: &'a Proofs) -> Self {
        Self {
            policy,
            graph,
            proofs,
            logic: Conditions::new(policy, graph),
            allows: Allows::read(policy),
            rules: OnceCell::new(),
            states: OnceCell::new(),
        }
    }

    pub fn rules(&self) -> &Rules {
        self.rules.get_or_init(|| Rules::new(self.policy, &self.logic))
    }

    /// The lifecycle state of each node of the graph, found a bit of its number at a time.
    pub fn states(&self) -> &[StateId] {
        self.states.get_or_init(|| {
            let Some(graph) = self.graph else { return Vec::new() };
            let (count, mut states) =
                (self.policy.states.len() as u32, vec![StateId(0); graph.len()]);
            for bit in (0..count.next_power_of_two().ilog2()).map(|place| 1 << place) {
                let is = |n| Expr::Test(Read::Var(VarId::STATE), Comparison::Equal, Value::Enum(n));
                let has_bit = Expr::Or((0..count).filter(|n| n & bit != 0).map(is).collect());
                graph.may_hold(&has_bit).ones().for_each(|node| states[node].0 |= bit);
            }
            states
        })
    }

    /// The nodes whose lifecycle state meets `test`.
    pub fn nodes_in(&self, test: impl Fn(StateId) -> bool) -> FixedBitSet {
        let mut nodes = FixedBitSet::with_capacity(self.states().len());
        nodes.extend((0..self.states().len()).filter(|node| test(self.states()[*node])));
        nodes
    }

    /// The first of `spans` that the author can change.
    pub fn first_own(&self, spans: impl IntoIterator<Item = Span>) -> Option<Span> {
        spans.into_iter().find(|span| self.policy.is_own(*span))
    }
}

/// A path from a new session, in one line.
pub(super) fn tell(graph: &StateGraph<'_>, path: &[StateEdge]) -> String {
    let steps = graph.trace(path).into_iter().map(|step| match (step.trip, step.op, step.tool) {
        (Some(trip), ..) => format!("`{trip}` trips"),
        (_, Some(op), _) => format!("`{}` sends `{op}`", step.role),
        (.., tool) => format!("`{}` calls `{}`", step.role, tool.unwrap_or_default()),
    });
    steps.collect::<Vec<_>>().join(", then ")
}
