//! Refines a call's parts with what is really on the disk.
//!
//! The engine never reads the disk itself. The caller supplies the facts through [`FileSystem`],
//! either live or as a recorded [`FsSnapshot`]. There are two kinds of fact.
//!
//! - A *symbolic link* adds a part for the path that it leads to. The original part stays, so a
//!   link can only make a verdict stricter.
//! - A *listing* of a folder settles which of the paths that a glob or a recursive operation could
//!   reach are really there. For example, `grep -r KEY src` reads no secret if `src` holds none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Extent, Part, PartKind};
use crate::base::value::{Text, Value, path};

/// The number of links that one path may lead through, which is the same as on Linux.
const MAX_LINKS: usize = 40;
/// The number of components that may be waiting while one path is resolved.
const MAX_PENDING_COMPONENTS: usize = 256;
/// The number of folders, and entries in them, that are listed for one call.
const MAX_LISTED_ENTRIES: usize = 10_000;

/// What is on the disk at the paths that a call names. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FsSnapshot {
    /// The target of each symbolic link. An entry also applies to the paths under the link.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: BTreeMap<String, String>,
    /// All the names in each folder, with a `/` after each name that is a folder and not a link.
    /// The list is empty for a file, and for a path that doesn't exist.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, Vec<String>>,
}

/// A source of the facts that an [`FsSnapshot`] records.
pub(crate) trait FileSystem {
    /// Returns the target of `path`, if it is a symbolic link.
    fn link_target(&mut self, path: &str) -> Option<String>;

    /// Returns the names in `folder`, as in [`FsSnapshot::listed`], or `None` if they aren't known.
    fn list_folder(&mut self, folder: &str) -> Option<Vec<String>>;
}

impl FileSystem for &FsSnapshot {
    fn link_target(&mut self, path: &str) -> Option<String> {
        self.resolved.get(path).filter(|target| *target != path).cloned()
    }

    fn list_folder(&mut self, folder: &str) -> Option<Vec<String>> {
        self.listed.get(folder).cloned()
    }
}

/// Adds a part for each path to which a link leads one of `parts`, and records which paths of each
/// extent exist.
pub(crate) fn refine_with_file_system(parts: &mut Vec<Part>, file_system: &mut dyn FileSystem) {
    // What the call itself moves or copies is not yet where it will be, so no listing shows it.
    let writes_tree = parts.iter().any(|part| part.kind == PartKind::Write && part.recursive);
    let mut refiner =
        PartRefiner { file_system, entries_left: MAX_LISTED_ENTRIES, new_parts: Vec::new() };

    for part in parts.iter().filter(|part| part.kind.has_path()) {
        refiner.follow_links(part);
    }
    parts.append(&mut refiner.new_parts);

    for part in parts.iter_mut() {
        // The extent is listed even if the result can't be used, because that finds its links.
        let Some(existing_paths) = refiner.list_extent(part) else { continue };
        // A write can create paths that don't exist yet.
        if !writes_tree
            && part.kind != PartKind::Write
            && let Some(extent) = &mut part.extent
        {
            extent.existing_paths = Some(existing_paths.into());
        }
    }
    parts.append(&mut refiner.new_parts);
}

/// Looks up the paths of one call, and collects the parts that this adds.
struct PartRefiner<'a> {
    file_system: &'a mut dyn FileSystem,
    /// What remains of [`MAX_LISTED_ENTRIES`].
    entries_left: usize,
    new_parts: Vec<Part>,
}

/// What to do if the last component of a path is a symbolic link.
#[derive(Clone, Copy, PartialEq)]
enum FinalLink {
    Follow,
    Keep,
}

/// A folder that is waiting to be listed.
struct PendingFolder {
    path: Text,
    /// The number of levels below the root of the extent.
    depth: usize,
    /// Whether the way from the root to the folder leads through a link.
    is_behind_link: bool,
}

