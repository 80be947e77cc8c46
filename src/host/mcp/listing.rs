//! Asking a server for its tools.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::message::{VERSION_KEY, without_mark};
use crate::host::process::{command, kill_with_descendants};

/// Long enough for a package runner to download the server first.
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_BYTES: u64 = 64 << 20;
const MOST_PAGES: usize = 1_000;

/// Why a server's tools could not be listed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListingError {
    /// Its program could not be started.
    #[error("can't start `{0}`: {1}")]
    Start(String, io::Error),
    /// It exited, or its output passed 64 MiB.
    #[error("the server ended before it had listed its tools")]
    Ended,
    /// It took too long.
    #[error("the server did not list its tools within {} s", PATIENCE.as_secs())]
    Silent,
    /// It answered with an error.
    #[error("the server would not list its tools: {0}")]
    Refused(String),
    /// Its pages have no end.
    #[error("the server's list of tools has more than {MOST_PAGES} pages")]
    Endless,
}

/// Starts the server, takes every page of `tools/list`, and ends it. No tool is called.
pub(super) fn list_tools(server: &[OsString]) -> Result<Vec<Value>, ListingError> {
    let mut command = command(server);
    let name = command.get_program().to_string_lossy().into_owned();
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| ListingError::Start(name, error))?;
    let tools = match child.stdin.take().zip(child.stdout.take()) {
        Some((input, output)) => Client::new(input, output).tools(),
        None => Err(ListingError::Ended),
    };
    // The list is good whether or not the server could be ended.
    let _ = kill_with_descendants(&mut child);
    tools
}

struct Client {
    input: ChildStdin,
    messages: Receiver<Value>,
    deadline: Instant,
    last_id: u64,
}

impl Client {
    fn new(input: ChildStdin, output: ChildStdout) -> Self {
        let (sender, messages) = sync_channel(1);
        std::thread::spawn(move || {
            let lines = BufReader::new(output.take(MOST_BYTES)).split(b'\n').map_while(Result::ok);
            lines
                .filter_map(|line| serde_json::from_slice(&without_mark(line)).ok())
                .try_for_each(|it| sender.send(it))
        });
        Self { input, messages, deadline: Instant::now() + PATIENCE, last_id: 0 }
    }

    fn tools(mut self) -> Result<Vec<Value>, ListingError> {
        let (mut params, mut tools) = (self.open()?, Vec::new());
        for _ in 0..MOST_PAGES {
            let mut page = self.ask("tools/list", &params)?;
            if let Some(listed) = page.get_mut("tools").and_then(Value::as_array_mut) {
                tools.append(listed);
            }
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(tools),
                Some(cursor) => params["cursor"] = cursor.into(),
            }
        }
        Err(ListingError::Endless)
    }

    /// Finds a revision that the server speaks, and gives the `params` that its requests need.
    fn open(&mut self) -> Result<Value, ListingError> {
        let client = json!({"name": "opgate", "version": env!("CARGO_PKG_VERSION")});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        match self.ask("initialize", &hello) {
            Ok(_) => {
                self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
                Ok(json!({}))
            }
            Err(ListingError::Refused(_)) => Ok(json!({"_meta": {
                VERSION_KEY: "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client,
            }})),
            Err(error) => Err(error),
        }
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<Value, ListingError> {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        )?;
        loop {
            let left = self.deadline.saturating_duration_since(Instant::now());
            let mut message = self.messages.recv_timeout(left).map_err(|error| match error {
                RecvTimeoutError::Timeout => ListingError::Silent,
                RecvTimeoutError::Disconnected => ListingError::Ended,
            })?;
            match (message.get("id"), message["method"].as_str()) {
                (Some(id), Some("ping")) => {
                    self.send(&json!({"jsonrpc": "2.0", "id": id, "result": {}}))?
                }
                (Some(id), Some(_)) => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    self.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}))?;
                }
                (Some(id), None) if *id == self.last_id => {
                    let why = message["error"]["message"].as_str().unwrap_or("it gave no reason");
                    let refused = ListingError::Refused(why.to_owned());
                    return message.get_mut("result").map(Value::take).ok_or(refused);
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, message: &Value) -> Result<(), ListingError> {
        self.input.write_all(format!("{message}\n").as_bytes()).map_err(|_| ListingError::Ended)
    }
}
