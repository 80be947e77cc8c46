//! A model on loopback, whose every move the test makes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::{Value, json};

pub struct Model {
    pub url: String,
    pub requests: Receiver<Request>,
}

/// The host waits for the model's move.
pub struct Request {
    pub body: String,
    path: String,
    stream: TcpStream,
}

impl Model {
    pub fn start() -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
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

fn receive(stream: TcpStream, sender: &Sender<Request>) -> io::Result<()> {
    let mut input = BufReader::new(stream.try_clone()?);
    let head =
        Vec::from_iter((&mut input).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
    let length =
        head.iter().find_map(|it| it.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    input.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let parsed: Value = serde_json::from_str(&body).unwrap_or_default();
    let request = Request { body, path: head.first().cloned().unwrap_or_default(), stream };
    // What offers no tools is the host's own business, such as a title for the conversation.
    match parsed["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        true => drop(sender.send(request)),
        false => request.say(),
    }
    Ok(())
}

impl Request {
    pub fn run(self, command: &str) {
        let (tool, key) = match () {
            () if self.path.contains("/responses") => ("exec_command", "cmd"),
            () if self.path.contains("/messages") => ("Bash", "command"),
            () => ("run_shell_command", "command"),
        };
        self.call(tool, json!({ key: command }));
    }

    pub fn call(self, name: &str, args: Value) {
        let (id, text) = (format!("call_{}", self.body.len()), args.to_string());
        self.reply(
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": text}),
            (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), "tool_use"),
            json!({"type": "input_json_delta", "partial_json": text}),
            json!({"functionCall": {"name": name, "args": args}}),
        );
    }

    /// Has the last word.
    pub fn say(self) {
        self.reply(
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}),
            (json!({"type": "text", "text": ""}), "end_turn"),
            json!({"type": "text_delta", "text": "done"}),
            json!({"text": "done"}),
        );
    }

    /// One move, as OpenAI's item, as Anthropic's block and its delta, and as Google's part.
    fn reply(mut self, item: Value, (block, stop): (Value, &str), delta: Value, part: Value) {
        let (id, usage) =
            (format!("m{}", self.body.len()), json!({"input_tokens": 1, "output_tokens": 1}));
        let events = match () {
            () if self.path.contains("/responses") => vec![
                json!({"type": "response.created", "response": {"id": id}}),
                json!({"type": "response.output_item.done", "item": item}),
                json!({"type": "response.completed", "response": {"id": id}}),
            ],
            () if self.path.contains("/messages") => vec![
                json!({"type": "message_start", "message": {
                    "id": id, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage,
                }}),
                json!({"type": "content_block_start", "index": 0, "content_block": block}),
                json!({"type": "content_block_delta", "index": 0, "delta": delta}),
                json!({"type": "content_block_stop", "index": 0}),
                json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
                json!({"type": "message_stop"}),
            ],
            () => vec![
                json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}),
            ],
        };
        let frame = |event: &Value| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
            format!("{}data: {event}\n\n", name.unwrap_or_default())
        };
        let body = String::from_iter(events.iter().map(frame));
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
        let _ = write!(self.stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    }
}
