//! Tools, and the rules that judge calls of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Effect, Expr, OpId, ReasonId, ToolId};
use crate::base::diagnostic::Span;
use crate::base::value::{RecordType, Text, Value};
use crate::engine::parts::PartKind;

/// The answer to a request, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub enum Verdict {
    /// It goes ahead.
    Pass,
    /// It waits for a person's approval.
    Review,
    /// It is refused.
    Fail,
}

impl Verdict {
    pub(crate) const NAMES: [(&str, Self); 3] =
        [("pass", Self::Pass), ("review", Self::Review), ("fail", Self::Fail)];

    /// The word by which a policy names it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Debug)]
pub(crate) struct Tool {
    /// Text.
    pub name: Value,
    pub parameters: RecordType,
    /// Whether a call that gave a part has no `call` part.
    pub only: bool,
    /// What it does, each with the place of the argument that it does it to.
    pub acts: Vec<(ToolAction, usize)>,
    /// The longest window, in milliseconds, in which some `calls(…)` counts this tool.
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
    /// It reads, writes, deletes or fetches it.
    Touches(PartKind),
    /// It reads the files in it. `filter` is the place of a glob that selects them.
    Searches {
        filter: Option<usize>,
    },
    /// `folder` is the place of the folder that the command starts in.
    Runs {
        folder: Option<usize>,
    },
    Patches,
}

impl ToolAction {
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

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Text,
    pub span: Span,
    /// `None` for a rule that only has effects.
    pub verdict: Option<Verdict>,
    /// Every `review` and `fail` rule has one.
    pub reason: Option<ReasonId>,
    pub targets: Vec<RuleTarget>,
    /// Whether its targets are the kinds that `any except …` leaves. It acts as one on `any`.
    pub is_blanket: bool,
    pub when: Expr,
    pub effects: Vec<Effect>,
}

impl Rule {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.when].into_iter().chain(self.effects.iter().flat_map(Effect::expressions))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RuleTarget {
    /// Every part of every call, and no op.
    Any,
    Kind(PartKind),
    Tool(ToolId),
    AnyOp,
    Op(OpId),
}

/// The policy's `default`: the answer for a part that no rule covers.
#[derive(Debug)]
pub(crate) struct DefaultRule {
    pub span: Option<Span>,
    pub verdict: Verdict,
    pub reason: ReasonId,
    pub unless: Option<Expr>,
}
