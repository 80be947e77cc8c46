//! JSON-RPC 2.0 responses, with the error codes of JSON-RPC and of A2A.

use serde::Serialize;
use serde_json::{Value, json};

use crate::control::plane::{Error, ReasonCode};
use crate::control::service::remote::ProblemDetails;

const INTERNAL_ERROR: i32 = -32603;

pub(super) fn success(request_id: &Value, result: impl Serialize) -> Value {
    json!({ "jsonrpc": "2.0", "id": request_id, "result": result })
}

pub(super) fn failure(request_id: &Value, error: Error) -> Value {
    let code = error_code(&error).unwrap_or(INTERNAL_ERROR);
    let message = ProblemDetails::from(error).message;

    json!({ "jsonrpc": "2.0", "id": request_id, "error": { "code": code, "message": message } })
}

/// Returns the number that JSON-RPC or A2A has for this error, if either has one.
pub(super) fn error_code(error: &Error) -> Option<i32> {
    match error.code()? {
        ReasonCode::JsonParse => Some(-32700),
        ReasonCode::InvalidRequest => Some(-32600),
        ReasonCode::MethodNotFound => Some(-32601),
        ReasonCode::InvalidParams => Some(-32602),
        ReasonCode::UnknownSession => Some(-32001),
        ReasonCode::TaskNotCancelable => Some(-32002),
        ReasonCode::PushNotificationNotSupported => Some(-32003),
        ReasonCode::UnsupportedOperation => Some(-32004),
        ReasonCode::VersionNotSupported => Some(-32009),
        _ => None,
    }
}
