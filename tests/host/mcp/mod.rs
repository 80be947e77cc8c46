//! `opgate mcp`, with the test playing both the client and the server.

mod control;
mod framing;
mod paths;

use std::fs::File;
use std::io::Write;
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::world::{OPGATE, PATIENCE, Running, World, lines};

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
/// Joins the server's streams to two FIFOs.
const SERVER: &str = "echo $$ > server-id; cat from-server & cat > to-server";

struct Gate {
    process: Running,
    client_says: Option<ChildStdin>,
    client_hears: Receiver<String>,
    server_says: File,
    server_hears: Receiver<String>,
}

impl Gate {
    fn new(world: &World) -> Self {
        Self::with(world, &["--session", "s"], &[SERVER])
    }

    fn with(world: &World, options: &[&str], script: &[&str]) -> Self {
        world.write("p.opg", POLICY);
        let fifos = "rm -f to-server from-server; mkfifo to-server from-server";
        assert!(world.command("sh").args(["-c", fifos]).status().unwrap().success());
        let mut command = world.command(OPGATE);
        command.args(["mcp", "--policy", "p.opg", "--grace", "100ms"]).args(options);
        command.args(["--", "sh", "-c"]).args(script).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process =
            Running::start(command.stderr(File::create(world.path("stderr")).unwrap()));
        let (output, to_server) = (process.0.stdout.take().unwrap(), world.path("to-server"));
        let mut gate = Self {
            client_says: process.0.stdin.take(),
            client_hears: lines(|| output),
            server_says: File::options()
                .read(true)
                .write(true)
                .open(world.path("from-server"))
                .unwrap(),
            server_hears: lines(|| File::open(to_server).unwrap()),
            process,
        };
        gate.assert_server_heard_nothing();
        gate
    }

    fn client_writes(&mut self, bytes: impl AsRef<[u8]>) {
        self.client_says.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    fn server_writes(&mut self, text: &str) {
        self.server_says.write_all(text.as_bytes()).unwrap();
    }

    fn ask(&mut self, message: &Value) {
        self.client_writes(format!("{message}\n"));
    }

    fn answer(&mut self, id: i32, result: Value) {
        self.server_writes(&format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "result": result})));
    }

    #[track_caller]
    fn at_server(&self) -> Value {
        serde_json::from_str(&self.server_hears.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    #[track_caller]
    fn at_client(&self) -> Value {
        serde_json::from_str(&self.client_hears.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_forwarded(&mut self, message: &Value) {
        self.ask(message);
        assert_eq!(self.at_server(), *message);
    }

    /// The next message to the client must be a tool's error that holds `text`.
    #[track_caller]
    fn assert_refused(&mut self, text: &str) -> Value {
        let reply = self.at_client();
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        assert!(reply["result"]["content"][0]["text"].as_str().unwrap().contains(text), "{reply}");
        reply
    }

    /// Lines keep their order, so one that gets through shows that none came before it.
    #[track_caller]
    fn assert_server_heard_nothing(&mut self) {
        self.assert_forwarded(&json!({"jsonrpc": "2.0", "method": "notifications/mark"}));
    }

    #[track_caller]
    fn assert_client_heard_nothing(&mut self) {
        self.answer(-1, json!({}));
        assert_eq!(self.at_client()["id"], -1);
    }
}

fn call(id: i32, tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

fn modern(mut request: Value) -> Value {
    request["params"]["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    request
}

fn cancel(id: i32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}
