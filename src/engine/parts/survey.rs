//! What a runtime saw on the disk, and how that sharpens a call's parts.
//!
//! Links only ever add parts. A listing only settles which of the paths that a glob or a recursive
//! operation could take in are really there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Extent, Part, PartKind};
use crate::base::value::{Text, Value, path};

/// The links that one path may lead through, as on Linux.
const MOST_LINKS: usize = 40;
/// The entries of folders, and the steps along paths, that are looked at for one call.
const MOST_LOOKS: usize = 10_000;

/// What is on the disk where a call points. All paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FsSnapshot {
    /// Where each symbolic link leads. A key stands for the paths under it too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: BTreeMap<String, String>,
    /// All the names in each folder, with a `/` after each that is a real folder. A file, or a
    /// path that doesn't exist, has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, Vec<String>>,
}

/// A source of the facts in a [`FsSnapshot`].
pub(crate) trait FileSystem {
    fn link(&mut self, path: &str) -> Option<String>;
    fn names(&mut self, folder: &str) -> Option<Vec<String>>;
}

impl FileSystem for &FsSnapshot {
    fn link(&mut self, path: &str) -> Option<String> {
        self.resolved.get(path).filter(|target| *target != path).cloned()
    }

    fn names(&mut self, folder: &str) -> Option<Vec<String>> {
        self.listed.get(folder).cloned()
    }
}

/// Adds a part for wherever a link leads one of `parts`, and lists what their extents hold.
pub(crate) fn consult(parts: &mut Vec<Part>, disk: &mut dyn FileSystem) {
    // What the call itself moves or copies into place is not on the disk yet.
    let settles = !parts.iter().any(|part| part.kind == PartKind::Write && part.recursive);
    let mut looker = Looker { disk, looks: MOST_LOOKS, added: Vec::new() };
    for part in parts.iter().filter(|part| part.kind.has_path()) {
        looker.follow(part);
    }
    parts.append(&mut looker.added);
    for part in parts.iter_mut() {
        let members = looker.list(part).filter(|_| settles && part.kind != PartKind::Write);
        if let Some((extent, members)) = part.extent.as_mut().zip(members) {
            extent.members = Some(members.into());
        }
    }
    parts.append(&mut looker.added);
}

struct Looker<'d> {
    disk: &'d mut dyn FileSystem,
    looks: usize,
    added: Vec<Part>,
}

impl Looker<'_> {
    fn follow(&mut self, part: &Part) {
        let Some(subject) = part.subject.as_str() else { return };
        let is_glob = part.extent.as_ref().is_some_and(|extent| extent.depth() > 0);
        // Deleting a link leaves what it leads to.
        let to_end = part.kind != PartKind::Delete || is_glob || part.operand.ends_with(['/', '.']);
        match self.resolve(subject, to_end) {
            Some(target) if target == subject => {}
            Some(target) => self.added.push(Part { subject: Value::Text(target), ..part.clone() }),
            None => self.doubt(part, "the path leads through too many links"),
        }
        let cwd = part.command.as_ref().and_then(|command| command.cwd.as_str());
        if let Some((before, _)) = part.operand.rsplit_once("..").filter(|(before, after)| {
            (before.is_empty() || before.ends_with('/'))
                && (after.is_empty() || after.starts_with('/'))
        }) {
            let base = cwd.filter(|_| !before.starts_with('/')).unwrap_or("");
            let spelled = format!("{base}/{before}..");
            if before.contains(['*', '?', '['])
                || self.resolve(&spelled, true) != self.resolve(&path::join("", &spelled), true)
            {
                self.doubt(part, "`..` may follow a link, and so lead somewhere else");
            }
        }
    }

    /// Where the system would take `spelled`, following the last component only with `to_end`.
    fn resolve(&mut self, spelled: &str, to_end: bool) -> Option<Text> {
        const DEEPEST: usize = 256;
        let backwards = |path: &str| {
            path.rsplit('/').filter(|name| !name.is_empty()).map(Text::from).collect::<Vec<_>>()
        };
        let (mut left, mut real, mut links) = (backwards(spelled), Text::const_new("/"), 0);
        while let Some(name) = left.pop() {
            if left.len() > DEEPEST || links > MOST_LINKS {
                return None;
            }
            let next = path::join(&real, &name);
            match self.disk.link(&next).filter(|_| to_end || !left.is_empty()) {
                Some(target) => {
                    links += 1;
                    left.extend(backwards(&target));
                    if target.starts_with('/') {
                        real = Text::const_new("/");
                    }
                }
                None => real = next,
            }
        }
        Some(real)
    }

    /// The paths of the part's extent that exist, if all can be seen.
    fn list(&mut self, part: &Part) -> Option<Vec<Text>> {
        let (root, extent) = part.subject.as_str().zip(part.extent.as_deref())?;
        let meets_links = extent.depth() > 0 || extent.follows_links;
        if !meets_links && (part.kind == PartKind::Write || !extent.takes_hidden()) {
            return None;
        }
        let mut members = Vec::from_iter(extent.contains(root, root).then(|| Text::from(root)));
        // Each folder comes with its depth, and with whether a link led to it.
        let mut folders = vec![(Text::from(root), 0, false)];
        while let Some((folder, depth, linked)) = folders.pop() {
            let names = self.disk.names(&folder)?;
            let Some(looks) = self.looks.checked_sub(names.len() + 1) else {
                self.looks = 0;
                if meets_links && (extent.follows_links || !extent.is_recursive()) {
                    self.doubt(part, "there are too many files to look for links among them");
                }
                return None;
            };
            self.looks = looks;
            for name in names {
                let path = path::join(&folder, &name);
                let (is_member, leads_on) = extent.meets(root, &path);
                let follows =
                    (is_member || leads_on) && (depth < extent.depth() || extent.follows_links);
                let is_link = follows && !name.ends_with('/') && self.disk.link(&path).is_some();
                if leads_on && (is_link || name.ends_with('/')) {
                    folders.push((path.clone(), depth + 1, linked || is_link));
                }
                if is_member {
                    self.member(part, extent, &path, linked || is_link);
                    members.push(path);
                }
            }
        }
        Some(members)
    }

    fn member(&mut self, part: &Part, extent: &Extent, path: &str, linked: bool) {
        let first = path.strip_prefix(part.subject.as_str().unwrap_or("")).unwrap_or("");
        if part.operand.starts_with(['*', '?', '[']) && first.starts_with("/-") {
            self.doubt(part, "the glob matches a name that would be taken for a flag");
        }
        if linked {
            let operand =
                if part.operand.ends_with('/') && extent.is_recursive() { "/" } else { "" };
            let first_added = self.added.len();
            self.follow(&Part { operand: operand.into(), ..part.at(path.into()) });
            self.added[first_added..]
                .iter_mut()
                .for_each(|added| added.operand = part.operand.clone());
        }
    }

    fn doubt(&mut self, part: &Part, why: &str) {
        let (operand, command) = (part.operand.clone(), part.command.clone());
        self.added.push(Part { operand, command, ..Part::unknown(why) });
    }
}
