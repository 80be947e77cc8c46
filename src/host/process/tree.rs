//! All the descendants of this process: finding, stopping and killing them.

use std::io;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, wait};

use super::table::{self, Activity, Process};

/// Whether the system hands orphans to us. Then no descendant can leave the tree, and having no
/// children proves that it is gone. Elsewhere an orphan is found only if the last look saw it.
const ADOPTS: bool = cfg!(target_os = "linux");
/// How long a process may outlive SIGKILL before it is reported as beyond our reach.
const KILL_PATIENCE: Duration = Duration::from_secs(30);
const BREATH: Duration = Duration::from_micros(200);

/// The descendants of this process. It reaps all children, so a process has one at most.
#[derive(Debug)]
pub(super) struct Tree {
    /// The members at the last look, where orphans are not adopted.
    seen: Vec<Pid>,
    /// Those that [`Tree::freeze`] stopped. Any that were stopped already stay so after a thaw.
    frozen: FxHashSet<Pid>,
}

impl Tree {
    pub fn adopt() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid()))?;
        Ok(Self { seen: Vec::new(), frozen: FxHashSet::default() })
    }

    /// Parents come before their children.
    fn members(&mut self) -> io::Result<Vec<Process>> {
        let members = descendants(table::read()?, getpid(), &self.seen);
        if !ADOPTS {
            self.seen = members.iter().map(|process| process.id).collect();
        }
        Ok(members)
    }

    /// Hands over what has befallen each child, and says whether the whole tree is gone.
    pub fn reap(&mut self, mut report: impl FnMut(Pid, WaitStatus)) -> io::Result<bool> {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((id, status))) => report(id, status),
                Ok(None) => return Ok(false),
                Err(Errno::CHILD) => return Ok(ADOPTS || self.members()?.is_empty()),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Stops every member, trying for `patience` at most, and says whether all are still.
    ///
    /// A child is stopped only once its parent is, and continued before it. A shell in the tree
    /// thus never sees its job stop, and doesn't take the terminal from it.
    pub fn freeze(&mut self, patience: Duration) -> io::Result<bool> {
        let (start, own) = (Instant::now(), getpid());
        let mut settled = None;
        loop {
            let members = self.members()?;
            let mut moving = FxHashSet::default();
            for process in &members {
                let is_still = match process.activity {
                    Activity::Stopped | Activity::Dead => true,
                    Activity::Blocked => self.frozen.contains(&process.id),
                    Activity::Active => false,
                };
                let is_due = process.parent.is_none_or(|id| id == own || !moving.contains(&id));
                // A process whose first thread has ended looks dead, though its others run.
                if is_due && process.activity != Activity::Stopped {
                    send(process.id, Signal::STOP);
                    self.frozen.insert(process.id);
                }
                if !is_still {
                    moving.insert(process.id);
                }
            }
            // A look is no snapshot: a member may have forked and died behind it.
            let ids = moving.is_empty().then(|| Vec::from_iter(members.iter().map(|it| it.id)));
            if ids.is_some() && ids == settled {
                return Ok(true);
            } else if ids.is_none() && start.elapsed() > patience {
                return Ok(false);
            }
            settled = ids;
            std::thread::sleep(BREATH);
        }
    }

    pub fn thaw(&mut self) -> io::Result<()> {
        let members = self.members()?;
        for process in members.iter().rev().filter(|it| self.frozen.contains(&it.id)) {
            send(process.id, Signal::CONT);
        }
        self.frozen.clear();
        self.seen.clear();
        Ok(())
    }

    pub fn has_frozen(&self, id: Pid) -> bool {
        self.frozen.contains(&id)
    }

    /// Sends SIGTERM to every member, and wakes those that could not otherwise take it.
    pub fn ask_to_end(&mut self) -> io::Result<()> {
        let members = self.members()?;
        members.iter().for_each(|process| send(process.id, Signal::TERM));
        for process in members.iter().rev() {
            if process.activity == Activity::Stopped || self.frozen.contains(&process.id) {
                send(process.id, Signal::CONT);
            }
        }
        self.frozen.clear();
        Ok(())
    }

    /// Kills until the whole tree is gone.
    pub fn kill(&mut self, mut report: impl FnMut(Pid, WaitStatus)) -> io::Result<()> {
        let start = Instant::now();
        while !self.reap(&mut report)? {
            let members = self.members()?;
            members.iter().for_each(|process| send(process.id, Signal::KILL));
            if start.elapsed() > KILL_PATIENCE {
                let ids = Vec::from_iter(members.iter().map(|it| it.id.as_raw_pid().to_string()));
                let ids = ids.join(", ");
                return Err(io::Error::other(format!("these processes can't be killed: {ids}")));
            }
            std::thread::sleep(BREATH.max(start.elapsed() / 100));
        }
        Ok(())
    }
}

/// Kills one child and what is now under it, and leaves this process's other children alone.
pub(crate) fn kill_with_descendants(child: &mut std::process::Child) -> io::Result<()> {
    let below = descendants(table::read()?, Pid::from_child(child), &[]);
    child.kill()?;
    below.iter().for_each(|process| send(process.id, Signal::KILL));
    child.wait().map(drop)
}

/// What is under `root`, and the `strays` with what is under them, parents first.
fn descendants(table: Vec<Process>, root: Pid, strays: &[Pid]) -> Vec<Process> {
    let strays: FxHashSet<Pid> = strays.iter().copied().collect();
    let mut children: FxHashMap<Pid, Vec<Process>> = FxHashMap::default();
    for process in table {
        let is_orphan = strays.contains(&process.id)
            && process.parent.is_none_or(|parent| !strays.contains(&parent));
        if let Some(parent) = if is_orphan { Some(root) } else { process.parent } {
            children.entry(parent).or_default().push(process);
        }
    }
    let mut members = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = members.get(next) {
        members.extend(children.remove(&process.id).unwrap_or_default());
        next += 1;
    }
    members
}

/// A failure means that the process has gone, or is another user's. The next look shows which.
pub(super) fn send(id: Pid, signal: Signal) {
    let _ = kill_process(id, signal);
}
