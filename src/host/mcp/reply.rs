//! The lines that the gate writes itself.

use serde_json::value::{RawValue, to_raw_value};

use super::message::{Call, Fault, Fields, Id, get, quote};

/// For a refusal that has no tool result to travel in. It lies outside JSON-RPC's reserved codes.
const FORBIDDEN: i32 = 403;

/// The answer to a call that is not carried out. For a tool it is a result, which the model reads.
pub(super) fn refusal(call: &Call, why: &str) -> Vec<u8> {
    if !call.is_tool {
        return line(error(call.id.json(), FORBIDDEN, why));
    }
    let kind = if call.is_modern { r#""resultType":"complete","# } else { "" };
    let (id, content) = (call.id.json(), text_block(why));
    line(format!(
        r#"{{"jsonrpc":"2.0","id":{id},"result":{{{kind}"isError":true,"content":[{content}]}}}}"#
    ))
}

/// The answer to a line that is not forwarded: an error for each request that can be made out.
pub(super) fn rejection(rejected: &[u8], fault: &Fault) -> Vec<u8> {
    let why = format!("opgate did not forward this message: {}", fault.why);
    let (ids, is_batch) = Id::all_in(rejected);
    let errors = Vec::from_iter(ids.iter().map(|id| error(id.json(), fault.code, &why))).join(",");
    line(match (ids.is_empty(), is_batch) {
        (true, _) => error("null", fault.code, &why),
        (false, true) => format!("[{errors}]"),
        (false, false) => errors,
    })
}

/// The `count`th notice that a call is still held. The values rise towards zero from below, so the
/// server's own, which follow, need no changing.
pub(super) fn keep_alive(token: &RawValue, count: u32, message: &str) -> Vec<u8> {
    let (progress, message) = (-1.0 / f64::from(count), quote(message));
    let params =
        format!(r#"{{"progressToken":{token},"progress":{progress},"message":{message}}}"#);
    line(format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#))
}

/// The request, with other arguments.
pub(super) fn with_arguments(request: &[u8], arguments: &str) -> Option<Vec<u8>> {
    let arguments = RawValue::from_string(arguments.replace(['\r', '\n'], " ")).ok()?;
    with_field(request, "params", "arguments", |_| Some(arguments))
}

/// The response, with more text at the end of its content. `None` if it has no content.
pub(super) fn with_texts(response: &[u8], texts: &[String]) -> Option<Vec<u8>> {
    with_field(response, "result", "content", |result| {
        let content: Vec<&RawValue> = get(result, "content")?;
        let blocks =
            content.iter().map(ToString::to_string).chain(texts.iter().map(|it| text_block(it)));
        RawValue::from_string(format!("[{}]", Vec::from_iter(blocks).join(","))).ok()
    })
}

fn with_field(
    message: &[u8],
    outer: &str,
    inner: &str,
    value: impl FnOnce(&Fields<'_>) -> Option<Box<RawValue>>,
) -> Option<Vec<u8>> {
    let mut envelope: Fields<'_> = serde_json::from_slice(message).ok()?;
    let mut fields: Fields<'_> = get(&envelope, outer)?;
    let value = value(&fields)?;
    fields.insert(inner.into(), &value);
    let fields = to_raw_value(&fields).ok()?;
    envelope.insert(outer.into(), &fields);
    serde_json::to_string(&envelope).ok().map(line)
}

fn error(id: &str, code: i32, why: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{code},"message":{}}}}}"#, quote(why))
}

fn text_block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}

fn line(message: String) -> Vec<u8> {
    (message + "\n").into_bytes()
}
