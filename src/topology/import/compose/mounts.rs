//! Volumes and mounted paths: what a service's `volumes` say, and the edges that follow.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::clues::CLUES;
use super::graph::Graph;
use super::load::{join, starts_elsewhere};
use super::yaml::{Value, Yaml};
use crate::base::diagnostic::{Diagnostics, SourceSpan};
use crate::topology::{Access, Kind, NodeId};

#[derive(Clone)]
pub(super) struct Mount {
    source: Source,
    pub target: String,
    access: Access,
    place: SourceSpan,
}

#[derive(Clone)]
enum Source {
    Volume(String),
    Path(PathBuf),
    /// Nothing that outlives the container, or nothing known.
    Private,
}

impl Mount {
    pub fn read(item: &Yaml, folder: &Path) -> Result<Self, Diagnostics> {
        let (source, target, is_path, read_only) = if let Value::Text(text) = &item.value {
            let (source, target, mode) = split_short_form(text);
            let is_path = source.starts_with(['.', '~']) || source.contains(['/', '\\']);
            (source, target, is_path, mode.split(',').any(|option| option == "ro"))
        } else {
            let kind = item.text_of("type")?;
            let source =
                if matches!(kind, "tmpfs" | "image") { "" } else { item.text_of("source")? };
            let read_only = item.get("read_only").map_or(Ok(false), Yaml::flag)?;
            (source, item.main("target")?.text()?, matches!(kind, "bind" | "npipe"), read_only)
        };
        Ok(Self {
            source: match source {
                "" => Source::Private,
                path if is_path => Source::Path(join(folder, &path.replace('\\', "/"))),
                name => Source::Volume(name.to_owned()),
            },
            target: target.trim_end_matches('/').to_owned(),
            access: if read_only { Access::Read } else { Access::Write },
            place: item.place.clone(),
        })
    }
}

/// The three parts of `SOURCE:TARGET:MODE`. A colon after a drive letter divides nothing.
fn split_short_form(text: &str) -> (&str, &str, &str) {
    let has_drive = matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', rest @ ..]
        if letter.is_ascii_alphabetic() && rest.windows(2).any(|pair| pair == b":/"));
    let Some((at, _)) = text.match_indices(':').nth(has_drive.into()) else {
        return ("", text, "");
    };
    let rest = &text[at + 1..];
    let (target, mode) = rest.split_once(':').unwrap_or((rest, ""));
    (&text[..at], target, mode)
}

/// The services that mount each path of the host.
type Paths = BTreeMap<PathBuf, Vec<(NodeId, Mount)>>;

