//! The fixtures that the `host`, `hooks` and `console` tests share: a temporary folder with its
//! own store, in which to run the binary, and helpers that watch child processes.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use signal_hook::flag::register_conditional_default;

/// The path of the binary under test.
pub const OPGATE: &str = env!("CARGO_BIN_EXE_opgate");

/// How long a test waits for something to happen before it fails.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// A temporary folder that holds one test's files, its store (`store.db`) and its home folder
/// (`home`). Dropping the value deletes the folder.
pub struct TestDir {
    /// The folder's absolute path, without symbolic links.
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

impl TestDir {
    /// Creates an empty folder. Its name has spaces, so that a path that lacks quotes fails a test.
    pub fn new() -> Self {
        stop_ignoring_signals();

        let folder = tempfile::Builder::new().prefix("a world ").tempdir().unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    /// Returns the absolute path of a file in the folder.
    pub fn path(&self, name: &str) -> String {
        self.root.join(name).to_str().unwrap().into()
    }

    /// Writes a file, and creates the folders above it.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Returns a file's text, or an empty string if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Prepares a program to run in the folder, with the folder's store and home. Of this process's
    /// environment it gets only `PATH`. A script finds the binary under test in `$OPGATE`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("OPGATE", OPGATE);
        command.env("HOME", self.path("home"));
        command.env("OPGATE_STORE", self.path("store.db"));
        command
    }

    /// Runs `opgate` to its end.
    pub fn opgate(&self, args: &[&str]) -> Output {
        self.command(OPGATE).args(args).output().unwrap()
    }

    /// Runs `opgate` with `--format json`, and returns the values that it prints. There must be at
    /// least one.
    pub fn opgate_json(&self, args: &[&str]) -> Vec<Value> {
        let output = self.opgate(&[args, &["--format", "json"]].concat());

        let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let values: Vec<Value> = values.map(Result::unwrap).collect();
        assert!(!values.is_empty(), "{args:?}: {output:?}");
        values
    }

    /// Sends an op that must pass, and returns the answer. `words` holds the arguments of
    /// `opgate send`, separated by spaces.
    pub fn send(&self, words: &str) -> Value {
        let mut args = vec!["send"];
        args.extend(words.split(' '));

        let answer = self.opgate_json(&args).remove(0);
        assert_eq!(answer["verdict"], "pass", "{words}: {answer}");
        answer
    }

    /// Sends an op, and waits until the session confirms that it has carried the op out.
    pub fn send_and_wait(&self, words: &str) {
        let answer = self.send(&format!("{words} --wait"));
        assert_eq!(answer["status"], "applied", "{words}: {answer}");
    }

    /// Lists every session in the store, including those that have ended.
    pub fn sessions(&self) -> Vec<Value> {
        self.opgate_json(&["ps", "--all"])[0].as_array().unwrap().clone()
    }

    /// Returns a session's state, or an empty string if there is no such session.
    pub fn session_state(&self, session: &str) -> String {
        match self.sessions().into_iter().find(|row| row["session"] == session) {
            Some(row) => row["state"].as_str().unwrap().into(),
            None => String::new(),
        }
    }

    /// Lists the calls that wait for an approval.
    pub fn inbox(&self) -> Vec<Value> {
        self.opgate_json(&["inbox"])[0].as_array().unwrap().clone()
    }

    /// Waits until exactly one call is in the inbox, and returns its id.
    pub fn wait_for_inbox_call(&self) -> String {
        wait_until("a call is in the inbox", || self.inbox().len() == 1);
        self.inbox()[0]["call"].as_str().unwrap().into()
    }

    /// Waits until a file lists at least `count` process ids, one on each line, and returns them.
    /// The tests' scripts write their ids to such a file, so this also waits for a script to start.
    pub fn wait_for_pids(&self, file: &str, count: usize) -> Vec<Pid> {
        wait_until(file, || self.read(file).matches('\n').count() >= count);
        self.read(file).lines().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect()
    }
}

/// Makes sure that child processes start with the default action for the signals that tests send.
///
/// Under `nohup` or in a shell's background, the test process ignores some signals, and its
/// children would inherit that. Children don't inherit handlers, so this installs a handler that
/// performs the default action.
fn stop_ignoring_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [Signal::INT, Signal::HUP, Signal::TSTP] {
            register_conditional_default(signal.as_raw(), Arc::new(true.into())).unwrap();
        }
    });
}

/// A child process that is killed on drop, so that it can't outlive a test that fails.
pub struct ChildGuard {
    pub child: Child,
}

impl ChildGuard {
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap() }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the process to exit, for at most [`TIMEOUT`].
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Waits until `opgate serve` listens, and returns its URL, which is the last word of the first
/// line that it prints. The server's standard output must be piped.
pub fn wait_for_server_url(server: &mut ChildGuard) -> String {
    let stdout = server.child.stdout.take().unwrap();
    let greeting = spawn_line_reader(|| stdout).recv_timeout(TIMEOUT).unwrap();
    greeting.split_whitespace().last().unwrap().to_owned()
}

/// Polls until `condition` holds. After [`TIMEOUT`] the test fails, with `what` in the message.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Reads a stream on a new thread, and sends each line, with its ending, to the returned channel.
/// `open` runs on that thread too, because opening a FIFO blocks until it has a writer.
pub fn spawn_line_reader<R: Read>(open: impl FnOnce() -> R + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(open());
        loop {
            let mut line = String::new();
            let length = stream.read_line(&mut line).unwrap();
            if length == 0 || sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Returns a process's state as the letter that `ps` shows, such as `T` for stopped. A process that
/// has ended gives `None`, even if it is still a zombie.
pub fn process_state(process: Pid) -> Option<char> {
    let id = process.as_raw_pid().to_string();
    let state = if cfg!(target_os = "linux") {
        // The state follows the program's name, which is in parentheses.
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (_, after_name) = stat.rsplit_once(") ")?;
        after_name.to_owned()
    } else {
        let output = Command::new("ps").args(["-o", "stat=", "-p", &id]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };

    state.chars().next().filter(|letter| *letter != 'Z')
}

/// Whether all of the processes have ended.
pub fn are_gone(processes: &[Pid]) -> bool {
    processes.iter().all(|process| process_state(*process).is_none())
}

/// Whether all of the processes are suspended, as by SIGSTOP.
pub fn are_stopped(processes: &[Pid]) -> bool {
    processes.iter().all(|process| process_state(*process) == Some('T'))
}
