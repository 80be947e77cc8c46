//! Tools, and the rules that judge calls of them.
//!
//! A tool's declaration says what it does with its arguments. From that, each call is split into
//! *parts*: a copy, for example, is a `read` of one path and a `write` of another. Rules judge the
//! parts. A part gets the strictest verdict among the rules that match it. If none of them
//! covers it, the policy's default counts too. The call gets the strictest verdict among its parts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Effect, Expr, OpId, ReasonId, ToolId};
use crate::base::diagnostic::Span;
use crate::base::value::{RecordType, Text, Value};
use crate::engine::parts::PartKind;

/// A `rule` declaration.
#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Text,
    pub span: Span,
    /// This is `None` for a rule that only has effects.
    pub verdict: Option<Verdict>,
    /// Every `review` and `fail` rule has a reason.
    pub reason: Option<ReasonId>,
    /// The rule applies to whatever any one of these covers.
    pub targets: Vec<RuleTarget>,
    /// Whether the rule is written `on any except …`. Its targets are then the kinds of part that
    /// remain, but it relates to the default as a rule on `any` does.
    pub is_any_except: bool,
    /// The condition, which is the constant `true` if none is written.
    pub when: Expr,
    pub effects: Vec<Effect>,
}

impl Rule {
    /// The rule's condition, then the expressions of its effects.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.when).chain(self.effects.iter().flat_map(Effect::expressions))
    }
}

/// One of the things after a rule's `on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RuleTarget {
    /// `any` covers every part of every call, and no op.
    Any,
    /// A word such as `read` covers every part of that kind.
    Kind(PartKind),
    /// A tool's name covers every part of a call of that tool.
    Tool(ToolId),
    /// `op any` covers every op.
    AnyOp,
    /// `op NAME` covers one op.
    Op(OpId),
}

/// The policy's `default`: the answer for a part that no rule covers.
#[derive(Debug)]
pub(crate) struct DefaultRule {
    /// This is `None` if the policy declares no default, and so has `fail NO_RULE`.
    pub span: Option<Span>,
    /// This is `Review` or `Fail`.
    pub verdict: Verdict,
    pub reason: ReasonId,
    /// Where this condition holds, the part passes instead.
    pub unless: Option<Expr>,
}

/// The answer to a request. Verdicts are ordered from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub enum Verdict {
    /// The request goes ahead.
    Pass,
    /// The request waits for a person's approval.
    Review,
    /// The request is refused.
    Fail,
}

impl Verdict {
    /// The word for each verdict, in the order of the variants.
    pub(crate) const NAMES: [(&str, Self); 3] =
        [("pass", Self::Pass), ("review", Self::Review), ("fail", Self::Fail)];

    /// The word by which a policy names the verdict.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A `tool` declaration.
#[derive(Debug)]
pub(crate) struct Tool {
    /// The name is kept as a text value, so that an expression can read `tool` without a copy.
    pub name: Value,
    pub parameters: RecordType,
    /// Whether the tool does nothing but its actions. A call of any other tool also has a part of
    /// the kind `call`, which stands for the call as a whole. So does any call that would
    /// otherwise have no part.
    pub only: bool,
    /// What the tool does, each with the index of the argument that it does it to.
    pub actions: Vec<(ToolAction, usize)>,
    /// The longest window, in milliseconds, over which any `calls(…)` counts this tool. A session
    /// need not remember older calls.
    pub window: Option<i64>,
}

impl Tool {
    pub fn name(&self) -> &str {
        self.name.as_str().unwrap_or_default()
    }
}

/// What a tool does with one of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ToolAction {
    /// The tool reads, writes or deletes a path, or fetches a URL.
    Touches(PartKind),
    /// The tool reads the files below a path.
    Searches {
        /// The index of the argument that holds a glob to select the files.
        filter: Option<usize>,
    },
    /// The tool runs a shell command.
    Runs {
        /// The index of the argument that holds the folder in which the command starts.
        folder: Option<usize>,
    },
    /// The tool applies a patch.
    Patches,
}

impl ToolAction {
    /// The verb for each action.
    pub const NAMES: [(&str, Self); 7] = [
        ("reads", Self::Touches(PartKind::Read)),
        ("searches", Self::Searches { filter: None }),
        ("writes", Self::Touches(PartKind::Write)),
        ("deletes", Self::Touches(PartKind::Delete)),
        ("fetches", Self::Touches(PartKind::Fetch)),
        ("runs", Self::Runs { folder: None }),
        ("patches", Self::Patches),
    ];
}
