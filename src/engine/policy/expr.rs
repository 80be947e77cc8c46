//! Expressions with every name resolved and every type checked.

use std::cmp::Ordering;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{RuleTarget, ToolId, VarId};
use crate::base::value::pattern::Pattern;
use crate::base::value::{Text, Type, Value, host};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Const(Value),
    Read(Read),
    /// A read against a constant. Most conditions are made of these, so they need no box.
    Test(Read, Comparison, Value),
    Compare(Comparison, Box<[Expr; 2]>),
    Not(Box<Expr>),
    And(Box<[Expr]>),
    Or(Box<[Expr]>),
    Has(Box<Expr>),
    /// An item, and a list.
    In(Box<[Expr; 2]>),
    /// An item, and a long constant list.
    InSet(Box<Expr>, Arc<FxHashSet<Value>>),
    /// `matches`, `imatches`, `under` or `inside`.
    Match(Box<Expr>, Patterns),
    /// A list, and the condition on its items.
    Quantifier {
        all: bool,
        operands: Box<[Expr; 2]>,
    },
    If(Box<[Expr; 3]>),
    Fallback(Box<[Expr; 2]>),
    /// `exact` where the result is a `decimal`, whichever way its operands were given.
    Arithmetic {
        operator: Arithmetic,
        exact: bool,
        operands: Box<[Expr; 2]>,
    },
    Size(Box<Expr>),
    /// The calls of a tool within so many milliseconds.
    Calls(ToolId, i64),
    /// A list or a record.
    List(Box<[Expr]>),
    Field(Box<Expr>, usize),
    UrlField(Box<Expr>, UrlField),
    /// A path that the policy writes from `~` or from the working folder.
    Path(Text),
    /// An argument whose place differs among a rule's targets.
    ArgumentOf(Box<[(RuleTarget, usize)]>),
}

/// Something that the session or the request holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Read {
    Var(VarId),
    Argument(u32),
    /// The item of an enclosing `any` or `all`, the innermost being 0.
    Item(u32),
    Role,
    Tool,
    Part(Field),
    Fact(Fact),
}

/// The right side of `matches`, `imatches` or `under`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Patterns {
    /// Absolute folders. With `under`, these need no pattern.
    Folders(Arc<[Value]>),
    /// Domains, spelt as parsed hosts are.
    Domains(Arc<[Value]>),
    /// `anchored` if none of them starts from `~` or the working folder.
    Fixed { patterns: Arc<[Pattern]>, anchored: bool },
    /// One pattern or a list of them, known only when the request is judged.
    Computed(Matcher, Box<Expr>),
}

/// How to read a pattern's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Matcher {
    PathGlob {
        ignore_case: bool,
    },
    TextGlob {
        ignore_case: bool,
    },
    /// A glob over paths that also takes all that its matches hold.
    FolderGlob,
    /// A folder given as text, which may start from `~` or the working folder.
    Folder,
    /// A folder given as a `path`.
    ResolvedFolder,
    Domain,
    /// A host is compared with it by `==` or `in`.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

/// Declares things that expressions can read, each with its name and type.
macro_rules! readable {
    ($(#[$about:meta])* $name:ident { $($variant:ident = $word:literal: $ty:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn find(name: &str) -> Option<Self> {
                match name {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                [$($word,)*][self as usize]
            }

            pub fn ty(self) -> Type {
                match self {
                    $(Self::$variant => $ty,)*
                }
            }
        }
    };
}

readable! {
    /// What a part of a call offers.
    Field {
        Path = "path": Type::Path,
        Recursive = "recursive": Type::Bool,
        Url = "url": Type::Url,
        Scheme = "scheme": Type::Text,
        Host = "host": Type::Text,
        Port = "port": Type::Int,
        Program = "program": Type::Text,
        Subcommand = "subcommand": Type::Text,
        Flags = "flags": Type::Text.list(),
        Operands = "operands": Type::Text.list(),
        Env = "env": Type::Text.list(),
        FedBy = "fed_by": Type::Text.list(),
        Cwd = "cwd": Type::Path.optional(),
    }
}

readable! {
    /// What any `url` offers.
    UrlField {
        Scheme = "scheme": Type::Text,
        Host = "host": Type::Text,
        Port = "port": Type::Int,
    }
}

readable! {
    /// What the engine offers about the sender and the session.
    Fact {
        SenderName = "sender.name": Type::Text,
        SenderGroups = "sender.groups": Type::Text.list(),
        Id = "session.id": Type::Text,
        Lane = "session.lane": Type::Text,
        Wave = "session.wave": Type::Text,
        Labels = "session.labels": Type::Text.list(),
        OwnFiles = "own_files": Type::Path.list(),
        Turns = "used.turns": Type::Int,
        Tokens = "used.tokens": Type::Int,
        ContextTokens = "used.context_tokens": Type::Int,
        Calls = "used.calls": Type::Int,
        Questions = "used.questions": Type::Int,
        Spend = "used.spend": Type::Decimal,
        Wall = "used.wall": Type::Duration,
        Throughput = "used.throughput": Type::Decimal,
        RefusalsInRow = "used.refusals_in_row": Type::Int,
        UnwitnessedFor = "used.unwitnessed_for": Type::Duration,
        InState = "used.in_state": Type::Duration,
    }
}

