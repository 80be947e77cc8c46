//! Recognising a call that the client makes again because the server wanted more input.
//!
//! Since the revision 2026-07-28, a server may answer a call with `input_required`. The client then
//! repeats the call together with that input, which is called a *continuation* here. It is still
//! one call, so it must not be counted twice, nor need a second approval.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;
use serde_json::value::RawValue;

use super::judge::ForwardingTerms;
use super::message::{McpCall, parse_member, parse_object};

/// How long a continuation is expected, which is as long as an approval lasts.
const CONTINUATION_LIFETIME: Duration = Duration::from_secs(600);
const MAX_EXPECTED_CONTINUATIONS: usize = 64;

/// The calls that the client is expected to make again, newest first.
#[derive(Default)]
pub(super) struct Continuations {
    expected: VecDeque<ExpectedContinuation>,
}

struct ExpectedContinuation {
    /// The original call, with the `request_state` that the server has asked to get back.
    call: McpCall,
    clearance: ForwardingTerms,
    since: Instant,
}

impl Continuations {
    /// Expects `call` again, if the server's `result` for it asks for more input.
    pub fn note_result(
        &mut self,
        mut call: McpCall,
        clearance: ForwardingTerms,
        result: &RawValue,
    ) {
        if !call.has_typed_result {
            return;
        }
        let Some(result) = parse_object(result) else { return };
        if parse_member::<String>(&result, "resultType").as_deref() != Some("input_required") {
            return;
        }

        call.request_state = parse_member(&result, "requestState");
        self.expected.push_front(ExpectedContinuation { call, clearance, since: Instant::now() });
        self.expected.truncate(MAX_EXPECTED_CONTINUATIONS);
    }

    /// If `call` is an expected continuation, returns the clearance of the original call. Each
    /// request for input is good for one continuation.
    pub fn take_clearance(&mut self, call: &McpCall) -> Option<ForwardingTerms> {
        if !call.is_continuation {
            return None;
        }

        self.expected.retain(|expected| expected.since.elapsed() < CONTINUATION_LIFETIME);
        let index = self.expected.iter().position(|expected| continues(&expected.call, call))?;
        let ExpectedContinuation { call: original, mut clearance, .. } =
            self.expected.remove(index)?;

        // A client may spell the same values differently the second time. The server then gets the
        // text that was judged.
        if call.is_tool && original.arguments != call.arguments {
            clearance.arguments.get_or_insert(original.arguments);
        }
        Some(clearance)
    }
}

/// Whether `call` has the same tool, state and arguments as `original`.
fn continues(original: &McpCall, call: &McpCall) -> bool {
    if original.tool != call.tool || original.request_state != call.request_state {
        return false;
    }
    if original.arguments == call.arguments {
        return true;
    }

    let parse = |call: &McpCall| serde_json::from_str::<Value>(&call.arguments);
    matches!((parse(original), parse(call)), (Ok(first), Ok(second)) if first == second)
}
