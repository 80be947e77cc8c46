//! Ops and trips.
//!
//! An *op* is a typed control message, such as `pause`, that a role sends to a session. Its clauses
//! say in which states it is accepted and what it changes. The compiler turns them into a table
//! with one cell for each state, so that judging an op starts with one look-up.
//!
//! A *trip* is an op that the engine sends by itself when a condition becomes true.

use serde::Deserialize;

use super::{Expr, Mark, OpId, ReasonId, RoleSet, RuleId, StateId, VarId};
use crate::base::diagnostic::Span;
use crate::base::value::{RecordType, Text};
use crate::topology::{KillLevel, named_enum};

/// An `op` declaration.
#[derive(Debug)]
pub(crate) struct OpDefinition {
    pub name: Text,
    pub span: Span,
    pub description: Option<Text>,
    pub parameters: RecordType,
    /// The capability that a role must have to send the op.
    pub needs: Text,
    /// The roles that have that capability, and `engine`.
    pub senders: RoleSet,
    /// When the agent's loop is told of the op, and the name of the *witness* with which the loop
    /// confirms that it carried the op out. This is `None` if the engine completes the op alone.
    pub delivery: Option<(Landing, Text)>,
    /// The `fail` rules that are on this op, or on `op any`.
    pub rules: Vec<RuleId>,
    /// What the op does in each state, indexed by [`StateId`].
    pub table: Vec<OpTableCell>,
    /// The `from` clauses.
    pub transitions: Vec<Transition>,
    /// The `refuse … when` clauses.
    pub refusals: Vec<RefuseClause>,
    /// The `set` and `add` clauses, sorted by var.
    pub effects: Vec<Effect>,
    /// Whether the effects could end in `POLICY_ERROR`: by an overflow, by giving one var two
    /// values, or by storing an invalid pattern. If so, they must be evaluated to get a verdict.
    pub effects_can_fail: bool,
    /// Whether the op also goes to every descendant of the session.
    pub cascades: bool,
    /// The kill levels for which the op is a kill path, such as `isolate` or `hard_stop`.
    pub provides: Vec<KillLevel>,
    /// What the runtime does when the op is accepted.
    pub does: Option<Action>,
    pub class: OpClass,
}

impl OpDefinition {
    /// The state that each transition leads to, leaving out the transitions that have no `to`.
    pub fn target_states(&self) -> impl Iterator<Item = StateId> {
        self.transitions.iter().filter_map(|transition| transition.to)
    }

    /// The expressions in the op's clauses. The conditions of its `rules` are not among them.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let guards = self.transitions.iter().filter_map(|transition| transition.when.as_ref());
        let refusals = self.refusals.iter().map(|refusal| &refusal.when);
        let effects = self.effects.iter().flat_map(Effect::expressions);
        guards.chain(refusals).chain(effects)
    }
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
    /// The transitions with a `when` to try, in order, as indexes into the op's `transitions`.
    pub guarded: Box<[u32]>,
    /// The answer if none of those applies.
    pub otherwise: UnguardedAnswer,
}

/// An op's answer in a state when no guarded transition applies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UnguardedAnswer {
    /// The op takes the transition that has this index in its `transitions`.
    Accept(u32),
    /// The op passes and changes nothing, by the `noop in` clause at this span.
    Noop(Span),
    /// The op is refused. The span is that of its `refuse … in` clause, or `None` if the refusal
    /// comes from the state's `refuses`.
    Refuse(ReasonId, Option<Span>),
}

/// A clause `from STATES [to STATE] [when CONDITION]`, which accepts an op.
#[derive(Debug)]
pub(crate) struct Transition {
    pub span: Span,
    pub from: Vec<StateId>,
    /// The next state. Without one, the session stays in the state that it is in.
    pub to: Option<StateId>,
    /// The *guard*: a condition that must hold for the transition to apply.
    pub when: Option<Expr>,
}

/// A clause `refuse REASON when CONDITION`.
#[derive(Debug)]
pub(crate) struct RefuseClause {
    pub span: Span,
    pub reason: ReasonId,
    pub when: Expr,
}

/// A change to a var, made by an op or a rule.
#[derive(Debug)]
pub(crate) struct Effect {
    pub var: VarId,
    /// Whether the value is appended to a list (`add`), and does not replace the var's (`set`).
    pub adds: bool,
    pub value: Expr,
    pub when: Option<Expr>,
}

impl Effect {
    /// The effect's condition, if it has one, then its value.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.when.iter().chain([&self.value])
    }
}

/// A `trip` declaration: when the condition becomes true, the engine sends the op.
#[derive(Debug)]
pub(crate) struct Trip {
    pub name: Text,
    pub span: Span,
    pub op: OpId,
    /// One expression for each of the op's parameters.
    pub arguments: Vec<Expr>,
    /// The reason after `because`, which says why the op was sent.
    pub reason: ReasonId,
    pub when: Expr,
}

named_enum! {
    /// When the loop is told of an accepted op.
    #[derive(Deserialize)]
    #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
    #[serde(rename_all = "snake_case")]
    Landing {
        /// At once, even in the middle of a turn.
        Immediate = "immediate",
        /// Before the loop's next turn.
        NextTurn = "next_turn",
        /// Once the loop has nothing in flight.
        Quiesce = "quiesce",
    }
}

named_enum! {
    /// Something that only the runtime can do, which an op asks for with `does`.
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
        /// Give the loop free text, which it takes after all other ops.
        Steer = "steer",
        /// End the session.
        Finish = "finish",
    }
}
