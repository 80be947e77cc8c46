//! A minimal MCP client, which asks a server for its list of tools.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::message::{PROTOCOL_VERSION_KEY, strip_byte_order_mark};
use crate::host::process::{command_from_words, kill_with_descendants};

/// The time for the whole listing. It is long enough for a package runner to download the server.
const LISTING_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_PAGES: usize = 1_000;
/// JSON-RPC's error code for an unknown method.
const METHOD_NOT_FOUND: i32 = -32601;

/// Why a server's tools could not be listed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListingError {
    /// The program with this name could not be started.
    #[error("can't start `{0}`: {1}")]
    Start(String, #[source] io::Error),
    /// The server exited, or its output passed 64 MiB.
    #[error("the server ended before it had listed its tools")]
    Ended,
    /// The server took too long.
    #[error("the server did not list its tools within {} s", LISTING_TIMEOUT.as_secs())]
    Silent,
    /// The server answered with an error, which has this message.
    #[error("the server would not list its tools: {0}")]
    Refused(String),
    /// The server kept offering more pages.
    #[error("the server's list of tools has more than {MAX_PAGES} pages")]
    Endless,
}

/// Starts the server, reads every page of `tools/list`, and kills the server. No tool is called.
pub(super) fn list_tools(command_line: &[OsString]) -> Result<Vec<Value>, ListingError> {
    let mut command = command_from_words(command_line);
    let program = command.get_program().to_string_lossy().into_owned();
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.spawn().map_err(|error| ListingError::Start(program, error))?;

    let tools = match (server.stdin.take(), server.stdout.take()) {
        (Some(input), Some(output)) => ListingClient::new(input, output).list_tools(),
        _ => Err(ListingError::Ended),
    };

    // The list is good whether or not the server could be killed.
    let _ = kill_with_descendants(&mut server);
    tools
}

struct ListingClient {
    server_input: ChildStdin,
    /// The server's messages. A thread reads them, so that a wait for one can time out.
    messages: Receiver<Value>,
    deadline: Instant,
    last_request_id: u64,
}

impl ListingClient {
    fn new(server_input: ChildStdin, server_output: ChildStdout) -> Self {
        let (sender, messages) = sync_channel(1);
        std::thread::spawn(move || read_messages(server_output, &sender));

        let deadline = Instant::now() + LISTING_TIMEOUT;
        Self { server_input, messages, deadline, last_request_id: 0 }
    }

    fn list_tools(mut self) -> Result<Vec<Value>, ListingError> {
        let mut params = self.negotiate_revision()?;
        let mut tools = Vec::new();

        for _ in 0..MAX_PAGES {
            let mut page = self.request("tools/list", &params)?;
            if let Some(page_tools) = page.get_mut("tools").and_then(Value::as_array_mut) {
                tools.append(page_tools);
            }

            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(tools),
                Some(cursor) => params["cursor"] = cursor.into(),
            }
        }
        Err(ListingError::Endless)
    }

    /// Finds a revision of MCP that the server speaks, and returns the `params` that it needs.
    ///
    /// Older revisions open with `initialize`. The revision 2026-07-28 has no such request, and
    /// carries the same facts in each request's `_meta`.
    fn negotiate_revision(&mut self) -> Result<Value, ListingError> {
        let client_info = json!({"name": "opgate", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info});

        match self.request("initialize", &params) {
            Ok(_) => {
                self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
                Ok(json!({}))
            }
            Err(ListingError::Refused(_)) => Ok(json!({"_meta": {
                PROTOCOL_VERSION_KEY: "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info,
            }})),
            Err(error) => Err(error),
        }
    }

    /// Sends a request and returns its result. Meanwhile it answers the server's own requests.
    fn request(&mut self, method: &str, params: &Value) -> Result<Value, ListingError> {
        self.last_request_id += 1;
        let request_id = self.last_request_id;
        self.send(
            &json!({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}),
        )?;

        loop {
            let message = self.receive()?;
            let Some(id) = message.get("id") else { continue };

            match message["method"].as_str() {
                Some("ping") => self.send(&json!({"jsonrpc": "2.0", "id": id, "result": {}}))?,
                Some(_) => {
                    let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                    self.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}))?;
                }
                None if *id == request_id => return into_result(message),
                None => {}
            }
        }
    }

    fn receive(&self) -> Result<Value, ListingError> {
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        self.messages.recv_timeout(time_left).map_err(|error| match error {
            RecvTimeoutError::Timeout => ListingError::Silent,
            RecvTimeoutError::Disconnected => ListingError::Ended,
        })
    }

    fn send(&mut self, message: &Value) -> Result<(), ListingError> {
        let line = format!("{message}\n");
        self.server_input.write_all(line.as_bytes()).map_err(|_| ListingError::Ended)
    }
}

/// Sends each line that is JSON down the channel, until the output ends or the client has gone.
fn read_messages(server_output: ChildStdout, sender: &SyncSender<Value>) {
    let lines = BufReader::new(server_output.take(MAX_OUTPUT_BYTES)).split(b'\n');
    for line in lines.map_while(Result::ok) {
        let Ok(message) = serde_json::from_slice(&strip_byte_order_mark(line)) else { continue };
        if sender.send(message).is_err() {
            return;
        }
    }
}

fn into_result(mut response: Value) -> Result<Value, ListingError> {
    if let Some(result) = response.get_mut("result") {
        return Ok(result.take());
    }
    let reason = response["error"]["message"].as_str().unwrap_or("it gave no reason");
    Err(ListingError::Refused(reason.to_owned()))
}
