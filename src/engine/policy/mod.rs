//! The compiled model of a policy, which the evaluator and the analyses read.
//!
//! A [`Policy`] has one list for each kind of declaration, in the order of the source. Items refer
//! to each other by typed ids, which are indexes into those lists, as in `policy[op_id]`. Only the
//! compiler builds a policy, so every id in it is valid and every expression is well typed.
//!
//! | Module | Holds |
//! |---|---|
//! | `lifecycle` | the states of a session, and their marks |
//! | `ops` | the control messages that change a session, and the trips that send them |
//! | `rules` | the tools, and the rules that judge calls of them |
//! | `index` | a look-up that finds the few rules which could match a call |
//! | `expr`, `inputs`, `patterns` | conditions, what they can read, and what they match against |
//! | `requirements` | what the policy claims about itself, and its tests |
//! | `ids` | the typed ids |
//! | `bundle`, `digest` | the policy's sources as one value, and its identity |

mod bundle;
mod digest;
mod expr;
mod ids;
mod index;
mod inputs;
mod lifecycle;
mod ops;
mod patterns;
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
pub(crate) use expr::{ArithmeticOperator, Comparison, Expr};
pub(crate) use ids::{OpId, ReasonId, RoleId, RoleSet, RuleId, StateId, ToolId, TripId, VarId};
pub(crate) use index::{CandidateRule, RuleIndex};
pub(crate) use inputs::{ExprInput, Fact, Field, UrlField};
pub use lifecycle::Mark;
pub(crate) use lifecycle::State;
pub use ops::{Action, Landing};
pub(crate) use ops::{
    Effect, OpClass, OpDefinition, OpTableCell, RefuseClause, Transition, Trip, UnguardedAnswer,
};
pub(crate) use patterns::{PatternKind, Patterns};
pub(crate) use requirements::{
    Claim, GivenTarget, NodeClaim, PolicyTest, Requirement, TestRequest, TestStep, node_fields,
};
pub use rules::Verdict;
pub(crate) use rules::{DefaultRule, Rule, RuleTarget, Tool, ToolAction};

/// A compiled policy. It never changes, and any number of threads may share it.
#[derive(Debug)]
pub struct Policy {
    /// A quick hash of the sources' texts. Sessions and requests carry it, so that the evaluator
    /// can refuse those made for another policy. Unlike the digest, it is never stored or shown.
    pub(crate) id: u64,
    /// Filled by the first call of [`Policy::digest`].
    pub(crate) digest: OnceLock<PolicyDigest>,
    /// The main file, then all the files that it uses. A [`Span`]'s `file` is an index into this.
    pub(crate) sources: Vec<Arc<Source>>,
    /// Every `use` declaration in those files.
    pub(crate) links: Vec<UseLink>,
    /// The engine's own reasons, then the declared ones.
    pub(crate) reasons: Vec<Reason>,
    pub(crate) roles: Vec<Role>,
    pub(crate) states: Vec<State>,
    /// The lifecycle state, as [`VarId::STATE`], then the declared vars.
    pub(crate) vars: Vec<Var>,
    pub(crate) ops: Vec<OpDefinition>,
    pub(crate) trips: Vec<Trip>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) default: DefaultRule,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) tests: Vec<PolicyTest>,
    pub(crate) index: RuleIndex,
    /// What each known shell program does with its arguments.
    pub(crate) programs: ProgramTable,
    pub(crate) names: NameTable,
    /// The keyword, and the span of the name, of each declaration that nothing refers to.
    pub(crate) unreferenced: Vec<(&'static str, Span)>,
}

/// A `use` declaration, and the file that it found. Files are indexes into [`Policy::sources`].
#[derive(Clone, Debug)]
pub(crate) struct UseLink {
    /// The file that holds the declaration.
    pub from: u32,
    /// The path as it is written.
    pub path: Text,
    /// The file that the path names.
    pub to: u32,
}

