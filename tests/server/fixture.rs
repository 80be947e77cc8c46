//! What the server's tests share: a server on a new store and a free port, its working folder, and
//! short ways to run commands and to wait.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use opgate::service::{Service, Token};
use rustix::process::{Pid, Signal, kill_process};
pub use serde_json::{Value, json};

pub use crate::http::{HttpClient, TIMEOUT, read_events, read_response};

/// The path of the binary under test.
pub const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");
/// The repository's root folder.
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The default policy. `search` passes, `erase` fails, and any other tool is reviewed.
pub const POLICY: &str = r#"use "std/control"
tool search(..)
tool erase(..)
rule searching: pass on search
rule erasing: fail on erase
"#;

/// An `opgate serve` process and two clients of it. The process is killed when this is dropped.
pub struct TestServer {
    pub url: String,
    /// The server's store, opened directly.
    pub store: Service,
    /// A client with the token `ana`, of the role `operator`.
    pub operator: HttpClient,
    /// A client with the token `runtime`, of the role `agent`. It stands for a program that starts
    /// sessions and runs their agents.
    pub runtime: HttpClient,
    pub process: Child,
    /// The server's working folder, with `policy.opg`, `store.db` and its standard error in `log`.
    pub folder: TempFolder,
}

impl TestServer {
    /// Starts a server under [`POLICY`], with the default options.
    pub fn new() -> Self {
        Self::start(POLICY, &[])
    }

    /// Starts a server under a policy, with more options for `opgate serve`.
    pub fn start(policy: &str, options: &[&str]) -> Self {
        Self::start_in(TempFolder::new(), policy, options)
    }

    /// Starts a server in a folder that the test has prepared.
    pub fn start_in(folder: TempFolder, policy: &str, options: &[&str]) -> Self {
        folder.write("policy.opg", policy);
        let store = Service::open(folder.path("store.db")).unwrap();

        let mut command = folder.serve_command(options);
        command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
        command.stderr(File::create(folder.path("log")).unwrap());
        let mut process = command.spawn().unwrap();

        // The server prints its URL once it is ready.
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("listening on ");
        let url = url.unwrap_or_else(|| panic!("{}", folder.read("log"))).to_owned();

        let new_client = |token| HttpClient::new(&url, Some(store.make_token(token).unwrap()));
        let operator = new_client(token("ana", "operator"));
        let runtime = new_client(token("runtime", "agent"));
        Self { url, store, operator, runtime, process, folder }
    }

    /// Adds a token to the store, and returns a client that holds it.
    pub fn new_client(&self, token: Token) -> HttpClient {
        HttpClient::new(&self.url, Some(self.store.make_token(token).unwrap()))
    }

    /// Starts a session in the lane `x` as the runtime, and returns a client with its agent's
    /// token.
    pub fn start_session(&self, id: &str) -> HttpClient {
        self.runtime.request_ok("POST /v1/sessions", json!({ "id": id, "lane": "x" }));

        let issued = self.runtime.request_ok(&format!("POST /v1/sessions/{id}/tokens"), json!({}));
        HttpClient::new(&self.url, Some(issued["token"].as_str().unwrap().to_owned()))
    }

    /// Sends an op as the operator, and returns the response. The op must be accepted.
    pub fn send_ok(&self, session: &str, op: &str, args: Value) -> Value {
        let route = format!("POST /v1/sessions/{session}/ops");
        self.operator.request_ok(&route, json!({ "name": op, "args": args }))
    }

    /// Prepares a program whose environment has the server's URL and a client's token.
    pub fn command(&self, program: &str, client: &HttpClient) -> Command {
        let mut command = self.folder.command(program);
        command.env("OPGATE_SERVER", &self.url).env("OPGATE_TOKEN", client.secret());
        command
    }

    /// Runs `opgate` through the server. `words` holds the arguments, with spaces between them.
    pub fn run_opgate(&self, client: &HttpClient, words: &str) -> Output {
        self.command(OPGATE, client).args(words.split(' ')).output().unwrap()
    }

    /// Reads one of the server's Prometheus metrics. `name` includes the labels, if there are any.
    pub fn metric(&self, name: &str) -> Option<u64> {
        let (_, text) = self.operator.request_text("GET /metrics", "");
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }

    /// Waits until a metric has a value.
    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, value: u64) {
        wait_until(|| self.metric(name) == Some(value));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Kills the server, and waits until it is gone.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A temporary folder to run programs in. Its name has spaces, to catch a path that is not quoted.
pub struct TempFolder(tempfile::TempDir);

impl TempFolder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a server ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Returns a file's text, or an empty text if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Prepares a program to run in this folder. Its environment has only `PATH`, a `HOME` of its
    /// own, and the binary's path in `OPGATE`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("OPGATE", OPGATE);
        command.env("HOME", self.path("home"));
        command
    }

    /// Prepares `opgate serve` to run on this folder's `store.db` and `policy.opg`.
    pub fn serve_command(&self, options: &[&str]) -> Command {
        let mut command = self.command(OPGATE);
        command.args(["serve", "--store", "store.db", "--policy", "policy.opg"]).args(options);
        command
    }
}

/// A guard that keeps the server's writer waiting for the store's lock, so that all commands queue
/// until the guard is dropped.
pub struct BlockedWriter {
    _write_lock: rusqlite::Connection,
    /// The request that the writer has taken from its queue and can't finish.
    _blocked_request: TcpStream,
}

impl BlockedWriter {
    /// Blocks the writer. `agent` must be the agent of the session `s`.
    pub fn new(server: &TestServer, agent: &HttpClient) -> Self {
        let write_lock = rusqlite::Connection::open(server.folder.path("store.db")).unwrap();
        write_lock.execute_batch("BEGIN IMMEDIATE").unwrap();

        let note = json!({ "name": "first", "data": ".".repeat(100) });
        let blocked_request = agent.start_post("/v1/sessions/s/notes", note.clone());

        // A body counts among the server's bytes from its arrival until its response. Shortly after
        // it has arrived, an empty queue means that the writer has taken the request.
        let note_bytes = note.to_string().len() as u64;
        wait_until(|| server.metric("opgate_body_bytes") >= Some(note_bytes));
        std::thread::sleep(Duration::from_millis(100));
        server.wait_for_metric("opgate_queued", 0);

        Self { _write_lock: write_lock, _blocked_request: blocked_request }
    }
}

/// Describes a token that is bound to no lane or session.
pub fn token(name: &str, role: &str) -> Token {
    Token { name: name.into(), role: Some(role.into()), ..Token::default() }
}

/// Makes the body of a request that calls a tool.
pub fn call(tool: &str) -> Value {
    json!({ "tool": tool, "args": { "query": "rust" } })
}

/// Checks that a command succeeded, and returns its standard output.
pub fn expect_success(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Checks that a command exited with the status 2, and returns its standard error.
pub fn expect_error(output: Output) -> String {
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// Polls until a condition holds. Panics after [`TIMEOUT`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}
