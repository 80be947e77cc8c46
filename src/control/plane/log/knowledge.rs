//! The field `knowledge` of a record: what was known about the session when a decision was made.
//!
//! It is an object such as `{"state": "running", "turns": 3, "wall": 5200, "spend": "0.25"}`.
//! Counters that are zero are left out, times are in milliseconds, and decimals are strings. A
//! replay reads it back, to judge the request in the same circumstances.

use serde_json::{Map, Value as JsonValue, json};

use crate::base::value::{Type, Value};
use crate::control::plane::api::ruling::Ruling;
use crate::control::plane::session::LoadedSession;
use crate::engine::eval::{Counter, Session};
use crate::engine::policy::Policy;

/// The name of a state, and the session's usage.
pub fn session_facts(session: &LoadedSession, state: &str) -> Map<String, JsonValue> {
    let mut facts = Map::new();
    facts.insert("state".to_owned(), state.into());
    let Some(engine_session) = &session.engine_session else {
        return facts;
    };

    for &counter in Counter::ALL {
        let amount = match engine_session.used.get(counter) {
            Value::Int(number) | Value::Duration(number) if number != 0 => number.into(),
            Value::Decimal(number) if !number.is_zero() => number.to_string().into(),
            _ => continue,
        };
        facts.insert(counter.name().to_owned(), amount);
    }
    if engine_session.turn_over {
        facts.insert("turn_over".to_owned(), true.into());
    }
    facts
}

/// The session's facts, with the part of the call and the values that decided its `ruling`.
pub fn call_knowledge(session: &LoadedSession, ruling: &Ruling) -> JsonValue {
    let mut facts = session_facts(session, &session.stored.state);
    if let Some(explanation) = &ruling.explanation {
        if let Some(part) = &explanation.part {
            facts.insert("part".to_owned(), json!(part));
        }
        if !explanation.values.is_empty() {
            facts.insert("values".to_owned(), explanation.values.clone().into());
        }
    }
    facts.into()
}

/// Gives an engine session the state and the usage that a record's `knowledge` holds.
pub fn restore_facts(policy: &Policy, engine_session: &mut Session, knowledge: &JsonValue) {
    // If this policy has no state of that name, the session stays in the state that it is in.
    let _ = policy.carry_var(engine_session, "state", &knowledge["state"]);
    engine_session.turn_over = knowledge["turn_over"].as_bool().unwrap_or(false);

    for &counter in Counter::ALL {
        let recorded = &knowledge[counter.name()];
        let amount = match counter.fact().ty() {
            Type::Decimal => {
                Value::Decimal(recorded.as_str().unwrap_or_default().parse().unwrap_or_default())
            }
            Type::Duration => Value::Duration(recorded.as_i64().unwrap_or(0)),
            _ => Value::Int(recorded.as_i64().unwrap_or(0)),
        };
        engine_session.used.set(counter, &amount);
    }
}
