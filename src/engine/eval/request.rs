//! A request: an op or a tool call, with its names resolved and its arguments typed.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Text, Value};
use crate::engine::parts::{Part, PartKind};
use crate::engine::policy::{OpId, Policy, RoleId, ToolId};

/// An op or a tool call, ready to be judged by the policy that built it.
///
/// Build one with [`Policy::op`], [`Policy::call`] or [`Policy::request`]. Building never fails: a
/// faulty request is refused when it is judged. So is a request that another policy built.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) policy_id: u64,
    pub(crate) kind: RequestKind,
    pub(crate) role: RoleId,
    /// Whether the request named a role that the policy lacks.
    pub(crate) has_unknown_role: bool,
    /// One value for each declared parameter, or none if the request is malformed.
    pub(crate) arguments: Arguments,
    /// Why the request is `MALFORMED`, if it is.
    pub(crate) why_malformed: Option<Box<str>>,
    pub(crate) sender: Option<Box<Sender>>,
    /// The absolute folder that relative paths start from.
    pub(crate) cwd: Option<Text>,
    /// The absolute folder that `~` stands for.
    pub(crate) home: Option<Text>,
}

/// The arguments of an op or a call, in the order in which its parameters are declared.
pub(crate) type Arguments = SmallVec<[Value; 4]>;

/// What a request asks for.
#[derive(Clone, Debug)]
pub(crate) enum RequestKind {
    Op(OpId),
    /// An op of this name, which the policy doesn't declare.
    UnknownOp(Text),
    Call(ToolCall),
    /// The input could not be read as a request at all.
    Unreadable,
}

/// A call of a tool, split into *parts*: the things that it does, such as reading one file.
#[derive(Clone, Debug)]
pub(crate) struct ToolCall {
    /// `None` for a tool that is not declared.
    pub tool: Option<ToolId>,
    /// The tool's name, as the text that a policy reads as `tool`.
    pub name: Value,
    /// What the arguments say that the call does.
    pub parts: Vec<Part>,
    /// Whether the call also has a part of kind `call`, which stands for the call as a whole. That
    /// part comes after the others, and is not stored in `parts`.
    pub has_call_part: bool,
    /// How many of the first `parts` the call certainly has. A real call has them all. A call that
    /// an analysis makes up may or may not have the remaining ones.
    pub certain_part_count: usize,
}

/// Who sent a request, which a policy reads as `sender.name` and `sender.groups`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sender {
    pub name: Text,
    pub groups: Arc<[Value]>,
}

impl Request {
    #[inline]
    pub(crate) fn new(
        policy: &Policy,
        kind: RequestKind,
        role: RoleId,
        arguments: Arguments,
    ) -> Self {
        Self {
            policy_id: policy.id,
            kind,
            role,
            has_unknown_role: false,
            arguments,
            why_malformed: None,
            sender: None,
            cwd: None,
            home: None,
        }
    }

    /// A request to be filled in, which is refused until it has been.
    #[inline]
    pub(crate) fn blank(policy: &Policy) -> Self {
        Self::new(policy, RequestKind::Unreadable, policy.no_role(), Arguments::new())
    }

    /// The request that stands for input which could not be read.
    pub(crate) fn unreadable(policy: &Policy, why: impl Into<Box<str>>) -> Self {
        Self { why_malformed: Some(why.into()), ..Self::blank(policy) }
    }

    /// The folders that the request's relative paths and `~` start from.
    #[inline]
    pub(crate) fn bases(&self) -> BaseDirs<'_> {
        BaseDirs { cwd: self.cwd.as_deref(), home: self.home.as_deref() }
    }

    /// The parameters of the request's op or tool, if the policy declares that.
    pub(crate) fn parameters<'p>(&self, policy: &'p Policy) -> Option<&'p RecordType> {
        match &self.kind {
            RequestKind::Op(op) => Some(&policy[*op].parameters),
            RequestKind::Call(call) => Some(&policy[call.tool?].parameters),
            RequestKind::UnknownOp(_) | RequestKind::Unreadable => None,
        }
    }

    /// The call that the request makes, if it is one.
    pub(crate) fn as_call(&self) -> Option<&ToolCall> {
        match &self.kind {
            RequestKind::Call(call) => Some(call),
            _ => None,
        }
    }
}

/// The part of kind `call`. It holds nothing, so all calls share it.
static CALL_PART: Part = Part::new(PartKind::Call, Value::None);

impl ToolCall {
    /// Every part, with the `call` part last.
    #[inline]
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        let call_part = self.has_call_part.then_some(&CALL_PART);
        self.parts.iter().chain(call_part)
    }

    /// How many parts [`ToolCall::all_parts`] gives.
    #[inline]
    pub(super) fn part_count(&self) -> usize {
        self.parts.len() + usize::from(self.has_call_part)
    }

    /// One of [`ToolCall::all_parts`], by its index.
    #[inline]
    pub(super) fn part(&self, index: usize) -> &Part {
        self.parts.get(index).unwrap_or(&CALL_PART)
    }

    /// Whether the call has the part at `index` whatever its data. That holds for the `call` part.
    pub(super) fn is_part_certain(&self, index: usize) -> bool {
        index < self.certain_part_count || index == self.parts.len()
    }
}
