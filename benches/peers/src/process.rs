//! The time and the peak memory of whole processes.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::race::quickest;
use crate::table;

pub struct Cost {
    pub seconds: f64,
    pub bytes: u64,
}

impl Cost {
    /// Of the quickest of three runs, each of which must succeed.
    pub fn of(command: &mut Command) -> Result<Self> {
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (seconds, bytes) = quickest(3, || {
            let used =
                command.spawn().with_context(|| format!("can't run {command:?}"))?.wait4()?;
            ensure!(used.status.success(), "{command:?} ended with {}", used.status);
            Ok(used.rusage.maxrss)
        })?;
        Ok(Self { seconds, bytes })
    }

    pub fn cell(&self) -> String {
        format!("{}, {}", table::time(self.seconds), table::memory(self.bytes))
    }
}