impl Expr {
    pub const TRUE: Self = Self::Const(Value::Bool(true));

    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let computed = if let Self::Match(_, Patterns::Computed(_, patterns)) = self {
            Some(&**patterns)
        } else {
            None
        };
        let direct: &[Expr] = match self {
            Self::Const(_)
            | Self::Read(_)
            | Self::Test(..)
            | Self::Calls(..)
            | Self::Path(_)
            | Self::ArgumentOf(_) => &[],
            Self::And(items) | Self::Or(items) | Self::List(items) => items,
            Self::Compare(_, pair) | Self::In(pair) | Self::Fallback(pair) => &**pair,
            Self::Quantifier { operands, .. } | Self::Arithmetic { operands, .. } => &**operands,
            Self::If(branches) => &**branches,
            Self::Not(inner) | Self::Has(inner) | Self::Size(inner) => std::slice::from_ref(inner),
            Self::InSet(inner, _) | Self::Match(inner, _) => std::slice::from_ref(inner),
            Self::Field(inner, _) | Self::UrlField(inner, _) => std::slice::from_ref(inner),
        };
        direct.iter().chain(computed)
    }

    /// Whether this expression, or any within it, meets `test`.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    /// Whether it reads anything that meets `test`.
    pub fn reads(&self, mut test: impl FnMut(Read) -> bool) -> bool {
        self.any(&mut |expr| matches!(expr, Self::Read(read) | Self::Test(read, ..) if test(*read)))
    }

    pub fn reads_part(&self) -> bool {
        self.reads(|read| matches!(read, Read::Part(_)))
    }

    /// Whether it is the item that the innermost `any` or `all` has come to, or a field of that.
    pub fn is_own_item(&self) -> bool {
        match self {
            Self::Field(inner, _) | Self::UrlField(inner, _) => inner.is_own_item(),
            _ => matches!(self, Self::Read(Read::Item(0))),
        }
    }

    /// Whether it is the host of a URL, which has been parsed.
    #[inline]
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Read(Read::Part(Field::Host)) | Self::UrlField(_, UrlField::Host))
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(Read)) {
        self.reads(|read| {
            visit(read);
            false
        });
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Expr] {
        if let Self::And(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Whether some request could make it end in `POLICY_ERROR`.
    pub fn can_fail(&self) -> bool {
        self.any(&mut |expr| expr.can_fail_itself())
    }

    pub fn can_fail_itself(&self) -> bool {
        match self {
            Self::Arithmetic { .. } | Self::Path(_) => true,
            Self::Match(_, Patterns::Fixed { anchored, .. }) => !anchored,
            Self::Match(subject, Patterns::Domains(_)) => !subject.is_host(),
            Self::Match(_, Patterns::Computed(matcher, _)) => matcher.can_fail(),
            Self::Quantifier { operands, .. } => operands[1].any(&mut |inner| match inner {
                Self::Size(measured) => !measured.is_own_item(),
                Self::Quantifier { .. } | Self::In(_) => true,
                _ => matches!(inner, Self::Match(_, Patterns::Computed(..))),
            }),
            _ => false,
        }
    }
}

impl Patterns {
    /// More folders or domains than this are kept sorted, to be searched by halves.
    pub const LONGEST_SCAN: usize = 32;
}

impl Field {
    pub fn is_of_path(self) -> bool {
        matches!(self, Self::Path | Self::Recursive)
    }

    pub fn is_of_url(self) -> bool {
        matches!(self, Self::Url | Self::Scheme | Self::Host | Self::Port)
    }

    /// Whether it tells of the part's path or URL, and not of its shell command.
    pub fn is_of_subject(self) -> bool {
        self.is_of_path() || self.is_of_url()
    }
}

impl Comparison {
    /// Whether it holds of two values that stand in this order. A table needs no branch.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        let less_equal_greater: u8 = match self {
            Self::Equal => 0b010,
            Self::Unequal => 0b101,
            Self::Less => 0b100,
            Self::AtMost => 0b110,
            Self::Greater => 0b001,
            Self::AtLeast => 0b011,
        };
        less_equal_greater >> (1 - order as i8) & 1 == 1
    }

    /// The comparison that gives the same answer with its sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }
}

impl Matcher {
    /// Whether some text is not valid for it.
    pub fn can_fail(self) -> bool {
        !matches!(self, Self::ResolvedFolder | Self::Host)
    }

    /// An empty domain is valid, and has no host in it.
    pub fn is_valid(self, text: &str) -> bool {
        match self {
            Self::Domain => text.is_empty() || host::parse(text).is_some(),
            _ => !self.can_fail() || self.pattern(text).is_ok(),
        }
    }

    /// Hosts and domains are no patterns: they are compared as text.
    pub fn pattern(self, text: &str) -> Result<Pattern, String> {
        match self {
            Self::PathGlob { ignore_case } => Pattern::path_glob(text, ignore_case),
            Self::FolderGlob if text.is_empty() => Pattern::path_glob(text, false),
            Self::FolderGlob => Pattern::path_glob(&format!("{text}/**"), false),
            Self::TextGlob { ignore_case } => Pattern::text_glob(text, ignore_case),
            Self::Folder | Self::ResolvedFolder | Self::Domain | Self::Host => {
                Pattern::folder(text)
            }
        }
    }
}
