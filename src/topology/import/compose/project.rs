//! A loaded Compose project: the result of `load`, and the input of `build`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::paths::join_normalized;
use super::service::{ComposeService, SpannedText};
use super::yaml::{MergeMode, Yaml, YamlValue};
use crate::base::diagnostic::Diagnostics;

/// A project whose files have been merged and whose variables have been expanded. Its relative
/// paths start at the folder of its first file.
#[derive(Default)]
pub(super) struct ComposeProject {
    pub services: BTreeMap<String, ComposeService>,
    pub resources: BTreeMap<ResourceKey, ComposeResource>,
    /// What loading could not see, as sentences for the topology's assumptions.
    pub assumptions: BTreeSet<String>,
    /// The absolute path of the project's folder, if that is known.
    pub folder: Option<PathBuf>,
    /// The absolute path of the user's home folder, if that is known.
    pub home: Option<PathBuf>,
}

/// Identifies a [`ComposeResource`].
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ResourceKey {
    /// The top-level section that declares the resource, such as `volumes`.
    pub section: String,
    pub name: String,
}

/// A volume, secret, config, network or model that the project declares.
#[derive(Default)]
pub(super) struct ComposeResource {
    /// The file or folder of the host that backs the resource.
    pub host_path: Option<PathBuf>,
    /// The resource's name outside the project. Two resources with the same one are the same.
    pub docker_name: Option<String>,
    /// The text of a config that is written in the Compose file itself.
    pub content: Option<SpannedText>,
    /// Whether the resource is created outside the project.
    pub is_external: bool,
}

impl ComposeResource {
    /// Merges one file's declaration into the resource. Its relative paths start at `folder`.
    pub fn apply(&mut self, declaration: &Yaml, folder: &Path) -> Result<(), Diagnostics> {
        if declaration.merge_mode != MergeMode::Merge {
            *self = Self::default();
        }

        if let Some(path) = declaration.get("file").or_else(|| bound_device(declaration)) {
            self.host_path = Some(join_normalized(folder, path.text()?));
        }
        if let Some(name) = declaration.get("name") {
            let name = name.text()?;
            self.docker_name = if name.is_empty() { None } else { Some(name.to_owned()) };
        }
        if let Some(content) = declaration.get("content") {
            self.content = Some(SpannedText::from_scalar(content)?);
        }
        if let Some(external) = declaration.get("external") {
            // Older files write `external: {name: …}`.
            self.is_external = matches!(external.value, YamlValue::Map(_)) || external.boolean()?;
        }
        Ok(())
    }
}

/// The host path of a volume that is declared with `driver_opts: {o: bind, device: PATH}`.
fn bound_device(declaration: &Yaml) -> Option<&Yaml> {
    let options = declaration.get("driver_opts")?;
    let is_bind = options.text_of("o").is_ok_and(|mount_options| mount_options.contains("bind"));
    if is_bind { options.get("device") } else { None }
}
