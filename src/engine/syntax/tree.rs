//! The syntax tree: a policy as it was written, with no name resolved and no type checked.
//!
//! The parser builds these types and the compiler reads them. Most have a counterpart in the
//! compiled model, as [`OpDecl`] has `OpDefinition` and [`ExprNode`] has `Expr`. The language is
//! described in `docs/reference/language.md`.

use rust_decimal::Decimal;

use crate::base::diagnostic::Span;
use crate::base::value::Text;

/// One top-level item of a policy, such as a `state`, an `op` or a `rule`.
#[derive(Debug)]
pub(crate) struct Declaration {
    /// The name that is declared. For `use` this is the path, and for `default` the keyword.
    pub name: NameNode,
    pub body: DeclBody,
}

/// A word or a quoted text, and where it stands.
#[derive(Clone, Debug)]
pub(crate) struct NameNode {
    /// The text without its quotes, and with its escapes undone.
    pub text: Text,
    pub span: Span,
    pub is_quoted: bool,
}

/// What follows a declaration's name. There is one variant for each keyword.
#[derive(Debug)]
pub(crate) enum DeclBody {
    /// `use "PATH" [except NAMES]`
    Use {
        except: Vec<NameNode>,
    },
    /// `reason NAME "MESSAGE"`
    Reason {
        message: NameNode,
    },
    /// `role NAME [can CAPABILITIES] [untrusted]`
    Role {
        capabilities: Vec<NameNode>,
        is_untrusted: bool,
    },
    /// `state NAME [initial] [MARK] [refuses REASON]`. The word `initial` is among the `marks`. The
    /// grammar lets each part repeat, so that the compiler can say what is wrong with that.
    State {
        marks: Vec<NameNode>,
        refuses: Vec<NameNode>,
    },
    /// `group NAME = STATES_AND_GROUPS`
    Group {
        members: Vec<NameNode>,
    },
    /// `enum NAME = VALUES`
    Enum {
        values: Vec<NameNode>,
    },
    /// `var NAME: TYPE [= EXPR]`
    Var {
        ty: TypeNode,
        initial: Option<ExprNode>,
    },
    /// `const NAME[: TYPE] = EXPR`
    Const {
        ty: Option<TypeNode>,
        value: ExprNode,
    },
    Op(OpDecl),
    Trip(Box<TripDecl>),
    Tool(ToolDecl),
    Rule(RuleDecl),
    /// `default VERDICT REASON [unless CONDITION]`
    Default {
        verdict: NameNode,
        reason: NameNode,
        unless: Option<ExprNode>,
    },
    /// `require NAME: CLAIM`
    Require(Box<ClaimNode>),
    /// `test "NAME" { STEPS }`
    Test {
        steps: Vec<StepNode>,
    },
}

impl DeclBody {
    /// The word that the declaration starts with.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Use { .. } => "use",
            Self::Reason { .. } => "reason",
            Self::Role { .. } => "role",
            Self::State { .. } => "state",
            Self::Group { .. } => "group",
            Self::Enum { .. } => "enum",
            Self::Var { .. } => "var",
            Self::Const { .. } => "const",
            Self::Op(_) => "op",
            Self::Trip(_) => "trip",
            Self::Tool(_) => "tool",
            Self::Rule(_) => "rule",
            Self::Default { .. } => "default",
            Self::Require(_) => "require",
            Self::Test { .. } => "test",
        }
    }
}

/// A type as it is written.
#[derive(Debug)]
pub(crate) enum TypeNode {
    /// A built-in type such as `int`, or a declared enum.
    Named(NameNode),
    /// `[TYPE]`
    List(Box<TypeNode>),
    /// `{ FIELDS }`
    Record(FieldList),
    /// `TYPE?`
    Optional(Box<TypeNode>),
}

/// The fields of a record type, or the parameters of an op or a tool.
#[derive(Debug, Default)]
pub(crate) struct FieldList {
    pub fields: Vec<FieldDecl>,
    /// Whether the list ends in `..`, which allows fields that it does not name.
    pub is_open: bool,
}

/// `NAME: TYPE`
#[derive(Debug)]
pub(crate) struct FieldDecl {
    pub name: NameNode,
    pub ty: TypeNode,
}

/// A name that is given a value: a record's field, an argument, or a setting after `given`.
#[derive(Debug)]
pub(crate) struct NamedExpr {
    pub name: NameNode,
    pub value: ExprNode,
}

