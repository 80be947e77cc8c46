//! Reading the system's table of processes: from `/proc` on Linux, and from `ps` elsewhere.
//!
//! The reading is not atomic. Processes start and end while it goes on.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use rustix::process::Pid;

/// One process, as it was a moment ago.
#[derive(Clone, Copy, Debug)]
pub(super) struct ProcessInfo {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub state: ProcessState,
}

/// What a process is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProcessState {
    /// It is running, or sleeping in a way that a signal interrupts.
    Active,
    /// It is in a system call that no signal interrupts. It takes its signals before it runs again.
    Uninterruptible,
    /// A signal or a debugger has stopped it.
    Stopped,
    /// It has exited, and its parent has yet to collect it.
    Dead,
}

/// Lists every process that this user can see.
pub(super) fn list_processes() -> io::Result<Vec<ProcessInfo>> {
    if cfg!(target_os = "linux") { list_from_proc() } else { list_from_ps() }
}

/// Parses a process id. Zero, which stands for "no parent", is not one.
pub(super) fn parse_pid(text: &str) -> Option<Pid> {
    let number = text.parse().ok().filter(|number| *number > 0)?;
    Pid::from_raw(number)
}

fn list_from_proc() -> io::Result<Vec<ProcessInfo>> {
    let mut processes = Vec::new();
    for entry in fs::read_dir("/proc")? {
        // An entry is skipped if it is no process, or if its process has just gone.
        if let Some(process) = entry?.file_name().to_str().and_then(read_proc_stat) {
            processes.push(process);
        }
    }
    Ok(processes)
}

/// Reads `/proc/PID/stat`, which begins `PID (NAME) STATE PARENT`.
fn read_proc_stat(pid_text: &str) -> Option<ProcessInfo> {
    let id = parse_pid(pid_text)?;

    let mut buffer = [0; 256];
    let length = File::open(format!("/proc/{pid_text}/stat")).ok()?.read(&mut buffer).ok()?;
    let stat = &buffer[..length];

    // The name may hold any bytes, brackets included, so it ends at the last closing bracket.
    let name_end = memchr::memrchr(b')', stat)?;
    let mut fields = str::from_utf8(&stat[name_end + 1..]).ok()?.split_whitespace();
    let state = ProcessState::parse(fields.next()?);
    let parent = parse_pid(fields.next()?);
    Some(ProcessInfo { id, parent, state })
}

fn list_from_ps() -> io::Result<Vec<ProcessInfo>> {
    let ps = Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let ps_id = Pid::from_child(&ps);

    let output = ps.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other("the system's processes could not be listed"));
    }

    // `ps` lists itself, and as a child of this process it would count as part of the tree.
    let listing = String::from_utf8_lossy(&output.stdout);
    Ok(listing.lines().filter_map(parse_ps_line).filter(|process| process.id != ps_id).collect())
}

fn parse_ps_line(line: &str) -> Option<ProcessInfo> {
    let mut fields = line.split_whitespace();
    let id = parse_pid(fields.next()?)?;
    let parent = parse_pid(fields.next()?);
    let state = ProcessState::parse(fields.next()?);
    Some(ProcessInfo { id, parent, state })
}

impl ProcessState {
    /// Reads the state letter that `/proc` and `ps` show.
    fn parse(letters: &str) -> Self {
        match letters.as_bytes().first() {
            Some(b'D' | b'U') => Self::Uninterruptible,
            Some(b'T' | b't') => Self::Stopped,
            Some(b'Z' | b'X') => Self::Dead,
            _ => Self::Active,
        }
    }
}
