//! A policy's ops, with each one's answer in every state to every role.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::value::{Text, Type};
use crate::engine::policy::{
    Action, Landing, Mark, OpDefinition, OpId, Otherwise, Policy, ReasonId, RoleId, StateId,
    Verdict,
};
use crate::topology::Level;

/// What may be done to a session.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Vocabulary<'p> {
    /// The lifecycle states, as they are declared.
    pub states: Vec<&'p str>,
    /// The one that a session starts in.
    pub initial: &'p str,
    /// What the loop does in each.
    pub marks: BTreeMap<&'p str, Mark>,
    /// The roles, as they are declared.
    pub roles: Vec<&'p str>,
    /// The ops, as they are declared.
    pub ops: Vec<OpEntry<'p>>,
}

/// One op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpEntry<'p> {
    /// Its name.
    pub name: &'p str,
    /// What its author says of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'p str>,
    /// Its arguments.
    pub args: Vec<Argument<'p>>,
    /// The capability that it needs.
    pub needs: &'p str,
    /// The roles that have it.
    pub roles: Vec<&'p str>,
    /// When the loop is told. `None` if the engine completes the op itself.
    pub at: Option<Landing>,
    /// What proves that the loop took it.
    pub witness: Option<&'p str>,
    /// Whether it also goes to every descendant.
    pub cascades: bool,
    /// The kill-path levels that it gives.
    pub provides: &'p [Level],
    /// What the runtime does for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub does: Option<Action>,
    /// The rules, then the clauses, that refuse it for its arguments or the session's vars.
    pub refusals: Vec<&'p str>,
    /// Its answer in each state to each role, where none of `refusals` applies.
    pub answers: Vec<OpAnswer<'p>>,
}

/// One argument of an op.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Argument<'p> {
    /// Its name.
    pub name: &'p str,
    /// Its type, as a policy writes it.
    #[serde(rename = "type")]
    pub ty: String,
    /// What it can be, if it is an enum.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<&'p str>,
}

/// What an op gets in one state from one role.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpAnswer<'p> {
    /// The state before.
    pub state: &'p str,
    /// Who sends it.
    pub role: &'p str,
    /// `pass` or `fail`.
    pub verdict: Verdict,
    /// Why it fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'p str>,
    /// The state after, before any trip.
    pub to: &'p str,
    /// Whether it passes and changes nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub noop: bool,
    /// The guarded `from` clauses that are tried before this answer, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unless: Vec<&'p str>,
}

impl Policy {
    /// Its ops, and the table of their answers.
    pub fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary {
            states: self.names.states.names().collect(),
            initial: self.blank_session().state(self),
            marks: self.states.iter().map(|state| (state.name.as_str(), state.mark)).collect(),
            roles: self.roles.iter().map(|role| role.name.as_str()).collect(),
            ops: self.op_entries().collect(),
        }
    }

    /// One op at a time, since the whole table grows as ops × states × roles.
    pub(crate) fn op_entries(&self) -> impl Iterator<Item = OpEntry<'_>> {
        self.ops.iter().zip(0..).map(|(op, id)| self.entry(op, OpId(id)))
    }

    fn entry<'p>(&'p self, op: &'p OpDefinition, id: OpId) -> OpEntry<'p> {
        let argument = |(name, ty): &'p (Text, Type)| Argument {
            name,
            ty: ty.to_string(),
            values: if let Type::Enum(values) = ty.present() {
                values.names().collect()
            } else {
                Vec::new()
            },
        };
        let states = (0..self.states.len() as u32).map(StateId);
        let cells = states
            .flat_map(|state| (0..self.roles.len() as u32).map(move |role| (state, RoleId(role))));
        let refusals = op
            .rules
            .iter()
            .map(|rule| self[*rule].span)
            .chain(op.refusals.iter().map(|refusal| refusal.span));
        OpEntry {
            name: &op.name,
            description: op.description.as_deref(),
            args: op.parameters.fields.iter().map(argument).collect(),
            needs: &op.needs,
            roles: self.senders(id).map(|role| self.role_name(role)).collect(),
            at: op.delivery.as_ref().map(|(landing, _)| *landing),
            witness: op.delivery.as_ref().map(|(_, witness)| witness.as_str()),
            cascades: op.cascades,
            provides: &op.provides,
            does: op.does,
            refusals: refusals.map(|span| self.text(span)).collect(),
            answers: cells.map(|(state, role)| self.answer(op, state, role)).collect(),
        }
    }

    fn answer<'p>(&'p self, op: &'p OpDefinition, state: StateId, role: RoleId) -> OpAnswer<'p> {
        let cell = &op.table[state.index()];
        let may_send = op.senders.contains(role);
        let (reason, to) = match cell.otherwise {
            _ if !may_send => (Some(ReasonId::NOT_PERMITTED), state),
            Otherwise::Accept(place) => (None, op.transitions[place as usize].to.unwrap_or(state)),
            Otherwise::Noop(_) => (None, state),
            Otherwise::Refuse(reason, _) => (Some(reason), state),
        };
        let guarded = cell.guarded.iter().filter(|_| may_send);
        OpAnswer {
            state: &self[state].name,
            role: self.role_name(role),
            verdict: if reason.is_some() { Verdict::Fail } else { Verdict::Pass },
            reason: reason.map(|reason| self[reason].name.as_str()),
            to: &self[to].name,
            noop: may_send && matches!(cell.otherwise, Otherwise::Noop(_)),
            unless: guarded.map(|place| self.text(op.transitions[*place as usize].span)).collect(),
        }
    }
}
