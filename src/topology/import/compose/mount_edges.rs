//! The edges that mounts give: to volumes, to paths of the host, and to the host itself.
//!
//! To mount a folder is to mount everything in it. So all host paths are collected first, and a
//! path's node then gets an edge from each service that mounts the path or a folder above it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::builder::TopologyBuilder;
use super::heuristics::HEURISTICS;
use super::mount::{Mount, MountSource};
use super::paths::{is_in_project, is_relative_to_project};
use super::service::ComposeService;
use crate::base::diagnostic::Diagnostics;
use crate::topology::{Access, NodeId, NodeKind};

/// How many of the folders `..`, `../..` and so on are looked at as holding a relative path.
const MAX_ENCLOSING_FOLDERS: usize = 8;

/// One service's mount of a path of the host.
struct PathUse {
    service: NodeId,
    mount: Mount,
}

/// The mounts of each path of the host.
type UsesByPath = BTreeMap<PathBuf, Vec<PathUse>>;

impl TopologyBuilder<'_> {
    pub(super) fn add_mount_edges(&mut self) -> Result<(), Diagnostics> {
        let mut uses_by_path = UsesByPath::new();
        for (id, service) in self.services() {
            let mut mounts = self.config_mounts(service)?;
            mounts.extend(self.volume_mounts(id)?);
            for mount in mounts {
                if let Some(path) = self.add_mount(id, &mount) {
                    let path_use = PathUse { service: id, mount };
                    uses_by_path.entry(self.shorten_path(&path)).or_default().push(path_use);
                }
            }
        }

        for path in uses_by_path.keys() {
            self.add_path_edges(path, &uses_by_path)?;
        }
        self.add_secret_file_edges(&uses_by_path)
    }

    /// The files of the service's `configs`, as read-only mounts.
    fn config_mounts(&mut self, service: &ComposeService) -> Result<Vec<Mount>, Diagnostics> {
        let mut mounts = Vec::new();
        for item in service.list("configs") {
            let name = item.short_form_or("source")?.text()?;
            let config = self.resolve_resource("configs", name, &item.span);
            if let Some(path) = config.and_then(|config| config.host_path.clone()) {
                mounts.push(Mount {
                    source: MountSource::HostPath(path),
                    target: String::new(),
                    access: Access::Read,
                    span: item.span.clone(),
                });
            }
        }
        Ok(mounts)
    }

    /// The `volumes` of the service `id`, and all that `volumes_from` brings it, directly or not.
    /// This also adds an edge to each container that its own `volumes_from` names.
    fn volume_mounts(&mut self, id: NodeId) -> Result<Vec<Mount>, Diagnostics> {
        let mut mounts = Vec::new();
        let mut visited = BTreeSet::new();

        // Each item is a container, and the most access that `id` has to the container's mounts.
        let mut pending = vec![(id, Access::Write)];
        while let Some((owner, max_access)) = pending.pop() {
            if !visited.insert((owner, max_access)) {
                continue;
            }
            let Some(service) = self.service(owner) else { continue };
            for mount in service.mounts.values() {
                mounts.push(Mount { access: mount.access.min(max_access), ..mount.clone() });
            }

            for item in service.list("volumes_from") {
                let text = item.text()?;
                let name = text.strip_suffix(":ro").or(text.strip_suffix(":rw")).unwrap_or(text);
                let Some(other) = self.resolve_container(name, &item.span) else { continue };
                let access = if text.ends_with(":ro") { Access::Read } else { max_access };
                if owner == id {
                    self.add_edge(id, other, access, "volumes_from", &item.span);
                }

                self.link_count += 1 + self.service(other).map_or(0, |other| other.mounts.len());
                self.check_link_limit(&item.span)?;
                pending.push((other, access));
            }
        }
        Ok(mounts)
    }

    /// Adds the edge for a mount of a volume, or for one that gives control of the host. For an
    /// ordinary path of the host it adds nothing yet, and returns the path.
    fn add_mount(&mut self, id: NodeId, mount: &Mount) -> Option<PathBuf> {
        let host_path = match &mount.source {
            MountSource::Private => None,
            MountSource::HostPath(path) => Some(path.clone()),
            MountSource::Volume(name) => {
                let volume = self.resolve_resource("volumes", name, &mount.span)?;
                if volume.host_path.is_none() {
                    let name = volume.docker_name.as_ref().unwrap_or(name);
                    let node = self.ensure_node(&format!("volume:{name}"), NodeKind::Datastore);
                    self.add_edge(id, node, mount.access, "volumes", &mount.span);
                    return None;
                }
                volume.host_path.clone()
            }
        };

        let source = host_path.as_deref().map(Path::to_string_lossy).unwrap_or_default();
        if let Some(reason) = self.host_control_reason(&source, mount) {
            self.grant_host_control(id, &reason, &mount.span);
            return None;
        }
        if HEURISTICS.host.harmless.contains(&source) { None } else { host_path }
    }

    /// Says how a mount of the host path `source` gives control of the host, if it does.
    fn host_control_reason(&self, source: &str, mount: &Mount) -> Option<String> {
        let lists = &HEURISTICS.host;
        let general_path = generalize_path(&self.abbreviate_home(Path::new(source)));
        let is_system_path = !is_in_project(&general_path)
            && (lists.system_paths.overlaps(&general_path) || lists.devices.has_prefix_of(source));

        // The target is looked at too, since the source is often a variable that is not set here.
        if lists.sockets.has_suffix_of(source) || lists.sockets.has_suffix_of(&mount.target) {
            Some("mounts the Docker socket".to_owned())
        } else if lists.socket_folders.contains(&general_path.to_string_lossy()) {
            Some(format!("mounts {source}, which holds the Docker socket"))
        } else if mount.access == Access::Write && is_system_path {
            Some(format!("can write to {source}"))
        } else {
            None
        }
    }

    /// Adds the node for a mounted `path`, and an edge from each service that can get at it.
    fn add_path_edges(
        &mut self,
        path: &Path,
        uses_by_path: &UsesByPath,
    ) -> Result<(), Diagnostics> {
        let direct_uses = &uses_by_path[path];
        let all_uses = uses_covering(path, uses_by_path);

        // A path of the project that one service only reads is its configuration, and is left out.
        let is_written = all_uses.iter().any(|path_use| path_use.mount.access == Access::Write);
        let is_shared = all_uses
            .iter()
            .any(|path_use| direct_uses.iter().any(|direct| direct.service != path_use.service));
        if is_in_project(path) && !is_written && !is_shared {
            return Ok(());
        }

        let name = match path.to_string_lossy() {
            text if text.is_empty() => "path:.".to_owned(),
            text if is_in_project(path) => format!("path:./{text}"),
            text => format!("path:{text}"),
        };
        let node = self.ensure_node(&name, NodeKind::Datastore);
        for PathUse { service, mount } in all_uses {
            self.add_edge(*service, node, mount.access, "volumes", &mount.span);
            self.check_link_limit(&mount.span)?;
        }
        Ok(())
    }

    /// Adds an edge to a secret from each service that mounts the file that backs the secret.
    fn add_secret_file_edges(&mut self, uses_by_path: &UsesByPath) -> Result<(), Diagnostics> {
        let secrets = self.project.resources.iter().filter(|(key, _)| key.section == "secrets");
        for (key, resource) in secrets {
            let Some(file) = &resource.host_path else { continue };
            for PathUse { service, mount } in uses_covering(&self.shorten_path(file), uses_by_path)
            {
                let secret = self.ensure_node(&format!("secret:{}", key.name), NodeKind::Secret);
                self.add_edge(
                    *service,
                    secret,
                    mount.access,
                    "mounts the secret's file",
                    &mount.span,
                );
                self.check_link_limit(&mount.span)?;
            }
        }
        Ok(())
    }

    /// Gives one spelling to `./data` and `${PWD}/data`, and one to `~/data` and `${HOME}/data`.
    fn shorten_path(&self, path: &Path) -> PathBuf {
        match self.project.folder.as_ref().and_then(|folder| path.strip_prefix(folder).ok()) {
            Some(in_project) => in_project.to_owned(),
            None => self.abbreviate_home(path),
        }
    }

    /// Replaces the user's home folder at the start of `path` by `~`.
    fn abbreviate_home(&self, path: &Path) -> PathBuf {
        match self.project.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(in_home) => Path::new("~").iter().chain(in_home).collect(),
            None => path.to_owned(),
        }
    }
}

