//! `blockable-kill`.

use fixedbitset::FixedBitSet;

use super::context::tell;
use super::{Context, Finding, Lint};
use crate::analysis::explore::{MoveKind, StateEdge, StateGraph};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{Mark, OpId, RoleSet};

pub(super) const LINT: Lint = Lint {
    code: "blockable-kill",
    severity: Severity::Warning,
    summary: "An untrusted role can block an op that `provides` a kill level",
    explanation: "\
An untrusted role has an op or a call after which the kill path is refused to every trusted role,
and none of them can be sure to open it again. The finding shows the moves. A session that aborts or
has ended needs no kill path.

A refusal that depends on data is not reported. `require ROLE can force …` catches that too.",
    fires: "\
reason BUSY \"the agent is in the middle of something\"
role operator can control
role agent can report untrusted
var busy: bool = false
var isolated: bool = false
op begin { needs report  from running  set busy = true }
op isolate {
  needs control
  from running
  refuse BUSY when busy
  set isolated = true
  provides isolate
}",
    mend: ("begin { needs report", "begin { needs control"),
    find,
};

fn find(context: &Context<'_>) -> Vec<Finding> {
    let policy = context.policy;
    let untrusted = policy.roles_where(|role| role.untrusted);
    let Some(graph) = context.graph.filter(|_| !untrusted.is_empty()) else { return Vec::new() };
    let kills =
        (0..policy.ops.len() as u32).map(OpId).filter(|op| !policy[*op].provides.is_empty());
    let report = |(op, open): (OpId, FixedBitSet)| {
        let path = closing(graph, &open, untrusted)?;
        let mut trusted = policy.senders(op).filter(|role| !untrusted.contains(*role));
        if !trusted.all(|role| matches!(graph.trap_for_op(role, op), Ok(Some(_)))) {
            return None;
        }
        let by = path.iter().rev().map(|edge| graph.by(edge));
        let by = by
            .filter(|by| !matches!(by.act, MoveKind::Trip(_)))
            .find(|by| by.roles.meets(untrusted))?;
        let role = &policy[by.roles.iter().find(|role| untrusted.contains(*role))?];
        let rules = policy[op].rules.iter().map(|rule| policy[*rule].span);
        let blocker = by.op(policy).map(|op| policy[op].span);
        let span = context.first_own(
            [policy[op].span].into_iter().chain(rules).chain(blocker).chain([role.span]),
        )?;
        let level = policy[op].provides.first()?.name();
        let message = format!(
            "the untrusted role `{}` can block `{}`, which provides `{level}`",
            role.name, policy[op].name
        );
        Some(Finding::new(span, message, format!("it is refused after {}", tell(graph, &path))))
    };
    where_open(context, graph, kills.collect()).into_iter().filter_map(report).collect()
}

/// For each op, the states in which a trusted role may get it to pass, or has no need to.
fn where_open(
    context: &Context<'_>,
    graph: &StateGraph<'_>,
    ops: Vec<OpId>,
) -> Vec<(OpId, FixedBitSet)> {
    let policy = context.policy;
    let trusted = policy.roles_where(|role| !role.untrusted);
    let halted = context.nodes_in(|state| matches!(policy[state].mark, Mark::Aborts | Mark::Final));
    let mut open = vec![halted.clone(); ops.len()];
    for node in halted.zeroes().take_while(|_| !ops.is_empty()) {
        for edge in graph.edges(node as u32) {
            let by = graph.by(&edge);
            let MoveKind::Op(op, _) = by.act else { continue };
            let Ok(place) = ops.binary_search(&op) else { continue };
            // A no-op counts only where the op itself would have left the session.
            let has_arrived =
                || policy[op].transitions.iter().any(|it| it.to == Some(context.states()[node]));
            if by.roles.meets(trusted) && (!edge.noop || has_arrived()) {
                open[place].insert(node);
            }
        }
    }
    ops.into_iter().zip(open).collect()
}

/// A shortest path on which an untrusted move leads out of `open`, itself or by trips that are sure.
fn closing(
    graph: &StateGraph<'_>,
    open: &FixedBitSet,
    untrusted: RoleSet,
) -> Option<Vec<StateEdge>> {
    const ANY: usize = 0;
    const AFTER_UNTRUSTED: usize = 1;
    if open.is_full() {
        return None;
    }
    graph.search(ANY, |tag, edge, next| {
        let by = graph.by(edge);
        let is_theirs = match by.act {
            MoveKind::Trip(_) => tag == AFTER_UNTRUSTED && edge.sure,
            // A trip that was due already is not this move's doing.
            _ => by.roles.meets(untrusted) && !has_sure_trip(graph, edge),
        };
        let counts = is_theirs && edge.from != edge.to && open[edge.from as usize];
        next.push(ANY);
        next.extend(counts.then_some(AFTER_UNTRUSTED));
        counts && !open[edge.to as usize]
    })
}

fn has_sure_trip(graph: &StateGraph<'_>, edge: &StateEdge) -> bool {
    let fires = |it: &StateEdge| {
        it.sure && it.from != it.to && matches!(graph.by(it).act, MoveKind::Trip(_))
    };
    edge.from != edge.to
        && !graph.policy.trips.is_empty()
        && graph.edges(edge.from).iter().any(fires)
}
