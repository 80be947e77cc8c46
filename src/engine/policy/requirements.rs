//! What a policy says about itself: its requirements and its tests.
//!
//! A *requirement* is a claim that `opgate check` proves for every session that could ever occur.
//! A *test* is one script of requests with the answers that they must get, which `opgate test`
//! runs. Neither has any effect on a verdict.

use super::{Expr, Fact, ReasonId, RoleId, VarId, Verdict};
use crate::base::diagnostic::Span;
use crate::base::value::{EnumType, RecordType, Text, Type, Value};
use crate::topology::{KillLevel, NodeKind};

/// A `require` declaration.
#[derive(Debug)]
pub(crate) struct Requirement {
    pub name: Text,
    pub span: Span,
    pub claim: Claim,
}

/// What a requirement claims. A condition on a session reads only its state and its `bool` and enum
/// vars.
#[derive(Debug)]
pub(crate) enum Claim {
    /// No reachable session meets the condition.
    Never(Expr),
    /// Once a session has met the first condition, it never meets the second.
    OnceNever(Expr, Expr),
    /// No move of the role turns the condition from false to true.
    CannotCause(RoleId, Expr),
    /// From every reachable session, the role can make the condition true within this many ops.
    CanForce(RoleId, Expr, u64),
    /// Something holds of every node of a topology that meets the condition. The condition reads
    /// the [`node_fields`].
    Nodes(Expr, NodeClaim),
}

/// What a requirement claims about a node. A *kill path* is a way to slow down, cut off or stop a
/// node from outside.
#[derive(Debug)]
pub(crate) enum NodeClaim {
    /// The node has a kill path at each of these levels.
    Has {
        levels: Vec<KillLevel>,
        /// The age in milliseconds past which a kill path's last test no longer counts.
        tested_within: Option<i64>,
    },
    /// The node has no path to certain other nodes.
    CannotReach {
        /// The condition that picks the other nodes.
        others: Expr,
        /// A condition on the session. The claim is only about the sessions that meet it.
        when: Option<Expr>,
    },
    /// The node cannot write to anything that its own kill paths rely on.
    CannotReachKillPaths,
}

/// The fields of a topology's node. A condition on a node reads them as arguments, in this order.
pub(crate) fn node_fields() -> RecordType {
    let kinds = NodeKind::ALL.map(|kind| kind.name().into());
    let fields = [
        ("name", Type::Text),
        ("kind", Type::Enum(EnumType::new("kind", kinds.into()))),
        ("tags", Type::Text.list()),
        ("external", Type::Bool),
        ("permissions", Type::Text.list()),
        ("risk_score", Type::Int),
    ];
    RecordType::new(fields.map(|(name, ty)| (name.into(), ty)).into(), false)
}

/// A `test` declaration. Its steps run in order, on a new session.
#[derive(Debug)]
pub(crate) struct PolicyTest {
    pub name: Text,
    pub span: Span,
    pub steps: Vec<TestStep>,
}

/// One step of a [`PolicyTest`].
#[derive(Debug)]
pub(crate) enum TestStep {
    /// `given` sets each of these values directly.
    Given(Vec<(GivenTarget, Value)>),
    /// `expect` asserts the condition, which is written at the span.
    Expect(Span, Expr),
    Request(TestRequest),
}

/// What `given` can set.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GivenTarget {
    /// A var, or the state.
    Var(VarId),
    Fact(Fact),
    /// The working folder of the requests that follow.
    Cwd,
    /// The folder that `~` stands for in the requests that follow.
    Home,
}

/// An op or a call in a test.
///
/// It holds names and JSON, as a runtime would send them, and not ids and values. That lets a test
/// send a faulty request, and check how it is refused.
#[derive(Debug)]
pub(crate) struct TestRequest {
    pub span: Span,
    pub role: Text,
    /// Whether `name` is an op that is sent. Otherwise it is a tool that is called.
    pub is_op: bool,
    pub name: Text,
    /// A JSON object.
    pub arguments: String,
    /// The verdict that the test expects, if it names one.
    pub verdict: Option<Verdict>,
    /// The reason that the test expects, if it names one.
    pub reason: Option<ReasonId>,
}
