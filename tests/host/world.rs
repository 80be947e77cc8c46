//! A scratch folder with a store of its own, and ways to watch what happens in it.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use signal_hook::flag::register_conditional_default;

pub const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct World {
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

/// Under `nohup` or in a shell's background, the tests ignore some signals. Their children would
/// inherit that, but they inherit no handler.
fn heed_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [Signal::INT, Signal::HUP, Signal::TSTP] {
            register_conditional_default(signal.as_raw(), Arc::new(true.into())).unwrap();
        }
    });
}

impl World {
    pub fn new() -> Self {
        heed_signals();
        let folder = tempfile::Builder::new().prefix("a world ").tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn path(&self, name: &str) -> String {
        self.root.join(name).to_str().unwrap().into()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Any program, with the binary as `$OPGATE`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("OPGATE", OPGATE);
        command.env("HOME", self.path("home")).env("OPGATE_STORE", self.path("store.db"));
        command
    }

    pub fn opgate(&self, args: &[&str]) -> Output {
        self.command(OPGATE).args(args).output().unwrap()
    }

    /// Each line that a command prints as JSON.
    pub fn json(&self, args: &[&str]) -> Vec<Value> {
        let output = self.opgate(&[args, &["--format", "json"]].concat());
        let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let values: Vec<Value> = values.map(Result::unwrap).collect();
        assert!(!values.is_empty(), "{args:?}: {output:?}");
        values
    }

    /// Sends an op that must pass.
    pub fn send(&self, words: &str) -> Value {
        let answer =
            self.json(&Vec::from_iter(["send"].into_iter().chain(words.split(' ')))).remove(0);
        assert_eq!(answer["verdict"], "pass", "{words}: {answer}");
        answer
    }

    /// Sends an op, and waits until it is witnessed.
    pub fn apply(&self, words: &str) {
        let answer = self.send(&format!("{words} --wait"));
        assert_eq!(answer["status"], "applied", "{words}: {answer}");
    }

    pub fn sessions(&self) -> Vec<Value> {
        self.json(&["ps", "--all"])[0].as_array().unwrap().clone()
    }

    pub fn state(&self, session: &str) -> String {
        let row = self.sessions().into_iter().find(|row| row["session"] == session);
        row.map(|row| row["state"].as_str().unwrap().into()).unwrap_or_default()
    }

    pub fn inbox(&self) -> Vec<Value> {
        self.json(&["inbox"])[0].as_array().unwrap().clone()
    }

    /// The id of the one call that comes to wait in the inbox.
    pub fn reviewed_call(&self) -> String {
        until("a call is in the inbox", || self.inbox().len() == 1);
        self.inbox()[0]["call"].as_str().unwrap().into()
    }

    /// The process ids that come to be written in a file, one a line.
    pub fn processes(&self, name: &str, count: usize) -> Vec<Pid> {
        until(name, || self.read(name).matches('\n').count() >= count);
        self.read(name).lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
    }
}

/// A process that is killed if a test fails before it has ended.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn status(&mut self) -> ExitStatus {
        until("the process exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The lines of a stream, each with its ending. It is opened on another thread, since a FIFO blocks.
pub fn lines<R: Read>(open: impl FnOnce() -> R + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let (mut stream, mut line) = (BufReader::new(open()), String::new());
        while stream.read_line(&mut line).unwrap() > 0 && sender.send(line.split_off(0)).is_ok() {}
    });
    receiver
}

/// The system's letter for what a process is doing: `T` if it is stopped, none if it has ended.
pub fn activity(process: Pid) -> Option<char> {
    let id = process.as_raw_pid().to_string();
    let state = if cfg!(target_os = "linux") {
        std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?.rsplit_once(") ")?.1.to_owned()
    } else {
        let listed = Command::new("ps").args(["-o", "stat=", "-p", &id]).output().unwrap();
        String::from_utf8(listed.stdout).unwrap()
    };
    state.chars().next().filter(|letter| *letter != 'Z')
}

pub fn are_gone(processes: &[Pid]) -> bool {
    processes.iter().all(|process| activity(*process).is_none())
}

pub fn are_stopped(processes: &[Pid]) -> bool {
    processes.iter().all(|process| activity(*process) == Some('T'))
}
