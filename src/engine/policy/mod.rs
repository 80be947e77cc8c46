//! The compiled model. Only the compiler builds one, so every id and type in it is valid.

mod bundle;
mod digest;
mod expr;
mod ids;
mod index;
mod lifecycle;
mod ops;
mod requirements;
mod rules;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::base::diagnostic::{Position, Source, SourceSpan, Span};
use crate::base::value::{EnumType, Text, Type, Value};
use crate::engine::parts::ProgramTable;
pub use bundle::Bundle;
pub(crate) use digest::{EmergencyStop, HardStopOp, StoredPolicy};
pub use digest::{ParseDigestError, PolicyDigest};
pub(crate) use expr::{
    Arithmetic, Comparison, Expr, Fact, Field, Matcher, Patterns, Read, UrlField,
};
pub(crate) use ids::{OpId, ReasonId, RoleId, RoleSet, RuleId, StateId, ToolId, TripId, VarId};
pub(crate) use index::{CandidateRule, RuleIndex};
pub use lifecycle::Mark;
pub(crate) use lifecycle::State;
pub use ops::{Action, Landing};
pub(crate) use ops::{
    Effect, OpClass, OpDefinition, OpTableCell, Otherwise, RefuseClause, Transition, Trip,
};
pub(crate) use requirements::{
    Claim, GivenTarget, NodeClaim, PolicyTest, Requirement, TestRequest, TestStep, node_fields,
};
pub use rules::Verdict;
pub(crate) use rules::{DefaultRule, Rule, RuleTarget, Tool, ToolAction};

/// A compiled policy. It never changes, and any number of threads may share it.
#[derive(Debug)]
pub struct Policy {
    /// Tells this policy's sessions, requests and handles from another's.
    pub(crate) id: u64,
    /// Filled by the first call of [`Policy::digest`].
    pub(crate) digest: OnceLock<PolicyDigest>,
    /// The file that was compiled, then all that it uses.
    pub(crate) sources: Vec<Arc<Source>>,
    /// Each `use`: the source that it stands in, what it says, and the source that it found.
    pub(crate) links: Vec<UseLink>,
    pub(crate) reasons: Vec<Reason>,
    pub(crate) roles: Vec<Role>,
    pub(crate) states: Vec<State>,
    /// The lifecycle state is the first of these.
    pub(crate) vars: Vec<Var>,
    pub(crate) ops: Vec<OpDefinition>,
    pub(crate) trips: Vec<Trip>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) default: DefaultRule,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) tests: Vec<PolicyTest>,
    pub(crate) index: RuleIndex,
    pub(crate) programs: ProgramTable,
    pub(crate) names: Names,
    /// The keyword and the name of each declaration that no other refers to.
    pub(crate) unreferenced: Vec<(&'static str, Span)>,
}

/// A `use` declaration, and the file that it found. Files are indexes into [`Policy::sources`].
#[derive(Debug)]
pub(crate) struct UseLink {
    /// The file that holds the declaration.
    pub from: u32,
    /// The path as it is written.
    pub path: Text,
    /// The file that the path names.
    pub to: u32,
}

/// The names that requests use.
#[derive(Debug)]
pub(crate) struct Names {
    /// The declared roles, then `engine`.
    pub roles: Arc<EnumType>,
    pub states: Arc<EnumType>,
    pub vars: FxHashMap<Text, VarId>,
    pub ops: FxHashMap<Text, OpId>,
    pub tools: FxHashMap<Text, ToolId>,
}

#[derive(Debug)]
pub(crate) struct Reason {
    pub name: Text,
    pub message: Text,
}

#[derive(Debug)]
pub(crate) struct Role {
    pub name: Text,
    pub span: Span,
    pub capabilities: Vec<Text>,
    pub untrusted: bool,
}

#[derive(Debug)]
pub(crate) struct Var {
    pub name: Text,
    pub ty: Type,
    pub initial: Value,
    /// The ways in which expressions read its texts as patterns. No effect can store one that
    /// is not valid, since every later request that met it would fail.
    pub matchers: Vec<Matcher>,
}

impl Var {
    /// Whether it belongs to the session's finite part, and is not data.
    pub fn is_finite(&self) -> bool {
        self.ty.cardinality().is_some()
    }
}

impl Policy {
    /// The role under which trips send their ops.
    pub(crate) fn engine_role(&self) -> RoleId {
        RoleId(self.roles.len() as u32)
    }

    /// The role of a request that names none. No policy can name it, and it may send no op.
    pub(crate) fn no_role(&self) -> RoleId {
        RoleId(self.roles.len() as u32 + 1)
    }

    /// The role of a call that names none: the untrusted role, if there is just one.
    pub(crate) fn default_caller(&self) -> RoleId {
        let mut untrusted = self.roles.iter().zip(0..).filter(|(role, _)| role.untrusted);
        match (untrusted.next(), untrusted.next()) {
            (Some((_, only)), None) => RoleId(only),
            _ => self.no_role(),
        }
    }

    /// A declared role. `engine` is not one, so no request can claim it.
    pub(crate) fn find_role(&self, name: &str) -> Option<RoleId> {
        self.names.roles.find(name).map(RoleId).filter(|role| *role != self.engine_role())
    }

    pub(crate) fn role_name(&self, role: RoleId) -> &str {
        self.names.roles.values.get(role.index()).map_or("", Text::as_str)
    }

    pub(crate) fn roles_where(&self, test: impl Fn(&Role) -> bool) -> RoleSet {
        self.roles
            .iter()
            .zip(0..)
            .filter(|(role, _)| test(role))
            .map(|(_, id)| RoleId(id))
            .collect()
    }

    /// The declared roles that may send `op`.
    pub(crate) fn senders(&self, op: OpId) -> impl Iterator<Item = RoleId> {
        self[op].senders.iter().filter(|role| *role != self.engine_role())
    }

    pub(crate) fn place(&self, span: Span) -> SourceSpan {
        SourceSpan::new(&self.sources[span.file as usize], span.range())
    }

    pub(crate) fn position(&self, span: Span) -> Position {
        self.place(span).position()
    }

    /// The policy's text at `span`.
    pub(crate) fn text(&self, span: Span) -> &str {
        &self.sources[span.file as usize].text[span.range()]
    }
}
