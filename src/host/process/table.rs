//! The system's list of processes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use rustix::process::Pid;

/// One process, as it was a moment ago.
#[derive(Clone, Copy, Debug)]
pub(super) struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Active,
    /// In a system call that no signal breaks. It takes its signals before it runs again.
    Blocked,
    Stopped,
    Dead,
}

/// Every process that this user can see.
pub(super) fn read() -> io::Result<Vec<Process>> {
    if cfg!(target_os = "linux") { read_proc() } else { read_listing() }
}

fn read_proc() -> io::Result<Vec<Process>> {
    let mut table = Vec::new();
    for entry in fs::read_dir("/proc")? {
        // A process may go between the listing and the look at it.
        table.extend(entry?.file_name().to_str().and_then(read_stat));
    }
    Ok(table)
}

fn read_stat(name: &str) -> Option<Process> {
    let id = parse_id(name)?;
    let mut buffer = [0; 256];
    let length = File::open(format!("/proc/{name}/stat")).ok()?.read(&mut buffer).ok()?;
    // The program's name comes first, in brackets, and may hold any bytes.
    let name_end = memchr::memrchr(b')', &buffer[..length])?;
    let mut fields = str::from_utf8(&buffer[name_end + 1..length]).ok()?.split_whitespace();
    let activity = Activity::of(fields.next()?);
    Some(Process { id, parent: parse_id(fields.next()?), activity })
}

fn read_listing() -> io::Result<Vec<Process>> {
    let lister = Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let own = Pid::from_child(&lister);
    let output = lister.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other("the system's processes could not be listed"));
    }
    let row = |line: &str| {
        let mut fields = line.split_whitespace();
        let (id, parent) = (parse_id(fields.next()?)?, parse_id(fields.next()?));
        (id != own).then_some(Process { id, parent, activity: Activity::of(fields.next()?) })
    };
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(row).collect())
}

pub(super) fn parse_id(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|id| *id > 0)?)
}

impl Activity {
    fn of(state: &str) -> Self {
        match state.as_bytes().first() {
            Some(b'D' | b'U') => Self::Blocked,
            Some(b'T' | b't') => Self::Stopped,
            Some(b'Z' | b'X') => Self::Dead,
            _ => Self::Active,
        }
    }
}
