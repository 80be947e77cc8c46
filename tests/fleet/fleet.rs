//! The fixture of these tests, which starts two servers, connects to them and can replace them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::*;

/// One test restarts the database, so only the fleet that holds this lock may run.
static DATABASE_LOCK: Mutex<()> = Mutex::new(());

/// Two servers on one new store, under the policy [`SHOP`].
///
/// A method's `server` is any number, taken modulo two, so consecutive numbers are different
/// servers.
pub struct Fleet {
    servers: [Mutex<Server>; 2],
    pub store: TempStore,
    /// The token of the operator `ann`.
    token: String,
    /// This field is last, so that the servers are gone before the next fleet starts.
    _database_guard: MutexGuard<'static, ()>,
}

impl Fleet {
    pub fn start() -> Self {
        let database_guard = DATABASE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);

        let store = TempStore::postgres();
        fs::write(store.folder.path().join("shop.opg"), SHOP).unwrap();
        let token = run_opgate(&store, "token make ann --role operator");

        let servers = [(); 2].map(|()| Mutex::new(Server::start(&store, &token)));
        Self { servers, store, token, _database_guard: database_guard }
    }

    /// Returns an operator's client of one of the servers.
    pub fn client(&self, server: usize) -> Service {
        self.lock_server(server).client.clone()
    }

    /// Creates sessions through each server in turn, and returns their ids.
    pub fn create_sessions(&self, count: usize) -> Vec<String> {
        let create = |server| self.client(server).create(NewSession::default()).unwrap().session;
        (0..count).map(create).collect()
    }

    /// Runs `opgate` directly on the store, and returns what it printed.
    pub fn run_on_store(&self, line: &str) -> String {
        run_opgate(&self.store, line)
    }

    pub fn signal(&self, server: usize, signal: Signal) {
        kill_process(Pid::from_child(&self.lock_server(server).process), signal).unwrap();
    }

    /// Starts a new server, and then kills the one that it replaces.
    pub fn replace(&self, server: usize) {
        let successor = Server::start(&self.store, &self.token);
        *self.lock_server(server) = successor;
    }

    fn lock_server(&self, server: usize) -> MutexGuard<'_, Server> {
        self.servers[server % 2].lock().unwrap()
    }
}

/// An `opgate serve` process, which is killed when this is dropped.
struct Server {
    process: Child,
    /// A client with the operator's token.
    client: Service,
}

impl Server {
    /// Starts a server on a free port, and connects to it.
    fn start(store: &TempStore, token: &str) -> Self {
        let mut command = opgate_command(store, "serve --listen 127.0.0.1:0 --policy shop.opg");
        let log = tempfile::NamedTempFile::new_in(&store.folder).unwrap();
        command.stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();

        // The server prints its URL once it is ready.
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().trim_start_matches("listening on ");

        match Service::connect(url, token) {
            Ok(client) => Self { process, client },
            Err(error) => {
                let _ = process.kill();
                let _ = process.wait();
                panic!("{error}\n{}", fs::read_to_string(log).unwrap())
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Prepares `opgate` to run on a store. `line` holds the arguments, with spaces between them.
fn opgate_command(store: &TempStore, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.env_clear().env("OPGATE_STORE", &store.location);
    command.current_dir(&store.folder).args(line.split(' '));
    command
}

/// Runs `opgate`, which must succeed, and returns its standard output, trimmed.
fn run_opgate(store: &TempStore, line: &str) -> String {
    let output = opgate_command(store, line).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
