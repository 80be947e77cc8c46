//! Finding, freezing and killing all the descendants of this process.
//!
//! On Linux this process becomes a *subreaper*: the system makes it the parent of any descendant
//! whose own parent has died. No descendant can then leave the tree, and having no children proves
//! that the tree is gone. Without that, an orphan is found only if an earlier scan saw it.

use std::io;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpid, kill_process, wait, waitid,
};

use super::table::{ProcessInfo, ProcessState, list_processes};

/// How long a process may outlive SIGKILL before it is reported as impossible to kill.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between two scans of the process table, while signals take effect.
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The descendants of this process, which are called the tree's *members*.
///
/// It collects the exit status of every child, so a process can have only one of these.
#[derive(Debug, Default)]
pub(super) struct ProcessTree {
    is_subreaper: bool,
    /// The members at the last scan. It is kept only where this process is not a subreaper.
    last_members: Vec<Pid>,
    /// Children that this process had beforehand. They and their descendants are not members.
    unrelated_children: Vec<Pid>,
    /// The members that [`ProcessTree::freeze`] stopped. One that was stopped already is not among
    /// them, and so stays stopped after a thaw.
    frozen: FxHashSet<Pid>,
}

impl ProcessTree {
    /// Tracks every descendant, and makes this process a subreaper where the system allows it.
    pub fn adopt_orphans() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid()))?;
        Ok(Self { is_subreaper: cfg!(target_os = "linux"), ..Self::default() })
    }

    /// Tracks only the children that are started from now on, with their descendants.
    ///
    /// A shell that replaces itself with this process leaves its own children to it. This process
    /// then does not become a subreaper, because it could not tell whose orphans it was given.
    pub fn of_future_children() -> io::Result<Self> {
        if !has_children() {
            return Self::adopt_orphans();
        }

        let this_process = Some(getpid());
        let children = list_processes()?.into_iter().filter(|child| child.parent == this_process);
        Ok(Self { unrelated_children: children.map(|child| child.id).collect(), ..Self::default() })
    }

    /// Lists the members. Parents come before their children.
    fn list_members(&self) -> io::Result<Vec<ProcessInfo>> {
        let mut processes = list_processes()?;
        processes.retain(|process| !self.unrelated_children.contains(&process.id));
        Ok(descendants(processes, getpid(), &self.last_members))
    }

    /// Lists the members, and remembers them in case they are orphaned before the next scan.
    fn scan(&mut self) -> io::Result<Vec<ProcessInfo>> {
        let members = self.list_members()?;
        if !self.is_subreaper {
            self.last_members = members.iter().map(|member| member.id).collect();
        }
        Ok(members)
    }

    /// Passes each exit, stop and continuation of a child to `on_status`, without waiting. Returns
    /// whether the whole tree is gone.
    pub fn reap(&mut self, mut on_status: impl FnMut(Pid, WaitStatus)) -> io::Result<bool> {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
                Ok(Some((id, status))) => {
                    // The system may give the id of a child that has exited to a member.
                    if status.exited() || status.signaled() {
                        self.unrelated_children.retain(|child| *child != id);
                    }
                    on_status(id, status);
                }
                // Some children are still there, and none has anything to report.
                Ok(None) if self.unrelated_children.is_empty() => return Ok(false),
                Err(Errno::CHILD) if self.is_subreaper => return Ok(true),
                Ok(None) | Err(Errno::CHILD) => return self.is_gone_from_table(),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn is_gone_from_table(&mut self) -> io::Result<bool> {
        // Members that have gone are forgotten, because their ids may go to unrelated processes.
        let members = self.list_members()?;
        let member_ids: FxHashSet<Pid> = members.iter().map(|member| member.id).collect();
        self.last_members.retain(|id| member_ids.contains(id));

        // A dead orphan counts as gone, since collecting it is up to its new parent.
        let this_process = Some(getpid());
        let is_dead_orphan = |member: &ProcessInfo| {
            member.state == ProcessState::Dead && member.parent != this_process
        };
        Ok(members.iter().all(is_dead_orphan))
    }

    /// Stops every member, trying for `timeout` at most. Returns whether all have stopped.
    pub fn freeze(&mut self, timeout: Duration) -> io::Result<bool> {
        let start = Instant::now();
        // A scan is not atomic: a member may fork and die behind it, leaving a child that the scan
        // missed. So the tree counts as frozen only when two scans in a row find the same members,
        // all of them stopped.
        let mut previous_ids = None;

        loop {
            let members = self.scan()?;
            if self.stop_members(&members) {
                let ids: Vec<Pid> = members.iter().map(|member| member.id).collect();
                if previous_ids.as_ref() == Some(&ids) {
                    return Ok(true);
                }
                previous_ids = Some(ids);
            } else if start.elapsed() > timeout {
                return Ok(false);
            } else {
                previous_ids = None;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Sends one round of SIGSTOP. Returns whether every member had stopped already.
    ///
    /// A child is stopped only once its parent is, and a thaw continues it before its parent. A
    /// shell in the tree thus never sees its job stop, and does not take the terminal from the job.
    fn stop_members(&mut self, members: &[ProcessInfo]) -> bool {
        let mut running = FxHashSet::default();

        for member in members {
            let has_stopped = match member.state {
                ProcessState::Stopped | ProcessState::Dead => true,
                ProcessState::Uninterruptible => self.frozen.contains(&member.id),
                ProcessState::Active => false,
            };
            let is_parent_running = member.parent.is_some_and(|parent| running.contains(&parent));

            // A member that looks dead is signalled too. Its first thread may have ended while its
            // other threads still run.
            if !is_parent_running && member.state != ProcessState::Stopped {
                send_signal(member.id, Signal::STOP);
                self.frozen.insert(member.id);
            }
            if !has_stopped {
                running.insert(member.id);
            }
        }
        running.is_empty()
    }

    /// Continues the members that [`ProcessTree::freeze`] stopped, children first.
    pub fn thaw(&mut self) -> io::Result<()> {
        for member in self.scan()?.iter().rev() {
            if self.frozen.contains(&member.id) {
                send_signal(member.id, Signal::CONT);
            }
        }

        self.frozen.clear();
        // Members can exit from now on, and their ids may go to unrelated processes.
        self.last_members.clear();
        Ok(())
    }

    /// Whether [`ProcessTree::freeze`] stopped this member.
    pub fn has_frozen(&self, id: Pid) -> bool {
        self.frozen.contains(&id)
    }

    /// Sends SIGTERM to every member, and continues the stopped ones so that they can handle it.
    pub fn send_sigterm(&mut self) -> io::Result<()> {
        let members = self.scan()?;
        for member in &members {
            send_signal(member.id, Signal::TERM);
        }

        for member in members.iter().rev() {
            if member.state == ProcessState::Stopped || self.frozen.contains(&member.id) {
                send_signal(member.id, Signal::CONT);
            }
        }
        self.frozen.clear();
        Ok(())
    }

    /// Sends SIGKILL until the whole tree is gone. `on_status` is as for [`ProcessTree::reap`].
    pub fn kill(&mut self, mut on_status: impl FnMut(Pid, WaitStatus)) -> io::Result<()> {
        let start = Instant::now();

        while !self.reap(&mut on_status)? {
            let members = self.scan()?;
            for member in &members {
                send_signal(member.id, Signal::KILL);
            }

            if start.elapsed() > KILL_TIMEOUT {
                let ids = members.iter().map(|member| member.id.as_raw_pid().to_string());
                let ids = ids.collect::<Vec<_>>().join(", ");
                return Err(io::Error::other(format!("these processes can't be killed: {ids}")));
            }
            // The pause grows, so that a process that will not die costs little.
            thread::sleep(POLL_INTERVAL.max(start.elapsed() / 100));
        }
        Ok(())
    }
}

/// Kills one child and its current descendants.
///
/// This is for library code, which must leave the other children of its process alone and so can't
/// use a [`ProcessTree`]. It misses descendants that have been orphaned.
pub(crate) fn kill_with_descendants(child: &mut Child) -> io::Result<()> {
    let descendants = descendants(list_processes()?, Pid::from_child(child), &[]);

    child.kill()?;
    for descendant in descendants {
        send_signal(descendant.id, Signal::KILL);
    }

    child.wait()?;
    Ok(())
}

/// Whether this process has any child, running or not. It collects no exit status.
pub(super) fn has_children() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, peek).is_ok()
}

/// Sends a signal, and ignores a failure. A failure means that the process has gone or belongs to
/// another user, and the next scan shows which.
pub(super) fn send_signal(id: Pid, signal: Signal) {
    let _ = kill_process(id, signal);
}

/// Finds the descendants of `root` by breadth-first search, so parents come before their children.
/// The `known_members` count as descendants even if they have since been orphaned.
fn descendants(processes: Vec<ProcessInfo>, root: Pid, known_members: &[Pid]) -> Vec<ProcessInfo> {
    let known_members: FxHashSet<Pid> = known_members.iter().copied().collect();

    let mut children_of: FxHashMap<Pid, Vec<ProcessInfo>> = FxHashMap::default();
    for process in processes {
        let has_known_parent = process.parent.is_some_and(|parent| known_members.contains(&parent));
        let is_orphan = known_members.contains(&process.id) && !has_known_parent;
        let parent = if is_orphan { Some(root) } else { process.parent };
        if let Some(parent) = parent {
            children_of.entry(parent).or_default().push(process);
        }
    }

    let mut found = children_of.remove(&root).unwrap_or_default();
    let mut next_index = 0;
    while let Some(process) = found.get(next_index) {
        found.extend(children_of.remove(&process.id).unwrap_or_default());
        next_index += 1;
    }
    found
}
