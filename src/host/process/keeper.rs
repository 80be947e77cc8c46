//! The program's parent, which holds, continues and ends the tree.

use std::io;
use std::os::fd::BorrowedFd;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitStatus, getppid, setsid};

use super::front::ERRAND_VARIABLE;
use super::signals::{ENDING, INTERRUPTED, Signals};
use super::tree::{Tree, send};
use super::{Exit, SupervisorArgs};

/// How long one attempt to stop the tree may take.
const FREEZE_PATIENCE: Duration = Duration::from_millis(100);
/// How often a frozen tree is looked over for a member that someone has continued.
const FREEZE_CHECK: Duration = Duration::from_secs(1);

/// A running program and all that it has started. Dropping it kills whatever is left.
pub(crate) struct Supervisor {
    tree: Tree,
    signals: Signals,
    program: Program,
    phase: Phase,
    /// How long SIGTERM is given before SIGKILL.
    grace: Duration,
    is_gone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Running,
    /// With the time at which all were last seen to be still.
    Frozen(Option<Instant>),
    /// All have had SIGTERM, and may take their time.
    Leaving,
    /// SIGTERM is due at this time.
    Lingering(Instant),
    /// SIGKILL is due at this time.
    Ending(Instant),
}

/// The first process of the tree, whose stops and exit the front mirrors.
struct Program {
    id: Pid,
    front: Pid,
    is_suspended: bool,
    exit: Option<Exit>,
}

impl Supervisor {
    /// Starts `command` in the front's job, and then leaves that job. The `Child` is for its
    /// pipes alone.
    pub fn start(
        command: &mut Command,
        errand: &SupervisorArgs,
        grace: Duration,
    ) -> io::Result<(Self, Child)> {
        let (tree, signals) = (Tree::adopt()?, Signals::catch()?);
        let child = command.env_remove(ERRAND_VARIABLE).spawn()?;
        let id = Pid::from_child(&child);
        let program = Program { id, front: errand.front, is_suspended: false, exit: None };
        let keeper = Self { tree, signals, program, phase: Phase::Running, grace, is_gone: false };
        setsid()?;
        Ok((keeper, child))
    }

