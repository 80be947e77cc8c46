//! The process that the user started, which stands for the program towards the shell.

use std::fs::File;
use std::process::Command;
use std::{env, io};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpgrp, getpid, getsid, waitid, waitpid,
};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::signals::{Caught, ENDING, INTERRUPTED, Signals};
use super::tree::{Tree, send};
use super::{Exit, release_streams, table};

pub(super) const ERRAND_VARIABLE: &str = "OPGATE_KEEPER";

/// What the front tells its keeper.
#[derive(Debug)]
pub(crate) struct SupervisorArgs {
    pub(super) front: Pid,
    pub note: String,
}

impl SupervisorArgs {
    /// The errand, if this process is a keeper.
    pub fn received() -> Option<Self> {
        let errand = env::var(ERRAND_VARIABLE).ok()?;
        let (front, note) = errand.split_once(' ')?;
        Some(Self { front: table::parse_id(front)?, note: note.to_owned() })
    }
}

/// Runs this command again as a keeper, with `note`, and relays signals until that has exited and
/// nothing is left under it.
pub(crate) fn stand_in_front(note: &str) -> io::Result<Exit> {
    let mut signals = Signals::catch()?;
    let terminal = Terminal::save();
    // A shell that became this process leaves its children to it, and they are not ours to end.
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let backstop = waitid(WaitId::All, peek).is_err().then(Tree::adopt).transpose()?;
    let keeper = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(ERRAND_VARIABLE, format!("{} {note}", getpid().as_raw_pid()))
        .spawn()?;
    let keeper = Pid::from_child(&keeper);
    release_streams()?;
    let exit = loop {
        let status = waitpid(Some(keeper), WaitOptions::NOHANG)?;
        if let Some(exit) = status.and_then(|(_, status)| Exit::of(status)) {
            break exit;
        }
        signals.wait(&mut Vec::new(), None)?;
        signals.take().iter().filter_map(relayed).for_each(|signal| send(keeper, signal));
    };
    if let Some(mut tree) = backstop {
        tree.kill(|_, _| {})?;
    }
    if let (Exit::Signal(_), Some(terminal)) = (exit, terminal) {
        terminal.restore();
    }
    Ok(exit)
}

fn relayed(caught: &Caught) -> Option<Signal> {
    // A terminal that hangs up tells its session's leader alone.
    let is_ours_alone = || caught.signal == Signal::HUP && getsid(None) == Ok(getpid());
    if [Signal::CHILD, INTERRUPTED].contains(&caught.signal) {
        None
    } else if !caught.from_terminal || is_ours_alone() {
        Some(caught.signal)
    } else {
        ENDING.contains(&caught.signal).then_some(INTERRUPTED)
    }
}

/// The terminal's modes, which a program that is killed can't put back.
struct Terminal {
    device: File,
    modes: Termios,
}

impl Terminal {
    fn save() -> Option<Self> {
        let device = File::open("/dev/tty").ok().filter(is_ours)?;
        Some(Self { modes: tcgetattr(&device).ok()?, device })
    }

    fn restore(self) {
        if is_ours(&self.device) {
            let _ = tcsetattr(&self.device, OptionalActions::Now, &self.modes);
        }
    }
}

fn is_ours(terminal: &File) -> bool {
    tcgetpgrp(terminal) == Ok(getpgrp())
}
