//! The supervisor: the program's parent, which freezes, thaws and ends the process tree.
//!
//! The methods of [`Supervisor`] start an action and return. Its owner runs an event loop around
//! [`Supervisor::poll`], which forwards signals, collects exits and meets the deadlines.

use std::io;
use std::os::fd::BorrowedFd;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitStatus, getppid, setsid};

use super::exit::Exit;
use super::launcher::{SUPERVISOR_VARIABLE, SupervisorArgs};
use super::signals::{SignalReceiver, TERMINAL_INTERRUPT, TERMINATION_SIGNALS};
use super::tree::{ProcessTree, send_signal};

/// How long one attempt to freeze the tree may take.
const FREEZE_TIMEOUT: Duration = Duration::from_millis(100);
/// How often a frozen tree is checked for a member that somebody else has continued.
const FREEZE_RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A stream to poll, and the events to wait for on it.
pub(crate) type PollInterest<'a> = (BorrowedFd<'a>, PollFlags);

/// A running program and all that it has started. Dropping it kills whatever is left.
pub(crate) struct Supervisor {
    tree: ProcessTree,
    signals: SignalReceiver,
    program: SupervisedProgram,
    phase: TreePhase,
    /// The time between SIGTERM and SIGKILL.
    grace: Duration,
    /// Whether no process is left for this supervisor to act on.
    is_finished: bool,
}

/// What the supervisor has done to the tree so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TreePhase {
    Running,
    /// The members have had SIGSTOP. `confirmed_at` is when all were last seen to be stopped.
    Frozen {
        confirmed_at: Option<Instant>,
    },
    /// The members have had SIGTERM, and may take as long as they need.
    ExitRequested,
    /// The members will get SIGTERM at this time, unless they exit first.
    SigtermDue(Instant),
    /// The members have had SIGTERM, and will get SIGKILL at this time.
    SigkillDue(Instant),
}

/// The first process of the tree.
struct SupervisedProgram {
    id: Pid,
    /// The process that mirrors the program's stops for the shell, if there is one.
    launcher: Option<Pid>,
    /// Whether job control, such as Ctrl-Z, has stopped the program. A freeze does not count.
    is_suspended: bool,
    exit: Option<Exit>,
}

impl Supervisor {
    /// Starts `command` in the launcher's job, and then takes this process out of that job. Once
    /// the program or the launcher has gone, the rest of the tree is terminated.
    ///
    /// Use the returned `Child` only for its pipes. The supervisor collects the exit status.
    pub fn start(
        command: &mut Command,
        args: &SupervisorArgs,
        grace: Duration,
    ) -> io::Result<(Self, Child)> {
        let tree = ProcessTree::adopt_orphans()?;
        let signals = SignalReceiver::catch_all()?;
        let started = Self::spawn(command, tree, signals, Some(args.launcher), grace)?;

        setsid()?;
        Ok(started)
    }

    /// Starts `command` under a supervisor that has no launcher, for a caller that has more to do
    /// after the program has ended.
    ///
    /// This process stays in the shell's job and forwards no signals. What the program leaves
    /// running is ended only on request, and then with no grace.
    pub fn start_without_launcher(command: &mut Command) -> io::Result<(Self, Child)> {
        let tree = ProcessTree::of_future_children()?;
        let signals = SignalReceiver::catch([Signal::CHILD])?;
        Self::spawn(command, tree, signals, None, Duration::ZERO)
    }

    fn spawn(
        command: &mut Command,
        tree: ProcessTree,
        signals: SignalReceiver,
        launcher: Option<Pid>,
        grace: Duration,
    ) -> io::Result<(Self, Child)> {
        // With this variable, a nested `opgate run` would take itself for a supervisor.
        let child = command.env_remove(SUPERVISOR_VARIABLE).spawn()?;

        let id = Pid::from_child(&child);
        let program = SupervisedProgram { id, launcher, is_suspended: false, exit: None };
        let phase = TreePhase::Running;
        Ok((Self { tree, signals, program, phase, grace, is_finished: false }, child))
    }

