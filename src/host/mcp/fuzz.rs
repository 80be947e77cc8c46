//! The entry point for the fuzz target of the MCP gate's parser.

use super::arguments::ServerFolders;
use super::message::{ClientMessage, ServerResponse, is_message, normalize_line};
use super::reply;

/// Reads `line` both as the server's and as the client's.
///
/// Returns the line as the gate would forward it with no verdict, if it would, and the lines that
/// the gate would write itself.
pub fn mcp_line(line: &[u8]) -> (Option<Vec<u8>>, Vec<Vec<u8>>) {
    let line = normalize_line(line.to_vec());
    let mut replies = Vec::new();
    ServerFolders::new(None, None, &[]).note_roots(&line);

    let is_response = str::from_utf8(&line).ok().and_then(ServerResponse::parse).is_some();
    if is_message(&line) && is_response {
        replies.extend(reply::with_appended_texts(&line, &["a note".to_owned()]));
    }

    match ClientMessage::parse(&line) {
        Ok(ClientMessage::Call(call)) => {
            replies.push(reply::refusal(&call, "refused"));
            replies.extend(reply::with_arguments(&line, &call.arguments));
        }
        Ok(_) => return (Some(line), replies),
        Err(error) => replies.push(reply::rejection(&line, &error)),
    }
    (None, replies)
}
