//! The launcher: the process that the user started, which stands in for the program in the shell's
//! job.
//!
//! The launcher runs its own command line a second time, with an environment variable that tells
//! the new process to be the supervisor. It then only forwards signals and waits.

use std::fs::File;
use std::process::Command;
use std::{env, io};

use rustix::process::{Pid, Signal, WaitOptions, getpgrp, getpid, getsid, waitpid};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::exit::Exit;
use super::signals::{CaughtSignal, SignalReceiver, TERMINAL_INTERRUPT, TERMINATION_SIGNALS};
use super::table::parse_pid;
use super::tree::{ProcessTree, has_children, send_signal};

/// Set in the supervisor's environment, to the launcher's process id, a space, and the payload.
pub(super) const SUPERVISOR_VARIABLE: &str = "OPGATE_KEEPER";

/// What the launcher tells its supervisor.
#[derive(Debug)]
pub(crate) struct SupervisorArgs {
    pub(super) launcher: Pid,
    /// The text that was given to [`launch_supervisor`], such as the session's id.
    pub payload: String,
}

impl SupervisorArgs {
    /// Returns the arguments if this process is a supervisor, and `None` if the user started it.
    pub fn from_env() -> Option<Self> {
        let value = env::var(SUPERVISOR_VARIABLE).ok()?;
        let (launcher, payload) = value.split_once(' ')?;
        Some(Self { launcher: parse_pid(launcher)?, payload: payload.to_owned() })
    }
}

/// Runs this same command again as a supervisor, and hands it `payload`. Forwards signals until the
/// supervisor has exited and nothing is left under it, and returns how it exited.
pub(crate) fn launch_supervisor(payload: &str) -> io::Result<Exit> {
    let mut signals = SignalReceiver::catch_all()?;
    let terminal = SavedTerminal::save();

    // If the supervisor is killed, its orphans come to this process, which then kills them. But a
    // shell that replaced itself with this process left its own children here too. They must not be
    // killed and can't be told apart, so then there is no such backstop.
    let backstop = if has_children() { None } else { Some(ProcessTree::adopt_orphans()?) };

    let supervisor = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(SUPERVISOR_VARIABLE, format!("{} {payload}", getpid().as_raw_pid()))
        .spawn()?;
    release_standard_streams()?;
    let exit = forward_signals_until_exit(Pid::from_child(&supervisor), &mut signals)?;

    if let Some(mut tree) = backstop {
        tree.kill(|_, _| {})?;
    }
    if let (Exit::Signal(_), Some(terminal)) = (exit, terminal) {
        terminal.restore();
    }
    Ok(exit)
}

/// Points standard input and output at `/dev/null`. The other end of a pipe then sees the pipe
/// close when the program closes it, because this process no longer holds it open.
pub(crate) fn release_standard_streams() -> io::Result<()> {
    let null_device = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null_device)?;
    rustix::stdio::dup2_stdout(&null_device)?;
    Ok(())
}

fn forward_signals_until_exit(supervisor: Pid, signals: &mut SignalReceiver) -> io::Result<Exit> {
    loop {
        if let Some((_, status)) = waitpid(Some(supervisor), WaitOptions::NOHANG)?
            && let Some(exit) = Exit::from_wait_status(status)
        {
            return Ok(exit);
        }

        // The supervisor's exit raises SIGCHLD, which ends this wait too.
        signals.wait(&mut Vec::new(), None)?;
        for signal in signals.take_pending().iter().filter_map(signal_to_forward) {
            send_signal(supervisor, signal);
        }
    }
}

/// Decides what the supervisor is sent for a signal that the launcher has caught.
fn signal_to_forward(caught: &CaughtSignal) -> Option<Signal> {
    let signal = caught.signal;
    if signal == Signal::CHILD || signal == TERMINAL_INTERRUPT {
        return None;
    }

    // A terminal signals the whole job, program included. The exception is a hang-up, which goes
    // only to the leader of the terminal's session.
    let is_hangup_for_leader = signal == Signal::HUP && getsid(None) == Ok(getpid());
    if !caught.is_from_terminal || is_hangup_for_leader {
        return Some(signal);
    }

    // The program has had this signal already, but it can't react while it is frozen.
    if TERMINATION_SIGNALS.contains(&signal) { Some(TERMINAL_INTERRUPT) } else { None }
}

/// The terminal's modes from before the program started. A program that is killed can't restore
/// them itself, and might leave the terminal with its echo off.
struct SavedTerminal {
    device: File,
    modes: Termios,
}

impl SavedTerminal {
    fn save() -> Option<Self> {
        let device = File::open("/dev/tty").ok().filter(is_foreground_job)?;
        let modes = tcgetattr(&device).ok()?;
        Some(Self { device, modes })
    }

    fn restore(self) {
        if is_foreground_job(&self.device) {
            let _ = tcsetattr(&self.device, OptionalActions::Now, &self.modes);
        }
    }
}

fn is_foreground_job(terminal: &File) -> bool {
    tcgetpgrp(terminal) == Ok(getpgrp())
}
