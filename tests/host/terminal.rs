//! `opgate run` under an interactive shell, on a real pseudo-terminal.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::world::{PATIENCE, Running, World, are_gone, are_stopped, until};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "ready> ";

struct Terminal {
    world: World,
    keyboard: File,
    screen: Arc<Mutex<String>>,
    shell: Running,
}

impl Terminal {
    /// Types a command that runs `script` as the session `s`.
    fn running(script: &str) -> Self {
        let mut terminal = Self::new(script, &["bash", "--norc", "--noediting", "-i"]);
        terminal.expect(PROMPT);
        terminal.press("\"$OPGATE\" run --session s --grace 100ms -- sh script\n");
        terminal
    }

    fn new(script: &str, leader: &[&str]) -> Self {
        let world = World::new();
        world.write("script", script);
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        let side = || ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut shell = world.command("setsid");
        shell.arg("--ctty").args(leader).env("PS1", PROMPT);
        let shell = Running::start(shell.stdin(side()).stdout(side()).stderr(side()));
        let screen = Arc::new(Mutex::new(String::new()));
        let (shown, mut output) = (Arc::clone(&screen), keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&bytes[..length]));
            }
        });
        Self { world, keyboard, screen, shell }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and takes all up to it off the screen.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        let start = std::time::Instant::now();
        loop {
            let screen = self.screen.lock().unwrap().clone();
            if let Some(at) = screen.find(text) {
                return self.screen.lock().unwrap().drain(..at + text.len()).collect();
            }
            assert!(start.elapsed() < PATIENCE, "no {text:?} in {screen:?}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    #[track_caller]
    fn expect_status(&mut self, status: u8) {
        self.expect(PROMPT);
        self.press("echo status=$?.\n");
        self.expect(&format!("status={status}."));
    }
}

const ASKS: &str =
    r#"echo $$ > ids; test -t 0 -a -t 1 && echo asking; read name < /dev/tty; echo "hello $name""#;

#[test]
#[ignore = "needs bash and setsid"]
fn the_program_has_the_terminal() {
    let mut terminal = Terminal::running(ASKS);
    terminal.expect("asking");
    terminal.press("ana\n");
    terminal.expect("hello ana");
    terminal.expect_status(0);
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_c_ends_the_program_or_reaches_its_handler_once() {
    let mut terminal = Terminal::running(ASKS);
    terminal.expect("asking");
    terminal.press(CTRL_C);
    terminal.expect_status(130);
    assert_eq!(terminal.world.state("s"), "stopped");

    let counts = r#"n=0; trap 'n=$((n + 1)); echo caught' INT; echo asking
                    until read line; do :; done; echo "count $n.""#;
    let mut terminal = Terminal::running(counts);
    terminal.expect("asking");
    terminal.press(CTRL_C);
    terminal.expect("caught");
    assert_eq!(terminal.world.state("s"), "running");
    terminal.press("\n");
    terminal.expect("count 1.");
    terminal.expect_status(0);
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_z_bg_and_fg_work() {
    let mut terminal = Terminal::running(ASKS);
    terminal.expect("asking");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.expect(PROMPT);
    assert!(are_stopped(&terminal.world.processes("ids", 1)));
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
    let mut terminal = Terminal::running(ASKS);
    terminal.expect("asking");
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.world.apply("terminate s");
    assert!(are_gone(&terminal.world.processes("ids", 1)));
}

#[test]
#[ignore = "needs bash and setsid"]
fn no_shell_notices_a_hold() {
    let mut terminal = Terminal::running("PS1='inner> ' exec bash --norc --noediting -i");
    terminal.expect("inner> ");
    terminal.world.write("asks", ASKS);
    terminal.press("sh asks\n");
    terminal.expect("asking");
    terminal.world.apply("hold s");
    terminal.press("ana\n");
    terminal.world.apply("resume s");
    assert!(!terminal.expect("hello ana").contains("Stopped"));
}

#[test]
#[ignore = "needs bash and setsid"]
fn ctrl_c_ends_a_held_program() {
    let mut terminal = Terminal::running(ASKS);
    terminal.expect("asking");
    terminal.world.apply("hold s");
    terminal.press(CTRL_C);
    terminal.expect_status(130);
    assert!(are_gone(&terminal.world.processes("ids", 1)));
}

#[test]
#[ignore = "needs bash and setsid"]
fn the_terminals_modes_come_back_after_a_kill() {
    let leader = ["sh", "-c", r#""$OPGATE" run --session s -- sh script; echo over; read line"#];
    let mut terminal = Terminal::new("stty raw -echo; echo asking; exec sleep 600", &leader);
    let echoes =
        |it: &Terminal| tcgetattr(&it.keyboard).unwrap().local_modes.contains(LocalModes::ECHO);
    terminal.expect("asking");
    assert!(!echoes(&terminal));
    terminal.world.apply("terminate s");
    terminal.expect("over");
    assert!(echoes(&terminal));
}

#[test]
#[ignore = "needs bash and setsid"]
fn the_program_ends_with_the_shell_that_owns_the_terminal() {
    let mut terminal = Terminal::running("echo $$ > ids; echo asking; exec sleep 600");
    terminal.expect("asking");
    terminal.shell.signal(rustix::process::Signal::HUP);
    until("the session has ended", || terminal.world.state("s") == "stopped");
    assert!(are_gone(&terminal.world.processes("ids", 1)));
}
