//! Typed indexes into a policy's lists.
//!
//! The compiler resolves each name to an id once. Indexing a [`Policy`] with an id gives the item,
//! as in `policy[op_id]`. An id means nothing to any other policy.

use std::ops::Index;

use super::{OpDefinition, Policy, Reason, Role, Rule, State, Tool, Trip, Var};

/// Declares each id type, and lets it index the named list of a policy.
macro_rules! typed_ids {
    ($($id:ident => $list:ident: $item:ty,)*) => {$(
        #[doc = concat!("An index into a policy's `", stringify!($list), "`.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $id(pub u32);

        impl $id {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Policy {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$list[id.index()]
            }
        }
    )*};
}

typed_ids! {
    ReasonId => reasons: Reason,
    RoleId => roles: Role,
    StateId => states: State,
    VarId => vars: Var,
    OpId => ops: OpDefinition,
    TripId => trips: Trip,
    ToolId => tools: Tool,
    RuleId => rules: Rule,
}

impl VarId {
    /// The lifecycle state, which a session keeps as its first var.
    pub const STATE: Self = Self(0);
}

impl ReasonId {
    pub const UNKNOWN_OP: Self = Self(0);
    pub const NOT_PERMITTED: Self = Self(1);
    pub const MALFORMED: Self = Self(2);
    pub const POLICY_ERROR: Self = Self(3);
    pub const NO_RULE: Self = Self(4);
    pub const NOT_RUNNING: Self = Self(5);
    pub const REFUSED: Self = Self(6);
    pub const NEEDS_REVIEW: Self = Self(7);

    /// The name and the message of each of the engine's own reasons, in the order of their ids. A
    /// policy may declare the last three again, to change their messages.
    pub const PREDECLARED: [(&str, &str); 8] = [
        ("UNKNOWN_OP", "the policy has no such op"),
        ("NOT_PERMITTED", "the role may not send this"),
        ("MALFORMED", "the request is not well formed"),
        ("POLICY_ERROR", "the policy could not be evaluated"),
        ("NO_RULE", "no rule covers this call"),
        ("NOT_RUNNING", "the session is not running"),
        ("REFUSED", "a rule refuses this"),
        ("NEEDS_REVIEW", "a rule asks for a person's approval"),
    ];
}

/// A set of roles, with one bit for each [`RoleId`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RoleSet(u128);

impl RoleSet {
    #[inline]
    pub fn contains(self, role: RoleId) -> bool {
        (self.0 >> role.0) & 1 == 1
    }

    /// Whether some role is in both sets.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The roles in the set, in the order of their ids.
    pub fn iter(self) -> impl Iterator<Item = RoleId> {
        let bits_in_use = u128::BITS - self.0.leading_zeros();
        (0..bits_in_use).map(RoleId).filter(move |role| self.contains(*role))
    }
}

impl FromIterator<RoleId> for RoleSet {
    fn from_iter<I: IntoIterator<Item = RoleId>>(roles: I) -> Self {
        let mut bits = 0;
        for role in roles {
            bits |= 1_u128.checked_shl(role.0).unwrap_or(0);
        }
        Self(bits)
    }
}
