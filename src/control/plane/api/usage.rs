//! What a session uses, such as turns, tokens and money, in the form in which hosts report it.
//!
//! The engine's [`Usage`] has more counters than these. The others, such as time, are worked out by
//! the plane and need no host.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::encoding::exact_decimal;
use crate::engine::eval::{Counter, Usage};

/// An amount of each thing that budgets limit. A report adds each amount to the session's total,
/// except for `context_tokens`, which replaces the previous value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Used {
    /// Turns of the loop.
    pub turns: u64,
    /// Tokens that the model has read and written.
    pub tokens: u64,
    /// Tokens now in the model's context.
    pub context_tokens: Option<u64>,
    /// Tool calls. The gate itself counts the calls that it passes.
    pub calls: u64,
    /// Questions put to a person. The gate itself counts the approvals that it asks for.
    pub questions: u64,
    /// Money spent.
    #[serde(with = "exact_decimal")]
    #[cfg_attr(feature = "server", schema(value_type = f64, default = 0))]
    pub spend: Decimal,
}

/// Something that a host may be able to count. Time is no measure, because it needs no host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Turns of the loop.
    Turns,
    /// Tokens, from which throughput follows.
    Tokens,
    /// Tokens in the model's context.
    ContextTokens,
    /// Tool calls.
    Calls,
    /// Questions put to a person.
    Questions,
    /// Money spent.
    Spend,
}

impl Used {
    /// The amount of one measure.
    pub(crate) fn amount(&self, measure: Measure) -> Decimal {
        match measure {
            Measure::Turns => self.turns.into(),
            Measure::Tokens => self.tokens.into(),
            Measure::ContextTokens => self.context_tokens.unwrap_or(0).into(),
            Measure::Calls => self.calls.into(),
            Measure::Questions => self.questions.into(),
            Measure::Spend => self.spend.normalize(),
        }
    }

    /// Applies this report to a session's totals.
    pub(crate) fn add_to(&self, totals: &mut Usage) {
        totals.turns = totals.turns.saturating_add_unsigned(self.turns);
        totals.tokens = totals.tokens.saturating_add_unsigned(self.tokens);
        totals.calls = totals.calls.saturating_add_unsigned(self.calls);
        totals.questions = totals.questions.saturating_add_unsigned(self.questions);
        totals.spend = totals.spend.saturating_add(self.spend);
        if let Some(tokens) = self.context_tokens {
            totals.context_tokens = tokens.try_into().unwrap_or(i64::MAX);
        }
    }
}

impl From<Usage> for Used {
    fn from(totals: Usage) -> Self {
        Self {
            turns: totals.turns.unsigned_abs(),
            tokens: totals.tokens.unsigned_abs(),
            context_tokens: Some(totals.context_tokens.unsigned_abs()),
            calls: totals.calls.unsigned_abs(),
            questions: totals.questions.unsigned_abs(),
            spend: totals.spend,
        }
    }
}

impl Measure {
    /// Every measure.
    pub const ALL: [Self; 6] =
        [Self::Turns, Self::Tokens, Self::ContextTokens, Self::Calls, Self::Questions, Self::Spend];

    /// Every measure that is not in `excluded`.
    pub(crate) fn all_except(excluded: &[Self]) -> Vec<Self> {
        Self::ALL.into_iter().filter(|measure| !excluded.contains(measure)).collect()
    }

    /// The engine's counter for this measure.
    pub(crate) fn counter(self) -> Counter {
        match self {
            Self::Turns => Counter::Turns,
            Self::Tokens => Counter::Tokens,
            Self::ContextTokens => Counter::ContextTokens,
            Self::Calls => Counter::Calls,
            Self::Questions => Counter::Questions,
            Self::Spend => Counter::Spend,
        }
    }

    /// The var in which the standard policies keep the limit on this measure.
    pub(crate) fn limit_var(self) -> &'static str {
        match self {
            Self::Turns => "turn_limit",
            Self::Tokens => "token_limit",
            Self::ContextTokens => "context_limit",
            Self::Calls => "call_limit",
            Self::Questions => "question_limit",
            Self::Spend => "spend_limit",
        }
    }

    /// The measure as a message names it.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Turns => "turns",
            Self::Tokens => "tokens",
            Self::ContextTokens => "context tokens",
            Self::Calls => "calls",
            Self::Questions => "questions",
            Self::Spend => "money",
        }
    }
}
