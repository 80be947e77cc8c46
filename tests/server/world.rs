//! A server of one's own, on a new store and a free port.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use opgate::service::{Service, Token};
use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::{Value, json};

pub const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const PATIENCE: Duration = Duration::from_secs(60);
/// `search` passes, `erase` fails, and all else is reviewed.
pub const POLICY: &str = r#"use "std/control"
tool search(..)
tool erase(..)
rule searching: pass on search
rule erasing: fail on erase
"#;

pub struct World {
    pub url: String,
    /// The store, opened beside the server.
    pub store: Service,
    pub operator: Client,
    /// A runtime's token, of the role `agent`.
    pub runtime: Client,
    pub server: Child,
    pub folder: Folder,
}

pub struct Folder(tempfile::TempDir);

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: Option<String>,
    agent: ureq::Agent,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a server ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Any program, with a home of its own and the binary as `$OPGATE`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("OPGATE", OPGATE);
        command.env("HOME", self.path("home"));
        command
    }

    pub fn serve(&self, options: &[&str]) -> Command {
        let mut command = self.command(OPGATE);
        command.args(["serve", "--store", "store.db", "--policy", "policy.opg"]).args(options);
        command
    }
}

impl World {
    pub fn new() -> Self {
        Self::with(POLICY, &[])
    }

    pub fn with(policy: &str, options: &[&str]) -> Self {
        Self::within(Folder::new(), policy, options)
    }

    pub fn within(folder: Folder, policy: &str, options: &[&str]) -> Self {
        folder.write("policy.opg", policy);
        let store = Service::open(folder.path("store.db")).unwrap();
        let mut server = folder.serve(options);
        server.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
        let mut server = server.stderr(File::create(folder.path("log")).unwrap()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ");
        let url = url.unwrap_or_else(|| panic!("{}", folder.read("log"))).to_owned();
        let [operator, runtime] =
            [("ana", "operator"), ("runtime", "agent")].map(|(name, role)| {
                Client::new(&url, Some(store.make_token(token(name, role)).unwrap()))
            });
        Self { url, store, operator, runtime, server, folder }
    }

    pub fn client(&self, token: Token) -> Client {
        Client::new(&self.url, Some(self.store.make_token(token).unwrap()))
    }

    /// Starts a session as the runtime, and gives a client with its agent's token.
    pub fn start(&self, id: &str) -> Client {
        self.runtime.ok("POST /v1/sessions", json!({ "id": id, "lane": "x" }));
        let issued = self.runtime.ok(&format!("POST /v1/sessions/{id}/tokens"), json!({}));
        Client::new(&self.url, Some(issued["token"].as_str().unwrap().to_owned()))
    }

    /// Sends an op that must be accepted.
    pub fn send(&self, session: &str, op: &str, args: Value) -> Value {
        let route = format!("POST /v1/sessions/{session}/ops");
        self.operator.ok(&route, json!({ "name": op, "args": args }))
    }

    /// A program that is set to go through the server, with this client's token.
    pub fn command(&self, program: &str, by: &Client) -> Command {
        let mut command = self.folder.command(program);
        command.env("OPGATE_SERVER", &self.url).env("OPGATE_TOKEN", by.token.as_ref().unwrap());
        command
    }

    pub fn opgate(&self, by: &Client, words: &str) -> Output {
        self.command(OPGATE, by).args(words.split(' ')).output().unwrap()
    }

    pub fn metric(&self, name: &str) -> Option<u64> {
        let (_, text) = self.operator.text("GET /metrics", "");
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.server), signal).unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Client {
    pub fn new(url: &str, token: Option<String>) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self {
            url: url.to_owned(),
            token,
            agent: config.timeout_global(Some(PATIENCE)).build().into(),
        }
    }

    /// `route` is a method and a path.
    pub fn open(
        &self,
        route: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> ureq::http::Response<ureq::Body> {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request =
            ureq::http::Request::builder().method(method).uri(self.url.clone() + path);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        match method {
            "POST" => self.agent.run(request.body(body).unwrap()),
            _ => self.agent.run(request.body(()).unwrap()),
        }
        .unwrap_or_else(|error| panic!("{route}: {error}"))
    }

    pub fn text(&self, route: &str, body: &str) -> (u16, String) {
        let mut response = self.open(route, &[], body);
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn ask(&self, route: &str, body: Value) -> (u16, Value) {
        let (status, text) = self.text(route, &body.to_string());
        (status, serde_json::from_str(&text).unwrap_or_else(|_| panic!("{route}: {status} {text}")))
    }

    pub fn ok(&self, route: &str, body: Value) -> Value {
        let (status, answer) = self.ask(route, body);
        assert!(matches!(status, 200 | 201), "{route}: {status} {answer}");
        answer
    }

    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    /// The status and the reason of a refusal.
    pub fn refusal(&self, route: &str, body: impl ToString) -> String {
        let (status, text) = self.text(route, &body.to_string());
        let answer: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(answer["verdict"], "fail", "{route}: {text}");
        format!("{status} {}", answer["reason"].as_str().unwrap())
    }

    /// Sends a request and leaves its answer on the socket, with no thread to wait for it.
    pub fn post_and_leave(&self, path: &str, length: usize, body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer {}\r\n\
             content-length: {length}\r\n\r\n{body}",
            self.token.as_ref().unwrap()
        );
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }

    pub fn leave(&self, path: &str, body: Value) -> TcpStream {
        self.post_and_leave(path, body.to_string().len(), &body.to_string())
    }
}

/// Keeps the server's writer waiting for the store, so that all commands queue.
pub struct Stall {
    _lock: rusqlite::Connection,
    _first: TcpStream,
}

impl Stall {
    /// `agent` is that of the session `s`.
    pub fn new(world: &World, agent: &Client) -> Self {
        let lock = rusqlite::Connection::open(world.folder.path("store.db")).unwrap();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        let note = json!({ "name": "first", "data": ".".repeat(100) });
        let first = agent.leave("/v1/sessions/s/notes", note.clone());
        let bytes = Some(note.to_string().len() as u64);
        // The body counts until it is answered, and the queue is seen empty again once it is taken.
        until(|| world.metric("opgate_body_bytes") >= bytes);
        std::thread::sleep(Duration::from_millis(100));
        until(|| world.metric("opgate_queued") == Some(0));
        Self { _lock: lock, _first: first }
    }
}

/// The status and the body of an answer that was left on its socket.
pub fn collect(mut socket: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap())
}

/// The `data` of each server-sent event, with its id.
pub fn events(response: ureq::http::Response<ureq::Body>) -> impl Iterator<Item = (String, Value)> {
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let mut id = String::new();
    BufReader::new(response.into_body().into_reader()).lines().filter_map(move |line| {
        let line = line.unwrap();
        if let Some(new) = line.strip_prefix("id: ") {
            new.clone_into(&mut id);
        }
        Some((id.clone(), serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    })
}

pub fn token(name: &str, role: &str) -> Token {
    Token { name: name.into(), role: Some(role.into()), ..Token::default() }
}

pub fn call(tool: &str) -> Value {
    json!({ "tool": tool, "args": { "query": "rust" } })
}

/// The standard output of a command that must have succeeded.
pub fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The standard error of a command that must have failed with the status 2.
pub fn complaint(output: Output) -> String {
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}