    /// Waits until one of `streams` is ready, for `timeout` at most, and meanwhile does what
    /// signals and deadlines call for. Returns which streams are ready.
    pub fn tend<const N: usize>(
        &mut self,
        streams: [Option<(BorrowedFd<'_>, PollFlags)>; N],
        timeout: Duration,
    ) -> io::Result<[bool; N]> {
        let mut polled: Vec<_> =
            streams.iter().flatten().map(|(fd, flags)| PollFd::new(fd, *flags)).collect();
        let signalled = self.signals.wait(&mut polled, Some(timeout))?;
        let mut events = polled.iter().map(|fd| !fd.revents().is_empty());
        let ready = streams.map(|stream| stream.is_some() && events.next() == Some(true));
        if signalled {
            self.relay_signals()?;
        }
        if signalled || self.program.exit.is_some() {
            self.reap()?;
        }
        match self.phase {
            _ if self.is_gone => {}
            Phase::Ending(due) if due <= Instant::now() => self.kill()?,
            Phase::Lingering(due) if due <= Instant::now() => self.end()?,
            Phase::Leaving if !self.program.has_front() => self.end()?,
            Phase::Leaving => {}
            _ if self.program.exit.is_some() || !self.program.has_front() => self.end()?,
            _ => {}
        }
        Ok(ready)
    }

    /// How the program ended, once the whole tree is gone.
    pub fn exit(&self) -> Option<Exit> {
        self.program.exit.filter(|_| self.is_gone)
    }

    pub fn grace(&self) -> Duration {
        self.grace
    }

    /// Whether the tree was seen to be still so lately that [`Supervisor::freeze`] has nothing to do.
    pub fn is_still(&self) -> bool {
        matches!(self.phase, Phase::Frozen(Some(seen)) if seen.elapsed() < FREEZE_CHECK)
    }

    /// Tries to stop every process. [`Supervisor::is_still`] then says whether all have stopped.
    pub fn freeze(&mut self) -> io::Result<()> {
        if matches!(self.phase, Phase::Running | Phase::Frozen(_)) {
            self.phase = Phase::Frozen(self.tree.freeze(FREEZE_PATIENCE)?.then(Instant::now));
        }
        Ok(())
    }

    pub fn thaw(&mut self) -> io::Result<()> {
        if let Phase::Frozen(_) = self.phase {
            self.tree.thaw()?;
            self.phase = Phase::Running;
        }
        Ok(())
    }

    /// Sends SIGTERM to every process, once, and sets no deadline.
    pub fn ask_to_leave(&mut self) -> io::Result<()> {
        if matches!(self.phase, Phase::Running | Phase::Frozen(_)) {
            self.tree.ask_to_end()?;
            self.phase = Phase::Leaving;
        }
        Ok(())
    }

    /// Gives the program `time` to end by itself, before [`Supervisor::end`].
    pub fn end_after(&mut self, time: Duration) -> io::Result<()> {
        match self.phase {
            Phase::Running | Phase::Leaving => self.phase = Phase::Lingering(Instant::now() + time),
            Phase::Frozen(_) => self.kill()?,
            Phase::Lingering(_) | Phase::Ending(_) => {}
        }
        Ok(())
    }

    /// Sends SIGTERM, and SIGKILL after the grace. A frozen tree is killed without running again.
    pub fn end(&mut self) -> io::Result<()> {
        match self.phase {
            Phase::Ending(_) => Ok(()),
            Phase::Frozen(_) => self.kill(),
            _ if self.grace.is_zero() => self.kill(),
            Phase::Running | Phase::Leaving | Phase::Lingering(_) => {
                self.phase = Phase::Ending(Instant::now() + self.grace);
                self.tree.ask_to_end()
            }
        }
    }

    fn kill(&mut self) -> io::Result<()> {
        self.phase = Phase::Ending(Instant::now());
        // Whatever outlives this is beyond our reach, and the error says so.
        self.is_gone = true;
        self.tree.kill(|id, status| self.program.note_exit(id, status))
    }

    fn reap(&mut self) -> io::Result<()> {
        let (is_frozen, program) = (self.tree.has_frozen(self.program.id), &mut self.program);
        let mut stirred = false;
        self.is_gone = self.tree.reap(|id, status| {
            stirred |= status.continued();
            program.note_exit(id, status);
            if id == program.id && !is_frozen && (status.stopped() || status.continued()) {
                program.set_suspended(status.stopped());
            }
        })?;
        if let (Phase::Frozen(seen), true) = (&mut self.phase, stirred) {
            *seen = None;
        }
        Ok(())
    }

    fn relay_signals(&mut self) -> io::Result<()> {
        for caught in self.signals.take() {
            let signal = caught.signal;
            let is_frozen = matches!(self.phase, Phase::Frozen(_));
            let can_answer = !is_frozen && self.program.exit.is_none();
            if signal == Signal::CHILD || caught.from_terminal {
                continue;
            } else if !can_answer && (signal == INTERRUPTED || ENDING.contains(&signal)) {
                let signal = if signal == INTERRUPTED { Signal::INT } else { signal };
                self.program.exit.get_or_insert(Exit::Signal(signal.as_raw()));
                self.kill()?;
            } else if signal == Signal::CONT {
                if can_answer && self.program.is_suspended {
                    send(self.program.id, signal);
                }
            } else if signal != INTERRUPTED && self.program.exit.is_none() {
                send(self.program.id, signal);
            }
        }
        Ok(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.is_gone {
            let _ = self.kill();
        }
        // A suspended job must wake to exit.
        self.program.tell_front(Signal::CONT);
    }
}

impl Program {
    fn note_exit(&mut self, id: Pid, status: WaitStatus) {
        if id == self.id {
            self.exit = self.exit.or(Exit::of(status));
        }
    }

    fn set_suspended(&mut self, is_suspended: bool) {
        if std::mem::replace(&mut self.is_suspended, is_suspended) || is_suspended {
            self.tell_front(if is_suspended { Signal::STOP } else { Signal::CONT });
        }
    }

    fn has_front(&self) -> bool {
        getppid() == Some(self.front)
    }

    fn tell_front(&self, signal: Signal) {
        if self.has_front() {
            send(self.front, signal);
        }
    }
}
