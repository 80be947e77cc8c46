//! Working out what a line from the client or the server is.
//!
//! The gate forwards the bytes that it was given, so the danger is a line that the server reads
//! differently from the gate. Any line that could be read in two ways is rejected. Values are kept
//! as raw JSON text, so that no number is rounded on its way through.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::base::limits;
use crate::engine::wire::{JsonError, validate_json};

/// The key in `_meta` that marks a request of the protocol revision 2026-07-28 or later.
pub(super) const PROTOCOL_VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

// JSON-RPC's error codes.
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;

/// The keys that the gate goes by, in a message and in a call's `params`.
const ENVELOPE_KEYS: [&str; 3] = ["id", "method", "params"];
const CALL_KEYS: [&str; 3] = ["name", "arguments", "uri"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A JSON object whose values are left as they were written.
pub(super) type RawObject<'a> = BTreeMap<String, &'a RawValue>;

/// A line from the client.
pub(super) enum ClientMessage {
    Call(Box<McpCall>),
    /// The client no longer wants an answer to the request with this id.
    Cancellation(RequestId),
    /// Anything that needs no verdict.
    Other,
}

/// A request that needs a verdict: a call of a tool, or the reading of a resource or a prompt.
#[derive(Debug)]
pub(super) struct McpCall {
    pub id: RequestId,
    /// Whether the method is `tools/call`.
    pub is_tool: bool,
    /// The tool as the policy sees it. For a resource or a prompt, that is the method's name.
    pub tool: String,
    /// The arguments as the policy sees them, as the text of a JSON object.
    pub arguments: String,
    /// Whether the call is of the revision 2026-07-28 or later, whose results have a `resultType`.
    pub has_typed_result: bool,
    /// The token under which the client accepts notices of progress.
    pub progress_token: Option<Box<RawValue>>,
    /// Whether the call claims to continue one for which the server wanted more input.
    pub is_continuation: bool,
    /// The opaque state that the server asked to be sent back with a continuation.
    pub request_state: Option<String>,
}

/// A request's id, as JSON text in one canonical spelling. An integer keeps all its digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct RequestId(String);

/// The server's answer to a request.
pub(super) struct ServerResponse<'a> {
    pub id: RequestId,
    /// An error response has no result.
    pub result: Option<&'a RawValue>,
}

