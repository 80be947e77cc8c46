//! The lint `blockable-kill`. A *kill op* is an op that `provides` a kill level, such as `isolate`.
//!
//! A kill op is *available* in a node of the state graph if a trusted role may get it to pass
//! there, or has no need to. The lint looks for a move of an untrusted role that leads from such a
//! node to one where the op is not available.

use fixedbitset::FixedBitSet;

use super::context::describe_path;
use super::{Lint, LintContext, LintFinding};
use crate::analysis::explore::{MoveKind, StateEdge, StateGraph, StateIndex};
use crate::base::diagnostic::Severity;
use crate::engine::policy::{OpId, RoleSet};

pub(super) const LINT: Lint = Lint {
    code: "blockable-kill",
    severity: Severity::Warning,
    summary: "An untrusted role can block an op that `provides` a kill level",
    explanation: "\
An untrusted role has an op or a call after which the kill path is refused to every trusted role,
and none of them can be sure to open it again. The finding shows the moves. A session that aborts or
has ended needs no kill path.

A refusal that depends on data is not reported. `require ROLE can force …` catches that too.",
    example: "\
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
    fix: ("begin { needs report", "begin { needs control"),
    find,
};

fn find(context: &LintContext<'_>) -> Vec<LintFinding> {
    let policy = context.policy;
    let Some(graph) = context.graph else { return Vec::new() };
    let untrusted = policy.roles_where(|role| role.untrusted);
    let ops = (0..policy.ops.len() as u32).map(OpId);
    let kill_ops: Vec<OpId> = ops.filter(|op| !policy[*op].provides.is_empty()).collect();
    if untrusted.is_empty() || kill_ops.is_empty() {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for (&op, available) in kill_ops.iter().zip(nodes_where_available(context, graph, &kill_ops)) {
        let Some(path) = find_blocking_path(graph, &available, untrusted) else { continue };

        // The block does no harm if some trusted role can always force the op through after all.
        let mut trusted_senders = policy.senders(op).filter(|role| !untrusted.contains(*role));
        if trusted_senders.all(|role| matches!(graph.find_trap_for_op(role, op), Ok(Some(_)))) {
            findings.extend(describe_block(context, graph, op, &path, untrusted));
        }
    }
    findings
}

/// Returns, for each of `kill_ops`, the nodes in which it is available. `kill_ops` is sorted.
fn nodes_where_available(
    context: &LintContext<'_>,
    graph: &StateGraph<'_>,
    kill_ops: &[OpId],
) -> Vec<FixedBitSet> {
    let policy = context.policy;
    let trusted = policy.roles_where(|role| !role.untrusted);
    let halted = context.nodes_with_state(|state| policy[state].mark.is_halted());

    let mut available = vec![halted.clone(); kill_ops.len()];
    for node in halted.zeroes() {
        let state = context.node_states()[node];
        for edge in graph.edges(node as StateIndex) {
            let edge_move = graph.move_of(&edge);
            let MoveKind::Op(op, _) = edge_move.kind else { continue };
            let Ok(index) = kill_ops.binary_search(&op) else { continue };

            // A no-op counts only in a state to which the op itself would have led.
            let has_effect = !edge.noop || policy[op].target_states().any(|target| target == state);
            if edge_move.roles.intersects(trusted) && has_effect {
                available[index].insert(node);
            }
        }
    }
    available
}

/// Finds a shortest path on which an untrusted move leads out of `available`, either by itself or
/// through trips that are then sure to fire.
fn find_blocking_path(
    graph: &StateGraph<'_>,
    available: &FixedBitSet,
    untrusted: RoleSet,
) -> Option<Vec<StateEdge>> {
    // The search carries one of these tags along each path. The second says that the path ends in
    // an untrusted move, followed only by trips that the move set off.
    const ANY_PATH: usize = 0;
    const AFTER_UNTRUSTED_MOVE: usize = 1;

    if available.is_full() {
        return None;
    }
    graph.search_with_tags(ANY_PATH, |tag, edge, next_tags| {
        next_tags.push(ANY_PATH);

        let edge_move = graph.move_of(edge);
        let is_caused_by_untrusted = match edge_move.kind {
            MoveKind::Trip(_) => tag == AFTER_UNTRUSTED_MOVE && edge.is_certain,
            // A trip that was due already is not this move's doing.
            _ => edge_move.roles.intersects(untrusted) && !is_preempted_by_trip(graph, edge),
        };
        if !is_caused_by_untrusted || edge.from == edge.to || !available[edge.from as usize] {
            return false;
        }

        next_tags.push(AFTER_UNTRUSTED_MOVE);
        !available[edge.to as usize]
    })
}

/// Tells whether `edge` leaves a node from which a trip is sure to lead away in any case.
fn is_preempted_by_trip(graph: &StateGraph<'_>, edge: &StateEdge) -> bool {
    if edge.from == edge.to || graph.policy.trips.is_empty() {
        return false;
    }
    graph.edges(edge.from).iter().any(|other| {
        other.is_certain
            && other.from != other.to
            && matches!(graph.move_of(other).kind, MoveKind::Trip(_))
    })
}

/// Words the finding. Returns `None` if all that is involved lies in built-in files.
fn describe_block(
    context: &LintContext<'_>,
    graph: &StateGraph<'_>,
    kill_op: OpId,
    path: &[StateEdge],
    untrusted: RoleSet,
) -> Option<LintFinding> {
    let policy = context.policy;
    let op = &policy[kill_op];

    let mut moves_from_last = path.iter().rev().map(|edge| graph.move_of(edge));
    let blocking_move = moves_from_last.find(|candidate| {
        !matches!(candidate.kind, MoveKind::Trip(_)) && candidate.roles.intersects(untrusted)
    })?;
    let role = &policy[blocking_move.roles.iter().find(|role| untrusted.contains(*role))?];

    let mut spans = vec![op.span];
    spans.extend(op.rules.iter().map(|rule| policy[*rule].span));
    spans.extend(blocking_move.op(policy).map(|blocking_op| policy[blocking_op].span));
    spans.push(role.span);
    let span = context.first_editable(spans)?;

    let level = op.provides.first()?.name();
    let message = format!(
        "the untrusted role `{}` can block `{}`, which provides `{level}`",
        role.name, op.name
    );
    let help = format!("it is refused after {}", describe_path(graph, path));
    Some(LintFinding::new(span, message, help))
}
