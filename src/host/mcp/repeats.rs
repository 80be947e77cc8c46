//! Calls for which the server wanted input, and that the client will therefore make again.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;
use serde_json::value::RawValue;

use super::judge::Clearance;
use super::message::{Call, fields, get};

/// As long as an approval lasts.
const LIFETIME: Duration = Duration::from_secs(600);
const MOST: usize = 64;

#[derive(Default)]
pub(super) struct Repeats(VecDeque<Expected>);

struct Expected {
    call: Call,
    clearance: Clearance,
    since: Instant,
}

impl Repeats {
    /// Expects `call` again, if `result` asks for that.
    pub fn note(&mut self, call: Call, clearance: Clearance, result: &RawValue) {
        let Some(result) = call.is_modern.then(|| fields(result)).flatten() else { return };
        if get::<String>(&result, "resultType").as_deref() == Some("input_required") {
            let call = Call { request_state: get(&result, "requestState"), ..call };
            self.0.push_front(Expected { call, clearance, since: Instant::now() });
            self.0.truncate(MOST);
        }
    }

    /// How the call that this one repeats was cleared. Each request for input is good for one
    /// repeat, with the same arguments and the server's own state.
    pub fn claim(&mut self, call: &Call) -> Option<Clearance> {
        if !call.is_repeat {
            return None;
        }
        self.0.retain(|expected| expected.since.elapsed() < LIFETIME);
        // The forwarded text is the one first judged, so a client may spell the same values anew.
        let value = |call: &Call| serde_json::from_str::<Value>(&call.arguments).ok();
        let place = self.0.iter().position(|Expected { call: first, .. }| {
            (&first.tool, &first.request_state) == (&call.tool, &call.request_state)
                && (first.arguments == call.arguments
                    || value(first).is_some_and(|it| Some(it) == value(call)))
        })?;
        let Expected { call: first, mut clearance, .. } = self.0.remove(place)?;
        if call.is_tool && first.arguments != call.arguments {
            clearance.arguments.get_or_insert(first.arguments);
        }
        Some(clearance)
    }
}
