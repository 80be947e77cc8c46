//! What a line from the client or the server is. Nothing here changes a byte that it need not.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::engine::wire::well_formed;

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const BAD_REQUEST: i32 = -32600;
pub(super) const BAD_PARAMS: i32 = -32602;
/// The key of `_meta` that marks a request of the revision 2026-07-28 or later.
pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// The keys that the gate goes by. Some servers match keys in any case, so no other spelling of
/// one may pass.
const ENVELOPE_KEYS: [&str; 3] = ["id", "method", "params"];
const CALL_KEYS: [&str; 3] = ["name", "arguments", "uri"];
const BOM: &[u8] = "\u{feff}".as_bytes();

/// An object, with its values left as they were written.
pub(super) type Fields<'a> = BTreeMap<String, &'a RawValue>;

pub(super) enum FromClient {
    Call(Box<Call>),
    Cancellation(Id),
    /// Anything that needs no verdict.
    Other,
}

/// A request that needs a verdict.
#[derive(Debug)]
pub(super) struct Call {
    pub id: Id,
    /// Whether it calls a tool. If not, it reads a resource or a prompt, and `tool` is its method.
    pub is_tool: bool,
    pub tool: String,
    /// The text of an object.
    pub arguments: String,
    /// Whether its result must have a `resultType`.
    pub is_modern: bool,
    pub progress_token: Option<Box<RawValue>>,
    /// Whether it says that it continues a call for which the server wanted input.
    pub is_repeat: bool,
    pub request_state: Option<String>,
}

/// A request's id. It is held as JSON in one spelling, and an integer keeps all its digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Id(String);

/// Why a line is not forwarded.
#[derive(Debug)]
pub(super) struct Fault {
    pub code: i32,
    pub why: String,
}

/// The server's answer to a request.
pub(super) struct Response<'a> {
    pub id: Id,
    pub result: Option<&'a RawValue>,
}

impl FromClient {
    pub fn read(line: &[u8]) -> Result<Self, Fault> {
        let json: &RawValue = serde_json::from_slice(line)
            .map_err(|error| Fault::new(PARSE_ERROR, format!("it is not valid JSON: {error}")))?;
        well_formed(line).map_err(|why| Fault::new(BAD_REQUEST, why))?;
        let Some(batch) = parse::<Vec<&RawValue>>(json) else { return Self::single(json) };
        if batch.iter().all(|message| matches!(Self::single(message), Ok(Self::Other))) {
            return Ok(Self::Other);
        }
        Err(Fault::new(BAD_REQUEST, "send calls and cancellations singly, not in a batch"))
    }

    fn single(json: &RawValue) -> Result<Self, Fault> {
        let bad = |why: &str| Fault::new(BAD_REQUEST, why);
        let envelope = fields(json).ok_or_else(|| bad("it is not an object"))?;
        spelled_exactly(&envelope, &ENVELOPE_KEYS).map_err(|why| bad(&why))?;
        let Some(method) = envelope.get("method") else { return Ok(Self::Other) };
        let method: String = parse(method).ok_or_else(|| bad("`method` must be text"))?;
        let params = || envelope.get("params").and_then(|params| fields(params));
        match method.as_str() {
            "notifications/cancelled" => {
                let id = params().and_then(|params| Id::of(params.get("requestId")?));
                Ok(id.map_or(Self::Other, Self::Cancellation))
            }
            "tools/call" | "resources/read" | "prompts/get" => {
                let id = envelope.get("id").and_then(|id| Id::of(id));
                let id =
                    id.ok_or_else(|| bad("a call needs an `id` that is text or an integer"))?;
                let call = Call::new(id, method, &params().unwrap_or_default());
                call.map(|call| Self::Call(call.into())).map_err(|why| Fault::new(BAD_PARAMS, why))
            }
            _ => Ok(Self::Other),
        }
    }
}

