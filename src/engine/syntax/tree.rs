//! A policy as it was written, with no name resolved.

use rust_decimal::Decimal;

use crate::base::diagnostic::Span;
use crate::base::value::Text;

#[derive(Clone, Debug, Default)]
pub(crate) struct Name {
    pub text: Text,
    pub span: Span,
    pub quoted: bool,
}

#[derive(Debug)]
pub(crate) struct Declaration {
    /// For `use` the file's name, and for `default` the keyword.
    pub name: Name,
    pub body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Use { except: Vec<Name> },
    Reason { message: Name },
    Role { capabilities: Vec<Name>, untrusted: bool },
    State { marks: Vec<Name>, refuses: Vec<Name> },
    Group { members: Vec<Name> },
    Enum { values: Vec<Name> },
    Var { ty: Type, initial: Option<Expr> },
    Const { ty: Option<Type>, value: Expr },
    Op(Op),
    Trip(Box<Trip>),
    Tool(Tool),
    Rule(Rule),
    Default { verdict: Name, reason: Name, unless: Option<Expr> },
    Require(Box<Claim>),
    Test { steps: Vec<Step> },
}

impl Body {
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

#[derive(Debug)]
pub(crate) enum Type {
    Named(Name),
    List(Box<Type>),
    Record(Fields),
    Optional(Box<Type>),
}

/// The fields of a record, or the arguments of an op or a tool.
#[derive(Debug, Default)]
pub(crate) struct Fields {
    pub fields: Vec<(Name, Type)>,
    /// Whether the list ends in `..`.
    pub open: bool,
}

#[derive(Debug)]
pub(crate) struct Op {
    pub parameters: Fields,
    pub description: Option<Name>,
    pub clauses: Vec<(Span, Clause)>,
}

#[derive(Debug)]
pub(crate) enum Clause {
    Needs(Name),
    At(Name),
    Witness(Name),
    From { states: Vec<Name>, to: Option<Name>, when: Option<Expr> },
    Noop(Vec<Name>),
    RefuseIn(Name, Vec<Name>),
    RefuseWhen(Name, Expr),
    Effect(Effect),
    Cascades,
    Provides(Vec<Name>),
    Does(Name),
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub span: Span,
    /// Whether it is `add … to`, not `set`.
    pub adds: bool,
    pub var: Name,
    pub value: Expr,
    pub when: Option<Expr>,
}

#[derive(Debug)]
pub(crate) struct Trip {
    pub op: Name,
    pub arguments: Vec<(Name, Expr)>,
    pub reason: Name,
    pub when: Expr,
}

#[derive(Debug)]
pub(crate) struct Tool {
    pub parameters: Fields,
    pub only: bool,
    pub acts: Vec<Act>,
}

/// A verb, such as `reads`, with one argument that it applies to.
#[derive(Debug)]
pub(crate) struct Act {
    pub verb: Name,
    pub argument: Name,
    /// `in` or `matching`, and the argument after it.
    pub modifier: Option<(Name, Name)>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub verdict: Option<Name>,
    pub reason: Option<Name>,
    pub targets: Vec<Target>,
    /// The kinds of part after `any except`, which stands in place of targets.
    pub except: Vec<Name>,
    pub when: Option<Expr>,
    pub effects: Vec<Effect>,
}

#[derive(Debug)]
pub(crate) struct Target {
    pub is_op: bool,
    pub name: Name,
}

#[derive(Debug)]
pub(crate) enum Claim {
    Never(Expr),
    Once(Expr, Expr),
    CannotCause(Name, Expr),
    CanForce(Name, Expr, Expr),
    NodesHave { nodes: Expr, levels: Vec<Name>, within: Option<Expr> },
    NodesCannotReach { nodes: Expr, others: Expr, when: Option<Expr> },
    NodesCannotReachKillPaths { nodes: Expr },
}

#[derive(Debug)]
pub(crate) enum Step {
    Given(Vec<(Name, Expr)>),
    Expect(Expr),
    Request(Box<Request>),
}

#[derive(Debug)]
pub(crate) struct Request {
    pub span: Span,
    pub role: Name,
    pub target: Target,
    pub arguments: Vec<(Name, Expr)>,
    pub verdict: Option<Name>,
    pub reason: Option<Name>,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub span: Span,
    /// The levels of the tree below this one.
    pub height: usize,
    pub form: Form,
}

impl Expr {
    pub fn new(span: Span, form: Form) -> Self {
        let height = form.children().map(|child| child.height + 1).max().unwrap_or(0);
        Self { span, height, form }
    }
}

#[derive(Debug)]
pub(crate) enum Form {
    Int(i64),
    Decimal(Decimal),
    Duration(i64),
    Text(Text),
    /// A name, with any `.field` that follows it.
    Dotted(Text),
    List(Vec<Expr>),
    Record(Vec<(Name, Expr)>),
    Not(Box<Expr>),
    Has(Box<Expr>),
    Negate(Box<Expr>),
    Size(Box<Expr>),
    Calls(Box<(Name, Expr)>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    If(Box<[Expr; 3]>),
    /// The item's name, then the list and the condition.
    Quantifier {
        all: bool,
        binding: Box<(Name, [Expr; 2])>,
    },
}

impl Form {
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let entries = if let Self::Record(entries) = self { &entries[..] } else { &[] };
        let direct: &[Expr] = match self {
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
            Self::Calls(call) => std::slice::from_ref(&call.1),
            Self::Binary(_, operands) => &**operands,
            Self::If(branches) => &**branches,
            Self::Quantifier { binding, .. } => &binding.1,
        };
        direct.iter().chain(entries.iter().map(|(_, value)| value))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Times,
    Plus,
    Minus,
    Fallback,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Matches,
    IMatches,
    Under,
    Inside,
    And,
    Or,
}
