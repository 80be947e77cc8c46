//! Taking a snapshot of this machine's disk where a call points.
//!
//! A rule about `.env` must also catch a symbolic link to `.env`, and a glob that matches it. The
//! control plane can't look for itself, because it may run on another machine. So the client works
//! out the call's paths with the engine, notes every link and folder listing that the engine asks
//! for, and sends that *snapshot* with the call. The snapshot is also logged, so that the decision
//! can be replayed later.

use std::fs;
use std::io::ErrorKind;

use crate::control::plane::Call;
use crate::engine::parts::{FileSystem, FsSnapshot};
use crate::engine::policy::Policy;

/// A folder with more entries counts as one that can't be listed, which bounds the cost of a call.
const MAX_FOLDER_ENTRIES: usize = 20_000;

/// Returns the links and listings that judging `call` under `policy` asks for, as they are now.
/// Returns `None` if there are none.
pub(super) fn snapshot(policy: &Policy, call: &Call) -> Option<FsSnapshot> {
    let mut request = policy.call(&call.tool).args(call.args.as_str());
    if let Some(cwd) = &call.cwd {
        request = request.cwd(cwd);
    }
    if let Some(home) = &call.home {
        request = request.home(home);
    }

    // The request is built only for the questions that building it puts to the disk.
    let mut disk = RecordingDisk::default();
    request.build_with_file_system(Some(&mut disk));

    if disk.snapshot == FsSnapshot::default() { None } else { Some(disk.snapshot) }
}

/// A quick test that needs no policy. If it is false, the call names nothing on the disk.
///
/// Without a working folder or a home, a path can be looked up only if it is absolute. The
/// arguments then hold a slash, or a backslash that begins an escape for one.
pub(super) fn could_name_a_path(call: &Call) -> bool {
    call.cwd.is_some()
        || call.home.is_some()
        || memchr::memchr2(b'/', b'\\', call.args.as_str().as_bytes()).is_some()
}

/// Whether the policy says that `tool` reads, writes, runs or otherwise acts on an argument. No
/// other tool's call leads the engine to the disk.
pub(super) fn has_declared_actions(policy: &Policy, tool: &str) -> bool {
    policy.names.tools.get(tool).is_some_and(|tool_id| !policy[*tool_id].actions.is_empty())
}

/// Answers the engine's questions from the real disk, and keeps the answers.
#[derive(Default)]
struct RecordingDisk {
    snapshot: FsSnapshot,
}

impl FileSystem for RecordingDisk {
    fn link_target(&mut self, path: &str) -> Option<String> {
        let target = match fs::read_link(path).ok()?.into_os_string().into_string() {
            Ok(target) => target,
            // A target that is not UTF-8 can't be followed. It is reported as a link to itself,
            // which makes the engine treat the path as `unknown`.
            Err(_) => path.rsplit('/').next().unwrap_or(path).to_owned(),
        };

        self.snapshot.resolved.insert(path.to_owned(), target.clone());
        Some(target)
    }

    fn list_folder(&mut self, folder: &str) -> Option<Vec<String>> {
        let names = list_folder(folder)?;
        self.snapshot.listed.insert(folder.to_owned(), names.clone());
        Some(names)
    }
}

/// Returns the sorted names in a folder, with a `/` after each subfolder. A file or a missing path
/// has no names. Returns `None` if the listing would be incomplete.
fn list_folder(folder: &str) -> Option<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Some(Vec::new());
        }
        Err(_) => return None,
    };

    let mut names = Vec::new();
    for entry in entries {
        if names.len() == MAX_FOLDER_ENTRIES {
            return None;
        }

        let entry = entry.ok()?;
        let mut name = entry.file_name().into_string().ok()?;
        if entry.file_type().ok()?.is_dir() {
            name.push('/');
        }
        names.push(name);
    }

    names.sort_unstable();
    Some(names)
}
