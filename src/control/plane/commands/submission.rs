//! An op on its way into one session, with the authority on which it is sent.
//!
//! The same op can come from a principal, from a trip, or from the plane itself, and either
//! directly or by cascading from an ancestor. That decides in which role the policy judges it, and
//! whom its record names.

use crate::control::plane::log::draft::{Author, RecordDraft};
use crate::control::plane::{Op, Principal, Ruling};
use crate::engine::eval::{Request, RequestKind};
use crate::engine::policy::{Policy, RoleId};

/// An op as one session gets it.
#[derive(Clone, Copy)]
pub(super) struct OpSubmission<'a> {
    pub op: &'a Op,
    pub origin: OpOrigin<'a>,
    /// The id of the ancestor from which the op cascades. That session has checked the sender's
    /// authority already.
    pub cascaded_from: Option<&'a str>,
}

/// On whose authority an op is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OpOrigin<'a> {
    /// The principal sent the op.
    Principal,
    /// The plane sends the op in the role `engine`, to carry out the principal's command.
    Plane,
    /// A trip of the policy sends the op.
    Trip { name: &'a str, reason: &'a str },
}

impl<'a> OpSubmission<'a> {
    /// An op that does not come by a cascade.
    pub fn new(op: &'a Op, origin: OpOrigin<'a>) -> Self {
        Self { op, origin, cascaded_from: None }
    }

    pub fn is_cascaded(&self) -> bool {
        self.cascaded_from.is_some()
    }

    /// Whom the op's record and its entry in the queue name as the sender.
    pub fn author(&self) -> Author {
        match self.origin {
            OpOrigin::Principal | OpOrigin::Plane => Author::Principal,
            OpOrigin::Trip { .. } => Author::Engine,
        }
    }

    /// The reason of the trip that sends the op, if a trip does.
    pub fn trip_reason(&self) -> Option<&'a str> {
        match self.origin {
            OpOrigin::Principal | OpOrigin::Plane => None,
            OpOrigin::Trip { reason, .. } => Some(reason),
        }
    }

    /// The op in the form that the engine judges.
    pub fn to_engine_request(self, policy: &Policy, principal: &Principal) -> Request {
        let mut request = policy
            .op(&self.op.name)
            .args(self.op.args.as_str())
            .sender(&principal.name, &principal.groups)
            .build();
        request.role = self.role(policy, principal, &request);
        request
    }

    /// A draft of the record of the op's ruling.
    pub fn to_draft(self, ruling: &Ruling, action_taken: &str) -> RecordDraft<'a> {
        let mut draft = RecordDraft::for_op(&self.op.name, &self.op.args, ruling, action_taken);
        draft.author = self.author();

        if let Some(ancestor) = self.cascaded_from {
            draft.trigger["via"] = ancestor.into();
        }
        // This tells a replay to judge the op in the role `engine`.
        if self.is_cascaded() || self.origin != OpOrigin::Principal {
            draft.trigger["as_engine"] = true.into();
        }
        if let OpOrigin::Trip { name, reason } = self.origin {
            draft.reason.get_or_insert_with(|| reason.to_owned());
            draft.rule.get_or_insert_with(|| name.to_owned());
        }
        draft
    }

    /// The role in which `policy` judges the op.
    fn role(&self, policy: &Policy, principal: &Principal, request: &Request) -> RoleId {
        if self.origin != OpOrigin::Principal {
            return policy.engine_role();
        }

        match (principal.role_in(policy), &request.kind) {
            (Some(role), RequestKind::Op(_)) if !self.is_cascaded() => role,
            _ if !self.is_cascaded() => policy.no_role(),
            (Some(role), RequestKind::Op(op)) if policy[*op].senders.contains(role) => role,
            // A descendant's policy may not know the sender's role. A stop must reach it even so.
            _ => policy.engine_role(),
        }
    }
}
