//! The finite part of a session as the bits of one integer.

use super::ExploreError;
use crate::base::value::{Type, Value};
use crate::engine::eval::Session;
use crate::engine::policy::{Expr, Policy, Read, VarId};

pub(super) type Packed = u128;

/// A var that no effect sets keeps its value from the start, and takes no bits.
pub(super) struct Layout {
    /// One for each var.
    fields: Vec<Field>,
    /// The vars that take bits.
    changing: Vec<VarId>,
    /// The start, with all data unknown.
    base: Session,
}

#[derive(Clone, Copy, Default)]
struct Field {
    mask: Packed,
    is_bool: bool,
}

impl Layout {
    pub fn new(policy: &Policy, start: &Session) -> Result<Self, ExploreError> {
        let effects = policy
            .ops
            .iter()
            .map(|op| &op.effects)
            .chain(policy.rules.iter().map(|rule| &rule.effects));
        let mut changing: Vec<VarId> =
            effects.flatten().map(|effect| effect.var).chain([VarId::STATE]).collect();
        changing.retain(|var| policy[*var].ty.cardinality().is_some_and(|values| values > 1));
        changing.sort_unstable();
        changing.dedup();
        let (mut fields, mut used) = (vec![Field::default(); policy.vars.len()], 0);
        for var in &changing {
            let ty = &policy[*var].ty;
            let bits = ty.cardinality().unwrap_or(1).next_power_of_two().trailing_zeros();
            if used + bits > Packed::BITS {
                return Err(ExploreError::Bits);
            }
            fields[var.index()] =
                Field { mask: ((1 << bits) - 1) << used, is_bool: *ty == Type::Bool };
            used += bits;
        }
        let mut base = policy.unknown_session();
        copy_finite(policy, start, &mut base);
        Ok(Self { fields, changing, base })
    }

    pub fn bits(&self) -> u32 {
        self.fields.iter().map(|field| field.mask.count_ones()).sum()
    }

    pub fn mask(&self, var: VarId) -> Packed {
        self.fields[var.index()].mask
    }

    /// The bits that any of `expressions` reads.
    pub fn reads<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> Packed {
        let mut mask = 0;
        for expr in expressions {
            expr.for_each_read(|read| {
                mask |= if let Read::Var(var) = read { self.mask(var) } else { 0 }
            });
        }
        mask
    }

    /// Value number `n` of `var`, in its place.
    pub fn nth(&self, var: VarId, n: u32) -> Packed {
        Packed::from(n).unbounded_shl(self.mask(var).trailing_zeros())
    }

    /// Which of its values `var` has in `packed`, if it takes bits.
    #[inline]
    pub fn place(&self, var: VarId, packed: Packed) -> u32 {
        let mask = self.mask(var);
        (packed & mask).unbounded_shr(mask.trailing_zeros()) as u32
    }

    pub fn value(&self, var: VarId, value: &Value) -> Packed {
        match value {
            Value::Bool(b) => self.nth(var, u32::from(*b)),
            Value::Enum(n) => self.nth(var, *n),
            _ => 0,
        }
    }

    pub fn pack(&self, session: &Session) -> Packed {
        self.changing
            .iter()
            .fold(0, |packed, var| packed | self.value(*var, &session.vars[var.index()]))
    }

    /// Whether `session` has the start's values in the finite vars that never change.
    pub fn fits(&self, session: &Session) -> bool {
        let mut all = self.fields.iter().zip(&self.base.vars).zip(&session.vars);
        all.all(|((field, base), value)| field.mask != 0 || base.is_unknown() || base == value)
    }

    /// Gives `session` the finite part `packed`, and leaves its data.
    pub fn unpack(&self, packed: Packed, session: &mut Session) {
        for var in &self.changing {
            let (n, is_bool) = (self.place(*var, packed), self.fields[var.index()].is_bool);
            session.vars[var.index()] = if is_bool { Value::Bool(n != 0) } else { Value::Enum(n) };
        }
    }

    /// Gives `session` the finite part of the start, and leaves its data.
    pub fn start(&self, policy: &Policy, session: &mut Session) {
        copy_finite(policy, &self.base, session);
    }

    pub fn session(&self, packed: Packed) -> Session {
        let mut session = self.base.clone();
        self.unpack(packed, &mut session);
        session
    }
}

fn copy_finite(policy: &Policy, from: &Session, to: &mut Session) {
    for ((var, from), to) in policy.vars.iter().zip(&from.vars).zip(&mut to.vars) {
        if var.is_finite() {
            to.clone_from(from);
        }
    }
}
