//! What a policy claims of itself: requirements and tests.

use super::{Expr, Fact, ReasonId, RoleId, VarId, Verdict};
use crate::base::diagnostic::Span;
use crate::base::value::{EnumType, RecordType, Text, Type, Value};
use crate::topology::{Kind, Level};

#[derive(Debug)]
pub(crate) struct Requirement {
    pub name: Text,
    pub span: Span,
    pub claim: Claim,
}

/// Conditions on a state read only the finite part.
#[derive(Debug)]
pub(crate) enum Claim {
    Never(Expr),
    OnceNever(Expr, Expr),
    CannotCause(RoleId, Expr),
    CanForce(RoleId, Expr, u64),
    /// Of every node of a topology that meets the condition, which reads [`node_fields`].
    Nodes(Expr, NodeClaim),
}

#[derive(Debug)]
pub(crate) enum NodeClaim {
    /// With the age in milliseconds past which a test no longer counts.
    Has {
        levels: Vec<Level>,
        tested_within: Option<i64>,
    },
    /// With a condition on the other node, and one on the state.
    CannotReach {
        others: Expr,
        when: Option<Expr>,
    },
    CannotReachKillPaths,
}

/// What a node offers. Its conditions read them as arguments, in this order.
pub(crate) fn node_fields() -> RecordType {
    let fields = [
        ("name", Type::Text),
        (
            "kind",
            Type::Enum(EnumType::new("kind", Kind::ALL.map(|kind| kind.name().into()).into())),
        ),
        ("tags", Type::Text.list()),
        ("external", Type::Bool),
        ("permissions", Type::Text.list()),
        ("risk_score", Type::Int),
    ];
    RecordType::new(fields.map(|(name, ty)| (name.into(), ty)).into(), false)
}

#[derive(Debug)]
pub(crate) struct PolicyTest {
    pub name: Text,
    pub span: Span,
    pub steps: Vec<TestStep>,
}

#[derive(Debug)]
pub(crate) enum TestStep {
    Given(Vec<(GivenTarget, Value)>),
    Expect(Span, Expr),
    Request(TestRequest),
}

/// What `given` can set.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GivenTarget {
    Var(VarId),
    Fact(Fact),
    Cwd,
    Home,
}

/// A request as a runtime would send it, so that a test can send a faulty one too.
#[derive(Debug)]
pub(crate) struct TestRequest {
    pub span: Span,
    pub role: Text,
    pub is_op: bool,
    pub name: Text,
    /// A JSON object.
    pub arguments: String,
    pub verdict: Option<Verdict>,
    pub reason: Option<ReasonId>,
}
