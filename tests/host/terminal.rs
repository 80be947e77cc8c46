//! Tests of `opgate run` under an interactive shell, on a real pseudo-terminal: keyboard input,
//! Ctrl-C, job control, and the terminal's modes.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::world::{ChildGuard, TIMEOUT, TestDir, are_gone, are_stopped, wait_until};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "ready> ";

/// A script that checks that it has a terminal, reads a name from it, and prints a greeting.
const ASK_FOR_NAME: &str =
    r#"echo $$ > ids; test -t 0 -a -t 1 && echo asking; read name < /dev/tty; echo "hello $name""#;

/// A pseudo-terminal with a shell on it. The test plays the person at the keyboard.
struct Terminal {
    dir: TestDir,
    /// The pseudo-terminal's controlling end. What is written to it arrives as typed keys.
    keyboard: File,
    /// The output that no call of `expect` has consumed yet.
    screen: Arc<Mutex<String>>,
    shell: ChildGuard,
}

impl Terminal {
    /// Starts bash, and types a command that runs `script` as the session `s`.
    fn run_script(script: &str) -> Self {
        let mut terminal = Self::new(script, &["bash", "--norc", "--noediting", "-i"]);
        terminal.expect(PROMPT);
        terminal.press("\"$OPGATE\" run --session s --grace 100ms -- sh script\n");
        terminal
    }

    /// Writes `script` to the file `script`, and starts the command `leader` with a new
    /// pseudo-terminal as its controlling terminal.
    fn new(script: &str, leader: &[&str]) -> Self {
        let dir = TestDir::new();
        dir.write("script", script);

        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();

        let open_peer = || ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut command = dir.command("setsid");
        command.arg("--ctty").args(leader).env("PS1", PROMPT);
        command.stdin(open_peer()).stdout(open_peer()).stderr(open_peer());
        let shell = ChildGuard::spawn(&mut command);

        // A thread copies all output to `screen`.
        let screen = Arc::new(Mutex::new(String::new()));
        let shared_screen = Arc::clone(&screen);
        let mut output = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared_screen.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..length]));
            }
        });

        Self { dir, keyboard, screen, shell }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`. The output up to its end is removed from the screen and returned.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        let start = std::time::Instant::now();
        loop {
            let screen = self.screen.lock().unwrap().clone();
            if let Some(index) = screen.find(text) {
                return self.screen.lock().unwrap().drain(..index + text.len()).collect();
            }

            assert!(start.elapsed() < TIMEOUT, "no {text:?} in {screen:?}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Waits for the shell's prompt, and checks the exit status of the last command.
    #[track_caller]
    fn expect_status(&mut self, status: u8) {
        self.expect(PROMPT);
        self.press("echo status=$?.\n");
        self.expect(&format!("status={status}."));
    }
}

#[test]
#[ignore = "needs bash and setsid"]
fn the_program_has_the_terminal() {
    let mut terminal = Terminal::run_script(ASK_FOR_NAME);
    terminal.expect("asking");

    terminal.press("ana\n");

    terminal.expect("hello ana");
    terminal.expect_status(0);
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_c_ends_the_program_or_reaches_its_handler_once() {
    let mut terminal = Terminal::run_script(ASK_FOR_NAME);
    terminal.expect("asking");

    terminal.press(CTRL_C);
    terminal.expect_status(130);
    assert_eq!(terminal.dir.session_state("s"), "stopped");

    // This script counts the interrupts that it gets until it has read a line.
    let counts = r#"n=0; trap 'n=$((n + 1)); echo caught' INT; echo asking
                    until read line; do :; done; echo "count $n.""#;
    let mut terminal = Terminal::run_script(counts);
    terminal.expect("asking");

    terminal.press(CTRL_C);
    terminal.expect("caught");
    assert_eq!(terminal.dir.session_state("s"), "running");

    terminal.press("\n");
    terminal.expect("count 1.");
    terminal.expect_status(0);
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_z_bg_and_fg_work() {
    let mut terminal = Terminal::run_script(ASK_FOR_NAME);
    terminal.expect("asking");

    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.expect(PROMPT);
    assert!(are_stopped(&terminal.dir.wait_for_pids("ids", 1)));

    // Reading in the background stops the job again, which ends the `wait`.
    terminal.press("bg; wait %1; echo waited=$((1 + 1))\n");
    terminal.expect("waited=2");

    terminal.press("fg\nana\n");
    terminal.expect("hello ana");
    terminal.expect_status(0);
}

#[test]
#[ignore = "needs bash and setsid"]
fn a_suspended_job_can_still_be_terminated() {
    let mut terminal = Terminal::run_script(ASK_FOR_NAME);
    terminal.expect("asking");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");

    terminal.dir.send_and_wait("terminate s");

    assert!(are_gone(&terminal.dir.wait_for_pids("ids", 1)));
}

#[test]
#[ignore = "needs bash and setsid"]
fn no_shell_notices_a_hold() {
    let mut terminal = Terminal::run_script("PS1='inner> ' exec bash --norc --noediting -i");
    terminal.expect("inner> ");
    terminal.dir.write("asks", ASK_FOR_NAME);
    terminal.press("sh asks\n");
    terminal.expect("asking");

    terminal.dir.send_and_wait("hold s");
    terminal.press("ana\n");
    terminal.dir.send_and_wait("resume s");

    // A shell that saw its job being suspended would print "Stopped".
    assert!(!terminal.expect("hello ana").contains("Stopped"));
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_c_ends_a_held_program() {
    let mut terminal = Terminal::run_script(ASK_FOR_NAME);
    terminal.expect("asking");
    terminal.dir.send_and_wait("hold s");

    terminal.press(CTRL_C);

    terminal.expect_status(130);
    assert!(are_gone(&terminal.dir.wait_for_pids("ids", 1)));
}

#[test]
#[ignore = "needs bash and setsid"]
fn the_terminals_modes_come_back_after_a_kill() {
    let leader = ["sh", "-c", r#""$OPGATE" run --session s -- sh script; echo over; read line"#];
    let mut terminal = Terminal::new("stty raw -echo; echo asking; exec sleep 600", &leader);
    let echoes = |terminal: &Terminal| {
        tcgetattr(&terminal.keyboard).unwrap().local_modes.contains(LocalModes::ECHO)
    };
    terminal.expect("asking");
    assert!(!echoes(&terminal));

    terminal.dir.send_and_wait("terminate s");

    terminal.expect("over");
    assert!(echoes(&terminal));
}

#[test]
#[ignore = "needs bash and setsid"]
fn the_program_ends_with_the_shell_that_owns_the_terminal() {
    let mut terminal = Terminal::run_script("echo $$ > ids; echo asking; exec sleep 600");
    terminal.expect("asking");

    terminal.shell.signal(rustix::process::Signal::HUP);

    wait_until("the session has ended", || terminal.dir.session_state("s") == "stopped");
    assert!(are_gone(&terminal.dir.wait_for_pids("ids", 1)));
}
