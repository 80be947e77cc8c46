//! Measures the time and the peak memory of a whole child process.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::table;
use crate::timing::fastest_of;

/// The resources that a process used.
pub struct ProcessUsage {
    /// The wall-clock time from its start to its exit.
    pub seconds: f64,
    /// Its peak resident memory.
    pub peak_bytes: u64,
}

impl ProcessUsage {
    /// Runs `command` three times with its output discarded, and returns the shortest time and the
    /// first run's peak memory. Every run must succeed.
    pub fn measure(command: &mut Command) -> Result<Self> {
        command.stdout(Stdio::null()).stderr(Stdio::null());

        let timed = fastest_of(3, || {
            let mut child = command.spawn().with_context(|| format!("can't run {command:?}"))?;
            let exit = child.wait4()?;
            ensure!(exit.status.success(), "{command:?} ended with {}", exit.status);
            Ok(exit.rusage.maxrss)
        })?;
        Ok(Self { seconds: timed.seconds, peak_bytes: timed.output })
    }

    /// Formats the time and the memory as one cell of a table.
    pub fn to_cell(&self) -> String {
        format!("{}, {}", table::time(self.seconds), table::memory(self.peak_bytes))
    }
}
