//! An op or a tool call, with its names resolved and its arguments typed.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::parts::Part;
use crate::policy::{OpId, Policy, RoleId, ToolId};
use crate::value::path::Bases;
use crate::value::{Record, Text, Value};

/// An op or a tool call, ready to be judged by the policy that built it. Building one never
/// fails: a faulty request is one that gets refused.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) policy: u64,
    pub(crate) intent: Intent,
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
pub(crate) enum Intent {
    Op(OpId),
    UnknownOp(Text),
    Call(Call),
    /// It is no request at all.
    Unreadable,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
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
    pub(crate) fn new(policy: &Policy, intent: Intent, role: RoleId, arguments: Arguments) -> Self {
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
        Self::new(policy, Intent::Unreadable, policy.no_role(), Arguments::new())
    }

    pub(crate) fn unreadable(policy: &Policy, why: impl Into<Box<str>>) -> Self {
        Self { flaw: Some(why.into()), ..Self::blank(policy) }
    }

    #[inline]
    pub(crate) fn bases(&self) -> Bases<'_> {
        Bases { cwd: self.cwd.as_deref(), home: self.home.as_deref() }
    }

    /// The parameters of its op or tool, if that is declared.
    pub(crate) fn parameters<'p>(&self, policy: &'p Policy) -> Option<&'p Record> {
        match &self.intent {
            Intent::Op(op) => Some(&policy[*op].parameters),
            Intent::Call(call) => Some(&policy[call.tool?].parameters),
            Intent::UnknownOp(_) | Intent::Unreadable => None,
        }
    }
}
