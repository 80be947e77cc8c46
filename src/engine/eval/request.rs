//! An op or a tool call, with its names resolved and its arguments typed.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::base::value::path::BaseDirs;
use crate::base::value::{RecordType, Text, Value};
use crate::engine::parts::Part;
use crate::engine::policy::{OpId, Policy, RoleId, ToolId};

/// An op or a tool call, ready to be judged by the policy that built it. Building one never
/// fails: a faulty request is one that gets refused.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) policy: u64,
    pub(crate) intent: RequestKind,
    pub(crate) role: RoleId,
    /// Whether it named a role that the policy lacks.
    pub(crate) unknown_role: bool,
    /// One for each declared parameter, unless there is a flaw.
    pub(crate) arguments: Arguments,
    /// Why it is `MALFORMED`.
    pub(crate) flaw: Option<Box<str>>,
    pub(crate) sender: Option<Box<Sender>>,
    pub(crate) cwd: Option<Text>,
    pub(crate) home: Option<Text>,
}

pub(crate) type Arguments = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub(crate) enum RequestKind {
    Op(OpId),
    UnknownOp(Text),
    Call(ToolCall),
    /// It is no request at all.
    Unreadable,
}

#[derive(Clone, Debug)]
pub(crate) struct ToolCall {
    /// `None` for a tool that is not declared.
    pub tool: Option<ToolId>,
    /// Text.
    pub name: Value,
    /// What its arguments say that it does.
    pub parts: Vec<Part>,
    /// Whether it also has a part of kind `call`.
    pub whole: bool,
    /// How many of `parts` it surely has. Only an analysis is unsure of any.
    pub sure_parts: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sender {
    pub name: Text,
    pub groups: Arc<[Value]>,
}

impl Request {
    #[inline]
    pub(crate) fn new(
        policy: &Policy,
        intent: RequestKind,
        role: RoleId,
        arguments: Arguments,
    ) -> Self {
        let (flaw, sender, cwd, home) = (None, None, None, None);
        Self {
            policy: policy.id,
            intent,
            role,
            unknown_role: false,
            arguments,
            flaw,
            sender,
            cwd,
            home,
        }
    }

    /// One that is refused until it has been filled in.
    #[inline]
    pub(crate) fn blank(policy: &Policy) -> Self {
        Self::new(policy, RequestKind::Unreadable, policy.no_role(), Arguments::new())
    }

    pub(crate) fn unreadable(policy: &Policy, why: impl Into<Box<str>>) -> Self {
        Self { flaw: Some(why.into()), ..Self::blank(policy) }
    }

    #[inline]
    pub(crate) fn bases(&self) -> BaseDirs<'_> {
        BaseDirs { cwd: self.cwd.as_deref(), home: self.home.as_deref() }
    }

    /// The parameters of its op or tool, if that is declared.
    pub(crate) fn parameters<'p>(&self, policy: &'p Policy) -> Option<&'p RecordType> {
        match &self.intent {
            RequestKind::Op(op) => Some(&policy[*op].parameters),
            RequestKind::Call(call) => Some(&policy[call.tool?].parameters),
            RequestKind::UnknownOp(_) | RequestKind::Unreadable => None,
        }
    }
}
