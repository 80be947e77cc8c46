//! The lines that the gate writes itself, and the two edits that it makes to other parties' lines.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::message::{McpCall, MessageError, RawObject, RequestId, parse_member, parse_raw};

const JSONRPC_VERSION: &str = "2.0";
/// The error code for a refusal that has no tool result to travel in. It lies outside the codes
/// that JSON-RPC reserves.
const FORBIDDEN: i32 = 403;

#[derive(Serialize)]
struct ErrorResponse<'a> {
    jsonrpc: &'static str,
    /// It is `null` if the request's id could not be read.
    id: Option<&'a RequestId>,
    error: ErrorObject<'a>,
}

#[derive(Serialize)]
struct ErrorObject<'a> {
    code: i32,
    message: &'a str,
}

#[derive(Serialize)]
struct ToolResponse<'a> {
    jsonrpc: &'static str,
    id: &'a RequestId,
    result: ToolResult<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    is_error: bool,
    content: [TextBlock<'a>; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextBlock<'a> {
    text: &'a str,
}

#[derive(Serialize)]
struct ProgressNotification<'a> {
    jsonrpc: &'static str,
    method: &'static str,
    params: ProgressParams<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: &'a RawValue,
    progress: f64,
    message: &'a str,
}

/// The answer to a call that is not carried out. For a tool it is a result and not an error,
/// because a client shows results to the model.
pub(super) fn refusal(call: &McpCall, reason: &str) -> Vec<u8> {
    if !call.is_tool {
        return to_line(&error_response(Some(&call.id), FORBIDDEN, reason));
    }

    let result = ToolResult {
        result_type: call.has_typed_result.then_some("complete"),
        is_error: true,
        content: [TextBlock { text: reason }],
    };
    to_line(&ToolResponse { jsonrpc: JSONRPC_VERSION, id: &call.id, result })
}

/// The answer to a line that is not forwarded. It holds an error for each request that can be made
/// out in the line, so that the client does not wait for ever.
pub(super) fn rejection(rejected_line: &[u8], error: &MessageError) -> Vec<u8> {
    let reason = format!("opgate did not forward this message: {error}");
    let text = String::from_utf8_lossy(rejected_line);
    let json = serde_json::from_str::<&RawValue>(&text).ok();

    let batch: Vec<&RawValue> = json.and_then(parse_raw).unwrap_or_default();
    let batch_ids: Vec<RequestId> = batch.into_iter().filter_map(RequestId::of_request).collect();
    if batch_ids.is_empty() {
        let id = json.and_then(RequestId::of_request);
        return to_line(&error_response(id.as_ref(), error.code(), &reason));
    }

    let responses = batch_ids.iter().map(|id| error_response(Some(id), error.code(), &reason));
    to_line(&responses.collect::<Vec<_>>())
}

/// The notice number `count` that a call is still held, which keeps the client from timing out.
///
/// Progress must always rise. These values are -1, -1/2, -1/3 and so on, so the server's own
/// notices, which start at zero, can follow them unchanged.
pub(super) fn keep_alive(progress_token: &RawValue, count: u32, message: &str) -> Vec<u8> {
    to_line(&ProgressNotification {
        jsonrpc: JSONRPC_VERSION,
        method: "notifications/progress",
        params: ProgressParams { progress_token, progress: -1.0 / f64::from(count), message },
    })
}

/// Returns the client's request with its arguments replaced.
pub(super) fn with_arguments(request: &[u8], arguments: &str) -> Option<Vec<u8>> {
    // In valid JSON a line break can only be white space, and here it would end the message.
    let arguments = RawValue::from_string(arguments.replace(['\r', '\n'], " ")).ok()?;
    with_nested_member(request, "params", "arguments", |_| Some(arguments))
}

/// Returns the response with `texts` added to its content, or `None` if it has no content.
pub(super) fn with_appended_texts(response: &[u8], texts: &[String]) -> Option<Vec<u8>> {
    with_nested_member(response, "result", "content", |result| {
        let mut blocks: Vec<Box<RawValue>> = parse_member(result, "content")?;
        for text in texts {
            blocks.push(to_raw_value(&TextBlock { text }).ok()?);
        }
        to_raw_value(&blocks).ok()
    })
}

/// Sets `message[outer_key][inner_key]` to what `make_value` gives for `message[outer_key]`. Every
/// other value keeps its exact text.
fn with_nested_member(
    message: &[u8],
    outer_key: &str,
    inner_key: &str,
    make_value: impl FnOnce(&RawObject<'_>) -> Option<Box<RawValue>>,
) -> Option<Vec<u8>> {
    let mut envelope: RawObject<'_> = serde_json::from_slice(message).ok()?;
    let mut outer: RawObject<'_> = parse_member(&envelope, outer_key)?;

    let value = make_value(&outer)?;
    outer.insert(inner_key.into(), &value);
    let outer = to_raw_value(&outer).ok()?;
    envelope.insert(outer_key.into(), &outer);

    Some(to_line(&envelope))
}

fn error_response<'a>(id: Option<&'a RequestId>, code: i32, message: &'a str) -> ErrorResponse<'a> {
    ErrorResponse { jsonrpc: JSONRPC_VERSION, id, error: ErrorObject { code, message } }
}

/// Serializing can't fail, because every key is text and every raw value is valid JSON.
fn to_line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}
