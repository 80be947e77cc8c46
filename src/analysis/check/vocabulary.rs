//! Describes a policy's *vocabulary*: its ops, with the answer that each gives in every state to
//! every role. `opgate ops` prints it.
//!
//! The answers are read off the compiled table of each op, with no request being judged. So they
//! leave aside the conditions on arguments and vars, whose source text is listed beside them.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::value::Type;
use crate::engine::policy::{
    Action, Landing, Mark, OpDefinition, OpId, Policy, ReasonId, RoleId, StateId, UnguardedAnswer,
    Verdict,
};
use crate::topology::KillLevel;

/// The ops that may be sent to a session, with the states and the roles that they refer to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Vocabulary<'p> {
    /// The lifecycle states, in the order in which they are declared.
    pub states: Vec<&'p str>,
    /// The state in which a session starts.
    pub initial: &'p str,
    /// What the agent's loop does in each state.
    pub marks: BTreeMap<&'p str, Mark>,
    /// The roles, in the order in which they are declared.
    pub roles: Vec<&'p str>,
    /// The ops, in the order in which they are declared.
    pub ops: Vec<OpEntry<'p>>,
}

/// The description of one op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpEntry<'p> {
    /// The op's name.
    pub name: &'p str,
    /// The description that the policy gives the op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'p str>,
    /// The op's arguments.
    pub args: Vec<OpArgument<'p>>,
    /// The capability that a role needs to send the op.
    pub needs: &'p str,
    /// The roles that have that capability.
    pub roles: Vec<&'p str>,
    /// When the loop is told of the op. `None` if the engine completes the op itself.
    pub at: Option<Landing>,
    /// The name of the loop's confirmation that it has carried out the op.
    pub witness: Option<&'p str>,
    /// Whether the op also goes to every descendant of the session.
    pub cascades: bool,
    /// The levels of kill path that the op provides.
    pub provides: &'p [KillLevel],
    /// What the runtime does when the op passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub does: Option<Action>,
    /// The source text of the rules, and then of the `refuse … when` clauses, that can refuse the
    /// op for its arguments or the session's vars.
    pub refusals: Vec<&'p str>,
    /// The op's answer in each state to each role, where none of `refusals` applies.
    pub answers: Vec<OpAnswer<'p>>,
}

/// One argument of an op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpArgument<'p> {
    /// The argument's name.
    pub name: &'p str,
    /// The argument's type, as a policy writes it.
    #[serde(rename = "type")]
    pub ty: String,
    /// The possible values, if the type is an enum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<&'p str>,
}

/// The answer that an op gets when one role sends it in one state.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpAnswer<'p> {
    /// The state before the op.
    pub state: &'p str,
    /// The role that sends the op.
    pub role: &'p str,
    /// Either `pass` or `fail`.
    pub verdict: Verdict,
    /// The reason, if the op is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'p str>,
    /// The state after the op, before any trip fires.
    pub to: &'p str,
    /// Whether the op passes and changes nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noop: bool,
    /// The source text of the guarded `from` clauses that are tried first, in order. This answer is
    /// given only if none of them fits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unless: Vec<&'p str>,
}

impl Policy {
    /// Describes the policy's ops, with the table of their answers.
    pub fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary {
            states: self.names.states.names().collect(),
            initial: self.blank_session().state(self),
            marks: self.states.iter().map(|state| (state.name.as_str(), state.mark)).collect(),
            roles: self.roles.iter().map(|role| role.name.as_str()).collect(),
            ops: self.op_entries().collect(),
        }
    }

    /// Describes one op at a time. The whole table grows as ops × states × roles, so a caller that
    /// only prints it need not hold it all.
    pub(crate) fn op_entries(&self) -> impl Iterator<Item = OpEntry<'_>> {
        (0..self.ops.len() as u32).map(|index| OpEntry::new(self, OpId(index)))
    }
}

impl<'p> OpEntry<'p> {
    fn new(policy: &'p Policy, id: OpId) -> Self {
        let op = &policy[id];
        let rule_spans = op.rules.iter().map(|rule| policy[*rule].span);
        let clause_spans = op.refusals.iter().map(|refusal| refusal.span);

        let mut answers = Vec::new();
        for state in (0..policy.states.len() as u32).map(StateId) {
            for role in (0..policy.roles.len() as u32).map(RoleId) {
                answers.push(OpAnswer::new(policy, op, state, role));
            }
        }

        Self {
            name: &op.name,
            description: op.description.as_deref(),
            args: op.parameters.fields.iter().map(|(name, ty)| OpArgument::new(name, ty)).collect(),
            needs: &op.needs,
            roles: policy.senders(id).map(|role| policy.role_name(role)).collect(),
            at: op.delivery.as_ref().map(|(landing, _)| *landing),
            witness: op.delivery.as_ref().map(|(_, witness)| witness.as_str()),
            cascades: op.cascades,
            provides: &op.provides,
            does: op.does,
            refusals: rule_spans.chain(clause_spans).map(|span| policy.text(span)).collect(),
            answers,
        }
    }
}

impl<'p> OpArgument<'p> {
    fn new(name: &'p str, ty: &'p Type) -> Self {
        let values = match ty.non_optional() {
            Type::Enum(enum_type) => enum_type.names().collect(),
            _ => Vec::new(),
        };
        Self { name, ty: ty.to_string(), values }
    }
}

impl<'p> OpAnswer<'p> {
    fn new(policy: &'p Policy, op: &'p OpDefinition, state: StateId, role: RoleId) -> Self {
        let passes_and_stays = Self {
            state: &policy[state].name,
            role: policy.role_name(role),
            verdict: Verdict::Pass,
            reason: None,
            to: &policy[state].name,
            noop: false,
            unless: Vec::new(),
        };
        if !op.senders.contains(role) {
            return passes_and_stays.refused(policy, ReasonId::NOT_PERMITTED);
        }

        let cell = &op.table[state.index()];
        let guarded = cell.guarded.iter().map(|index| &op.transitions[*index as usize]);
        let unless = guarded.map(|transition| policy.text(transition.span)).collect();
        let answer = Self { unless, ..passes_and_stays };
        match cell.otherwise {
            UnguardedAnswer::Accept(index) => {
                let next_state = op.transitions[index as usize].to.unwrap_or(state);
                Self { to: &policy[next_state].name, ..answer }
            }
            UnguardedAnswer::Noop(_) => Self { noop: true, ..answer },
            UnguardedAnswer::Refuse(reason, _) => answer.refused(policy, reason),
        }
    }

    fn refused(self, policy: &'p Policy, reason: ReasonId) -> Self {
        Self { verdict: Verdict::Fail, reason: Some(&policy[reason].name), ..self }
    }
}
