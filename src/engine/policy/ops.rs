//! Ops, with their answer in each state laid out as a table, and trips.

use serde::Deserialize;

use super::{Expr, Mark, OpId, ReasonId, RoleSet, RuleId, StateId, VarId};
use crate::base::diagnostic::Span;
use crate::base::value::{RecordType, Text};
use crate::topology::{Level, words};

#[derive(Debug)]
pub(crate) struct OpDefinition {
    pub name: Text,
    pub span: Span,
    pub description: Option<Text>,
    pub parameters: RecordType,
    pub needs: Text,
    /// The roles that have the capability, and `engine`.
    pub senders: RoleSet,
    /// When the loop is told, and the name of its witness. `None` if the engine completes the op.
    pub delivery: Option<(Landing, Text)>,
    /// The `fail` rules that name it.
    pub rules: Vec<RuleId>,
    /// One cell a state.
    pub table: Vec<OpTableCell>,
    /// The `from` clauses.
    pub transitions: Vec<Transition>,
    /// The `refuse … when` clauses.
    pub refusals: Vec<RefuseClause>,
    pub effects: Vec<Effect>,
    /// Whether its effects could overflow or disagree, so that a decision must work them out.
    pub effects_can_fail: bool,
    pub cascades: bool,
    pub provides: Vec<Level>,
    pub does: Option<Action>,
    pub class: OpClass,
}

/// What an op can do to a session's lifecycle. The compiler works this out once for each op.
///
/// Each field is about all of the op's transitions, whatever state the session is in, because a
/// session may move on between the time an op is chosen and the time it is judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpClass {
    /// Whether the op provides the kill level `hard_stop`.
    pub is_hard_stop: bool,
    /// Whether the op can stop or end a session: it is a hard stop, it `does finish`, or it leads
    /// to a state that drains, aborts or is final. A pause is not a stop.
    pub is_stop: bool,
    /// Whether the op can limit a session in any way: it provides a kill level, or it leads to a
    /// state in which the loop does not run freely. A pause restrains.
    pub restrains: bool,
    /// Whether any of the op's transitions has a `to`.
    pub changes_state: bool,
    /// Whether the op can lead to a state in which the loop runs.
    pub can_resume: bool,
    /// Whether the op can lead to a state that drains.
    pub can_drain: bool,
    /// The mildest mark that the op leads to, if making the loop run less is all that it does.
    ///
    /// Such an op has no effects and no action, does not read its sender's role, and never moves
    /// to an earlier mark. A trip that sends it more often can therefore only tighten a policy.
    pub only_restrains_to: Option<Mark>,
}

/// What one op does in one state.
#[derive(Clone, Debug)]
pub(crate) struct OpTableCell {
    /// The guarded transitions to try first, as places in [`OpDefinition::transitions`].
    pub guarded: Box<[u32]>,
    pub otherwise: Otherwise,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Otherwise {
    /// A place in [`OpDefinition::transitions`].
    Accept(u32),
    Noop(Span),
    /// With the `refuse … in` clause, or none if it is the state that refuses.
    Refuse(ReasonId, Option<Span>),
}

#[derive(Debug)]
pub(crate) struct Transition {
    pub span: Span,
    pub from: Vec<StateId>,
    pub to: Option<StateId>,
    pub when: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct RefuseClause {
    pub span: Span,
    pub reason: ReasonId,
    pub when: Expr,
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub var: VarId,
    /// Whether it appends to a list instead of replacing the value.
    pub adds: bool,
    pub value: Expr,
    pub when: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Trip {
    pub name: Text,
    pub span: Span,
    pub op: OpId,
    /// One for each of the op's parameters.
    pub arguments: Vec<Expr>,
    pub reason: ReasonId,
    pub when: Expr,
}

impl OpDefinition {
    /// The state that each transition leads to, leaving out the transitions that have no `to`.
    pub fn target_states(&self) -> impl Iterator<Item = StateId> {
        self.transitions.iter().filter_map(|transition| transition.to)
    }

    /// The op's own conditions and values. Those of the rules that name it are apart.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let guards = self.transitions.iter().filter_map(|transition| transition.when.as_ref());
        let refusals = self.refusals.iter().map(|refusal| &refusal.when);
        guards.chain(refusals).chain(self.effects.iter().flat_map(Effect::expressions))
    }
}

impl Effect {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.when.iter().chain([&self.value])
    }
}

words! {
    /// When the loop is told of an accepted op.
    #[derive(Deserialize)]
    #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
    #[serde(rename_all = "snake_case")]
    Landing {
        /// At once, even in the middle of a turn.
        Immediate = "immediate",
        /// Before its next turn.
        NextTurn = "next_turn",
        /// Once nothing is in flight.
        Quiesce = "quiesce",
    }
}

words! {
    /// What only a runtime can do, bound to an op by `does`.
    #[derive(Deserialize)]
    #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
    #[serde(rename_all = "snake_case")]
    Action {
        /// Show the session.
        Observe = "observe",
        /// Release a call that waits for review.
        Approve = "approve",
        /// Refuse a call that waits for review.
        Deny = "deny",
        /// Take a snapshot.
        Checkpoint = "checkpoint",
        /// Start a child session.
        Fork = "fork",
        /// Address many sessions at once.
        Broadcast = "broadcast",
        /// Hand prose to the loop, after all typed ops.
        Steer = "steer",
        /// End the session.
        Finish = "finish",
    }
}