/// Why a line from the client is not forwarded.
#[derive(Debug, thiserror::Error)]
pub(super) enum MessageError {
    #[error("it is larger than {} MiB", limits::MAX_REQUEST_BYTES >> 20)]
    TooLarge,
    #[error("it is not valid JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    /// A key stands twice in an object, or the nesting is too deep.
    #[error("{0}")]
    Invalid(#[from] JsonError),
    #[error("send calls and cancellations singly, not in a batch")]
    CallInBatch,
    #[error("it is not an object")]
    NotAnObject,
    #[error("{0}")]
    AmbiguousKey(#[from] AmbiguousKeyError),
    #[error("`method` must be text")]
    MethodNotText,
    #[error("a call needs an `id` that is text or an integer")]
    MissingId,
    #[error("{0}")]
    Params(#[from] ParamsError),
}

/// What is wrong with a call's `params`.
#[derive(Debug, thiserror::Error)]
pub(super) enum ParamsError {
    #[error("{0}")]
    AmbiguousKey(#[from] AmbiguousKeyError),
    #[error("`params.{0}` must be text")]
    NotText(&'static str),
    #[error("`params.arguments` must be an object")]
    ArgumentsNotAnObject,
    #[error("`params.uri` names no file of this machine")]
    NotALocalFile,
    #[error("{0}")]
    Unserializable(#[from] serde_json::Error),
}

/// A key differs from a meaningful one by letter case alone. Some servers match keys in any case,
/// and so would act on a value that the gate never looked at.
#[derive(Debug, thiserror::Error)]
#[error("the key `{given}` could be taken for `{known}`")]
pub(super) struct AmbiguousKeyError {
    given: String,
    known: String,
}

/// The arguments with which a policy sees `resources/read`.
#[derive(Serialize)]
struct ResourceArguments<'a> {
    uri: &'a str,
    /// The path of a `file:` URI, so that the rules on paths cover it.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

/// The arguments with which a policy sees `prompts/get`.
#[derive(Serialize)]
struct PromptArguments<'a> {
    name: String,
    arguments: &'a RawValue,
}

impl MessageError {
    /// The JSON-RPC error code to answer with.
    pub fn code(&self) -> i32 {
        match self {
            Self::NotJson(_) => PARSE_ERROR,
            Self::Params(_) => INVALID_PARAMS,
            _ => INVALID_REQUEST,
        }
    }
}

impl ClientMessage {
    pub fn parse(line: &[u8]) -> Result<Self, MessageError> {
        let json: &RawValue = serde_json::from_slice(line)?;
        validate_json(line)?;

        let Some(batch) = parse_raw::<Vec<&RawValue>>(json) else {
            return Self::parse_single(json);
        };
        // A batch is forwarded whole or not at all, so it may hold nothing that needs a decision.
        if batch.iter().all(|message| matches!(Self::parse_single(message), Ok(Self::Other))) {
            Ok(Self::Other)
        } else {
            Err(MessageError::CallInBatch)
        }
    }

    fn parse_single(json: &RawValue) -> Result<Self, MessageError> {
        let envelope = parse_object(json).ok_or(MessageError::NotAnObject)?;
        check_key_case(&envelope, &ENVELOPE_KEYS)?;

        // A message without a method is the client's response to a request of the server's.
        let Some(method) = envelope.get("method") else { return Ok(Self::Other) };
        let method: String = parse_raw(method).ok_or(MessageError::MethodNotText)?;
        let params = || parse_member::<RawObject<'_>>(&envelope, "params").unwrap_or_default();

        match method.as_str() {
            "notifications/cancelled" => {
                let id = params().get("requestId").and_then(|id| RequestId::parse(id));
                Ok(id.map_or(Self::Other, Self::Cancellation))
            }
            "tools/call" | "resources/read" | "prompts/get" => {
                let id = envelope.get("id").and_then(|id| RequestId::parse(id));
                let id = id.ok_or(MessageError::MissingId)?;
                Ok(Self::Call(Box::new(McpCall::parse(id, method, &params())?)))
            }
            _ => Ok(Self::Other),
        }
    }
}

impl McpCall {
    fn parse(id: RequestId, method: String, params: &RawObject<'_>) -> Result<Self, ParamsError> {
        check_key_case(params, &CALL_KEYS)?;
        let text_param = |key| parse_member::<String>(params, key).ok_or(ParamsError::NotText(key));

        let given_arguments = match params.get("arguments").map(|arguments| arguments.get()) {
            None | Some("null") => "{}",
            Some(text) if text.starts_with('{') => text,
            Some(_) => return Err(ParamsError::ArgumentsNotAnObject),
        };
        let arguments = match method.as_str() {
            "tools/call" => given_arguments.to_owned(),
            "resources/read" => resource_arguments(&text_param("uri")?)?,
            _ => serde_json::to_string(&PromptArguments {
                name: text_param("name")?,
                arguments: serde_json::from_str(given_arguments)?,
            })?,
        };

        let is_tool = method == "tools/call";
        let meta: RawObject<'_> = parse_member(params, "_meta").unwrap_or_default();
        let request_state: Option<String> = parse_member(params, "requestState");
        Ok(Self {
            id,
            is_tool,
            tool: if is_tool { text_param("name")? } else { method },
            arguments,
            has_typed_result: meta.contains_key(PROTOCOL_VERSION_KEY),
            progress_token: parse_member(&meta, "progressToken"),
            is_continuation: request_state.is_some() || params.contains_key("inputResponses"),
            request_state,
        })
    }
}

fn resource_arguments(uri: &str) -> Result<String, ParamsError> {
    let path = match url::Url::parse(uri) {
        Ok(url) if url.scheme() == "file" => {
            Some(file_path(&url).ok_or(ParamsError::NotALocalFile)?)
        }
        _ => None,
    };
    Ok(serde_json::to_string(&ResourceArguments { uri, path })?)
}

/// The path that a `file:` URL names on this machine.
pub(super) fn file_path(url: &url::Url) -> Option<String> {
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

impl RequestId {
    /// Reads a string or an integer. A server may echo an id in another spelling, such as `7` for
    /// `7.0` or `"a"` for `"\u0061"`, so both are brought to one form.
    fn parse(json: &RawValue) -> Option<Self> {
        if let Some(text) = parse_raw::<String>(json) {
            return Some(Self(quote(&text)));
        }

        let integer = json.get().strip_suffix(".0").unwrap_or(json.get());
        let digits = integer.strip_prefix('-').unwrap_or(integer);
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            Some(Self(integer.to_owned()))
        } else {
            None
        }
    }

    /// The id of a message, if the message is a request and has one.
    pub fn of_request(message: &RawValue) -> Option<Self> {
        let envelope = parse_object(message)?;
        if !envelope.contains_key("method") {
            return None;
        }
        Self::parse(envelope.get("id")?)
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json: &RawValue = serde_json::from_str(&self.0).map_err(serde::ser::Error::custom)?;
        json.serialize(serializer)
    }
}

impl<'a> ServerResponse<'a> {
    /// Returns `None` for any line that is not a response.
    pub fn parse(line: &'a str) -> Option<Self> {
        let envelope: RawObject<'a> = serde_json::from_str(line).ok()?;
        // The server's own requests have ids too, which may equal those of the client's.
        if envelope.contains_key("method") {
            return None;
        }

        let id = RequestId::parse(envelope.get("id")?)?;
        Some(Self { id, result: envelope.get("result").copied() })
    }
}

/// Whether a line from the server is a message, and not a log line that it printed by mistake. The
/// test for a single message is loose, so that a large result need not be parsed.
pub(super) fn is_message(line: &[u8]) -> bool {
    let message_keys = [r#""jsonrpc""#, r#""id""#, r#""method""#];
    let contains = |key: &&str| memchr::memmem::find(line, key.as_bytes()).is_some();
    if line.trim_ascii_start().starts_with(b"{") && message_keys.iter().any(contains) {
        return true;
    }

    serde_json::from_slice::<Vec<RawObject<'_>>>(line).is_ok()
}

pub(super) fn strip_byte_order_mark(mut line: Vec<u8>) -> Vec<u8> {
    if line.starts_with(BYTE_ORDER_MARK) {
        line.drain(..BYTE_ORDER_MARK.len());
    }
    line
}

/// Strips a byte order mark, and turns each carriage return inside the line into a space.
///
/// To JSON a carriage return is just white space. But some servers would end the line there, and
/// read the rest as a message of its own, which the gate had never judged.
pub(super) fn normalize_line(line: Vec<u8>) -> Vec<u8> {
    let mut line = strip_byte_order_mark(line);
    let content_length = line.trim_ascii_end().len();

    // A line that is not valid stays as it is, so that it is still rejected.
    if memchr::memchr(b'\r', &line[..content_length]).is_some() && validate_json(&line).is_ok() {
        for byte in &mut line[..content_length] {
            if *byte == b'\r' {
                *byte = b' ';
            }
        }
    }
    line
}

/// Refuses a key that differs from one of `known_keys` by letter case alone.
pub(super) fn check_key_case(
    object: &RawObject<'_>,
    known_keys: &[&str],
) -> Result<(), AmbiguousKeyError> {
    // Going through upper case also folds letters such as `ſ`, which some servers take for `s`.
    let fold_case = |key: &str| key.to_uppercase().to_lowercase();

    for key in object.keys().filter(|key| !known_keys.contains(&key.as_str())) {
        let folded_key = fold_case(key);
        if let Some(known) = known_keys.iter().find(|known| fold_case(known) == folded_key) {
            return Err(AmbiguousKeyError { given: key.clone(), known: (*known).to_owned() });
        }
    }
    Ok(())
}

pub(super) fn parse_object(json: &RawValue) -> Option<RawObject<'_>> {
    parse_raw(json)
}

/// Returns `None` if the member is missing or is not a `T`.
pub(super) fn parse_member<'a, T: Deserialize<'a>>(object: &RawObject<'a>, key: &str) -> Option<T> {
    parse_raw(object.get(key)?)
}

/// Returns `None` if the value is not a `T`.
pub(super) fn parse_raw<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}

/// Writes `text` as a JSON string.
pub(super) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