/// `op NAME[(PARAMETERS)] ["DESCRIPTION"] { CLAUSES }`
#[derive(Debug)]
pub(crate) struct OpDecl {
    pub parameters: FieldList,
    pub description: Option<NameNode>,
    pub clauses: Vec<ClauseNode>,
}

/// One clause between an op's braces.
#[derive(Debug)]
pub(crate) struct ClauseNode {
    pub span: Span,
    pub kind: ClauseKind,
}

/// What a [`ClauseNode`] says.
#[derive(Debug)]
pub(crate) enum ClauseKind {
    /// `needs CAPABILITY`
    Needs(NameNode),
    /// `at LANDING`
    At(NameNode),
    /// `witness NAME`
    Witness(NameNode),
    /// `from STATES [to STATE] [when CONDITION]`
    From {
        states: Vec<NameNode>,
        to: Option<NameNode>,
        when: Option<ExprNode>,
    },
    /// `noop in STATES`
    Noop {
        states: Vec<NameNode>,
    },
    /// `refuse REASON in STATES`
    RefuseIn {
        reason: NameNode,
        states: Vec<NameNode>,
    },
    /// `refuse REASON when CONDITION`
    RefuseWhen {
        reason: NameNode,
        when: ExprNode,
    },
    Effect(EffectNode),
    /// `cascades`
    Cascades,
    /// `provides KILL_LEVELS`
    Provides(Vec<NameNode>),
    /// `does ACTION`
    Does(NameNode),
}

/// `set VAR = EXPR` or `add EXPR to VAR`.
#[derive(Debug)]
pub(crate) struct EffectNode {
    /// The text of the effect, without its `when`.
    pub span: Span,
    /// Whether the keyword is `add`.
    pub adds: bool,
    pub var: NameNode,
    pub value: ExprNode,
    /// The condition of an op's effect. A rule's effects have none of their own.
    pub when: Option<ExprNode>,
}

/// `trip NAME: send OP[(ARGUMENTS)] because REASON when CONDITION`
#[derive(Debug)]
pub(crate) struct TripDecl {
    pub op: NameNode,
    pub arguments: Vec<NamedExpr>,
    pub reason: NameNode,
    pub when: ExprNode,
}

/// `tool NAME[(PARAMETERS)] ["DESCRIPTION"] [only] ACTIONS`. Nothing reads the description.
#[derive(Debug)]
pub(crate) struct ToolDecl {
    pub parameters: FieldList,
    /// Whether the tool is marked `only`: it does nothing but its actions.
    pub only: bool,
    pub actions: Vec<ToolActionNode>,
}

/// A verb and one argument that it applies to. `reads a, b` gives two of these.
#[derive(Debug)]
pub(crate) struct ToolActionNode {
    pub verb: NameNode,
    pub argument: NameNode,
    pub modifier: Option<ActionModifier>,
}

/// The end of `runs COMMAND in FOLDER` or of `searches PATH matching GLOB`.
#[derive(Clone, Debug)]
pub(crate) struct ActionModifier {
    /// The word `in` or `matching`.
    pub preposition: NameNode,
    pub argument: NameNode,
}

/// `rule NAME: [VERDICT [REASON]] on TARGETS [when CONDITION] [then EFFECTS]`
#[derive(Debug)]
pub(crate) struct RuleDecl {
    pub verdict: Option<NameNode>,
    pub reason: Option<NameNode>,
    pub targets: Vec<TargetNode>,
    /// The kinds of part after `any except`. A rule has either these or `targets`.
    pub except: Vec<NameNode>,
    pub when: Option<ExprNode>,
    pub effects: Vec<EffectNode>,
}

/// What a rule is on, or what a test's step sends or calls.
#[derive(Debug)]
pub(crate) struct TargetNode {
    /// Whether the name follows `op` or `sends`. Otherwise it is a tool, a kind of part or `any`.
    pub is_op: bool,
    pub name: NameNode,
}

/// What a `require` declaration claims.
#[derive(Debug)]
pub(crate) enum ClaimNode {
    /// `never CONDITION`
    Never(ExprNode),
    /// `once CONDITION never CONDITION`
    OnceNever { once: ExprNode, never: ExprNode },
    /// `ROLE cannot cause CONDITION`
    CannotCause { role: NameNode, condition: ExprNode },
    /// `ROLE can force CONDITION within NUMBER`
    CanForce { role: NameNode, condition: ExprNode, max_ops: ExprNode },
    /// `node where CONDITION has KILL_LEVELS [tested within DURATION]`
    NodesHave { nodes: ExprNode, levels: Vec<NameNode>, tested_within: Option<ExprNode> },
    /// `node where CONDITION cannot reach node where CONDITION [when CONDITION]`
    NodesCannotReach { nodes: ExprNode, others: ExprNode, when: Option<ExprNode> },
    /// `node where CONDITION cannot reach its kill paths`
    NodesCannotReachKillPaths { nodes: ExprNode },
}

