//! The way in for `fuzz/`.

use super::message::{FromClient, Response, is_message, tidy};
use super::{Folders, reply};

/// Reads `line` as the server's and as the client's. It gives the line as it would be forwarded
/// with no verdict, if it would, and the gate's own replies to the client.
pub fn mcp_line(line: &[u8]) -> (Option<Vec<u8>>, Vec<Vec<u8>>) {
    let line = tidy(line.to_vec());
    let mut replies = Vec::new();
    Folders::new(None, None, &[]).note_roots(&line);
    if is_message(&line) && str::from_utf8(&line).ok().and_then(Response::read).is_some() {
        replies.extend(reply::with_texts(&line, &["a note".to_owned()]));
    }
    match FromClient::read(&line) {
        Ok(FromClient::Call(call)) => {
            replies.push(reply::refusal(&call, "refused"));
            replies.extend(reply::with_arguments(&line, &call.arguments));
        }
        Ok(_) => return (Some(line), replies),
        Err(fault) => replies.push(reply::rejection(&line, &fault)),
    }
    (None, replies)
}
