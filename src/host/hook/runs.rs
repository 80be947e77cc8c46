//! The sessions of `opgate run` in which a conversation has taken place.
//!
//! Such a session ends with its process, and knows nothing of the conversation's id. So a file for
//! each conversation lists them, a line for each.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{HookEvent, digest};
use crate::control::service::SessionStatus;

/// A session's id, and when it began, since the id is free again in a new store.
pub(super) type Run = (String, Timestamp);

pub(crate) struct Runs {
    folder: PathBuf,
    file: PathBuf,
}

impl Runs {
    pub fn new(memory: &Path, event: &HookEvent) -> Self {
        let folder = memory.join("runs");
        Self { file: folder.join(digest(&event.conversation)), folder }
    }

    /// All but the `present` one, oldest first. That is put on the list for the next time.
    pub(super) fn before(&self, present: Option<&SessionStatus>) -> io::Result<Vec<Run>> {
        let present = present.map(|status| (status.session.clone(), status.created));
        self.update(present).map_err(|why| {
            io::Error::other(format!("cannot keep `{}`: {why}", self.file.display()))
        })
    }

    fn update(&self, present: Option<Run>) -> io::Result<Vec<Run>> {
        let text = match fs::read_to_string(&self.file) {
            Err(why) if why.kind() == io::ErrorKind::NotFound => String::new(),
            text => text?,
        };
        let mut runs = Vec::new();
        for line in text.lines() {
            // The hooks of parallel calls may each have added the same.
            let run: Run = serde_json::from_str(line)?;
            runs.extend((!runs.contains(&run)).then_some(run));
        }
        if let Some(run) = present.as_ref().filter(|run| !runs.contains(run)) {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut file = File::options().create(true).append(true).open(&self.file)?;
            file.write_all((serde_json::to_string(run)? + "\n").as_bytes())?;
            file.sync_data()?;
        }
        runs.retain(|run| Some(run) != present.as_ref());
        Ok(runs)
    }
}
