//! Paths of the host, as a Compose file writes them.
//!
//! The project may be meant for another machine, so these functions work on the text of a path
//! alone. A relative path starts at the project's folder, which is itself the empty path.

use std::path::{Component, Path, PathBuf};

/// Joins `path` to `folder`. The result has no `.`, and has `..` only at its start.
pub(super) fn join_normalized(folder: &Path, path: &str) -> PathBuf {
    let mut joined = if starts_at_home_or_drive(path) { PathBuf::new() } else { folder.to_owned() };
    for component in Path::new(path).components() {
        let last = joined.components().next_back();
        match (component, last) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                joined.pop();
            }
            _ => joined.push(component),
        }
    }
    joined
}

/// The folder that holds `file`.
pub(super) fn folder_of(file: &Path) -> PathBuf {
    file.parent().map(Path::to_owned).unwrap_or_default()
}

/// Whether `path` starts at the project's folder, though it may lead out of it.
pub(super) fn is_relative_to_project(path: &Path) -> bool {
    !path.has_root() && !starts_at_home_or_drive(&path.to_string_lossy())
}

/// Whether a normalised `path` is the project's folder or lies inside it.
pub(super) fn is_in_project(path: &Path) -> bool {
    is_relative_to_project(path) && !path.starts_with("..")
}

/// Whether `path` starts with `~` or a Windows drive. On Unix, `Path` takes both as relative.
fn starts_at_home_or_drive(path: &str) -> bool {
    path.starts_with('~') || path.get(1..3) == Some(":/")
}