/// One step between a test's braces.
#[derive(Debug)]
pub(crate) enum StepNode {
    /// `given NAME = EXPR, …`
    Given(Vec<NamedExpr>),
    /// `expect CONDITION`
    Expect(ExprNode),
    Request(Box<RequestNode>),
}

/// `ROLE sends OP[(ARGUMENTS)]` or `ROLE calls TOOL[(ARGUMENTS)]`, then `[=> VERDICT [REASON]]`.
#[derive(Debug)]
pub(crate) struct RequestNode {
    pub span: Span,
    pub role: NameNode,
    pub target: TargetNode,
    pub arguments: Vec<NamedExpr>,
    pub verdict: Option<NameNode>,
    pub reason: Option<NameNode>,
}

/// An expression, with its operators grouped by precedence.
#[derive(Debug)]
pub(crate) struct ExprNode {
    pub span: Span,
    /// The number of levels below this node. The parser bounds it, so that code which walks an
    /// expression recursively cannot overflow the stack.
    pub height: usize,
    pub kind: ExprKind,
}

impl ExprNode {
    /// Makes a node, and computes its height from its children's.
    pub fn new(span: Span, kind: ExprKind) -> Self {
        let height = kind.children().map(|child| child.height + 1).max().unwrap_or(0);
        Self { span, height, kind }
    }
}

/// The forms that an expression can take.
#[derive(Debug)]
pub(crate) enum ExprKind {
    Int(i64),
    Decimal(Decimal),
    /// A duration in milliseconds.
    Duration(i64),
    Text(Text),
    /// A name, with any fields that follow it: `paused`, `true` or `args.order.id`.
    Dotted(Text),
    List(Vec<ExprNode>),
    Record(Vec<NamedExpr>),
    /// `not EXPR`
    Not(Box<ExprNode>),
    /// `has EXPR`
    Has(Box<ExprNode>),
    /// `-EXPR`
    Negate(Box<ExprNode>),
    /// `size(EXPR)`
    Size(Box<ExprNode>),
    Calls(Box<CallsNode>),
    /// All the operands of `a and b and c`. A flat list keeps a long chain from being a deep tree.
    And(Vec<ExprNode>),
    /// All the operands of `a or b or c`.
    Or(Vec<ExprNode>),
    /// An operator, with its left and right operands.
    Binary(BinaryOperator, Box<[ExprNode; 2]>),
    /// The expressions after `if`, `then` and `else`.
    If(Box<[ExprNode; 3]>),
    Quantifier(Box<QuantifierNode>),
}

/// `calls(TOOL, DURATION)`
#[derive(Debug)]
pub(crate) struct CallsNode {
    pub tool: NameNode,
    pub window: ExprNode,
}

/// `any ITEM in LIST: CONDITION`, or the same with `all`.
#[derive(Debug)]
pub(crate) struct QuantifierNode {
    pub is_all: bool,
    pub item: NameNode,
    /// The list, then the condition.
    pub operands: [ExprNode; 2],
}

impl ExprKind {
    /// The expressions directly inside this one.
    pub fn children(&self) -> impl Iterator<Item = &ExprNode> {
        let operands: &[ExprNode] = match self {
            Self::Int(_)
            | Self::Decimal(_)
            | Self::Duration(_)
            | Self::Text(_)
            | Self::Dotted(_)
            | Self::Record(_) => &[],
            Self::List(items) | Self::And(items) | Self::Or(items) => items,
            Self::Not(inner) | Self::Has(inner) | Self::Negate(inner) | Self::Size(inner) => {
                std::slice::from_ref(inner)
            }
            Self::Calls(calls) => std::slice::from_ref(&calls.window),
            Self::Binary(_, operands) => &**operands,
            Self::If(operands) => &**operands,
            Self::Quantifier(quantifier) => &quantifier.operands,
        };

        let fields: &[NamedExpr] = match self {
            Self::Record(fields) => fields,
            _ => &[],
        };
        operands.iter().chain(fields.iter().map(|field| &field.value))
    }
}

/// An operator that takes exactly two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOperator {
    Times,
    Plus,
    Minus,
    /// `??`, which gives its right operand where the left one is `none`.
    Fallback,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Matches,
    /// `imatches`, which is `matches` without regard to letter case.
    IMatches,
    Under,
    Inside,
}
