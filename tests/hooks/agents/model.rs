//! A scripted model on loopback. It hands each request to the test, which chooses the reply. It
//! speaks as much of the streaming APIs of OpenAI, Anthropic and Google as the three hosts need.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::{Value, json};

/// An HTTP server that stands in for a model's API.
pub struct Model {
    pub url: String,
    /// The requests that the test must answer.
    pub requests: Receiver<Request>,
}

/// A request from the host, which waits until the test replies.
pub struct Request {
    pub body: String,
    /// The first line of the HTTP request, whose path tells which API the host speaks.
    request_line: String,
    stream: TcpStream,
}

/// The APIs of Codex, Claude Code and Gemini CLI, in that order.
enum Api {
    OpenAi,
    Anthropic,
    Google,
}

/// One reply of the model, in the form of each API.
struct Reply {
    openai_item: Value,
    anthropic_block: Value,
    anthropic_stop_reason: &'static str,
    anthropic_delta: Value,
    google_part: Value,
}

impl Model {
    /// Listens on a free port, and serves each connection on a thread of its own.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (sender, requests) = channel();
        let url = format!("http://{}", listener.local_addr().unwrap());

        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let sender = sender.clone();
                std::thread::spawn(move || receive(stream, &sender));
            }
        });

        Self { url, requests }
    }
}

/// Reads one HTTP request, and passes it to the test if it belongs to the agent's loop.
fn receive(stream: TcpStream, sender: &Sender<Request>) -> io::Result<()> {
    let mut input = BufReader::new(stream.try_clone()?);
    let lines = (&mut input).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());

    let mut body = String::new();
    input.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let parsed: Value = serde_json::from_str(&body).unwrap_or_default();
    let request = Request { body, request_line: head.first().cloned().unwrap_or_default(), stream };

    // A request that offers no tools is for something else, such as the conversation's title.
    let offers_tools = parsed["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    if offers_tools {
        let _ = sender.send(request);
    } else {
        request.reply_done();
    }
    Ok(())
}

impl Request {
    /// Replies with a call of the host's shell tool.
    pub fn reply_shell(self, command: &str) {
        let (tool, key) = match self.api() {
            Api::OpenAi => ("exec_command", "cmd"),
            Api::Anthropic => ("Bash", "command"),
            Api::Google => ("run_shell_command", "command"),
        };
        self.reply_call(tool, json!({ key: command }));
    }

    /// Replies with a call of any tool.
    pub fn reply_call(self, name: &str, args: Value) {
        // The conversation grows with each request, so its length makes a unique id.
        let id = format!("call_{}", self.body.len());
        let text = args.to_string();

        self.reply(Reply {
            openai_item: json!({
                "type": "function_call", "call_id": id, "name": name, "arguments": text,
            }),
            anthropic_block: json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            anthropic_stop_reason: "tool_use",
            anthropic_delta: json!({"type": "input_json_delta", "partial_json": text}),
            google_part: json!({"functionCall": {"name": name, "args": args}}),
        });
    }

    /// Replies with a final answer, which ends the turn.
    pub fn reply_done(self) {
        self.reply(Reply {
            openai_item: json!({
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "done"}],
            }),
            anthropic_block: json!({"type": "text", "text": ""}),
            anthropic_stop_reason: "end_turn",
            anthropic_delta: json!({"type": "text_delta", "text": "done"}),
            google_part: json!({"text": "done"}),
        });
    }

    fn api(&self) -> Api {
        if self.request_line.contains("/responses") {
            Api::OpenAi
        } else if self.request_line.contains("/messages") {
            Api::Anthropic
        } else {
            Api::Google
        }
    }

    /// Sends a reply as server-sent events, and closes the connection.
    fn reply(mut self, reply: Reply) {
        let frame = |event: &Value| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
            format!("{}data: {event}\n\n", name.unwrap_or_default())
        };
        let body = String::from_iter(self.events(reply).iter().map(frame));

        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
        let _ = write!(self.stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }

    /// Returns the events in which this request's API streams a reply.
    fn events(&self, reply: Reply) -> Vec<Value> {
        let id = format!("m{}", self.body.len());
        let usage = json!({"input_tokens": 1, "output_tokens": 1});

        match self.api() {
            Api::OpenAi => vec![
                json!({"type": "response.created", "response": {"id": id}}),
                json!({"type": "response.output_item.done", "item": reply.openai_item}),
                json!({"type": "response.completed", "response": {"id": id}}),
            ],
            Api::Anthropic => vec![
                json!({"type": "message_start", "message": {
                    "id": id,
                    "type": "message",
                    "role": "assistant",
                    "model": "mock",
                    "content": [],
                    "usage": usage,
                }}),
                json!({
                    "type": "content_block_start",
                    "index": 0,
                    "content_block": reply.anthropic_block,
                }),
                json!({"type": "content_block_delta", "index": 0, "delta": reply.anthropic_delta}),
                json!({"type": "content_block_stop", "index": 0}),
                json!({
                    "type": "message_delta",
                    "delta": {"stop_reason": reply.anthropic_stop_reason},
                    "usage": usage,
                }),
                json!({"type": "message_stop"}),
            ],
            Api::Google => vec![json!({"candidates": [{
                "content": {"role": "model", "parts": [reply.google_part]},
                "finishReason": "STOP",
            }]})],
        }
    }
}