impl Graph<'_> {
    pub(super) fn add_mounts(&mut self) -> Result<(), Diagnostics> {
        let mut paths = Paths::new();
        for id in self.service_ids() {
            for mount in self.mounts_of(id)? {
                if let Some(path) = self.add_mount(id, &mount) {
                    paths.entry(self.shortened(&path)).or_default().push((id, mount));
                }
            }
        }
        for (path, own) in &paths {
            self.add_path(path, own, &paths)?;
        }
        for ((section, name), resource) in &self.project.resources {
            let Some(file) = resource.path.as_ref().filter(|_| section == "secrets") else {
                continue;
            };
            for (id, mount) in mounts_holding(&self.shortened(file), &paths) {
                let secret = self.node(&format!("secret:{name}"), Kind::Secret);
                self.edge(*id, secret, mount.access, "mounts the secret's file", &mount.place);
                self.check_size(&mount.place)?;
            }
        }
        Ok(())
    }

    /// One spelling for `./data` and `${PWD}/data`, and for `~/data` and `${HOME}/data`.
    fn shortened(&self, path: &Path) -> PathBuf {
        let in_project = self.project.folder.as_ref().and_then(|it| path.strip_prefix(it).ok());
        in_project.map_or_else(|| self.with_tilde(path), Path::to_owned)
    }

    fn with_tilde(&self, path: &Path) -> PathBuf {
        let in_home = self.project.home.as_ref().and_then(|it| path.strip_prefix(it).ok());
        in_home.map_or(path.to_owned(), |rest| Path::new("~").iter().chain(rest).collect())
    }

    /// A service's own mounts, its configs' files, and the mounts that `volumes_from` brings it.
    fn mounts_of(&mut self, id: NodeId) -> Result<Vec<Mount>, Diagnostics> {
        let (mut mounts, mut seen) = (Vec::new(), BTreeSet::new());
        for item in self.service(id).map_or(&[][..], |service| service.list("configs")) {
            let config = self.resource("configs", item.main("source")?.text()?, &item.place);
            mounts.extend(config.and_then(|it| it.path.clone()).map(|path| Mount {
                source: Source::Path(path),
                target: String::new(),
                access: Access::Read,
                place: item.place.clone(),
            }));
        }
        let mut pending = vec![(id, false)];
        while let Some((from, read_only)) = pending.pop() {
            if !seen.insert((from, read_only)) {
                continue;
            }
            let Some(service) = self.service(from) else { continue };
            mounts.extend(service.mounts.values().map(|mount| Mount {
                access: if read_only { Access::Read } else { mount.access },
                ..mount.clone()
            }));
            for item in service.list("volumes_from") {
                let text = item.text()?;
                let name = text.strip_suffix(":ro").or(text.strip_suffix(":rw")).unwrap_or(text);
                let Some(other) = self.container(name, &item.place) else { continue };
                let read_only = read_only || text.ends_with(":ro");
                if from == id {
                    let access = if read_only { Access::Read } else { Access::Write };
                    self.edge(id, other, access, "volumes_from", &item.place);
                }
                self.links += 1 + self.service(other).map_or(0, |it| it.mounts.len());
                self.check_size(&item.place)?;
                pending.push((other, read_only));
            }
        }
        Ok(mounts)
    }

    /// Returns the path of the host that is mounted, if it has yet to be dealt with.
    fn add_mount(&mut self, id: NodeId, mount: &Mount) -> Option<PathBuf> {
        let path = match &mount.source {
            Source::Private => None,
            Source::Path(path) => Some(path.clone()),
            Source::Volume(name) => {
                let volume = self.resource("volumes", name, &mount.place)?;
                if volume.path.is_none() {
                    let name = volume.name.as_ref().unwrap_or(name);
                    let node = self.node(&format!("volume:{name}"), Kind::Datastore);
                    self.edge(id, node, mount.access, "volumes", &mount.place);
                    return None;
                }
                volume.path.clone()
            }
        };
        let host = &CLUES.host;
        let text = path.as_deref().map(Path::to_string_lossy).unwrap_or_default();
        let general = generalised(&self.with_tilde(Path::new(&*text)));
        let is_system = !is_in_project(&general)
            && (host.system_paths.overlaps(&general) || host.devices.has_start_of(&text));
        // The target tells too, since the source is often a variable that is not set here.
        let why = if host.sockets.has_end_of(&text) || host.sockets.has_end_of(&mount.target) {
            "mounts the Docker socket".to_owned()
        } else if host.socket_folders.has(&general.to_string_lossy()) {
            format!("mounts {text}, which holds the Docker socket")
        } else if mount.access == Access::Write && is_system {
            format!("can write to {text}")
        } else if host.harmless.has(&text) {
            return None;
        } else {
            return path;
        };
        self.control_host(id, &why, &mount.place);
        None
    }

    /// A path of the project that is only read by one service is its configuration, and left out.
    fn add_path(
        &mut self,
        path: &Path,
        own: &[(NodeId, Mount)],
        paths: &Paths,
    ) -> Result<(), Diagnostics> {
        let is_in_project = is_in_project(path);
        let users = mounts_holding(path, paths);
        let is_written = users.iter().any(|(_, mount)| mount.access == Access::Write);
        let is_shared = users.iter().any(|(id, _)| own.iter().any(|(other, _)| other != id));
        if is_in_project && !is_written && !is_shared {
            return Ok(());
        }
        let name = match path.to_string_lossy() {
            text if text.is_empty() => "path:.".to_owned(),
            text if is_in_project => format!("path:./{text}"),
            text => format!("path:{text}"),
        };
        let node = self.node(&name, Kind::Datastore);
        for (id, mount) in users {
            self.edge(*id, node, mount.access, "volumes", &mount.place);
            self.check_size(&mount.place)?;
        }
        Ok(())
    }
}

/// `path` as the clues would spell it, whichever user it belongs to.
fn generalised(path: &Path) -> PathBuf {
    let parts: Vec<_> = path.iter().filter_map(|part| part.to_str()).collect();
    let (start, rest) = match &parts[..] {
        ["/", "home" | "Users", rest @ ..] => ("~", rest.get(1..).unwrap_or_default()),
        ["/", "root", rest @ ..] => ("~", rest),
        ["/", "var", "run", "user", _, rest @ ..] | ["/", "run", "user", _, rest @ ..] => {
            ("/run/user", rest)
        }
        ["/", "var", "run", rest @ ..] => ("/run", rest),
        all => ("", all),
    };
    [start].iter().chain(rest).collect()
}

fn is_in_project(path: &Path) -> bool {
    !path.has_root() && !path.starts_with("..") && !starts_elsewhere(&path.to_string_lossy())
}

/// The mounts of `path`, and of the folders above it. The project's own is the empty path.
fn mounts_holding<'a>(path: &Path, paths: &'a Paths) -> Vec<&'a (NodeId, Mount)> {
    const MOST_CLIMBED: usize = 8;
    let is_relative = !path.has_root() && !starts_elsewhere(&path.to_string_lossy());
    let climbed = path.iter().take_while(|part| *part == "..").count();
    let above = path.ancestors().take(path.iter().count() - climbed).map(Path::to_owned);
    let around_project = (climbed..climbed + MOST_CLIMBED)
        .filter(|_| is_relative)
        .map(|steps| std::iter::repeat_n("..", steps).collect::<PathBuf>());
    above.chain(around_project).filter_map(|it| paths.get(&it)).flatten().collect()
}
