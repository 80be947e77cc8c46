//! Works out which files a patch touches.
//!
//! Two formats are understood: unified diffs, and the `*** Begin Patch` format of the `apply_patch`
//! tool. Only the headers are read, since they name the files.

use super::{Part, PartKind};
use crate::base::value::Value;
use crate::base::value::path::{self, BaseDirs};

/// What a unified diff names as the old side of a new file, or the new side of a deleted one.
const NO_FILE: &str = "/dev/null";

/// Adds a part for each file that `patch` names. A patch that names none gives an `unknown` part.
pub(crate) fn split_patch(patch: &str, bases: BaseDirs<'_>, parts: &mut Vec<Part>) {
    let first_part = parts.len();
    let patch = patch.trim_start_matches('\u{feff}');
    let mut reader = PatchReader { bases, parts };

    reader.read_starred_headers(patch);
    if !patch.lines().any(|line| line.trim() == "*** Begin Patch") {
        reader.read_unified_diff(patch);
    }

    if parts.len() == first_part {
        parts.push(Part::unknown("the patch names no file"));
    }
}

/// Turns the headers of a patch into parts.
struct PatchReader<'a> {
    bases: BaseDirs<'a>,
    parts: &'a mut Vec<Part>,
}

impl PatchReader<'_> {
    /// Reads headers such as `*** Update File: src/main.rs`. A header counts however it is
    /// indented, because the tools that apply these patches trim each line.
    fn read_starred_headers(&mut self, patch: &str) {
        // A `Move to` header renames the file of the `Update File` header before it.
        let mut updated_file = None;

        for line in patch.lines() {
            let Some(header) = line.trim().strip_prefix("***") else { continue };
            let Some((action, name)) = header.split_once(':') else { continue };
            let name = name.trim();

            match action.trim().to_ascii_lowercase().as_str() {
                "add file" => self.add_part(PartKind::Write, name),
                "delete file" => self.add_part(PartKind::Delete, name),
                "update file" => {
                    self.add_part(PartKind::Read, name);
                    self.add_part(PartKind::Write, name);
                    updated_file = Some(name);
                }
                "move to" => {
                    self.add_part(PartKind::Write, name);
                    if let Some(source) = updated_file.take() {
                        self.add_part(PartKind::Delete, source);
                    }
                }
                _ => {}
            }
        }
    }

    fn read_unified_diff(&mut self, patch: &str) {
        let mut previous_line = "";
        for line in patch.lines() {
            match (previous_line.strip_prefix("--- "), line.strip_prefix("+++ ")) {
                (Some(old), Some(new)) => {
                    self.add_change(file_name(old, "a/"), file_name(new, "b/"))
                }
                _ => self.read_git_header(line),
            }
            previous_line = line;
        }
    }

    /// Adds the parts for a pair of `---` and `+++` headers.
    fn add_change(&mut self, old_name: &str, new_name: &str) {
        if new_name == NO_FILE {
            self.add_part(PartKind::Delete, old_name);
        } else if old_name == NO_FILE {
            self.add_part(PartKind::Write, new_name);
        } else {
            // If the names differ, the tool may change either file.
            self.add_part(PartKind::Read, old_name);
            self.add_part(PartKind::Write, old_name);
            self.add_part(PartKind::Write, new_name);
        }
    }

    /// Reads `line` if it is one of the headers that git adds to the unified format.
    fn read_git_header(&mut self, line: &str) {
        if let Some(names) = line.strip_prefix("diff --git ") {
            // A change of mode, or a change to a binary file, has no other header.
            if let Some((_, new)) = names.rsplit_once(" b/") {
                self.add_part(PartKind::Write, new.trim());
            }
        } else if let Some(old) = line.strip_prefix("rename from ") {
            self.add_part(PartKind::Read, old.trim());
            self.add_part(PartKind::Delete, old.trim());
        } else if let Some(old) = line.strip_prefix("copy from ") {
            self.add_part(PartKind::Read, old.trim());
        } else if let Some(new) = line.strip_prefix("rename to ").or(line.strip_prefix("copy to "))
        {
            self.add_part(PartKind::Write, new.trim());
        }
    }

    fn add_part(&mut self, kind: PartKind, name: &str) {
        // Git quotes a name that has unusual characters, and those escapes are not decoded here.
        if name.starts_with('"') {
            self.parts.push(Part::unknown("the patch quotes a file's name"));
            return;
        }

        // No shell expands a `~` in a patch, but the tool might. So both readings are added.
        if name.starts_with('~')
            && let Some(cwd) = self.bases.cwd
        {
            self.parts.push(Part::new(kind, Value::Text(path::join(cwd, name))));
        }

        self.parts.push(match path::to_absolute(name, self.bases) {
            Ok(path) => Part::new(kind, Value::Text(path)),
            Err(error) => Part::from_error(error),
        });
    }
}

/// Returns the name in a `---` or `+++` header, without its timestamp and git's `a/` or `b/`.
fn file_name<'a>(header: &'a str, git_prefix: &str) -> &'a str {
    let name = header.split('\t').next().unwrap_or(header).trim();
    name.strip_prefix(git_prefix).unwrap_or(name)
}