/// Finds the id for each name that a request or a saved session can hold.
#[derive(Debug)]
pub(crate) struct NameTable {
    /// The declared roles, then `engine`.
    pub roles: Arc<EnumType>,
    pub states: Arc<EnumType>,
    pub vars: FxHashMap<Text, VarId>,
    pub ops: FxHashMap<Text, OpId>,
    pub tools: FxHashMap<Text, ToolId>,
}

/// The code that explains a verdict, such as `NO_RULE`, with its message.
#[derive(Debug)]
pub(crate) struct Reason {
    pub name: Text,
    pub message: Text,
}

/// A kind of sender, such as `operator` or `agent`.
#[derive(Debug)]
pub(crate) struct Role {
    pub name: Text,
    pub span: Span,
    /// The names after `can`. The role may send each op that `needs` one of them.
    pub capabilities: Vec<Text>,
    /// Whether proofs treat the role as an adversary.
    pub untrusted: bool,
}

/// A variable that each session has its own value of.
#[derive(Debug)]
pub(crate) struct Var {
    pub name: Text,
    pub ty: Type,
    /// The value in a new session.
    pub initial: Value,
    /// The kinds of pattern that conditions read this var's texts as. No effect may store a text
    /// that is invalid for one of them, since every later request that met it would fail.
    pub matchers: Vec<PatternKind>,
}

impl Var {
    /// Whether the var is a `bool` or an enum. Proofs track such vars exactly, and know nothing of
    /// the others, which are called *data*.
    pub fn is_finite(&self) -> bool {
        self.ty.cardinality().is_some()
    }
}

impl Policy {
    /// The role under which trips send their ops. Its id follows those of the declared roles.
    pub(crate) fn engine_role(&self) -> RoleId {
        RoleId(self.roles.len() as u32)
    }

    /// The role of a request that names none. No policy can name it, and it may send no op.
    pub(crate) fn no_role(&self) -> RoleId {
        RoleId(self.roles.len() as u32 + 1)
    }

    /// The role of a call that names none: the untrusted role, if there is exactly one.
    pub(crate) fn default_caller(&self) -> RoleId {
        let mut untrusted = self.roles.iter().zip(0..).filter(|(role, _)| role.untrusted);
        match (untrusted.next(), untrusted.next()) {
            (Some((_, id)), None) => RoleId(id),
            _ => self.no_role(),
        }
    }

    /// Finds a declared role. `engine` is not one, so no request can claim it.
    pub(crate) fn find_role(&self, name: &str) -> Option<RoleId> {
        self.names.roles.index_of(name).map(RoleId).filter(|role| *role != self.engine_role())
    }

    /// The role's name, which is empty for [`Policy::no_role`].
    pub(crate) fn role_name(&self, role: RoleId) -> &str {
        self.names.roles.values.get(role.index()).map_or("", Text::as_str)
    }

    /// The declared roles that meet `predicate`.
    pub(crate) fn roles_where(&self, predicate: impl Fn(&Role) -> bool) -> RoleSet {
        let ids = (0..self.roles.len() as u32).map(RoleId);
        ids.filter(|id| predicate(&self[*id])).collect()
    }

    /// The declared roles that may send `op`.
    pub(crate) fn senders(&self, op: OpId) -> impl Iterator<Item = RoleId> {
        self[op].senders.iter().filter(|role| *role != self.engine_role())
    }

    /// Joins `span` with its file, as a diagnostic needs it.
    pub(crate) fn source_span(&self, span: Span) -> SourceSpan {
        SourceSpan::new(&self.sources[span.file as usize], span.range())
    }

    /// The file, line and column at which `span` starts.
    pub(crate) fn position(&self, span: Span) -> Position {
        self.source_span(span).position()
    }

    /// The policy's text at `span`.
    pub(crate) fn text(&self, span: Span) -> &str {
        &self.sources[span.file as usize].text[span.range()]
    }
}