impl Call {
    fn new(id: Id, method: String, params: &Fields<'_>) -> Result<Self, String> {
        spelled_exactly(params, &CALL_KEYS)?;
        let text = |key: &str| {
            get::<String>(params, key).ok_or_else(|| format!("`params.{key}` must be text"))
        };
        let given = params.get("arguments").map(|it| it.get()).filter(|it| *it != "null");
        let given = given.unwrap_or("{}");
        if !given.starts_with('{') {
            return Err("`params.arguments` must be an object".into());
        }
        let is_tool = method == "tools/call";
        let (tool, arguments) = match method.as_str() {
            "tools/call" => (text("name")?, given.to_owned()),
            "resources/read" => (method, resource_arguments(&text("uri")?)?),
            _ => (method, format!(r#"{{"name":{},"arguments":{given}}}"#, quote(&text("name")?))),
        };
        let meta: Fields<'_> = get(params, "_meta").unwrap_or_default();
        let request_state: Option<String> = get(params, "requestState");
        Ok(Self {
            id,
            is_tool,
            tool,
            arguments,
            is_modern: meta.contains_key(VERSION_KEY),
            progress_token: get(&meta, "progressToken"),
            is_repeat: request_state.is_some() || params.contains_key("inputResponses"),
            request_state,
        })
    }
}

/// A `file:` URI also gives a `path`, so that the rules on paths can cover it.
fn resource_arguments(uri: &str) -> Result<String, String> {
    let path = match url::Url::parse(uri) {
        Ok(url) if url.scheme() == "file" => {
            let path = file_path(&url).ok_or("`params.uri` names no file of this machine")?;
            format!(r#","path":{}"#, quote(&path))
        }
        _ => String::new(),
    };
    Ok(format!(r#"{{"uri":{}{path}}}"#, quote(uri)))
}

pub(super) fn file_path(url: &url::Url) -> Option<String> {
    url.to_file_path().ok()?.into_os_string().into_string().ok()
}

impl Id {
    fn of(json: &RawValue) -> Option<Self> {
        if let Some(text) = parse::<String>(json) {
            return Some(Self(quote(&text)));
        }
        let whole = json.get().strip_suffix(".0").unwrap_or(json.get());
        let digits = whole.strip_prefix('-').unwrap_or(whole);
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| Self(whole.to_owned()))
    }

    /// The ids of the requests in a line, as far as it can be read, and whether it is a batch.
    pub fn all_in(line: &[u8]) -> (Vec<Self>, bool) {
        let of_request = |json: &RawValue| {
            Self::of(fields(json).filter(|it| it.contains_key("method"))?.get("id")?)
        };
        let text = String::from_utf8_lossy(line);
        let Ok(json) = serde_json::from_str::<&RawValue>(&text) else { return (Vec::new(), false) };
        match parse::<Vec<&RawValue>>(json) {
            Some(batch) => (batch.into_iter().filter_map(of_request).collect(), true),
            None => (of_request(json).into_iter().collect(), false),
        }
    }

    pub fn json(&self) -> &str {
        &self.0
    }
}

impl Fault {
    pub fn new(code: i32, why: impl Into<String>) -> Self {
        Self { code, why: why.into() }
    }
}

impl<'a> Response<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        let envelope: Fields<'a> = serde_json::from_str(line).ok()?;
        // The server's own requests have ids of their own.
        let id = envelope.get("id").filter(|_| !envelope.contains_key("method"))?;
        Some(Self { id: Id::of(id)?, result: envelope.get("result").copied() })
    }
}

/// Whether a line of the server's is a message, and not a log line that strayed there.
pub(super) fn is_message(line: &[u8]) -> bool {
    let is_batch = || serde_json::from_slice::<Vec<Fields<'_>>>(line).is_ok();
    let has = |key: &&str| memchr::memmem::find(line, key.as_bytes()).is_some();
    let keys = [r#""jsonrpc""#, r#""id""#, r#""method""#];
    (line.trim_ascii_start().starts_with(b"{") && keys.iter().any(has)) || is_batch()
}

pub(super) fn without_mark(mut line: Vec<u8>) -> Vec<u8> {
    if line.starts_with(BOM) {
        line.drain(..BOM.len());
    }
    line
}

/// Takes off a byte order mark, and blanks any carriage return inside the line. To JSON that is a
/// space, but some servers would end the line there and read the rest as a message of its own.
pub(super) fn tidy(line: Vec<u8>) -> Vec<u8> {
    let mut line = without_mark(line);
    let end = line.trim_ascii_end().len();
    if memchr::memchr(b'\r', &line[..end]).is_some() && well_formed(&line).is_ok() {
        line[..end].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b' ');
    }
    line
}

/// Refuses a key that differs from one of `known` by letter case alone.
pub(super) fn spelled_exactly(given: &Fields<'_>, known: &[&str]) -> Result<(), String> {
    let folded = |key: &str| key.to_uppercase().to_lowercase();
    for key in given.keys().filter(|key| !known.contains(&key.as_str())) {
        let key_folded = folded(key);
        if let Some(meant) = known.iter().find(|known| folded(known) == key_folded) {
            return Err(format!("the key `{key}` could be taken for `{meant}`"));
        }
    }
    Ok(())
}

pub(super) fn fields(json: &RawValue) -> Option<Fields<'_>> {
    parse(json)
}

pub(super) fn get<'a, T: Deserialize<'a>>(fields: &Fields<'a>, key: &str) -> Option<T> {
    parse(fields.get(key)?)
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}

pub(super) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
