//! Lists the moves of a policy: the ops, trips and calls that can happen to a session.
//!
//! There are endlessly many real requests, so each move stands for all those that differ only in
//! their data, or in a sender that the policy can't tell from another.

use super::layout::{PackedState, StateLayout};
use crate::engine::eval::{Arguments, Request, ToolCall, argument_combinations};
use crate::engine::policy::{Expr, ExprInput, OpId, Policy, RoleSet, Rule, ToolId, TripId, VarId};

/// Something that can happen to a session.
#[derive(Debug)]
pub(crate) struct Move {
    pub kind: MoveKind,
    /// The roles that can make the move. A trip is listed under the untrusted roles. A trusted role
    /// can also set one off, which [`trip_dependencies`](super::trip_dependencies) works out.
    pub roles: RoleSet,
    /// The bits of a state on which the move's outcomes depend.
    pub(super) read_bits: PackedState,
}

/// What a move does.
#[derive(Debug)]
pub(crate) enum MoveKind {
    /// An op, with values for its `bool` and enum arguments. The others are absent or unknown.
    Op(OpId, Arguments),
    Trip(TripId),
    /// A call, whose arguments are like those of an op.
    Call(Box<Request>),
}

impl Move {
    /// The op that the move sends, whether a role or a trip sends it.
    pub fn op(&self, policy: &Policy) -> Option<OpId> {
        match self.kind {
            MoveKind::Op(op, _) => Some(op),
            MoveKind::Trip(trip) => Some(policy[trip].op),
            MoveKind::Call(_) => None,
        }
    }

    /// The trip that the move fires, if it is one.
    pub(super) fn trip(&self) -> Option<TripId> {
        match self.kind {
            MoveKind::Trip(trip) => Some(trip),
            _ => None,
        }
    }

    /// Whether the move can happen without any trusted role acting: it is a trip, or an op or a
    /// call of an untrusted role. In a policy with no untrusted role, every call counts.
    pub fn needs_no_trusted_role(&self, policy: &Policy) -> bool {
        let untrusted = policy.roles_where(|role| role.untrusted);
        match self.kind {
            MoveKind::Trip(_) => true,
            MoveKind::Call(_) if untrusted.is_empty() => true,
            _ => self.roles.intersects(untrusted),
        }
    }
}

/// Every move of a policy: the ops, then the trips, then the calls.
pub(super) fn list_moves(policy: &Policy, layout: &StateLayout) -> Vec<Move> {
    let mut moves = Vec::new();
    add_op_moves(policy, layout, &mut moves);
    add_trip_moves(policy, layout, &mut moves);
    add_call_moves(policy, layout, &mut moves);
    moves
}

fn add_op_moves(policy: &Policy, layout: &StateLayout, moves: &mut Vec<Move>) {
    for op in (0..policy.ops.len() as u32).map(OpId) {
        // All the op's senders share one move, unless the op can tell them apart.
        let reads_role =
            policy.op_expressions(op).any(|expr| expr.reads(|read| read == ExprInput::Role));
        let sender_groups: Vec<RoleSet> = if reads_role {
            policy.senders(op).map(|role| RoleSet::from_iter([role])).collect()
        } else {
            vec![policy.senders(op).collect()]
        };
        let read_bits = bits_read_by_move(layout, policy.op_expressions(op));

        for arguments in argument_combinations(&policy[op].parameters) {
            for &roles in &sender_groups {
                moves.push(Move { kind: MoveKind::Op(op, arguments.clone()), roles, read_bits });
            }
        }
    }
}

fn add_trip_moves(policy: &Policy, layout: &StateLayout, moves: &mut Vec<Move>) {
    let untrusted = policy.roles_where(|role| role.untrusted);

    for (trip, id) in policy.trips.iter().zip((0..).map(TripId)) {
        let trip_expressions = trip.arguments.iter().chain([&trip.when]);
        let expressions = trip_expressions.chain(policy.op_expressions(trip.op));
        let read_bits = bits_read_by_move(layout, expressions);

        moves.push(Move { kind: MoveKind::Trip(id), roles: untrusted, read_bits });
    }
}

/// Adds the calls of each tool whose rules can set a finite var. The calls of an undeclared tool
/// then stand for those of all the other tools.
fn add_call_moves(policy: &Policy, layout: &StateLayout, moves: &mut Vec<Move>) {
    let untrusted = policy.roles_where(|role| role.untrusted);
    let usual_callers = if untrusted.is_empty() { policy.roles_where(|_| true) } else { untrusted };

    let tools = tools_that_set_finite_vars(policy);
    let tool_names = tools.iter().map(|tool| Some(policy[*tool].name()));
    for tool_name in tool_names.chain([None]) {
        // The requests for one tool differ only in role and arguments, so they meet the same rules.
        let requests = policy.abstract_calls(tool_name);
        let call = requests.first().and_then(Request::as_call);
        let expressions = call.into_iter().flat_map(|call| policy.call_expressions(call));
        let read_bits = bits_read_by_move(layout, expressions);

        for request in requests {
            // There is a request for each other role only where the rules read `role`.
            let roles = if request.role == policy.default_caller() {
                usual_callers
            } else {
                RoleSet::from_iter([request.role])
            };
            moves.push(Move { kind: MoveKind::Call(Box::new(request)), roles, read_bits });
        }
    }
}

fn tools_that_set_finite_vars(policy: &Policy) -> Vec<ToolId> {
    let sets_finite_var =
        |rule: &Rule| rule.effects.iter().any(|effect| policy[effect.var].is_finite());

    // Most policies have no such rule, which saves a look at each of their tools.
    if !policy.rules.iter().any(sets_finite_var) {
        return Vec::new();
    }

    (0..policy.tools.len() as u32)
        .map(ToolId)
        .filter(|tool| policy.call_rules(&ToolCall::unknown(policy, *tool)).any(sets_finite_var))
        .collect()
}

/// The bits that `expressions` read, and those of the lifecycle state, on which every move depends.
fn bits_read_by_move<'e>(
    layout: &StateLayout,
    expressions: impl IntoIterator<Item = &'e Expr>,
) -> PackedState {
    layout.bits_read_by(expressions) | layout.mask(VarId::STATE)
}
