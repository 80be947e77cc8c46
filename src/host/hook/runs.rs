//! Remembering the runs in which a conversation has taken place.
//!
//! A *run* is a session of `opgate run`. It ends with its process, and knows nothing of the
//! conversation's id. Yet a conversation that is resumed later must not escape the run's stop or
//! its constraints. So `runs/CONVERSATION` in the hook's state folder lists the runs, as JSON
//! lines.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::event::HookEvent;
use crate::control::plane::sha256_hex;
use crate::control::service::SessionStatus;

/// The list of one conversation's runs.
pub(crate) struct RunHistory {
    folder: PathBuf,
    file: PathBuf,
}

/// One run in the list.
#[derive(PartialEq)]
pub(super) struct RunEntry {
    pub session: String,
    /// When the session began. This tells it from a session with the same id in a newer store.
    pub created: Timestamp,
}

impl RunHistory {
    pub fn new(state_folder: &Path, event: &HookEvent) -> Self {
        let folder = state_folder.join("runs");
        let file = folder.join(sha256_hex(event.conversation()));
        Self { folder, file }
    }

    /// Adds the current run to the list, if there is one, and returns all the others, oldest first.
    pub(super) fn record_and_list_others(
        &self,
        current_run: Option<&SessionStatus>,
    ) -> io::Result<Vec<RunEntry>> {
        let with_file_name = |error: io::Error| {
            io::Error::other(format!("cannot keep `{}`: {error}", self.file.display()))
        };

        let mut runs = self.read().map_err(with_file_name)?;
        if let Some(status) = current_run {
            let current = RunEntry { session: status.session.clone(), created: status.created };
            if !runs.contains(&current) {
                self.append(&current).map_err(with_file_name)?;
            }
            runs.retain(|run| *run != current);
        }
        Ok(runs)
    }

    fn read(&self) -> io::Result<Vec<RunEntry>> {
        let text = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            result => result?,
        };

        let mut runs = Vec::new();
        for line in text.lines() {
            let (session, created) = serde_json::from_str(line)?;
            let run = RunEntry { session, created };
            // The hooks of parallel calls may each have added the same run.
            if !runs.contains(&run) {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    fn append(&self, run: &RunEntry) -> io::Result<()> {
        let line = serde_json::to_string(&(&run.session, run.created))? + "\n";

        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = File::options().create(true).append(true).open(&self.file)?;
        file.write_all(line.as_bytes())?;
        file.sync_data()
    }
}
