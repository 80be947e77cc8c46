//! What a role can force: a reachability game, in which the untrusted roles and the trips may make
//! any number of moves before each of its ops. It is solved backwards, one op at a time.

use fixedbitset::FixedBitSet;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::waking::Waking;
use super::{ExploreError, MoveKind, StateEdge, StateGraph, StateIndex};
use crate::engine::policy::{Mark, OpId, RoleId};

impl StateGraph<'_> {
    /// The nearest state from which `role` can't be sure to come to one of `goal` in `within` ops.
    /// An op doesn't count if a trip that it sets off could lead straight out of the goal again.
    pub fn trap(
        &self,
        role: RoleId,
        goal: &FixedBitSet,
        within: u64,
    ) -> Result<Option<StateIndex>, ExploreError> {
        let waking = Waking::new(self);
        let wins =
            |edge: &StateEdge| goal.contains(edge.to as usize) && self.settles(&waking, edge, goal);
        self.solve(role, goal, within, wins, |_| true)
    }

    /// The nearest state from which `role` can't be sure to get `op` to pass, in any number of
    /// ops. A session that aborts or has ended needs none.
    pub fn trap_for_op(&self, role: RoleId, op: OpId) -> Result<Option<StateIndex>, ExploreError> {
        let is_halted = |node: &StateIndex| {
            matches!(self.session(*node).mark(self.policy), Mark::Aborts | Mark::Final)
        };
        let mut halted = FixedBitSet::with_capacity(self.len());
        halted.extend(self.nodes().filter(is_halted).map(|node| node as usize));
        // A no-op counts only where the op itself would have left the session.
        let has_arrived = |node| {
            self.policy[op]
                .transitions
                .iter()
                .any(|it| it.to == Some(self.session(node).state_id()))
        };
        let passes = |edge: &StateEdge| {
            self.by(edge).op(self.policy) == Some(op) && (!edge.noop || has_arrived(edge.from))
        };
        // To halt the session by another op is not to get this one to pass.
        self.solve(role, &halted, u64::MAX, passes, |edge| !halted.contains(edge.to as usize))
    }

    /// `won` are the states that need no op, and `wins` tells the edges after which none is needed.
    /// Of the others, only one that `leads_on` may be a step on the way.
    fn solve(
        &self,
        role: RoleId,
        won: &FixedBitSet,
        within: u64,
        wins: impl Fn(&StateEdge) -> bool,
        leads_on: impl Fn(&StateEdge) -> bool,
    ) -> Result<Option<StateIndex>, ExploreError> {
        // In `ready` states the ops so far are enough if the role moves next, and in `safe` ones
        // even if the others move first.
        let (mut ready, mut safe) = (won.clone(), FixedBitSet::with_capacity(self.len()));
        // Each op that the role can rely on in a state, with the states that must then be safe.
        let mut plans: Vec<(StateIndex, SmallVec<[StateIndex; 2]>)> = Vec::new();
        for node in won.zeroes().filter(|_| within > 0).map(|node| node as StateIndex) {
            let (edges, first) = (self.edges(node), plans.len());
            for outcomes in edges.chunk_by(|a, b| a.by == b.by) {
                let by = self.by(&outcomes[0]);
                if !(outcomes[0].sure
                    && matches!(by.act, MoveKind::Op(..))
                    && by.roles.contains(role))
                {
                    continue;
                }
                if !outcomes.iter().all(|edge| leads_on(edge) || wins(edge)) {
                    continue;
                }
                let rest = outcomes.iter().filter(|edge| !wins(edge)).map(|edge| edge.to);
                let plan = (node, rest.collect::<SmallVec<_>>());
                if plan.1.is_empty() {
                    ready.insert(node as usize);
                    plans.truncate(first);
                    break;
                } else if within > 1 && !plan.1.contains(&node) && plans.last() != Some(&plan) {
                    plans.push(plan);
                }
            }
        }
        let (mut hostile, mut work) = (None, 0);
        for _ in 1..within {
            if plans.is_empty() {
                break;
            }
            let hostile = hostile.get_or_insert_with(|| self.hostile_to(role));
            work += plans.len() + hostile.edge_count() + self.len();
            if work > self.work {
                return Err(ExploreError::Work);
            }
            let next = cannot_leave(hostile, &ready);
            if next == safe {
                break;
            }
            safe = next;
            let works =
                |needs: &[StateIndex]| needs.iter().all(|node| safe.contains(*node as usize));
            ready.extend(plans.iter().filter(|plan| works(&plan.1)).map(|plan| plan.0 as usize));
            plans.retain(|(node, _)| !ready.contains(*node as usize));
        }
        Ok(ready.zeroes().next().map(|node| node as StateIndex))
    }

    fn hostile_to(&self, role: RoleId) -> DiGraph<(), ()> {
        let others = self
            .policy
            .roles_where(|other| other.untrusted)
            .iter()
            .filter(|other| *other != role)
            .collect();
        self.graph(|edge| {
            matches!(self.by(edge).act, MoveKind::Trip(_)) || self.by(edge).roles.meets(others)
        })
    }

    /// Whether all the trips that `edge` sets off at once stay within `goal`.
    fn settles(&self, waking: &Waking<'_>, edge: &StateEdge, goal: &FixedBitSet) -> bool {
        let first: Vec<u32> = waking.woken(edge, true).collect();
        let (mut open, mut seen) = (vec![(edge.to, first)], FxHashSet::default());
        while let Some((node, woken)) = open.pop() {
            let edges = if woken.is_empty() { Vec::new() } else { self.edges(node) };
            for fired in edges.iter().filter(|fired| woken.contains(&fired.by)) {
                if !goal.contains(fired.to as usize) {
                    return false;
                }
                let mut next: Vec<u32> =
                    woken.iter().copied().chain(waking.woken(fired, true)).collect();
                next.sort_unstable();
                next.dedup();
                if seen.insert((fired.to, next.clone())) {
                    open.push((fired.to, next));
                }
            }
        }
        true
    }
}

/// The nodes from which no path leads out of `within`.
fn cannot_leave(graph: &DiGraph<(), ()>, within: &FixedBitSet) -> FixedBitSet {
    let mut search = Dfs::empty(graph);
    search.stack.extend(within.zeroes().map(NodeIndex::new));
    let mut staying = within.clone();
    while let Some(node) = search.next(Reversed(graph)) {
        staying.remove(node.index());
    }
    staying
}