    /// Waits until one of `streams` is ready or a signal comes, for `timeout` at most. Then it does
    /// what the signals and deadlines call for. Returns which of `streams` are ready.
    pub fn poll<const N: usize>(
        &mut self,
        streams: [Option<PollInterest<'_>>; N],
        timeout: Duration,
    ) -> io::Result<[bool; N]> {
        let mut poll_fds: Vec<_> =
            streams.iter().flatten().map(|(fd, flags)| PollFd::new(fd, *flags)).collect();
        let has_signal = self.signals.wait(&mut poll_fds, Some(timeout))?;

        // `poll_fds` has an entry only for each stream that is `Some`.
        let mut has_events = poll_fds.iter().map(|fd| !fd.revents().is_empty());
        let ready = streams.map(|stream| stream.is_some() && has_events.next() == Some(true));

        if has_signal {
            self.forward_signals()?;
        }
        // The end of an orphan that is not this process's child raises no SIGCHLD.
        if has_signal || self.program.exit.is_some() {
            self.reap()?;
        }
        if !self.is_finished {
            self.advance_phase()?;
        }
        Ok(ready)
    }

    /// How the program ended, once the whole tree is gone.
    pub fn exit(&self) -> Option<Exit> {
        if self.is_finished { self.program.exit } else { None }
    }

    /// How the program itself ended. Processes that it started may still be running.
    pub fn program_exit(&self) -> Option<Exit> {
        self.program.exit
    }

    /// The time between SIGTERM and SIGKILL.
    pub fn grace(&self) -> Duration {
        self.grace
    }

    /// Whether every process was seen to be stopped so recently that [`Supervisor::freeze`] has
    /// nothing to do.
    pub fn is_freeze_confirmed(&self) -> bool {
        match self.phase {
            TreePhase::Frozen { confirmed_at: Some(time) } => {
                time.elapsed() < FREEZE_RECHECK_INTERVAL
            }
            _ => false,
        }
    }

    /// Tries to stop every process, unless the tree is already ending.
    /// [`Supervisor::is_freeze_confirmed`] then says whether all have stopped.
    pub fn freeze(&mut self) -> io::Result<()> {
        if matches!(self.phase, TreePhase::Running | TreePhase::Frozen { .. }) {
            let have_all_stopped = self.tree.freeze(FREEZE_TIMEOUT)?;
            self.phase = TreePhase::Frozen { confirmed_at: have_all_stopped.then(Instant::now) };
        }
        Ok(())
    }

    /// Continues the processes, if they are frozen.
    pub fn thaw(&mut self) -> io::Result<()> {
        if matches!(self.phase, TreePhase::Frozen { .. }) {
            self.tree.thaw()?;
            self.phase = TreePhase::Running;
        }
        Ok(())
    }

    /// Sends SIGTERM to every process, once, and sets no deadline.
    pub fn request_exit(&mut self) -> io::Result<()> {
        if matches!(self.phase, TreePhase::Running | TreePhase::Frozen { .. }) {
            self.tree.send_sigterm()?;
            self.phase = TreePhase::ExitRequested;
        }
        Ok(())
    }

    /// Gives the program `delay` to end by itself, and then does [`Supervisor::terminate`]. An
    /// earlier deadline stays as it is.
    pub fn terminate_after(&mut self, delay: Duration) -> io::Result<()> {
        match self.phase {
            TreePhase::Running | TreePhase::ExitRequested => {
                self.phase = TreePhase::SigtermDue(Instant::now() + delay);
            }
            TreePhase::Frozen { .. } => self.kill()?,
            TreePhase::SigtermDue(_) | TreePhase::SigkillDue(_) => {}
        }
        Ok(())
    }

    /// Sends SIGTERM now, and SIGKILL after the grace. A frozen tree is killed without ever running
    /// again.
    pub fn terminate(&mut self) -> io::Result<()> {
        match self.phase {
            TreePhase::SigkillDue(_) => Ok(()),
            TreePhase::Frozen { .. } => self.kill(),
            _ if self.grace.is_zero() => self.kill(),
            TreePhase::Running | TreePhase::ExitRequested | TreePhase::SigtermDue(_) => {
                self.phase = TreePhase::SigkillDue(Instant::now() + self.grace);
                self.tree.send_sigterm()
            }
        }
    }

    /// Sends SIGKILL, and returns once the whole tree is gone.
    pub fn kill(&mut self) -> io::Result<()> {
        self.phase = TreePhase::SigkillDue(Instant::now());
        // Nothing more can be done about a process that survives this, and the error names it.
        self.is_finished = true;
        self.tree.kill(|id, status| self.program.record_exit(id, status))
    }

    /// Stops supervising, and leaves any remaining processes running.
    pub fn detach(mut self) {
        self.is_finished = true;
    }

    /// Acts on a deadline that has passed, and on the end of the program or the launcher.
    fn advance_phase(&mut self) -> io::Result<()> {
        match self.phase {
            TreePhase::SigkillDue(deadline) if deadline <= Instant::now() => self.kill(),
            TreePhase::SigtermDue(deadline) if deadline <= Instant::now() => self.terminate(),
            _ if self.program.launcher.is_none() => Ok(()),
            _ if self.program.live_launcher().is_none() => self.terminate(),
            // The program's children may take their time too, even after the program has exited.
            TreePhase::ExitRequested => Ok(()),
            _ if self.program.exit.is_some() => self.terminate(),
            _ => Ok(()),
        }
    }

    /// Collects what has happened to this process's children.
    fn reap(&mut self) -> io::Result<()> {
        let is_program_frozen = self.tree.has_frozen(self.program.id);
        let mut has_any_continued = false;

        self.is_finished = self.tree.reap(|id, status| {
            has_any_continued |= status.continued();
            self.program.record_exit(id, status);

            let is_job_control = !is_program_frozen && (status.stopped() || status.continued());
            if id == self.program.id && is_job_control {
                self.program.set_suspended(status.stopped());
            }
        })?;

        if has_any_continued && let TreePhase::Frozen { confirmed_at } = &mut self.phase {
            *confirmed_at = None;
        }
        Ok(())
    }

    /// Passes the signals that have come from the launcher on to the program.
    fn forward_signals(&mut self) -> io::Result<()> {
        for caught in self.signals.take_pending() {
            if caught.signal != Signal::CHILD && !caught.is_from_terminal {
                self.forward_signal(caught.signal)?;
            }
        }
        Ok(())
    }

    fn forward_signal(&mut self, signal: Signal) -> io::Result<()> {
        let is_running = self.program.exit.is_none();
        let can_react = is_running && !matches!(self.phase, TreePhase::Frozen { .. });
        let is_termination = signal == TERMINAL_INTERRUPT || TERMINATION_SIGNALS.contains(&signal);

        // The user wants an end, and the program can't react. So the tree is killed, and the
        // program counts as having died of the user's signal.
        if is_termination && !can_react {
            let signal = if signal == TERMINAL_INTERRUPT { Signal::INT } else { signal };
            self.program.exit.get_or_insert(Exit::Signal(signal.as_raw()));
            return self.kill();
        }

        let must_forward = if signal == Signal::CONT {
            // `fg` must undo a Ctrl-Z, but never a freeze.
            can_react && self.program.is_suspended
        } else {
            is_running && signal != TERMINAL_INTERRUPT
        };
        if must_forward {
            send_signal(self.program.id, signal);
        }
        Ok(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.kill();
        }
        // A suspended launcher must run again in order to exit.
        self.program.signal_launcher(Signal::CONT);
    }
}

impl SupervisedProgram {
    /// Keeps `status` if it is the program's own exit, and the first one known.
    fn record_exit(&mut self, id: Pid, status: WaitStatus) {
        if id == self.id && self.exit.is_none() {
            self.exit = Exit::from_wait_status(status);
        }
    }

    /// Stops or continues the launcher along with the program, which is how the shell learns of it.
    fn set_suspended(&mut self, is_suspended: bool) {
        if is_suspended {
            self.signal_launcher(Signal::STOP);
        } else if self.is_suspended {
            self.signal_launcher(Signal::CONT);
        }
        self.is_suspended = is_suspended;
    }

    /// The launcher, if it is still this process's parent. Once it has died, its id may belong to
    /// an unrelated process.
    fn live_launcher(&self) -> Option<Pid> {
        self.launcher.filter(|launcher| getppid() == Some(*launcher))
    }

    fn signal_launcher(&self, signal: Signal) {
        if let Some(launcher) = self.live_launcher() {
            send_signal(launcher, signal);
        }
    }
}