impl PartRefiner<'_> {
    /// Adds a copy of `part` for the path that links lead it to, if that is another path.
    fn follow_links(&mut self, part: &Part) {
        let Some(subject) = part.subject.as_str() else { return };

        // Deleting a link leaves its target alone, unless the operand looks inside the link, as
        // `link/*`, `link/` and `link/.` do.
        let is_glob = part.extent.as_ref().is_some_and(|extent| extent.fixed_depth() > 0);
        let looks_inside = is_glob || part.operand.ends_with(['/', '.']);
        let deletes_link = part.kind == PartKind::Delete && !looks_inside;
        let final_link = if deletes_link { FinalLink::Keep } else { FinalLink::Follow };

        match self.real_path(subject, final_link) {
            Some(target) if target == subject => {}
            Some(target) => {
                self.new_parts.push(Part { subject: Value::Text(target), ..part.clone() });
            }
            None => self.add_unknown(part, "the path leads through too many links"),
        }

        if self.may_leave_link_by_parent(part) {
            self.add_unknown(part, "`..` may follow a link, and so lead somewhere else");
        }
    }

    /// Whether the operand may have a `..` after a link.
    ///
    /// The part's subject was resolved as text, so `link/../a` became `a`. The operating system
    /// goes to the parent of the link's target instead.
    fn may_leave_link_by_parent(&mut self, part: &Part) -> bool {
        let Some((before, after)) = part.operand.rsplit_once("..") else { return false };
        let is_whole_component = (before.is_empty() || before.ends_with('/'))
            && (after.is_empty() || after.starts_with('/'));
        if !is_whole_component {
            return false;
        }
        if before.contains(['*', '?', '[']) {
            return true;
        }

        let cwd = part.command.as_ref().and_then(|command| command.cwd.as_str());
        let base = if before.starts_with('/') { "" } else { cwd.unwrap_or("") };
        let as_written = format!("{base}/{before}..");
        let resolved_as_text = path::join("", &as_written);
        self.real_path(&as_written, FinalLink::Follow)
            != self.real_path(&resolved_as_text, FinalLink::Follow)
    }

    /// Resolves `path` one component at a time, as the operating system does. Returns `None` if a
    /// limit is reached, which a cycle of links always does.
    fn real_path(&mut self, path: &str, final_link: FinalLink) -> Option<Text> {
        // The components that remain are a stack, with the next one on top.
        let mut pending: Vec<_> = components_reversed(path).collect();
        let mut real = Text::const_new("/");
        let mut links_followed = 0;

        while let Some(name) = pending.pop() {
            if pending.len() > MAX_PENDING_COMPONENTS || links_followed > MAX_LINKS {
                return None;
            }

            let next = path::join(&real, &name);
            let may_follow = final_link == FinalLink::Follow || !pending.is_empty();
            match self.file_system.link_target(&next) {
                Some(target) if may_follow => {
                    links_followed += 1;
                    pending.extend(components_reversed(&target));
                    if target.starts_with('/') {
                        real = Text::const_new("/");
                    }
                }
                _ => real = next,
            }
        }
        Some(real)
    }

    /// Returns the paths of the part's extent that exist, and adds parts for the links among them.
    /// Returns `None` if the part needs no listing, or if some folder can't be listed.
    fn list_extent(&mut self, part: &Part) -> Option<Vec<Text>> {
        let root = part.subject.as_str()?;
        let extent = part.extent.as_deref()?;

        // A shell follows links as it expands a glob. Below that, only some programs follow them.
        let may_follow_links = extent.fixed_depth() > 0 || extent.follows_links;
        if !may_follow_links && (part.kind == PartKind::Write || !extent.includes_dotfiles()) {
            return None;
        }

        let mut existing_paths = Vec::new();
        if extent.contains(root, root) {
            existing_paths.push(Text::from(root));
        }

        let mut folders =
            vec![PendingFolder { path: root.into(), depth: 0, is_behind_link: false }];
        while let Some(folder) = folders.pop() {
            let names = self.file_system.list_folder(&folder.path)?;
            if !self.spend_entries(names.len() + 1) {
                if may_follow_links && (extent.follows_links || !extent.is_recursive()) {
                    self.add_unknown(part, "there are too many files to look for links among them");
                }
                return None;
            }

            let follows_links_here = folder.depth < extent.fixed_depth() || extent.follows_links;
            for name in names {
                let path = path::join(&folder.path, &name);
                let position = extent.locate(root, &path);
                if !position.is_member && !position.may_hold_members {
                    continue;
                }

                let is_folder = name.ends_with('/');
                let is_link = follows_links_here
                    && !is_folder
                    && self.file_system.link_target(&path).is_some();
                let is_behind_link = folder.is_behind_link || is_link;

                if position.may_hold_members && (is_link || is_folder) {
                    let depth = folder.depth + 1;
                    folders.push(PendingFolder { path: path.clone(), depth, is_behind_link });
                }
                if position.is_member {
                    self.check_not_flag(part, root, &path);
                    if is_behind_link {
                        self.follow_member_links(part, extent, &path);
                    }
                    existing_paths.push(path);
                }
            }
        }
        Some(existing_paths)
    }

    /// Counts listed entries against the limit, and returns whether they were within it.
    fn spend_entries(&mut self, count: usize) -> bool {
        let is_within_limit = count <= self.entries_left;
        self.entries_left = self.entries_left.saturating_sub(count);
        is_within_limit
    }

    /// Adds an `unknown` part if a glob expands to a flag, as `*` does beside a file named `-rf`.
    fn check_not_flag(&mut self, part: &Part, root: &str, path: &str) {
        let below_root = path.strip_prefix(root).unwrap_or("");
        if part.operand.starts_with(['*', '?', '[']) && below_root.starts_with("/-") {
            self.add_unknown(part, "the glob matches a name that would be taken for a flag");
        }
    }

    /// Follows the links that lead to `path`, which is one path of the part's extent.
    fn follow_member_links(&mut self, part: &Part, extent: &Extent, path: &str) {
        // Of the operand, only a trailing slash matters here: it makes `rm -r */` enter each link.
        let enters_links = part.operand.ends_with('/') && extent.is_recursive();
        let operand = if enters_links { "/" } else { "" };

        let first_new_part = self.new_parts.len();
        self.follow_links(&Part { operand: operand.into(), ..part.narrowed_to(path.into()) });
        for new_part in &mut self.new_parts[first_new_part..] {
            new_part.operand = part.operand.clone();
        }
    }

    /// Adds an `unknown` part for the same operand and command as `part`.
    fn add_unknown(&mut self, part: &Part, message: &str) {
        self.new_parts.push(Part {
            operand: part.operand.clone(),
            command: part.command.clone(),
            ..Part::unknown(message)
        });
    }
}

fn components_reversed(path: &str) -> impl Iterator<Item = Text> {
    path.rsplit('/').filter(|name| !name.is_empty()).map(Text::from)
}
