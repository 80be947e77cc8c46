//! Starting, killing and reaching the servers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use crate::world::*;

/// One test restarts the database, so one fleet runs at a time.
static TURN: Mutex<()> = Mutex::new(());

pub struct Fleet {
    servers: [Mutex<Server>; 2],
    pub site: Site,
    token: String,
    _turn: MutexGuard<'static, ()>,
}

struct Server {
    process: Child,
    /// As an operator.
    service: Service,
}

fn opgate(site: &Site, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_opgate"));
    command.env_clear().env("OPGATE_STORE", &site.location);
    command.current_dir(&site.folder).args(line.split(' '));
    command
}

fn printed(site: &Site, line: &str) -> String {
    let output = opgate(site, line).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Fleet {
    pub fn start() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let site = Site::postgres();
        fs::write(site.folder.path().join("shop.opg"), SHOP).unwrap();
        let token = printed(&site, "token make ann --role operator");
        let servers = [(); 2].map(|()| Mutex::new(Server::start(&site, &token)));
        Self { servers, site, token, _turn }
    }

    /// Servers are counted round and round.
    pub fn via(&self, server: usize) -> Service {
        self.server(server).service.clone()
    }

    /// Starts sessions under the servers' policy.
    pub fn sessions(&self, count: usize) -> Vec<String> {
        let create = |n| self.via(n).create(NewSession::default()).unwrap().session;
        (0..count).map(create).collect()
    }

    /// Runs a command on the store itself.
    pub fn run(&self, line: &str) -> String {
        printed(&self.site, line)
    }

    pub fn signal(&self, server: usize, signal: Signal) {
        kill_process(Pid::from_child(&self.server(server).process), signal).unwrap();
    }

    /// Starts a new server in the place of one.
    pub fn replace(&self, server: usize) {
        let successor = Server::start(&self.site, &self.token);
        *self.server(server) = successor;
    }

    fn server(&self, server: usize) -> MutexGuard<'_, Server> {
        self.servers[server % 2].lock().unwrap()
    }
}

impl Server {
    fn start(site: &Site, token: &str) -> Self {
        let mut command = opgate(site, "serve --listen 127.0.0.1:0 --policy shop.opg");
        let log = tempfile::NamedTempFile::new_in(&site.folder).unwrap();
        command.stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let (mut process, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim().trim_start_matches("listening on ");
        match Service::connect(url, token) {
            Ok(service) => Self { process, service },
            Err(error) => {
                let _ = (process.kill(), process.wait());
                panic!("{error}\n{}", fs::read_to_string(log).unwrap())
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
