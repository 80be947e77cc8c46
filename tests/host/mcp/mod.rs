//! Tests of `opgate mcp`, the gate that stands between an MCP client and an MCP server. Each test
//! plays both the client and the server, through the fixture in this file.

mod control;
mod framing;
mod paths;

use std::fs::File;
use std::io::Write;
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::world::{ChildGuard, OPGATE, TIMEOUT, TestDir, spawn_line_reader};

const POLICY: &str = r#"
    use "std/control"
    reason SECRET "that file holds secrets"
    tool echo(..)
    tool wipe(..)
    tool deploy(to: text)
    tool read_file(path: path, ..) only reads path
    tool "resources/read"(uri: text, path: path?) only reads path
    rule echoes: pass on echo, read
    rule no-wipe: fail on wipe
    rule ask: review on deploy
    rule no-prod: fail on deploy when args.to == "prod"
    rule secrets: fail SECRET on read when path matches "**/.env"
"#;

/// A server that relays its input and output through two FIFOs, whose other ends the test holds.
const FIFO_SERVER: &str = "echo $$ > server-id; cat from-server & cat > to-server";

/// A running `opgate mcp`, with the streams on both of its sides.
struct GateProcess {
    process: ChildGuard,
    /// Where the test writes as the client, until it closes the connection.
    client_writer: Option<ChildStdin>,
    /// The lines that reach the client.
    client_lines: Receiver<String>,
    /// Where the test writes as the server.
    server_writer: File,
    /// The lines that reach the server.
    server_lines: Receiver<String>,
}

impl GateProcess {
    /// Starts a gate as the session `s`, in front of [`FIFO_SERVER`].
    fn start(dir: &TestDir) -> Self {
        Self::start_with(dir, &["--session", "s"], &[FIFO_SERVER])
    }

    /// Starts a gate with further `options`, in front of a shell script and its arguments. The
    /// script must copy at least its first line of input to `to-server`, which shows that it is
    /// ready. The gate's standard error goes to the file `stderr`.
    fn start_with(dir: &TestDir, options: &[&str], script: &[&str]) -> Self {
        dir.write("p.opg", POLICY);
        let make_fifos = "rm -f to-server from-server; mkfifo to-server from-server";
        assert!(dir.command("sh").args(["-c", make_fifos]).status().unwrap().success());

        let mut command = dir.command(OPGATE);
        command.args(["mcp", "--policy", "p.opg", "--grace", "100ms"]).args(options);
        command.args(["--", "sh", "-c"]).args(script);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(File::create(dir.path("stderr")).unwrap());
        let mut process = ChildGuard::spawn(&mut command);

        let stdout = process.child.stdout.take().unwrap();
        let client_writer = process.child.stdin.take();
        let client_lines = spawn_line_reader(|| stdout);

        // Opening a FIFO for reading as well does not block until the server opens the other end.
        let server_writer =
            File::options().read(true).write(true).open(dir.path("from-server")).unwrap();
        let to_server = dir.path("to-server");
        let server_lines = spawn_line_reader(|| File::open(to_server).unwrap());

        let mut gate = Self { process, client_writer, client_lines, server_writer, server_lines };
        gate.assert_server_received_nothing();
        gate
    }

    /// Closes the gate's input, as a client does when it exits.
    fn close_client(&mut self) {
        self.client_writer = None;
    }

    /// Writes raw bytes as the client.
    fn client_writes(&mut self, bytes: impl AsRef<[u8]>) {
        self.client_writer.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Writes raw text as the server.
    fn server_writes(&mut self, text: &str) {
        self.server_writer.write_all(text.as_bytes()).unwrap();
    }

    /// Sends one message as the client.
    fn client_sends(&mut self, message: &Value) {
        self.client_writes(format!("{message}\n"));
    }

    /// Sends the result of the request `id` as the server.
    fn server_replies(&mut self, id: i32, result: Value) {
        self.server_writes(&format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "result": result})));
    }

    /// Waits for the next message that reaches the server.
    #[track_caller]
    fn next_at_server(&self) -> Value {
        serde_json::from_str(&self.server_lines.recv_timeout(TIMEOUT).unwrap()).unwrap()
    }

    /// Waits for the next message that reaches the client.
    #[track_caller]
    fn next_at_client(&self) -> Value {
        serde_json::from_str(&self.client_lines.recv_timeout(TIMEOUT).unwrap()).unwrap()
    }

    /// Sends a message as the client, and checks that it is the next to reach the server.
    #[track_caller]
    fn assert_forwarded(&mut self, message: &Value) {
        self.client_sends(message);
        assert_eq!(self.next_at_server(), *message);
    }

    /// Returns the client's next message, which must be a tool's error that contains `text`.
    #[track_caller]
    fn assert_refused(&mut self, text: &str) -> Value {
        let reply = self.next_at_client();
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        assert!(reply["result"]["content"][0]["text"].as_str().unwrap().contains(text), "{reply}");
        reply
    }

    /// Checks that no unread message has reached the server. Lines keep their order, so a marker
    /// that arrives next shows that nothing came before it.
    #[track_caller]
    fn assert_server_received_nothing(&mut self) {
        self.assert_forwarded(&json!({"jsonrpc": "2.0", "method": "notifications/mark"}));
    }

    /// Checks that no unread message has reached the client, with a marker from the server.
    #[track_caller]
    fn assert_client_received_nothing(&mut self) {
        self.server_replies(-1, json!({}));
        assert_eq!(self.next_at_client()["id"], -1);
    }
}

/// Builds a `tools/call` request.
fn tool_call(id: i32, tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

/// Marks a request as belonging to the protocol's revision 2026-07-28.
fn in_newer_revision(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    request
}

/// Builds the notification that cancels the request `id`.
fn cancellation(id: i32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}
