//! The real file system, as the core may ask about it.

use std::fs;
use std::io::ErrorKind;

use crate::control::service::Call;
use crate::engine::parts::{FileSystem, FsSnapshot};
use crate::engine::policy::Policy;

/// The links and the listings that judging `call` under `policy` would ask for, as they are now.
/// They travel with the call, so that the plane needs no disk and the log can be replayed.
pub(crate) fn survey(policy: &Policy, call: &Call) -> Option<FsSnapshot> {
    if policy[*policy.names.tools.get(call.tool.as_str())?].acts.is_empty() {
        return None;
    }
    let mut request = policy.call(&call.tool).args(call.args.as_str());
    if let Some(cwd) = &call.cwd {
        request = request.cwd(cwd);
    }
    if let Some(home) = &call.home {
        request = request.home(home);
    }
    let mut disk = RealDisk::default();
    request.build_on(Some(&mut disk));
    Some(disk.seen).filter(|seen| *seen != FsSnapshot::default())
}

/// Answers from this machine's disk, and keeps its answers.
#[derive(Default)]
struct RealDisk {
    seen: FsSnapshot,
}

/// A larger folder counts as one that can't be seen into, so that a call's cost stays bounded.
const MOST_NAMES: usize = 20_000;

impl FileSystem for RealDisk {
    fn link(&mut self, path: &str) -> Option<String> {
        let target = fs::read_link(path).ok()?.into_os_string();
        // A target that is not text can't be followed. A link to itself makes the path `unknown`.
        let itself = |_| path.rsplit('/').next().unwrap_or(path).to_owned();
        let target = target.into_string().unwrap_or_else(itself);
        self.seen.resolved.insert(path.to_owned(), target.clone());
        Some(target)
    }

    fn names(&mut self, folder: &str) -> Option<Vec<String>> {
        let names = list(folder)?;
        self.seen.listed.insert(folder.to_owned(), names.clone());
        Some(names)
    }
}

fn list(folder: &str) -> Option<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => {
            return matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                .then(Vec::new);
        }
    };
    let name = |entry: fs::DirEntry| {
        let slash = if entry.file_type().ok()?.is_dir() { "/" } else { "" };
        Some(entry.file_name().into_string().ok()? + slash)
    };
    let mut names: Vec<String> =
        entries.take(MOST_NAMES + 1).map(|entry| name(entry.ok()?)).collect::<Option<_>>()?;
    names.sort_unstable();
    (names.len() <= MOST_NAMES).then_some(names)
}