/// Spells `path` as `heuristics.toml` does, whichever user it belongs to. For example,
/// `/home/ana/.ssh` becomes `~/.ssh`, and `/var/run/user/1000/podman` becomes `/run/user/podman`.
fn generalize_path(path: &Path) -> PathBuf {
    let components: Vec<_> = path.iter().filter_map(|component| component.to_str()).collect();
    let (prefix, tail) = match &components[..] {
        ["/", "home" | "Users", user_and_tail @ ..] => {
            ("~", user_and_tail.get(1..).unwrap_or_default())
        }
        ["/", "root", tail @ ..] => ("~", tail),
        ["/", "var", "run", "user", _, tail @ ..] | ["/", "run", "user", _, tail @ ..] => {
            ("/run/user", tail)
        }
        ["/", "var", "run", tail @ ..] => ("/run", tail),
        unchanged => ("", unchanged),
    };
    [prefix].iter().chain(tail).collect()
}

/// The mounts of `path` and of the folders above it, nearest first. For `../a/b`, those are the
/// mounts of `../a/b`, `../a`, `..`, `../..` and so on.
fn uses_covering<'a>(path: &Path, uses_by_path: &'a UsesByPath) -> Vec<&'a PathUse> {
    let leading_parents = path.iter().take_while(|component| *component == "..").count();
    let named_components = path.iter().count() - leading_parents;
    let mut folders: Vec<PathBuf> =
        path.ancestors().take(named_components).map(Path::to_owned).collect();

    if is_relative_to_project(path) {
        for levels_up in leading_parents..leading_parents + MAX_ENCLOSING_FOLDERS {
            folders.push(std::iter::repeat_n("..", levels_up).collect());
        }
    }
    folders.iter().filter_map(|folder| uses_by_path.get(folder)).flatten().collect()
}
