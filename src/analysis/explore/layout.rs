//! Packs the finite part of a session into the bits of one integer.
//!
//! Each var that can change gets a bit field just wide enough for its values. With six lifecycle
//! states and one `bool` var, the state takes bits 0 to 2 and the var bit 3. A var that no effect
//! sets keeps the value that it has at the start, so it needs no bits.

use super::ExploreError;
use crate::base::value::{Type, Value};
use crate::engine::eval::Session;
use crate::engine::policy::{Expr, ExprInput, Policy, VarId};

/// A state as bit fields, or a mask over those bits.
pub(super) type PackedState = u128;

/// Says which bits of a [`PackedState`] hold which var.
pub(super) struct StateLayout {
    /// One for each of the policy's vars.
    fields: Vec<BitField>,
    /// The vars that have bits.
    packed_vars: Vec<VarId>,
    /// The session at the start, with all data unknown.
    start: Session,
}

#[derive(Clone, Copy, Default)]
struct BitField {
    /// Zero for a var that has no bits.
    mask: PackedState,
    /// Whether the var is a `bool`. Otherwise it is an enum.
    is_bool: bool,
}

impl StateLayout {
    pub fn new(policy: &Policy, start: &Session) -> Result<Self, ExploreError> {
        let packed_vars = changing_finite_vars(policy);

        let mut fields = vec![BitField::default(); policy.vars.len()];
        let mut bits_used = 0;
        for var in &packed_vars {
            let ty = &policy[*var].ty;
            let width = ty.cardinality().unwrap_or(1).next_power_of_two().trailing_zeros();
            if bits_used + width > PackedState::BITS {
                return Err(ExploreError::FinitePartTooWide);
            }

            let mask = ((1 << width) - 1) << bits_used;
            fields[var.index()] = BitField { mask, is_bool: *ty == Type::Bool };
            bits_used += width;
        }

        let mut abstract_start = policy.unknown_session();
        copy_finite_part(policy, start, &mut abstract_start);
        Ok(Self { fields, packed_vars, start: abstract_start })
    }

    /// How many bits a state takes.
    pub fn bit_count(&self) -> u32 {
        self.fields.iter().map(|field| field.mask.count_ones()).sum()
    }

    /// The bits that hold `var`.
    pub fn mask(&self, var: VarId) -> PackedState {
        self.fields[var.index()].mask
    }

    /// The bits of all the vars that `expressions` read.
    pub fn bits_read_by<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr>) -> PackedState {
        let mut bits = 0;
        for expr in expressions {
            expr.for_each_read(|read| {
                if let ExprInput::Var(var) = read {
                    bits |= self.mask(var);
                }
            });
        }
        bits
    }

    /// Shifts the number of one of `var`'s values into its bit field.
    ///
    /// For a var with no bits the shift is by the whole width, which gives zero.
    pub fn encode_ordinal(&self, var: VarId, ordinal: u32) -> PackedState {
        PackedState::from(ordinal).unbounded_shl(self.mask(var).trailing_zeros())
    }

    /// The number of the value that `var` has in `state`. It is zero for a var with no bits.
    #[inline]
    pub fn decode_ordinal(&self, var: VarId, state: PackedState) -> u32 {
        let mask = self.mask(var);
        (state & mask).unbounded_shr(mask.trailing_zeros()) as u32
    }

    /// Shifts a value of `var` into its bit field.
    pub fn encode_value(&self, var: VarId, value: &Value) -> PackedState {
        match value {
            Value::Bool(flag) => self.encode_ordinal(var, u32::from(*flag)),
            Value::Enum(ordinal) => self.encode_ordinal(var, *ordinal),
            _ => 0,
        }
    }

    /// The finite part of `session`.
    pub fn pack(&self, session: &Session) -> PackedState {
        let mut state = 0;
        for var in &self.packed_vars {
            state |= self.encode_value(*var, &session.vars[var.index()]);
        }
        state
    }

    /// Sets the packed vars of `session` to their values in `state`, and leaves the others alone.
    pub fn unpack(&self, state: PackedState, session: &mut Session) {
        for var in &self.packed_vars {
            let ordinal = self.decode_ordinal(*var, state);
            session.vars[var.index()] = if self.fields[var.index()].is_bool {
                Value::Bool(ordinal != 0)
            } else {
                Value::Enum(ordinal)
            };
        }
    }

    /// A state as a session, with all data unknown.
    pub fn to_session(&self, state: PackedState) -> Session {
        let mut session = self.start.clone();
        self.unpack(state, &mut session);
        session
    }

    /// Gives `session` the finite part that the start has, and leaves its data alone.
    pub fn move_to_start(&self, policy: &Policy, session: &mut Session) {
        copy_finite_part(policy, &self.start, session);
    }

    /// Whether `session` agrees with the start on the finite vars that have no bits. If it doesn't,
    /// no packed state describes it.
    pub fn has_same_constants(&self, session: &Session) -> bool {
        let values = self.start.vars.iter().zip(&session.vars);
        self.fields.iter().zip(values).all(|(field, (start_value, value))| {
            let is_constant = field.mask == 0 && !start_value.is_unknown();
            !is_constant || start_value == value
        })
    }
}

/// The lifecycle state and the finite vars that some effect sets, if they have two values or more.
fn changing_finite_vars(policy: &Policy) -> Vec<VarId> {
    let op_effects = policy.ops.iter().flat_map(|op| &op.effects);
    let rule_effects = policy.rules.iter().flat_map(|rule| &rule.effects);

    let mut vars: Vec<VarId> = op_effects.chain(rule_effects).map(|effect| effect.var).collect();
    vars.push(VarId::STATE);
    vars.retain(|var| policy[*var].ty.cardinality().is_some_and(|count| count > 1));
    vars.sort_unstable();
    vars.dedup();
    vars
}

fn copy_finite_part(policy: &Policy, source: &Session, destination: &mut Session) {
    let values = source.vars.iter().zip(&mut destination.vars);
    for (var, (value, slot)) in policy.vars.iter().zip(values) {
        if var.is_finite() {
            slot.clone_from(value);
        }
    }
}
