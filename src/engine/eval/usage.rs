//! The usage counters: how many turns, tokens, calls and so on a session has used.
//!
//! The counters are listed once, in the call of `counters!` below. That list gives both the
//! [`Usage`] struct, which has a field for each, and the [`Counter`] enum, through which other code
//! walks them by name. A policy reads each counter as a [`Fact`], such as `used.turns`.

use std::time::Duration;

use rust_decimal::Decimal;

use crate::base::value::Value;
use crate::engine::policy::Fact;

/// Declares [`Usage`] and [`Counter`] from lines of the form `Variant => field: Type`. `Variant` is
/// also the name of the counter's [`Fact`].
macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident => $field:ident: $ty:ty,)*) => {
        /// What a session has used.
        ///
        /// [`Policy::apply`](crate::Policy::apply) counts `calls` and `refusals_in_row`, and
        /// [`Session::advance`](crate::Session::advance) keeps `wall` and `in_state`. The program
        /// that runs the agent reports the others.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct Usage {
            $($(#[$doc])* pub $field: $ty,)*
        }

        /// Names one field of [`Usage`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Counter {
            $($(#[$doc])* $variant,)*
        }

        impl Counter {
            /// Every counter, in the order in which the log writes them.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name of the counter's field, which is also its key in JSON.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($field),)*
                }
            }

            /// The fact as which a policy reads the counter. The fact gives the counter's type.
            pub fn fact(self) -> Fact {
                match self {
                    $(Self::$variant => Fact::$variant,)*
                }
            }

            /// The counter that `fact` reads, if it reads one.
            #[inline]
            pub fn of_fact(fact: Fact) -> Option<Self> {
                match fact {
                    $(Fact::$variant => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl Usage {
            /// The value of a counter: an `Int`, a `Decimal`, or a `Duration` in milliseconds.
            #[inline]
            pub(crate) fn get(&self, counter: Counter) -> Value {
                match counter {
                    $(Counter::$variant => self.$field.to_value(),)*
                }
            }

            /// Sets a counter. A value of the wrong type, or a negative duration, counts as zero.
            pub(crate) fn set(&mut self, counter: Counter, value: &Value) {
                match counter {
                    $(Counter::$variant => self.$field = CounterType::from_value(value),)*
                }
            }
        }
    };
}

counters! {
    /// Turns of the agent's loop.
    Turns => turns: i64,
    /// Tokens, in all.
    Tokens => tokens: i64,
    /// Tokens now in the model's context.
    ContextTokens => context_tokens: i64,
    /// Calls that went ahead.
    Calls => calls: i64,
    /// Questions put to a person.
    Questions => questions: i64,
    /// Calls refused since one last went ahead, or since the session last left a `waits` state.
    RefusalsInRow => refusals_in_row: i64,
    /// Time since the session began.
    Wall => wall: Duration,
    /// Time since the state last changed.
    InState => in_state: Duration,
    /// How long the loop has gone on without confirming an op that it was sent.
    UnwitnessedFor => unwitnessed_for: Duration,
    /// Money.
    Spend => spend: Decimal,
    /// Tokens a second.
    Throughput => throughput: Decimal,
}

/// Converts between the Rust type of a counter and a value of the policy language.
trait CounterType {
    fn to_value(self) -> Value;
    fn from_value(value: &Value) -> Self;
}

impl CounterType for i64 {
    #[inline]
    fn to_value(self) -> Value {
        Value::Int(self)
    }

    fn from_value(value: &Value) -> Self {
        match value {
            Value::Int(number) | Value::Duration(number) => *number,
            _ => 0,
        }
    }
}

impl CounterType for Decimal {
    #[inline]
    fn to_value(self) -> Value {
        Value::Decimal(self)
    }

    fn from_value(value: &Value) -> Self {
        value.as_decimal().unwrap_or_default()
    }
}

impl CounterType for Duration {
    #[inline]
    fn to_value(self) -> Value {
        Value::Duration(saturating_millis(self))
    }

    fn from_value(value: &Value) -> Self {
        let millis = i64::from_value(value);
        Self::from_millis(millis.try_into().unwrap_or(0))
    }
}

pub(super) fn saturating_millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::value::Type;

    #[test]
    fn the_counters_are_the_facts_whose_names_start_with_used() {
        for fact in Fact::ALL {
            let counter = Counter::of_fact(*fact);
            assert_eq!(counter.map(Counter::name), fact.name().strip_prefix("used."));
        }
    }

    #[test]
    fn a_counter_holds_a_value_of_the_type_of_its_fact() {
        for counter in Counter::ALL {
            let value = match counter.fact().ty() {
                Type::Int => Value::Int(7),
                Type::Decimal => Value::Decimal(Decimal::new(75, 1)),
                _ => Value::Duration(7),
            };

            let mut usage = Usage::default();
            usage.set(*counter, &value);
            assert_eq!(usage.get(*counter), value, "{counter:?}");
        }
    }
}
