//! The files that a patch touches, in the `*** Begin Patch` format or as a unified diff.

use super::{Part, PartKind};
use crate::base::value::Value;
use crate::base::value::path::{self, BaseDirs};

/// Adds a part for each file that `patch` names. A patch that names none is an `unknown` part.
pub(crate) fn split_patch(patch: &str, bases: BaseDirs<'_>, parts: &mut Vec<Part>) {
    let before = parts.len();
    let patch = patch.trim_start_matches('\u{feff}');
    let enveloped = patch.lines().any(|line| line.trim() == "*** Begin Patch");
    let mut touch = |kind, name: &str| {
        // No shell expands a patch's `~`, but the tool that applies it might.
        let literal = bases.cwd.filter(|_| name.starts_with('~')).map(|cwd| path::join(cwd, name));
        parts.extend(literal.map(|path| Part::new(kind, Value::Text(path))));
        parts.push(match path::resolve(name, bases) {
            _ if name.starts_with('"') => Part::unknown("the patch quotes a file's name"),
            Ok(path) => Part::new(kind, Value::Text(path)),
            Err(why) => Part::unknown(why),
        });
    };
    envelope(patch, &mut touch);
    if !enveloped {
        unified(patch, &mut touch);
    }
    if parts.len() == before {
        parts.push(Part::unknown("the patch names no file"));
    }
}

/// Headers count however they are indented, since the tools that apply them trim each line.
fn envelope(patch: &str, touch: &mut impl FnMut(PartKind, &str)) {
    let headers = patch.lines().filter_map(|line| line.trim().strip_prefix("***")?.split_once(':'));
    let mut updated = None;
    for (header, name) in headers {
        let name = name.trim();
        match header.trim().to_ascii_lowercase().as_str() {
            "add file" => touch(PartKind::Write, name),
            "delete file" => touch(PartKind::Delete, name),
            "update file" => {
                touch(PartKind::Read, name);
                touch(PartKind::Write, name);
                updated = Some(name);
            }
            "move to" => {
                touch(PartKind::Write, name);
                if let Some(source) = updated.take() {
                    touch(PartKind::Delete, source);
                }
            }
            _ => {}
        }
    }
}

fn unified(patch: &str, touch: &mut impl FnMut(PartKind, &str)) {
    const NO_FILE: &str = "/dev/null";
    fn name<'a>(header: &'a str, side: &str) -> &'a str {
        let name = header.split('\t').next().unwrap_or(header).trim();
        name.strip_prefix(side).unwrap_or(name)
    }
    let mut previous = "";
    for line in patch.lines() {
        if let Some((old, new)) = previous.strip_prefix("--- ").zip(line.strip_prefix("+++ ")) {
            match (name(old, "a/"), name(new, "b/")) {
                (old, NO_FILE) => touch(PartKind::Delete, old),
                (NO_FILE, new) => touch(PartKind::Write, new),
                (old, new) => {
                    touch(PartKind::Read, old);
                    touch(PartKind::Write, old);
                    touch(PartKind::Write, new);
                }
            }
        } else if let Some((_, new)) =
            line.strip_prefix("diff --git ").and_then(|names| names.rsplit_once(" b/"))
        {
            // A change of mode, or to a binary file, has no other header.
            touch(PartKind::Write, new.trim());
        } else if let Some(old) = line.strip_prefix("rename from ") {
            touch(PartKind::Read, old.trim());
            touch(PartKind::Delete, old.trim());
        } else if let Some(old) = line.strip_prefix("copy from ") {
            touch(PartKind::Read, old.trim());
        } else if let Some(new) = line.strip_prefix("rename to ").or(line.strip_prefix("copy to "))
        {
            touch(PartKind::Write, new.trim());
        }
        previous = line;
    }
}
